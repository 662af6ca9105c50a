"""Which samples are worth their room: those that cover the joint space, not those that repeat it."""

import numpy as np

from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array, writable
from epigrad_ros.compiled import kernel

STANDING = 5e-3  # a joint that moves less than this stands still,
STANDING_SHARE = 0.02  # unless that is more than this share of all the arm's travel
REPEATS, SWAMPING = 100, 10  # a standstill of more rows, and this many times the usual, is an arm left standing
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


def arrivals(joints: Array) -> Array:
    """The rows of `joints` (N, n) at which the arm has moved on."""
    limit = standing_limit(joints)
    return np.flatnonzero(moves(writable(joints), np.full(joints.shape[1], np.inf), limit) > limit)


def distinct_poses(joints: Array) -> int:
    """How many different configurations `joints` (N, n) holds."""
    return len(np.unique(np.rint(joints[arrivals(joints)] / (standing_limit(joints) + 1e-12)), axis=0))


def covering(samples: Samples, capacity: int, repeats: bool = True) -> Samples:
    """At most `capacity` of `samples`, in order: one for each cell of a grid over the joints, if there are more.

    Repeated measurements stay if `repeats`. Of an arm left standing, only as many rows stay as at its other poses.
    """
    if not len(samples):
        return samples
    firsts = arrivals(samples.joints)
    stays = np.diff(firsts, append=len(samples))
    usual = np.sort(stays)[(len(stays) - 1) // 2] if len(stays) > 1 else 1
    if not repeats:
        samples = samples[firsts]
    elif (swamping := stays > max(REPEATS, SWAMPING * usual)).any():
        samples = samples[(np.arange(len(samples)) - firsts.repeat(stays) < usual) | ~swamping.repeat(stays)]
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
