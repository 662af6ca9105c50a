"""`epigrad frame`"""

from pathlib import Path

import click

from epigrad_ros.cli import naming
from epigrad_ros.cli import options as shared
from epigrad_ros.files.options import Options


@click.command(context_settings=shared.NEGATIVE_NUMBERS)
@shared.memory
@naming.name
@naming.pose
@click.option("--parent", default="", metavar="FRAME", help="Such as learned_base.  [default: the sensor's]")
@click.option("--touch", type=shared.PATH, help="A table of the joints at which the tip touched three points.")
@click.option("--tool", default="", metavar="NAME", help="The tool that touched them.  [default: the measured point]")
@naming.remove
@shared.as_json
@shared.unit_options
def frame(
    memory: Path,
    name: str,
    pose: tuple[str, ...],
    parent: str,
    touch: Path | None,
    tool: str,
    remove: bool,
    as_json: bool,
    options: Options,
) -> None:
    """Name a frame for targets, and store it in the memory.

    POSE is X Y Z, perhaps with QX QY QZ QW or ROLL PITCH YAW, in the parent. With --touch it is found from three
    points: its origin, one on its x axis, and one in its xy plane on the side of y.
    """
    numbers = naming.typed_numbers(pose, touch, remove)
    if parent if touch else tool:
        raise click.UsageError("--parent goes with POSE, and --tool with --touch.")
    from epigrad_ros.arm import ArmMemory
    from epigrad_ros.cli.inputs import joint_rows, load_ready, typed_pose

    arm = load_ready(memory) if touch else ArmMemory.load(memory)
    if remove:
        arm.remove_frame(name)
    elif touch:
        arm.find_frame(name, joint_rows(arm, touch, options.angle_unit), tool)
    else:
        (position,), orientation = typed_pose("POSE", numbers, options)
        arm.set_frame(name, position, orientation, parent)
    naming.save_and_show(arm, memory, "frame", name, as_json)
