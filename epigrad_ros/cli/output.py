"""Results go to standard output, notes and progress to standard error, and files are replaced whole or not at all."""

import json
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from epigrad_ros.errors import EpigradError

LONG_WAIT = 3.0  # s


def say(*lines: str, err: bool = False) -> None:
    """Print lines. A control character in a user's text never reaches the terminal."""
    for line in lines:
        click.echo("".join(letter if letter.isprintable() else "?" for letter in line), err=err)


def say_json(content: Any) -> None:
    click.echo(json.dumps(_plain(content)))


def _plain(value: Any) -> Any:
    """JSON has no arrays, and no NaN or infinity: those become lists and null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines in which the cells stand below each other."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def millimetres(metres: float) -> str:
    value = 1000 * metres
    return f"{value:,.0f} mm" if value >= 100 else f"{value:#.3g} mm" if value >= 1e-4 else "under 0.0001 mm"


def degrees(radians: float) -> str:
    value = math.degrees(radians)
    return f"{value:.3g}°" if value >= 1e-4 else "under 0.0001°"


def spaced(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.7f}" for number in numbers)


@contextmanager
def progress(title: str) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and otherwise one line. Call it with the share that is done."""
    from tqdm import tqdm

    if not sys.stderr.isatty():
        say(title, err=True)
    layout = "{desc} {percentage:3.0f}%|{bar:30}| {elapsed}"
    with tqdm(desc=title, total=1.0, bar_format=layout, disable=None, miniters=0) as bar:
        yield lambda share: bar.update(share - bar.n)
        bar.update(1 - bar.n)


@contextmanager
def explaining_a_wait() -> Iterator[None]:
    """Around a step that is quick but for its first run."""
    line = "Still working. A first run also compiles the solver, which takes up to a minute."
    timer = threading.Timer(LONG_WAIT, say, [line], {"err": True})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def check_output(path: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if path is None:
        return
    if not path.resolve().parent.is_dir() or path.is_dir():
        raise EpigradError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}")
    for source in inputs if path.exists() else ():
        of_bag = path.resolve().parent == source.resolve() and path.suffix in (".mcap", ".db3", ".yaml", ".zstd")
        if of_bag or (source.exists() and os.path.samefile(path, source)):
            raise EpigradError(f"cannot write {path}: it is one of the inputs")


def picture_output(chosen: Path | None, default: str, overwrite: bool, inputs: Iterable[Path] = ()) -> Path:
    """Where a command's picture will go. One that cannot go there is refused before any work."""
    from epigrad_ros.files.outputs import picture_path

    check_output(chosen or Path(default), inputs)
    if chosen and chosen.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise EpigradError(f"cannot write {chosen}: a picture's name ends in .png, .svg or .pdf")
    return picture_path(chosen, Path(default), overwrite)


def put_table(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]], overwrite: bool) -> None:
    """Write CSV as `write_table` does or, without a path, print it."""
    from epigrad_ros.files.outputs import table_text, write_table

    if path is None:
        click.echo(table_text(header, rows), nl=False)
    else:
        write_table(path, header, rows, overwrite)
