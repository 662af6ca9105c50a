"""Numbers from a text table as people save it: any usual delimiter, either decimal mark, titles and blank rows."""

import csv
import io
import itertools
import math
import os
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TextIO

import numpy as np

from epigrad_ros.archive import FilePath
from epigrad_ros.checks import LARGEST, Array
from epigrad_ros.errors import EpigradError

MAX_ROWS = 5_000_000
MAX_BYTES = 4 << 30
MAX_LINE = 100_000  # characters
OPENING = 300  # lines in which the header is sought, and from which the decimal mark is told
CHUNK = 1 << 20  # characters parsed at a time
WORKBOOKS, MAX_WORKBOOK_BYTES = (".xlsx", ".xlsm", ".xls", ".ods"), 200 << 20
DELIMITERS = ",;\t| "

Progress = Callable[[float], object]  # is told the share that is done

_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_SPACED = re.compile(r"(?<=\d)[\s'’](?=\d{3}(\D|$))")
_SWAP_MARKS = str.maketrans(",.", ".,")
_SUMMARY = re.compile(r"^\W{0,2}(grand )?(totals?|sum|mean|average|median|min|max|std)\b", re.IGNORECASE | re.MULTILINE)
_BRACKETED = re.compile(r"[\[(].*[\])]")


@dataclass(frozen=True)
class Cells:
    """`values` (N, columns), NaN where a cell is empty, and the line of the file that each row is on."""

    values: Array
    lines: Array


