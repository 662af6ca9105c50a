"""Fit a URDF's chain to samples that any sensor took of any marker, and find what is grossly wrong in it."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.calibration.neighbours import varied_rows
from epigrad_ros.arm.calibration.refinement import UNDETERMINED, Calibration, Fold, lengths
from epigrad_ros.arm.kinematics.chain import Chain, linearised
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.urdf.layout import Layout
from epigrad_ros.arm.urdf.origin_fit import (
    FREE,
    HELD,
    MAX_STEPS,
    USUAL,
    ZERO,
    Linearised,
    OriginFit,
    chain_parameters_of,
    displaced,
    fit_origins,
    groups_of,
    offsets_between,
    origin_jacobians,
    root_in,
)
from epigrad_ros.checks import Array

ROWS = 60  # on which the search compares its starts
LOOSE_ROWS = 1_000  # that place the sensor and the marker before all rows are fitted
QUICK_STEPS = 15
CLOSE = np.array([0.01, 0.03])  # share of the arm's length, and radians, within which nothing is grossly wrong
NEAR = np.array([0.005, 0.01])  # m and rad; no sensor or marker comes this close to a link's frame by chance
CLEARLY = 0.7  # of the misfit, to which an edit must cut it
PROBES = 40
LEEWAY = 10.0  # usual errors by which links may move again, once sag and gear errors take over what they stood in for
MOST_FOLDS = 30


@dataclass(frozen=True)
class Nominal:
    """The `layout` of a URDF, and the `chain` to which samples are compared: its own, or one from sockets."""

    layout: Layout
    chain: Chain

    @property
    def length(self) -> float:
        """Of all links but the first (m)."""
        return max(float(np.linalg.norm(self.chain.links[1:, :3, 3], axis=1).sum()), 0.01)

    def fit(self, samples: Samples, start: Chain) -> OriginFit:
        """The first link takes up the sensor's pose, and the last the marker's.

        Poses are often given in the root link already, and a marker is often on the tool's axis. What turns out to be
        that close to the URDF is then put under its prior, which spares few samples from finding it anew.
        """
        found, groups = self.loose_fit(samples.thinned(LOOSE_ROWS), start, MAX_STEPS), _loose_groups(start, samples)
        near = (np.abs(offsets_between(self.chain, found.chain)).reshape(-1, 2, 3) < NEAR[:, None]).reshape(-1, 6)
        near[0] = near[0].all()
        groups = np.where(near.ravel() & (groups == FREE), groups_of(start), groups)
        return fit_origins(self.chain, found.chain, groups, functools.partial(_linearised, samples))

    def loose_fit(self, samples: Samples, start: Chain, steps: int, rigid: bool = False) -> OriginFit:
        """With no prior on the two ends. If `rigid`, nothing else changes."""
        groups = _loose_groups(start, samples)
        groups = np.where(rigid & (groups < FREE), HELD, groups)
        return fit_origins(self.chain, start, groups, functools.partial(_linearised, samples), steps)

    def calibration(self, kinematics: Kinematics, samples: Samples) -> Calibration:
        """What `refine_links` gives, under the URDF's prior."""
        found = self.fit(samples, kinematics.chain)
        mapping = chain_parameters_of(found.chain, self.layout.draws(PROBES))
        variances = mapping**2 @ (found.variances + (LEEWAY * USUAL[groups_of(found.chain)]) ** 2)
        fitted = replace(kinematics, chain=found.chain, link_variances=variances)
        count = len(samples)
        edges = np.linspace(0, count, 1 + (count if count <= MOST_FOLDS else 10)).astype(int)
        folds = []
        for rows in map(slice, edges[:-1], edges[1:]):
            errors, covariance = found.without(rows)
            folds.append(Fold(rows, errors, replace(fitted, root=root_in(mapping, covariance + found.doubt))))
        cap = UNDETERMINED * lengths(np.vstack([fold.errors[fold.rows] for fold in folds]))[:, 0].mean()
        return Calibration(replace(fitted, root=root_in(mapping, found.covariance + found.doubt)), folds, cap)

    def search(self, samples: Samples, hint: Chain | None = None) -> tuple[Chain, float]:
        """The best chain that was found, and its misfit, which is below 1 if it is close."""
        some, third = samples[varied_rows(samples.joints, ROWS)], max(len(samples) // 3, 6)

        def tried(chain: Chain) -> tuple[float, Chain]:
            found = self.loose_fit(some, chain, QUICK_STEPS)
            return self._misfit(found.problem.errors), found.chain

        def starts() -> Iterator[Chain]:
            yield from [hint] if hint is not None and len(hint) == len(self.chain) else []
            # The sensor may have been moved meanwhile.
            yield from (aligned(self.chain, part.thinned(ROWS)) for part in (some, samples[-third:], samples[:third]))

        best = np.inf, self.chain
        for start in starts():
            if (best := min(best, tried(start), key=lambda each: each[0]))[0] < 1:
                return best[1], best[0]
        chain, edits = self.chain, len(self.chain) if some.outputs * len(some) > 2 * self.chain.parameters else 0
        for _ in range(edits):
            rough = sorted((aligned(each, some) for each in _edits(chain)), key=lambda each: self._rough(each, some))
            trial, edited = min(((tried(each), each) for each in rough[:6]), key=lambda each: each[0][0])
            chain = edited if trial[0] < best[0] else rough[0]
            if trial[0] < CLEARLY * best[0]:
                best = trial
            if best[0] < 1:
                break
        return best[1], best[0]

    def _rough(self, chain: Chain, samples: Samples) -> float:
        return self._misfit(_linearised(samples, chain).errors)

    def _misfit(self, errors: Array) -> float:
        sizes = np.median(lengths(errors), axis=0)
        return float((sizes / (CLOSE * [self.length, 1])[: len(sizes)]).max())


def _loose_groups(chain: Chain, samples: Samples) -> Array:
    return groups_of(chain, FREE, (FREE, FREE if samples.outputs > 3 else HELD))


def _linearised(samples: Samples, chain: Chain) -> Linearised:
    errors, joints = np.empty((len(samples), samples.outputs)), np.ascontiguousarray(samples.joints)
    linearised(chain.table, joints, samples.measured, errors, np.empty((0, 0, 0)))
    return Linearised(errors, origin_jacobians(chain, joints)[:, : samples.outputs])


def _edits(chain: Chain) -> Iterator[Chain]:
    """A joint may count the other way, or from a zero that is some quarter turns off."""
    zeros = np.flatnonzero(groups_of(chain) == ZERO)
    for axis in range(len(chain)):
        yield replace(chain, drive=chain.drive * np.where(np.arange(len(chain)) == axis, -1.0, 1.0)[:, None] + 0.0)
        for quarters in (-1, 1, 1.999) if axis and chain.turns[axis] else ():
            yield displaced(chain, quarters * np.pi / 2 * np.eye(6 * len(chain.links))[zeros[axis]])


def aligned(chain: Chain, samples: Samples) -> Chain:
    """`chain` with its two ends moved to the sensor and the marker, nearly as well as can be.

    Orientations give both rotations in closed form (Shah 2013). Positions alone are matched in turns.
    """
    positions, quaternions = chain.poses(samples.joints)
    turns, sensor, marker = Rotation.from_quat(quaternions).as_matrix(), np.eye(4), np.eye(4)
    if samples.orientations is not None:
        measured = Rotation.from_quat(samples.orientations).as_matrix()
        left, _, right = np.linalg.svd(np.einsum("nij,nkl->ikjl", measured, turns).reshape(9, 9))
        sensor[:3, :3], marker[:3, :3] = _rotation(left[:, 0].reshape(3, 3)), _rotation(right[0].reshape(3, 3)).T
    for _ in range(1 if samples.orientations is not None else 12):
        if samples.orientations is None:
            sensor[:3, :3] = best_rotation(positions + turns @ marker[:3, 3], samples.positions)
        rows = np.dstack([np.broadcast_to(np.eye(3), turns.shape), sensor[:3, :3] @ turns]).reshape(-1, 6)
        gaps = (samples.positions - positions @ sensor[:3, :3].T).ravel()
        sensor[:3, 3], marker[:3, 3] = np.split(np.linalg.lstsq(rows, gaps, rcond=1e-3)[0], 2)
    links = chain.links.copy()
    links[0], links[-1] = sensor @ links[0], links[-1] @ marker
    return replace(chain, links=links)


def best_rotation(points: Array, targets: Array) -> Array:
    """(..., 3, 3): what turns `points` (..., N, 3) most nearly into `targets`, but for a shift (Kabsch)."""
    centred = (each - each.mean(axis=-2, keepdims=True) for each in (targets, points))
    left, _, right = np.linalg.svd(np.einsum("...ni,...nj->...ij", *centred))
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def _rotation(matrix: Array) -> Array:
    """The rotation nearest to `matrix` or to its negative."""
    left, _, right = np.linalg.svd(matrix)
    return left @ right * np.sign(np.linalg.det(left @ right))
