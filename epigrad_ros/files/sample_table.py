"""Samples, targets or joints from a table, in metres, radians and unit quaternions."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from epigrad_ros.archive import FilePath
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import QUATERNION_SLACK, Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files import conventions
from epigrad_ros.files.columns import ANGLES, DURATIONS, LENGTHS, Column, Header, has_any, has_position
from epigrad_ros.files.options import Options
from epigrad_ros.files.table import Cells, Progress, Table
from epigrad_ros.recording import Recording, pair_rows

UNIT_PROBES = 2000  # rows by which units are judged

_UNIT_NAMES = {"mm": "millimetres", "cm": "centimetres", "deg": "degrees", "rad": "radians"}
_EPOCH_UNITS = ((1e17, "ns"), (1e14, "us"), (1e11, "ms"), (0, "s"))  # a date counted in a unit is at least this


def read_samples(
    path: FilePath, options: Options, known: Samples | None = None, progress: Progress | None = None
) -> Recording:
    """A table's samples. `known` samples of the same arm, with the same joints, help to tell its units."""
    table, header, position, orientation = _pose_table(path, options)
    time = header.time() if options.time is None else header.named([options.time])[0] if options.time else None
    taken = [*position, *orientation, *itertools.chain(*header.orientations(position)), *filter(None, [time])]
    joints = header.named(options.joints) if options.joints else header.joints(taken, table.holds_numbers)
    if options.orientation is None and set(orientation) & set(joints):
        orientation = []
    time = None if time in joints else time
    columns = [*joints, *position, *orientation]
    if len({column.index for column in columns}) < len(columns):
        raise EpigradError("a column is named both as a joint and as a part of the pose")
    cells = table.read([column.index for column in columns], time.index if time else None, progress)
    notes = [_describe_columns(header, joints, position, orientation, time)]
    times = _times(table, cells, time, bool(options.time), notes)
    readings, positions, turns = np.split(cells.values[:, : len(columns)], np.cumsum([len(joints), 3]), axis=1)
    with_joints = np.flatnonzero(_complete(table, cells, readings, joints, may_lack=times is not None))
    seen = _complete(table, cells, positions, position, may_lack=True) & positions.any(axis=1)
    _complete(table, cells, turns, orientation, may_lack=~seen)
    if len(orientation) == 4:
        _check_quaternions(table, cells, turns * seen[:, None], orientation, may_lack=True)
    if not seen.any() or not len(with_joints):
        raise EpigradError(f"no row has {'joints' if seen.any() else 'a position other than zero'}")

    rows = np.flatnonzero(seen)[:: seen.sum() // UNIT_PROBES + 1]
    nearest = with_joints[np.searchsorted(with_joints, rows).clip(max=len(with_joints) - 1)]
    length_unit = _length_unit(position, positions[rows], options, known, notes)
    positions *= _factors(position, LENGTHS, length_unit)
    probes = Samples(readings[nearest], positions[rows], None, np.zeros(len(rows)))
    readings *= _joint_factors(joints, probes, length_unit, options, known, notes)
    if len(orientation) == 3:
        choice, *others = _angle_choices(orientation, turns[rows], options)
        if others:
            probes = replace(probes, joints=readings[nearest])
            choice = conventions.angle_convention(probes, turns[rows], [choice, *others], known, options.seed)
        notes.append(f"The orientation's angles are read as {choice[0]}, in {_UNIT_NAMES[choice[1]]}.")
        turns = conventions.quaternions_of(np.nan_to_num(turns), *choice)
    names = [column.name for column in joints]
    recording = pair_rows(names, readings, positions, turns if orientation else None, times, options.lag, options.seed)
    return replace(recording, rows=cells.lines[recording.rows], notices=(*notes, *recording.notices))


def read_targets(path: FilePath, options: Options) -> tuple[Array, Array | None]:
    """Positions, and quaternions if the table has orientations. No unit is guessed."""
    table, _, position, orientation = _pose_table(path, options)
    cells = table.read([column.index for column in (*position, *orientation)])
    _complete(table, cells, cells.values, [*position, *orientation], may_lack=False)
    positions, turns = (
        cells.values[:, :3] * _factors(position, LENGTHS, options.length_unit or "m"),
        cells.values[:, 3:],
    )
    if len(orientation) == 4:
        _check_quaternions(table, cells, turns, orientation, may_lack=False)
    elif orientation:
        choices = _angle_choices(orientation, turns, options)
        if len({convention for convention, _ in choices}) > 1:
            raise EpigradError("state the convention of the orientation's three angles with --euler")
        turns = conventions.quaternions_of(turns, *choices[0])
    return positions, turns if orientation else None


def read_joints(path: FilePath, names: Sequence[str], angle_units: Sequence[str]) -> Array:
    """The named columns, each in its unit of `angle_units` unless the header states one."""
    table = Table(path, functools.partial(has_any, names))
    columns = Header(table.header).named(names)
    cells = table.read([column.index for column in columns])
    _complete(table, cells, cells.values, columns, may_lack=False)
    columns = [replace(column, unit=column.unit or unit) for column, unit in zip(columns, angle_units, strict=True)]
    return cells.values * _factors(columns, ANGLES | LENGTHS, "")


def _pose_table(path: FilePath, options: Options) -> tuple[Table, Header, list[Column], list[Column]]:
    """A table, and the columns of its position and its orientation. A quaternion's are in the order x, y, z, w."""
    table = Table(path, functools.partial(has_any, options.position) if options.position else has_position)
    header = Header(table.header)
    position = header.named(options.position) if options.position else header.position()
    orientation = header.orientation(position) if options.orientation is None else header.named(options.orientation)
    if len(position) != 3 or len(orientation) not in (0, 3, 4):
        got = f"{len(position)} and {len(orientation)}"
        raise EpigradError(f"a position has 3 columns and an orientation 3 or 4; got {got}")
    if options.orientation and len(orientation) == 4:
        letters = "".join(column.key[-1:] for column in orientation)
        order = letters if sorted(letters) == sorted("xyzw") else options.quaternion
        orientation = [orientation[order.index(part)] for part in "xyzw"]
    return table, header, position, orientation


def _complete(table: Table, cells: Cells, values: Array, columns: Sequence[Column], may_lack: bool | Array) -> Array:
    """Which rows have all of these cells. A row that `may_lack` them must lack them all."""
    empty = np.isnan(values)
    wrong = np.flatnonzero(empty.any(axis=1) & ~(empty.all(axis=1) & may_lack))
    if len(wrong):
        place = table.place(cells.lines[wrong[0]], columns[int(np.argmax(empty[wrong[0]]))].index)
        more = f" ({len(wrong) - 1:,} more rows have such a cell)" if len(wrong) > 1 else ""
        raise EpigradError(f"{place} is empty or NaN; expected a number{more}")
    return ~empty[:, 0] if len(columns) else np.ones(len(values), bool)


def _check_quaternions(table: Table, cells: Cells, turns: Array, columns: Sequence[Column], may_lack: bool) -> None:
    lengths = np.linalg.norm(turns, axis=1)
    wrong = np.flatnonzero((np.abs(lengths - 1) > QUATERNION_SLACK) & ((lengths > 0) | (not may_lack)))
    if len(wrong):
        place = table.place(cells.lines[wrong[0]], columns[0].index)
        raise EpigradError(f"{place} starts a quaternion of length {lengths[wrong[0]]:.3g}; expected length 1")


def _factors(columns: Sequence[Column], units: Mapping[str, float], default: str) -> Array:
    for column in columns:
        if (column.unit or default) not in units:
            raise EpigradError(
                f"the column '{column.name}' is in '{column.unit or default}'; expected one of: {', '.join(units)}"
            )
    return np.array([units[column.unit or default] for column in columns])


def _length_unit(
    columns: Sequence[Column], positions: Array, options: Options, known: Samples | None, notes: list[str]
) -> str:
    unit = next((column.unit for column in columns if column.unit), options.length_unit)
    if not unit and (unit := conventions.length_unit(positions, known)) != "m":
        notes.append(f"Positions are read as {_UNIT_NAMES[unit]}; --length-unit overrides that.")
    return unit


def _joint_factors(
    columns: Sequence[Column],
    probes: Samples,
    length_unit: str,
    options: Options,
    known: Samples | None,
    notes: list[str],
) -> Array:
    factors = _factors(columns, ANGLES | LENGTHS, "rad")
    unstated = np.array([not column.unit for column in columns])
    if unstated.any():
        probes = replace(probes, joints=probes.joints * factors)
        units = conventions.joint_units(probes, unstated, options.angle_unit, length_unit, known, options.seed)
        factors[unstated] = [(ANGLES | LENGTHS)[unit] for unit in units]
        if "deg" in units and not options.angle_unit:
            notes.append("Joints are read as degrees; --angle-unit overrides that.")
        for column, unit in zip(itertools.compress(columns, unstated), units, strict=True):
            if unit in LENGTHS:
                notes.append(f"{column.name} is read as a sliding joint in {unit}.")
    return factors


def _angle_choices(columns: Sequence[Column], angles: Array, options: Options) -> list[tuple[str, str]]:
    """The conventions and units that three angles may be in, the likeliest first."""
    _factors(columns, ANGLES, "rad")
    convention = options.euler or ("xyz" if "roll" in columns[0].key else "")
    if columns[0].unit:
        units = [columns[0].unit]
    elif np.quantile(np.abs(angles), 0.97, axis=0).max() > conventions.LARGEST_RADIANS:
        units = ["deg"]
    elif options.angle_unit == "deg":
        units = ["deg"] if convention else ["deg", "rad"]  # some controllers show only the joints in degrees
    else:
        units = ["rad"]
    return [(kind, unit) for unit in units for kind in ([convention] if convention else conventions.USUAL_CONVENTIONS)]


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
    return times * _factors([column], DURATIONS, unit)[0]


def _describe_columns(
    header: Header, joints: list[Column], position: list[Column], orientation: list[Column], time: Column | None
) -> str:
    groups = {"Joints": joints, "Position": position, "Orientation": orientation, "Time": [time] if time else []}
    used = {column.index for columns in groups.values() for column in columns}
    groups["Not used"] = [column for column in header.columns if column.name and column.index not in used][:30]
    return " ".join(f"{title}: {', '.join(c.name for c in columns)}." for title, columns in groups.items() if columns)
