"""The forward model `f(q) = chain(q + joint errors) + readout of φ(q)`: its value, derivatives and uncertainty."""

import numpy as np

from epigrad_ros.arm.kinematics.chain import (
    AXIS_PARAMETERS,
    COLUMN,
    TOOL_PARAMETERS,
    axis_motion,
    link_jacobian,
    measured_pose,
    pose_error,
    walk,
)
from epigrad_ros.arm.kinematics.joint_errors import AFTER, BEFORE, apply_joint_errors, neighbour, sagged, spline_at
from epigrad_ros.arm.kinematics.record import TERMS, workspace
from epigrad_ros.arm.kinematics.transforms import (
    ORIGIN,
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
    wrapped,
)
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, lean_kernel, routine
from epigrad_ros.memory.projection import project, uncertainty_of

# A flaw of the model that hides in the noise within the range seen is taken to grow with the square of the distance
# beyond it, and to reach this many times the noise at one whole range.
EXTRAPOLATION_GROWTH = 3.0
UNTIED = 0.02  # a mimicking joint further than this from its place is somewhere that the arm never was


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
def reading_of(model: Record, joints: Array, joint: int) -> float:
    """A continuous joint reads within half a turn of its middle."""
    if model.continuous[joint]:
        return model.middle[joint] + wrapped(joints[joint] - model.middle[joint])
    return joints[joint]


@inlined
def _readout(model: Record) -> tuple[Array, Array, Array]:
    """The readout's weights, coefficients and root."""
    first, count = model.active_count + 1, model.features
    rows = model.readout[: (first + 6 + count) * count].reshape(first + 6 + count, count)
    return rows[:first], rows[first : first + 6], rows[first + 6 :]


@routine
def locate(model: Record, work: Record, joints: Array) -> None:
    """Write `f(joints)` to `work.tool`. The other functions here go on from what this leaves in `work`."""
    if model.has_joint_errors or model.features:
        for joint in range(model.width):
            work.readings[joint] = reading_of(model, joints, joint)
    if model.has_joint_errors:
        apply_joint_errors(model, work)
    pose = walk(model.table, model.axes, work.angles[:] if model.has_joint_errors else joints[:], work.frames)
    if model.has_joint_errors:
        pose = sagged(model, work, pose)
    if model.features:
        pose = _with_readout(model, work, pose)
    put_pose(work.tool, 0, pose)


@inlined
def _with_readout(model: Record, work: Record, pose: Pose) -> Pose:
    for i in range(model.active_count):
        work.inputs[i] = work.readings[model.active[i]]
    project(_readout(model)[0], work.inputs, work.features)
    _read_out(model, work.features, work.residual)
    return displaced(pose, vector_at(work.residual, 0, 0), vector_at(work.residual, 0, 3))


@inlined
def _read_out(model: Record, features: Array, outputs: Array) -> None:
    rows = _readout(model)[1]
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
        _add_motion(
            jacobian, np.uint32(model.table[axis, COLUMN]), work.gains[axis] if model.has_joint_errors else 1.0, motion
        )
        if model.has_joint_errors:
            for term, other in ((BEFORE, axis - 1), (AFTER, axis + 1)):
                driver = neighbour(model, other)
                if driver >= 0:
                    _add_motion(jacobian, driver, model.terms[axis, term], motion)
    for mimic in model.mimics[: model.mimic_count]:
        motion = vector_at(jacobian, mimic, 0) + vector_at(jacobian, mimic, 3)
        for leader in model.active[: model.active_count]:
            _add_motion(jacobian, leader, model.coupling[mimic, leader], motion)
    if model.features:
        _differentiate_readout(model, work)


@inlined
def _differentiate_readout(model: Record, work: Record) -> None:
    weights, turn = _readout(model)[0], vector_at(work.residual, 0, 3)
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
def _sensitivity(model: Record, work: Record) -> int:
    """Write how the tool moves with each parameter of the links and the terms; returns how many there are."""
    link_jacobian(work.frames, model.axes, work.sensitivity)
    count = AXIS_PARAMETERS * model.axes + TOOL_PARAMETERS
    if model.has_joint_errors:
        for axis in range(model.axes):
            for output in range(6):
                for term in range(TERMS):
                    work.sensitivity[output, count + term] = work.motions[axis, output] * work.terms[axis, term]
            count += TERMS
    return count


