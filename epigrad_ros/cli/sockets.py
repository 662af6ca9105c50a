"""`epigrad sockets`"""

from collections.abc import Sequence
from pathlib import Path

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import check_output, say, say_json


@click.command()
@click.argument("files", nargs=-1, required=True, type=shared.PATH)
@shared.output
@click.option("--urdf", required=True, type=shared.PATH, help="The arm's nominal URDF.")
@click.option("--tool", required=True, metavar="LINK", help="The link whose origin rested in the sockets.")
@click.option("--spacing", type=float, metavar="METRES", help="Between the sockets of each pair of FILES.")
@shared.angle_unit
@shared.overwrite
@shared.as_json
def sockets(
    files: Sequence[Path],
    output: Path,
    urdf: Path,
    tool: str,
    spacing: float | None,
    angle_unit: str,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Calibrate a URDF with no tracker.

    Each of FILES is a table of the joints at which the tool rested in one socket. One that has no header has a column
    for each joint, from the root to the tool.
    """
    check_output(output, [*files, urdf])
    from epigrad_ros.arm import ArmMemory
    from epigrad_ros.cli import inputs, report

    arm = ArmMemory.from_urdf(urdf, tool)
    arm.learn_sockets([inputs.joint_rows(arm, file, angle_unit) for file in files], spacing)
    arm.save(output, overwrite=overwrite, writer="epigrad sockets")
    if as_json:
        say_json({**report.facts(arm), "output": str(output)})
    else:
        say(*report.describe(arm), "", f"Saved {output}")
