"""Which samples are worth their room: those that cover the joint space, not those that repeat it."""

import numpy as np

from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import kernel

STANDING = 5e-3  # a joint that moves less than this stands still,
STANDING_SHARE = 0.02  # unless that is more than this share of all the arm's travel
BISECTIONS = 9


def standing_limit(joints: Array) -> float:
    return min(STANDING, STANDING_SHARE * float(np.ptp(joints, axis=0).max()))


@kernel
def moves(joints: Array, anchor: Array, limit: float) -> Array:
    """For each row, its largest joint move from the last row that moved more than `limit`; at first, from `anchor`."""
    distances = np.zeros(len(joints))
    for row in range(len(joints)):
        for joint in range(len(anchor)):
            distances[row] = max(distances[row], abs(joints[row, joint] - anchor[joint]))
        if distances[row] > limit:
            anchor = joints[row]
    return distances


def covering(samples: Samples, capacity: int) -> Samples:
    """At most `capacity` of `samples`, in order: none of a standing arm, and one for each cell of a joint grid."""
    if not len(samples):
        return samples
    limit = standing_limit(samples.joints)
    moved = moves(samples.joints, np.full(samples.joints.shape[1], np.inf), limit) > limit
    samples = samples if moved.all() else samples[moved]
    if len(samples) <= capacity:
        return samples
    lower, upper = np.quantile(samples.thinned(10_000).joints, [0.001, 0.999], axis=0)  # a wild row sets no scale
    joints = (samples.joints - lower) / np.maximum(upper - lower, 0.05 * (upper - lower).max() + 1e-9)
    mixers = np.random.default_rng(0).integers(1 << 62, size=joints.shape[1])

    def cells(log_size: float) -> Array:
        return (joints * np.exp(-log_size)).astype(np.int64) @ mixers

    fine, coarse = np.log(1e-4), 0.0
    for _ in range(BISECTIONS):
        middle = (fine + coarse) / 2
        occupied = 1 + np.count_nonzero(np.diff(np.sort(cells(middle))))
        fine, coarse = (middle, coarse) if occupied >= capacity else (fine, middle)
    return samples[np.sort(np.unique(cells(fine), return_index=True)[1])].thinned(capacity)
