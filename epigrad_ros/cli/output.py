"""Results go to standard output, notes and progress to standard error, and files are replaced whole or not at all."""

import csv
import io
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


def check_picture(output: Path) -> None:
    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise EpigradError(f"cannot write {output}: a picture's name ends in .png, .svg or .pdf")


def write_text(path: Path | None, text: str) -> None:
    """Write a file or, without a path, print."""
    from epigrad_ros.archive import replacing

    if path is None:
        click.echo(text, nl=False)
        return
    with replacing(path) as file:
        file.write(text.encode())


def write_table(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV. A name that a spreadsheet would take for a formula is marked as text."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name for name in header)
    writer.writerows(rows)
    write_text(path, text.getvalue())
