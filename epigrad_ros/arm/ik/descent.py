"""Clamp the tool pose and descend the first term of `U` in the joints: damped Gauss–Newton within the limits."""

import numpy as np

from epigrad_ros.arm.kinematics.chain import pose_error
from epigrad_ros.arm.kinematics.forward import differentiate, locate, mimic_position
from epigrad_ros.arm.kinematics.record import Record
from epigrad_ros.arm.kinematics.transforms import TURN, Vector, dot, plus, pose_at, times, vector_at
from epigrad_ros.compiled import inlined, routine

TOLERANCE = (5e-6, 5e-5)  # metres and radians, of the model from the target
DAMPING = 0.05  # times the squared error
LEAST_DAMPING = 1e-10
PROGRESS = 0.8  # a step that leaves more than this share of the least squared error so far has stalled
MAX_STEPS = 60


@inlined
def _solve3(rows: Vector, b: Vector) -> Vector:
    """Solve a symmetric positive 3×3 system, given as its nine entries, by `LDLᵀ`."""
    first = 1 / rows[0]
    l10, l20 = rows[1] * first, rows[2] * first
    second = 1 / (rows[4] - l10 * rows[1])
    coupled = rows[5] - l20 * rows[1]
    l21 = coupled * second
    y1 = b[1] - l10 * b[0]
    z = (b[2] - l20 * b[0] - l21 * y1) * (1 / (rows[8] - l20 * rows[2] - l21 * coupled))
    y = y1 * second - l21 * z
    return b[0] * first - l10 * y - l20 * z, y, z


@inlined
def _diagonal(value: float) -> Vector:
    return value, 0.0, 0.0, 0.0, value, 0.0, 0.0, 0.0, value


@inlined
def _plus_outer(rows: Vector, a: Vector, b: Vector) -> Vector:
    return plus(rows[0:3], a[0], b) + plus(rows[3:6], a[1], b) + plus(rows[6:9], a[2], b)


@inlined
def _apply(rows: Vector, a: Vector) -> Vector:
    return dot(rows[0:3], a), dot(rows[3:6], a), dot(rows[6:9], a)


@inlined
def _pull(model: Record, work: Record, error: Vector, damping: float) -> Vector:
    """`(JJᵀ + damping)⁻¹ error` over the joints that are not locked, by blocks of three: shift first, then turn."""
    shifts, mixed, turns = _diagonal(damping * model.size**2), _diagonal(0.0), _diagonal(damping)
    for i in range(model.active_count):
        joint = np.uint32(model.active[i])
        velocity, spin = vector_at(work.jacobian, joint, 0), vector_at(work.jacobian, joint, 3)
        weighed, twisted = times(work.mobility[i], velocity), times(work.mobility[i], spin)
        shifts, mixed = _plus_outer(shifts, weighed, velocity), _plus_outer(mixed, twisted, velocity)
        turns = _plus_outer(turns, twisted, spin)
    shift = _solve3(shifts, error[0:3])
    if not work.oriented:
        return (*shift, 0.0, 0.0, 0.0)
    x, y, z = _solve3(shifts, mixed[0:3]), _solve3(shifts, mixed[3:6]), _solve3(shifts, mixed[6:9])
    rest = plus(turns[0:3], -1.0, _apply(mixed, x)) + plus(turns[3:6], -1.0, _apply(mixed, y))
    turn = _solve3(rest + plus(turns[6:9], -1.0, _apply(mixed, z)), plus(error[3:6], -1.0, _apply(mixed, shift)))
    return plus(plus(plus(shift, -turn[0], x), -turn[1], y), -turn[2], z) + turn


@inlined
def _step(model: Record, work: Record, error: Vector, damping: float, may_wrap: bool) -> None:
    """Move `work.joints`. A joint that pushes against its limit is locked, and the others make up for it."""
    joints = work.joints
    for i in range(model.active_count):
        work.mobility[i] = model.unit[np.uint32(model.active[i])] ** 2
    locked = True
    while locked:
        pull, locked = _pull(model, work, error, damping), False
        for i in range(model.active_count):
            joint = np.uint32(model.active[i])
            along = dot(vector_at(work.jacobian, joint, 0), pull[0:3]) + dot(
                vector_at(work.jacobian, joint, 3), pull[3:6]
            )
            step = work.step[i] = work.mobility[i] * along
            if (step < 0 and joints[joint] <= model.lower[joint]) or (step > 0 and joints[joint] >= model.upper[joint]):
                work.mobility[i], locked = 0.0, True
    for i in range(model.active_count):
        joint = np.uint32(model.active[i])
        place, lower, upper = joints[joint] + work.step[i], model.lower[joint], model.upper[joint]
        if may_wrap and not lower <= place <= upper and model.periodic[joint]:
            around = place + (TURN if place < lower else -TURN)
            place = around if lower <= around <= upper else place
        joints[joint] = min(max(place, lower), upper)


@inlined
def squared_miss(model: Record, work: Record) -> float:
    return work.miss[0] / model.size**2 + work.miss[1]


@routine
def descend(model: Record, work: Record, patience: int, may_wrap: bool, give_up: float) -> bool:
    """Descend from `work.joints`, and say whether they reach `work.target`. Leaves the squared `work.miss`.

    It stops after `patience` stalled steps, or at once if the squared error is beyond `give_up`.
    """
    least = np.inf
    for steps_left in range(MAX_STEPS, -1, -1):
        for mimic in model.mimics[: model.mimic_count]:
            work.joints[mimic] = mimic_position(model, work.joints, mimic)
        locate(model, work, work.joints)
        error = pose_error(pose_at(work.tool, 0), pose_at(work.target, 0), work.oriented != 0)
        work.miss[0], work.miss[1] = dot(error[0:3], error[0:3]), dot(error[3:6], error[3:6])
        cost = squared_miss(model, work)
        if steps_left == MAX_STEPS:
            work.first_cost = cost
        patience -= cost > PROGRESS * least
        least = min(least, cost)
        arrived = work.miss[0] < TOLERANCE[0] ** 2 and work.miss[1] < TOLERANCE[1] ** 2
        if arrived or not (patience and steps_left and cost <= give_up):
            break
        differentiate(model, work)
        _step(model, work, error, DAMPING * cost + LEAST_DAMPING, may_wrap)
        give_up = np.inf
    slack = model.slack[work.oriented]
    if not (work.miss[0] <= slack[0] ** 2 and work.miss[1] <= slack[1] ** 2):
        return False
    for mimic in model.mimics[: model.mimic_count]:
        lower, upper, place = model.lower[mimic], model.upper[mimic], work.joints[mimic]
        work.joints[mimic] = min(max(place, lower), upper)
        if abs(work.joints[mimic] - place) > 1e-9:
            return False
    return True
