"""What is said of an answer: how familiar it is, and how far off it may be."""

import math

import numpy as np

from epigrad_ros.arm.ik.acceptance import NEAREST, SOLVED
from epigrad_ros.arm.ik.backlash import take_up_backlash
from epigrad_ros.arm.kinematics.radius import radius_95
from epigrad_ros.arm.kinematics.uncertainty import ORIENTATION, POSITION, epistemic, familiarity
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, routine

# The entries of a row of figures. The misses are squared, in metres and as `2 sin(θ/2)`.
STATUS, FAMILIARITY, UNCERTAINTY, ORIENTATION_UNCERTAINTY, POSITION_MISS, ORIENTATION_MISS, FIGURES = range(7)

Figures = tuple[int, float, float, float, float, float]


@inlined
def _radius(goal: Record, work: Record, part: int) -> float:
    for i in range(3):
        for j in range(3):
            work.covariance[i, j] += work.noise[i, j]
        work.covariance[i, i] += goal.added_variance[part // 3]
    return radius_95(work.covariance)


@routine
def finish(
    model: Record, scene: Record, goal: Record, shared: Record, work: Record, answer: Record, status: int, joints: Array
) -> Figures:
    """Write to `joints` (n,) what to command for an `answer` whose position's covariance is in `work`."""
    familiar, radius, angle = familiarity(model, work), _radius(goal, work, POSITION), np.nan
    if goal.oriented:
        epistemic(model, work, ORIENTATION)
        turn = math.sqrt(answer.miss[1])
        turn = 2 * math.asin(min(turn / 2, 1.0)) if turn > 1e-3 else turn
        angle = min(_radius(goal, work, ORIENTATION) + turn, np.pi)
    if shared.backlash and status in (SOLVED, NEAREST):
        take_up_backlash(model, scene, goal, answer.joints)
    for joint in range(model.width):
        joints[joint] = answer.joints[joint] + goal.turns[joint]
    return status, familiar, radius + math.sqrt(answer.miss[0]), angle, answer.miss[0], answer.miss[1]


@inlined
def put_figures(table: Array, row: int, figures: Figures) -> None:
    """Write one row of a flat `table`."""
    table[FIGURES * row + STATUS] = figures[0]
    for i, figure in enumerate(figures[1:]):
        table[FIGURES * row + 1 + i] = figure
