"""The paper's memory at its barest: a random projection, and the matrix of the samples' features."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_blas_funcs

from epigrad_ros.checks import Array
from epigrad_ros.memory.precision import gram_of, left_out, root_of
from epigrad_ros.memory.projection import features_of

CACHED_ROWS = 256  # whose features stay in the processor's cache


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
        """`U = φᵀSφ` (N,) at `points` (N, d) (equation 6), in single precision if all are."""
        values, triangular_product = np.empty(len(points)), get_blas_funcs("trmm", [self.root])
        for first in range(0, len(points), CACHED_ROWS):
            features = features_of(self.weights, points[first : first + CACHED_ROWS])
            whitened = triangular_product(1.0, self.root.T, features.T, trans_a=True, overwrite_b=True).T
            values[first : first + CACHED_ROWS] = np.einsum("ij,ij->i", whitened, whitened)
        return values

    def held_out_uncertainty(self, samples: Array) -> Array:
        """`U` (N,) at stored `samples` (N, d), each in a memory without it: what new samples like them would get."""
        return left_out(self.uncertainty(samples))
