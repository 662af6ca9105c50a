"""With the tool clamped to its target, descend `U` along the null space (Algorithm A2)."""

import math

import numpy as np

from epigrad_ros.arm.ik.descent import NEAR_ANSWER, descend
from epigrad_ros.arm.ik.goal import new_answer
from epigrad_ros.arm.ik.residual import differentiate_residual, locate_answer
from epigrad_ros.arm.ik.step import advance, along_null_space, new_step
from epigrad_ros.arm.kinematics.forward import copy
from epigrad_ros.arm.scene.nearness import unfamiliarity, unfamiliarity_gradient
from epigrad_ros.compiled import Record, routine

STEPS = 6
LONGEST_STEP, SHORTEST_STEP = 0.5, 0.05  # rad
OVERSHOOT = 2.0  # times the step that would just reach the level; U flattens on the way
LEAST_GAIN = 0.05  # of log U; a step that gains less has found the bottom


@routine
def steer(model: Record, goal: Record, work: Record, answer: Record) -> None:
    """Move an `answer` that has reached the goal until its `log U` is within `goal.comfort`, or falls no further.

    Its `unfamiliarity` is kept up to date.
    """
    step, best, longest = new_step(), new_answer(), LONGEST_STEP
    for _ in range(STEPS):
        value = unfamiliarity_gradient(model, work, step.wish)
        for i, joint in enumerate(model.active[: model.active_count]):
            step.wish[i] *= -(model.unit[joint] ** 2)
        differentiate_residual(model, goal, work)
        slope = math.sqrt(along_null_space(model, goal, work, answer.joints, step))
        length = min(max(OVERSHOOT * (value - goal.comfort) / slope, SHORTEST_STEP), longest)
        if not slope * longest > LEAST_GAIN:
            return
        copy(answer.joints, best.joints, model.width)
        advance(model, answer.joints, step.change, length / slope, False)
        trial = unfamiliarity(model, work) if descend(model, goal, work, answer, NEAR_ANSWER) else np.inf
        if not trial < value:
            copy(best.joints, answer.joints, model.width)
            locate_answer(model, goal, work, answer)
            longest = length / 3
            continue
        answer.unfamiliarity = trial
        if trial <= goal.comfort or trial > value - LEAST_GAIN:
            return
