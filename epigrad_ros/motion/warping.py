"""Dynamic time warping of curves: which place on each run answers to which on the others."""

from collections.abc import Sequence

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import kernel
from epigrad_ros.motion.branches import FINEST, USUAL_NOISE
from epigrad_ros.motion.curves import Curve, travelled

PLACES = np.linspace(0, 1, 128)
BAND = 40  # places by which one curve may lead another
STIFFNESS = 1.5  # the cost of each place of lead, where matching two states at the usual distance costs 1.4
SMOOTHNESS = 0.03  # of the length: the width to which a match is smoothed, so that its steps do not show
ROUNDS = 2
EVEN = 0.05  # the share of progress that goes on while a path rests


def matched(curves: Sequence[Curve], groups: Sequence[Array], extent: float) -> Array:
    """(N, places): where on each curve each of `PLACES` lies.

    Curves are matched to the mean of their group, and that to the nearest commoner group's where the two are close.
    """
    places, means = np.tile(PLACES, (len(curves), 1)), np.empty((0, len(PLACES), curves[0].at(PLACES).shape[1]))
    for group in groups:
        own = [curves[index] for index in group]
        plain = without_ends(states_at(own, places[group]), PLACES)
        for _ in range(ROUNDS * (len(group) > 1)):
            runs = without_ends(states_at(own, places[group]), PLACES)
            mean = runs.mean(axis=0)
            usual = max(np.sqrt(np.median(np.sum((runs - mean) ** 2, axis=2))), FINEST * extent)
            places[group] = smoothed(_warp(plain / usual, mean / usual), SMOOTHNESS)
        mean = states_at(own, places[group]).mean(axis=0)
        if len(means):
            nearest, usual = means[np.sum((means - mean) ** 2, axis=(1, 2)).argmin()], USUAL_NOISE * extent
            (link,) = smoothed(_warp(mean[None] / usual, nearest / usual), SMOOTHNESS)
            places[group] = [np.interp(link, PLACES, row) for row in places[group]]
            mean = states_at(own, places[group]).mean(axis=0)
        means = np.vstack([means, mean[None]])
    return places


def states_at(curves: Sequence[Curve], places: Array) -> Array:
    """(N, n, d), from a row of `places` (N, n) for each curve."""
    return np.array([curve.at(own) for curve, own in zip(curves, places, strict=True)])


def without_ends(runs: Array, progress: Array) -> Array:
    """`runs` (N, n, d), each bent to their mean start and end. `progress` (n,) goes from 0 to 1."""
    ends = runs[:, [0, -1]] - runs[:, [0, -1]].mean(axis=0)
    return runs - np.column_stack([1 - progress, progress]) @ ends


def progress_of(path: Array) -> Array:
    """(n,): rises strictly and smoothly from 0 to 1, much as the length of `path` (n, d) does."""
    lengths, phases = travelled(path), np.linspace(0, 1, len(path))
    shares = lengths / lengths[-1] if lengths[-1] > 0 else phases
    return smoothed((1 - EVEN) * shares + EVEN * phases, 2 * SMOOTHNESS)


def smoothed(rows: Array, width: float) -> Array:
    """`rows` (..., n), blurred by a share of their length. They keep their ends, and those that rise still do."""
    from scipy.ndimage import gaussian_filter1d

    count = rows.shape[-1]
    margin = min(count - 1, int(4 * width * count) + 1)
    padded = np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(margin, margin)], "reflect", reflect_type="odd")
    blurred = gaussian_filter1d(padded, width * (count - 1))[..., margin:-margin]
    blurred[..., [0, -1]] = rows[..., [0, -1]]
    return blurred


@kernel
def _warp(runs: Array, template: Array) -> Array:
    """(N, n): the share of each of `runs` (N, n, d) that answers to each row of `template`, in units of their usual
    distance. The cost of a pair grows ever slower, so that a part where the two differ does not pull on the rest."""
    size = len(template)
    shares, totals, moves = np.zeros((len(runs), size)), np.empty((size + 1, size + 1)), np.empty((size, size), np.int8)
    for index in range(len(runs)):
        totals[:] = 1e300
        totals[0, 0] = 0.0
        for i in range(size):
            for j in range(max(i - BAND, 0), min(i + BAND + 1, size)):
                squares = 0.0
                for column in range(template.shape[1]):
                    squares += (runs[index, j, column] - template[i, column]) ** 2
                cost = 2 * np.sqrt(np.sqrt(1 + 7 * squares)) - 2
                best, moves[i, j] = totals[i, j] + cost, 0
                if totals[i, j + 1] + cost / 2 + STIFFNESS < best:
                    best, moves[i, j] = totals[i, j + 1] + cost / 2 + STIFFNESS, 1
                if totals[i + 1, j] + cost / 2 + STIFFNESS < best:
                    best, moves[i, j] = totals[i + 1, j] + cost / 2 + STIFFNESS, 2
                totals[i + 1, j + 1] = best
        i = j = last = size - 1
        while i > 0:
            move = moves[i, j]
            shares[index, i] = (j + last) / (2 * (size - 1))
            i, j = i - (move != 2), j - (move != 1)
            last = last if move == 2 else j
        shares[index, size - 1] = 1.0
    return shares
