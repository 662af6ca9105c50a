"""Branches of runs that start and end in many places. Those that differ only as their ends do are one branch."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from epigrad_ros.checks import Array
from epigrad_ros.motion.branches import FINEST, extent_of, find_branches
from epigrad_ros.motion.warping import progress_of, without_ends

FEWEST = 8  # runs that can show how a path depends on its ends
LOOKS = 32  # states of each run that are compared
EXPLAINED = 0.5  # the ends matter if runs with neighbouring ends are at most this share as far apart as any two
PAIRS = 3  # with the closest ends, by which two groups are compared
ADJACENT = 0.5  # of the width of the larger group's ends: those of the other must come this close
STEEPER = 1.5  # times the steepest change of path with ends within the groups, that may lie between two of them


def find_ways(runs: Array, most: int) -> list[Array]:
    """As `find_branches`. Where the ends matter, a gap that they hide is found, and one that they cause is closed."""
    groups = find_branches(runs, most)
    if not ends_matter(runs, groups):
        return groups
    looks, ends = _looks_and_ends(runs)
    parts = [own[part] for own in groups for part in find_branches(_unexplained(runs[own], ends[own]), most)]
    labels = _joined(without_ends(looks, progress_of(looks.mean(axis=0))), ends, parts)
    ways = [np.sort(np.concatenate([parts[i] for i in np.flatnonzero(labels == label)])) for label in set(labels)]
    return sorted(ways, key=lambda own: (-len(own), own[0])) if len(ways) <= most else groups


def _neighbours(ends: Array, groups: list[Array]) -> Array:
    """(2, pairs): each run, and the one of its group whose ends are nearest."""
    from scipy.spatial import KDTree

    pairs = [own[KDTree(ends[own]).query(ends[own], 2)[1]] for own in groups if len(own) > 1]
    return np.vstack([*pairs, np.empty((0, 2), int)]).T


def _apart(runs: Array, first: Array, second: Array) -> Array:
    return np.linalg.norm(runs[first] - runs[second], axis=2).max(axis=1)


def _looks_and_ends(runs: Array) -> tuple[Array, Array]:
    return runs[:, np.linspace(0, runs.shape[1] - 1, LOOKS).round().astype(int)], runs[:, [0, -1]].reshape(
        len(runs), -1
    )


def ends_matter(runs: Array, groups: list[Array]) -> bool:
    """Whether, within `groups` of `runs` (N, steps, d), those with neighbouring ends are much alike."""
    if sum(map(len, groups)) < FEWEST:
        return False
    looks, ends = _looks_and_ends(runs)
    first, second = _neighbours(ends, groups)
    anyone = [np.concatenate([np.roll(own, shift) for own in groups]) for shift in (0, 1)]
    return bool(len(first) and _apart(looks, first, second).mean() < EXPLAINED * _apart(looks, *anyone).mean())


def _unexplained(runs: Array, ends: Array) -> Array:
    """`runs` without what is linear in the directions in which their `ends` vary widely."""
    directions, widths, _ = np.linalg.svd(ends - ends.mean(axis=0), full_matrices=False)
    wide = directions[:, widths > 0.2 * widths[0]][:, : len(runs) // FEWEST * 2]
    return runs - np.tensordot(wide, np.tensordot(wide.T, runs, 1), 1)


def _joined(shapes: Array, ends: Array, groups: list[Array]) -> Array:
    """A label for each group, the same for those between which the `shapes` (N, looks, d) change without a jump."""
    first, second = _neighbours(ends, groups)
    if not len(first):
        return np.arange(len(groups))
    spacing = np.median(np.linalg.norm(ends[first] - ends[second], axis=1)) + FINEST * extent_of(shapes)

    def slopes(a: Array, b: Array) -> Array:
        return _apart(shapes, a, b) / (np.linalg.norm(ends[a] - ends[b], axis=1) + spacing)

    steepest, widths = slopes(first, second).max(), [np.linalg.norm(np.ptp(ends[own], axis=0)) for own in groups]
    joined = np.zeros((len(groups), len(groups)), bool)
    for i, j in zip(*np.triu_indices(len(groups), 1), strict=True):
        gaps = cdist(ends[groups[i]], ends[groups[j]])
        if gaps.min() <= ADJACENT * max(widths[i], widths[j]):
            a, b = np.unravel_index(np.argsort(gaps, axis=None)[:PAIRS], gaps.shape)
            joined[i, j] = slopes(groups[i][a], groups[j][b]).max() <= STEEPER * steepest
    return connected_components(joined, directed=False)[1]
