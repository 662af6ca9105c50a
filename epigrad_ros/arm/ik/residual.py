"""How far the tip is from the goal, and how the joints change that."""

import numpy as np

from epigrad_ros.arm.kinematics.chain import pose_error
from epigrad_ros.arm.kinematics.forward import differentiate, locate, locate_tip, place_mimics
from epigrad_ros.arm.kinematics.transforms import (
    ORIGIN,
    Vector,
    cross,
    dot,
    plus,
    pose_at,
    put_vector,
    rotated,
    swing_between,
    vector_at,
)
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, routine


@inlined
def residual(model: Record, goal: Record, work: Record, answer: Record) -> Vector:
    """The shift (m) and the turn that take the tip from `answer.joints` to the goal. Writes the answer's `miss`."""
    place_mimics(model, answer.joints)
    locate(model, work, answer.joints)
    pose, target = pose_at(work.tool, 0), pose_at(goal.target, 0)
    error = pose_error(pose, target, goal.oriented > goal.is_free)
    shift, turn = error[0:3], error[3:6]
    if goal.has_tip:
        shift = plus(vector_at(goal.target, 0, ORIGIN), -1.0, locate_tip(work, vector_at(goal.tip, 0, 0)))
    if goal.is_free:
        axis = rotated(pose, vector_at(goal.free_axis, 0, 0))
        put_vector(work.free_axis, 0, 0, axis)
        turn = swing_between(axis, rotated(target, vector_at(goal.free_axis, 0, 0)))
    answer.miss[0], answer.miss[1] = dot(shift, shift), dot(turn, turn)
    return shift + turn


@routine
def locate_answer(model: Record, goal: Record, work: Record, answer: Record) -> Vector:
    """`residual`, for callers that are in no hurry."""
    return residual(model, goal, work, answer)


@inlined
def differentiate_residual(model: Record, goal: Record, work: Record) -> None:
    """Write to `work.jacobian` the tip's velocity, and its spin across the free axis. Follows `residual`."""
    differentiate(model, work)
    for i in range(model.active_count if goal.has_tip or goal.is_free else 0):
        joint = np.uint32(model.active[i])
        velocity, spin = vector_at(work.jacobian, joint, 0), vector_at(work.jacobian, joint, 3)
        put_vector(work.jacobian, joint, 0, plus(velocity, 1.0, cross(spin, vector_at(work.lever, 0, 0))))
        if goal.is_free:
            axis = vector_at(work.free_axis, 0, 0)
            put_vector(work.jacobian, joint, 3, plus(spin, -dot(spin, axis), axis))


@inlined
def squared_size(model: Record, squares: Array) -> float:
    """A squared distance and angle (2,) in one number, with lengths in units of the workspace."""
    return squares[0] / model.length_scale**2 + squares[1]


@inlined
def is_within(answer: Record, limits: Array) -> bool:
    """Whether the miss is within `limits` (2,), in metres and radians."""
    return answer.miss[0] <= limits[0] ** 2 and answer.miss[1] <= limits[1] ** 2
