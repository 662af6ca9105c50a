"""The one kernel of inverse kinematics: for single targets, batches, paths and every branch."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from epigrad_ros.arm.ik.acceptance import (
    DISCONTINUOUS,
    INVALID,
    NEAREST,
    SOLVED,
    UNLEARNED,
    UNREACHABLE,
    is_target_unlearned,
    penalty_of,
    status_of,
)
from epigrad_ros.arm.ik.backlash import find_true_start
from epigrad_ros.arm.ik.branches import JUMP
from epigrad_ros.arm.ik.compromise import compromise, keep_bent
from epigrad_ros.arm.ik.descent import keeps_mimic_limits
from epigrad_ros.arm.ik.every_branch import every_branch
from epigrad_ros.arm.ik.figures import Figures, finish, put_figures
from epigrad_ros.arm.ik.goal import OPTIONS, longest_move, new_answer, new_goal, set_options, set_target
from epigrad_ros.arm.ik.residual import is_within, locate_answer, squared_size
from epigrad_ros.arm.ik.search import search
from epigrad_ros.arm.kinematics.forward import copy
from epigrad_ros.arm.kinematics.record import MODEL, workspace
from epigrad_ros.arm.kinematics.uncertainty import POSITION, epistemic
from epigrad_ros.arm.scene.record import SCENE
from epigrad_ros.checks import Array
from epigrad_ros.compiled import JIT, Record, inlined, lean_kernel, routine

MUCH_CLOSER = 0.64  # share of the squared miss of the closest pose on the start's branch, below which another is taken
LEAST_MOVE = 0.02  # rad that a step towards the nearest pose may always take
STRETCH, TRAVEL = 2.0, 3.0  # the terms of `_worthwhile_move`


@inlined
def _worthwhile_move(gain: float) -> float:
    """How far (rad) a joint may move in a step that brings the tool closer by `gain`, in radians and workspace sizes.

    An arm that is almost stretched needs the square root.
    """
    return STRETCH * math.sqrt(max(gain, 0.0)) + TRAVEL * max(gain, 0.0)


@inlined
def _miss_at(model: Record, goal: Record, work: Record, answer: Record, joints: Array) -> float:
    copy(joints, answer.joints, model.width)
    locate_answer(model, goal, work, answer)
    return math.sqrt(squared_size(model, answer.miss))


@routine
def _come_close(
    model: Record,
    scene: Record,
    goal: Record,
    shared: Record,
    work: Record,
    answer: Record,
    posture: Array,
    status: int,
) -> int:
    """Make `answer`, the best of attempts that failed with `status`, the closest pose that the arm gets to from the
    start. Returns the new status. On a path, the arm stays bent as in `posture` (n,)."""
    other = new_answer()
    copy(answer.joints, other.joints, model.width)
    other_miss = np.inf if goal.on_path else compromise(model, goal, work, other, True)
    copy(goal.start, answer.joints, model.width)
    most = goal.max_step
    if other_miss < MUCH_CLOSER * compromise(model, goal, work, answer, True):
        copy(other.joints, answer.joints, model.width)
    elif goal.on_path and not is_within(answer, goal.accepted_miss):
        gain = -math.sqrt(squared_size(model, answer.miss))
        keep_bent(model, goal, work, answer, posture)
        most = min(most, _worthwhile_move(gain + _miss_at(model, goal, work, other, goal.start)) + LEAST_MOVE)
    share = (1 - 1e-9) * most / longest_move(model, goal, answer.joints)
    for joint in model.active[: model.active_count if share < 1 else 0]:
        answer.joints[joint] = goal.start[joint] + share * (answer.joints[joint] - goal.start[joint])
    locate_answer(model, goal, work, answer)
    has_reached = is_within(answer, goal.accepted_miss)
    if has_reached and goal.on_path and not shared.nearest and longest_move(model, goal, answer.joints) > JUMP:
        status = DISCONTINUOUS  # it may have crept through a singularity
    elif (has_reached or shared.nearest) and keeps_mimic_limits(model, answer.joints):
        goal.comfort = model.edge_level
        status = status_of(penalty_of(model, scene, goal, work, answer))
        status = NEAREST if status == SOLVED and not has_reached else status
    epistemic(model, work, POSITION)
    return status


@inlined
def _jumps_into_limits(model: Record, goal: Record, shared: Record, answer: Record, start: Array) -> bool:
    """Whether a joint that starts beyond its limits would move more than a step. `goal.start` lies within them."""
    for joint in model.active[: model.active_count]:
        place = start[joint] - goal.turns[joint]
        is_beyond = not model.lower[joint] <= place <= model.upper[joint]
        if is_beyond and abs(answer.joints[joint] - place) > shared.max_step * model.unit[joint]:
            return True
    return False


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
) -> Figures:
    """Solve N targets. All arrays but the three records are flat: `positions` (3N,) in metres, `orientations` (4N,) or
    empty, `starts` (Nn,) or (n,), and room for the `answers` (Nn,) and, unless it is empty, the `figures` (6N,).

    On a path, each row starts from the answer before, and a failure ends it. Returns the last row's figures. For every
    branch of one target, the rows are its answers, and their count stands in the place of the familiarity.
    """
    model, scene, shared, goal, work, answer = models[0], scenes[0], options[0], new_goal(), workspace(), new_answer()
    width, invalid, posture = model.width, (INVALID, 0.0, 0.0, 0.0, 0.0, 0.0), new_answer().joints
    found = invalid
    set_options(model, goal, shared, len(orientations) > 0)
    for row in range(len(positions) // 3):
        goes_on = row > 0 and goal.on_path > 0
        start = answers[(row - 1) * width :] if goes_on else starts[row * width % len(starts) :]
        if not set_target(model, goal, shared, positions[3 * row :], orientations[4 * row :], start):
            return invalid
        if shared.backlash:
            find_true_start(model, goal, shared, start, goes_on)
        forbidden = is_target_unlearned(scene, goal)
        if shared.every_branch:
            count = 0 if forbidden else every_branch(model, scene, goal, shared, work, answers, figures)
            return SOLVED, float(count), 0.0, 0.0, 0.0, 0.0
        if goal.on_path and not row:
            copy(goal.rest if shared.has_rest else goal.start, posture, width)
        if goal.on_path and shared.nearest:
            most = _worthwhile_move(_miss_at(model, goal, work, answer, goal.start)) + LEAST_MOVE
            goal.max_step = min(shared.max_step, most)
        penalty = search(
            model, scene, goal, work, answer, shared.first_attempt, 0 if forbidden else shared.last_attempt
        )
        status = UNLEARNED if forbidden else status_of(penalty)
        if status == UNREACHABLE or (status == DISCONTINUOUS and shared.nearest):
            status = _come_close(model, scene, goal, shared, work, answer, posture, status)
        if goal.on_path and status in (SOLVED, NEAREST) and _jumps_into_limits(model, goal, shared, answer, start):
            status = DISCONTINUOUS
        found = finish(model, scene, goal, shared, work, answer, status, answers[row * width :])
        if len(figures):
            put_figures(figures, row, found)
        if goal.on_path and status != SOLVED and status != NEAREST:
            break
    return found


@functools.cache
def entry_point() -> Callable[..., Any]:
    """`solve_rows` without numba's check of the argument types, which takes as long as a step of the descent.

    Every array after the three records must be one-dimensional, contiguous and of float64.
    """
    signature = *(numba.from_dtype(record)[::1] for record in (MODEL, SCENE, OPTIONS)), *[numba.float64[::1]] * 5
    return solve_rows.compile(signature) if JIT else solve_rows  # type: ignore[attr-defined]
