"""The branches of a six-joint arm for one goal: a seed for each, and which of them the start is on."""

import math

import numpy as np

from epigrad_ros.arm.ik.closed_form import BRANCHES, EXACT, FOOT, angle_of, sides_of, solve_branch, wrist_centre
from epigrad_ros.arm.ik.goal import distance_from_start, longest_move
from epigrad_ros.arm.ik.seeds import unwind
from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.forward import copy, locate
from epigrad_ros.arm.kinematics.record import REAL
from epigrad_ros.arm.kinematics.transforms import (
    Vector,
    arc_tangent,
    compose,
    dot,
    plus,
    pose_at,
    pose_of,
    put_pose,
    put_vector,
    rotated,
    swing_between,
    vector_at,
    wrapped,
)
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, on_stack, record_type, routine

JUMP = 0.9  # rad; a move shorter than this in every joint may pass through a singularity, to another branch
AT_SINGULARITY = 0.003  # the sine within which a configuration belongs to the branches on both sides
OTHER_BRANCH = 100.0  # added to the distance of a configuration on another branch than the start's
OFFSET_ROUNDS = 3  # in which the last angle of an offset wrist is guessed anew
# What a descent may still make up, for an exact closed form and for an offset wrist.
SHORTFALLS = (0.02, 0.3)  # shares of the reach
OVERRUNS = (0.1, 0.4)  # rad beyond a limit

new_branches = on_stack(
    record_type(
        ("motion", REAL, (1, 12)),  # of the tool, from home to the goal
        ("start", REAL, (6,)),  # the axes' angles there
        ("start_sides", REAL, (1, 3)),
        ("angles", REAL, (6, 3)),
        ("seeds", REAL, (BRANCHES, MAX_JOINTS)),
        ("costs", REAL, (BRANCHES,)),
    )
)


@inlined
def _axis_angle(model: Record, joints: Array, axis: int) -> float:
    angle = 0.0
    for i in range(6):
        angle += model.closed_drive[axis, i] * joints[model.active[i]]
    return angle


@routine
def _sides_at(model: Record, branches: Record, joints: Array) -> Vector:
    for axis in range(1, 5):
        put_vector(branches.angles, axis, 0, angle_of(_axis_angle(model, joints, axis)))
    return sides_of(model, branches.angles)


@routine
def aim(model: Record, goal: Record, work: Record, branches: Record) -> None:
    """Prepare `branches` for a goal. About a free axis, the tool keeps its roll from the start."""
    target = pose_at(goal.target, 0)
    if goal.is_free:
        locate(model, work, goal.start)
        axis, pose = vector_at(goal.free_axis, 0, 0), pose_at(work.tool, 0)
        x, y, z = swing_between(rotated(pose, axis), rotated(target, axis))
        swing = pose_of((x, y, z, math.sqrt(max(4 - dot((x, y, z), (x, y, z)), 0.0))), target[9:12])
        target = compose(swing, pose)[0:9] + target[9:12]
    measured = target[0:9] + plus(target[9:12], -1.0, rotated(target, vector_at(goal.tip, 0, 0)))
    put_pose(branches.motion, 0, compose(measured, pose_at(model.inverse_home, 0)))
    for number in range(6):
        branches.start[number] = _axis_angle(model, goal.start, number)
    put_vector(branches.start_sides, 0, 0, _sides_at(model, branches, goal.start))


@inlined
def _cost(model: Record, goal: Record, branches: Record, joints: Array, sides: Vector) -> float:
    is_other = False
    for i in range(3):
        own = branches.start_sides[0, i]
        is_other |= own * sides[i] < 0 and min(abs(own), abs(sides[i])) > AT_SINGULARITY
    is_other = is_other and longest_move(model, goal, joints) > JUMP
    return distance_from_start(model, goal, joints) + OTHER_BRANCH * is_other


@routine
def branch_cost(model: Record, goal: Record, branches: Record, joints: Array) -> float:
    """The distance (rad) of `joints` from the start, plus `OTHER_BRANCH` if they jump to one. Follows `aim`."""
    return _cost(model, goal, branches, joints, _sides_at(model, branches, joints))


@routine
def seed_from_angles(model: Record, goal: Record, branches: Record, shortfall: float, joints: Array) -> bool:
    """Write `branches.angles` to `joints` (n,), on the turns nearest the start. False if they are of no use."""
    kind, overrun = 0 if model.closed_form == EXACT else 1, 0.0
    if not shortfall < SHORTFALLS[kind] and not goal.is_free:
        return False
    for axis in range(6):
        angle = arc_tangent(branches.angles[axis, 1], branches.angles[axis, 0])
        branches.angles[axis, 2] = wrapped(angle - model.middle_angles[axis])
    copy(goal.start, joints, model.width)
    for i in range(6):
        joint, place = model.active[i], model.middle_joints[i]
        for axis in range(6):
            place += model.inverse_drive[i, axis] * branches.angles[axis, 2]
        joints[joint] = min(max(place, model.lower[joint]), model.upper[joint])
        overrun = max(overrun, abs(joints[joint] - place) / model.unit[joint])
    unwind(model, goal, joints)
    return overrun < OVERRUNS[kind] or goal.is_free > 0


@routine
def seed_branch(model: Record, goal: Record, branches: Record, branch: int, joints: Array) -> bool:
    """Write to `joints` (n,) the seed of one branch, and say whether it has one. Follows `aim`."""
    centre, shortfall = vector_at(model.wrist_points, FOOT, 0), 0.0
    for _ in range(1 if model.closed_form == EXACT else OFFSET_ROUNDS):
        shortfall = solve_branch(model, pose_at(branches.motion, 0), centre, branch, branches.start, branches.angles)
        centre = wrist_centre(model, vector_at(branches.angles, 5, 0))
    return seed_from_angles(model, goal, branches, shortfall, joints)


@inlined
def _is_starts_branch(branches: Record, branch: int) -> bool:
    """Each bit of a `branch` stands for the negative side of a singularity."""
    agrees = True
    for i in range(3):
        agrees &= branches.start_sides[0, i] * (-1.0 if branch >> i & 1 else 1.0) > -AT_SINGULARITY
    return agrees


@inlined
def rank_branches(model: Record, goal: Record, branches: Record) -> None:
    """Write each branch's seed and its `branch_cost`, which is infinite if it has none. Follows `aim`.

    An offset wrist gets a seed on the start's branch only. For the others, a remembered one is as good and quicker.
    """
    for branch in range(BRANCHES):
        seed, branches.costs[branch] = branches.seeds[branch], np.inf
        is_wanted = model.closed_form == EXACT or _is_starts_branch(branches, branch)
        if is_wanted and seed_branch(model, goal, branches, branch, seed):
            branches.costs[branch] = _cost(model, goal, branches, seed, sides_of(model, branches.angles))


@inlined
def take_best_branch(model: Record, branches: Record, to_beat: float, joints: Array) -> float:
    """Write to `joints` the best seed that is left and costs less than `to_beat`. Returns its cost, or infinity."""
    best, least = 0, np.inf
    for branch in range(BRANCHES):
        if branches.costs[branch] < min(least, to_beat):
            best, least = branch, branches.costs[branch]
    if least < np.inf:
        copy(branches.seeds[best], joints, model.width)
        branches.costs[best] = np.inf
    return least
