"""Lean every move towards one posture, so that spare joints do not drift and a repeated cycle repeats its joints."""

import math

import numpy as np

from epigrad_ros.arm.ik.step import along_null_space, inner, new_step, wish_for
from epigrad_ros.arm.scene.nearness import unfamiliarity_gradient
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, routine

RATE = 3.0  # for each radian that the task moves the joints, the distance from the posture shrinks by exp(−RATE)
MOST_SHARE = 0.5  # of that distance in one step
MOST_LEAN = 1.0  # times the task's own step
SINGLE_LEAN = 0.08  # rad, for a solve that is no step of a path: it stays near its start
FAMILIARITY_WEIGHT = 0.5  # rad² of distance from the posture that are worth a unit of log U beyond the edge, squared


@routine
def settle(model: Record, goal: Record, work: Record, joints: Array, task: Record) -> None:
    """Add to `task.change` a step along the null space, down `½|q − rest|²` and, on a path, down `U` beyond its edge.

    It is in proportion to the task's step, so the arm stands still when its target does.
    """
    lean, size = new_step(), math.sqrt(inner(model, task.change, task.change))
    wish_for(model, lean, joints, goal.rest)
    square = along_null_space(model, goal, work, joints, lean)
    if goal.on_path and model.edge_level < np.inf:
        square = _with_familiarity(model, goal, work, joints, lean)
    most = min(MOST_LEAN * size, np.inf if goal.on_path else SINGLE_LEAN)
    share = min(RATE * size, MOST_SHARE, most / math.sqrt(square + 1e-30))
    for i in range(model.active_count):
        task.change[i] += share * lean.change[i]


@inlined
def _with_familiarity(model: Record, goal: Record, work: Record, joints: Array, lean: Record) -> float:
    """Make `lean.change` the Gauss–Newton step on both terms, and return its square."""
    uphill = new_step()
    excess = unfamiliarity_gradient(model, work, uphill.wish) - model.edge_level
    if excess > 0:
        for i, joint in enumerate(model.active[: model.active_count]):
            uphill.wish[i] *= model.unit[joint] ** 2
        steepness = along_null_space(model, goal, work, joints, uphill)
        ahead = max(excess + min(excess, 1.0) * inner(model, uphill.change, lean.change), 0.0)
        for i in range(model.active_count):
            lean.change[i] -= uphill.change[i] * FAMILIARITY_WEIGHT * ahead / (1 + FAMILIARITY_WEIGHT * steepness)
    return inner(model, lean.change, lean.change)
