"""`epigrad solve`"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import check_output, columns, millimetres, say, say_json, spaced, write_table
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.options import Options

if TYPE_CHECKING:
    from epigrad_ros.checks import Array

OTHER_UNIT = 8.0  # targets this many times as far out as every sample are hardly in metres


@click.command(context_settings=shared.NEGATIVE_NUMBERS)
@shared.memory
@click.argument("target", nargs=-1, required=True)
@click.option("--start", metavar="A,B,...", help="The joints to stay near.  [default: the middle of the samples]")
@click.option("--path", "as_path", is_flag=True, help="Follow a table's rows in order, on one branch.")
@click.option("-o", "--output", type=shared.PATH, help="Write the answers to this CSV file.")
@shared.as_json
@shared.pose_options
def solve(
    memory: Path,
    target: tuple[str, ...],
    start: str | None,
    as_path: bool,
    output: Path | None,
    as_json: bool,
    options: Options,
) -> None:
    """Find the joints that bring the tool to a target.

    TARGET is X Y Z, or X Y Z QX QY QZ QW, or X Y Z ROLL PITCH YAW, or a table with such columns. Answers are in radians
    and metres. A target that is not solved gets no joints, and makes the exit status 1.
    """
    given = shared.numbers_or_table(target)
    check_output(output, [memory, given] if isinstance(given, Path) else [memory])
    import numpy as np

    from epigrad_ros.cli.inputs import load_ready, typed_joints

    arm = load_ready(memory)
    positions, orientations = _targets(given, options)
    if np.median(np.abs(positions).max(axis=1)) > OTHER_UNIT * np.abs(arm.samples.positions).max():
        say("The target lies far beyond the arm. If it is in millimetres, pass --length-unit mm.", err=True)
    joints = None if start is None else typed_joints(arm, "--start", shared.numbers(start), options.angle_unit)
    found = (arm.solve_path if as_path else arm.solve_many)(positions, orientations, start=joints)
    statuses = [status.value for status in found.status]
    numbers = (found.success, found.joints.round(9), found.uncertainty.round(9), found.familiarity.round(4))
    answers = list(zip(statuses, *(array.tolist() for array in numbers), strict=True))

    if output or not (as_json or isinstance(given, list)):
        blank = [""] * (len(arm.joint_names) + 2)
        rows = ([*([*row, *rest] if success else blank), status] for status, success, row, *rest in answers)
        write_table(output, [*arm.joint_names, "uncertainty", "familiarity", "status"], rows)
    if as_json:
        records = [
            {"success": success, "status": status, "joint_names": arm.joint_names, "joints": row if success else None}
            | {"closest": closest, "uncertainty": uncertainty, "familiarity": familiarity}
            for (status, success, row, uncertainty, familiarity), closest in zip(answers, found.closest, strict=True)
        ]
        say_json(records[0] if isinstance(given, list) else records)
    elif isinstance(given, list) and found.success[0]:
        lines = [(name, f"{spaced([value]):>10}") for name, value in zip(arm.joint_names, found.joints[0], strict=True)]
        lines += [("Uncertainty", f" {millimetres(found.uncertainty[0])} (95%)")]
        say(*columns([*lines, ("Familiarity", f" {found.familiarity[0]:.2f}")]))
    if not found.success.all():
        causes = Counter(status for status, success, *_ in answers if not success)
        counted = f"{causes.total():,} of {len(answers):,} targets are not solved"
        summary = statuses[0] if isinstance(given, list) else f"{counted} ({', '.join(causes)})"
        raise EpigradError(": ".join(filter(None, [summary, found.message])))


def _targets(given: list[float] | Path, options: Options) -> "tuple[Array, Array | None]":
    import numpy as np

    from epigrad_ros import checks
    from epigrad_ros.files.columns import LENGTHS
    from epigrad_ros.files.conventions import quaternions_of
    from epigrad_ros.files.sample_table import read_targets
    from epigrad_ros.files.samples import reading

    if isinstance(given, Path):
        with reading(given):
            return read_targets(given, options)
    if len(given) not in (3, 6, 7):
        raise EpigradError(f"TARGET has {len(given)} numbers; expected 3, or 7 with a quaternion, or 6 with angles")
    position, turn = np.split(checks.vector("TARGET", given, len(given))[None], [3], axis=1)
    position = position * LENGTHS[options.length_unit or "m"]
    if len(given) == 3 or options.orientation == ():
        return position, None
    if len(given) == 6:
        return position, quaternions_of(turn, options.euler or "xyz", options.angle_unit or "rad")
    return position, turn[:, [options.quaternion.index(part) for part in "xyzw"]]
