"""Find a tip by holding it at one point in several poses, and a frame by touching three points."""

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.calibration.model import squared_distances
from epigrad_ros.arm.frames.frame import Frame
from epigrad_ros.arm.results import Prediction
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

FEWEST_POSES, MOST_POSES = 4, 10_000
LEAST_TILT = 0.08  # rad, root mean square: every axis of the tool has to swing this much between the poses
HOLD, MODEL_ERRORS = 0.004, 3.0  # a tip has slipped if it is further off than these metres, and these model errors
LEAST_HEIGHT, LEAST_LEGS = 0.005, 20.0  # of the three points' triangle, in metres and in errors of a point


def pivot(poses: Prediction, error: float) -> tuple[Array, float]:
    """The offset `t` (3,) for which `Rᵢ t + pᵢ` is one point at all of `poses`, and its variance (m² on each axis).

    `error` (m) is the model's held-out error.
    """
    count = len(poses.position)
    if not FEWEST_POSES <= count <= MOST_POSES:
        raise EpigradError(f"joints has {count:,} rows; finding a tip takes {FEWEST_POSES} to {MOST_POSES:,} poses")
    rotations = Rotation.from_quat(poses.orientation).as_matrix()
    design = (rotations - rotations.mean(axis=0)).reshape(-1, 3)
    gaps = (poses.position.mean(axis=0) - poses.position).ravel()
    offset, _, _, strengths = np.linalg.lstsq(design, gaps, rcond=None)
    if strengths[-1] < LEAST_TILT * np.sqrt(count):
        raise EpigradError(
            "these poses turn the tool too little, or about one axis only, so they leave the tip unknown; tilt and"
            " turn it by 20° or more between them"
        )
    errors, blocks = (design @ offset - gaps).reshape(-1, 3), design.reshape(-1, 3, 3)
    # The fit follows part of each row's own error, and most of it where few rows have that tilt.
    left = (1 - 1 / count) * np.eye(3) - blocks @ np.linalg.solve(design.T @ design, blocks.transpose(0, 2, 1))
    misses = np.sqrt(squared_distances(errors, left + 1e-9 * np.eye(3)))
    unsure = np.einsum("nii->n", poses.epistemic)
    if misses.max() > max(HOLD, MODEL_ERRORS * error, MODEL_ERRORS * np.sqrt(unsure.max())):
        raise EpigradError(
            f"the tip was not at one point in all of these poses: row {misses.argmax()} is"
            f" {1e3 * misses.max():.3g} mm or more from where the others put it"
        )
    freedom = 3 * count - 6
    scatter = (errors**2).sum() / (freedom - 2)  # the variance of Student's t
    # The model's errors at neighbouring poses are alike, so more than a few poses do not average them out.
    variance = scatter + unsure.mean() / 3 * count / FEWEST_POSES
    return offset, float(variance * (strengths**-2.0).sum() / 2)  # the worst direction has at most all of the sum


def through(points: Prediction) -> Frame:
    """The frame with its origin at the first of three `points`, its x through the second, and y towards the third."""
    if len(points.position) != 3:
        raise EpigradError(
            f"joints has {len(points.position):,} rows; finding a frame takes three: at its origin, on its x axis,"
            " and in its xy plane on the side of y"
        )
    origin, legs = points.position[0], points.position[1:] - points.position[0]
    normal, variance = np.cross(legs[0], legs[1]), float(np.einsum("nii->n", points.epistemic).max() / 3)
    height = np.linalg.norm(normal) / (np.linalg.norm([*legs, legs[0] - legs[1]], axis=1).max() + 1e-300)
    if height < (least := max(LEAST_HEIGHT, LEAST_LEGS * np.sqrt(variance))):
        raise EpigradError(
            f"the three points lie within {1e3 * height:.3g} mm of one line; {1e3 * least:.3g} mm is the least"
        )
    x, z = legs[0] / np.linalg.norm(legs[0]), normal / np.linalg.norm(normal)
    pose = np.vstack([np.column_stack([x, np.cross(z, x), z, origin]), np.eye(4)[3]])
    return Frame.of(pose, (variance, float(2 * variance / height**2)))
