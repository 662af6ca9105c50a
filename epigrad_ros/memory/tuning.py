"""How a memory picks its whitening, scale and prior from the samples."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.memory.projection import draw_weights

FINEST = 1e-9  # a column that varies by less than this share of its size holds one value and rounding
CONSTANT_SPREAD = 1e-6  # the spread given to such a column, as a share of its size
BIAS = 1.5  # in units of the scale: puts the sigmoids' edges all over the whitened samples


@dataclass(frozen=True)
class Settings:
    """What the user chose. `None` leaves the choice to the memory."""

    seed: int
    features: int
    scale: float | None = None
    prior: float | None = None
    centre: Array | None = None
    spread: Array | None = None


@dataclass(frozen=True)
class Tuning:
    """What is in use: `φ(z) = sigmoid(weights · [(z − centre) / spread, 1])`, and `α` for each sample stored."""

    centre: Array
    spread: Array
    scale: float
    weights: Array
    smoothing: float

    def whiten(self, points: Array) -> Array:
        return (points - self.centre) / self.spread

    def restore(self, whitened: Array) -> Array:
        return whitened * self.spread + self.centre

    def projects_like(self, other: "Tuning") -> bool:
        return all(np.array_equal(getattr(self, a), getattr(other, a)) for a in ("centre", "spread", "weights"))


def whitening_of(rows: Array, settings: Settings) -> tuple[Array, Array]:
    """The mean and standard deviation of each column, with a few wild values pulled in first."""
    low, high = np.quantile(rows, (0.01, 0.99), axis=0, method="nearest")
    reach = np.where(high > low, high - low, np.inf)
    tame = np.clip(rows, low - reach, high + reach)
    centre, spread = tame.mean(axis=0), tame.std(axis=0)
    size = np.where(centre == 0, 1.0, np.abs(centre))
    spread = np.where(np.ptp(rows, axis=0) > 1e-14 * np.abs(centre), spread, 0)
    spread = np.where(spread > 0, spread, CONSTANT_SPREAD * size)
    return (
        centre if settings.centre is None else settings.centre,
        spread if settings.spread is None else settings.spread,
    )


def unit_weights(columns: int, scale: float, settings: Settings) -> Array:
    """Weights for whitened points. A feature's input varies by about `scale`, however many columns there are."""
    slope = scale / np.sqrt(columns)
    return draw_weights(
        settings.features, np.zeros(columns), np.ones(columns), slope, BIAS * scale / np.sqrt(2), settings.seed
    )


def tune(rows: Array, settings: Settings) -> Tuning:
    centre, spread = whitening_of(rows, settings)
    scale = settings.scale or 3.0
    return Tuning(centre, spread, scale, unit_weights(rows.shape[1], scale, settings), 1e-5)
