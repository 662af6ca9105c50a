"""The size and shape of the local Gaussian (section 3.6.1), calibrated on held-out rows."""

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.memory.descent import MAX_STEPS, descend
from epigrad_ros.memory.landscape import Landscape, affordable_steps, squared_distances
from epigrad_ros.memory.precision import gram_of, root_of

FOLDS = 10
WORK = 4096 * 8 * 256**2  # rows · free coordinates · features², which bounds the calibration to about a second
PROBES = 512  # rows on which the neighbourhood's size is chosen
SAME_PLACE = 0.02  # spreads; ends this close together always count as neighbours
LEAST_VARIANCE = 1e-20
BATCH = 256  # queries weighed at a time


class Spread:
    """How samples scatter around the minima of `U` in the `free` coordinates.

    Each kept row descends in a memory that has not seen it. Its miss has the covariance `noise · (1 + U)`, as in
    equation 6. The noise at a minimum is the likeliest one for the misses of the descents that ended near it.
    """

    def __init__(self, landscape: Landscape, free: Array) -> None:
        self._landscape, self._free = landscape, free
        rows = landscape.rows[: max(WORK // (len(free) * len(landscape.root) ** 2), 2 * FOLDS)]
        with one_thread():
            self._ends, values = self._held_out(rows)
            self._misses = (rows - self._ends)[:, free] / np.sqrt(1 + values)[:, None]
            self._neighbours = self._likeliest_neighbourhood()

    def noise(self, points: Array) -> Array:
        """The aleatoric covariance at each of `points`."""
        noise = np.empty((len(points), len(self._free), len(self._free)))
        for first in range(0, len(points), BATCH):
            batch = points[first : first + BATCH]
            distances = squared_distances(batch, self._ends)
            noise[first : first + BATCH] = self._blend(distances, self._neighbours, *self._shapes(batch))
        return noise

    def _held_out(self, rows: Array) -> tuple[Array, Array]:
        land = self._landscape
        ends, values = rows.copy(), np.empty(len(rows))
        steps = min(MAX_STEPS, affordable_steps(self._free))
        for fold in np.array_split(np.arange(len(rows)), min(FOLDS, len(rows))):
            try:
                root = root_of(land.contents.gram - gram_of(land.weights, rows[fold]), land.contents.prior)
            except np.linalg.LinAlgError:  # unlearning has already taken part of these rows out
                root = land.root
            points = rows[fold]
            values[fold] = descend(land.weights, root, points, self._free, land.reach, land.stride, steps)
            ends[fold] = points
        return ends, values

    def _shapes(self, points: Array) -> tuple[Array, Array]:
        """Equation 20's `H⁻¹` and its inverse, kept positive and no wider than a few times the samples."""
        hessians = self._landscape.derivatives(points, self._free, 2)
        curvatures, axes = np.linalg.eigh(hessians / (self._landscape.values(points)[:, None, None] + 1e-300))
        curvatures, transposed = np.maximum(np.abs(curvatures), 0.25)[:, None], axes.swapaxes(1, 2)
        return (axes / curvatures) @ transposed, (axes * curvatures) @ transposed

    def _blend(self, distances: Array, neighbours: int, shapes: Array, inverses: Array) -> Array:
        """The misses' second moments. Where they are too few to show a shape, the Hessian lends its own."""
        size = len(self._free)
        reach = 1.0001 * np.partition(distances, neighbours - 1, axis=1)[:, neighbours - 1, None] + SAME_PLACE**2
        weights = np.maximum(1 - distances / reach, 0)
        weights /= weights.sum(axis=1, keepdims=True)
        if size <= 8:
            outer = (self._misses[:, :, None] * self._misses[:, None]).reshape(len(self._misses), -1)
            moments = (weights @ outer).reshape(-1, size, size)
        else:
            moments = np.array([(self._misses.T * row) @ self._misses for row in weights])
        sizes = np.maximum(np.einsum("nij,nij->n", inverses, moments) / size, LEAST_VARIANCE)
        lent = (size / (size + 1 / (weights**2).sum(axis=1))) ** 2
        return (1 - lent)[:, None, None] * moments + (lent * sizes)[:, None, None] * shapes

    def _likeliest_neighbourhood(self) -> int:
        count, size = self._misses.shape
        choices = [2**n for n in range(4, 13) if 4 * size <= 2**n < count - 1]
        if not choices:
            return count
        probes = min(count, PROBES, max(PROBES * 64 // size**2, 8))
        distances = squared_distances(self._ends[:probes], self._ends)
        np.fill_diagonal(distances, np.inf)
        shapes, misses = self._shapes(self._ends[:probes]), self._misses[:probes, :, None]
        costs = []
        for neighbours in (*choices, count - 1):
            noise = self._blend(distances, neighbours, *shapes)
            noise += 1e-12 * np.trace(noise, axis1=1, axis2=2)[:, None, None] * np.eye(size)
            costs.append((np.linalg.slogdet(noise)[1] + (misses * np.linalg.solve(noise, misses)).sum((1, 2))).mean())
        return int((*choices, count)[np.argmin(costs)])
