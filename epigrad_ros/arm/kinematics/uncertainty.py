"""How sure the forward model is at a configuration. Each function goes on from what `locate` left in `work`."""

from epigrad_ros.arm.kinematics.chain import axis_values, parameter_jacobian, pose_error, walk
from epigrad_ros.arm.kinematics.forward import mimic_position, readout_of
from epigrad_ros.arm.kinematics.joint_errors import spline_at
from epigrad_ros.arm.kinematics.record import MAX_AXES, REAL, TERMS
from epigrad_ros.arm.kinematics.transforms import ORIGIN, ZERO, Pose, Vector, cross, dot, plus, put_vector, vector_at
from epigrad_ros.compiled import Record, inlined, on_stack, record_type, routine
from epigrad_ros.memory.projection import project, uncertainty_of

POSITION, ORIENTATION = 0, 3  # where each part begins among a pose's six errors
# A flaw of the model that hides in the noise within the range seen is taken to grow with the square of the distance
# beyond it, and to reach this many times the noise at one whole range.
EXTRAPOLATION_GROWTH = 3.0
UNTIED = 0.02  # rad; a mimicking joint further than this from its place is somewhere that the arm never was

_new_halfway = on_stack(record_type(("rows", REAL, (3, 6))))
_new_walk = on_stack(record_type(("frames", REAL, (MAX_AXES + 1, 12)), ("values", REAL, (MAX_AXES,))))


@inlined
def sensitivity(model: Record, work: Record) -> int:
    """Write how the tool moves with each parameter of the chain and of the joint errors; returns how many there are."""
    count = parameter_jacobian(model.table, model.axes, work.readings, model.width, work.frames, work.sensitivity)
    if model.has_joint_errors:
        for axis in range(model.axes):
            for output in range(6):
                for term in range(TERMS):
                    work.sensitivity[output, count + term] = work.motions[axis, output] * work.terms[axis, term]
            count += TERMS
    return count


