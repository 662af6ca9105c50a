"""The kinematic chain `A₀ Rz(θ₁) A₁ … Rz(θₘ) Aₘ`. Every `A` is a free rigid transform, and `θ = drive · q`."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.transforms import (
    ORIGIN,
    ZERO,
    Pose,
    Vector,
    Z,
    compose,
    cross,
    displaced,
    plus,
    pose_at,
    pose_of,
    put_pose,
    quaternion_of,
    rotated,
    screwed,
    times,
    turn_between,
    vector_at,
)
from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel, lean_kernel
from epigrad_ros.errors import EpigradError

MAX_JOINTS = 32
PASSIVE = -1  # the column of an axis that has no joint of its own
# A row of a chain's table is a link's pose, then these of the axis that follows it. `SOLE_JOINT` is the joint whose
# reading is the axis's value, or -1 if that takes the `DRIVE` row; `ESTIMATED` has a bit for each entry of that row.
TURNS, SLIDES, SOLE_JOINT, ESTIMATED, DRIVE, TABLE_WIDTH = 12, 13, 14, 15, 16, 16 + MAX_JOINTS
AXIS_PARAMETERS = 4  # an axis is a line: it shifts along its x and y, and tilts about them
TOOL_PARAMETERS = 6
_DIRECT = np.eye(MAX_JOINTS + 1, MAX_JOINTS)  # the last row, of zeros, is that of `PASSIVE`
_BITS = 2.0 ** np.arange(MAX_JOINTS)


@dataclass(frozen=True)
class Chain:
    """A rigid serial chain of m axes, from base to tool.

    Attributes:
        links: (m + 1, 4, 4), in metres.
        columns: (m,), the joint to which each axis belongs, or `PASSIVE`.
        turns, slides: (m,), 1 where an axis turns about its z, or slides along it, and else 0.
        drive: (m, 32), the radians or metres by which each axis moves for a unit of each joint. It covers gears,
            differentials and linkages.
        estimated: (m, 32), the entries of `drive` that are parameters of the fit. The others are whole numbers.
    """

    links: Array
    columns: Array
    turns: Array
    slides: Array
    drive: Array
    estimated: Array

    @classmethod
    def direct(cls, links: Array, columns: Array, turns: Array) -> "Chain":
        """The chain in which each axis moves just as its own joint reads."""
        return cls(links, columns, turns, 1.0 - turns, _DIRECT[columns], np.zeros((len(columns), MAX_JOINTS), bool))

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def link_parameters(self) -> int:
        return AXIS_PARAMETERS * len(self) + TOOL_PARAMETERS

    @property
    def parameters(self) -> int:
        """Those of the links, and after them the estimated entries of the drive, row by row."""
        return self.link_parameters + int(np.count_nonzero(self.estimated))

    @cached_property
    def indirect(self) -> Array:
        """(m, 32): the entries of `drive` that make an axis geared, coupled or passive."""
        return (self.drive != _DIRECT[self.columns]) | self.estimated

    @property
    def couplings(self) -> int:
        """How often a joint drives an axis that is not its own."""
        return int(np.count_nonzero(self.indirect & (np.arange(MAX_JOINTS) != self.columns[:, None])))

    @property
    def joints(self) -> Array:
        """The joints that move an axis."""
        return np.flatnonzero(self.drive.any(axis=0))

    @property
    def frames(self) -> Array:
        """(m + 1, 4, 4): each axis and the tool in the world, when every joint is zero."""
        return self._frames.copy()

    @cached_property
    def _frames(self) -> Array:
        return np.array(list(accumulate(self.links, np.matmul)))

    @cached_property
    def table(self) -> Array:
        """The chain as the kernels read it."""
        table = np.zeros((len(self.links), TABLE_WIDTH))
        table[:, :TURNS] = self.links[:, :3].transpose(0, 2, 1).reshape(-1, TURNS)
        table[:-1, TURNS], table[:-1, SLIDES], table[:-1, DRIVE:] = self.turns, self.slides, self.drive
        table[:-1, SOLE_JOINT] = np.where(self.indirect.any(axis=1), -1, self.columns)
        table[:-1, ESTIMATED] = self.estimated @ _BITS
        return table

    def with_table(self, table: Array) -> "Chain":
        links = self.links.copy()
        links[:, :3] = table[:, :TURNS].reshape(-1, 4, 3).transpose(0, 2, 1)
        return replace(self, links=links, drive=table[:-1, DRIVE:].copy())

    def with_frames(self, frames: Array) -> "Chain":
        return replace(self, links=links_between(frames))

    def with_axes(self, order: Array) -> "Chain":
        """The chain of the axes in `order`, each where it is when every joint is zero. An axis may be repeated."""
        parts = (part[order] for part in (self.columns, self.turns, self.slides, self.drive, self.estimated))
        return Chain(links_between(self.frames[[*order, -1]]), *parts)

    def values(self, joints: Array) -> Array:
        """The angle or travel (..., m) of each axis at `joints` (..., n)."""
        return joints @ self.drive[:, : joints.shape[-1]].T

    def frames_at(self, joints: Array) -> Array:
        """The poses (N, m + 1, 12) of each axis and of the tool, at `joints` (N, n)."""
        return _frames_at(self.table, np.ascontiguousarray(np.atleast_2d(joints), dtype=float))

    def poses(self, joints: Array) -> tuple[Array, Array]:
        """The tool's positions (N, 3) and quaternions (N, 4), at `joints` (N, n)."""
        return split_poses(self.frames_at(joints)[:, -1])

    def zeroed_at(self, joints: Array) -> "Chain":
        """The same arm, for readings from which `joints` (n,) has been subtracted."""
        values, screws = self.values(joints), np.tile(np.eye(4), (len(self.links), 1, 1))
        angles = self.turns * values
        screws[1:, 0, 0] = screws[1:, 1, 1] = np.cos(angles)
        screws[1:, 1, 0], screws[1:, 0, 1] = np.sin(angles), -np.sin(angles)
        screws[1:, 2, 3] = self.slides * values
        return replace(self, links=screws @ self.links)

    def centred(self, joints: Array) -> "Chain":
        """The same arm, with each frame moved along its axis to where the line through them all is shortest.

        That line, from base to tool at the configurations `joints` (N, n), runs roughly through the arm's body.
        """
        frames, count = self.frames_at(joints), len(self)
        along = np.einsum("nac,ab->nacb", frames[:, :, Z:ORIGIN], np.eye(count + 1, count))
        gaps = np.diff(frames[:, :, ORIGIN:], axis=1).ravel()
        shifts = np.tile(np.eye(4), (count + 1, 1, 1))
        shifts[:-1, 2, 3] = np.linalg.lstsq(np.diff(along, axis=1).reshape(len(gaps), count), -gaps, rcond=1e-6)[0]
        return self.with_frames(self.frames @ shifts)

    def pack(self) -> dict[str, Any]:
        drive = {"drive": self.drive, "estimated": self.estimated} if self.indirect.any() else {}
        return {"links": self.links, "columns": self.columns, "turns": self.turns, "slides": self.slides, **drive}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Chain":
        columns = section.array("columns", (None,), int)
        count, own = len(columns), columns[columns != PASSIVE]
        if len(set(own) & set(range(width))) != len(own):
            raise EpigradError(f"its chain is driven by joints {columns}, of {width}")
        chain = cls.direct(section.array("links", (count + 1, 4, 4)), columns, section.array("turns", (count,)))
        chain = replace(chain, slides=section.array("slides", (count,)))
        if "drive" in section:
            shape = count, MAX_JOINTS
            chain = replace(
                chain, drive=section.array("drive", shape), estimated=section.array("estimated", shape, bool)
            )
        if chain.indirect[:, width:].any() or not chain.drive.any(axis=1).all():
            raise EpigradError(f"an axis of its chain is driven by no joint, or by one beyond its {width}")
        return chain


