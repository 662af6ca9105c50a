"""Find the branches: groups of demonstrations that an empty gap parts at some time in the motion.

The motion is cut into short windows. The clearest gap in any of them splits the demonstrations, and each group is
then searched again. So two runs share a branch only if they stay together throughout, whatever crosses or merges.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

WINDOWS = 24
WIDEST_SPLIT = 12  # groups tried in one window; more are found in the next round
REPRESENTATIVES = 128  # clustering takes quadratic time, so further demonstrations follow their nearest
MIN_GAP = 4.2  # standard deviations between two means; halves of one even spread are 3.5 apart
CHANCE = 1e-3  # that the means of two groups from one branch lie further apart than is allowed for
FINEST = 0.002  # of the motion's extent: smaller differences are sensor noise
USUAL_NOISE = 0.02  # of the extent: how much runs are taken to differ until they show it themselves
TIMING = 0.01  # of the duration: runs are taken to lead or lag by at least this
USUAL_TIMING = 0.04
ENOUGH = 8  # degrees of freedom that a guess is worth, such as the noise of the group that a group came from
WIDER = 4.0  # that noise may hold a split not yet found, so it counts as at most this many times a group's own
CLUMPING = 100.0  # a few points clump by luck: the gap needed grows by this to the power of 1 / degrees of freedom


@dataclass(frozen=True)
class Split:
    """A label for each run, how many times wider than needed the narrowest gap is, and the covariance within."""

    labels: Array
    margin: float
    noise: Array


def extent_of(runs: Array) -> float:
    """The range of the column that moves most, or a size above rounding if none moves."""
    return float(max(np.ptp(runs, axis=(0, 1)).max(), 1e-9 * np.abs(runs).max(), 1e-30))


def tolerance(velocities: Array, noise: float, timing: float) -> Array:
    """The covariance of `noise` in every direction and of an error of `timing` along `velocities` (..., d)."""
    return noise**2 * np.eye(velocities.shape[-1]) + timing**2 * velocities[..., :, None] * velocities[..., None, :]


def find_branches(runs: Array, most: int) -> list[Array]:
    """The indices of the `runs` (N, steps, d) on each branch, commonest first."""
    scaled = (runs - runs[0, 0]) / extent_of(runs)
    windows = np.array_split(np.arange(runs.shape[1]), min(WINDOWS, runs.shape[1]))
    points = np.array([scaled[:, window].mean(axis=1) for window in windows])
    pending: list[tuple[Array, list[Array] | None]] = [(np.arange(len(runs)), None)]
    branches = []
    while pending:
        members, inherited = pending.pop()
        splits = _splits(points[:, members], inherited) if len(members) > 1 else []
        best = max(splits, key=lambda split: split.margin, default=None)
        if best is None or best.margin < 1:
            branches.append(members)
            continue
        noises = [split.noise for split in splits]
        pending += [(members[best.labels == label], noises) for label in range(best.labels.max() + 1)]
        if len(pending) + len(branches) > most:
            raise EpigradError(
                f"the demonstrations take more than {most} different ways; teach them as several motions"
            )
    return sorted(branches, key=lambda members: (-len(members), members[0]))


def _splits(points: Array, inherited: list[Array] | None) -> list[Split]:
    """The best split of each window of `points` (windows, N, d)."""
    velocities = np.gradient(points.mean(axis=1), 1 / len(points), axis=0)
    floors, usual = tolerance(velocities, FINEST, TIMING), tolerance(velocities, USUAL_NOISE, USUAL_TIMING)
    return [
        _Window(rows, floors[index], usual[index], None if inherited is None else inherited[index]).split()
        for index, rows in enumerate(points)
    ]


@dataclass(frozen=True)
class _Window:
    """A group's states in one window, and the least, the usual and the parent group's covariance there."""

    points: Array
    floor: Array
    usual: Array
    inherited: Array | None

    def split(self) -> Split:
        """The split with the widest margin, or none."""
        best = Split(np.zeros(len(self.points), int), 0.0, self._noise(self.points - self.points.mean(axis=0), 1)[0])
        for view in self._views():
            for split in map(self._judge, _partitions(view)):
                best = split if split.margin > max(best.margin, 1) else best
        return best

    def _views(self) -> Iterator[Array]:
        """The points with differences in timing played down, and then the one column that looks most divided."""
        yield np.linalg.solve(np.linalg.cholesky(self.usual), self.points.T).T
        count, columns = self.points.shape
        if columns > 1:
            below = np.arange(1, count)[:, None]
            gaps = np.diff(np.sort(self.points, axis=0), axis=0) * np.sqrt(below * (count - below))
            yield self.points[:, [np.argmax(gaps.max(axis=0) / (self.points.std(axis=0) + FINEST))]]

    def _noise(self, residuals: Array, groups: int) -> tuple[Array, float]:
        """The covariance within groups, and the degrees of freedom behind it."""
        freedom, columns = len(residuals) - groups, residuals.shape[1]
        scatter = residuals.T @ residuals
        # A few runs do not show how the columns are correlated, or that one is quiet.
        trust = freedom / (freedom + columns)
        scatter = trust * scatter + (1 - trust) * np.diag(np.diag(scatter))
        scatter += np.eye(columns) * np.trace(scatter) / columns * 2 * ENOUGH / ((ENOUGH + freedom) * max(freedom, 1))
        weight = 2 / (2 + freedom)
        own = (scatter + weight * self.usual) / (freedom + weight)
        if self.inherited is None:
            return own, freedom
        prior = self.inherited * min(1, WIDER * np.trace(own) / np.trace(self.inherited))
        return (scatter + ENOUGH * prior) / (freedom + ENOUGH), freedom + ENOUGH / 2

    def _judge(self, labels: Array) -> Split:
        """Compare the distance between each two means with what one branch could show by chance."""
        sizes, columns = np.bincount(labels), self.points.shape[1]
        means = (labels == np.arange(len(sizes))[:, None]) @ self.points / sizes[:, None]
        noise, freedom = self._noise(self.points - means[labels], len(sizes))
        whitened = np.linalg.solve(np.linalg.cholesky(noise + self.floor), means.T).T
        distances = np.sum((whitened[:, None] - whitened) ** 2, axis=2)
        np.fill_diagonal(distances, np.inf)
        chance = columns * fdtri(columns, freedom + 2 * ENOUGH, 1 - CHANCE) * (1 / sizes[:, None] + 1 / sizes)
        gap = MIN_GAP * CLUMPING ** (1 / (freedom + ENOUGH))
        return Split(labels, float(np.min(distances / (gap**2 + chance))), noise)


def _partitions(points: Array) -> Iterator[Array]:
    """Labels for two groups, then three and so on, from Ward's hierarchy."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist

    chosen, nearest = _representatives(points)
    joins = linkage(pdist(points[chosen]), "ward")[:, :2].astype(int).tolist()
    leaves, labels = [[leaf] for leaf in range(len(chosen))], np.zeros(len(chosen), int)
    for left, right in joins:
        leaves.append(leaves[left] + leaves[right])
    for label, (_, right) in enumerate(joins[:-WIDEST_SPLIT:-1], 1):  # SciPy's own cuts take twenty times as long
        labels[leaves[right]] = label
        if np.bincount(labels[nearest], minlength=label + 1).all():
            yield labels[nearest]


def _representatives(points: Array) -> tuple[Array, Array]:
    """Which points stand for all, and the nearest of them to each. The most remote are in, for rare branches."""
    from scipy.spatial.distance import cdist

    if len(points) <= REPRESENTATIVES:
        return np.arange(len(points)), np.arange(len(points))
    chosen = np.linspace(0, len(points) - 1, REPRESENTATIVES - WIDEST_SPLIT).astype(int).tolist()
    distances = cdist(points, points[chosen]).min(axis=1)
    for _ in range(WIDEST_SPLIT):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.array(chosen), cdist(points, points[chosen]).argmin(axis=1)
