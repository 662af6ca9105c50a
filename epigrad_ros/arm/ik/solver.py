"""Inverse kinematics: descend from one seed after another, until an answer is good enough."""

import math

import numpy as np

from epigrad_ros.arm.ik.acceptance import (
    BLOCKED_PENALTY,
    INVALID,
    JUMP_PENALTY,
    MARGIN_PENALTY,
    SOLVED,
    STEP_PENALTY,
    UNCERTAIN_PENALTY,
    UNFAMILIAR_PENALTY,
    UNLEARNED,
    is_target_unlearned,
    penalty_of,
    slide,
    status_of,
)
from epigrad_ros.arm.ik.descent import FEW_STALLS, MANY_STALLS, descend, locate_answer, squared_error
from epigrad_ros.arm.ik.goal import (
    FIRST_ATTEMPT,
    LAST_ATTEMPT,
    longest_move,
    new_answer,
    new_goal,
    null_space_dimension,
    set_options,
    set_target,
)
from epigrad_ros.arm.ik.seeds import (
    PERTURBED_STARTS,
    new_ranking,
    rank_seeds,
    seed_from_memory,
    seed_near_start,
    take_best_seed,
    unwind,
)
from epigrad_ros.arm.ik.steering import steer
from epigrad_ros.arm.kinematics.forward import copy
from epigrad_ros.arm.kinematics.radius import radius_95
from epigrad_ros.arm.kinematics.record import workspace
from epigrad_ros.arm.kinematics.uncertainty import ORIENTATION, POSITION, epistemic, familiarity
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, lean_kernel, routine

# The entries of a row of figures. The misses are squared, in metres and radians.
STATUS, FAMILIARITY, UNCERTAINTY, ORIENTATION_UNCERTAINTY, POSITION_MISS, ORIENTATION_MISS, FIGURES = range(7)

CLOSE_START = 0.8  # squared error, in radians and workspace sizes, within which a start is close to the target
FAR_START = 2.0  # and beyond which it says nothing of the branch wanted, so that a remembered seed does better
JUMP = 0.9  # rad; a close start seldom needs a joint to move further, so an answer that does is a last resort
SMALL_MOVE = 0.45  # rad; an answer this near its start is steered only from beyond the edge of the familiar
ENOUGH_ANSWERS = 6  # once one is allowed, the best of this many is taken
MOST_ANSWERS = 24  # if none of this many is allowed, no other will be
ANSWERS_TO_SLIDE = 3  # later ones are moved along the self-motion only if they are the best so far


@inlined
def _attempt(
    model: Record, scene: Record, goal: Record, work: Record, answer: Record, ranking: Record, attempt: int
) -> bool:
    """Descend from the start (attempt 0), from near it, or from the next best remembered seed."""
    answer.settling = attempt == 0
    if attempt <= PERTURBED_STARTS:
        seed_near_start(model, goal, attempt, answer.joints)
        give_up = FAR_START if goal.oriented and not (attempt or goal.on_path) else np.inf
        reached = descend(model, goal, work, answer, MANY_STALLS, False, give_up)
    else:
        seed_from_memory(model, scene, goal, ranking, answer.joints)
        reached = descend(model, goal, work, answer, FEW_STALLS, True, np.inf)
    if reached and unwind(model, goal, answer.joints):
        initial_error = answer.initial_error
        reached = descend(model, goal, work, answer, MANY_STALLS, False, np.inf)
        answer.initial_error = initial_error
    return reached


@inlined
def _improved(model: Record, scene: Record, goal: Record, work: Record, answer: Record, to_beat: float) -> float:
    """The penalty of an answer that has reached the goal, after what the spare joints can do for it."""
    penalty = penalty_of(model, scene, goal, work, answer)
    if penalty == 0 or penalty >= STEP_PENALTY or null_space_dimension(model, goal) <= 0:
        return penalty
    if answer.unfamiliarity > goal.comfort and not goal.on_path:
        steer(model, goal, work, answer)
        penalty = penalty_of(model, scene, goal, work, answer)
    is_steered = penalty < MARGIN_PENALTY or (UNFAMILIAR_PENALTY <= penalty < UNCERTAIN_PENALTY and not goal.on_path)
    if not is_steered and penalty < to_beat:
        penalty = slide(model, scene, goal, work, answer, penalty)
    return penalty


