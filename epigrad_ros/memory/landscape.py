"""`U` of a memory's contents, in whitened units: where it is low, and which minima a descent finds."""

from functools import cached_property

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.memory.contents import KEPT, Contents
from epigrad_ros.memory.descent import MAX_STEPS, derivatives, descend
from epigrad_ros.memory.feature_memory import FeatureMemory
from epigrad_ros.memory.precision import left_out, root_of

MARGIN = 1.0  # spreads around the samples' box; beyond, nothing is familiar and the sigmoids have too little slope
ROAM = 3.0  # spreads around the box that a descent may use to extrapolate
STRIDE = 0.5  # the longest step, in spreads, at the smoothest scales; it grows as distances do with the columns
MOST_FAMILIAR = 100.0  # `U` is at most 1 at a stored sample, and in units of the noise's variance (equation 6)
RIPPLE = 1.25  # two minima with no ridge this much higher between them are one answer
WIDE_PRIOR = 1e-4  # for each sample; above it, single precision changes `U` by under 0.01%, and halves the time
EDGE_ROWS = 2048
FAR = 1e6  # spreads; further is no different, and would overflow when squared


class Landscape:
    """Immutable. What is derived from the contents is worked out on first use."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.tuning = contents.tuning
        self.weights = contents.tuning.weights
        self.stride = STRIDE * max(1.0, len(self.tuning.centre) / 4) ** 0.5 / max(1.0, self.tuning.scale / 2)
        box, outward = self.tuning.whiten(contents.digest.box), np.array([[-1.0], [1.0]])
        self.near, self.reach = box + MARGIN * outward, box + ROAM * outward

    @cached_property
    def root(self) -> Array:
        with one_thread():
            return root_of(self.contents.gram, self.contents.prior)

    @cached_property
    def rows(self) -> Array:
        """The kept rows, in a random order that does not depend on the order they came in."""
        rows = self.contents.digest.rows
        return self.tuning.whiten(np.random.default_rng(0).permutation(rows[np.lexsort(rows.T)]))

    @cached_property
    def edge(self) -> float:
        """The `U` up to which a point is familiar: a little above that of 99% of new samples.

        The bound from the 90th percentile keeps strays from lifting it.
        """
        if not self.contents.digest.count:
            return 0.0
        most, nearly_all = np.quantile(left_out(self.values(self.rows[:EDGE_ROWS])), (0.9, 0.99))
        return float(min(1.25 * nearly_all, 10 * most, MOST_FAMILIAR, self.contents.edge_limit))

    @cached_property
    def lowest(self) -> float:
        """The least `U` anywhere."""
        if not self.contents.digest.count:
            return 0.0
        starts = self.rows[np.argsort(self.values(self.rows))[:16]]
        return float(self.descend(starts, np.arange(starts.shape[1]), self.reach).min())

    def values(self, points: Array) -> Array:
        if len(points) > KEPT and self.contents.prior > WIDE_PRIOR * self.contents.digest.count:
            single = FeatureMemory(self.weights.astype(np.float32), self.root.astype(np.float32))
            shrinking = np.maximum(np.abs(points).max(axis=1, keepdims=True) / FAR, 1)
            return single.uncertainty((points / shrinking).astype(np.float32))
        if len(points) > 16:
            return FeatureMemory(self.weights, self.root).uncertainty(points)
        return self.derivatives(points, np.empty(0, np.int64), 0)

    def derivatives(self, points: Array, free: Array, order: int) -> Array:
        return derivatives(self.weights, self.root, points, free, order)[order]

    def familiar(self, points: Array, values: Array) -> Array:
        return (values <= self.edge) & self.nearby(points)

    def nearby(self, points: Array) -> Array:
        return ((points >= self.near[0]) & (points <= self.near[1])).all(axis=1)

    def descend(self, points: Array, free: Array, box: Array, steps: int = MAX_STEPS) -> Array:
        """Move `points` to their minima, in place, and return `U` there."""
        return descend(self.weights, self.root, points, free, box, self.stride, min(steps, affordable_steps(free)))

    def distances(self, points: Array, columns: Array, rows: int) -> Array:
        """Squared distances in `columns` from each of `points` to the first `rows` kept rows."""
        return squared_distances(points[:, columns], self.rows[:rows, columns])

    def from_rows(self, points: Array, rows: Array, free: Array, box: Array) -> tuple[Array, Array]:
        """The minima, and `U` there, that `points` reach when their free coordinates start at those of kept `rows`."""
        ends = points.copy()
        ends[:, free] = np.clip(self.rows[rows][:, free], box[0, free], box[1, free])
        return ends, self.descend(ends, free, box)

    def basins(self, ends: Array, values: Array) -> tuple[Array, Array]:
        """The indices of the distinct minima among `ends`, lowest first, and to which of them each end belongs."""
        leaders: list[int] = []
        labels = np.full(len(ends), -1)
        shares = np.linspace(0, 1, 9)[1:-1, None, None]
        for index in np.argsort(values, kind="stable"):
            if labels[index] >= 0:
                continue
            label = len(leaders)
            if leaders:
                nearest = np.argsort(((ends[leaders] - ends[index]) ** 2).sum(axis=1))[:4]
                between = shares * ends[leaders][nearest] + (1 - shares) * ends[index]
                ridges = self.values(between.reshape(-1, ends.shape[1])).reshape(len(shares), -1).max(axis=0)
                label = nearest[ridges.argmin()] if ridges.min() <= RIPPLE * values[index] else label
            if label == len(leaders):
                leaders.append(index)
            labels[(labels < 0) & (np.abs(ends - ends[index]).max(axis=1) < 1e-3)] = label
        return np.array(leaders, dtype=int), labels


def affordable_steps(free: Array) -> int:
    """A step's cost grows with the cube of the free coordinates, so a descent in hundreds of them gets few."""
    return max(MAX_STEPS * 128**2 // max(len(free), 1) ** 2, 20)


def squared_distances(left: Array, right: Array) -> Array:
    from scipy.spatial.distance import cdist

    if not left.shape[1]:
        return np.zeros((len(left), len(right)))
    return cdist(np.clip(left, -FAR, FAR), np.clip(right, -FAR, FAR), "sqeuclidean")
