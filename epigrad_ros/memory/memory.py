"""`Memory`: the paper's associative memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.checks import Array
from epigrad_ros.memory.contents import Contents
from epigrad_ros.memory.descent import MAX_STEPS, derivatives, descend
from epigrad_ros.memory.precision import root_of
from epigrad_ros.memory.tuning import Settings


@dataclass(frozen=True)
class Recall:
    point: Array
    uncertainty: Any
    familiar: Any
    covariance: Array


class Memory:
    def __init__(
        self,
        seed: int = 0,
        *,
        features: int = 256,
        scale: float | None = None,
        prior: float | None = None,
        centre: Any = None,
        spread: Any = None,
    ) -> None:
        self._settings = Settings(seed, features, scale, prior, centre, spread)
        self._contents: Any = None

    def learn(self, samples: ArrayLike) -> "Memory":
        rows = checks.table("samples", samples)
        return self._set(self._contents.plus(rows) if self._contents else Contents.of(rows, self._settings))

    def _set(self, contents: Contents) -> "Memory":
        self._contents, self._tuning, self._root = contents, contents.tuning, root_of(contents.gram, contents.prior)
        self._edge = 10 * self.uncertainty(contents.digest.rows).min()
        return self

    def _derivative(self, points: ArrayLike, order: int) -> Any:
        rows = self._tuning.whiten(checks.table("points", points, len(self._tuning.centre)))
        result = derivatives(self._tuning.weights, self._root, rows, np.arange(rows.shape[1]), order)[order]
        result = result / (1, self._tuning.spread, np.outer(self._tuning.spread, self._tuning.spread))[order]
        return result[0] if np.ndim(points) == 1 else result

    def uncertainty(self, points: ArrayLike) -> Any:
        return self._derivative(points, 0)

    def gradient(self, points: ArrayLike) -> Array:
        return self._derivative(points, 1)

    def hessian(self, points: ArrayLike) -> Array:
        return self._derivative(points, 2)

    def recall(self, start: ArrayLike, clamp: Any = ()) -> Recall:
        tuning = self._tuning
        rows = tuning.whiten(checks.table("start", start, len(tuning.centre)))
        free = np.setdiff1d(np.arange(rows.shape[1]), clamp)
        box = tuning.whiten(self._contents.digest.box) + np.array([[-3.0], [3.0]])
        values = descend(tuning.weights, self._root, rows, free, box, 0.5, MAX_STEPS)
        points = tuning.restore(rows)
        covariance = np.linalg.pinv(self.hessian(points)[:, free][:, :, free]) * values[:, None, None]
        index: Any = 0 if np.ndim(start) == 1 else slice(None)
        return Recall(points[index], values[index], (values < self._edge)[index], covariance[index])

    def pack(self) -> dict[str, Any]:
        return {"settings": vars(self._settings), "contents": self._contents.pack()}

    @classmethod
    def unpack(cls, section: Section) -> "Memory":
        memory = cls(
            section.value("settings/seed", int),
            features=section.value("settings/features", int),
            prior=section.value("settings/prior") if "settings/prior" in section else None,
        )
        return memory._set(Contents.unpack(section.section("contents"), memory._settings))