@routine
def _search(model: Record, scene: Record, goal: Record, work: Record, answer: Record, first: int, last: int) -> float:
    """Make the attempts from `first` to before `last`, leave the best in `answer`, and return its penalty."""
    best, ranking = new_answer(), new_ranking()
    least_penalty, least_error, answers, start_is_close, ranked = np.inf, np.inf, 0, False, False
    copy(goal.start, answer.joints, model.width)
    copy(goal.start, best.joints, model.width)
    for attempt in range(first, last):
        best_is_a_jump = JUMP_PENALTY <= least_penalty < BLOCKED_PENALTY
        retry_nearby = start_is_close and (answers == 0 or best_is_a_jump)
        if 0 < attempt <= PERTURBED_STARTS and not retry_nearby:
            continue
        if attempt > PERTURBED_STARTS and not ranked:
            if start_is_close and least_penalty < BLOCKED_PENALTY:  # the start's own branch will do
                break
            rank_seeds(model, scene, goal, ranking)
            ranked = True
            for _ in range(PERTURBED_STARTS + 1, first):
                take_best_seed(ranking)
        reached = _attempt(model, scene, goal, work, answer, ranking, attempt)
        if attempt == 0:
            start_is_close = answer.initial_error < (CLOSE_START if goal.oriented else CLOSE_START / 5)
        if not reached:
            if not answers and squared_error(model, answer) < least_error:
                least_error = squared_error(model, answer)
                copy(answer.joints, best.joints, model.width)
            continue
        answers += 1
        stays_near = start_is_close and not ranked and not goal.on_path
        is_small = goal.on_path or (stays_near and longest_move(model, goal, answer.joints) < SMALL_MOVE)
        goal.comfort = model.edge_level if is_small else model.comfort_level
        penalty = _improved(model, scene, goal, work, answer, np.inf if answers <= ANSWERS_TO_SLIDE else least_penalty)
        if stays_near and penalty < MARGIN_PENALTY and longest_move(model, goal, answer.joints) > JUMP:
            penalty = JUMP_PENALTY + penalty + longest_move(model, goal, answer.joints)
        if penalty == 0:
            return 0.0
        if penalty < least_penalty:
            least_penalty = penalty
            copy(answer.joints, best.joints, model.width)
        if answers >= (ENOUGH_ANSWERS if least_penalty < BLOCKED_PENALTY else MOST_ANSWERS):
            break
    copy(best.joints, answer.joints, model.width)
    answer.settling = 0
    locate_answer(model, goal, work, answer)
    epistemic(model, work, POSITION)
    return least_penalty


@inlined
def _stated_radius(model: Record, work: Record, answer: Record, part: int) -> float:
    """How far off the position (m) or the orientation (rad) may be, given its epistemic covariance in `work`."""
    for i in range(3):
        for j in range(3):
            work.covariance[i, j] += model.noise[part + i, part + j]
    return radius_95(work.covariance) + math.sqrt(answer.miss[part // 3])


@lean_kernel
def solve_rows(
    models: Array,
    scenes: Array,
    options: Array,
    positions: Array,
    orientations: Array,
    starts: Array,
    answers: Array,
    figures: Array,
) -> tuple[int, float, float, float, float, float]:
    """Solve N targets. All arrays are flat: `positions` (3N,) in metres, `orientations` (4N,) or empty, `starts` (Nn,)
    or (n,), and room for the `answers` (Nn,) and, unless it is empty, the `figures` (N · FIGURES,).

    On a path, each row starts from the answer before, and a failure ends it. Returns the last row's figures.
    """
    model, scene, goal, work, answer = models[0], scenes[0], new_goal(), workspace(), new_answer()
    width, status, familiar, radius, angle = model.width, INVALID, 0.0, 0.0, np.nan
    set_options(model, goal, options, len(orientations) > 0)
    for row in range(len(positions) // 3):
        start = answers[(row - 1) * width :] if row and goal.on_path else starts[row * width % len(starts) :]
        if not set_target(model, goal, positions[3 * row :], orientations[4 * row :], start):
            return INVALID, 0.0, 0.0, 0.0, 0.0, 0.0
        forbidden = is_target_unlearned(model, scene, goal)
        first, last = int(options[FIRST_ATTEMPT]), 0 if forbidden else int(options[LAST_ATTEMPT])
        penalty = _search(model, scene, goal, work, answer, first, last)
        status = UNLEARNED if forbidden else status_of(penalty)
        familiar, radius = familiarity(model, work), _stated_radius(model, work, answer, POSITION)
        if goal.oriented:
            epistemic(model, work, ORIENTATION)
            angle = min(_stated_radius(model, work, answer, ORIENTATION), np.pi)
        for joint in range(width):
            answers[row * width + joint] = answer.joints[joint] + goal.turns[joint]
        if len(figures):
            for i, figure in enumerate((float(status), familiar, radius, angle, answer.miss[0], answer.miss[1])):
                figures[FIGURES * row + i] = figure
        if status != SOLVED and goal.on_path:
            break
    return status, familiar, radius, angle, answer.miss[0], answer.miss[1]
