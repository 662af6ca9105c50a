"""`epigrad predict`"""

from pathlib import Path

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import check_output, columns, millimetres, put_table, say, say_json, spaced


@click.command(context_settings=shared.NEGATIVE_NUMBERS)
@shared.memory
@click.argument("joints", nargs=-1, required=True)
@click.option("-o", "--output", type=shared.PATH, help="Write the answers to this CSV file.")
@shared.overwrite
@shared.as_json
@shared.tool
@shared.frame
@click.option("--backlash", is_flag=True, help="Take up the learned backlash, for a table whose rows are in order.")
@shared.angle_unit
def predict(
    memory: Path,
    joints: tuple[str, ...],
    output: Path | None,
    overwrite: bool,
    as_json: bool,
    tool: str,
    frame: str,
    backlash: bool,
    angle_unit: str | None,
) -> None:
    """Say where the tool is for given joints.

    JOINTS is a number for each joint, in the order that `epigrad info` shows, or a table with a column for each.
    Answers are in metres, with quaternions x, y, z, w.
    """
    given = shared.numbers_or_table(joints)
    check_output(output, [memory, given] if isinstance(given, Path) else [memory])
    import numpy as np

    from epigrad_ros.arm.kinematics.radius import radii_95
    from epigrad_ros.cli.inputs import joint_rows, load_ready

    arm = load_ready(memory)
    rows = joint_rows(arm, given, angle_unit or "")
    answer = arm.predict(rows, np.vstack([rows[:1], rows[:-1]]) if backlash else None, tool=tool, frame=frame)
    radius = radii_95(answer.covariance)
    if output or not (as_json or isinstance(given, list)):
        turning = [] if answer.orientation is None else [answer.orientation]
        header = ["x", "y", "z", *(["qx", "qy", "qz", "qw"] if turning else []), "uncertainty", "familiarity"]
        put_table(
            output,
            header,
            np.column_stack([answer.position, *turning, radius, answer.familiarity]).round(9).tolist(),
            overwrite,
        )
    if as_json:
        fields = {name: getattr(answer, name) for name in ("position", "orientation", "familiarity", "covariance")}
        fields["uncertainty"] = radius
        records = [
            {name: None if all_ is None else all_[i] for name, all_ in fields.items()} for i in range(len(radius))
        ]
        say_json(records[0] if isinstance(given, list) else records)
    elif isinstance(given, list):
        lines = [("Position", f"{spaced(answer.position[0])} m")]
        lines += [] if answer.orientation is None else [("Orientation", spaced(answer.orientation[0]))]
        lines += [("Uncertainty", f"{millimetres(radius[0])} (95%)"), ("Familiarity", f"{answer.familiarity[0]:.2f}")]
        say(*columns(lines))
