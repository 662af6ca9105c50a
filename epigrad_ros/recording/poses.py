"""Tool poses over time, and their pairing with the joints."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.recording.history import STILL, JointHistory
from epigrad_ros.recording.ledger import Ledger


@dataclass(frozen=True)
class Poses:
    """N poses in the order of time."""

    times: Array  # on a timeline that never goes back
    stamps: Array  # as the sender gave them
    since: Array  # the time from which the pose has had this very value
    positions: Array
    orientations: Array | None

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Array) -> "Poses":
        orientations = None if self.orientations is None else self.orientations[rows]
        return Poses(self.times[rows], self.stamps[rows], self.since[rows], self.positions[rows], orientations)

    @property
    def fresh(self) -> Array:
        """Whether each pose differs from the one before, as every true measurement of a moving arm does."""
        return self.since == self.times


class Matcher:
    """Pairs successive batches of poses with the joints. A pose that repeats is paired once at most."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._last: tuple[float, Array] | None = None  # `since` and joints of the last pose that was no repeat

    def pair(self, history: JointHistory, poses: Poses, lag: float) -> tuple[Samples, Array]:
        """The samples, and the row of `poses` behind each."""
        reading = history.at(poses.times - lag)
        rows = np.flatnonzero(reading.valid)
        joints, since = reading.joints[rows], poses.since[rows]
        last_since, last_joints = self._last or (np.nan, np.zeros(len(history.names)))
        first = since != np.r_[last_since, since][:-1]
        references = np.vstack([last_joints, joints[first]])
        if first.any():
            self._last = (since[first][-1], references[-1])
        # A repeat may stand in for a pose that found no joints, but only while the arm stands still.
        keep = first & (poses.fresh | reading.still)[rows]
        repeated = ~first & (np.abs(joints - references[np.cumsum(first)]).max(axis=1) < STILL)
        self._ledger.count("paired", keep.sum())
        self._ledger.count("repeated", repeated.sum())
        self._ledger.count("frozen", len(rows) - keep.sum() - repeated.sum())
        self._ledger.count("unpaired", len(poses) - len(rows))
        return samples_of(joints[keep], poses[rows[keep]]), rows[keep]


def samples_of(joints: Array, poses: Poses) -> Samples:
    """Put joints and poses side by side."""
    orientations = poses.orientations
    if orientations is not None:
        orientations = orientations / np.linalg.norm(orientations, axis=1, keepdims=True)
    return Samples(joints, poses.positions, orientations, poses.stamps)
