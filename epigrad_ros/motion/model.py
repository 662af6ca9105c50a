"""All that is learned from a set of demonstrations: a pure function of them and the seed."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.motion.branches import extent_of, find_branches
from epigrad_ros.motion.corridors import Corridors
from epigrad_ros.motion.demonstrations import Shown, resample
from epigrad_ros.motion.envelope import ALLOWED, DEVIATION, limits_of
from epigrad_ros.motion.local import LocalMemories, feature_count
from epigrad_ros.motion.variation import deviations_of, ensemble_of

MAX_KNOTS = 101  # a longer motion keeps every step of its mean paths, and varies smoothly between this many knots
MAX_BRANCHES = 128
MAX_ROOT_BYTES = 1 << 29  # of all local memories, which bounds the branches of a motion with many columns
WELL_SHOWN = 5  # demonstrations; a branch with fewer may deviate as far as any branch did
SPREAD = 1.45  # times the demonstrations' widest deviation: how far a rollout may be from the true path
PATH_ERROR = 0.85  # in the same unit: how far a path shown once may be from the true one


@dataclass(frozen=True)
class Model:
    """Each tuple and array has an entry for each branch. A duration is NaN if no demonstration had stamps."""

    shown: Shown
    members: tuple[Array, ...]
    durations: Array
    memories: tuple[LocalMemories, ...]
    limits: Array
    corridors: Corridors

    @property
    def knots(self) -> int:
        return len(self.memories[0].roots) + 1

    def knot_at(self, phase: float) -> int:
        """The knot nearest to `phase` that has a next one."""
        return min(int(phase * (self.knots - 1) + 0.5), self.knots - 2)


def fit_model(shown: Shown, seed: int) -> Model:
    runs = shown.stack()
    knots, rng = min(runs.shape[1], MAX_KNOTS), np.random.default_rng(seed)
    most = min(MAX_BRANCHES, MAX_ROOT_BYTES // (8 * knots * feature_count(runs.shape[2]) ** 2))
    with one_thread():
        members = find_branches(runs, most)
        paths = np.array([runs[indices].mean(axis=0) for indices in members])
        at_knots = resample(runs.swapaxes(0, 1), knots).swapaxes(0, 1)
        deviations = [deviations_of(at_knots[indices]) for indices in members]
        everyone = np.vstack(deviations)
        memories, covariances = [], []
        for indices, own in zip(members, deviations, strict=True):
            ensemble = ensemble_of(at_knots[indices].mean(axis=0), own, everyone, rng)
            memories.append(LocalMemories.of(ensemble, seed))
            covariances.append(ensemble.transpose(1, 2, 0) @ ensemble.swapaxes(0, 1) / len(ensemble))
        counts = np.array([len(indices) for indices in members])
        corridors = Corridors.of(paths, np.array(covariances), counts, extent_of(runs), shown.poses)
    durations = _durations(np.array(shown.durations), members)
    return Model(shown, tuple(members), durations, tuple(memories), _limits(runs, members, paths), corridors)


def _limits(runs: Array, members: list[Array], paths: Array) -> Array:
    limits = np.array([limits_of(runs[own], runs[own] - path) for own, path in zip(members, paths, strict=True)])
    limits[[len(own) < WELL_SHOWN for own in members]] = limits.max(axis=0)
    room = SPREAD - PATH_ERROR / np.sqrt([len(own) for own in members])
    limits[:, DEVIATION] *= np.minimum(room / ALLOWED[DEVIATION], 1)[:, None]
    return limits


def _durations(durations: Array, members: list[Array]) -> Array:
    """The median of each branch, or of the whole motion for a branch without stamps."""
    known = durations[~np.isnan(durations)]
    if len(known) == 0:
        return np.full(len(members), np.nan)
    return np.array([np.nanmedian(known if np.isnan(durations[own]).all() else durations[own]) for own in members])
