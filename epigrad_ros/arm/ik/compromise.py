"""Come as near as the arm can to a goal that it cannot meet."""

import math

from epigrad_ros.arm.ik.residual import differentiate_residual, is_within, locate_answer, squared_size
from epigrad_ros.arm.ik.step import advance, inner, new_step, wish_for, wished_step
from epigrad_ros.arm.kinematics.forward import copy
from epigrad_ros.arm.kinematics.transforms import ZERO
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, routine

STEPS = 50
LONGEST_STEP, SHORTEST_STEP = 0.4, 1e-3  # rad
STIFFNESS, LEAST_STIFFNESS = 0.5, 0.02  # damping for a unit of the error, whose curvature Gauss–Newton leaves out
RINGING, CREEPING = -0.3, 0.5  # shares of the last step that the next one repeats: stiffen, or soften
WIDEST_BALANCE, OUT_OF_REACH_BALANCE = 1e7, 20.0  # the most that position may outweigh orientation, or the reverse
BEND = 0.05  # share of the way to its posture by which a stretched arm is bent
BEND_DAMPING = 1e-3  # lets through the directions in which the tool hardly moves


@inlined
def _balance(model: Record, goal: Record, out_of_reach: bool) -> float:
    """The weight of the orientation's squared error against the position's, in units of the workspace."""
    widest = OUT_OF_REACH_BALANCE if out_of_reach else WIDEST_BALANCE
    balance = (goal.accepted_miss[0] / model.length_scale / goal.accepted_miss[1]) ** 2
    return min(max(balance, 1 / widest), widest) if goal.oriented else 1.0


@routine
def compromise(model: Record, goal: Record, work: Record, answer: Record, out_of_reach: bool) -> float:
    """Move `answer` down to the nearest minimum of its two misses, each in units of its tolerance. Returns that sum of
    squares, up to a factor.

    The weights are the ratio of the two dampings, so the heavier part is met in each step as a constraint is.
    """
    balance, step, last = _balance(model, goal, out_of_reach), new_step(), new_step()
    stiffness, last_square = STIFFNESS / min(balance, 1 / balance) ** (0.5 * out_of_reach), math.inf
    for i in range(model.active_count):
        step.wish[i] = last.change[i] = 0.0
    error = locate_answer(model, goal, work, answer)
    for _ in range(STEPS):
        if is_within(answer, goal.tolerance) or not last_square > SHORTEST_STEP**2:
            break
        differentiate_residual(model, goal, work)
        damping = stiffness * math.sqrt(squared_size(model, answer.miss))
        dampings = damping * min(balance, 1.0), damping * min(1 / balance, 1.0)
        square = wished_step(model, goal, work, answer.joints, step, error, dampings)
        if not square < math.inf:
            break
        repeated = inner(model, step.change, last.change) / last_square
        if repeated < RINGING:
            stiffness *= 3.0
        elif repeated > CREEPING:
            stiffness = max(stiffness / 2, LEAST_STIFFNESS)
        scale = min(LONGEST_STEP / math.sqrt(square + 1e-30), 0.5 if repeated < RINGING else 1.0)
        advance(model, answer.joints, step.change, scale, False)
        copy(step.change, last.change, model.active_count)
        error, last_square = locate_answer(model, goal, work, answer), square
    return answer.miss[0] / model.length_scale**2 + balance * answer.miss[1]


@inlined
def keep_bent(model: Record, goal: Record, work: Record, answer: Record, posture: Array) -> None:
    """Lean an arm that is stretched towards `posture` (n,), so that it comes back on the branch on which it left."""
    step = new_step()
    differentiate_residual(model, goal, work)
    wish_for(model, step, answer.joints, posture)
    wished_step(model, goal, work, answer.joints, step, ZERO + ZERO, (BEND_DAMPING, BEND_DAMPING))
    advance(model, answer.joints, step.change, BEND, False)
