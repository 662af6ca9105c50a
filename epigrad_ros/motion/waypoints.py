"""States that a rollout must pass through: when it passes each, and the smooth deformation that makes it do so."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from epigrad_ros import checks
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion.demonstrations import MAX_VALUE, Shown
from epigrad_ros.motion.warping import progress_of

MAX_VIA = 32
ROOM = 0.25  # the least time between two waypoints, as a share of what each would have if they were spread evenly


@dataclass(frozen=True)
class Waypoints:
    """`states` (c, d) in the order in which they are passed. The quaternion of a pose is NaN where it is left free."""

    states: Array
    has_start: bool
    has_goal: bool
    poses: bool

    @classmethod
    def checked(
        cls, shown: Shown, start: ArrayLike | None, via: ArrayLike | None, goal: ArrayLike | None
    ) -> "Waypoints | None":
        listed = () if via is None else via
        if not np.iterable(listed) or isinstance(listed, str):
            raise EpigradError(f"via is {via!r}; expected a list of states")
        rows: list[ArrayLike] = list(listed)
        rows = [rows] if rows and np.isscalar(rows[0]) else rows  # type: ignore[list-item]
        checks.whole("the number of via points", len(rows), 0, MAX_VIA)
        named = [("start", start), *((f"via point {index}", row) for index, row in enumerate(rows)), ("goal", goal)]
        states = [_state(shown, label, values) for label, values in named if values is not None]
        return cls(np.array(states), start is not None, goal is not None, shown.poses) if states else None

    def on(self, path: Array, first: int = 0) -> tuple[Array, Array]:
        """The rows (c,) of `path` (n, d), after `first`, that are to become the waypoints, and their states (c, d).

        A via point is passed where the path, bent to the start and the goal, comes nearest to it.
        """
        ends = np.array([0] * self.has_start + [len(path) - 1] * self.has_goal, int)
        is_end = np.isin(np.arange(len(self.states)), [0] * self.has_start + [len(self.states) - 1] * self.has_goal)
        rows, via = np.empty(len(self.states), int), self.states[~is_end]
        if len(path) - 1 - first <= len(via):
            raise EpigradError(f"{len(path) - 1 - first} steps are left for {len(via)} via points and the end")
        rows[is_end] = ends
        if len(via):
            bent = deformed(path[None], path, ends, self._signed(self.states[is_end], path[ends]), first)[0]
            room = max(int(ROOM * (len(path) - 1 - first) / (len(via) + 1)), 1)
            rows[~is_end] = first + _in_order(np.array([self._distances(state, bent[first:]) for state in via]), room)
        return rows, self._signed(self.states, path[rows])

    def _distances(self, state: Array, path: Array) -> Array:
        columns = slice(3 if self.poses else None)
        turns = 1 - np.abs(path[:, 3:] @ np.nan_to_num(state[3:])) if self.poses else 0.0
        return cdist(state[None, columns], path[:, columns], "sqeuclidean")[0] + 0.2 * turns

    def _signed(self, states: Array, near: Array) -> Array:
        """Of a pose's `q` and `−q`, the one that is nearer."""
        flips = self.poses & (np.sum(states[:, 3:] * near[:, 3:], axis=1, keepdims=True) < 0)
        return np.hstack([states[:, :3], np.where(flips, -states[:, 3:], states[:, 3:])])


def deformed(runs: Array, path: Array, rows: Array, states: Array, first: int = 0) -> Array:
    """`runs` (N, n, d), bent as little as may be to have `states` (c, d) or (N, c, d) at `rows` (c,).

    The change is a cubic spline along `path` (n, d). It is zero at an end that is no waypoint, and up to `first`.
    """
    from scipy.interpolate import CubicSpline

    progress, misses, bent = progress_of(path), states - runs[:, rows], runs.copy()
    given = ~np.isnan(states.reshape(-1, *misses.shape[1:])[0]) if len(rows) else np.empty((0, 0), bool)
    for used in {tuple(column) for column in given.T if column.any()}:
        own, columns = np.flatnonzero(used), np.flatnonzero((np.array(used) == given.T).all(axis=1))
        knots = np.union1d(rows[own], [first, len(path) - 1])
        ends = ("clamped" if first else "natural", "natural")
        shapes = CubicSpline(progress[knots], 1.0 * (knots[:, None] == rows[own]), bc_type=ends)(progress[first:])
        bent[:, first:] += shapes @ np.where(np.isin(np.arange(runs.shape[2]), columns), misses[:, own], 0)
    return bent


def _state(shown: Shown, label: str, values: ArrayLike) -> Array:
    if shown.poses and (position := checks.numbers(label, values)).shape == (3,):
        state = np.r_[checks.finite(label, position), [np.nan] * 4]
    else:
        state = checks.table(label, shown.states(label, values), rows=1)[0]
    if np.nanmax(np.abs(state)) > MAX_VALUE:
        raise EpigradError(f"{label} holds the value {np.nanmax(np.abs(state)):g}; expected none above {MAX_VALUE:g}")
    return state


def _in_order(costs: Array, room: int) -> Array:
    """A column for each row of `costs`, rising by at least `room` and as far from both ends, with the least sum."""
    totals, before = np.empty_like(costs), np.zeros(costs.shape[1])
    for row, own in enumerate(costs):
        totals[row] = own + np.r_[np.full(room, np.inf), before[:-room]]
        before = np.minimum.accumulate(totals[row])
    columns = [costs.shape[1] - 1]
    for own in totals[::-1]:
        columns.append(int(own[: columns[-1] - room + 1].argmin()))
    return np.array(columns[:0:-1])
