"""Tell classes apart by the ratio of their memories' `U`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.memory.feature_memory import FeatureMemory
from epigrad_ros.memory.precision import gram_of, left_out, root_of

TINY = 1e-300  # keeps the logarithm finite where every feature is zero


@dataclass(frozen=True)
class RatioClassifier:
    """A memory for each class, all on one projection. `1/U` behaves like a power of its class's density."""

    memories: tuple[FeatureMemory, ...]

    @classmethod
    def of(cls, weights: Array, classes: Sequence[Array], priors: Sequence[float]) -> "RatioClassifier":
        """From the samples (N, d) of each class, and its `α`."""
        return cls.of_grams(weights, [gram_of(weights, samples) for samples in classes], priors)

    @classmethod
    def of_grams(cls, weights: Array, grams: Sequence[Array], priors: Sequence[float]) -> "RatioClassifier":
        """From `ΦᵀΦ` (K, K) of each class, so that several priors can be tried for the price of one."""
        return cls(tuple(FeatureMemory(weights, root_of(*pair)) for pair in zip(grams, priors, strict=True)))

    def evidence(self, points: Array, stored_in: Array | int | None = None) -> Array:
        """`−log U` (N, classes) at `points` (N, d). Stored samples are left out of the class they are `stored_in`."""
        values = np.column_stack([memory.uncertainty(points) for memory in self.memories]) + TINY
        if stored_in is not None:
            own = np.arange(len(points)), stored_in
            values[own] = left_out(values[own])
        return -np.log(values)

    def log_ratio(self, points: Array, stored_in: int | None = None) -> Array:
        """`log(U₀ / U₁)` (N,): how much more like the second class than the first each of `points` is."""
        return np.diff(self.evidence(points, stored_in))[:, 0]
