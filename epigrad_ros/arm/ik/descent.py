"""Bring the tool to the goal: damped Gauss–Newton on the pose error, within the joint limits."""

import numpy as np

from epigrad_ros.arm.ik.compromise import compromise
from epigrad_ros.arm.ik.goal import new_answer, null_space_dimension
from epigrad_ros.arm.ik.posture import settle
from epigrad_ros.arm.ik.residual import differentiate_residual, is_within, residual, squared_size
from epigrad_ros.arm.ik.step import advance, new_step, solve_step
from epigrad_ros.arm.kinematics.forward import copy
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, routine

DAMPING = 0.05  # times the squared error
LEAST_DAMPING = 1e-10
# Close to a singularity, a long move gains little. More damping keeps a step below `OWN_ERROR_STEP` for an error as
# large as the model's own, and never holds it below `SHORT_STEP` or slows a direction that gains `WEAK` a radian.
OWN_ERROR_STEP, SHORT_STEP, WEAK = 0.05, 0.01, 0.03
PROGRESS = 0.8  # a step that leaves more than this share of the least squared error so far has stalled
CLOSE_PROGRESS = 0.25  # and within the model's own error, this share
MAX_STEPS = 60
MANY_STALLS, FEW_STALLS = 8, 2  # stalled steps that a descent is allowed near the start, and elsewhere
FAR_START = 2.0  # squared error beyond which a start says nothing of the branch wanted, so that a seed does better
SAME_PLACE = 0.01  # of the position's part in that, within which only the tool has to turn

# Where a descent begins: at the start, at one from which it may give up at once, near an answer, or at a far seed.
AT_START, AT_ANY_START, NEAR_START, NEAR_ANSWER, FAR_SEED = range(5)


@inlined
def _size_of(model: Record, goal: Record, limits: Array) -> float:
    return (limits[0] / model.length_scale) ** 2 + goal.oriented * limits[1] ** 2


@inlined
def _gauss_newton(model: Record, goal: Record, work: Record, answer: Record, beginning: int) -> float:
    """Returns the least squared error on the way. From the start, the first step also leans towards the rest."""
    joints, least, step = answer.joints, np.inf, new_step()
    stalls, is_wary = MANY_STALLS if beginning <= NEAR_START else FEW_STALLS, True
    wariness = min(_size_of(model, goal, goal.close_enough) / (2 * OWN_ERROR_STEP) ** 2, WEAK**2)
    for count in range(MAX_STEPS + 1):
        error = residual(model, goal, work, answer)
        cost, is_close = squared_size(model, answer.miss), is_within(answer, goal.close_enough)
        if count == 0:
            answer.initial_error = cost
            if beginning == AT_ANY_START and cost > FAR_START and cost - answer.miss[1] > SAME_PLACE:
                return np.inf
        if cost > PROGRESS * least:
            stalls, is_wary = stalls - 1, is_wary and DAMPING * cost > wariness
        is_done = is_within(answer, goal.tolerance) or (is_close and cost > CLOSE_PROGRESS * least)
        least = min(least, cost)
        if is_done or not stalls or count == MAX_STEPS:
            break
        damping = DAMPING * cost + LEAST_DAMPING
        if is_wary or is_close:
            damping += min(wariness, cost * (1 / (2 * SHORT_STEP) ** 2))
        differentiate_residual(model, goal, work)
        solve_step(model, goal, work, joints, step, error, (damping, damping), False)
        if count == 0 and beginning <= AT_ANY_START and null_space_dimension(model, goal) > 0:
            settle(model, goal, work, joints, step)
        advance(model, joints, step.change, 1.0, beginning == FAR_SEED)
    return least


@routine
def descend(model: Record, goal: Record, work: Record, answer: Record, beginning: int) -> bool:
    """Descend from `answer.joints`, write its `miss`, and say whether it has reached the goal.

    If it stalls where the goal's tolerances might still be met, it shares the error out between them.
    """
    seed = new_answer()
    copy(answer.joints, seed.joints, model.width)
    least = _gauss_newton(model, goal, work, answer, beginning)
    if not is_within(answer, goal.close_enough) and least <= _size_of(model, goal, goal.accepted_miss):
        if beginning != FAR_SEED:  # with so little damping, steps on an error that cannot vanish may have gone astray
            copy(seed.joints, answer.joints, model.width)
        compromise(model, goal, work, answer, False)
    return is_within(answer, goal.accepted_miss) and keeps_mimic_limits(model, answer.joints)


@inlined
def keeps_mimic_limits(model: Record, joints: Array) -> bool:
    """Whether the joints that follow others are within their limits, but for rounding, which is removed."""
    for mimic in model.mimics[: model.mimic_count]:
        place = joints[mimic]
        joints[mimic] = min(max(place, model.lower[mimic]), model.upper[mimic])
        if abs(joints[mimic] - place) > 1e-9:
            return False
    return True
