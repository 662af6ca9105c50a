"""The matrix that holds a memory, `S⁻¹ = αI + βΦᵀΦ` (equation 4), and its inverse root."""

import numpy as np
import scipy.linalg

from epigrad_ros.checks import Array
from epigrad_ros.memory.projection import features_of

CHUNK = 2048  # rows projected at a time, so that memory does not grow with the samples


def gram_of(weights: Array, points: Array) -> Array:
    """`ΦᵀΦ` of `points`."""
    gram = np.zeros((weights.shape[1],) * 2)
    for first in range(0, len(points), CHUNK):
        features = features_of(weights, points[first : first + CHUNK])
        gram += features.T @ features
    return gram


def root_of(gram: Array, prior: float) -> Array:
    """The lower triangular `R` with `RᵀR = S = (prior · I + gram)⁻¹`."""
    padded = np.array(gram, float, order="C")
    padded.ravel()[:: len(gram) + 1] += prior
    factor = scipy.linalg.cholesky(padded.T, overwrite_a=True, check_finite=False)  # LAPACK's own order spares copies
    return np.ascontiguousarray(scipy.linalg.lapack.dtrtri(factor, overwrite_c=True)[0].T)


def left_out(values: Array) -> Array:
    """From `U` of stored samples, the `U` that each would have had it not been stored (Sherman–Morrison)."""
    return values / np.maximum(1 - values, 1e-12)
