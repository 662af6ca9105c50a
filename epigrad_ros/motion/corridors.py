"""Where each branch runs at each phase: which branch observed states speak for, and whether they are familiar."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel
from epigrad_ros.motion.branches import FINEST, tolerance
from epigrad_ros.motion.demonstrations import align_signs

CELLS = 101
PHASES = np.linspace(0, 1, CELLS)
TAILS = 30.0  # degrees of freedom of Student's t, so that a far state still has a nearest branch
LONGEST_MEMORY = 20.0  # nats: what is past rules a branch out, unless the present state speaks for it alone
APART = 2.0  # standard deviations; branches closer than this are in one place, and share their evidence
RARE = 1e-4  # the chance that a state of a branch is unfamiliar, were its covariance known
SLACK = 0.04  # of the motion's extent: a state this close is familiar; thrice as far with one run shown
MATCHING = 0.015  # of the motion: how well the phases of aligned runs agree
FARTHEST = 1e6  # extents; further is no different, and would overflow


@dataclass(frozen=True)
class Fit:
    """How `n` states lie to each branch.

    `deviations` is (n, branches, d). A score is a log-likelihood, and a distance of 1 is the edge of the familiar.
    """

    deviations: Array
    scores: Array
    distances: Array

    def deficits(self) -> Array:
        """How much each state speaks against each branch, in nats."""
        return self.scores.max(axis=1, keepdims=True) - self.scores


@dataclass(frozen=True)
class Corridors:
    """The mean `paths` (branches, steps, d) and, for each cell of phase, the Gaussians around them."""

    paths: Array
    whiteners: Array  # (cells, branches, d, d), lower triangular
    heights: Array  # (cells, branches): the log-density on the path
    together: Array  # (cells, branches, branches)
    widths: Array  # (cells, branches): the root mean square of the distance from the path
    radii: Array
    slack: float
    extent: float
    poses: bool

    @classmethod
    def of(
        cls, paths: Array, covariances: Array, counts: Array, extent: float, poses: bool, is_aligned: bool
    ) -> "Corridors":
        """`covariances` is (branches, knots, d, d), from `counts` demonstrations of each."""
        means, columns = _at_cells(paths), paths.shape[2]
        floor = tolerance(np.gradient(means, PHASES, axis=0), FINEST * extent, MATCHING if is_aligned else 0.5 / CELLS)
        spreads = _at_cells(covariances)
        whiteners, widths = np.linalg.inv(np.linalg.cholesky(spreads + floor)), np.sqrt(np.einsum("cbii->cb", spreads))
        heights = np.log(np.diagonal(whiteners, axis1=2, axis2=3)).sum(axis=2)
        needed = APART**2 + chdtri(columns, 1e-3) * (1 / counts[:, None] + 1 / counts)
        together = np.empty((CELLS, len(paths), len(paths)), bool)
        for cell, mean in enumerate(means):
            squares = np.sum(((mean - mean[:, None]) @ whiteners[cell].transpose(0, 2, 1)) ** 2, axis=2)
            together[cell] = 2 * squares * squares.T <= needed * (squares + squares.T)
        radii = np.sqrt(chdtri(columns, RARE) * (1 + 6 / (counts + 1)))
        slack = float(SLACK * (1 + 2 / counts.sum()) * extent)
        return cls(paths, np.ascontiguousarray(whiteners), heights, together, widths, radii, slack, extent, poses)

    @cached_property
    def at_cells(self) -> Array:
        """(branches, cells, d)"""
        return _at_cells(self.paths).swapaxes(0, 1)

    def like_paths(self, states: Array) -> Array:
        """A copy of successive `states` (n, d) within reach of the paths, and with their sign of a quaternion."""
        states = np.clip(states, self.paths[0, 0] - FARTHEST * self.extent, self.paths[0, 0] + FARTHEST * self.extent)
        if self.poses:
            shown = self.at_cells[:, :, 3:].reshape(-1, 4) if len(states) == 1 else self.paths[:, 0, 3:]
            align_signs(states[:, 3:], shown[np.abs(shown @ states[0, 3:]).argmax()])
        return np.ascontiguousarray(states)

    def fit(self, phases: Array, states: Array) -> Fit:
        arrays = self.paths, self.whiteners, self.heights, self.together, self.radii
        return Fit(*_fit(*arrays, self.slack, self.extent, self.poses, phases, states))

    def means(self, phase: float) -> Array:
        """The point of each path at `phase`."""
        place = phase * (self.paths.shape[1] - 1)
        step = min(int(place), self.paths.shape[1] - 2)
        before = self.paths[:, step]
        return before + (place - step) * (self.paths[:, step + 1] - before)


def remembered(deficits: Array) -> Array:
    """What a history of `deficits` (n, branches) holds against each branch.

    Successive states repeat one another, so the clearest counts and not their sum. The rate then does not matter.
    """
    return np.minimum(deficits.max(axis=0), LONGEST_MEMORY)


def _at_cells(values: Array) -> Array:
    """`values` (branches, steps, ...) as (cells, branches, ...), along straight lines."""
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(np.linspace(0, 1, values.shape[1]), values.swapaxes(0, 1), k=1)(PHASES)


@inlined
def _deviate(path: Array, phase: float, state: Array, poses: bool, bound: float, deviation: Array) -> None:
    """Write `state` less the path's point. Of a pose's `q` and `−q`, the nearer counts."""
    place = phase * (len(path) - 1)
    step = min(int(place), len(path) - 2)
    agreement = 0.0
    for i in range(len(state)):
        deviation[i] = path[step, i] + (place - step) * (path[step + 1, i] - path[step, i])
        agreement += deviation[i] * state[i] if poses and i >= 3 else 0.0
    for i in range(len(state)):
        value = -state[i] if i >= 3 and agreement < 0 else state[i]
        deviation[i] = min(max(value - deviation[i], -bound), bound)


@inlined
def _squares(whitener: Array, deviation: Array) -> tuple[float, float]:
    """The squared length of `deviation`, whitened and plain."""
    whitened = plain = 0.0
    for i in range(len(deviation)):
        total = 0.0
        for j in range(i + 1):
            total += whitener[i, j] * deviation[j]
        whitened += total * total
        plain += deviation[i] * deviation[i]
    return whitened, plain


@kernel
def _fit(
    paths: Array,
    whiteners: Array,
    heights: Array,
    together: Array,
    radii: Array,
    slack: float,
    extent: float,
    poses: bool,
    phases: Array,
    states: Array,
) -> tuple[Array, Array, Array]:
    (count, columns), branches = states.shape, len(paths)
    deviations, own = np.empty((count, branches, columns)), np.empty(branches)
    scores, distances = np.empty((count, branches)), np.empty((count, branches))
    for row in range(count):
        cell = int(phases[row] * (CELLS - 1) + 0.5)
        for branch in range(branches):
            _deviate(paths[branch], phases[row], states[row], poses, FARTHEST * extent, deviations[row, branch])
            whitened, plain = _squares(whiteners[cell, branch], deviations[row, branch])
            own[branch] = heights[cell, branch] - (TAILS + columns) / 2 * np.log1p(whitened / TAILS)
            beyond_slack = 1 - slack / max(np.sqrt(plain), slack)
            distances[row, branch] = beyond_slack * np.sqrt(whitened) / radii[branch]
        for branch in range(branches):
            scores[row, branch] = own[branch]
            for other in range(branches):
                if together[cell, branch, other]:
                    scores[row, branch] = max(scores[row, branch], own[other])
    return deviations, scores, distances
