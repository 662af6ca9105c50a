"""What `epigrad tool` and `epigrad frame` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from epigrad_ros.cli import options as shared
from epigrad_ros.cli.output import say, say_json

if TYPE_CHECKING:
    from epigrad_ros.arm import ArmMemory

name = click.argument("name")
pose = click.argument("pose", nargs=-1)
remove = click.option("--remove", is_flag=True, help="Drop the one of this name.")


def typed_numbers(pose: tuple[str, ...], touch: Path | None, remove: bool, beside_touch: bool = False) -> list[float]:
    """The numbers of POSE. Just one of it, --touch and --remove is expected, unless it may stand `beside_touch`."""
    if (bool(pose) and not (touch and beside_touch)) + bool(touch) + remove != 1:
        raise click.UsageError("Give one of POSE, --touch and --remove.")
    given = shared.numbers_or_table(pose) if pose else []
    if isinstance(given, Path):
        raise click.UsageError(f"POSE is {pose[0]!r}; expected numbers. A table of joints goes after --touch.")
    return given


def save_and_show(arm: "ArmMemory", memory: Path, noun: str, name: str, as_json: bool) -> None:
    from epigrad_ros.cli import report

    arm.save(memory)
    frame = (arm.tools if noun == "tool" else arm.frames).get(name)
    if as_json:
        facts: dict[str, Any] = {} if frame is None else report.frame_facts(frame)
        say_json({"name": name, **facts})
    else:
        done = "Removed" if frame is None else "Set"
        say(*(report.describe_frame(frame) if frame else ()), f"{done} the {noun} '{name}' in {memory}")
