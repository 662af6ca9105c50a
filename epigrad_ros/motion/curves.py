"""A run without its timing: the curve that it traces, by the share of its length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import kernel
from epigrad_ros.motion.branches import FINEST

JITTERS = 4.0  # times the length of the sensor's noise: a run that stays this close to a state has not moved on
SLOW_START = 4.0  # a start with the least jerk takes this many times as long for its first piece as for the second
COARSEST = 0.25  # of the extent, however noisy the runs seem


@dataclass(frozen=True)
class Curve:
    """For shares (n,) of the length: `at` gives the states (n, d), and `time_at` the shares (n,) of the run's time."""

    at: Callable[[Array], Array]
    time_at: Callable[[Array], Array]

    @classmethod
    def of(cls, run: Array, jitter: float) -> "Curve":
        from scipy.interpolate import CubicSpline, PchipInterpolator

        rows = moved_on(run, jitter)
        lengths = travelled(run[rows])
        places = lengths / lengths[-1] if len(rows) > 2 else np.array([0.0, 1.0])
        spans = np.diff(rows) / (len(run) - 1)
        times = np.r_[0, (without_waits(spans, 1) if len(rows) > 3 else spans).cumsum()]
        return cls(CubicSpline(places, run[rows]), PchipInterpolator(places, times))


def without_waits(spans: Array, edge: int) -> Array:
    """The times `spans` (..., n) for even pieces, with no more for the `edge` at each end than a gentle start takes."""
    spans = spans.copy()
    for side in (spans, spans[..., ::-1]):
        outer, inner = (side[..., first : first + edge].sum(axis=-1, keepdims=True) for first in (0, edge))
        side[..., :edge] *= np.minimum(SLOW_START * inner / outer, 1)
    return spans


def jitter_of(runs: Sequence[Array], extent: float) -> float:
    """Fourth differences hardly show a smooth motion, and have 70 times the variance of the sensor's noise."""
    noises = [np.median(np.linalg.norm(np.diff(run, 4, axis=0), axis=1)) / 70**0.5 for run in runs if len(run) > 4]
    columns = runs[0].shape[1]  # the fewer, the further a length strays from its median
    jitter = JITTERS * (1 + 1 / columns) * np.median(noises) if noises else 0.0
    return float(np.clip(jitter, FINEST * extent, COARSEST * extent))


def travelled(path: Array) -> Array:
    """(..., n): the length of `path` (..., n, d) up to each row."""
    return np.insert(np.linalg.norm(np.diff(path, axis=-2), axis=-1).cumsum(axis=-1), 0, 0, axis=-1)


@kernel
def moved_on(run: Array, jitter: float) -> Array:
    """The first and the last row, and between them each that is further than `jitter` from the one kept before."""
    rows, count = np.zeros(len(run), np.int64), 1
    for row in range(1, len(run)):
        while True:
            squares = 0.0
            for column in range(run.shape[1]):
                squares += (run[row, column] - run[rows[count - 1], column]) ** 2
            if row < len(run) - 1 or squares > jitter * jitter or count == 1:
                break
            count -= 1
        if squares > jitter * jitter or row == len(run) - 1:
            rows[count] = row
            count += 1
    return rows[:count]
