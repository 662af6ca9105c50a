"""`OutlierDetector`: `U` as an anomaly score (section 4.2), with scikit-learn's conventions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from epigrad_ros import checks
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.contents import KEPT, draw
from epigrad_ros.memory.memory import Memory
from epigrad_ros.memory.precision import left_out
from epigrad_ros.memory.tuning import Settings, usual_features, whitening_of

BROADER = 5.0  # the second view has this times the prior and half the features: it finds outliers that come in groups
MANY_COLUMNS = 8  # in fewer, the same rows show finer detail, so the smoothing falls with the fourth power


class OutlierDetector(OutlierMixin, BaseEstimator):
    """Scores rows by their mean `−log U` in a few memories, without labels. Low is abnormal.

    Two views of the rows are learned: one in units of each column's spread, and a smoother one in units of its range.
    Each is learned from all the rows, and again `refits` times from the share `keep` that it finds most familiar, so
    that outliers do not vouch for each other. `contamination` is the share of the fitted rows that `predict` calls
    outliers. `scale` is that of `Memory`, and `smoothing` is its prior for each row, given eight columns or more.
    """

    def __init__(
        self,
        *,
        contamination: float = 0.1,
        keep: float = 0.7,
        refits: int = 3,
        scale: float = 2.0,
        smoothing: float = 0.01,
        random_state: Any = None,
    ) -> None:
        self.contamination = contamination
        self.keep = keep
        self.refits = refits
        self.scale = scale
        self.smoothing = smoothing
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> "OutlierDetector":
        for name, most in (("contamination", 0.5), ("keep", 1.0), ("scale", np.inf), ("smoothing", np.inf)):
            if checks.positive(name, getattr(self, name)) > most:
                raise EpigradError(f"{name} is {getattr(self, name)}; expected at most {most}")
        checks.whole("refits", self.refits, 0, 100)
        given = self._rows(X, OutlierDetector(), reset=True)  # checked on a stand-in: bad input changes nothing here
        seed = int(check_random_state(self.random_state).randint(2**31))
        rows = draw(given, KEPT, np.random.default_rng(seed))
        centre, spread = whitening_of(rows, Settings())
        ranges = np.maximum(np.ptp(rows, axis=0), spread)
        ranges *= np.sqrt(np.mean((spread / ranges) ** 2))
        varying = max(int(np.count_nonzero(np.ptp(rows, axis=0))), 1)
        smoothing = self.smoothing * min(varying / MANY_COLUMNS, 1) ** 4
        features = usual_features(len(centre))
        self.memories_ = [
            *self._learned(rows, seed, features, smoothing, centre, spread),
            *self._learned(rows, seed + 1, features // 2, BROADER * smoothing, centre, ranges),
        ]
        validate_data(self, X, skip_check_array=True)
        self.offset_ = float(np.quantile(self._scores(rows), self.contamination))
        return self

    def score_samples(self, X: ArrayLike) -> Array:
        """The lower, the more abnormal."""
        check_is_fitted(self)
        return self._scores(self._rows(X, self, reset=False))

    def decision_function(self, X: ArrayLike) -> Array:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        """−1 for outliers and 1 for the rest."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _learned(
        self, rows: Array, seed: int, features: int, smoothing: float, centre: Array, spread: Array
    ) -> list[Memory]:
        """A memory of all the rows and, with refits, one of the most familiar."""
        memories: list[Memory] = []
        chosen = np.arange(len(rows))
        for _ in range(self.refits + 1):
            if memories:
                values = memories[-1].uncertainty(rows)
                values[chosen] = left_out(values[chosen])
                chosen = np.argsort(values)[: max(round(self.keep * len(rows)), 1)]
            prior = smoothing * len(chosen)
            memory = Memory(seed, features=features, scale=self.scale, prior=prior, centre=centre, spread=spread)
            memories[1:] = [memory.learn(rows[chosen])]
        return memories

    def _scores(self, rows: Array) -> Array:
        return -np.log([memory.uncertainty(rows) + 1e-300 for memory in self.memories_]).mean(axis=0)

    @staticmethod
    def _rows(X: ArrayLike, estimator: "OutlierDetector", reset: bool) -> Array:
        try:
            rows = validate_data(estimator, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False)
        except ValueError as error:
            raise EpigradError(str(error)) from None
        return checks.finite("X", rows)