def links_between(frames: Array) -> Array:
    """The links (m + 1, 4, 4) of the chain whose axes and tool are at `frames` when every joint is zero."""
    return np.concatenate([frames[:1], np.linalg.solve(frames[:-1], frames[1:])])


def split_poses(poses: Array) -> tuple[Array, Array]:
    """Rows of 12 as positions and quaternions."""
    quaternions = np.empty((len(poses), 4))
    _write_quaternions(np.ascontiguousarray(poses), quaternions)
    return poses[:, ORIGIN:].copy(), quaternions


@lean_kernel
def _write_quaternions(poses: Array, quaternions: Array) -> None:
    for row in range(len(poses)):
        for i, value in enumerate(quaternion_of(pose_at(poses, row))):
            quaternions[row, i] = value


@inlined
def axis_values(table: Array, axes: int, joints: Array, width: int, values: Array) -> None:
    """Write each axis's angle (rad) or travel (m) at the first `width` of `joints`."""
    for axis in range(axes):
        if table[axis, SOLE_JOINT] >= 0:
            values[axis] = joints[np.uint32(table[axis, SOLE_JOINT])]
        else:
            values[axis] = 0.0
            for joint in range(width):
                values[axis] += table[axis, DRIVE + joint] * joints[joint]


@inlined
def walk(table: Array, axes: int, values: Array, frames: Array) -> Pose:
    """The tool's pose at the axes' `values`. The pose of each axis, and last the tool's, is left in `frames`."""
    pose = pose_at(table, 0)
    for axis in range(axes):
        put_pose(frames, axis, pose)
        pose = screwed(pose, table[axis, TURNS] * values[axis], table[axis, SLIDES] * values[axis])
        pose = compose(pose, pose_at(table, axis + 1))
    put_pose(frames, axes, pose)
    return pose


@inlined
def axis_motion(table: Array, frames: Array, axis: int, point: Vector) -> Vector:
    """How a unit of an axis moves `point` and turns the tool: a column of the geometric Jacobian."""
    direction = vector_at(frames, axis, Z)
    spin = times(table[axis, TURNS], direction)
    swing = cross(spin, plus(point, -1.0, vector_at(frames, axis, ORIGIN)))
    return plus(swing, table[axis, SLIDES], direction) + spin


