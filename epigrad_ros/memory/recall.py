"""Recall: clamp what is known, and descend `U` in the rest (sections 3.5.1 and 3.5.2)."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.landscape import Landscape
from epigrad_ros.memory.spread import BATCH, Spread

NORMAL_95 = 1.959964  # standard deviations on each side that hold 95%
RESTART_ROWS = 1024  # kept rows among which a lost descent looks for a new start
CLAMP_WEIGHT = 100.0  # in that search, matching what is known counts this much more than being near the start
BETTER = 10.0  # an unfamiliar answer gives way to another unfamiliar one only if that is this much more certain
ANSWER_STARTS = 256  # enough to find a branch that holds 2% of the samples, 99 times in 100


@dataclass(frozen=True)
class Recall:
    """A minimum of `U`. For a batch, every field has a leading axis of queries.

    The covariances are those of the free coordinates, and are worked out when first read.
    """

    point: Array
    uncertainty: Any
    familiar: Any
    _query: "Query" = field(repr=False, compare=False)

    @cached_property
    def aleatoric(self) -> Array:
        """The noise of the samples here, which more samples do not remove."""
        return self._query.noise(self.point)

    @property
    def epistemic(self) -> Array:
        """What is not yet known: the noise times `U` (equation 6). It shrinks as samples are added."""
        return self.aleatoric * np.asarray(self.uncertainty)[..., None, None]

    @property
    def covariance(self) -> Array:
        """How a new sample scatters around `point`."""
        return self.aleatoric + self.epistemic

    @property
    def interval(self) -> tuple[Array, Array]:
        """The lower and upper ends, for each free coordinate, between which 95% of new samples fall."""
        middle = self.point[..., self._query.free]
        half = NORMAL_95 * np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1))
        return middle - half, middle + half


class Query:
    """Recall in one landscape with one choice of clamped columns. `bounds` are `(2, d)`, in the samples' units."""

    def __init__(self, landscape: Landscape, clamp: Any) -> None:
        self._landscape = landscape
        self.columns = len(landscape.tuning.centre)
        self._held = _clamped(clamp, self.columns)
        self.free = np.flatnonzero(~self._held)
        self._starts = np.where(self._held, np.array([[-np.inf], [np.inf]]), landscape.near)

    @cached_property
    def _spread(self) -> Spread:
        return Spread(self._landscape, self.free)

    def noise(self, points: Array) -> Array:
        shape = (*points.shape[:-1], len(self.free), len(self.free))
        if 0 in shape:
            return np.zeros(shape)
        tuning = self._landscape.tuning
        units = tuning.spread[self.free]
        return (self._spread.noise(tuning.whiten(np.atleast_2d(points))) * np.outer(units, units)).reshape(shape)

    def recall(self, starts: Array, bounds: Array | None, steps: int, restart: bool, single: bool) -> Recall:
        land = self._landscape
        origins = np.minimum(np.maximum(land.tuning.whiten(starts), self._starts[0]), self._starts[1])
        box = self._box(bounds)
        if bounds is not None:
            origins = np.where(self._held, origins, np.clip(origins, *box))
        ends = origins.copy()
        values = land.descend(ends, self.free, box, steps)
        familiar = land.familiar(ends, values)
        if restart and np.count_nonzero(familiar) < len(familiar):
            lost = np.flatnonzero(~familiar)
            for first in range(0, len(lost), BATCH):
                self._restart(lost[first : first + BATCH], origins, ends, values, box)
            familiar = land.familiar(ends, values)
        points = self._restored(starts, ends, bounds)
        if single:
            return Recall(points[0], float(values[0]), bool(familiar[0]), self)
        return Recall(points, values, familiar, self)

    def answers(self, start: Array, bounds: Array | None) -> list[Recall]:
        land, box = self._landscape, self._box(bounds)
        origin = land.tuning.whiten(start[None])
        distances = land.distances(origin, self._held, len(land.rows))[0]
        rows = np.argsort(distances, kind="stable")[:ANSWER_STARTS]
        ends, values = land.from_rows(np.repeat(origin, len(rows), axis=0), rows, self.free, box)
        familiar = land.familiar(ends, values)
        ends, values = ends[familiar], values[familiar]
        points = self._restored(start, ends, bounds)
        return [Recall(points[i], float(values[i]), True, self) for i in land.basins(ends, values)[0]]

    def _restart(self, lost: Array, origins: Array, ends: Array, values: Array, box: Array) -> None:
        """Give descents that ended in an unfamiliar hollow two more tries, from kept rows that match the query."""
        land = self._landscape
        known = land.distances(origins[lost], self._held, RESTART_ROWS)
        guessed = land.distances(origins[lost], self.free, RESTART_ROWS)
        for rows in ((CLAMP_WEIGHT * known + guessed).argmin(axis=1), known.argmin(axis=1)):
            still = ~land.familiar(ends[lost], values[lost])
            which = lost[still]
            tried, found = land.from_rows(origins[which], rows[still], self.free, box)
            better = land.familiar(tried, found) | (BETTER * found < values[which])
            ends[which[better]], values[which[better]] = tried[better], found[better]

    def _box(self, bounds: Array | None) -> Array:
        land = self._landscape
        return land.reach if bounds is None else np.clip(land.reach, *land.tuning.whiten(bounds))

    def _restored(self, starts: Array, ends: Array, bounds: Array | None) -> Array:
        """`ends` in the samples' units. Clamped values and bounds hold to the last bit."""
        points = self._landscape.tuning.restore(ends)
        return np.where(self._held, starts, points if bounds is None else np.clip(points, *bounds))


def _clamped(clamp: Any, columns: int) -> Array:
    """A mask of the clamped columns, from their indices or from a mask."""
    held = np.zeros(columns, bool)
    try:
        chosen = np.asarray(clamp)
        if chosen.size:
            held[chosen] = True
    except (IndexError, ValueError):
        raise EpigradError(f"clamp is {clamp!r}; expected column indices below {columns}, or a mask of them") from None
    return held
