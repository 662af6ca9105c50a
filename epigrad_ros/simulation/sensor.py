"""The noise of a simulated pose tracker."""

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.checks import Array


def add_noise(
    positions: Array, quaternions: Array, rng: np.random.Generator, position_noise: float, orientation_noise: float
) -> tuple[Array, Array]:
    """Poses with Gaussian noise of the given standard deviations along and about each axis (m, rad)."""
    positions = positions + position_noise * rng.standard_normal(positions.shape)
    if orientation_noise:
        turns = Rotation.from_rotvec(orientation_noise * rng.standard_normal(positions.shape))
        quaternions = (turns * Rotation.from_quat(quaternions)).as_quat()
    return positions, quaternions
