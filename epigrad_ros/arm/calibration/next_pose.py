"""Climb the uncertainty: where would one more measurement teach most?"""

from collections.abc import Callable

import numpy as np

from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.precision import root_of

CANDIDATES = 512
BLIND_CANDIDATES = 4  # without a model; the farthest of many would be a corner of the limits, and those teach less
CLIMBS, CLIMBERS, OFFSPRING = 6, 8, 24  # rounds in which the best few candidates are varied
THOROUGH, LEAST_EFFORT = 20, 1 / 3  # among more suggestions each matters less, and gets a share of those numbers
FIRST_STRIDE = 0.2  # share of each joint's range; it shrinks from round to round
APART = 0.15  # share of the range within which a suggestion already made covers what the chain does not explain


def suggest(
    snapshot: Snapshot,
    visited: Array,
    count: int,
    rng: np.random.Generator,
    wanted: Callable[[Array], Array] | None,
    seeds: Array,
) -> Array:
    """`count` allowed configurations, each chosen as if those before it had been measured."""
    pool = np.vstack([snapshot.draw(max(CANDIDATES, 4 * count), rng), snapshot.completed(seeds)])
    ranges = np.maximum(np.ptp(pool, axis=0), 1e-9)

    def allowed(joints: Array) -> Array:
        return joints[snapshot.scene.allows(joints) & (wanted or snapshot.is_familiar)(joints)]

    if len(pool := allowed(pool)) < CLIMBERS and snapshot.model:  # little is familiar, so climb from the samples
        pool = np.vstack([pool, allowed(visited)])
    if not len(pool):
        raise EpigradError("no configuration within the limits was found outside what was unlearned")
    model = snapshot.model if snapshot.ready else None
    gain = _Information(model, pool, ranges) if model else _Distance(visited, ranges)
    chosen, effort = [], np.clip(THOROUGH / count, LEAST_EFFORT, 1)
    drawn, offspring = round(effort * CANDIDATES) if model else BLIND_CANDIDATES, round(effort * OFFSPRING)
    for _ in range(count):
        candidates = pool[rng.permutation(len(pool))[:drawn]]
        for climb in range(CLIMBS if model else 0):
            best = candidates[np.argsort(-gain.of(candidates))[:CLIMBERS]]
            perturbations = FIRST_STRIDE * 0.7**climb * ranges * rng.standard_normal((offspring, *best.shape))
            varied = snapshot.completed(np.clip((best + perturbations).reshape(-1, len(ranges)), *snapshot.bounds.T))
            candidates = np.vstack([best, allowed(varied)])
        chosen.append(candidates[gain.of(candidates).argmax()])
        gain.add(chosen[-1])
    return np.array(chosen)


class _Distance:
    """Without a model: the distance from the nearest pose measured, in ranges."""

    def __init__(self, visited: Array, ranges: Array) -> None:
        self.visited, self.ranges = visited / ranges, ranges

    def of(self, joints: Array) -> Array:
        from scipy.spatial.distance import cdist

        return cdist(joints / self.ranges, self.visited).min(axis=1, initial=np.sqrt(len(self.ranges)))

    def add(self, joints: Array) -> None:
        self.visited = np.vstack([self.visited, joints / self.ranges])


class _Information:
    """By how much a measurement would lower the epistemic variance of the position, averaged over `pool`."""

    def __init__(self, model: Model, pool: Array, ranges: Array) -> None:
        assert model.kinematics.root is not None
        self.model, self.chosen = model, _Distance(pool[:0], ranges)
        self.whitener = root_of(model.noise, 0.0)
        self.first_root = model.kinematics.root
        positions = self._sensitivities(pool)[:, :3].reshape(3 * len(pool), -1)
        self.relevance = positions.T @ positions / len(pool)
        self._set_root(self.first_root)

    def _set_root(self, root: Array) -> None:
        self.root, self.usefulness = root, root @ self.relevance @ root.T

    def _sensitivities(self, joints: Array) -> Array:
        count = len(joints)
        orientations = np.tile([0.0, 0.0, 0.0, 1.0], (count, 1)) if self.model.oriented else None
        return self.model.kinematics.linearised(Samples(joints, np.zeros((count, 3)), orientations, np.zeros(count)))[1]

    def of(self, joints: Array) -> Array:
        sensitivities = self._sensitivities(joints)
        seen = _times(self.whitener @ sensitivities, self.root.T)
        spread = np.eye(len(self.whitener)) + seen @ seen.transpose(0, 2, 1).copy()  # a view would take the slow syrk
        gain = np.einsum("nii->n", np.linalg.solve(spread, _times(seen, self.usefulness) @ seen.transpose(0, 2, 1)))
        # The readout's uncertainty is local: a measurement removes it only nearby.
        total = evaluated(self.model.record, joints, parts=1).variances
        of_the_chain = _times(sensitivities[:, :3], self.first_root.T)
        local = total - np.einsum("nip,nip->n", of_the_chain, of_the_chain)
        return gain + APART**2 * local * np.minimum(self.chosen.of(joints) / (APART * np.sqrt(joints.shape[1])), 1) ** 2

    def add(self, joints: Array) -> None:
        seen = self.whitener @ self._sensitivities(joints[None])[0] @ self.root.T
        self._set_root(root_of(seen.T @ seen, 1.0) @ self.root)
        self.chosen.add(joints)


def _times(stack: Array, matrix: Array) -> Array:
    """`stack` (N, k, P) times `matrix` (P, P), as one product and not N small ones."""
    return np.tensordot(stack, matrix, 1)
