"""Which columns of a table are the joints, the pose and the time, and their numbers as they stand there."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from epigrad_ros.archive import FilePath
from epigrad_ros.checks import QUATERNION_SLACK, Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.columns import DURATIONS, Column, Header, has_any, has_position
from epigrad_ros.files.options import Options
from epigrad_ros.files.table import Cells, Progress, Table
from epigrad_ros.recording.history import MAX_PERIOD

_EPOCH_UNITS = ((1e17, "ns"), (1e14, "us"), (1e11, "ms"), (0, "s"))  # a date counted in a unit is at least this


@dataclass(frozen=True)
class Rows:
    """The columns of the joints, the position and the orientation, and their `values` side by side."""

    joints: list[Column]
    position: list[Column]
    orientation: list[Column]
    values: Array
    times: Array | None
    lines: Array


def opened(path: FilePath, names: Sequence[str], with_poses: bool) -> tuple[Table, Header]:
    """The header is the line that has these `names`, or else a position."""
    table = Table(path, functools.partial(has_any, names) if names else has_position if with_poses else lambda _: False)
    if not table.has_header and not names:
        raise EpigradError("it has no header; give the columns' numbers, as in --joints 1,2,3 --position 4,5,6")
    return table, Header(table.header, table.first_values)


def rows_of(
    path: FilePath,
    options: Options,
    notes: list[str],
    progress: Progress | None,
    with_joints: bool = True,
    with_poses: bool = True,
) -> Rows:
    table, header = opened(path, options.position if with_poses else options.joints, with_poses)
    position, orientation = pose_columns(header, options) if with_poses else ([], [])
    time = header.time() if options.time is None else header.named([options.time])[0] if options.time else None
    others = header.orientations(position, guess=options.orientation is None) if position else []
    taken = [*position, *orientation, *itertools.chain(*others), *filter(None, [time])]
    joints = _joint_columns(header, options.joints, taken, notes) if with_joints else []
    if options.orientation is None and {column.index for column in orientation} & {column.index for column in joints}:
        orientation = []
    time, columns = None if time in joints else time, [*joints, *position, *orientation]
    if len({column.index for column in columns}) < len(columns):
        raise EpigradError("a column is named both as a joint and as a part of the pose")
    cells = table.read([column.index for column in columns], time.index if time else None, progress)
    notes.insert(0, _describe_columns(header, joints, position, orientation, time))
    times, values = _times(table, cells, time, bool(options.time), notes), cells.values[:, : len(columns)]
    readings, positions, turns = np.split(values, np.cumsum([len(joints), len(position)]), axis=1)
    complete_rows(table, cells, readings, joints, may_lack=times is not None)
    if len(position) == 3:
        seen = complete_rows(table, cells, positions, position, may_lack=True) & positions.any(axis=1)
        complete_rows(table, cells, turns, orientation, may_lack=~seen)
        check_quaternions(table, cells, turns * seen[:, None], orientation, may_lack=True)
    return Rows(joints, position, orientation, values, times, cells.lines)


def _joint_columns(header: Header, names: Sequence[str], taken: list[Column], notes: list[str]) -> list[Column]:
    """Those that are named. If none of the names is there, as many numbered joints may stand for them."""
    if not names:
        return header.joints(taken)
    try:
        return header.named(names)
    except EpigradError:
        own = header.joints(taken)
        if not all(re.fullmatch(r"\D*\d+", column.key) for column in own):
            raise
        if len(own) != len(names) or any(has_any([name], [column.name for column in own]) for name in names):
            raise
    own.sort(key=lambda column: int(re.sub(r"\D", "", column.key)))
    notes.append(f"The numbered joints are taken to be: {', '.join(names)}.")
    return [replace(column, name=name) for column, name in zip(own, names, strict=True)]


def pose_columns(header: Header, options: Options) -> tuple[list[Column], list[Column]]:
    position = header.named(options.position) if options.position else header.position()
    if len(position) % 3 or len(position) == 6:
        raise EpigradError(f"a position has 3 columns, and three or more markers have 3 each; got {len(position)}")
    if len(position) > 3:
        return position, []
    orientation = header.orientation(position) if options.orientation is None else header.named(options.orientation)
    if len(orientation) not in (0, 3, 4):
        raise EpigradError(f"an orientation has 3 or 4 columns; got {len(orientation)}")
    return position, orientation


def side_by_side(joints: Rows, poses: Rows, notes: list[str]) -> Rows:
    """The rows of two tables: in the order of time if they share a clock, and else one for one."""
    both, own, other = replace(poses, joints=joints.joints), joints.times, poses.times
    if (
        own is not None
        and other is not None
        and max(own.min(), other.min()) < min(own.max(), other.max())
        and np.median(np.diff(own)) < MAX_PERIOD
    ):
        values = np.full((len(own) + len(other), joints.values.shape[1] + poses.values.shape[1]), np.nan)
        values[: len(own), : len(joints.joints)], values[len(own) :, len(joints.joints) :] = joints.values, poses.values
        order = np.argsort(times := np.r_[own, other], kind="stable")
        return replace(both, values=values[order], times=times[order], lines=np.r_[joints.lines, poses.lines][order])
    if len(joints.lines) != len(poses.lines):
        counts = f"it has {len(joints.lines):,} rows and the table of the poses {len(poses.lines):,}"
        raise EpigradError(f"{counts}; they need as many, or a column with the time of one clock")
    notes.append("The two tables are matched row by row.")
    return replace(both, values=np.hstack([joints.values, poses.values]), times=other if own is None else own)


def complete_rows(
    table: Table, cells: Cells, values: Array, columns: Sequence[Column], may_lack: bool | Array
) -> Array:
    """Which rows have all of these cells. A row that `may_lack` them must lack them all."""
    empty = np.isnan(values)
    wrong = np.flatnonzero(empty.any(axis=1) & ~(empty.all(axis=1) & may_lack))
    if len(wrong):
        place = table.place(cells.lines[wrong[0]], columns[int(np.argmax(empty[wrong[0]]))].index)
        more = f" ({len(wrong) - 1:,} more rows have such a cell)" if len(wrong) > 1 else ""
        raise EpigradError(f"{place} is empty or NaN; expected a number{more}")
    return ~empty[:, 0] if len(columns) else np.ones(len(values), bool)


def check_quaternions(table: Table, cells: Cells, turns: Array, columns: Sequence[Column], may_lack: bool) -> None:
    lengths = np.linalg.norm(turns, axis=1) if len(columns) == 4 else np.ones(len(turns))
    wrong = np.flatnonzero((np.abs(lengths - 1) > QUATERNION_SLACK) & ((lengths > 0) | (not may_lack)))
    if len(wrong):
        place = table.place(cells.lines[wrong[0]], columns[0].index)
        raise EpigradError(f"{place} starts a quaternion of length {lengths[wrong[0]]:.3g}; expected length 1")


def factors_of(columns: Sequence[Column], units: Mapping[str, float], default: str) -> Array:
    for column in columns:
        if (column.unit or default) not in units:
            raise EpigradError(
                f"the column '{column.name}' is in '{column.unit or default}'; expected one of: {', '.join(units)}"
            )
    return np.array([units[column.unit or default] for column in columns])


def _times(table: Table, cells: Cells, column: Column | None, stated: bool, notes: list[str]) -> Array | None:
    """Seconds, or None if the table has no usable time."""
    if column is None:
        return None
    times = cells.values[:, -1]
    if len(bad := np.flatnonzero(~(np.abs(times) < 1e20))):
        problem = f"{table.place(cells.lines[bad[0]], column.index)} is neither a number nor an ISO date"
        if stated:
            raise EpigradError(problem)
        notes.append(f"The time is left out, so no lag is removed: {problem}.")
        return None
    if not np.ptp(times):
        return None
    unit = next(unit for least, unit in _EPOCH_UNITS if abs(np.median(times)) >= least)
    return times * factors_of([column], DURATIONS, unit)[0]


def _describe_columns(
    header: Header, joints: list[Column], position: list[Column], orientation: list[Column], time: Column | None
) -> str:
    groups = {"Joints": joints, "Position": position, "Orientation": orientation, "Time": [time] if time else []}
    used = {column.index for columns in groups.values() for column in columns}
    groups["Not used"] = [column for column in header.columns if column.name and column.index not in used][:30]
    return " ".join(f"{title}: {', '.join(c.name for c in columns)}." for title, columns in groups.items() if columns)
