"""Plan a path to joints or to a pose, and say why there is none."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.arm.arguments import checked_batch
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.results import Plan, Status
from epigrad_ros.arm.scene.moves import SLACK
from epigrad_ros.arm.scene.nearness_fit import unfamiliarities
from epigrad_ros.arm.scene.planner import MAX_WAYPOINTS, find_path
from epigrad_ros.arm.scene.record import BINDING, PREFERRED
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.checks import Array

# Each search: its samples, the clearances that it keeps and its caution. The first also keeps well within the familiar.
SEARCHES = ((300, PREFERRED, 0.4), (1_000, PREFERRED, SLACK), (1_000, PREFERRED, SLACK), (1_000, BINDING, SLACK))
LOOKS = 8  # at the model's uncertainty along each move
LEEWAY = 0.005  # share of the arm's length by which the model may always be off: the body is no more exact
SEEDS = 24  # from which a pose is solved
GOALS, DISTINCT = 4, 1.0  # of those answers that are tried, and the radians between them
_BLOCKED = "the goal is allowed, but no way to it was found around what is unlearned or unfamiliar"


def _failure(status: Status, start: Array, message: str) -> Plan:
    return Plan(False, status, start[None].copy(), message)


def plan_to_joints(snapshot: Snapshot, start: Array, goal: Array) -> Plan:
    """From `start` to `goal` (n,). The path keeps well within the familiar if it can."""
    if snapshot.model is None or not snapshot.ready:
        return _failure(Status.NOT_READY, start, "")
    model, space, ends = snapshot.record[0], snapshot.model.kinematics.space, np.array([start, goal])
    found, (_, unfamiliarity) = snapshot.scene.inspect(ends), unfamiliarities(snapshot.record, ends)
    if not found.within_limits[1]:
        return _failure(Status.UNREACHABLE, start, "the goal lies beyond the joint limits")
    if not found.outside[1]:
        return _failure(Status.UNLEARNED, start, "at the goal, the arm lies in what was unlearned or touches itself")
    if unfamiliarity > model.refusal_level:
        return _failure(
            Status.UNFAMILIAR, start, "at the goal, the arm is closer to itself or to the floor than in its samples"
        )
    # An encoder that wraps between its end stops is planned in one piece, on the turn of the start.
    turns = np.where(space.continuous, 0.0, ends - space.wrapped(ends))
    ends, path = ends - turns, np.empty((MAX_WAYPOINTS, len(start)))
    units = np.r_[1, model.unit[model.active[: model.active_count]]]
    edge = (
        min(max(model.edge_level, unfamiliarity + SLACK), model.refusal_level)
        if model.refusal_level < np.inf
        else np.inf
    )
    for number, (samples, clearances, caution) in enumerate(SEARCHES):
        draws, level = _draws(samples, model.active_count, number) * units, model.refusal_level if number else edge
        count = find_path(snapshot.record, snapshot.scene.record, ends, draws, level, clearances, caution, path)
        if count and snapshot.scene.allows_path(path[:count]):
            if _is_known(snapshot, path[:count]):
                return Plan(True, Status.SOLVED, path[:count] + turns[0])
            return _failure(Status.TOO_UNCERTAIN, start, "the way leads too far from the samples to keep out of a box")
    return _failure(Status.BLOCKED, start, _BLOCKED)


def _is_known(snapshot: Snapshot, path: Array) -> bool:
    """Whether the model is sure enough along `path` (N, n) for what it says of boxes and spheres."""
    if not snapshot.scene.record[0].box_count:
        return True
    joints = np.linspace(path[:-1], path[1:], LOOKS, axis=1).reshape(-1, path.shape[1])
    variances = evaluated(snapshot.record, joints, parts=1).variances
    return bool(
        variances.max() <= max(snapshot.record[0].max_variance, variances[0], (LEEWAY * snapshot.body.length) ** 2)
    )


def plan_to_pose(
    snapshot: Snapshot,
    task: Array,
    start: Array,
    position: ArrayLike,
    orientation: ArrayLike | None,
    time_budget: float,
) -> Plan:
    """To the nearest answer for a pose that a way leads to. It is solved from `start`, and from ever further away."""
    seeds = start + np.linspace(0, 1, SEEDS)[:, None] * (snapshot.draw(SEEDS, np.random.default_rng(0)) - start)
    positions = np.tile(checks.vector("position", position, 3), (SEEDS, 1))
    turns = None if orientation is None else np.tile(checks.vector("orientation", orientation, 4), (SEEDS, 1))
    batch = checked_batch(snapshot, task, positions, turns, seeds, many_starts=True)
    if snapshot.ready:
        batch.run(task)
        batch[:1].retry_unreached(time_budget)
    answers = batch.solutions(seeds, "")
    if not answers.success.any():
        return _failure(answers.status[0], start, answers.message.removeprefix("target 0: "))
    goals, units = answers.joints[answers.success], snapshot.record[0].unit[: len(start)]
    goals = goals[np.argsort(np.linalg.norm((goals - start) / units, axis=1), kind="stable")]
    for _ in range(GOALS):
        plan = plan_to_joints(snapshot, start, goals[0])
        goals = goals[np.linalg.norm((goals - goals[0]) / units, axis=1) > DISTINCT]
        if plan.success or not len(goals):
            break
    return plan


@functools.cache
def _draws(count: int, joints: int, seed: int) -> Array:
    """(count, 1 + joints): a share of the straight move, and a standard normal offset from there."""
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.random(count) if seed else rng.beta(2, 2, count), rng.standard_normal((count, joints))])
