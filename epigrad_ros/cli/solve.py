"""`epigrad solve`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import (
    check_output,
    columns,
    degrees,
    explaining_a_wait,
    millimetres,
    progress,
    put_table,
    say,
    say_json,
    spaced,
)
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.options import Options

if TYPE_CHECKING:
    from epigrad_ros.arm import ArmMemory, Solutions
    from epigrad_ros.checks import Array

OTHER_UNIT = 8.0  # targets this many times as far out as every sample are hardly in metres
CHUNK = 1000  # targets between two reports of progress


class _Answer(NamedTuple):
    success: bool
    status: str
    joints: list[float] | None
    closest: list[float]
    uncertainty: float
    familiarity: float
    orientation_uncertainty: float


@click.command(context_settings=shared.NEGATIVE_NUMBERS)
@shared.memory
@click.argument("target", nargs=-1, required=True)
@click.option("--start", metavar="A,B,...", help="The joints to stay near.  [default: the middle of the samples]")
@click.option("--path", "as_path", is_flag=True, help="Follow a table's rows in order, on one branch.")
@click.option("--allow-unfamiliar", is_flag=True, help="Answer also closer to the arm or the floor than the samples.")
@click.option("-o", "--output", type=shared.PATH, help="Write the answers to this CSV file.")
@shared.overwrite
@shared.as_json
@shared.pose_options
def solve(
    memory: Path,
    target: tuple[str, ...],
    start: str | None,
    as_path: bool,
    allow_unfamiliar: bool,
    output: Path | None,
    overwrite: bool,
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

    from epigrad_ros.arm import Status
    from epigrad_ros.cli.inputs import load_ready, typed_joints

    arm = load_ready(memory, refuse_unfamiliar=not allow_unfamiliar)
    positions, orientations = _targets(given, options)
    if np.median(np.abs(positions).max(axis=1)) > OTHER_UNIT * np.abs(arm.samples.positions).max():
        advice = "If it is in millimetres, pass --length-unit mm."
        if len(positions) > CHUNK:  # each would take the whole time budget to be refused
            raise EpigradError(f"most of {given} is unreachable, far beyond the arm. {advice}")
        say(f"The target lies far beyond the arm. {advice}", err=True)
    joints = None if start is None else typed_joints(arm, "--start", shared.numbers(start), options.angle_unit)
    if as_path or len(positions) <= CHUNK:
        with explaining_a_wait():
            parts = [(arm.solve_path if as_path else arm.solve_many)(positions, orientations, start=joints)]
    else:
        parts = _solve_in_chunks(arm, positions, orientations, joints)
    answers = [answer for part in parts for answer in _answers(part)]

    if output or not (as_json or isinstance(given, list)):
        blank = [""] * (len(arm.joint_names) + 2)
        last = [] if orientations is None else ["orientation_uncertainty"]
        rows = (
            [*([*a.joints, a.uncertainty, a.familiarity] if a.joints else blank), a.status]
            + [a.orientation_uncertainty if a.joints else ""] * len(last)
            for a in answers
        )
        header = [*arm.joint_names, "uncertainty", "familiarity", "status", *last]
        put_table(output, header, rows, overwrite, [status.value for status in Status])
    first = answers[0]
    if as_json:
        records = [{**answer._asdict(), "joint_names": arm.joint_names} for answer in answers]
        say_json(records[0] if isinstance(given, list) else records)
    elif isinstance(given, list) and first.joints:
        lines = [(name, f"{spaced([value]):>10}") for name, value in zip(arm.joint_names, first.joints, strict=True)]
        turning = "" if orientations is None else f", {degrees(first.orientation_uncertainty)}"
        lines += [("Uncertainty", f" {millimetres(first.uncertainty)}{turning} (95%)")]
        say(*columns([*lines, ("Familiarity", f" {first.familiarity:.2f}")]))
    if failed := [number for number, answer in enumerate(answers) if not answer.success]:
        if isinstance(given, list):
            raise EpigradError(f"{first.status}: {parts[0].message.removeprefix('target 0: ')}")
        cause = f"the first is number {failed[0] + 1}: {answers[failed[0]].status}"
        raise EpigradError(f"{len(failed):,} of {len(answers):,} targets are not solved; {cause}")


def _solve_in_chunks(
    arm: "ArmMemory", positions: "Array", orientations: "Array | None", start: "Array | None"
) -> "list[Solutions]":
    parts = []
    with progress(f"Solving {len(positions):,} targets") as advance:
        for first in range(0, len(positions), CHUNK):
            rows = slice(first, first + CHUNK)
            parts.append(arm.solve_many(positions[rows], None if orientations is None else orientations[rows], start))
            advance(first / len(positions))
    return parts


def _answers(found: "Solutions") -> Iterator[_Answer]:
    numbers = (
        found.closest.round(9),
        found.uncertainty.round(9),
        found.familiarity.round(4),
        found.orientation_uncertainty.round(9),
    )
    for success, status, closest, *rest in zip(
        found.success.tolist(), found.status, *(n.tolist() for n in numbers), strict=True
    ):
        yield _Answer(success, status.value, closest if success else None, closest, *rest)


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
