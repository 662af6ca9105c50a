"""The random projection `φ(z) = sigmoid(Wz + b)` (equations 8 and 9), and `U` from its features (equation 6)."""

from typing import Any

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel

SATURATION = 40.0  # the sigmoid is within rounding of 0 or 1 beyond this
BLOCK = 4  # rows of the root that one pass takes together; the number of features is a multiple of it


def draw_weights(count: int, centre: Array, spread: Array, scale: float | Array, bias: float, seed: int) -> Array:
    """Weights `(d + 1, count)` that act on raw points, the bias in the last row.

    They whiten by `centre` and `spread`, then project with `W ~ N(0, scale²)` and `b ~ N(0, bias²)`.
    """
    weights = np.random.default_rng(seed).standard_normal((len(centre) + 1, count))
    weights[:-1] *= (scale / spread)[:, None]
    weights[-1] = bias * weights[-1] - centre @ weights[:-1]
    return weights


@inlined
def sigmoid(x: Any) -> float:
    """Equation 9, to 1e-15, in plain arithmetic: a call to `exp` would keep the loop around it from vectorising.

    `exp(x / 32)` is the ratio `above / below` of a Padé approximant; five squarings undo the division.
    A single-precision `x` stays so, which is twice as fast and good to 1e-6.
    """
    real = type(x)
    r = min(max(x, real(-SATURATION)), real(SATURATION)) * real(1 / 32)
    s = r * r
    even = real(1) + s * (real(1 / 9) + s * real(1 / 1008))
    odd = r * (real(1 / 2) + s * (real(1 / 72) + s * real(1 / 30240)))
    above, below = even + odd, even - odd
    for _ in range(5):
        above *= above
        below *= below
    return above / (above + below)


@inlined
def project(weights: Array, point: Array, features: Array) -> None:
    """Write `φ(point)` into `features`."""
    inputs, count = weights.shape[0] - 1, weights.shape[1]
    for k in range(count):
        features[k] = weights[inputs, k]
    for i in range(inputs):
        coordinate = point[i]
        for k in range(count):
            features[k] += weights[i, k] * coordinate
    for k in range(count):
        features[k] = sigmoid(features[k])


@inlined
def uncertainty_of(root: Array, features: Array) -> float:
    """`U = φᵀSφ = |Rφ|²`, where `root` is the lower triangular `R` with `S = RᵀR`. Single precision works too."""
    count = root.shape[0]
    total = 0.0
    for row in range(0, count, BLOCK):
        a = b = c = d = root[0, 1]  # zero, in the root's own precision
        for k in range(min((row + 32) // 32 * 32, count)):  # whole vectors; the root is zero past its diagonal
            a += root[row, k] * features[k]
            b += root[row + 1, k] * features[k]
            c += root[row + 2, k] * features[k]
            d += root[row + 3, k] * features[k]
        total += a * a + b * b + c * c + d * d
    return total


@kernel
def features_of(weights: Array, points: Array) -> Array:
    """`Φ`: a row of features for each row of `points`."""
    features = np.empty((len(points), weights.shape[1]), weights.dtype)
    for row in range(len(points)):
        project(weights, points[row], features[row])
    return features
