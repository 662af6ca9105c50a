"""The radius that holds 95% of the errors."""

import math

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel

NORMAL_95 = 1.6449  # standard deviations below which 95% of a Gaussian lies


@inlined
def radius_95(covariance: Array) -> float:
    """The radius of the ball that holds 95% of a Gaussian with this `covariance` (3, 3), to within 2%.

    The squared length is taken for the χ² with its mean and variance, whose quantile is Wilson and Hilferty's.
    """
    trace = squares = 0.0
    for i in range(3):
        trace += covariance[i, i]
        for j in range(3):
            squares += covariance[i, j] ** 2
    variance = 2 / 9 * squares / (trace * trace) if 1e-150 < trace < 1e150 else 2 / 9
    return math.sqrt(trace * (1 - variance + NORMAL_95 * math.sqrt(variance)) ** 3)


@kernel
def radii_95(covariances: Array) -> Array:
    """`radius_95` (N,) of each of `covariances` (N, 3, 3)."""
    radii = np.empty(len(covariances))
    for row in range(len(covariances)):
        radii[row] = radius_95(covariances[row])
    return radii
