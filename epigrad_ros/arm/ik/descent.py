"""Bring the tool to the goal: damped Gauss–Newton on the pose error, within the joint limits."""

import numpy as np

from epigrad_ros.arm.kinematics.chain import pose_error
from epigrad_ros.arm.kinematics.forward import differentiate, locate, mimic_position
from epigrad_ros.arm.kinematics.record import MAX_AXES, REAL
from epigrad_ros.arm.kinematics.transforms import TURN, Vector, dot, plus, pose_at, times, vector_at
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, on_stack, record_type, routine

DAMPING = 0.05  # times the squared error
LEAST_DAMPING = 1e-10
PROGRESS = 0.8  # a step that leaves more than this share of the least squared error so far has stalled
MAX_STEPS = 60
MANY_STALLS, FEW_STALLS = 8, 2  # stalled steps that a descent is allowed near the start, and elsewhere

# `mobility` is a joint's weight in the step, and zero while it is locked at a limit.
_new_step = on_stack(record_type(("mobility", REAL, (MAX_AXES,)), ("change", REAL, (MAX_AXES,))))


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
def _pull(model: Record, goal: Record, work: Record, mobility: Array, error: Vector, damping: float) -> Vector:
    """`(JJᵀ + damping)⁻¹ error` over the joints that are not locked, by blocks of three: shift first, then turn."""
    shifts, mixed, turns = _diagonal(damping * model.length_scale**2), _diagonal(0.0), _diagonal(damping)
    for i in range(model.active_count):
        joint = np.uint32(model.active[i])
        velocity, spin = vector_at(work.jacobian, joint, 0), vector_at(work.jacobian, joint, 3)
        weighed, twisted = times(mobility[i], velocity), times(mobility[i], spin)
        shifts, mixed = _plus_outer(shifts, weighed, velocity), _plus_outer(mixed, twisted, velocity)
        turns = _plus_outer(turns, twisted, spin)
    shift = _solve3(shifts, error[0:3])
    if not goal.oriented:
        return (*shift, 0.0, 0.0, 0.0)
    x, y, z = _solve3(shifts, mixed[0:3]), _solve3(shifts, mixed[3:6]), _solve3(shifts, mixed[6:9])
    rest = plus(turns[0:3], -1.0, _apply(mixed, x)) + plus(turns[3:6], -1.0, _apply(mixed, y))
    turn = _solve3(rest + plus(turns[6:9], -1.0, _apply(mixed, z)), plus(error[3:6], -1.0, _apply(mixed, shift)))
    return plus(plus(plus(shift, -turn[0], x), -turn[1], y), -turn[2], z) + turn


@inlined
def _step(
    model: Record, goal: Record, work: Record, joints: Array, error: Vector, damping: float, may_wrap: bool
) -> None:
    """Move `joints`. A joint that pushes against its limit is locked, and the others make up for it."""
    scratch = _new_step()
    mobility, change = scratch.mobility, scratch.change
    for i in range(model.active_count):
        mobility[i] = model.unit[np.uint32(model.active[i])] ** 2
    locked = True
    while locked:
        pull, locked = _pull(model, goal, work, mobility, error, damping), False
        for i in range(model.active_count):
            joint = np.uint32(model.active[i])
            along = dot(vector_at(work.jacobian, joint, 0), pull[0:3]) + dot(
                vector_at(work.jacobian, joint, 3), pull[3:6]
            )
            step = change[i] = mobility[i] * along
            if (step < 0 and joints[joint] <= model.lower[joint]) or (step > 0 and joints[joint] >= model.upper[joint]):
                mobility[i], locked = 0.0, True
    for i in range(model.active_count):
        joint = np.uint32(model.active[i])
        place, lower, upper = joints[joint] + change[i], model.lower[joint], model.upper[joint]
        if may_wrap and not lower <= place <= upper and model.periodic[joint]:
            around = place + (TURN if place < lower else -TURN)
            place = around if lower <= around <= upper else place
        joints[joint] = min(max(place, lower), upper)


@inlined
def squared_error(model: Record, answer: Record) -> float:
    """An answer's miss in one number, with lengths in units of the workspace."""
    return answer.miss[0] / model.length_scale**2 + answer.miss[1]


@inlined
def _within(answer: Record, limits: Array) -> bool:
    return answer.miss[0] <= limits[0] ** 2 and answer.miss[1] <= limits[1] ** 2


@routine
def descend(
    model: Record, goal: Record, work: Record, answer: Record, stalls: int, may_wrap: bool, give_up: float
) -> bool:
    """Descend from `answer.joints`, write its `miss`, and say whether it has reached the goal.

    It stops after `stalls` stalled steps, or at once if the squared error is beyond `give_up`. With `may_wrap`, a
    joint that runs past a limit may come back in a whole turn away.
    """
    joints, least = answer.joints, np.inf
    for steps_left in range(MAX_STEPS, -1, -1):
        for mimic in model.mimics[: model.mimic_count]:
            joints[mimic] = mimic_position(model, joints, mimic)
        locate(model, work, joints)
        error = pose_error(pose_at(work.tool, 0), pose_at(goal.target, 0), goal.oriented != 0)
        answer.miss[0], answer.miss[1] = dot(error[0:3], error[0:3]), dot(error[3:6], error[3:6])
        cost = squared_error(model, answer)
        if steps_left == MAX_STEPS:
            answer.initial_error = cost
        stalls -= cost > PROGRESS * least
        least = min(least, cost)
        if _within(answer, goal.tolerance) or not (stalls and steps_left and cost <= give_up):
            break
        differentiate(model, work)
        _step(model, goal, work, joints, error, DAMPING * cost + LEAST_DAMPING, may_wrap)
        give_up = np.inf
    if not _within(answer, goal.accepted_miss):
        return False
    for mimic in model.mimics[: model.mimic_count]:
        place = joints[mimic]
        joints[mimic] = min(max(place, model.lower[mimic]), model.upper[mimic])
        if abs(joints[mimic] - place) > 1e-9:
            return False
    return True
