"""Follow a running motion from live states: estimate its phase, and keep the branch that it took."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel
from epigrad_ros.motion.corridors import CELLS, PHASES, TAILS, Corridors, remembered
from epigrad_ros.motion.model import Model
from epigrad_ros.motion.records import NextState
from epigrad_ros.motion.state import State

MAX_SAMPLES = 1_000_000
SPEEDS = np.array([0.0, 0.5, 1.0, 2.0, 4.0])  # times that of the demonstrations
SPEED_SHARES = np.array([0.15, 0.15, 0.5, 0.15, 0.05])
# The rates below are per duration of the motion, so that the rate of the updates does not matter.
SPEED_CHANGES = 5.0
RESTARTS = 1e-3
JUMPS = 1e-7  # to any phase, as when the follower joins a motion midway
OBSERVATIONS = 100.0  # successive states repeat one another, and are worth this many independent ones
LONGEST_GAP = 0.25  # of the duration; after a longer silence, nothing is known
FLAT = 1.2  # widths of a corridor
BLUR = 0.01  # of the motion's extent: the least error to expect of a live state
DOUBT = 3.0  # nats: the most that the past weighs against a branch while the phase is sought
BACK = 3  # cells that the estimate may slip back with no evidence dropped


class Follower:
    """Made by `MotionMemory.follow()`. It belongs to one stream of states and one thread."""

    def __init__(self, current: Callable[[], State], rng: np.random.Generator) -> None:
        self._current, self._rng = current, rng
        self.reset()

    @property
    def phase(self) -> float:
        """The estimated phase of the last state, from 0 to 1."""
        return self._phase

    def reset(self) -> None:
        """Forget what was observed, and expect the start."""
        self._phase = 0.0
        self._time: float | None = None
        self._belief = np.outer(SPEED_SHARES, np.where(PHASES == 0, 1, JUMPS / RESTARTS / CELLS))
        self._model: Model | None = None
        self._deficits = np.empty((0, 0))
        self._trail: dict[int, tuple[float, Array]] = {}

    def update(
        self, state: ArrayLike, time: float | None = None, count: int = 1, *, avoid: Iterable[int] = ()
    ) -> NextState:
        """Take in the `state` at `time` (s), and give the next one, on a branch that is not to `avoid`.

        Without a time, or if no demonstration had stamps, each call counts as one step of the motion.
        """
        current = self._current().avoiding(avoid)
        model = current.model
        row = checks.table("state", model.shown.states("state", state), rows=1)
        count = checks.whole("count", count, 0, MAX_SAMPLES)
        elapsed = self._elapsed(model, time)
        if model is not self._model:
            self._reweigh(model)
        self._phase = _filter(self._belief, elapsed, _closeness(model.corridors, row), self._deficits)
        fit = model.corridors.fit(np.array([self._phase]), row)
        cell, distances, present = round(self._phase * (CELLS - 1)), fit.distances[0], fit.deficits()[0]
        self._deficits[cell + BACK :] = 0  # the motion has gone back, or begun again
        self._trail = {seen: entry for seen, entry in self._trail.items() if seen < cell + BACK}
        if distances.min() <= 1:
            self._deficits[cell], self._trail[cell] = present, (self._phase, row[0].copy())
        against = np.maximum(remembered(self._deficits), present)
        return current.next_state(self._phase, distances, against, fit.deviations[0], count, self._rng)

    def _elapsed(self, model: Model, time: float | None) -> float:
        """The phase that a demonstration would have covered since the last update."""
        now = None if time is None else float(checks.vector("time", [time], 1)[0])
        elapsed = 1 / (model.corridors.paths.shape[1] - 1)
        if now is not None and self._time is not None and not np.isnan(model.durations[0]):
            elapsed = (now - self._time) / float(model.durations.mean())
            if not 0 <= elapsed <= max(LONGEST_GAP, 1.5 / (model.knots - 1)):
                self.reset()
        self._time = now
        return elapsed if self._model else 0.0

    def _reweigh(self, model: Model) -> None:
        """Weigh the states seen so far by a model that has learned more."""
        self._model, self._deficits = model, np.zeros((CELLS, len(model.members)))
        if self._trail:
            phases, states = map(np.array, zip(*self._trail.values(), strict=True))
            self._deficits[list(self._trail)] = model.corridors.fit(phases, states).deficits()


def _closeness(corridors: Corridors, row: Array) -> Array:
    """A log-likelihood of one state for each cell and branch.

    It is flat within a corridor's width, so that where a motion rests the clock decides, and not the noise.
    """
    deviations = corridors.fit(PHASES, row.repeat(CELLS, axis=0)).deviations
    outside = np.maximum(np.sqrt(np.einsum("cbi,cbi->cb", deviations, deviations)) - FLAT * corridors.widths, 0)
    return -TAILS / 2 * np.log1p((outside / (corridors.widths.mean() / 2 + BLUR * corridors.extent)) ** 2 / TAILS)


@inlined
def _advance(belief: Array, cells: float) -> None:
    """Move `belief` on by a number of `cells`, in place. What reaches the end stays there."""
    whole, last = int(cells), len(belief) - 1
    for cell in range(last - 1, -1, -1):
        mass, belief[cell] = belief[cell], 0.0
        belief[min(cell + whole, last)] += mass * (1 - (cells - whole))
        belief[min(cell + whole + 1, last)] += mass * (cells - whole)


@kernel
def _filter(belief: Array, elapsed: float, scores: Array, deficits: Array) -> float:
    """One step of a Bayes filter over `belief` (speeds, cells), in place. Returns the median phase.

    At each cell, a branch's score counts less by what the states before that cell hold against the branch.
    """
    changed, weight = min(SPEED_CHANGES * elapsed, 1.0), min(OBSERVATIONS * elapsed, 1.0) if elapsed > 0 else 1.0
    for speed in range(len(SPEEDS)):
        _advance(belief[speed], SPEEDS[speed] * elapsed * (CELLS - 1))
    against, likelihoods, totals = np.zeros(scores.shape[1]), np.empty(CELLS), np.zeros(CELLS)
    best = -np.inf
    for cell in range(CELLS):
        likelihoods[cell] = -np.inf
        for branch in range(len(against)):
            likelihoods[cell] = max(likelihoods[cell], scores[cell, branch] - against[branch])
            against[branch] = max(against[branch], min(deficits[max(cell - BACK, 0), branch], DOUBT))
        best = max(best, likelihoods[cell])
    total = 0.0
    for cell in range(CELLS):
        here = elapsed * (JUMPS / CELLS + (RESTARTS if cell == 0 else 0.0))
        arriving = here
        for speed in range(len(SPEEDS)):
            arriving += changed * belief[speed, cell]
        likelihood = np.exp(max(weight * (likelihoods[cell] - best), -200.0))
        for speed in range(len(SPEEDS)):
            belief[speed, cell] = ((1 - changed) * belief[speed, cell] + SPEED_SHARES[speed] * arriving) * likelihood
            totals[cell] += belief[speed, cell]
        total += totals[cell]
    below = median = 0.0
    for cell in range(CELLS):
        for speed in range(len(SPEEDS)):
            belief[speed, cell] /= total
        if below < total / 2:
            median = cell - 0.5 + (total / 2 - below) / totals[cell]
        below += totals[cell]
    return min(max(median / (CELLS - 1), 0.0), 1.0)
