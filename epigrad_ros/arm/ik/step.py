"""One step of the joints: damped Gauss–Newton on the pose error, and motion along the null space."""

import numpy as np

from epigrad_ros.arm.kinematics.record import MAX_AXES, REAL
from epigrad_ros.arm.kinematics.transforms import TURN, ZERO, Vector, dot, plus, times, vector_at, wrapped
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, on_stack, record_type, routine

NULL_DAMPING = 1e-6

# Each has a number for each active joint. `mobility` is its weight in the step, and zero while it is locked at a limit.
new_step = on_stack(record_type(("change", REAL, (MAX_AXES,)), ("wish", REAL, (MAX_AXES,))))
_new_locks = on_stack(record_type(("mobility", REAL, (MAX_AXES,))))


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
def _pull(model: Record, goal: Record, work: Record, mobility: Array, error: Vector, damping: Vector) -> Vector:
    """`(JJᵀ + damping)⁻¹ error` over the joints that are not locked, by blocks of three: shift first, then turn."""
    shifts, mixed, turns = _diagonal(damping[0] * model.length_scale**2), _diagonal(0.0), _diagonal(damping[1])
    if goal.is_free:  # no joint turns about this axis any more, so the block would be singular
        turns = _plus_outer(turns, vector_at(work.free_axis, 0, 0), vector_at(work.free_axis, 0, 0))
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
def solve_step(
    model: Record, goal: Record, work: Record, joints: Array, step: Record, error: Vector, damping: Vector, wished: bool
) -> None:
    """Write the `step.change` that takes up `error` and lies nearest to zero or, if `wished`, to `step.wish`.

    The `damping` has one number for the shift and one for the turn. A joint that pushes against its limit is locked,
    and the others make up for it.
    """
    mobility = _new_locks().mobility
    for i in range(model.active_count):
        mobility[i] = model.unit[np.uint32(model.active[i])] ** 2
    locked = True
    while locked:
        shift, turn = error[0:3], error[3:6]
        for i in range(model.active_count if wished else 0):
            joint, wish = np.uint32(model.active[i]), step.wish[i] * (mobility[i] > 0)
            shift = plus(shift, -wish, vector_at(work.jacobian, joint, 0))
            turn = plus(turn, -wish, vector_at(work.jacobian, joint, 3))
        pull, locked = _pull(model, goal, work, mobility, shift + turn, damping), False
        for i in range(model.active_count):
            joint = np.uint32(model.active[i])
            velocity, spin = vector_at(work.jacobian, joint, 0), vector_at(work.jacobian, joint, 3)
            change = mobility[i] * (dot(velocity, pull[0:3]) + dot(spin, pull[3:6]))
            change = step.change[i] = change + step.wish[i] if wished and mobility[i] > 0 else change
            if (change < 0 and joints[joint] <= model.lower[joint]) or (
                change > 0 and joints[joint] >= model.upper[joint]
            ):
                mobility[i], locked = 0.0, True


@routine
def wished_step(
    model: Record, goal: Record, work: Record, joints: Array, step: Record, error: Vector, damping: Vector
) -> float:
    """`solve_step` with a wish. Returns the square of the change (rad²)."""
    solve_step(model, goal, work, joints, step, error, damping, True)
    return inner(model, step.change, step.change)


@inlined
def along_null_space(model: Record, goal: Record, work: Record, joints: Array, step: Record) -> float:
    """Write to `step.change` the part of `step.wish` that leaves the tool where it is. Returns its square (rad²)."""
    return wished_step(model, goal, work, joints, step, ZERO + ZERO, (NULL_DAMPING, NULL_DAMPING))


@inlined
def wish_for(model: Record, step: Record, joints: Array, posture: Array) -> None:
    """Write to `step.wish` the way from `joints` to `posture` (n,)."""
    for i, joint in enumerate(model.active[: model.active_count]):
        way = posture[joint] - joints[joint]
        step.wish[i] = wrapped(way) if model.continuous[joint] else way


@inlined
def inner(model: Record, a: Array, b: Array) -> float:
    """The product of two changes (a,) of the active joints, in rad²."""
    total = 0.0
    for i in range(model.active_count):
        total += a[i] * b[i] / model.unit[np.uint32(model.active[i])] ** 2
    return total


@inlined
def advance(model: Record, joints: Array, change: Array, scale: float, may_wrap: bool) -> None:
    """Move `joints` (n,) by `scale` times `change` (a,), within their limits. With `may_wrap`, a joint that runs past
    a limit may come back in a whole turn away."""
    for i in range(model.active_count):
        joint = np.uint32(model.active[i])
        place, lower, upper = joints[joint] + scale * change[i], model.lower[joint], model.upper[joint]
        if may_wrap and not lower <= place <= upper and model.periodic[joint]:
            around = place + (TURN if place < lower else -TURN)
            place = around if lower <= around <= upper else place
        joints[joint] = min(max(place, lower), upper)