@inlined
def pose_error(pose: Pose, target: Pose, oriented: bool) -> Vector:
    """The shift and the turn that take `pose` to `target`; no turn unless `oriented`."""
    return plus(target[9:12], -1.0, pose[9:12]) + (turn_between(pose, target) if oriented else ZERO)


@inlined
def measured_pose(measured: Array, row: int) -> Pose:
    """A row of `Samples.measured` as a pose."""
    oriented = measured.shape[1] > 3
    quaternion = (*vector_at(measured, row, 3), measured[row, 6]) if oriented else (0.0, 0.0, 0.0, 1.0)
    return pose_of(quaternion, vector_at(measured, row, 0))


@inlined
def put_column(jacobian: Array, column: int, motion: Vector) -> None:
    """Written out: a tuple that is indexed in a loop costs a branch for each entry."""
    at = np.uint32(column)
    jacobian[0, at], jacobian[1, at], jacobian[2, at] = motion[0:3]
    if len(jacobian) > 3:
        jacobian[3, at], jacobian[4, at], jacobian[5, at] = motion[3:6]


@inlined
def _is_estimated(table: Array, axis: int, joint: int) -> bool:
    return (int(table[axis, ESTIMATED]) >> joint) & 1 == 1


@inlined
def parameter_jacobian(table: Array, axes: int, joints: Array, width: int, frames: Array, jacobian: Array) -> int:
    """Write how the tool moves with each of the chain's parameters to `jacobian` (outputs, P), and return P."""
    tool = vector_at(frames, axes, ORIGIN)
    for link in range(axes + 1):
        lever = plus(tool, -1.0, vector_at(frames, link, ORIGIN))
        count = 2 if link < axes else 3
        for i in range(count):
            direction = vector_at(frames, link, 3 * i)
            put_column(jacobian, AXIS_PARAMETERS * link + i, (*direction, 0.0, 0.0, 0.0))
            put_column(jacobian, AXIS_PARAMETERS * link + count + i, cross(direction, lever) + direction)
    column = AXIS_PARAMETERS * axes + TOOL_PARAMETERS
    for axis in range(axes):
        for joint in range(width if table[axis, ESTIMATED] else 0):
            if _is_estimated(table, axis, joint):
                motion = axis_motion(table, frames, axis, tool)
                put_column(jacobian, column, times(joints[joint], motion[0:3]) + times(joints[joint], motion[3:6]))
                column += 1
    return column


@kernel
def moved(table: Array, step: Array) -> Array:
    """The table after a `step` (P,) of the parameters: each link shifts (m) and tilts (rad) along its own axes."""
    result = table.copy()
    axes = len(table) - 1
    for link in range(axes + 1):
        pose, at = pose_at(table, link), AXIS_PARAMETERS * link
        if link < axes:
            shift, turn = (step[at], step[at + 1], 0.0), (step[at + 2], step[at + 3], 0.0)
        else:
            shift, turn = (step[at], step[at + 1], step[at + 2]), (step[at + 3], step[at + 4], step[at + 5])
        put_pose(result, link, displaced(pose, rotated(pose, shift), rotated(pose, turn)))
    at = AXIS_PARAMETERS * axes + TOOL_PARAMETERS
    for axis in range(axes):
        for joint in range(MAX_JOINTS):
            if _is_estimated(table, axis, joint):
                result[axis, DRIVE + joint] += step[at]
                at += 1
    return result


@kernel
def placed(table: Array, joints: Array, measured: Array, errors: Array, frames: Array) -> None:
    """For `joints` (N, n) and `Samples.measured`, write the `errors` (N, outputs) in metres and radians, and the
    `frames` (N, m + 1, 12) of the axes and the tool."""
    axes = len(table) - 1
    values = np.empty(axes)
    for row in range(len(joints)):
        axis_values(table, axes, joints[row], joints.shape[1], values)
        error = pose_error(walk(table, axes, values, frames[row]), measured_pose(measured, row), errors.shape[1] > 3)
        for output in range(errors.shape[1]):
            errors[row, output] = error[output]


def linearised(table: Array, joints: Array, measured: Array, errors: Array, jacobians: Array) -> None:
    """Write the `errors` of `placed` and, unless they have no rows, the `jacobians` (N, outputs, P)."""
    frames = np.empty((len(joints), len(table), 12))
    placed(table, joints, measured, errors, frames)
    _write_jacobians(table, joints, frames, jacobians)


@lean_kernel
def _write_jacobians(table: Array, joints: Array, frames: Array, jacobians: Array) -> None:
    for row in range(len(jacobians)):
        parameter_jacobian(table, len(table) - 1, joints[row], joints.shape[1], frames[row], jacobians[row])


@kernel
def _frames_at(table: Array, joints: Array) -> Array:
    axes = len(table) - 1
    frames, values = np.empty((len(joints), axes + 1, 12)), np.empty(axes)
    for row in range(len(joints)):
        axis_values(table, axes, joints[row], joints.shape[1], values)
        walk(table, axes, values, frames[row])
    return frames
