"""Pictures and tables that commands write. Each replaces only an unedited output of ours."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from epigrad_ros.errors import FileKeptError
from epigrad_ros.seal import NOT_OURS, has_seal, sealed, write_ours, write_stamped
from epigrad_ros.writing import is_vacant, numbered

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_picture(path: Path, figure: "Figure", overwrite: bool) -> None:
    """The suffix of `path` gives the format: PNG, SVG or PDF."""
    figure.savefig(content := io.BytesIO(), format=path.suffix[1:].lower())
    write_ours(path, sealed(content.getvalue()), overwrite, has_seal)


def picture_path(chosen: Path | None, default: Path, overwrite: bool) -> Path:
    """Where a picture may go. A default name that is taken gets a number; a chosen one is refused."""
    path, others = chosen or default, numbered(default)
    while not (overwrite or is_vacant(path) or has_seal(path)):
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


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], overwrite: bool) -> None:
    """Replaces only an unedited table of ours that has this header."""
    write_stamped(path, table_text(header, rows).encode(), overwrite, table_text(header, ()).encode())
