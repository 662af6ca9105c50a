"""Ways in which an arm changes while it is in use."""

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.simulation import SimulatedArm


def _longer_tool(arm: SimulatedArm, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positions, orientations = arm.poses(joints)
    return positions + Rotation.from_quat(orientations).apply([0, 0, 0.005]), orientations


def _moved_camera(arm: SimulatedArm, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (positions, orientations), turn = arm.poses(joints), Rotation.from_rotvec([0.02, -0.03, 0.01])
    return turn.apply(positions) + np.array([0.01, 0, -0.02]), (turn * Rotation.from_quat(orientations)).as_quat()


def _slipped_joint(arm: SimulatedArm, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return arm.poses(joints + 0.03 * (np.arange(joints.shape[1]) == 2))


CHANGES = {"tool": _longer_tool, "camera": _moved_camera, "slip": _slipped_joint}  # the true poses after each
