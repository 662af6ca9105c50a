"""Descend from one seed after another, until an answer is good enough."""

import math

import numpy as np

from epigrad_ros.arm.ik.acceptance import (
    BLOCKED_PENALTY,
    JUMP_PENALTY,
    MARGIN_PENALTY,
    STEP_PENALTY,
    improve,
)
from epigrad_ros.arm.ik.branches import (
    JUMP,
    OTHER_BRANCH,
    aim,
    branch_cost,
    new_branches,
    rank_branches,
    take_best_branch,
)
from epigrad_ros.arm.ik.closed_form import EXACT
from epigrad_ros.arm.ik.descent import AT_ANY_START, AT_START, FAR_SEED, NEAR_START, descend
from epigrad_ros.arm.ik.goal import longest_move, new_answer, null_space_dimension
from epigrad_ros.arm.ik.residual import locate_answer, squared_size
from epigrad_ros.arm.ik.seeds import (
    PERTURBED_STARTS,
    new_ranking,
    rank_seeds,
    seed_from_memory,
    seed_near_start,
    take_best_seed,
    unwind,
)
from epigrad_ros.arm.kinematics.forward import copy
from epigrad_ros.arm.kinematics.uncertainty import POSITION, epistemic
from epigrad_ros.compiled import Record, inlined, routine

CLOSE_START = 0.8  # squared error, in radians and workspace sizes, within which a start is close to the target
SMALL_MOVE = 0.45  # rad; an answer this near its start is steered only from beyond the edge of the familiar
ENOUGH_ANSWERS = 6  # once one is allowed, the best of this many is taken
MOST_ANSWERS = 24  # if none of this many is allowed, no other will be
ANSWERS_TO_SLIDE = 3  # later ones are moved along the self-motion only if they are the best so far
NEARER = 0.1  # rad by which a branch's seed must be nearer the start than an answer already found
TILT_PENALTY = 200.0  # for each radian by which an answer misses the orientation, from above any jump's penalty
BETTER_TILT = 0.02  # rad by which a later such answer must be better


@inlined
def descend_and_unwind(model: Record, goal: Record, work: Record, answer: Record, beginning: int) -> bool:
    """`descend`, and end on the turns nearest the start."""
    reached = descend(model, goal, work, answer, beginning)
    if reached and unwind(model, goal, answer.joints):
        initial_error = answer.initial_error
        reached = descend(model, goal, work, answer, NEAR_START)
        answer.initial_error = initial_error
    return reached


@inlined
def _comfort(model: Record, is_small: bool, is_own_branch: bool) -> float:
    """The start's branch is left for a more familiar one only if the samples show that the arm avoids something."""
    if is_own_branch and model.refusal_level == np.inf:
        return np.inf
    return model.edge_level if is_small or is_own_branch else model.comfort_level


@inlined
def _with_tilt(goal: Record, answer: Record, penalty: float) -> float:
    """With the position first, an answer that meets the orientation beats all that miss it. These go by the miss."""
    if answer.miss[1] <= goal.close_enough[1] ** 2:
        return penalty
    return TILT_PENALTY * (2 + math.sqrt(answer.miss[1]))


@routine
def search(model: Record, scene: Record, goal: Record, work: Record, answer: Record, first: int, last: int) -> float:
    """Make the attempts from `first` to before `last`, leave the best in `answer`, and return its penalty.

    The seeds are the start, points around it, the branches of the closed form, and remembered configurations.
    """
    best, ranking, branches = new_answer(), new_ranking(), new_branches()
    has_branches = model.closed_form > 0 and goal.oriented > 0 and first == 0
    has_every_branch = has_branches and model.closed_form == EXACT and not goal.is_free
    may_be_exact = goal.position_first > 0 and null_space_dimension(model, goal) >= 0
    least_penalty, least_error, cost_to_beat, answers = np.inf, np.inf, np.inf, 0
    start_is_close = has_left_start = is_ranked = False
    copy(goal.start, answer.joints, model.width)
    copy(goal.start, best.joints, model.width)
    for attempt in range(first, last):
        best_is_a_jump, cost = JUMP_PENALTY <= least_penalty < 2 * TILT_PENALTY, np.inf
        if attempt <= PERTURBED_STARTS:
            retry_nearby = start_is_close and (answers == 0 or best_is_a_jump) and not has_every_branch
            if attempt and not retry_nearby:
                continue
            seed_near_start(model, goal, attempt, answer.joints)
            beginning = NEAR_START if attempt else AT_ANY_START if goal.oriented and not goal.on_path else AT_START
        else:
            if not has_left_start:
                may_gain = goal.position_first or (has_branches and best_is_a_jump)
                if start_is_close and least_penalty < BLOCKED_PENALTY and not may_gain:
                    break
                if has_branches:
                    aim(model, goal, work, branches)
                    rank_branches(model, goal, branches)
                has_left_start = True
            if has_branches:
                cost = take_best_branch(model, branches, cost_to_beat - NEARER, answer.joints)
            if cost == np.inf:
                if cost_to_beat < np.inf or (has_every_branch and answers and not goal.position_first):
                    break
                if not is_ranked:
                    rank_seeds(model, scene, goal, ranking)
                    for _ in range(PERTURBED_STARTS + 1, first):
                        take_best_seed(ranking)
                    is_ranked = True
                seed_from_memory(model, scene, goal, ranking, answer.joints)
            beginning = NEAR_START if cost < OTHER_BRANCH else FAR_SEED
        reached = descend_and_unwind(model, goal, work, answer, beginning)
        if attempt == 0:
            start_is_close = answer.initial_error < (CLOSE_START if goal.oriented else CLOSE_START / 5)
        if not reached:
            if not answers and squared_size(model, answer.miss) < least_error:
                least_error = squared_size(model, answer.miss)
                copy(answer.joints, best.joints, model.width)
            continue
        answers, move = answers + 1, longest_move(model, goal, answer.joints)
        if has_branches and not has_left_start:
            cost = 0.0
            if move > JUMP:
                aim(model, goal, work, branches)
                cost = branch_cost(model, goal, branches, answer.joints)
                locate_answer(model, goal, work, answer)
        stays_near = (start_is_close or has_branches) and not has_left_start and not goal.on_path
        goal.comfort = _comfort(model, goal.on_path > 0 or (stays_near and move < SMALL_MOVE), cost < OTHER_BRANCH)
        penalty = improve(model, scene, goal, work, answer, np.inf if answers <= ANSWERS_TO_SLIDE else least_penalty)
        if goal.on_path and OTHER_BRANCH <= cost < np.inf:
            penalty = STEP_PENALTY
        if stays_near and penalty < MARGIN_PENALTY and longest_move(model, goal, answer.joints) > JUMP:
            cost_to_beat = min(cost_to_beat, np.inf if penalty or goal.position_first else cost)
            penalty += JUMP_PENALTY + longest_move(model, goal, answer.joints)
        if penalty < BLOCKED_PENALTY and goal.position_first and not goal.on_path:
            penalty = _with_tilt(goal, answer, penalty)
        if penalty == 0:
            return 0.0
        if penalty < least_penalty - (
            TILT_PENALTY * BETTER_TILT if 2 * TILT_PENALTY < penalty < BLOCKED_PENALTY else 0
        ):
            least_penalty = penalty
            copy(answer.joints, best.joints, model.width)
        if answers >= (ENOUGH_ANSWERS if least_penalty < BLOCKED_PENALTY and not may_be_exact else MOST_ANSWERS):
            break
    copy(best.joints, answer.joints, model.width)
    locate_answer(model, goal, work, answer)
    epistemic(model, work, POSITION)
    return least_penalty
