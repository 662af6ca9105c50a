"""How the path and the choice of a branch depend on where a run starts, passes and ends.

A branch's memory stores the features `φ` of its demonstrations' waypoints, and reads the path out of them: `φᵀSΦᵀY`,
with `S` of equation 4. The scale of the sigmoids and the prior are those under which held-out runs are likeliest.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from epigrad_ros.checks import Array
from epigrad_ros.memory.projection import draw_weights, features_of
from epigrad_ros.motion.branches import FINEST, extent_of
from epigrad_ros.motion.local import LocalMemories
from epigrad_ros.motion.variation import ensemble_of
from epigrad_ros.motion.waypoints import deformed

FEATURES = 512
SCALES = (0.001, 0.25, 0.5, 1.0, 2.0, 4.0)  # with the first, the features are linear
PRIORS = np.logspace(1, -9, 21)  # α, over the largest eigenvalue of ΦᵀΦ; under the first, nothing is learned
DOUBT = 3.0  # nats by which held-out runs must speak for a choice, against the simplest one
OUTPUTS = 16  # principal components of the paths by which a choice is scored
MOST_RUNS = 512  # that a memory is fitted to
REACH = 1.5  # times the widest gap from a shown waypoint to its nearest neighbour: so far from one is familiar
WIDTHS = 2.0 ** np.arange(7)  # in halves of the corridors' slack: of the kernels that weigh the branches
SCORED_RUNS = 128
LEAST_KERNEL = 50.0  # nats below the nearest run's, where a kernel no longer counts
FARTHEST = 3.0  # kernel widths; a goal further from all that were shown weighs the branches as if it were this far


@dataclass(frozen=True)
class GoalMemory:
    """Of one branch, for one choice of waypoints.

    `shown` (N, k) are the values of its runs there, and `reach` is how far from one of them the memory is trusted.
    `variation` is what the waypoints leave open, at most `widest` from the recalled path.
    """

    shown: Array
    reach: float
    scale: float
    weights: Array
    readout: Array
    variation: LocalMemories
    widest: float

    @classmethod
    def of(cls, runs: Array, knots: Array, given: Array, seed: int) -> "GoalMemory":
        """From `runs` (N, knots, d), whose waypoints are the values at `knots` (c,) that are `given` (c, d)."""
        runs, path = runs[:: -(-len(runs) // MOST_RUNS)], runs.mean(axis=0)
        shown = runs[:, knots][:, given]
        shapes = (deformed(runs, path, knots, np.where(given, path[knots], np.nan)) - path).reshape(len(runs), -1)
        width, finest = np.sqrt(shown.var(axis=0).sum()), FINEST * extent_of(runs)
        spread = np.full(shown.shape[1], width + finest)
        weights = [draw_weights(FEATURES, shown.mean(axis=0), spread, scale, scale, seed) for scale in SCALES]
        features = [features_of(each, np.ascontiguousarray(shown)) for each in weights]
        choice, readout, misses = _likeliest(features, shapes, learns=len(runs) > 3 and width > finest)
        misses = (misses - misses.mean(axis=0)).reshape(runs.shape)[: len(runs) * (len(runs) > 1)]
        variation = LocalMemories.of(ensemble_of(path, misses, misses, np.random.default_rng(seed)))
        reach = REACH * KDTree(shown).query(shown, 2)[0][:, 1].max() if len(runs) > 1 else 0.0
        widest = float(np.linalg.norm(misses, axis=2).max(initial=0))
        return cls(shown, float(reach), SCALES[choice], weights[choice], readout, variation, widest)

    @property
    def is_curved(self) -> bool:
        return self.scale > SCALES[0]

    def recall(self, values: Array) -> tuple[Array, Array]:
        """For rows of `values` (n, k): the deviations (n, knots, d) from the mean path that a deformation to those
        waypoints leaves out, and the distance (n,) beyond the reach. From there on the memory gives the same answer."""
        trusted, beyond = _within(self.reach, self.shown, values)
        deviations = features_of(self.weights, trusted) @ self.readout[:-1] + self.readout[-1]
        return deviations.reshape(len(values), *self.variation.varies.shape), beyond

    def drawn(self, count: int, rng: np.random.Generator) -> Array:
        """(count, k): waypoints like those shown, each between one and its nearest neighbour."""
        own, nearest = self.shown[KDTree(self.shown).query(rng.choice(self.shown, count), 2)[1].T]
        return own + rng.random((count, 1)) / 2 * (nearest - own)


def _likeliest(features: list[Array], shapes: Array, learns: bool) -> tuple[int, Array, Array]:
    """Of several `features` (N, K): the one that predicts `shapes` (N, m) best, its readout (K + 1, m) with the
    intercept last, and the misses (N, m) with each run left out. These come in closed form, from the leverages."""
    count, centred = len(shapes), shapes - shapes.mean(axis=0)
    squares, directions = (part[..., -OUTPUTS:] for part in np.linalg.eigh(centred @ centred.T))
    outputs, best = directions * np.sqrt(np.maximum(squares, 0)), (np.inf, 0, np.eye(count), np.eye(count))
    for choice, each in enumerate(features):
        values, vectors = np.linalg.eigh(_gram(each))
        for prior in PRIORS * max(values[-1], 1e-300) if learns else [np.inf]:
            kept = values / (values + prior)
            free = np.maximum(1 - 1 / count - vectors**2 @ kept, 1e-12)
            errors = np.sum((outputs - vectors @ (kept[:, None] * (vectors.T @ outputs))) ** 2, axis=1) / free
            cost = count * np.log(errors.mean() + 1e-300) - np.log(free).sum() + 2 * DOUBT * (choice > 0)
            if cost < best[0]:
                best = cost, choice, vectors / np.sqrt(values.clip(0) + prior), free
    _, choice, root, free = best
    duals, means = root @ (root.T @ centred), features[choice].mean(axis=0)
    readout = (features[choice] - means).T @ duals
    misses = (centred - (features[choice] - means) @ readout) / free[:, None]
    return choice, np.vstack([readout, shapes.mean(axis=0) - means @ readout]), misses


def _gram(features: Array) -> Array:
    centred = features - features.mean(axis=0)
    return centred @ centred.T


def _within(reach: float, shown: Array, values: Array) -> tuple[Array, Array]:
    """`values` (n, k), each drawn to within `reach` of the nearest of `shown` (N, k), and how far that moved it."""
    distances = cdist(values, shown)
    nearest, beyond = shown[distances.argmin(axis=1)], np.maximum(distances.min(axis=1) - reach, 0)
    return nearest + (values - nearest) * ((reach + 1e-300) / (reach + beyond + 1e-300))[:, None], beyond


def evidence(offsets: list[Array], slack: float) -> Array:
    """(branches,): the nats against each branch, from the `offsets` (runs, k) of its runs from the waypoints.

    It is a density of kernels, as wide as best tells the branch of a held-out run. If none helps, there is no evidence.
    """
    sizes, points = np.array([len(own) for own in offsets]), np.vstack(offsets)
    labels, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    scored = np.flatnonzero(sizes[labels] > 1)[:: -(-len(points) // SCORED_RUNS)]
    squares, width = cdist(points[scored], points, "sqeuclidean"), slack / 2
    squares[np.arange(len(scored)), scored] = np.inf
    if len(scored):
        is_own, widths = labels[scored, None] == labels, width * WIDTHS
        squares -= squares.min(axis=1, keepdims=True)
        # Single precision is several times faster, as long as nothing underflows.
        exponents = np.minimum(squares / (2 * width**2), 1e30).astype(np.float32)
        kernels = (np.exp(np.maximum(exponents * -(float(each) ** -2), -LEAST_KERNEL)) for each in WIDTHS)
        scores = np.array([np.log(1e-3 + (each * is_own).sum(axis=1) / each.sum(axis=1)).sum() for each in kernels])
        by_shares = np.log(1e-3 + (sizes[labels[scored]] - 1) / (len(points) - 1)).sum()
        if scores.max() < by_shares + min(DOUBT, -by_shares / 2):
            return np.zeros(len(sizes))
        width = widths[scores.argmax()]
    query = _within(FARTHEST * width, points, np.zeros((1, points.shape[1])))[0]
    logs = -cdist(query, points, "sqeuclidean")[0] / (2 * width**2)
    return np.log(sizes) - np.logaddexp.reduceat(logs, starts)