class Table:
    """A table whose header is the first line that `is_header` accepts or, failing that, the likeliest one.

    The columns of one that has none are called 1, 2 and so on. Of a workbook, the first sheet with content is read.
    """

    def __init__(self, path: FilePath, is_header: Callable[[Sequence[str]], bool]) -> None:
        self.path, self._sheet = path, _sheet_of(path) if os.fspath(path).lower().endswith(WORKBOOKS) else None
        with self._open() as file:
            self._size = os.fstat(file.fileno()).st_size if self._sheet is None else len(self._sheet)
            if self._size > MAX_BYTES:
                raise EpigradError(f"it has {self._size:,} bytes, past the limit of {MAX_BYTES:,} for a table")
            opening = [file.readline(MAX_LINE) for _ in range(OPENING)]
        if "".join(opening[:5]).count("\0") > 3 or MAX_LINE in map(len, opening):
            raise EpigradError("it is neither a table in UTF-8 text nor a ROS 2 bag; save it as CSV in UTF-8")
        self._skipped, self._delimiter, self.header = _find_header(opening, is_header)
        self._heading, self.has_header = self.header, self.header != _numbered(len(self.header))
        rows = [_split(line, self._delimiter) for line in opening[self._skipped :]]
        if rows and _is_unit_row(rows[0]):
            units = itertools.chain(rows.pop(0), itertools.repeat(""))
            self.header = [f"{n} [{u.strip('[]()')}]" if u else n for n, u in zip(self.header, units, strict=False)]
            self._skipped += 1
        self._opening = [row for row in rows if self._is_data(row)]

    @property
    def first_values(self) -> Array:
        """(N, columns): roughly the numbers in the first rows, and NaN for other cells."""
        rows = [[*row, *[""] * len(self.header)][: len(self.header)] for row in self._opening]
        return np.array([[_rough(cell) for cell in row] for row in rows]).reshape(-1, len(self.header))

    def read(self, columns: Sequence[int], time: int | None = None, progress: Progress | None = None) -> Cells:
        """The numbers in `columns` and then, if given, the column `time`, which may hold dates and is never refused."""
        marks = [re.sub("[^.,]", "", row[i])[-1:] for row in self._opening for i in columns if i < len(row)]
        comma = marks.count(",") > marks.count(".")
        parts, first, count = [], self._skipped + 1, 0
        with self._open() as file:
            done = sum(len(file.readline(MAX_LINE)) for _ in range(self._skipped))
            while text := file.read(CHUNK) + file.readline(MAX_LINE):
                lines = text.replace("\0", "\ufffd").removesuffix("\n").split("\n")
                part = self._read_plain(text, lines, first, [*columns, *([] if time is None else [time])], comma)
                parts.append(part or self._read_by_cell(lines, first, columns, time, comma))
                first, count, done = first + len(lines), count + len(parts[-1].lines), done + len(text)
                if count > MAX_ROWS:
                    raise EpigradError(f"it has more rows than the limit of {MAX_ROWS:,}")
                if progress:
                    progress(done / max(self._size, done))
        if not count:
            raise EpigradError("it has a header but no rows")
        return Cells(np.concatenate([part.values for part in parts]), np.concatenate([part.lines for part in parts]))

    def place(self, line: int, column: int) -> str:
        """A cell, as an error names it. Rows count from the top of the file, as in an editor."""
        return f"row {line}, column '{self.header[column]}'"

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            if os.path.exists(self.path) and not os.path.isfile(self.path):
                raise OSError("it is not a regular file")
            with (
                io.StringIO(self._sheet)
                if self._sheet is not None
                else open(self.path, encoding="utf-8-sig", errors="replace") as file
            ):
                yield file
        except (OSError, csv.Error) as error:
            raise EpigradError(getattr(error, "strerror", None) or str(error)) from error

    def _is_data(self, row: Sequence[str]) -> bool:
        comment = bool(row) and row[0].startswith("#") and row[0].lower() not in _MISSING and row[0][-1] not in "!?"
        blank = not any(cell.strip("-=") for cell in row)
        return not (blank or comment or row == self._heading or _SUMMARY.match(row[0]))

    def _read_plain(self, text: str, lines: list[str], first: int, columns: list[int], comma: bool) -> Cells | None:
        """Lines that hold nothing odd, at the speed of NumPy's parser; otherwise None."""
        delimiter, width = self._delimiter, len(self.header)
        if '"' in text or (comma and delimiter == ","):
            return None
        widths = {len(line.split()) if delimiter == " " else line.count(delimiter) + 1 for line in lines}
        if widths != {width} or "#" in text or _SUMMARY.search("\n".join(lines[-10:])):
            return None
        with suppress(ValueError):
            source = text.translate(_SWAP_MARKS).split("\n") if comma else lines
            values = np.loadtxt(source, delimiter=None if delimiter == " " else delimiter, usecols=columns, ndmin=2)
            if len(values) == len(lines) and not (np.abs(values) >= LARGEST).any():
                return Cells(values, first + np.arange(len(lines)))
        return None

    def _read_by_cell(
        self, lines: list[str], first: int, columns: Sequence[int], time: int | None, comma: bool
    ) -> Cells:
        rows, numbers, width = [], [], len(self.header)
        for line, row in _rows(lines, self._delimiter):
            if not self._is_data(row):
                continue
            if any(row[width:]) or (len(row) != width and self._delimiter == " "):
                cause = "; numbers with decimal commas need semicolons between them" if self._delimiter == "," else ""
                raise EpigradError(f"row {first + line} has {len(row)} cells and the header has {width}{cause}")
            values = []
            for column in columns:
                try:
                    values.append(_number(row[column], comma))
                except (ValueError, IndexError) as error:
                    what = error if column < len(row) else f"is missing: the row ends after {len(row)} of {width} cells"
                    raise EpigradError(f"{self.place(first + line, column)} {what}") from None
            rows.append(values if time is None else [*values, _time(row[time] if time < len(row) else "")])
            numbers.append(first + line)
        return Cells(np.array(rows).reshape(-1, len(columns) + (time is not None)), np.array(numbers, int))


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The index of each row's first line, and its cells."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    for row in reader:
        yield start, [cell.strip() for cell in row]
        start = reader.line_num


def _split(line: str, delimiter: str) -> list[str]:
    return next(_rows([line.replace("\0", "")], delimiter), (0, []))[1]


