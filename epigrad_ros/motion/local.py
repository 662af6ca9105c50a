"""Memories local in time: one for each branch and knot, over the state, the step into it and the step out of it.

All three are deviations from the branch's mean path, and the step out is stored as its change from the step in. To
recall the next state is to clamp what is known, descend `U` in the rest (equation 16), and draw from the local
Gaussian at the minimum (equation 20).
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel
from epigrad_ros.memory import Memory
from epigrad_ros.memory.descent import derivatives, descend

SCALE = 0.02  # one branch is one basin: with sigmoids this wide, U is close to the Mahalanobis distance (section 2.2)
SMOOTHING = 1e-4  # the variance that the prior adds to each whitened coordinate
USUAL = 3.5  # spreads; an observed deviation beyond this says ever less about the next state
NARROWEST = 0.25  # of the spread at the knots around: where a few runs happen to meet, whitening would blow up
STRIDE = 100.0  # the basin is wide, so a step of the descent needs no bound
DESCENT_STEPS = 1  # in so even a basin, one Newton step ends within a thousandth of a spread of the minimum


def feature_count(columns: int) -> int:
    return 16 * int(np.ceil((4 * columns + 4) / 16))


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
        samples = np.concatenate([ensemble[:, :-1], steps_in, steps_out - steps_in], axis=2)
        spreads = np.sqrt(np.mean(samples**2, axis=0))
        around = np.pad(spreads, ((2, 2), (0, 0)))
        spreads = np.maximum(spreads, NARROWEST * sliding_window_view(around, 5, axis=0).max(axis=2))
        samples /= np.where(spreads > 0, spreads, 1)
        size, features = 3 * columns, feature_count(columns)
        prior = SMOOTHING * count * features * SCALE**2 / (16 * size)
        roots = np.empty((knots - 1, features, features))
        for knot in range(knots - 1):
            memory = Memory(
                seed, features=features, scale=SCALE, prior=prior, centre=np.zeros(size), spread=np.ones(size)
            )
            landscape = memory.learn(samples[:, knot])._landscape
            roots[knot] = landscape.root
        return cls(landscape.weights, roots, spreads, count)

    def gaussian(self, knot: int, known: Array) -> tuple[Array, Array]:
        """The next deviation's mean, and `F` with covariance `FFᵀ`, given the deviation and perhaps the step into it."""
        return _next_gaussian(self.weights, self.roots[knot], self.spreads[knot], self.count, known)

    def roll(self, knot: int, known: Array, count: int, rng: np.random.Generator) -> Array:
        """Deviations from `knot` to the end, one recall after another. An extra first run draws no noise."""
        columns = self.spreads.shape[1] // 3
        runs = np.empty((len(self.roots) + 1 - knot, count + 1, columns))
        given = np.tile(known, (count + 1, 1))
        for index in range(len(runs) - 1):
            spread = self.spreads[knot + index]
            points, factor = _recall(self.weights, self.roots[knot + index], spread, self.count, given)
            points[1:, given.shape[1] :] += rng.standard_normal((count, len(factor))) @ factor.T
            runs[index] = points[:, :columns]
            step = points[:, columns : 2 * columns] + points[:, 2 * columns :]
            runs[index + 1] = runs[index] + step
            given = np.concatenate([runs[index + 1], step], axis=1)
        return runs.transpose(1, 0, 2)

    def usual_part(self, knot: int, known: Array) -> Array:
        """What of an observed deviation, and of the step into it, is like the demonstrations' own."""
        bound = USUAL * self.spreads[knot, : len(known)]
        return known * (bound / np.maximum(np.maximum(np.abs(known), bound), 1e-300)) ** 2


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
def _recall(weights: Array, root: Array, spread: Array, count: int, known: Array) -> tuple[Array, Array]:
    """Complete each row of `known` by descent. Also a factor of the free coordinates' covariance at the first minimum.

    `U` rises by `1 / count` at one standard deviation, so the covariance is `2 H⁻¹ / count`.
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
    descend(weights, root, points, free, box, STRIDE, DESCENT_STEPS)
    factor = np.zeros((len(free), len(free)))
    _inverse_factor(derivatives(weights, root, points[:1], free, np.int64(2))[2][0], factor)
    for i in range(size):
        for row in range(rows):
            points[row, i] *= spread[i]
        for j in range(len(free) if i >= clamped else 0):
            factor[i - clamped, j] *= spread[i] * np.sqrt(2 / count)
    return points, factor


@kernel
def _next_gaussian(weights: Array, root: Array, spread: Array, count: int, known: Array) -> tuple[Array, Array]:
    """The next deviation is the sum of the three parts of a recalled point."""
    points, parts = _recall(weights, root, spread, count, known.reshape(1, len(known)))
    columns = len(spread) // 3
    mean, factor = np.zeros(columns), np.zeros((columns, len(parts)))
    for i in range(len(spread)):
        mean[i % columns] += points[0, i]
        for j in range(len(parts) if i >= len(known) else 0):
            factor[i % columns, j] += parts[i - len(known), j]
    return mean, factor
