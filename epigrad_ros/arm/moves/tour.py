"""Where an arm that calibrates itself goes next.

Until the memory is ready it only cuts the corners of what it was shown, which makes the joints move together. Then it
goes where a measurement teaches most, as far as the `Envelope` allows and the model can be trusted to tell.
"""

import copy
from concurrent.futures import Executor

import numpy as np
from scipy.spatial.distance import cdist

from epigrad_ros.arm.arm_memory import ArmMemory
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.arm.moves.envelope import Envelope
from epigrad_ros.arm.scene.regions import Box, Sphere
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

ROWS = 400  # of the samples that stand for all
FIRST_REACH, REACH_GROWTH, LAST_REACH = 0.3, 1.05, 0.8  # rad from the arm, within which shown poses are blended
WIGGLE = 0.3  # share of that reach by which a joint moves that was never shown, if its limits span a turn
END_STOPS = 0.01  # share of a joint's limits that is left free at each end
# The model may be unsure of a pose that the arm goes to by this share of the workspace, or by so many held-out errors.
TRUSTED, UNSURE = 0.1, 3.0
UNTRUSTED = 0.1  # share of the envelope that may be beyond that, for an arm that counts as free to go anywhere in it
STRIDE, SHORTEST = 0.03, 0.02  # rad between looks at a move, and the least move that is worth making
SHORTER = 0.8  # the share of a move that is tried next, if it enters what was unlearned
TRIES, LOOKS = 50, 8  # goals that are tried, and first looks at the move to a candidate


