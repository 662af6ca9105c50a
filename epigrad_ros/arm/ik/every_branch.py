"""Find every branch on which the arm reaches one goal."""

import math

import numpy as np

from epigrad_ros.arm.ik.acceptance import BLOCKED_PENALTY, SOLVED, improve
from epigrad_ros.arm.ik.branches import aim, new_branches, seed_branch, seed_from_angles
from epigrad_ros.arm.ik.closed_form import BRANCHES, EXACT, OFFSET_WRIST, angle_of, solve_branch, wrist_centre
from epigrad_ros.arm.ik.descent import AT_START, FAR_SEED, NEAR_ANSWER, descend
from epigrad_ros.arm.ik.figures import FIGURES, finish, put_figures
from epigrad_ros.arm.ik.goal import distance_from_start, new_answer, null_space_dimension
from epigrad_ros.arm.ik.residual import differentiate_residual, locate_answer
from epigrad_ros.arm.ik.search import descend_and_unwind
from epigrad_ros.arm.ik.seeds import new_ranking, rank_seeds, seed_from_memory
from epigrad_ros.arm.ik.step import advance, along_null_space, new_step, wish_for
from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.forward import copy
from epigrad_ros.arm.kinematics.record import INT, REAL
from epigrad_ros.arm.kinematics.transforms import TURN, pose_at, wrapped
from epigrad_ros.arm.kinematics.uncertainty import POSITION, epistemic
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, on_stack, record_type, routine

MAX_BRANCHES = 32  # six joints have at most 16
SAME, SAME_WITH_SPARE_JOINTS = 0.01, 0.3  # rad in every joint, within which two answers are one
GUESSES = 24  # of the last angle of an offset wrist, around the turn
CONSISTENT = 0.9  # the cosine between such a guess and the angle that follows from it, from which it is a seed
SEEDS_BESIDE, SEEDS_ALONE = 24, 128  # remembered seeds that are tried beside a closed form, and without one
RETREAT_STEPS, LONGEST_RETREAT, SHORTEST_RETREAT = 30, 0.4, 0.01  # along the self-motion, towards the start (rad)

_new_found = on_stack(
    record_type(
        ("count", INT),
        ("joints", REAL, (2 * MAX_BRANCHES, MAX_JOINTS)),  # allowed or not
        ("allowed_count", INT),
        ("distances", REAL, (MAX_BRANCHES,)),
    )
)


@inlined
def _retreat(model: Record, goal: Record, work: Record, answer: Record) -> None:
    """Move an answer along its self-motion for as long as that brings it nearer the start."""
    step, last, longest = new_step(), new_answer(), LONGEST_RETREAT
    for _ in range(RETREAT_STEPS):
        distance = distance_from_start(model, goal, answer.joints)
        differentiate_residual(model, goal, work)
        wish_for(model, step, answer.joints, goal.start)
        length = math.sqrt(along_null_space(model, goal, work, answer.joints, step))
        if not min(length, longest) > SHORTEST_RETREAT:
            return
        copy(answer.joints, last.joints, model.width)
        advance(model, answer.joints, step.change, min(longest / length, 1.0), False)
        reached = descend(model, goal, work, answer, NEAR_ANSWER)
        if not (reached and distance_from_start(model, goal, answer.joints) < distance):
            copy(last.joints, answer.joints, model.width)
            locate_answer(model, goal, work, answer)
            longest = min(length, longest) / 3


@inlined
def _is_new(model: Record, found: Record, joints: Array, same: float) -> bool:
    """Whether `joints` differ from all that were found, by more than whole turns. If so, they are noted."""
    for other in range(found.count):
        widest = 0.0
        for joint in model.active[: model.active_count]:
            gap = joints[joint] - found.joints[other, joint]
            widest = max(widest, abs(wrapped(gap) if model.periodic[joint] else gap / model.unit[joint]))
        if widest < same:
            return False
    if found.count < len(found.joints):
        copy(joints, found.joints[found.count], model.width)
        found.count += 1
    return True


