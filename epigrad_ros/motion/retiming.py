"""Between the clock and the phase of an aligned motion: where observed states lie, and when a rollout passes where."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from epigrad_ros.checks import Array
from epigrad_ros.compiled import kernel
from epigrad_ros.motion.corridors import CELLS, PHASES, Corridors
from epigrad_ros.motion.curves import moved_on, travelled
from epigrad_ros.motion.pace import FINE, WAVES, waves_at

WIDEST_LEAD = 2.0  # standard deviations
# Where a path crosses itself or rests, a state alone does not tell its phase. A difference in the length travelled
# counts as this share of a distance, and one in phase from the clock's as this share of the motion's extent.
LENGTH_PULL, CLOCK_PULL = 0.15, 0.05
STRIDE = 0.01  # of the extent, between the states of a history that are located
RECENT = 0.02  # of the motion: the time over which the speed at the end of a beginning is taken
SETTLING = 0.25  # of the motion: the time in which an unusual speed becomes the usual one
FASTEST = 4.0  # times the usual speed, and its inverse the slowest, at which a beginning is carried on


@dataclass(frozen=True)
class Timing:
    """For each branch: its phase at the `FINE` shares of its time, the `Pace.leads`, and how many times as long its
    demonstrations took with their pauses and waits."""

    clocks: Array
    leads: Array
    stretches: Array

    def phases(self, branch: int, shares: Any) -> Any:
        return np.interp(shares, FINE, self.clocks[branch])

    def share(self, branch: int, phase: float) -> float:
        return float(np.interp(phase, self.clocks[branch], FINE))

    def drawn(self, branch: int, count: int, steps: int, rng: np.random.Generator) -> Array:
        """(count, steps): the phases of rollouts that each have a pace of their own."""
        shares = np.linspace(0, 1, steps)
        leads = np.clip(rng.standard_normal((count, len(WAVES))), -WIDEST_LEAD, WIDEST_LEAD) * self.leads[branch]
        return self.phases(branch, shares + leads @ waves_at(shares).T)

    def carried_on(self, branch: int, path: Array, beginning: Array, clock: float, phase: float, times: Array) -> Array:
        """The phases at `times`, of a run that has made `beginning` up to the time `clock` and is now at `phase`.

        Times are shares of the whole. The run starts at the speed that it has, and is hurried if it would not finish.
        """
        share, usual, ahead = self.share(branch, phase), self.stretches[branch], FINE * (1 - clock)
        ratio = 1.0
        if len(beginning) > 1 and clock > 0:
            rows = int(np.clip(round(RECENT * (len(beginning) - 1) / clock), 1, len(beginning) - 1))
            earlier = self.phases(branch, share - usual * clock * rows / (len(beginning) - 1))
            expected = np.linalg.norm(np.diff(at_phases(path[None], np.array([[earlier, phase]]))[0], axis=0))
            if expected > 0:
                ratio = np.clip(np.linalg.norm(beginning[-1] - beginning[-1 - rows]) / expected, 1 / FASTEST, FASTEST)
        covered = np.r_[0, np.cumsum(usual * ratio ** np.exp(-ahead[1:] / SETTLING) * np.diff(ahead))]
        covered += max(1 - share - covered[-1], 0) * FINE**2 * (3 - 2 * FINE)
        return self.phases(branch, share + np.interp(times - clock, ahead, covered))


def located(corridors: Corridors, weights: Array, clock: float, history: Array) -> tuple[float, Array]:
    """The phase that `history` (n, d) has reached, and its states at even phases up to there.

    It is even in time from 0 to the share `clock` of the whole. Its phases are those on the branch that it is nearest.
    """
    paths = corridors.at_cells * weights
    extent, states = np.ptp(paths, axis=(0, 1)).max(), corridors.like_paths(history)
    rows = moved_on(states * weights, STRIDE * extent) if len(states) > 1 else np.zeros(1, int)
    points, times = states[rows] * weights, clock * (rows + (len(states) == 1)) / max(len(states) - 1, 1)
    best, pull = (np.inf, np.zeros((len(rows), CELLS))), LENGTH_PULL * (len(states) > 1)
    for path in paths:
        squares = cdist(points, path, "sqeuclidean") + (pull * (travelled(points)[:, None] - travelled(path))) ** 2
        squares += (CLOCK_PULL * extent * (times[:, None] - PHASES)) ** 2
        best = min(best, (squares.min(axis=1).sum(), squares), key=lambda each: each[0])
    phases = np.minimum.accumulate(_least(best[1])[::-1])[::-1]
    if len(states) == 1 or phases[-1] == 0:
        return float(phases[-1]), states[-1:]
    phases[0], even = 0, np.linspace(0, phases[-1], round(phases[-1] * (CELLS - 1)) + 2)
    moments = np.interp(even, phases, rows) / (len(states) - 1)
    moments[[0, -1]] = 0, 1
    return float(phases[-1]), at_phases(states[None], moments[None])[0]


def _least(squares: Array) -> Array:
    """(n,): the phase at which each row of `squares` (n, cells) is least, by a parabola through three cells."""
    cells = np.clip(squares.argmin(axis=1), 1, CELLS - 2)
    before, at, after = np.take_along_axis(squares, np.add.outer(cells, np.arange(-1, 2)), axis=1).T
    return (cells + np.clip((before - after) / np.maximum(2 * (before - 2 * at + after), 1e-300), -1, 1)) / (CELLS - 1)


@kernel
def at_phases(runs: Array, phases: Array) -> Array:
    """(N, n, d): `runs` (N, steps, d) at `phases` (N or 1, n), by Catmull and Rom's cubic."""
    count, steps, columns = runs.shape
    states = np.empty((count, phases.shape[1], columns))
    for run in range(count):
        for row in range(phases.shape[1]):
            place = phases[min(run, len(phases) - 1), row] * (steps - 1)
            step = min(int(place), steps - 2)
            s = place - step
            w0, w3 = -s * (1 - s) ** 2 / 2 * (steps > 2), -s * s * (1 - s) / 2 * (steps > 2)
            w1, w2, before, after = 1 - s - 2 * w0 + w3, s + w0 - 2 * w3, step - 1, step + 2
            if step == 0:  # beyond an end, the parabola through three states goes on
                w0, w1, w2, w3, before = 0.0, w1 + 3 * w0, w2 - 3 * w0, w3 + w0, step
            if step == steps - 2:
                w0, w1, w2, w3, after = w0 + w3, w1 - 3 * w3, w2 + 3 * w3, 0.0, step
            a, b, c, d = runs[run, before], runs[run, step], runs[run, step + 1], runs[run, after]
            for i in range(columns):
                states[run, row, i] = w0 * a[i] + w1 * b[i] + w2 * c[i] + w3 * d[i]
    return states