def _find_header(lines: Sequence[str], is_header: Callable[[Sequence[str]], bool]) -> tuple[int, str, list[str]]:
    """The number of lines up to and with the header, the delimiter, and the header's cells."""
    candidates, rows = [], []
    for number, line in enumerate(lines):
        line = line.lstrip("#% \ufeff")
        marks = sorted((mark for mark in DELIMITERS[:-1] if mark in line), key=line.count)[::-1] or [" "]
        splits = {mark: _split(line, mark) for mark in marks}
        counts = {mark: sum(bool(cell) and not _looks_numeric(cell) for cell in splits[mark]) for mark in marks}
        if numeric := [mark for mark in marks if 2 * counts[mark] < len(list(filter(None, splits[mark]))) - 1]:
            mark = min(numeric, key=lambda mark: (counts[mark], mark == ","))  # beside another, a comma is decimal
            rows.append((max(place + 1 for place, cell in enumerate(splits[mark]) if cell), -number, mark))
            continue
        for mark, cells in splits.items():
            if 2 * counts[mark] > len(list(filter(None, cells))) and is_header(cells):
                return number + 1, mark, cells
            candidates.append((counts[mark], -number, mark, cells))
    words, number, delimiter, cells = max(candidates, default=(0, 0, "", []))
    if not any(line.strip() for line in lines):
        raise EpigradError("it is empty")
    width = statistics.mode([row[0] for row in rows] or [0])
    if words > max(1, width / 2) or not rows:
        return 1 - number, delimiter, cells
    _, number, delimiter = max(row for row in rows if row[0] == width)
    return -number, delimiter, _numbered(width)


def _numbered(width: int) -> list[str]:
    return [str(number + 1) for number in range(width)]


def _sheet_of(path: FilePath) -> str:
    """A workbook's first sheet with content, as text with tabs."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if os.path.getsize(path) > MAX_WORKBOOK_BYTES:
            raise OSError(f"it is past the limit of {MAX_WORKBOOK_BYTES:,} bytes for a workbook")
        book, text = CalamineWorkbook.from_path(path), io.StringIO()
        each = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = (sheet.to_python(skip_empty_area=False) for sheet in each)
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(next(filter(None, sheets), []))
    except (OSError, CalamineError) as error:
        raise EpigradError(getattr(error, "strerror", None) or str(error)) from error
    return text.getvalue()


def _rough(cell: str) -> float:
    with suppress(ValueError):
        return _number(cell, "," in cell and "." not in cell)
    return 0.0 if _looks_numeric(cell) else math.nan


def _is_unit_row(row: Sequence[str]) -> bool:
    units = [cell for cell in row if _BRACKETED.fullmatch(cell) or cell.lower() in {"m", "cm", "mm", "rad", "deg", "°"}]
    return len(units) >= 2 and not any(map(_looks_numeric, row))


def _looks_numeric(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−'(]?[\d.,'’\s]*\d[\d.,]*([eE][-+]?\d+)?\)?", cell))


def _number(cell: str, comma: bool) -> float:
    """One cell of a table whose decimal mark is a comma, or not."""
    text = cell.replace(".", "_").replace(",", ".") if comma else cell
    if not _NUMBER.fullmatch(text):
        if cell.lower() in _MISSING:
            return math.nan
        text = _SPACED.sub("", cell.replace("−", "-").lstrip("'")).translate(_SWAP_MARKS if comma else {})
        if _GROUPED.fullmatch(text) and "." not in text and text.count(",") == 1:
            mark = "comma" if comma else "point"
            raise ValueError(f"is {cell!r}, which may be thousands or a fraction: other cells have a decimal {mark}")
        text = text.replace(",", "" if _GROUPED.fullmatch(text) else ".")
    if not _NUMBER.fullmatch(text) or not abs(value := float(text)) < LARGEST:
        raise ValueError(f"is {cell[:40]!r}; expected a finite number")
    return value


def _time(cell: str) -> float:
    """A number, or the seconds of an ISO date or of a time of day; otherwise NaN."""
    with suppress(ValueError):
        return float(cell.replace(",", "."))
    with suppress(ValueError):
        whole, fraction, zone = re.split(r"(?:[.,](\d+))?(?=Z|[-+]\d\d:\d\d$|$)", cell, maxsplit=1)
        moment = datetime.fromisoformat((whole if "-" in whole else f"1970-01-01 {whole}") + zone)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + float(f"0.{fraction or 0}")
    return math.nan
