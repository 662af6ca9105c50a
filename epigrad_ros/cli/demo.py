"""`epigrad demo`."""

import importlib.util
from pathlib import Path

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import picture_output
from epigrad_ros.errors import EpigradError


@click.command()
@click.option("--gui", is_flag=True, help="Open PyBullet's window.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to save the picture, as PNG, PDF or SVG.  [default: epigrad_demo.png]",
)
@shared.overwrite
def demo(gui: bool, output: Path | None, overwrite: bool) -> None:
    """Watch a simulated Panda be learned and used over ROS.

    The node learns the arm from its topics and reaches for targets, unlearns a place, and samples a branching motion.
    """
    picture = picture_output(output, "epigrad_demo.png", overwrite)
    if not importlib.util.find_spec("rclpy"):
        raise EpigradError("the demo needs ROS 2: source an installation of it, or install with pip on Linux x86-64")
    from epigrad_ros.ros.demo.show import show

    show(picture, overwrite, gui)
