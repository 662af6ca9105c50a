"""Pictures, URDFs and tables that commands write. Each replaces only an unedited output of ours."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from epigrad_ros.errors import FileKeptError
from epigrad_ros.files.seal import is_sealed, sealed
from epigrad_ros.writing import is_vacant, numbered, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SEALED_BYTES = 256 << 20  # no picture of ours is this large, so a larger file need not be read
NOT_OURS = "it is no output of this command, or has been edited since"


def write_urdf(path: Path, text: str, overwrite: bool) -> None:
    content = text.encode()
    _write(path, sealed(content), overwrite, lambda old: _is_sealed(old) or _head(old, len(content) + 1) == content)


def write_picture(path: Path, figure: "Figure", overwrite: bool) -> None:
    """The suffix of `path` gives the format: PNG, SVG or PDF."""
    figure.savefig(content := io.BytesIO(), format=path.suffix[1:].lower())
    _write(path, sealed(content.getvalue()), overwrite, _is_sealed)


def picture_path(chosen: Path | None, default: Path, overwrite: bool) -> Path:
    """Where a picture may go. A default name that is taken gets a number; a chosen one is refused."""
    path, others = chosen or default, numbered(default)
    while not (overwrite or is_vacant(path) or _is_sealed(path)):
        if chosen:
            raise FileKeptError(chosen, NOT_OURS)
        path = next(others)
    return path


def table_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV. A name that a spreadsheet would take for a formula is marked as text."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name for name in header)
    writer.writerows(rows)
    return text.getvalue()


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], overwrite: bool, words: Iterable[str] = ()
) -> None:
    """`words` are the cells other than numbers that such a table can have."""
    allowed = {"", *words}
    _write(path, table_text(header, rows).encode(), overwrite, lambda old: _is_like(old, header, allowed))


def _is_like(path: Path, header: Sequence[str], words: set[str]) -> bool:
    """CSV has no room for a seal, so a table counts as ours if it has this header and nothing but our kind of cells."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        first = table_text(header, ())
        if file.read(len(first)) != first:
            return False
        try:
            rows = (line.removesuffix("\n").split(",") for line in file)
            return all(len(row) == len(header) and all(c in words or repr(float(c)) == c for c in row) for row in rows)
        except ValueError:
            return False


def _is_sealed(path: Path) -> bool:
    return path.is_file() and is_sealed(_head(path, MAX_SEALED_BYTES))


def _head(path: Path, count: int) -> bytes:
    """The first bytes of a file, or none if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(min(count, path.stat().st_size))
    except OSError:
        return b""


def _write(path: Path, content: bytes, overwrite: bool, is_ours: Callable[[Path], bool]) -> None:
    def check() -> None:
        if path.is_file() and not (is_vacant(path) or is_ours(path)):
            raise FileKeptError(path, NOT_OURS)

    with replacing(path, None if overwrite else check) as file:
        file.write(content)
