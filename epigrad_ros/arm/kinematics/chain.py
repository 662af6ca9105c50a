"""The kinematic chain `A₀ Rz(q₁) A₁ … Rz(qₘ) Aₘ`, in which every `A` is a free rigid transform."""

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

# A row of a chain's table is a link's pose, then these of the axis that follows it.
TURNS, SLIDES, COLUMN, TABLE_WIDTH = 12, 13, 14, 15
AXIS_PARAMETERS = 4  # an axis is a line: it shifts along its x and y, and tilts about them
TOOL_PARAMETERS = 6


@dataclass(frozen=True)
class Chain:
    """`links` (m + 1, 4, 4), and for each of the m axes from base to tool: the joint that drives it (`columns`),
    and the radians it `turns` and the metres it `slides` for a unit of that joint."""

    links: Array
    columns: Array
    turns: Array
    slides: Array

    @classmethod
    def from_frames(cls, frames: Array, columns: Array, turns: Array, slides: Array) -> "Chain":
        """The chain whose axes and tool are at `frames` in the world when every joint is zero."""
        return cls(np.concatenate([frames[:1], np.linalg.solve(frames[:-1], frames[1:])]), columns, turns, slides)

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def parameters(self) -> int:
        return AXIS_PARAMETERS * len(self) + TOOL_PARAMETERS

    @property
    def frames(self) -> Array:
        """The inverse of `from_frames`."""
        return np.array(list(accumulate(self.links, np.matmul)))

    @cached_property
    def table(self) -> Array:
        """The chain as the kernels read it."""
        table = np.zeros((len(self.links), TABLE_WIDTH))
        table[:, :TURNS] = self.links[:, :3].transpose(0, 2, 1).reshape(-1, TURNS)
        table[:-1, TURNS], table[:-1, SLIDES], table[:-1, COLUMN] = self.turns, self.slides, self.columns
        return table

    def with_table(self, table: Array) -> "Chain":
        links = self.links.copy()
        links[:, :3] = table[:, :TURNS].reshape(-1, 4, 3).transpose(0, 2, 1)
        return replace(self, links=links)

    def frames_at(self, joints: Array) -> Array:
        """The poses (N, m + 1, 12) of each axis and of the tool."""
        return _frames_at(self.table, np.ascontiguousarray(np.atleast_2d(joints), dtype=float))

    def poses(self, joints: Array) -> tuple[Array, Array]:
        """The tool's positions (N, 3) and quaternions (N, 4)."""
        return split_poses(self.frames_at(joints)[:, -1])

    def zeroed_at(self, joints: Array) -> "Chain":
        """The same arm, for readings from which `joints` has been subtracted."""
        angles, screws = self.turns * joints[self.columns], np.tile(np.eye(4), (len(self.links), 1, 1))
        screws[1:, 0, 0] = screws[1:, 1, 1] = np.cos(angles)
        screws[1:, 1, 0], screws[1:, 0, 1] = np.sin(angles), -np.sin(angles)
        screws[1:, 2, 3] = self.slides * joints[self.columns]
        return replace(self, links=screws @ self.links)

    def centred(self, joints: Array) -> "Chain":
        """The same arm, with each frame moved along its axis to where the line through them all is shortest.

        That line, from base to tool at the poses `joints`, runs roughly through the arm's body.
        """
        frames, count = self.frames_at(joints), len(self)
        along = np.einsum("nac,ab->nacb", frames[:, :, Z:ORIGIN], np.eye(count + 1, count))
        gaps = np.diff(frames[:, :, ORIGIN:], axis=1).ravel()
        shifts = np.tile(np.eye(4), (count + 1, 1, 1))
        shifts[:-1, 2, 3] = np.linalg.lstsq(np.diff(along, axis=1).reshape(len(gaps), count), -gaps, rcond=1e-6)[0]
        return self.from_frames(self.frames @ shifts, self.columns, self.turns, self.slides)

    def pack(self) -> dict[str, Any]:
        return {"links": self.links, "columns": self.columns, "turns": self.turns, "slides": self.slides}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Chain":
        columns = section.array("columns", (None,), int)
        count = len(columns)
        if len(set(columns) & set(range(width))) != count:
            raise EpigradError(f"its chain is driven by joints {columns}, of {width}")
        links = section.array("links", (count + 1, 4, 4))
        return cls(links, columns, section.array("turns", (count,)), section.array("slides", (count,)))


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
def walk(table: Array, axes: int, joints: Array, frames: Array) -> Pose:
    """The tool's pose. The pose of each axis, and last the tool's, is left in a row of `frames`."""
    pose = pose_at(table, 0)
    for axis in range(axes):
        put_pose(frames, axis, pose)
        reading = joints[np.uint32(table[axis, COLUMN])]
        pose = screwed(pose, table[axis, TURNS] * reading, table[axis, SLIDES] * reading)
        pose = compose(pose, pose_at(table, axis + 1))
    put_pose(frames, axes, pose)
    return pose


@inlined
def axis_motion(table: Array, frames: Array, axis: int, point: Vector) -> Vector:
    """How a unit of an axis's joint moves `point` and turns the tool: a column of the geometric Jacobian."""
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
    for output in range(len(jacobian)):
        jacobian[output, column] = motion[output]


@inlined
def link_jacobian(frames: Array, axes: int, jacobian: Array) -> None:
    """How the tool moves with each parameter of the links, in the order in which `moved` takes them."""
    tool = vector_at(frames, axes, ORIGIN)
    for link in range(axes + 1):
        lever = plus(tool, -1.0, vector_at(frames, link, ORIGIN))
        count = 2 if link < axes else 3
        for i in range(count):
            direction = vector_at(frames, link, 3 * i)
            put_column(jacobian, AXIS_PARAMETERS * link + i, (*direction, 0.0, 0.0, 0.0))
            put_column(jacobian, AXIS_PARAMETERS * link + count + i, cross(direction, lever) + direction)


@kernel
def moved(table: Array, step: Array) -> Array:
    """The table with each link shifted and tilted along its own axes by its part of `step`."""
    result = table.copy()
    axes = len(table) - 1
    for link in range(axes + 1):
        pose, at = pose_at(table, link), AXIS_PARAMETERS * link
        if link < axes:
            shift, turn = (step[at], step[at + 1], 0.0), (step[at + 2], step[at + 3], 0.0)
        else:
            shift, turn = (step[at], step[at + 1], step[at + 2]), (step[at + 3], step[at + 4], step[at + 5])
        put_pose(result, link, displaced(pose, rotated(pose, shift), rotated(pose, turn)))
    return result


@kernel
def linearised(table: Array, joints: Array, measured: Array, errors: Array, jacobians: Array) -> None:
    """Write each sample's error (N, outputs) and its `jacobians` (N, outputs, P)."""
    frames = np.empty((len(table), 12))
    for row in range(len(joints)):
        error = pose_error(
            walk(table, len(table) - 1, joints[row], frames), measured_pose(measured, row), errors.shape[1] > 3
        )
        for output in range(errors.shape[1]):
            errors[row, output] = error[output]
        link_jacobian(frames, len(table) - 1, jacobians[row])


@kernel
def _frames_at(table: Array, joints: Array) -> Array:
    frames = np.empty((len(joints), len(table), 12))
    for row in range(len(joints)):
        walk(table, len(table) - 1, joints[row], frames[row])
    return frames
