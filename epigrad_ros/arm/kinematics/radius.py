"""The radius that holds 95% of the errors."""

import math

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel

SQUARED_RADIUS = 2.6  # that holds 95% of a round Gaussian, over the trace of its covariance


@inlined
def radius_95(trace: float) -> float:
    """The radius (m) for a 3×3 covariance with this `trace` (m²)."""
    return math.sqrt(SQUARED_RADIUS * trace)


@kernel
def radii_95(covariances: Array) -> Array:
    """`radius_95` (N,) of each of `covariances` (N, 3, 3)."""
    radii = np.empty(len(covariances))
    for row, covariance in enumerate(covariances):
        radii[row] = radius_95(covariance[0, 0] + covariance[1, 1] + covariance[2, 2])
    return radii
