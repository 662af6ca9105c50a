"""Memories local in time: one for each branch and knot, over the state, how it got there and where it goes next.

A sample has four parts of d values, all about the deviation from the branch's mean path: the deviation itself, the
step into it, its trail (how it differs from its recent average), and the change to the next step. To recall the next
state is to clamp the parts that are known, descend `U` in the rest (equation 16), and draw from the local Gaussian at
the minimum (equation 20).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel
from epigrad_ros.memory import Memory
from epigrad_ros.memory.descent import derivatives, descend

SCALE = 0.01  # one branch is one basin: with sigmoids this wide, U is close to the Mahalanobis distance (section 2.2)
SMOOTHING = 2e-5  # the variance that the prior adds to each whitened coordinate
USUAL = 4.0  # spreads; an observation beyond this says ever less about the next state
TRAIL = 0.05  # of the motion: the time constant of the recent average
PARTS = 4
NARROWEST = 0.25  # of the spread at the knots around: where a few runs happen to meet, whitening would blow up
STRIDE = 100.0  # the basin is wide, so a step of the descent needs no bound
DESCENT_STEPS = 1  # in so even a basin, one Newton step ends within a thousandth of a spread of the minimum


def feature_count(columns: int) -> int:
    return 16 * int(np.ceil((5 * columns + 4) / 16))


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
    """One branch's memories, stacked for the kernels. They share the `weights`, and each learned `count` samples."""

    weights: Array
    roots: Array
    spreads: Array
    count: int

    @classmethod
    def of(cls, ensemble: Array, seed: int) -> "LocalMemories":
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
        samples /= np.where(spreads > 0, spreads, 1)
        size, features = PARTS * columns, feature_count(columns)
        prior = SMOOTHING * count * features * SCALE**2 / (16 * size)
        roots = np.empty((knots - 1, features, features))
        for knot in range(knots - 1):
            memory = Memory(
                seed, features=features, scale=SCALE, prior=prior, centre=np.zeros(size), spread=np.ones(size)
            )
            landscape = memory.learn(samples[:, knot]).landscape
            roots[knot] = landscape.root
        return cls(landscape.weights, roots, spreads, count)

    def recall(self, knot: int, known: Array) -> Recalled:
        """What follows `known`: no part, the deviation alone, or the first three parts."""
        return Recalled(*_next_gaussian(self.weights, self.roots[knot], self.spreads[knot], self.count, known))

    def draw(self, knot: int, known: Array, rng: np.random.Generator) -> Array:
        """Whole samples that complete each row of `known`. The first draws no noise."""
        points, factor, _ = _complete(self.weights, self.roots[knot], self.spreads[knot], self.count, known)
        points[1:, known.shape[1] :] += rng.standard_normal((len(known) - 1, len(factor))) @ factor.T
        return points

    def roll(self, knot: int, known: Array, rng: np.random.Generator) -> Array:
        """Deviations from `knot` to the end for each row of `known`, one draw after another."""
        knots, columns = len(self.roots) + 1, self.spreads.shape[1] // PARTS
        runs, kept = np.empty((knots - knot, len(known), columns)), retention(knots)
        for index in range(len(runs) - 1):
            points = self.draw(knot + index, known, rng)
            runs[index], step, trail, change = points.reshape(len(known), PARTS, columns).swapaxes(0, 1)
            step += change
            runs[index + 1] = runs[index] + step
            known = np.concatenate([runs[index + 1], step, kept * (trail + step)], axis=1)
        return runs.swapaxes(0, 1)


@inlined
def _inverse_factor(matrix: Array, factor: Array) -> None:
    """Write `F` with `FFᵀ = matrix⁻¹` into `factor`, which is zero. `matrix` becomes its own Cholesky factor."""
    size = len(matrix)
    for i in range(size):
        for j in range(i + 1):
            for k in range(j):
                matrix[i, j] -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(matrix[i, i]) if i == j else matrix[i, j] / matrix[j, j]
    for j in range(size):
        for i in range(j, size):
            total = 1.0 if i == j else 0.0
            for k in range(j, i):
                total -= matrix[i, k] * factor[j, k]
            factor[j, i] = total / matrix[i, i]


@kernel
def _complete(weights: Array, root: Array, spread: Array, count: int, known: Array) -> tuple[Array, Array, float]:
    """Complete each row of `known` by descent.

    Also returns, for the first row, a factor of the free coordinates' covariance and the squared number of standard
    deviations to the samples. `U` rises by `1 / count` at one standard deviation, so the covariance is `2 H⁻¹ / count`.
    """
    (rows, clamped), size = known.shape, len(spread)
    points, box, free = np.zeros((rows, size)), np.empty((2, size)), np.empty(size - clamped, np.int64)
    for i in range(size):
        box[0, i], box[1, i] = -np.inf, np.inf
        if i >= clamped:
            free[i - clamped] = i
        elif spread[i] > 0:
            for row in range(rows):
                points[row, i] = known[row, i] / spread[i]
    values = descend(weights, root, points, free, box, STRIDE, DESCENT_STEPS)
    factor = np.zeros((len(free), len(free)))
    _inverse_factor(derivatives(weights, root, points[:1], free, 2)[2][0], factor)
    if not factor[-1, -1] < np.inf:  # far from the samples U need not be convex, so take its shape at their middle
        _inverse_factor(derivatives(weights, root, np.zeros((1, size)), free, 2)[2][0], factor)
    for i in range(size):
        for row in range(rows):
            points[row, i] *= spread[i]
        for j in range(len(free) if i >= clamped else 0):
            factor[i - clamped, j] *= spread[i] * np.sqrt(2 / count)
    return points, factor, count * values[0] - 1


@kernel
def _next_gaussian(
    weights: Array, root: Array, spread: Array, count: int, known: Array
) -> tuple[Array, Array, Array, Array]:
    """Clamp as much of `known` as is like the demonstrations: let go of the trail, then the step, then ease off."""
    columns, usual = len(spread) // PARTS, np.empty((1, len(known)))
    for i in range(len(known)):
        usual[0, i] = known[i] * (USUAL * spread[i] / known[i]) ** 2 if abs(known[i]) > USUAL * spread[i] else known[i]
    clamped, eased = len(known), False
    while True:
        points, shape, squares = _complete(weights, root, spread, count, usual[:, :clamped].copy())
        if eased or clamped == 0 or squares <= USUAL**2 * clamped:
            break
        eased = clamped == columns
        for i in range(columns if eased else 0):
            usual[0, i] *= USUAL**2 * columns / squares
        clamped = max(clamped - columns, columns)
    mean, factor = np.zeros(columns), np.zeros((columns, len(shape)))
    for i in range(len(spread)):
        if i // columns != 2:  # the next deviation is the sum of the parts but the trail
            mean[i % columns] += points[0, i]
            for j in range(len(shape) if i >= clamped else 0):
                factor[i % columns, j] += shape[i - clamped, j]
    return mean, factor, points[0], usual[0, :clamped]
