"""Whole motions: choose a branch for each, keep it, and recall one next state after another."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.motion.continuation import Beginning
from epigrad_ros.motion.demonstrations import normalise_poses
from epigrad_ros.motion.envelope import ALLOWED, DEVIATION, confine
from epigrad_ros.motion.goals import GoalMemory, evidence
from epigrad_ros.motion.local import LocalMemories
from epigrad_ros.motion.model import Model
from epigrad_ros.motion.records import Rollouts
from epigrad_ros.motion.retiming import at_phases
from epigrad_ros.motion.state import State
from epigrad_ros.motion.waypoints import Waypoints, deformed

CHUNK = 500_000  # numbers worked on at a time, so that memory does not grow beyond the answer


@dataclass(frozen=True)
class _Passage:
    """Waypoints on one branch: their `states` (c, d), at `rows` (c,) of its `path` in time and near `knots` (c,)."""

    path: Array
    rows: Array
    knots: Array
    states: Array

    @classmethod
    def of(cls, model: Model, branch: int, steps: int, waypoints: Waypoints, first: int) -> "_Passage":
        path = model.path(branch, steps)
        rows, states = waypoints.on(path, first)
        return cls(path, rows, np.round(model.phases(branch, steps)[rows] * (model.knots - 1)).astype(int), states)

    def offsets(self, runs: Array) -> Array:
        """(N, k): from the waypoints to `runs` (N, knots, d)."""
        return (runs[:, self.knots] - self.states)[:, ~np.isnan(self.states)]

    def memory(self, model: Model, branch: int) -> tuple[GoalMemory, Array]:
        """The branch's memory for such waypoints, and their values (1, k). Of several at one knot, the last counts."""
        last = np.diff(self.knots, append=-1) != 0
        given = ~np.isnan(self.states[last])
        return model.goal_memory(branch, self.knots[last], given), self.states[last][given][None]


def roll_out(
    state: State,
    count: int,
    steps: int,
    beginning: Beginning | None,
    waypoints: Waypoints | None,
    rng: np.random.Generator,
) -> Rollouts:
    """`count` motions of `steps` states, which open with any `beginning` and pass through any `waypoints`."""
    model, first = state.model, beginning.last_row(steps) if beginning else 0
    branches, own_steps, columns = model.corridors.paths.shape
    against = beginning.against if beginning else np.zeros(branches)
    states, at_once = np.empty((count, steps, columns)), max(CHUNK // (max(steps, own_steps) * columns), 1)
    with one_thread():
        passages = [_Passage.of(model, branch, steps, waypoints, first) for branch in range(branches) if waypoints]
        if len(passages) > 1:
            offsets = [passage.offsets(model.runs[own]) for passage, own in zip(passages, model.members, strict=True)]
            against = against + evidence(offsets, model.corridors.slack)
        taken, familiar = _draw_branches(state.probabilities(against), count, rng), np.ones(count, bool)
        for branch in np.unique(taken):
            rows, passage = np.flatnonzero(taken == branch), passages[branch] if passages else None
            for chunk in np.split(rows, range(at_once, len(rows), at_once)):
                if beginning:
                    runs = beginning.continued(model, branch, len(chunk), rng)
                else:
                    runs = _whole(model, branch, passage, len(chunk), rng)
                runs = _at_steps(runs, steps)
                states[chunk] = deformed(runs, passage.path, passage.rows, passage.states, first) if passage else runs
            if passage:
                memory, values = passage.memory(model, branch)
                familiar[rows] = memory.recall(values)[1][0] <= model.corridors.slack
    if model.shown.poses:
        normalise_poses(states)
    times = (
        None
        if np.isnan(model.durations[0])
        else np.outer(_durations(model, beginning)[taken], np.linspace(0, 1, steps))
    )
    return Rollouts(states, taken, times, familiar)


def _durations(model: Model, beginning: Beginning | None) -> Array:
    """A beginning is timed as the demonstrations were, with their pauses."""
    return model.durations * (model.timing.stretches if beginning and model.timing else 1)


def _draw_branches(probabilities: Array, count: int, rng: np.random.Generator) -> Array:
    """Each rollout takes a branch by its probability, and together they match the shares to within one."""
    possible = np.flatnonzero(probabilities)
    edges = np.cumsum(probabilities[possible])[:-1]
    return rng.permutation(possible[np.searchsorted(edges, (np.arange(count) + rng.random()) / count)])


def _whole(model: Model, branch: int, passage: _Passage | None, count: int, rng: np.random.Generator) -> Array:
    """(count, steps, d): runs from start to end, at the motion's own steps and even in time.

    Where the path depends on the goal in a curved way, a Gaussian would leave that curve. So each run draws a goal.
    """
    path, timing = model.corridors.paths[branch], model.timing
    if passage:
        runs = _recalled(model, branch, *passage.memory(model, branch), count, rng)
        return at_phases(runs, model.phases(branch, len(path))[None]) if timing else runs
    last, given = np.array([model.knots - 1]), np.ones((1, path.shape[1]), bool)
    if model.ends_matter[branch] and (memory := model.goal_memory(branch, last, given)).is_curved:
        goals = memory.drawn(count, rng)
        runs = deformed(
            _recalled(model, branch, memory, goals, count, rng), path, np.array([len(path) - 1]), goals[:, None]
        )
    else:
        runs = _varied(path, model.memories[branch], model.limits[branch], count, rng)
    return at_phases(runs, timing.drawn(branch, count, len(path), rng)) if timing else runs


def _recalled(
    model: Model, branch: int, memory: GoalMemory, values: Array, count: int, rng: np.random.Generator
) -> Array:
    """Runs for waypoints of these `values` (1 or count, k), still to be deformed to them."""
    path, limits = model.corridors.paths[branch], model.limits[branch].copy()
    limits[DEVIATION] = ALLOWED[DEVIATION] * memory.widest
    return _varied(path, memory.variation, limits, count, rng) + _at_steps(memory.recall(values)[0], len(path))


def _varied(path: Array, memories: LocalMemories, limits: Array, count: int, rng: np.random.Generator) -> Array:
    runs = _at_steps(memories.roll(0, np.empty((count + 1, 0)), rng)[1:], len(path))
    confine(path, np.zeros_like(path), runs, limits)
    return runs


def _at_steps(runs: Array, steps: int) -> Array:
    return runs if runs.shape[1] == steps else at_phases(runs, np.linspace(0, 1, steps)[None])
