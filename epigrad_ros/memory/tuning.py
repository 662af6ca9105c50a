"""How a memory picks its whitening, scale and prior from the samples."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.precision import gram_of
from epigrad_ros.memory.projection import BLOCK, draw_weights, features_of

MAX_FEATURES = 4096  # the matrix then takes 128 MB
MAX_COLUMNS = 4096
MAX_SCALE = 1000.0
SCALES = (1.0, 2.0, 4.0, 8.0)  # below 1 the features are polynomials; above 8, steps with no slope between them
SMOOTHINGS = np.logspace(-8, -1.5, 14)  # α / N; below the first, rounding in the matrix starts to show
BY_HEART = (2.0, 1e-6)  # the scale and smoothing for samples too few to tell noise from pattern: each is a minimum
GOOD_ENOUGH = 0.95  # the smoothest choice with this share of the best score wins: finer ones add false minima
DOUBT = 3.0  # standard errors taken off each score, as a few rows can carry that of a fine choice; fewer for few rows
FREEDOM_COST = 4.0  # off the log score, per degree of freedom and scored row: ripples hurt recall more than a score
SCORED_ROWS = 1024
SCORED_DIRECTIONS = 3
ROUNDING = 1e-14  # a column whose range is below this share of its size holds one value
CONSTANT_SPREAD = 1e-6  # the spread given to such a column, as a share of its size


@dataclass(frozen=True)
class Settings:
    """What the user chose. `None` leaves the choice to the memory."""

    seed: int = 0
    features: int | None = None
    scale: float | None = None
    prior: float | None = None
    centre: Array | None = None
    spread: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", checks.whole("seed", self.seed, 0, 2**63 - 1))
        if self.features is not None:
            object.__setattr__(self, "features", checks.whole("features", self.features, 1, MAX_FEATURES))
        for name in ("scale", "prior"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, checks.positive(name, value))
        if self.scale is not None and self.scale > MAX_SCALE:
            raise EpigradError(f"scale is {self.scale}; expected at most {MAX_SCALE:g}, as it acts on whitened samples")
        for name in ("centre", "spread"):
            if (value := getattr(self, name)) is not None:
                array = checks.numbers(name, value)
                object.__setattr__(self, name, checks.vector(name, array, array.size).copy())
        if self.spread is not None and (self.spread < 1 / checks.LARGEST).any():
            raise EpigradError(f"spread is {self.spread}; expected numbers above zero")

    def __eq__(self, other: object) -> bool:
        return all(np.array_equal(getattr(self, f.name), getattr(other, f.name, ())) for f in fields(self))

    def check_columns(self, columns: int) -> None:
        checks.whole("the number of columns", columns, 1, MAX_COLUMNS)
        for name in ("centre", "spread"):
            if (given := getattr(self, name)) is not None and len(given) != columns:
                raise EpigradError(f"samples have {columns} columns, but {name} has {len(given)} values")

    def pack(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "features": self.features,
            "scale": self.scale,
            "prior": self.prior,
            "centre": self.centre,
            "spread": self.spread,
        }

    @classmethod
    def unpack(cls, section: Section) -> "Settings":
        kinds = {"features": int, "scale": float, "prior": float}
        given: dict[str, Any] = {name: section.value(name, kind) for name, kind in kinds.items() if name in section}
        given |= {name: section.array(name, (None,)) for name in ("centre", "spread") if name in section}
        return cls(section.value("seed", int), **given)


@dataclass(frozen=True)
class Tuning:
    """What is in use: `φ(z) = sigmoid([(z − centre) / spread, 1] · weights)`, and `α` for each sample stored."""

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

    def pack(self) -> dict[str, Any]:
        return {
            "centre": self.centre,
            "spread": self.spread,
            "scale": self.scale,
            "weights": self.weights,
            "smoothing": self.smoothing,
        }


def whitening_of(rows: Array, settings: Settings) -> tuple[Array, Array]:
    """The mean and standard deviation of each column, with a few wild values pulled in first."""
    ordered = np.sort(rows, axis=0)
    low, high = ordered[len(rows) // 100], ordered[-1 - len(rows) // 100]
    reach = np.where(high - low > ROUNDING * np.abs(high), high - low, np.inf)
    tame = np.clip(ordered, low - reach, high + reach)
    varies = ordered[-1] - ordered[0] > ROUNDING * np.abs(high)
    centre = np.where(varies, tame.mean(axis=0), high)
    spread = np.where(varies, tame.std(axis=0), CONSTANT_SPREAD * np.where(centre == 0, 1, np.abs(centre)))
    return (
        centre if settings.centre is None else settings.centre,
        np.maximum(spread, 1 / checks.LARGEST) if settings.spread is None else settings.spread,
    )


def usual_features(columns: int) -> int:
    return max(128, min(64 * columns, 256), min(4 * columns, 1024))


def unit_weights(columns: int, scale: float, settings: Settings) -> Array:
    """Weights for whitened points. A feature's input varies by about `scale`, however many columns there are."""
    count = -(-(settings.features or usual_features(columns)) // BLOCK) * BLOCK
    return draw_weights(count, np.zeros(columns), np.ones(columns), scale / np.sqrt(columns), scale, settings.seed)


def principal_axes(rows: Array) -> Array:
    """The directions in which `rows` vary, widest first, each as long as their standard deviation along it."""
    _, widths, axes = np.linalg.svd((rows - rows.mean(axis=0)) / np.sqrt(len(rows)), full_matrices=False)
    return (axes * widths[:, None])[widths > 1e-6 * max(widths[0], 1e-3)]


def tune(rows: Array, settings: Settings, count: int) -> Tuning:
    """Choose what `settings` leave open, for `count` samples like `rows`. The order of the rows does not matter."""
    centre, spread = whitening_of(rows, settings)
    scale, smoothing = settings.scale or BY_HEART[0], BY_HEART[1]
    if not (settings.scale and settings.prior):
        whitened = (rows[np.lexsort(rows.T)] - centre) / spread
        axes = principal_axes(np.clip(whitened, -10, 10))
        if len(axes) and len(rows) > max(2 * len(axes), 8):
            scales = (settings.scale,) if settings.scale else SCALES
            smoothings = np.array([settings.prior / count]) if settings.prior else SMOOTHINGS
            scale, smoothing = _smoothest_good_choice(whitened, axes, scales, smoothings, settings)
    return Tuning(centre, spread, scale, unit_weights(rows.shape[1], scale, settings), smoothing)


def _smoothest_good_choice(
    rows: Array, axes: Array, scales: tuple[float, ...], smoothings: Array, settings: Settings
) -> tuple[float, float]:
    rng = np.random.default_rng(settings.seed)
    scored = rows[rng.permutation(len(rows))[:SCORED_ROWS]]
    picks = rng.random((len(scored), len(axes))).argsort(axis=1)[:, :SCORED_DIRECTIONS].T
    weights = [unit_weights(rows.shape[1], scale, settings) for scale in scales]
    scores, errors, freedoms = np.stack([_scores(w, rows, scored, axes, picks, smoothings) for w in weights], axis=1)
    scores -= min(DOUBT, np.sqrt(len(scored)) / 4) * errors
    scores *= np.exp(-FREEDOM_COST * np.sign(scores) * freedoms / len(scored))
    good = scores >= min(scores.max(), GOOD_ENOUGH * scores.max())
    row, column = np.unravel_index(np.where(good, freedoms, np.inf).argmin(), good.shape)
    return scales[row], float(smoothings[column])


def _scores(weights: Array, rows: Array, scored: Array, axes: Array, picks: Array, smoothings: Array) -> Array:
    """For each smoothing: how well `U^−γ` fits as a density, that score's standard error, and the degrees of freedom.

    Score matching (Hyvärinen, 2005) needs no normalising constant: it is the mean of `2γ Δ log U − γ² |∇ log U|²`, at
    the best `γ`. Each `scored` row is left out of its own `U` in closed form, and is probed along `axes[picks]`.
    """
    values, vectors = np.linalg.eigh(gram_of(weights, rows))
    values = np.maximum(values, 0)
    inverse = 1 / (values[:, None] + len(rows) * np.maximum(smoothings, 1e-12))
    features = features_of(weights, scored)
    rotated, first = features @ vectors, features * (1 - features)
    own = rotated**2 @ inverse
    slope, stiffness, squares = np.zeros_like(own), np.zeros_like(own), np.zeros_like(features)
    rates = axes @ weights[:-1]
    for pick in picks:
        change = (first * rates[pick]) @ vectors
        slope += ((change * rotated) @ inverse) ** 2
        stiffness += change**2 @ inverse
        squares += rates[pick] ** 2
    bend = (((first * (1 - 2 * features) * squares) @ vectors) * rotated) @ inverse
    steepness = 4 * slope / own**2
    curvature = 2 * (stiffness * (1 - own) + bend + slope) / own - steepness
    power = np.maximum(curvature.mean(axis=0), 0) / (steepness.mean(axis=0) + 1e-300)
    each = 2 * power * curvature - power**2 * steepness
    return np.array([each.mean(axis=0), each.std(axis=0) / np.sqrt(len(each)), values @ inverse])
