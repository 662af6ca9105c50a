"""The paper's memory at its barest: a random projection, and the matrix of the samples' features."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.memory.precision import CHUNK, gram_of, left_out, root_of
from epigrad_ros.memory.projection import features_of


@dataclass(frozen=True)
class FeatureMemory:
    """The `weights` (d + 1, K) of `φ`, and the lower triangular `root` (K, K) with `RᵀR = S` (equation 4)."""

    weights: Array
    root: Array

    @classmethod
    def of(cls, weights: Array, samples: Array, prior: float) -> "FeatureMemory":
        """The memory of `samples` (N, d), with `α = prior`."""
        return cls(weights, root_of(gram_of(weights, samples), prior))

    def uncertainty(self, points: Array) -> Array:
        """`U = φᵀSφ` (N,) at `points` (N, d) (equation 6)."""
        values = np.empty(len(points))
        for first in range(0, len(points), CHUNK):
            whitened = features_of(self.weights, points[first : first + CHUNK]) @ self.root.T
            values[first : first + CHUNK] = np.einsum("ij,ij->i", whitened, whitened)
        return values

    def held_out_uncertainty(self, samples: Array) -> Array:
        """`U` (N,) at stored `samples` (N, d), each in a memory without it: what new samples like them would get."""
        return left_out(self.uncertainty(samples))
