"""Which samples lie near each other in the joint space, and which together cover it."""

import numpy as np
from scipy.spatial import KDTree

from epigrad_ros.checks import Array

NEARBY = 0.15  # share of each joint's range, as a root mean square
CANDIDATES = 4_000  # rows among which varied ones are chosen


def _standardised(joints: Array) -> Array:
    """In units of each joint's own range. One that barely moves stays small, and a wild row sets no scale."""
    lower, upper = np.quantile(joints, [0.002, 0.998], axis=0, method="nearest")
    spans = upper - lower
    return (np.clip(joints, lower, upper) - lower) / np.maximum(spans, min(0.02, 0.05 * spans.max()) + 1e-12)


def step_shares(joints: Array) -> Array:
    """(N - 1,): the largest share of its range by which a joint moves from each row of `joints` (N, n) to the next."""
    return np.abs(np.diff(joints, axis=0) / (np.ptp(joints, axis=0) + 1e-12)).max(axis=1)


def nearest_rows(joints: Array, count: int) -> Array:
    """(N, count): the rows of `joints` (N, n) nearest to each, itself among them."""
    points = _standardised(joints)
    return KDTree(points).query(points, list(range(1, min(count, len(points)) + 1)))[1]


def varied_rows(joints: Array, count: int) -> Array:
    """At most `count` rows of `joints` (N, n), in order: half evenly spaced, and each other one the furthest from
    those before it, so that a joint that moved only briefly is not missed."""
    if len(joints) <= count:
        return np.arange(len(joints))
    rows = np.linspace(0, len(joints) - 1, min(len(joints), CANDIDATES)).astype(int)
    points, chosen = _standardised(joints[rows]), list(np.linspace(0, len(rows) - 1, count // 2).astype(int))
    gaps = KDTree(points[chosen]).query(points)[0] ** 2
    gaps[chosen] = -1
    while len(chosen) < count:
        chosen.append(furthest := gaps.argmax())
        gaps = np.minimum(gaps, ((points - points[furthest]) ** 2).sum(axis=1))
        gaps[furthest] = -1
    return rows[np.sort(chosen)]


def systematic_share(joints: Array, errors: Array) -> float:
    """The share of the variance of `errors` (N, outputs) that each row has in common with its nearest in `joints`."""
    nearest = nearest_rows(joints, 2)
    other = np.where(nearest[:, 0] == np.arange(len(joints)), nearest[:, -1], nearest[:, 0])
    parts = errors.reshape(len(errors), -1, 3)
    directions = parts / (np.linalg.norm(parts, axis=2, keepdims=True) + 1e-300)  # so that a wrong row counts as one
    return float(max((directions * directions[other]).sum(axis=2).mean(axis=0).max(), 0.0))


def separate_poses(joints: Array, most: int) -> int:
    """How many rows of `joints` (N, n) it takes for every row to have one of them nearby, counted up to `most`."""
    points, count = _standardised(joints[:: 1 + len(joints) // CANDIDATES]), 0
    while len(points) and count < most:
        points, count = points[((points - points[0]) ** 2).mean(axis=1) > NEARBY**2], count + 1
    return count
