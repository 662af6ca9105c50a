"""The forward model `f(q) = chain(q + joint errors) + readout of φ(q)`: its value and its Jacobian."""

import math

import numpy as np

from epigrad_ros.arm.kinematics.chain import (
    DRIVE,
    SOLE_JOINT,
    axis_motion,
    axis_values,
    walk,
)
from epigrad_ros.arm.kinematics.joint_errors import (
    AFTER,
    BEFORE,
    apply_joint_errors,
    has_linear_term,
    sagged,
)
from epigrad_ros.arm.kinematics.transforms import (
    ORIGIN,
    TURN,
    ZERO,
    Index,
    Pose,
    Vector,
    displaced,
    plus,
    pose_at,
    put_pose,
    put_vector,
    rotated,
    rotation_of,
    spin_of,
    vector_at,
)
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, routine
from epigrad_ros.memory.projection import project


@inlined
def copy(source: Array, target: Array, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@inlined
def mimic_position(model: Record, joints: Array, mimic: int) -> float:
    place = model.offsets[mimic]
    for leader in range(model.width):
        place += model.coupling[mimic, leader] * joints[leader]
    return place


@inlined
def place_mimics(model: Record, joints: Array) -> None:
    for mimic in model.mimics[: model.mimic_count]:
        joints[mimic] = mimic_position(model, joints, mimic)


@inlined
def reading_of(model: Record, joints: Array, joint: int) -> float:
    """A joint whose readings wrap is taken within half a turn of its middle."""
    if model.wraps[joint]:
        return joints[joint] - TURN * np.rint((joints[joint] - model.middle[joint]) * (1 / TURN))
    return joints[joint]


@inlined
def readout_of(model: Record) -> tuple[Array, Array, Array]:
    """The readout's weights, coefficients and root."""
    first, count = model.active_count + 1, model.features
    rows = model.readout[: (first + 6 + count) * count].reshape(first + 6 + count, count)
    return rows[:first], rows[first : first + 6], rows[first + 6 :]


@routine
def locate(model: Record, work: Record, joints: Array) -> None:
    """Write `f(joints)` to `work.tool`. The functions that take `work` go on from what this leaves in `work`."""
    for joint in range(model.width):
        work.readings[joint] = reading_of(model, joints, joint)
    axis_values(model.table, model.axes, work.readings, model.width, work.values)
    if model.has_joint_errors:
        apply_joint_errors(model, work)
    pose = walk(model.table, model.axes, work.true_values[:] if model.has_joint_errors else work.values[:], work.frames)
    if model.has_joint_errors:
        pose = sagged(model, work, pose)
    if model.features:
        pose = _with_readout(model, work, pose)
    put_pose(work.tool, 0, pose)
    put_vector(work.lever, 0, 0, ZERO)


@inlined
def locate_tip(work: Record, offset: Vector) -> Vector:
    """Where a tip is that lies at `offset` (m) in the measured pose. `epistemic` then speaks of that tip."""
    lever = rotated(pose_at(work.tool, 0), offset)
    put_vector(work.lever, 0, 0, lever)
    return plus(vector_at(work.tool, 0, ORIGIN), 1.0, lever)


@inlined
def _with_readout(model: Record, work: Record, pose: Pose) -> Pose:
    for i in range(model.active_count):
        work.inputs[i] = work.readings[model.active[i]]
    project(readout_of(model)[0], work.inputs, work.features)
    _read_out(model, work.features, work.residual)
    return displaced(pose, vector_at(work.residual, 0, 0), vector_at(work.residual, 0, 3))


@inlined
def _read_out(model: Record, features: Array, outputs: Array) -> None:
    rows = readout_of(model)[1]
    x = y = z = u = v = w = 0.0
    for k in range(model.features):
        x, y, z = x + rows[0, k] * features[k], y + rows[1, k] * features[k], z + rows[2, k] * features[k]
        u, v, w = u + rows[3, k] * features[k], v + rows[4, k] * features[k], w + rows[5, k] * features[k]
    put_vector(outputs, 0, 0, (x, y, z))
    put_vector(outputs, 0, 3, (u, v, w))


@inlined
def _add_motion(jacobian: Array, joint: Index, scale: float, motion: Vector) -> None:
    for output in range(6):
        jacobian[joint, output] += scale * motion[output]


@inlined
def _add_axis_motion(model: Record, jacobian: Array, axis: int, scale: float, motion: Vector) -> None:
    """Credit `motion`, which a unit of `axis` causes, to the joints that drive it."""
    if model.table[axis, SOLE_JOINT] >= 0:
        _add_motion(jacobian, np.uint32(model.table[axis, SOLE_JOINT]), scale, motion)
    else:
        for joint in range(model.width):
            _add_motion(jacobian, joint, scale * model.table[axis, DRIVE + joint], motion)


@routine
def differentiate(model: Record, work: Record) -> None:
    """Write to `work.jacobian` a row for each active joint: the tool's velocity and spin for a unit of it.

    The change of the sag is left out: it is as small against the rest as the sag is against a radian.
    """
    jacobian, tool = work.jacobian, vector_at(work.frames, model.axes, ORIGIN)
    for joint in range(model.width):
        for output in range(6):
            jacobian[joint, output] = 0.0
    for axis in range(model.axes):
        motion = axis_motion(model.table, work.frames, axis, tool)
        _add_axis_motion(model, jacobian, axis, work.gains[axis] if model.has_joint_errors else 1.0, motion)
        if model.has_joint_errors:
            for term, other in ((BEFORE, axis - 1), (AFTER, axis + 1)):
                if has_linear_term(model, other):
                    _add_axis_motion(model, jacobian, other, model.terms[axis, term], motion)
    for mimic in model.mimics[: model.mimic_count]:
        motion = vector_at(jacobian, mimic, 0) + vector_at(jacobian, mimic, 3)
        for leader in model.active[: model.active_count]:
            _add_motion(jacobian, leader, model.coupling[mimic, leader], motion)
    if model.features:
        _differentiate_readout(model, work)


@inlined
def _differentiate_readout(model: Record, work: Record) -> None:
    weights, turn = readout_of(model)[0], vector_at(work.residual, 0, 3)
    rotation = rotation_of(turn)
    for i in range(model.active_count):
        for k in range(model.features):
            work.slopes[k] = work.features[k] * (1 - work.features[k]) * weights[i, k]
        _read_out(model, work.slopes, work.rates)
        joint = model.active[i]
        velocity = plus(vector_at(work.jacobian, joint, 0), 1.0, vector_at(work.rates, 0, 0))
        carried = rotated(rotation, vector_at(work.jacobian, joint, 3))
        put_vector(work.jacobian, joint, 0, velocity)
        put_vector(work.jacobian, joint, 3, plus(carried, 1.0, spin_of(turn, vector_at(work.rates, 0, 3))))


@inlined
def joint_distance(model: Record, a: Array, b: Array) -> float:
    """The length (rad) of the straight move between two configurations."""
    square = 0.0
    for joint in model.active[: model.active_count]:
        square += ((a[joint] - b[joint]) / model.unit[joint]) ** 2
    return math.sqrt(square)
