"""Samples, targets or joints from a table, in metres, radians and unit quaternions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from epigrad_ros.archive import FilePath
from epigrad_ros.arm.calibration import units
from epigrad_ros.arm.calibration.units import AS_IT_IS, FACTORS, LARGEST_RADIANS, LENGTHS
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError, reading
from epigrad_ros.files import conventions
from epigrad_ros.files.columns import Column
from epigrad_ros.files.options import Options
from epigrad_ros.files.table import Progress
from epigrad_ros.files.table_rows import (
    check_quaternions,
    complete_rows,
    factors_of,
    opened,
    pose_columns,
    rows_of,
    side_by_side,
)
from epigrad_ros.recording import Recording, pair_rows

UNIT_PROBES = 2000  # rows by which units are judged

_UNIT_NAMES = {"mm": "millimetres", "cm": "centimetres", "deg": "degrees", "rad": "radians"}


def read_samples(
    path: FilePath, options: Options, known: Samples | None = None, progress: Progress | None = None
) -> Recording:
    """A table's samples. `known` samples of the same arm, with the same joints, help to tell its units."""
    notes: list[str] = []
    found = rows_of(path, options, notes, progress, with_poses=options.poses is None)
    if options.poses is not None:
        with reading(options.poses):
            poses = rows_of(options.poses, options, notes, None, with_joints=False)
        found = side_by_side(found, poses, notes)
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
    positions *= factors_of(position[:3], LENGTHS, unit)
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
    table, header = opened(path, options.position, with_poses=True)
    position, orientation = pose_columns(header, options)
    if len(position) > 3:
        raise EpigradError("it has several positions; name the target's with --position")
    cells = table.read([column.index for column in (*position, *orientation)])
    complete_rows(table, cells, cells.values, [*position, *orientation], may_lack=False)
    positions, turns = (
        cells.values[:, :3] * factors_of(position, LENGTHS, options.length_unit or "m"),
        cells.values[:, 3:],
    )
    if not orientation:
        return positions, None
    check_quaternions(table, cells, turns, orientation, may_lack=False)
    choices = conventions.choices_of(orientation, turns, options)
    if len({convention for convention, _ in choices}) > 1 and "roll" not in orientation[0].key:
        raise EpigradError(
            f"state the orientation's convention with --{'euler' if len(orientation) == 3 else 'quaternion'}"
        )
    (convention, likely), stated = choices[0], orientation[0].unit or options.angle_unit
    if likely == "deg" and not stated:
        raise EpigradError("its angles are likely in degrees; state the unit with --angle-unit")
    return positions, conventions.quaternions_of(turns, convention, stated or likely)


def read_joints(path: FilePath, names: Sequence[str], angle_units: Sequence[str]) -> Array:
    """The named columns, or all of a table that has no header. Each is in its unit of `angle_units`, unless the header
    states one."""
    table, header = opened(path, names, with_poses=False)
    columns = header.columns if not table.has_header and len(header.columns) == len(names) else header.named(names)
    cells = table.read([column.index for column in columns])
    complete_rows(table, cells, cells.values, columns, may_lack=False)
    return cells.values * [FACTORS.get(c.unit or unit, 1.0) for c, unit in zip(columns, angle_units, strict=True)]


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
