"""`epigrad tool`"""

from pathlib import Path

import click

from epigrad_ros.cli import naming
from epigrad_ros.cli import options as shared
from epigrad_ros.files.options import Options


@click.command(context_settings=shared.NEGATIVE_NUMBERS)
@shared.memory
@naming.name
@naming.pose
@click.option("--parent", default="", metavar="TOOL", help="Such as learned_wrist.  [default: the measured pose]")
@click.option("--touch", type=shared.PATH, help="A table of the joints at which the tip was at one point.")
@naming.remove
@shared.as_json
@shared.unit_options
def tool(
    memory: Path,
    name: str,
    pose: tuple[str, ...],
    parent: str,
    touch: Path | None,
    remove: bool,
    as_json: bool,
    options: Options,
) -> None:
    """Name a tip on the arm, and store it in the memory.

    POSE is X Y Z, perhaps with QX QY QZ QW or ROLL PITCH YAW, in the parent. With --touch the position is found from
    four or more poses. The tool has the parent's axes, or POSE is just the quaternion or the angles that turn them.
    """
    numbers = naming.typed_numbers(pose, touch, remove, beside_touch=True)
    if touch and len(numbers) not in (0, 3, 4):
        raise click.UsageError(f"POSE has {len(numbers)} numbers; with --touch it is a quaternion or three angles.")
    from epigrad_ros.arm import ArmMemory
    from epigrad_ros.cli.inputs import joint_rows, load_ready, typed_pose

    arm = load_ready(memory) if touch else ArmMemory.load(memory)
    if remove:
        arm.remove_tool(name)
    elif touch:
        _, orientation = typed_pose("POSE", [0, 0, 0, *numbers], options)
        arm.find_tool(name, joint_rows(arm, touch, options.angle_unit), orientation, parent)
    else:
        (position,), orientation = typed_pose("POSE", numbers, options)
        arm.set_tool(name, position, orientation, parent)
    naming.save_and_show(arm, memory, "tool", name, as_json)
