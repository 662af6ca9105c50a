"""Samples, targets or joints from a table, in metres, radians and unit quaternions."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from epigrad_ros.archive import FilePath
from epigrad_ros.arm.calibration import units
from epigrad_ros.arm.calibration.units import AS_IT_IS, FACTORS, LARGEST_RADIANS, LENGTHS
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import QUATERNION_SLACK, Array
from epigrad_ros.errors import EpigradError, reading
from epigrad_ros.files import conventions
from epigrad_ros.files.columns import DURATIONS, Column, Header, has_any, has_position
from epigrad_ros.files.options import Options
from epigrad_ros.files.table import Cells, Progress, Table
from epigrad_ros.recording import Recording, pair_rows
from epigrad_ros.recording.history import MAX_PERIOD

UNIT_PROBES = 2000  # rows by which units are judged

_UNIT_NAMES = {"mm": "millimetres", "cm": "centimetres", "deg": "degrees", "rad": "radians"}
_EPOCH_UNITS = ((1e17, "ns"), (1e14, "us"), (1e11, "ms"), (0, "s"))  # a date counted in a unit is at least this


@dataclass(frozen=True)
class _Rows:
    """The columns of the joints, the position and the orientation, and their `values` side by side."""

    joints: list[Column]
    position: list[Column]
    orientation: list[Column]
    values: Array
    times: Array | None
    lines: Array


def read_samples(
    path: FilePath, options: Options, known: Samples | None = None, progress: Progress | None = None
) -> Recording:
    """A table's samples. `known` samples of the same arm, with the same joints, help to tell its units."""
    notes: list[str] = []
    found = _rows(path, options, notes, progress, with_poses=options.poses is None)
    if options.poses is not None:
        with reading(options.poses):
            poses = _rows(options.poses, options, notes, None, with_joints=False)
        found = _side_by_side(found, poses, notes)
    joints, position, orientation = found.joints, found.position, found.orientation
    readings, positions, turns = np.split(found.values, np.cumsum([len(joints), len(position)]), axis=1)
    if len(position) > 3:
        positions, turns = conventions.poses_of_markers(positions.reshape(len(positions), -1, 3))
        turns = turns[:, :0] if options.orientation == () else turns
        notes.append(f"The {len(position) // 3} markers give a pose, whose origin is the first.")
    rows = np.flatnonzero(np.nan_to_num(positions).any(axis=1))
    if not len(rows) or not len(with_joints := np.flatnonzero(np.isfinite(readings[:, 0]))):
        raise EpigradError(f"no row has {'joints' if len(rows) else 'a position other than zero'}")

    rows = rows[:: len(rows) // UNIT_PROBES + 1]
    nearest = with_joints[np.searchsorted(with_joints, rows).clip(max=len(with_joints) - 1)]
    unit = next((column.unit for column in position if column.unit), options.length_unit)
    if not unit and (unit := units.length_unit(positions[rows], known)) != "m":
        notes.append(f"Positions are read as {_UNIT_NAMES[unit]}; --length-unit overrides that.")
    positions *= _factors(position[:3], LENGTHS, unit)
    probes = Samples(readings[nearest], positions[rows], None, np.zeros(len(rows)))
    readings *= _joint_factors(joints, probes, options, known, notes)
    if orientation:
        probes = replace(probes, joints=readings[nearest])
        choice = _choice(orientation, turns[rows], probes, options, known, notes)
        turns = conventions.quaternions_of(np.nan_to_num(turns), *choice)
    # Pairing takes a step of half a radian for a jump, so a joint of another unit goes through it at a like size.
    spans = np.ptp(readings[nearest], axis=0)
    scales = 2.0 ** np.ceil(np.log2(np.where(spans > 3 * LARGEST_RADIANS, spans / np.pi, 1.0)))
    names, quaternions = [column.name for column in joints], turns if turns.size else None
    recording = pair_rows(names, readings / scales, positions, quaternions, found.times, options.lag, options.seed)
    samples = replace(recording.samples, joints=recording.samples.joints * scales)
    return replace(recording, samples=samples, rows=found.lines[recording.rows], notices=(*notes, *recording.notices))


def read_targets(path: FilePath, options: Options) -> tuple[Array, Array | None]:
    """Positions, and quaternions if the table has orientations. Nothing is guessed."""
    table, header = _opened(path, options.position, with_poses=True)
    position, orientation = _pose_columns(header, options)
    if len(position) > 3:
        raise EpigradError("it has several positions; name the target's with --position")
    cells = table.read([column.index for column in (*position, *orientation)])
    _complete(table, cells, cells.values, [*position, *orientation], may_lack=False)
    positions, turns = (
        cells.values[:, :3] * _factors(position, LENGTHS, options.length_unit or "m"),
        cells.values[:, 3:],
    )
    if not orientation:
        return positions, None
    _check_quaternions(table, cells, turns, orientation, may_lack=False)
    choices = conventions.choices_of(orientation, turns, options)
    if len({convention for convention, _ in choices}) > 1 and "roll" not in orientation[0].key:
        raise EpigradError(
            f"state the orientation's convention with --{'euler' if len(orientation) == 3 else 'quaternion'}"
        )
    return positions, conventions.quaternions_of(turns, *choices[0])


def read_joints(path: FilePath, names: Sequence[str], angle_units: Sequence[str]) -> Array:
    """The named columns, or all of a table that has no header. Each is in its unit of `angle_units`, unless the header
    states one."""
    table, header = _opened(path, names, with_poses=False)
    columns = header.columns if not table.has_header and len(header.columns) == len(names) else header.named(names)
    cells = table.read([column.index for column in columns])
    _complete(table, cells, cells.values, columns, may_lack=False)
    return cells.values * [FACTORS.get(c.unit or unit, 1.0) for c, unit in zip(columns, angle_units, strict=True)]


def _opened(path: FilePath, names: Sequence[str], with_poses: bool) -> tuple[Table, Header]:
    """The header is the line that has these `names`, or else a position."""
    table = Table(path, functools.partial(has_any, names) if names else has_position if with_poses else lambda _: False)
    if not table.has_header and not names:
        raise EpigradError("it has no header; give the columns' numbers, as in --joints 1,2,3 --position 4,5,6")
    return table, Header(table.header, table.first_values)


def _rows(
    path: FilePath,
    options: Options,
    notes: list[str],
    progress: Progress | None,
    with_joints: bool = True,
    with_poses: bool = True,
) -> _Rows:
    table, header = _opened(path, options.position if with_poses else options.joints, with_poses)
    position, orientation = _pose_columns(header, options) if with_poses else ([], [])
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
    _complete(table, cells, readings, joints, may_lack=times is not None)
    if len(position) == 3:
        seen = _complete(table, cells, positions, position, may_lack=True) & positions.any(axis=1)
        _complete(table, cells, turns, orientation, may_lack=~seen)
        _check_quaternions(table, cells, turns * seen[:, None], orientation, may_lack=True)
    return _Rows(joints, position, orientation, values, times, cells.lines)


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


def _pose_columns(header: Header, options: Options) -> tuple[list[Column], list[Column]]:
    position = header.named(options.position) if options.position else header.position()
    if len(position) % 3 or len(position) == 6:
        raise EpigradError(f"a position has 3 columns, and three or more markers have 3 each; got {len(position)}")
    if len(position) > 3:
        return position, []
    orientation = header.orientation(position) if options.orientation is None else header.named(options.orientation)
    if len(orientation) not in (0, 3, 4):
        raise EpigradError(f"an orientation has 3 or 4 columns; got {len(orientation)}")
    return position, orientation


def _side_by_side(joints: _Rows, poses: _Rows, notes: list[str]) -> _Rows:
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
    lengths = np.linalg.norm(turns, axis=1) if len(columns) == 4 else np.ones(len(turns))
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


def _joint_factors(
    columns: Sequence[Column], probes: Samples, options: Options, known: Samples | None, notes: list[str]
) -> Array:
    """A unit that is neither an angle's nor a length's, such as kPa, is kept."""
    factors, unstated = np.array([FACTORS.get(c.unit, 1.0) for c in columns]), np.array([not c.unit for c in columns])
    probes = replace(probes, joints=probes.joints * factors)
    found = units.joint_units(probes, unstated, options.angle_unit, known, options.seed)
    if "deg" in found and not options.angle_unit:
        notes.append("Joints are read as degrees; --angle-unit overrides that.")
    notes += [
        f"{c.name} is read as a sliding joint in {u}." for c, u in zip(columns, found, strict=True) if u in LENGTHS
    ]
    if (
        (np.abs(probes.joints).max(axis=0) > 2 * LARGEST_RADIANS) & (np.array(found) == AS_IT_IS) & (factors == 1)
    ).any():
        notes.append(
            "The joints are learned, and will be answered, in their own units; --angle-unit deg converts them."
        )
    return factors * [FACTORS[unit] for unit in found]


def _choice(
    columns: Sequence[Column], turns: Array, probes: Samples, options: Options, known: Samples | None, notes: list[str]
) -> conventions.Choice:
    """Roll, pitch and yaw are those of ROS, unless another convention clearly fits."""
    choices = conventions.choices_of(columns, turns, options)
    rows = np.flatnonzero(np.nan_to_num(turns).any(axis=1) | (len(columns) == 3))
    found = (
        conventions.fitting_choice(probes[rows], turns[rows], choices, known, options.seed)
        if choices[1:]
        else choices[0]
    )
    if found is None and "roll" not in columns[0].key:
        stating = "--euler and --angle-unit" if len(columns) == 3 else "--quaternion"
        raise EpigradError(
            f"{', '.join(column.name for column in columns)} follow no usual convention clearly. State it"
            f" with {stating}, leave them out with --orientation none, or name them among --joints"
        )
    convention, unit = found or choices[0]
    if unit or choices[1:]:
        notes.append(f"The orientation is read as {convention}{f', in {_UNIT_NAMES.get(unit, unit)}' * bool(unit)}.")
    return convention, unit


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
