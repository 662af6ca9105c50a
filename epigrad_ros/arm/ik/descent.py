"""Bring the tool to the goal: damped Gauss–Newton on the pose error, within the joint limits."""

import numpy as np

from epigrad_ros.arm.ik.goal import null_space_dimension
from epigrad_ros.arm.ik.posture import settle
from epigrad_ros.arm.ik.step import advance, new_step, solve_step
from epigrad_ros.arm.kinematics.chain import pose_error
from epigrad_ros.arm.kinematics.forward import differentiate, locate, mimic_position
from epigrad_ros.arm.kinematics.transforms import dot, pose_at
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, routine

DAMPING = 0.05  # times the squared error
LEAST_DAMPING = 1e-10
PROGRESS = 0.8  # a step that leaves more than this share of the least squared error so far has stalled
MAX_STEPS = 60
MANY_STALLS, FEW_STALLS = 8, 2  # stalled steps that a descent is allowed near the start, and elsewhere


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

    It stops after `stalls` stalled steps, or at once if the squared error is beyond `give_up`. `may_wrap` is as in
    `advance`. If the `answer` is `settling`, the first step also leans towards the rest posture.
    """
    joints, least, step = answer.joints, np.inf, new_step()
    settling, answer.settling = answer.settling and null_space_dimension(model, goal) > 0, 0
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
        solve_step(model, goal, work, joints, step, error, DAMPING * cost + LEAST_DAMPING, False)
        if settling:
            settle(model, goal, work, joints, step)
        advance(model, joints, step.change, 1.0, may_wrap)
        give_up, settling = np.inf, False
    if not _within(answer, goal.accepted_miss):
        return False
    for mimic in model.mimics[: model.mimic_count]:
        place = joints[mimic]
        joints[mimic] = min(max(place, model.lower[mimic]), model.upper[mimic])
        if abs(joints[mimic] - place) > 1e-9:
            return False
    return True


@inlined
def locate_answer(model: Record, goal: Record, work: Record, answer: Record) -> None:
    """Find the pose and the miss of `answer.joints` again, and take no step."""
    descend(model, goal, work, answer, 1, False, -1.0)
