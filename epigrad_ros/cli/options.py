"""The options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from epigrad_ros.errors import EpigradError
from epigrad_ros.files.options import Options

Command = Callable[..., None]

PATH = click.Path(path_type=Path)
NEGATIVE_NUMBERS = {"ignore_unknown_options": True}  # so that -0.3 is an argument

memory = click.argument("memory", type=PATH)
output = click.option("-o", "--output", required=True, type=PATH, help="The memory to write, such as arm.npz.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, in metres and radians.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output file, whatever it holds.")
angle_unit = click.option("--angle-unit", type=click.Choice(["rad", "deg"]), help="Of angles whose header has none.")
tool = click.option(
    "--tool", default="", metavar="NAME", help="Speak of this tool's tip.  [default: the measured point]"
)
frame = click.option("--frame", default="", metavar="NAME", help="Of the positions.  [default: the sensor's]")


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    if text is None:
        return None
    return () if text.lower() == "none" else tuple(name.strip() for name in text.split(","))


def _time(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return "" if text and text.lower() == "none" else text


_UNITS = [
    click.option(
        "--euler", metavar="AXES", help="Of three angles: xyz (fixed axes), XYZ (moving), ZYX, ... or rotvec."
    ),
    click.option(
        "--length-unit", type=click.Choice(["m", "cm", "mm", "um", "in"]), help="Of positions whose header has none."
    ),
    angle_unit,
]
_POSE = [
    click.option(
        "--position", metavar="X,Y,Z", callback=_names, help="The columns of the tool's position, or of markers."
    ),
    click.option(
        "--orientation",
        metavar="NAMES",
        callback=_names,
        help="The columns of a quaternion or of three angles, or 'none' for positions only.",
    ),
    click.option(
        "--quaternion",
        type=click.Choice(["xyzw", "wxyz"]),
        help="The order of a quaternion's columns, unless their names end in these letters.",
    ),
    *_UNITS,
]
_TASK = [
    tool,
    frame,
    click.option(
        "--free", type=click.Choice(["x", "y", "z"], False), help="Any turn about this axis of the tool will do."
    ),
    click.option("--tolerance", type=float, metavar="LENGTH", help="By which an answer may miss, in the length unit."),
    click.option("--orientation-tolerance", type=float, metavar="ANGLE", help="The same, in the angle unit."),
    click.option("--position-first", is_flag=True, help="Meet the position, and the orientation as nearly as can be."),
    click.option("--nearest", is_flag=True, help="Meet a target out of reach by the nearest pose."),
    click.option("--backlash", is_flag=True, help="Take up the learned backlash, for moves that come from --start."),
]
_SAMPLES = [
    click.option("--joints", metavar="A,B,...", callback=_names, help="The arm's joints. A column may be NAME:UNIT."),
    click.option("--poses", type=PATH, metavar="TABLE", help="The poses, if they are not in the table of the joints."),
    *_POSE,
    click.option("--invert", is_flag=True, help="Learn each pose's inverse, as for a camera on the wrist."),
    click.option("--time", metavar="NAME", callback=_time, help="The column of the time, or 'none'."),
    click.option("--joint-topic", "joint_topics", metavar="TOPIC", multiple=True, help="Of a bag; may be repeated."),
    click.option(
        "--pose-topic", metavar="TOPIC", help="Of a bag: the tool's pose or point, or with --tf the transforms."
    ),
    click.option("--tf", nargs=2, metavar="BASE TOOL", help="Take the pose from a bag's /tf and /tf_static."),
    click.option("--lag", type=float, metavar="SECONDS", help="How late poses are stamped.  [default: estimated]"),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Of the random search.  [default: 0]"),
]


def _gathered(decorators: list[Any], command: Command) -> Command:
    """Give a command these options as one argument, `options`."""

    @functools.wraps(command)
    def gathering(**arguments: Any) -> None:
        given = {field.name: arguments.pop(field.name, None) for field in fields(Options)}
        command(options=Options(**{name: value for name, value in given.items() if value is not None}), **arguments)

    return _decorated(decorators, gathering)


def _decorated(decorators: list[Any], command: Command) -> Command:
    return functools.reduce(lambda inner, decorator: decorator(inner), reversed(decorators), command)


unit_options = functools.partial(_gathered, _UNITS)
pose_options = functools.partial(_gathered, _POSE)
sample_options = functools.partial(_gathered, _SAMPLES)
task_options = functools.partial(_decorated, _TASK)


def numbers_or_table(words: tuple[str, ...]) -> list[float] | Path:
    """Numbers with spaces or commas between them, or the path of a table."""
    if unknown := next((word for word in words if word.startswith("--")), None):
        raise click.NoSuchOption(unknown)
    try:
        return numbers(" ".join(words))
    except EpigradError:
        if len(words) > 1:
            raise
        return Path(words[0])


def numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.strip("[]()").replace(",", " ").split()]
    except ValueError:
        raise EpigradError(f"expected numbers, not {text!r}") from None