@routine
def epistemic(model: Record, work: Record, part: int) -> float:
    """Write to `work.covariance` the epistemic covariance of the tip's `POSITION` (m²) or, after that, of its
    `ORIENTATION` (rad²), and to `work.noise` the aleatoric one. Returns the trace of the first. docs/derivations.md
    lists the terms."""
    rows, count = work.sensitivity, model.parameters
    lever = vector_at(work.lever, 0, 0) if part == POSITION else ZERO
    if part == POSITION:
        for parameter in range(sensitivity(model, work), count):
            for output in range(6):
                rows[output, parameter] = 0.0
        work.noise_share, work.untried = _distance_from_samples(model, work)
    for i in range(3):
        put_vector(work.noise, i, 0, vector_at(model.noise, part + i, part))
    if dot(lever, lever) > 0:
        _carry_to_tip(model, work, lever)
    x = y = z = ZERO
    root = model.root[: count * count].reshape(count, count)
    for row in range(count):
        a = b = c = 0.0
        for k in range((row + 8) // 8 * 8):
            a += root[row, k] * rows[part, k]
            b += root[row, k] * rows[part + 1, k]
            c += root[row, k] * rows[part + 2, k]
        x, y, z = _plus_outer(x, y, z, 1.0, (a, b, c))
    for axis in range(model.axes if model.has_joint_errors else 0):
        knot, values, _ = spline_at(model, axis, work.values[axis])
        variance = 0.0
        for i in range(4):
            variance += values[i] * model.ripple_variance[axis, knot + i]
        motion = _at_tip(vector_at(work.motions, axis, part), vector_at(work.motions, axis, ORIENTATION), lever)
        x, y, z = _plus_outer(x, y, z, variance, motion)
    if model.rival_count:
        gap = _widest_disagreement(model, work, part)
        x, y, z = _plus_outer(x, y, z, max(1 - model.rival_floors[part // 3] ** 2 / (dot(gap, gap) + 1e-300), 0.0), gap)
    covariance = work.covariance
    squared_lever = model.length_scale**2 + dot(lever, lever) if part == POSITION else 1.0
    unknown = (model.change_variance + work.untried) * squared_lever / model.length_scale**2
    for i, row_values in enumerate((x, y, z)):
        for j in range(3):
            covariance[i, j] = row_values[j] + work.noise_share * work.noise[i, j]
        covariance[i, i] += unknown
    return covariance[0, 0] + covariance[1, 1] + covariance[2, 2]


@inlined
def _at_tip(shift: Vector, turn: Vector, lever: Vector) -> Vector:
    return plus(shift, 1.0, cross(turn, lever))


@routine
def _carry_to_tip(model: Record, work: Record, lever: Vector) -> None:
    """Make the position's sensitivities and noise those of a point that lies at `lever` from the measured one."""
    rows, halfway = work.sensitivity, _new_halfway().rows
    for k in range(model.parameters):
        turn = rows[3, k], rows[4, k], rows[5, k]
        rows[0, k], rows[1, k], rows[2, k] = _at_tip((rows[0, k], rows[1, k], rows[2, k]), turn, lever)
    for i in range(6):
        shift = _at_tip(vector_at(model.noise, i, POSITION), vector_at(model.noise, i, ORIENTATION), lever)
        halfway[0, i], halfway[1, i], halfway[2, i] = shift
    for i in range(3):
        put_vector(
            work.noise, i, 0, _at_tip(vector_at(halfway, i, POSITION), vector_at(halfway, i, ORIENTATION), lever)
        )


@inlined
def _plus_outer(x: Vector, y: Vector, z: Vector, scale: float, a: Vector) -> tuple[Vector, Vector, Vector]:
    return plus(x, scale * a[0], a), plus(y, scale * a[1], a), plus(z, scale * a[2], a)


@routine
def _rival_pose(model: Record, work: Record, rival: int) -> Pose:
    scratch, table, axes = _new_walk(), model.rival_tables[rival], model.rival_axes[rival]
    axis_values(table, axes, work.readings, model.width, scratch.values)
    return walk(table, axes, scratch.values, scratch.frames)


@inlined
def _widest_disagreement(model: Record, work: Record, part: int) -> Vector:
    """The shift or the turn from the best chain's tool to that of the rival that differs most."""
    own, widest = _rival_pose(model, work, 0), ZERO
    for rival in range(1, model.rival_count + 1):
        error = pose_error(own, _rival_pose(model, work, rival), True)
        gap = _at_tip(error[0:3], error[3:6], vector_at(work.lever, 0, 0)) if part == POSITION else error[3:6]
        if dot(gap, gap) > dot(widest, widest):
            widest = gap
    return widest


@inlined
def _distance_from_samples(model: Record, work: Record) -> tuple[float, float]:
    """The variance that comes from leaving the samples. One part is in units of the noise: that of the readout, and
    that beyond the ranges seen. The other (m²) is how far joints that were never seen to move, or to move by
    themselves, may have taken the tool."""
    readings, extrapolation, untried = work.readings, 0.0, 0.0
    for joint in range(model.width):
        beyond = max(model.seen_lower[joint] - readings[joint], readings[joint] - model.seen_upper[joint], 0.0)
        extrapolation += (beyond * model.extrapolation_weight[joint]) ** 2
        untried += (beyond * model.untried_weight[joint]) ** 2
    for mimic in model.mimics[: model.mimic_count]:
        gap = abs(readings[mimic] - mimic_position(model, readings, mimic)) - UNTIED * model.unit[mimic]
        untried += (max(gap, 0.0) * max(model.length_scale, 1.0)) ** 2
    share = (EXTRAPOLATION_GROWTH * extrapolation) ** 2
    if model.features:
        share += uncertainty_of(readout_of(model)[2], work.features)
    return share, untried


@routine
def familiarity(model: Record, work: Record) -> float:
    """`U` of the memory over joints and tool position, mapped so that 1 is well known and 0.5 is the edge."""
    count = model.active_count
    for i in range(count):
        work.familiar_inputs[i] = work.readings[model.active[i]] - model.middle[model.active[i]]
    for i in range(3):
        work.familiar_inputs[count + i] = work.tool[0, ORIGIN + i] - model.centre[i]
    project(model.familiar_weights[: count + 4], work.familiar_inputs, work.familiar_features)
    value = 1 / (1 + uncertainty_of(model.familiar_root, work.familiar_features) / model.familiar_edge)
    return value if value > 0 else 0.0  # not NaN, where single precision overflowed