@routine
def epistemic(model: Record, work: Record, joints: Array, first: int) -> float:
    """Write to `work.covariance` the epistemic covariance of the position (`first` = 0) or the orientation (3).

    Returns its trace.
    """
    rows, count = work.sensitivity, model.parameters
    for parameter in range(_sensitivity(model, work), count):
        rows[first, parameter] = rows[first + 1, parameter] = rows[first + 2, parameter] = 0.0
    covariance = work.covariance
    x = y = z = ZERO
    root = model.root[: count * count].reshape(count, count)
    for row in range(count):
        a = b = c = 0.0
        for k in range((row + 8) // 8 * 8):
            a, b, c = (
                a + root[row, k] * rows[first, k],
                b + root[row, k] * rows[first + 1, k],
                c + root[row, k] * rows[first + 2, k],
            )
        x, y, z = plus(x, a, (a, b, c)), plus(y, b, (a, b, c)), plus(z, c, (a, b, c))
    if model.has_joint_errors:
        for axis in range(model.axes):
            knot, values, _ = spline_at(model, axis, work.readings[int(model.table[axis, COLUMN])])
            variance = 0.0
            for i in range(4):
                variance += values[i] * model.ripple_variance[axis, knot + i]
            motion = vector_at(work.motions, axis, first)
            x, y = plus(x, variance * motion[0], motion), plus(y, variance * motion[1], motion)
            z = plus(z, variance * motion[2], motion)
    extrapolation, untried = _distance_from_samples(model, joints)
    share = (EXTRAPOLATION_GROWTH * extrapolation) ** 2
    if model.features:
        share += uncertainty_of(_readout(model)[2], work.features)
    unknown = (model.change_variance + untried) / (model.length_scale**2 if first else 1.0)
    for i, row_values in enumerate((x, y, z)):
        for j in range(3):
            covariance[i, j] = row_values[j] + share * model.noise[first + i, first + j]
        covariance[i, i] += unknown
    return covariance[0, 0] + covariance[1, 1] + covariance[2, 2]


@inlined
def _distance_from_samples(model: Record, joints: Array) -> tuple[float, float]:
    """The squared distance beyond the ranges seen, in ranges; and how far joints that the model has never seen
    to move, or to move by themselves, may have taken the tool, in square metres."""
    extrapolation = untried = 0.0
    for joint in range(model.width):
        reading = reading_of(model, joints, joint)
        beyond = max(model.seen_lower[joint] - reading, reading - model.seen_upper[joint], 0.0)
        extrapolation += (beyond * model.extrapolation_weight[joint]) ** 2
        untried += (beyond * model.untried_weight[joint]) ** 2
    for mimic in model.mimics[: model.mimic_count]:
        gap = abs(joints[mimic] - mimic_position(model, joints, mimic)) - UNTIED * model.unit[mimic]
        untried += (max(gap, 0.0) * max(model.length_scale, 1.0)) ** 2
    return extrapolation, untried


@routine
def familiarity(model: Record, work: Record, joints: Array) -> float:
    """`U` of the memory over joints and tool position, mapped so that 1 is well known and 0.5 is the edge."""
    count = model.active_count
    for i in range(count):
        work.familiar_inputs[i] = reading_of(model, joints, model.active[i]) - model.middle[model.active[i]]
    for i in range(3):
        work.familiar_inputs[count + i] = work.tool[0, ORIGIN + i] - model.centre[i]
    features = work.familiar_features
    project(model.familiar_weights[: count + 4], work.familiar_inputs, features)
    value = 1 / (1 + uncertainty_of(model.familiar_root, features) / model.familiar_edge)
    return value if value > 0 else 0.0  # not NaN, where single precision overflowed


@lean_kernel
def evaluate(models: Array, joints: Array, poses: Array, covariances: Array, familiarities: Array) -> None:
    """For each row of `joints` write its pose (12), and as many epistemic `covariances` (0 to 2, 3, 3) as asked."""
    model, work = models[0], workspace()
    for row in range(len(joints)):
        locate(model, work, joints[row])
        put_pose(poses, row, pose_at(work.tool, 0))
        for part in range(covariances.shape[1]):
            epistemic(model, work, joints[row], 3 * part)
            for i in range(3):
                put_vector(covariances[row, part], i, 0, vector_at(work.covariance, i, 0))
        if len(familiarities):
            familiarities[row] = familiarity(model, work, joints[row])


@lean_kernel
def compare(models: Array, joints: Array, measured: Array, errors: Array, sensitivities: Array, splines: Array) -> None:
    """Write each sample's error (N, outputs). Where they have rows, write also the `sensitivities` (N, outputs, P)
    and, for each axis, `splines` (N, m, 11): the motion, the first knot and the four weights."""
    model, work = models[0], workspace()
    for row in range(len(joints)):
        locate(model, work, joints[row])
        error = pose_error(pose_at(work.tool, 0), measured_pose(measured, row), errors.shape[1] > 3)
        count = _sensitivity(model, work) if len(sensitivities) else 0
        for output in range(errors.shape[1]):
            errors[row, output] = error[output]
            for parameter in range(count):
                sensitivities[row, output, parameter] = work.sensitivity[output, parameter]
        for axis in range(model.axes if len(splines) else 0):
            first, values, _ = spline_at(model, axis, work.readings[int(model.table[axis, COLUMN])])
            motion = vector_at(work.motions, axis, 0) + vector_at(work.motions, axis, 3)
            for i, value in enumerate((*motion, float(first), *values)):
                splines[row, axis, i] = value
