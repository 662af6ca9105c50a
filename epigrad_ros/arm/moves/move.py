"""A trajectory, the curve that a controller makes of it, and the limits that it keeps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicHermiteSpline

from epigrad_ros.checks import Array

SHORTEST_GAP = 1e-4  # s between points: controllers want times that strictly increase
CHORD_ERROR = 2e-4  # rad by which a curve may leave the straight lines through its `outline`


@dataclass(frozen=True)
class Limits:
    """Each joint's greatest `speeds` and `accelerations` (n,), in radians or metres and seconds."""

    speeds: Array
    accelerations: Array

    def slowed(self, share: float) -> "Limits":
        """This `share` of each limit, of speed and of acceleration alike."""
        return Limits(share * self.speeds, share * self.accelerations)


@dataclass(frozen=True)
class Move:
    """`joints` and their `velocities` (N, n) at `times` (N,) in seconds. The first row is the start.

    Between two rows each joint follows the cubic that meets both, as it does under a joint_trajectory_controller.
    """

    joints: Array
    velocities: Array
    times: Array

    @property
    def end(self) -> float:
        return float(self.times[-1])

    @cached_property
    def _curve(self) -> CubicHermiteSpline:
        return CubicHermiteSpline(self.times, self.joints, self.velocities)

    def at(self, times: ArrayLike, order: int = 0) -> Array:
        """The joints, or their derivative of this `order`. Beyond either end, the move stays in the state there."""
        if len(self.times) == 1:
            return np.zeros((*np.shape(times), 1)) + (self.velocities if order else self.joints)[0]
        return self._curve(np.clip(times, self.times[0], self.times[-1]), order)

    def between(self, first: float, last: float) -> "Move":
        """The part between two times, which may lie beyond an end at which the move is at rest."""
        inside = self.times[(self.times > first + SHORTEST_GAP) & (self.times < last - SHORTEST_GAP)]
        times = np.r_[first, inside, last] if last > first + SHORTEST_GAP else np.array([last])
        return Move(self.at(times), self.at(times, 1), times)

    def then(self, other: "Move") -> "Move":
        """This move, and after it one that begins in its last state."""
        joints, velocities = (
            np.vstack([self.joints, other.joints[1:]]),
            np.vstack([self.velocities, other.velocities[1:]]),
        )
        return Move(joints, velocities, np.r_[self.times, self.end + other.times[1:] - other.times[0]])

    def stretched(self, factor: float) -> "Move":
        """The same curve, in `factor` times the time."""
        return Move(self.joints, self.velocities / factor, self.times * factor)

    def excess(self, limits: Limits) -> float:
        """By which factor it must be `stretched` to just keep the `limits`."""
        if len(self.times) == 1:
            return 0.0
        (cubic, square, slope, _), spans = self._curve.c, np.diff(self.times)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            turning = np.clip(np.nan_to_num(-square / (3 * cubic)), 0, spans)
        speeds = np.maximum(np.abs(slope), np.abs(slope + turning * (2 * square + 3 * cubic * turning)))
        accelerations = np.maximum(np.abs(2 * square), np.abs(2 * square + 6 * cubic * spans))
        return float(max((speeds / limits.speeds).max(), np.sqrt((accelerations / limits.accelerations).max())))

    def outline(self) -> Array:
        """Waypoints on the curve, so close that the straight moves through them stand for it."""
        if len(self.times) == 1:
            return self.joints
        spans, chords = np.diff(self.times)[:, None], np.diff(self.joints, axis=0)
        bends = np.maximum(np.abs(spans * self.velocities[:-1] - chords), np.abs(spans * self.velocities[1:] - chords))
        counts = np.ceil(np.sqrt(0.75 * bends.max(axis=1) / CHORD_ERROR) + 1e-9).astype(int)
        places = np.interp(np.arange(counts.sum()), np.r_[0, counts.cumsum()], self.times)
        return np.vstack([self.at(places), self.joints[-1]])
