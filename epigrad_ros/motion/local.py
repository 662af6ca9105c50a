"""Memories local in time: one for each branch and knot, over the state, how it got there and where it goes next.

A sample has four parts of d values, all about the deviation from the branch's mean path: the deviation itself, the
step into it, its trail (how it differs from its recent average), and the change to the next step. To recall the next
state is to clamp the parts that are known, descend `U` in the rest (equation 16), and draw from the local Gaussian at
the minimum (equation 20). One branch is one basin, in which `U` is the Mahalanobis distance (section 2.2). So the
descent and the draw are one matrix, which comes from the Cholesky factor of the samples' covariance.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from epigrad_ros.checks import Array
from epigrad_ros.compiled import allocating_routine, kernel

SMOOTHING = 2e-5  # the variance that the prior adds to each whitened coordinate
USUAL = 4.0  # spreads; an observation beyond this says ever less about the next state
TRAIL = 0.05  # of the motion: the time constant of the recent average
PARTS = 4
NARROWEST = 0.25  # of the spread at the knots around: where a few runs happen to meet, whitening would blow up
ROUNDING = 1e-9  # of the widest deviation: runs that differ by less meet in one point


def bytes_a_knot(columns: int) -> int:
    return 8 * PARTS * (2 * PARTS - 1) * columns**2


def retention(knots: int) -> float:
    """The share of a trail that is left after one knot."""
    return math.exp(-1 / max(TRAIL * (knots - 1), 2))


def recent_parts(deviations: Array, knots: int) -> Array:
    """The first three parts of a sample, from `deviations` (n, ..., d) a knot apart, the latest first."""
    steps = deviations[:-1] - deviations[1:]
    trail = (steps.T @ retention(knots) ** np.arange(1, len(deviations))).T
    return np.concatenate([deviations[0], steps[0], trail], axis=-1)


@dataclass(frozen=True)
class Recalled:
    """The next deviation's `mean`, and a `factor` F of its covariance FFᵀ.

    `parts` is the sample at the minimum, and `usual` as much of it as was clamped.
    """

    mean: Array
    factor: Array
    parts: Array
    usual: Array


@dataclass(frozen=True)
class LocalMemories:
    """One branch's memories, with an entry for each knot but the last.

    `factors` are lower triangular, of samples divided by their `spreads`. Each of `transitions` (4d, 3d) turns the
    first three parts and a normal draw into those at the next knot. `varies` (knots, d) is false where all runs meet.
    """

    factors: Array
    spreads: Array
    transitions: Array
    varies: Array

    @classmethod
    def of(cls, ensemble: Array) -> "LocalMemories":
        """Learn deviations (count, knots, d)."""
        count, knots, columns = ensemble.shape
        steps_out = np.diff(ensemble, axis=1)
        steps_in = np.concatenate([steps_out[:, :1], steps_out[:, :-1]], axis=1)
        trails, kept = np.zeros_like(steps_in), retention(knots)
        for knot in range(1, knots - 1):
            trails[:, knot] = kept * (trails[:, knot - 1] + steps_in[:, knot])
        samples = np.concatenate([ensemble[:, :-1], steps_in, trails, steps_out - steps_in], axis=2)
        spreads = np.sqrt(np.mean(samples**2, axis=0))
        around = np.pad(spreads, ((2, 2), (0, 0)))
        spreads = np.maximum(spreads, NARROWEST * sliding_window_view(around, 5, axis=0).max(axis=2))
        units, known = np.where(spreads > 0, spreads, 1), (PARTS - 1) * columns
        samples = np.ascontiguousarray((samples / units).swapaxes(0, 1))
        factors = np.linalg.cholesky(samples.swapaxes(1, 2) @ samples / count + SMOOTHING * np.eye(PARTS * columns))
        changes = factors[:, known:].swapaxes(1, 2) * spreads[:, None, known:]
        changes[:, :known] = np.linalg.solve(factors[:, :known, :known].swapaxes(1, 2), changes[:, :known])
        changes[:, :known] *= (spreads / units**2)[:, :known, None]
        carried = np.kron([[1, 0, 0], [1, 1, kept], [0, 0, kept], [0, 0, 0]], np.eye(columns))
        widest = np.abs(ensemble).max(axis=0)
        return cls(factors, spreads, carried + np.kron([1, 1, kept], changes), widest > ROUNDING * widest.max())

    def recall(self, knot: int, known: Array) -> Recalled:
        """What follows `known`: no part, the deviation alone, or the first three parts."""
        return Recalled(*_next_gaussian(self.factors[knot], self.spreads[knot], known))

    def draw(self, knot: int, known: Array, rng: np.random.Generator) -> Array:
        """The first three parts of samples that complete each row of `known`. The first draws no noise."""
        size, clamped = self.transitions.shape[2], known.shape[1]
        factor, spread = self.factors[knot, :size, :size], self.spreads[knot, :size]
        normal = np.zeros((len(known), size))
        normal[1:] = rng.standard_normal((len(known) - 1, size))
        whitened = np.divide(known, spread[:clamped], out=np.zeros_like(known), where=spread[:clamped] > 0)
        normal[:, :clamped] = np.linalg.solve(factor[:clamped, :clamped], whitened.T).T
        return normal @ factor.T * spread

    def roll(self, knot: int, known: Array, rng: np.random.Generator) -> Array:
        """Deviations from `knot` to the end for each row of `known`, one draw after another."""
        varies, size = self.varies[knot:], self.transitions.shape[2]
        runs, parts = np.empty((len(known), *varies.shape)), np.zeros((len(known), self.transitions.shape[1]))
        parts[:, :size] = self.draw(knot, known, rng)
        runs[:, 0] = parts[:, : varies.shape[1]]
        for index, transition in enumerate(self.transitions[knot:], 1):
            parts[1:, size:] = rng.standard_normal((len(known) - 1, varies.shape[1]))
            parts[:, :size] = parts @ transition
            runs[:, index] = parts[:, : varies.shape[1]]
        runs[:, -1] *= varies[-1]
        runs[:, 0] *= varies[0] | bool(known.size)
        return runs


@allocating_routine
def _complete(factor: Array, spread: Array, known: Array) -> tuple[Array, float]:
    """The sample at the minimum, and the squared number of standard deviations from there to the samples."""
    normal, point, squares = np.zeros(len(spread)), np.zeros(len(spread)), 0.0
    for i in range(len(spread)):
        for j in range(min(i, len(known))):
            point[i] += factor[i, j] * normal[j]
        if i < len(known):
            normal[i] = ((known[i] / spread[i] if spread[i] > 0 else 0.0) - point[i]) / factor[i, i]
            point[i] += factor[i, i] * normal[i]
            squares += normal[i] ** 2
        point[i] *= spread[i]
    return point, squares


@kernel
def _next_gaussian(factor: Array, spread: Array, known: Array) -> tuple[Array, Array, Array, Array]:
    """Clamp as much of `known` as is like the demonstrations: let go of the trail, then the step, then ease off."""
    columns, usual = len(spread) // PARTS, np.empty(len(known))
    for i in range(len(known)):
        usual[i] = known[i] * (USUAL * spread[i] / known[i]) ** 2 if abs(known[i]) > USUAL * spread[i] else known[i]
    clamped, eased = len(known), False
    while True:
        point, squares = _complete(factor, spread, usual[:clamped])
        if eased or clamped == 0 or squares <= USUAL**2 * clamped:
            break
        eased = clamped == columns
        for i in range(columns if eased else 0):
            usual[i] *= USUAL**2 * columns / squares
        clamped = max(clamped - columns, columns)
    mean, shape = np.zeros(columns), np.zeros((columns, len(spread) - clamped))
    for i in range(len(spread)):
        if i // columns != 2:  # the next deviation is the sum of the parts but the trail
            mean[i % columns] += point[i]
            for j in range(clamped, i + 1):
                shape[i % columns, j - clamped] += spread[i] * factor[i, j]
    return mean, shape, point, usual[:clamped]
