"""Where a tool's tip is in a frame, and how sure that is."""

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.frames.frame import Frame
from epigrad_ros.arm.results import Prediction
from epigrad_ros.checks import Array


def mounted(tips: Prediction, noise: Array, tool: Frame, frame: Frame) -> Prediction:
    """N `tips`, which have the sensor's frame and the measured axes, with the axes of `tool` and in `frame`.

    `noise` (6, 6) is the covariance of a measurement.
    """
    back, orientation, aleatoric = frame.rotation.inv(), None, tips.aleatoric
    position = back.apply(tips.position - frame.position)
    if tips.orientation is not None:
        measured = Rotation.from_quat(tips.orientation)
        orientation = (back * measured * tool.rotation).as_quat(canonical=True)
        swings = np.cross(measured.apply(tool.position)[:, None], np.eye(3))
        carried = np.dstack([np.broadcast_to(np.eye(3), swings.shape), swings])
        aleatoric = carried @ noise @ carried.transpose(0, 2, 1)
    added, axes = (tool.variances[0] + frame.variance_at(position))[:, None, None] * np.eye(3), back.as_matrix()
    epistemic, aleatoric = axes @ tips.epistemic @ axes.T + added, axes @ aleatoric @ axes.T
    return Prediction(position, orientation, tips.familiarity, epistemic + aleatoric, epistemic, aleatoric)
