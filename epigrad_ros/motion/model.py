"""All that is learned from a set of demonstrations: a pure function of them and the seed."""

from dataclasses import dataclass, field

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.motion.alignment import align
from epigrad_ros.motion.branches import extent_of
from epigrad_ros.motion.corridors import Corridors
from epigrad_ros.motion.demonstrations import Shown, resample
from epigrad_ros.motion.envelope import ALLOWED, DEVIATION, limits_of
from epigrad_ros.motion.families import ends_matter
from epigrad_ros.motion.goals import GoalMemory
from epigrad_ros.motion.local import LocalMemories, bytes_a_knot
from epigrad_ros.motion.retiming import Timing, at_phases, located
from epigrad_ros.motion.variation import deviations_of, ensemble_of

MAX_KNOTS = 101  # a longer motion keeps every step of its mean paths, and varies smoothly between this many knots
MAX_BRANCHES = 128
MAX_LOCAL_BYTES = 1 << 29  # of all local memories, which bounds the branches of a motion with many columns
CACHED_GOALS = 16  # memories for a branch and a choice of waypoints that are kept
WELL_SHOWN = 5  # demonstrations; a branch with fewer may deviate as far as any branch did
SPREAD = 1.45  # times the demonstrations' widest deviation: how far a rollout may be from the true path
PATH_ERROR = 0.85  # in the same unit: how far a path shown once may be from the true one


@dataclass(frozen=True)
class Model:
    """`runs` (N, knots, d) are the demonstrations in step. Each other tuple and array has an entry for each branch.

    A duration is NaN if no demonstration had stamps. There is a `timing` if the runs had to be aligned.
    """

    shown: Shown
    seed: int
    runs: Array
    members: tuple[Array, ...]
    durations: Array
    timing: Timing | None
    memories: tuple[LocalMemories, ...]
    limits: Array
    ends_matter: tuple[bool, ...]
    corridors: Corridors
    _goals: dict[tuple[int, bytes, bytes], GoalMemory] = field(default_factory=dict)

    @property
    def knots(self) -> int:
        return self.runs.shape[1]

    def knot_at(self, phase: float) -> int:
        """The knot nearest to `phase` that has a next one."""
        return min(int(phase * (self.knots - 1) + 0.5), self.knots - 2)

    def phases(self, branch: int, steps: int) -> Array:
        """The phases at even times, at the branch's usual pace."""
        shares = np.linspace(0, 1, steps)
        return self.timing.phases(branch, shares) if self.timing else shares

    def path(self, branch: int, steps: int) -> Array:
        """(steps, d): the branch's mean path at even times."""
        return at_phases(self.corridors.paths[[branch]], self.phases(branch, steps)[None])[0]

    def in_step(self, clock: float, history: Array) -> tuple[float, Array]:
        """The phase of a `history` that is even in time up to the share `clock`, and its states at even phases."""
        return located(self.corridors, self.shown.weights, clock, history) if self.timing else (clock, history)

    def goal_memory(self, branch: int, knots: Array, given: Array) -> GoalMemory:
        """Fitted when it is first asked for."""
        key = int(branch), knots.tobytes(), given.tobytes()
        if (memory := self._goals.get(key)) is None:
            if len(self._goals) >= CACHED_GOALS + len(self.members):
                self._goals.clear()
            memory = self._goals[key] = GoalMemory.of(self.runs[self.members[branch]], knots, given, self.seed)
        return memory


def fit_model(shown: Shown, seed: int) -> Model:
    knots, rng = min(shown.steps, MAX_KNOTS), np.random.default_rng(seed)
    with one_thread():
        aligned = align(shown, min(MAX_BRANCHES, MAX_LOCAL_BYTES // (knots * bytes_a_knot(shown.columns or 1))))
        runs, members, timing = aligned.runs, aligned.members, aligned.timing
        paths = np.array([runs[indices].mean(axis=0) for indices in members])
        at_knots = resample(runs.swapaxes(0, 1), knots).swapaxes(0, 1)
        deviations = [deviations_of(at_knots[indices]) for indices in members]
        everyone = np.vstack(deviations)
        memories, covariances = [], []
        for indices, own in zip(members, deviations, strict=True):
            ensemble = ensemble_of(at_knots[indices].mean(axis=0), own, everyone, rng)
            memories.append(LocalMemories.of(ensemble))
            covariances.append(ensemble.transpose(1, 2, 0) @ ensemble.swapaxes(0, 1) / len(ensemble))
        counts = np.array([len(indices) for indices in members])
        corridors = Corridors.of(paths, np.array(covariances), counts, extent_of(runs), shown.poses, bool(timing))
    limits, matter = _limits(runs, members, paths, bool(timing)), tuple(ends_matter(at_knots, [own]) for own in members)
    return Model(
        shown, seed, at_knots, tuple(members), aligned.durations, timing, tuple(memories), limits, matter, corridors
    )


def _limits(runs: Array, members: list[Array], paths: Array, aligned: bool) -> Array:
    """An aligned run may jolt, and a rollout's own pace adds to its speed. So there the median run sets the limits."""
    pairs = zip(members, paths, strict=True)
    limits = np.array([limits_of(runs[own], runs[own] - path, 0.5 if aligned else 1) for own, path in pairs])
    limits[[len(own) < WELL_SHOWN for own in members]] = limits.max(axis=0)
    room = SPREAD - PATH_ERROR / np.sqrt([len(own) for own in members])
    limits[:, DEVIATION] *= np.minimum(room / ALLOWED[DEVIATION], 1)[:, None]
    return limits