class Tour:
    """Of `arm`, which stands at `start` (n,). All that it has seen so far counts as shown to be safe.

    `is_free` says whether the last pose was chosen from all of the envelope, and so is a fair test of the memory.
    """

    def __init__(self, arm: ArmMemory, start: Array, executor: Executor | None = None) -> None:
        self._arm, self._executor, self._rng = arm, executor, np.random.default_rng(arm.report.samples)
        eras = [era.thinned(ROWS).joints for era in (*arm.earlier_samples[-1:], arm.samples)]
        self._shown, self._unseen = np.vstack([*eras, start]), np.empty((0, len(start)))
        self._began = arm.samples.times[-1:].max(initial=-np.inf)
        shown = np.column_stack([self._shown.min(axis=0), self._shown.max(axis=0)])
        limits = np.where(np.isfinite(arm.limits), arm.limits, shown)
        self._spans = np.maximum(np.ptp(limits, axis=1), 1e-9)
        self._bounds = np.clip(shown, *limits.T[:, :, None])
        self._bounds[:, 0] = np.minimum(self._bounds[:, 0], limits[:, 0] + END_STOPS * self._spans)
        self._bounds[:, 1] = np.maximum(self._bounds[:, 1], limits[:, 1] - END_STOPS * self._spans)
        self._wiggles = np.where(np.ptp(shown, axis=1) < 0.01 * self._spans, np.minimum(self._spans, TURN), 0.0) / TURN
        self._reach, self._stand_in, self.is_free = FIRST_REACH, arm, False
        self._back: Array | None = None
        if self._spans.max() < SHORTEST:
            raise EpigradError("the arm has no range to move in; jog each joint while it is measured, or give limits")

    def miss(self, joints: Array, back: Array | None) -> None:
        """The tool was out of sight at `joints` (n,). The arm goes `back` (n,), and keeps away from poses like it."""
        self._unseen, self._back = np.vstack([self._unseen, joints]), back

    def next_pose(self, start: Array) -> Array:
        """(n,): the end of a straight move from `start`."""
        self.is_free, back, self._back = False, self._back, None
        if back is not None and self._arm.allows_path([start, back]):
            return back
        if self._arm.ready:
            return self._informative(start)
        own, theirs = ([id(entry.region) for entry in each.unlearned] for each in (self._stand_in, self._arm))
        if self._stand_in is self._arm or own != theirs:
            self._stand_in = self._rough_memory()
        return self._blended(start)

    def _rough_memory(self) -> ArmMemory:
        """Only a model can tell where a box is. Close to sweeps of single joints, every order of the axes gives one."""
        arm = self._arm
        if not any(isinstance(entry.region, Box | Sphere) for entry in arm.unlearned):
            return arm
        rough, samples = ArmMemory(arm.joint_names, order=arm.joint_names, executor=self._executor), arm.samples
        if len(samples):
            rough.learn(samples.joints, samples.positions, samples.orientations, samples.times)
        if not rough.ready:
            raise EpigradError(f"it cannot yet tell where the unlearned places lie: {rough.report.lacks}")
        for entry in arm.unlearned:
            rough.unlearn(entry.region, entry.name)
        return rough

    def _blended(self, start: Array) -> Array:
        distances = np.abs(self._shown - start).max(axis=1)
        near = self._shown[distances <= max(self._reach, distances.min())]
        self._reach = min(self._reach * REACH_GROWTH, LAST_REACH)
        goals = near[self._rng.integers(len(near), size=(TRIES, 2))].mean(axis=1)
        goals += WIGGLE * self._reach * self._wiggles * self._rng.uniform(-1, 1, goals.shape)
        goals = np.clip(goals, *self._bounds.T)
        teaches = cdist(goals, np.vstack([self._arm.samples.thinned(ROWS).joints, start])).min(axis=1)
        for goal in goals[np.lexsort((-teaches, ~self._may_be_seen(goals)))]:
            if self._stand_in.allows_path([start, goal]):
                return goal
        raise EpigradError("every small move from here leaves the limits or enters what was unlearned")

    def _informative(self, start: Array) -> Array:
        arm = copy.copy(self._arm)  # its model stays as it is while samples arrive
        if arm.hand_eye and not arm.robot:
            raise EpigradError(f"it cannot tell where the floor is: {arm.report.lacks}")
        envelope = Envelope(arm, self._shown)

        def is_wanted(goals: Array) -> Array:
            wanted = self._may_be_seen(goals) & (np.clip(goals, *self._bounds.T) == goals).all(axis=1)
            wanted &= np.abs(goals - start).max(axis=1) > 4 * SHORTEST
            wanted[wanted] = _is_safe(arm, envelope, start, goals[wanted], LOOKS).all(axis=1)
            return wanted

        draws = self._rng.uniform(self._bounds[:, 0], self._bounds[:, 1], (ROWS, len(start)))
        near = start + self._rng.random((ROWS, 1)) ** 2 * (draws - start)
        seeds = np.vstack([near, self._shown])
        spare = self._rng.permutation(seeds[self._may_be_seen(seeds)])[:TRIES]
        goals = np.vstack([arm.suggest(1, is_wanted, seeds), spare])
        for goal in np.clip(goals, *self._bounds.T):
            is_safe = _is_safe(arm, envelope, start, goal[None], 1 + int(np.abs(goal - start).max() / STRIDE))[0]
            share = np.r_[is_safe, False].argmin() / len(is_safe)
            while np.abs(way := share * (goal - start)).max() > SHORTEST:
                if arm.allows_path([start, start + way]):
                    inside = draws[(envelope.clearances(draws) >= 0) & self._may_be_seen(draws)]
                    self.is_free = int((~_is_trusted(arm, inside)).sum()) <= UNTRUSTED * len(inside)
                    return start + way
                share *= SHORTER
        if not _is_trusted(arm, start[None])[0]:  # around here, the model is as good as none
            self._stand_in = self._arm
            return self._blended(start)
        raise EpigradError("no move from here is known to be safe; jog the arm into the open, and show it more room")

    def _may_be_seen(self, joints: Array) -> Array:
        """Whether each row of `joints` (N, n) is closer to where the tool was seen on this tour than to a miss."""
        if not len(self._unseen):
            return np.ones(len(joints), bool)
        samples = self._arm.samples
        seen = samples[samples.times > self._began].thinned(ROWS).joints
        seen = seen if len(seen) else self._shown
        nearest = [cdist(joints / self._spans, each / self._spans).min(axis=1) for each in (seen, self._unseen)]
        return nearest[0] < nearest[1]


def _is_safe(arm: ArmMemory, envelope: Envelope, start: Array, goals: Array, looks: int) -> Array:
    """(N, looks), along the straight moves to `goals` (N, n). One may start outside `envelope`, but go no deeper."""
    joints = np.linspace(start, goals, looks + 1, axis=1)[:, 1:].reshape(-1, len(start))
    is_safe = envelope.clearances(joints) >= min(envelope.clearances(start[None])[0], 0)
    is_safe[is_safe] = _is_trusted(arm, joints[is_safe])
    return is_safe.reshape(len(goals), looks)


def _is_trusted(arm: ArmMemory, joints: Array) -> Array:
    variances = np.einsum("nii->n", arm.predict(joints).epistemic)
    return variances <= max(TRUSTED * arm.size, UNSURE * arm.report.error) ** 2
