"""How far an arm may go by itself: no lower, no higher and no closer to itself than it was shown to be safe.

The floor is unknown. It is taken to lie across the first axis or across the sensor's z, on either side.
"""

import numpy as np

from epigrad_ros.arm.arm_memory import ArmMemory
from epigrad_ros.arm.kinematics.transforms import ORIGIN, Z, dot, plus, vector_at
from epigrad_ros.checks import Array, writable
from epigrad_ros.compiled import kernel

SLACK = 0.03  # share of a link's radius by which a gap may be narrower than shown: the model's noise is no limit
# Links and hands are not round, so a fold that was free may touch once they are turned about their length. Two points
# that came closer than a share of their distance along the arm stay further apart than shown, by a share of a radius.
FOLDED, UNROUND = 0.6, 0.15
CHUNK = 256  # rows whose gaps are held at a time
STAND = np.array([-3, -2, -1, 1, 2, 3])  # radii along the first axis, where the arm's own stand may be


class Envelope:
    """Of a ready `arm`, and the configurations `shown` (N, n) in which it touched nothing."""

    def __init__(self, arm: ArmMemory, shown: Array) -> None:
        self._arm, chain = arm, arm.chain
        spheres, ups = arm.spheres(shown), np.array([[0.0, 0.0, 1.0]])
        radii, self._stand = spheres[0, :, 3], np.empty((0, 3))
        is_hand = np.arange(len(radii)) >= np.flatnonzero(radii == radii.max())[-1]
        if chain is not None and chain.turns[0]:
            first = chain.frames_at(shown[:1])[0, 0]
            axis = first[Z:ORIGIN]
            ups = axis[None] if abs(axis[2]) > 0.99 else np.vstack([ups, axis])
            self._stand = first[ORIGIN:] + np.outer(STAND * radii.max(), axis)
        self._ups = np.vstack([ups, -ups])
        pairs = np.array(np.triu_indices(len(radii), 1, len(radii) + len(self._stand)))
        self._pairs = pairs[:, (pairs[1] < len(radii)) | is_hand[pairs[0]]]
        heights, gaps = self._heights_and_gaps(spheres)
        # A hand that was low with its tool pointing down may touch at the same height when it is turned.
        own = np.where(is_hand[:, None], np.median(heights, axis=0), heights.min(axis=0))
        self._least_heights = np.minimum(heights.min(axis=(0, 1)) + radii[:, None], own)
        apart = np.pad(radii, (0, len(self._stand)), "maximum")[self._pairs].sum(axis=0)
        along = np.r_[0, np.linalg.norm(np.diff(spheres[0, :, :3], axis=0), axis=1).cumsum()]
        is_folded = gaps.min(axis=0) < FOLDED * np.ptp(np.pad(along, (0, len(self._stand)))[self._pairs], axis=0)
        safe = np.minimum(gaps.min(axis=0) + is_folded * UNROUND * radii.max(), np.median(gaps, axis=0))
        self._least_gaps, self._slack = np.minimum(apart, safe), SLACK * max(radii.max(), 0.1 * arm.size)

    def clearances(self, joints: Array) -> Array:
        """(N,): the metres by which each row of `joints` (N, n) lies within the envelope; negative outside it."""
        return np.concatenate([self._clearances(rows) for rows in np.array_split(joints, 1 + len(joints) // CHUNK)])

    def _clearances(self, joints: Array) -> Array:
        heights, gaps = self._heights_and_gaps(self._arm.spheres(joints))
        above = (heights - self._least_heights).min(axis=(1, 2))
        gaps -= self._least_gaps
        return np.minimum(above, gaps.min(axis=1, initial=np.inf)) + self._slack

    def _heights_and_gaps(self, spheres: Array) -> tuple[Array, Array]:
        centres = spheres[:, :, :3]
        points = np.hstack([centres, np.broadcast_to(self._stand, (len(centres), *self._stand.shape))])
        return centres @ self._ups.T, np.sqrt(_squared_gaps(writable(points), self._pairs.astype(np.uint32, order="C")))


@kernel
def _squared_gaps(points: Array, pairs: Array) -> Array:
    """(N, G): between the `pairs` (2, G) of each row of `points` (N, L, 3)."""
    squares = np.empty((len(points), pairs.shape[1]))
    for row, own in enumerate(points):
        for gap in range(pairs.shape[1]):
            between = plus(vector_at(own, pairs[0, gap], 0), -1.0, vector_at(own, pairs[1, gap], 0))
            squares[row, gap] = dot(between, between)
    return squares