@routine
def _try_seed(
    model: Record,
    scene: Record,
    goal: Record,
    shared: Record,
    work: Record,
    answer: Record,
    beginning: int,
    found: Record,
    answers: Array,
    figures: Array,
) -> None:
    """Descend from `answer.joints`, and put a new and allowed answer in its place among the others."""
    if not descend_and_unwind(model, goal, work, answer, beginning):
        return
    has_spare_joints, width = null_space_dimension(model, goal) > 0, model.width
    if has_spare_joints:
        _retreat(model, goal, work, answer)
    if not _is_new(model, found, answer.joints, SAME_WITH_SPARE_JOINTS if has_spare_joints else SAME):
        return
    goal.comfort = model.edge_level if has_spare_joints else model.refusal_level
    penalty = improve(model, scene, goal, work, answer, np.inf)
    if not penalty < BLOCKED_PENALTY:
        return
    if penalty and has_spare_joints:  # `work` may be that of a trial that was given up
        locate_answer(model, goal, work, answer)
        epistemic(model, work, POSITION)
    distance, row = distance_from_start(model, goal, answer.joints), found.allowed_count
    if row == MAX_BRANCHES and distance >= found.distances[row - 1]:
        return
    row, found.allowed_count = min(row, MAX_BRANCHES - 1), min(row + 1, MAX_BRANCHES)
    while row and found.distances[row - 1] > distance:
        found.distances[row] = found.distances[row - 1]
        copy(answers[(row - 1) * width :], answers[row * width :], width)
        copy(figures[(row - 1) * FIGURES :], figures[row * FIGURES :], FIGURES)
        row -= 1
    found.distances[row] = distance
    put_figures(figures, row, finish(model, scene, goal, shared, work, answer, SOLVED, answers[row * width :]))


@routine
def every_branch(
    model: Record, scene: Record, goal: Record, shared: Record, work: Record, answers: Array, figures: Array
) -> int:
    """Write up to `MAX_BRANCHES` flat rows of `answers` and `figures`, the nearest first. Returns how many."""
    answer, found, branches, ranking = new_answer(), _new_found(), new_branches(), new_ranking()
    found.count = found.allowed_count = 0
    closed_form = model.closed_form * goal.oriented
    if closed_form:
        aim(model, goal, work, branches)
    for branch in range(BRANCHES if closed_form else 0):
        if seed_branch(model, goal, branches, branch, answer.joints):
            _try_seed(model, scene, goal, shared, work, answer, FAR_SEED, found, answers, figures)
        for number in range(GUESSES if closed_form == OFFSET_WRIST and not goal.is_free else 0):
            guess, motion = angle_of(TURN * number / GUESSES), pose_at(branches.motion, 0)
            shortfall = solve_branch(model, motion, wrist_centre(model, guess), branch, branches.start, branches.angles)
            is_consistent = guess[0] * branches.angles[5, 0] + guess[1] * branches.angles[5, 1] > CONSISTENT
            if is_consistent and seed_from_angles(model, goal, branches, shortfall, answer.joints):
                _try_seed(model, scene, goal, shared, work, answer, FAR_SEED, found, answers, figures)
    is_loose = goal.is_free or shared.tolerances[0] or shared.tolerances[1]
    if closed_form != EXACT or is_loose:
        copy(goal.start, answer.joints, model.width)
        _try_seed(model, scene, goal, shared, work, answer, AT_START, found, answers, figures)
        rank_seeds(model, scene, goal, ranking)
        for _ in range(SEEDS_BESIDE if closed_form or null_space_dimension(model, goal) > 0 else SEEDS_ALONE):
            seed_from_memory(model, scene, goal, ranking, answer.joints)
            _try_seed(model, scene, goal, shared, work, answer, FAR_SEED, found, answers, figures)
    return found.allowed_count
