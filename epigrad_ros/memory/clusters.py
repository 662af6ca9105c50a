"""The samples as a mixture of Gaussians (section 4.3), with the weights that `U`'s curvature cannot give."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.memory.descent import descend
from epigrad_ros.memory.landscape import Landscape, squared_distances
from epigrad_ros.memory.precision import root_of
from epigrad_ros.memory.tuning import principal_axes

MAX_CLUSTERS = 64
STARTS = 512
WORK = STARTS * 24**2  # starts · columns²: fewer start where each descent costs more
SHARPENINGS = (1.0, 1e-2)  # of the prior: close clusters share one minimum until the smoothing is lowered
DIMENSIONS = 6  # the count is judged along this many axes; in more, covariances cost more than clusters gain
FLOOR = 1e-7  # added to each whitened variance, so that a flat cluster has a density
SHORTLIST = 8  # pairs whose merging is weighed row by row
EXTRA_MERGES = 3  # merges tried past the best one


@dataclass(frozen=True)
class Clusters:
    """`means` `(c, d)`, `covariances` `(c, d, d)` and `weights` `(c,)`, which sum to 1. The heaviest comes first."""

    means: Array
    covariances: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.weights)


def clusters_of(landscape: Landscape) -> Clusters:
    """Each basin of `U` proposes a cluster. Neighbours merge while the BIC gains, and EM settles the overlaps."""
    rows, tuning = landscape.rows, landscape.tuning
    if not landscape.contents.digest.count:
        return Clusters(rows[:0], np.empty((0, rows.shape[1], rows.shape[1])), np.empty(0))
    with one_thread():
        ends = _ends(landscape)
        axes = principal_axes(rows)
        if len(axes) > DIMENSIONS:
            axes = principal_axes(ends.reshape(-1, rows.shape[1]))[:DIMENSIONS]
        flat = rows @ (axes / np.linalg.norm(axes, axis=1, keepdims=True)).T
        shares = _likeliest_shares(flat, _basins(rows, ends)) if len(axes) else np.ones((len(rows), 1))
        weights, means, covariances = _moments(rows, shares[:, np.argsort(-shares.sum(axis=0))])
    return Clusters(tuning.restore(means), covariances * np.outer(tuning.spread, tuning.spread), weights)


def _ends(landscape: Landscape) -> Array:
    """Where the first kept rows descend to, at each sharpening."""
    contents, free = landscape.contents, np.arange(landscape.rows.shape[1])
    starts = min(max(WORK // len(free) ** 2, STARTS // 8), STARTS)
    ends = np.array([landscape.rows[:starts] for _ in SHARPENINGS])
    for points, sharpening in zip(ends, SHARPENINGS, strict=True):
        root = root_of(contents.gram, max(contents.prior * sharpening, 1e-12 * np.trace(contents.gram)))
        descend(landscape.weights, root, points, free, landscape.reach, landscape.stride, 30)
    return ends


def _basins(rows: Array, ends: Array) -> Array:
    """For each row, 1 in the column of its basin. Starts share a basin if they end together at every sharpening."""
    ends = np.hstack(list(ends))
    labels = (squared_distances(ends, ends) < 0.03**2).argmax(axis=1)
    names, counts = np.unique(labels, return_counts=True)
    largest = names[np.argsort(-counts)[:MAX_CLUSTERS]]
    members = np.flatnonzero(np.isin(labels, largest))
    shares = labels[members[squared_distances(rows, rows[members]).argmin(axis=1)], None] == largest
    return shares[:, shares.any(axis=0)].astype(float)


def _likeliest_shares(rows: Array, shares: Array) -> Array:
    """How far each row belongs to each cluster, for the count with the best BIC."""
    least = max(2 * rows.shape[1] + 1, len(rows) // 400)  # rows in a cluster; fewer can line up by chance
    best, lowest, worse = np.ones((len(rows), 1)), np.inf, 0
    while worse < EXTRA_MERGES:
        if shares.shape[1] == 1 or shares.sum(axis=0).min() >= least:
            mixture = _settled(rows, shares, 1e-3)
            shares, cost = mixture.predict_proba(rows), mixture.bic(rows)
            worse += 1
            if cost < lowest and shares.sum(axis=0).min() >= min(least, len(rows)) - 0.5:
                best, lowest, worse = shares, cost, 0
        if shares.shape[1] == 1:
            break
        shares = _merge_one_pair(rows, shares, least)
    return best if best.shape[1] == 1 else _settled(rows, best, 1e-5).predict_proba(rows)


def _moments(rows: Array, shares: Array) -> tuple[Array, Array, Array]:
    counts = shares.sum(axis=0) + 1e-12
    means = shares.T @ rows / counts[:, None]
    scatters = [((rows - mean).T * share) @ (rows - mean) for mean, share in zip(means, shares.T, strict=True)]
    return counts / counts.sum(), means, np.array(scatters) / counts[:, None, None] + FLOOR * np.eye(rows.shape[1])


def _settled(rows: Array, shares: Array, tolerance: float) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    weights, means, covariances = _moments(rows, shares)
    precisions = np.linalg.inv(covariances)
    mixture = GaussianMixture(
        len(weights),
        tol=tolerance,
        reg_covar=FLOOR,
        init_params="random_from_data",
        weights_init=weights,
        means_init=means,
        precisions_init=(precisions + precisions.swapaxes(1, 2)) / 2,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return mixture.fit(rows)


def _merge_one_pair(rows: Array, shares: Array, least: int) -> Array:
    """Join the two clusters that one Gaussian describes best (Runnalls, 2007), starting with any that is too small."""
    weights, means, covariances = _moments(rows, shares)
    first, second = np.triu_indices(len(weights), 1)
    left, right, gap = weights[first, None, None], weights[second, None, None], means[first] - means[second]
    joined = (left * covariances[first] + right * covariances[second]) / (left + right)
    joined += left * right / (left + right) ** 2 * gap[:, :, None] * gap[:, None]
    own = weights * np.linalg.slogdet(covariances)[1]
    costs = (left + right).ravel() * np.linalg.slogdet(joined)[1] - own[first] - own[second]
    if weights.min() * len(rows) < least:
        costs[(first != weights.argmin()) & (second != weights.argmin())] = np.inf
    pairs = np.argsort(costs)[:SHORTLIST]  # that bound treats a pair as apart: credit the few best with their overlap
    one, other = shares[:, first[pairs]], shares[:, second[pairs]]
    apart = _mixing(one.mean(axis=0), other.mean(axis=0)) - _mixing(one, other).mean(axis=0)
    pair = pairs[np.argmin(costs[pairs] / 2 - apart)]
    merged = shares.copy()
    merged[:, first[pair]] += merged[:, second[pair]]
    return np.delete(merged, second[pair], axis=1)


def _mixing(one: Array, other: Array) -> Array:
    """The entropy that is lost when two shares are joined."""
    from scipy.special import entr

    return entr(one) + entr(other) - entr(one + other)
