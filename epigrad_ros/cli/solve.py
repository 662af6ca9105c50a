"""`epigrad solve`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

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
from epigrad_ros.errors import EpigradError, reading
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
@click.option("--all", "every_branch", is_flag=True, help="Give every branch, the nearest to the start first.")
@shared.task_options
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
    every_branch: bool,
    allow_unfamiliar: bool,
    output: Path | None,
    overwrite: bool,
    as_json: bool,
    options: Options,
    **task: Any,
) -> None:
    """Find the joints that bring the tool to a target.

    TARGET is X Y Z, or X Y Z QX QY QZ QW, or X Y Z ROLL PITCH YAW, or a table with such columns. Answers are in radians
    and metres. A target that is not solved gets no joints, and makes the exit status 1.
    """
    given = shared.numbers_or_table(target)
    check_output(output, [memory, given] if isinstance(given, Path) else [memory])
    if as_path and every_branch:
        raise click.UsageError("--path keeps to one branch, so it cannot go with --all")
    from epigrad_ros.cli.inputs import load_ready, typed_joints

    arm, task = load_ready(memory, refuse_unfamiliar=not allow_unfamiliar), _in_si_units(task, options)
    positions, orientations = _targets(arm, given, options, task["frame"])
    joints = None if start is None else typed_joints(arm, "--start", shared.numbers(start), options.angle_unit)
    if every_branch:
        with explaining_a_wait():
            numbers, answers, message = _every_branch(arm, positions, orientations, joints, task)
    else:
        if as_path or len(positions) <= CHUNK:
            with explaining_a_wait():
                parts = [(arm.solve_path if as_path else arm.solve_many)(positions, orientations, joints, **task)]
        else:
            parts = _solve_in_chunks(arm, positions, orientations, joints, task)
        numbers, answers = [], [answer for part in parts for answer in _answers(part)]
        message = parts[0].message.removeprefix("target 0: ")

    if output or not (as_json or isinstance(given, list)):
        _write_table(arm, answers, numbers, orientations is not None, output, overwrite)
    if as_json:
        records = [{**answer._asdict(), "joint_names": arm.joint_names} for answer in answers]
        for record, number in zip(records, numbers, strict=False):
            record["target"] = number
        say_json(records[0] if isinstance(given, list) and not every_branch else records)
    elif isinstance(given, list) and answers[0].success:
        _show(arm, answers, orientations is not None)
    if nearest := sum(answer.status == "nearest" for answer in answers):
        which = "The target is" if isinstance(given, list) else f"{nearest:,} of {len(positions):,} targets are"
        say(f"{which} out of reach, and met by the nearest pose; the uncertainty includes the miss.", err=True)
    if failed := [row for row, answer in enumerate(answers) if not answer.success]:
        if isinstance(given, list):
            raise EpigradError(f"{answers[0].status}: {message}")
        cause = f"the first is number {numbers[failed[0]] if numbers else failed[0] + 1}: {answers[failed[0]].status}"
        raise EpigradError(f"{len(failed):,} of {len(positions):,} targets are not solved; {cause}")


def _solve_in_chunks(
    arm: "ArmMemory", positions: "Array", orientations: "Array | None", start: "Array | None", task: dict[str, Any]
) -> "list[Solutions]":
    parts = []
    with progress(f"Solving {len(positions):,} targets") as advance:
        for first in range(0, len(positions), CHUNK):
            rows = slice(first, first + CHUNK)
            turns = None if orientations is None else orientations[rows]
            parts.append(arm.solve_many(positions[rows], turns, start, **task))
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


def _every_branch(
    arm: "ArmMemory", positions: "Array", orientations: "Array | None", start: "Array | None", task: dict[str, Any]
) -> tuple[list[int], list[_Answer], str]:
    """Each answer's target, counted from 1, the answers, and why the first target has none."""
    numbers, answers, messages = [], [], []
    for row, position in enumerate(positions):
        query = position, None if orientations is None else orientations[row], start
        for each in arm.solve_all(*query, **task) or [arm.solve(*query, **task)]:
            closest, spread = each.closest.round(9).tolist(), round(each.uncertainty, 9)
            figures = spread, round(each.familiarity, 4), round(each.orientation_uncertainty, 9)
            answers.append(
                _Answer(each.success, each.status.value, closest if each.success else None, closest, *figures)
            )
            numbers.append(row + 1)
            messages.append(each.message)
    return numbers, answers, messages[0]


def _targets(arm: "ArmMemory", given: list[float] | Path, options: Options, frame: str) -> "tuple[Array, Array | None]":
    import numpy as np

    from epigrad_ros.cli.inputs import typed_pose
    from epigrad_ros.files.sample_table import read_targets

    if isinstance(given, Path):
        with reading(given):
            positions, orientations = read_targets(given, options)
    else:
        positions, orientations = typed_pose("TARGET", given, options)
    joints = arm.robot.layout.draws(100) if arm.robot else arm.samples.thinned(100).joints
    seen = arm.predict(joints, frame=frame).position if frame or arm.robot else arm.samples.positions
    if np.median(np.abs(positions).max(axis=1)) > OTHER_UNIT * np.abs(seen).max():
        advice = "If it is in millimetres, pass --length-unit mm."
        if len(positions) > CHUNK:  # each would take the whole time budget to be refused
            raise EpigradError(f"most of {given} is unreachable, far beyond the arm. {advice}")
        say(f"The target lies far beyond the arm. {advice}", err=True)
    return positions, orientations


def _in_si_units(task: dict[str, Any], options: Options) -> dict[str, Any]:
    from epigrad_ros.arm.calibration.units import ANGLES, LENGTHS

    units = {
        "tolerance": LENGTHS[options.length_unit or "m"],
        "orientation_tolerance": ANGLES[options.angle_unit or "rad"],
    }
    return task | {name: task[name] * unit for name, unit in units.items() if task[name] is not None}


def _write_table(
    arm: "ArmMemory", answers: list[_Answer], numbers: list[int], oriented: bool, output: Path | None, overwrite: bool
) -> None:
    """With the `numbers` of the targets in a first column, if there are any."""

    blank, last = [""] * (len(arm.joint_names) + 2), ["orientation_uncertainty"] * oriented
    rows = (
        [*numbers[row : row + 1], *([*a.joints, a.uncertainty, a.familiarity] if a.joints else blank), a.status]
        + [a.orientation_uncertainty if a.joints else ""] * len(last)
        for row, a in enumerate(answers)
    )
    header = [*["target"] * bool(numbers), *arm.joint_names, "uncertainty", "familiarity", "status", *last]
    put_table(output, header, rows, overwrite)


def _show(arm: "ArmMemory", answers: list[_Answer], oriented: bool) -> None:
    """A column for each answer to one target."""
    lines = [(name, *(f"{spaced([a.closest[i]]):>10}" for a in answers)) for i, name in enumerate(arm.joint_names)]
    turns = [f", {degrees(a.orientation_uncertainty)}" if oriented else "" for a in answers]
    spreads = [f" {millimetres(a.uncertainty)}{turn}" for a, turn in zip(answers, turns, strict=True)]
    spreads[-1] += " (95%)"
    say(*columns([*lines, ("Uncertainty", *spreads), ("Familiarity", *(f" {a.familiarity:.2f}" for a in answers))]))
