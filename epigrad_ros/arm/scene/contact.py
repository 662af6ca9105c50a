"""Whether the arm touches itself, by the convex hulls of its URDF."""

import math

import numpy as np

from epigrad_ros.arm.kinematics.record import SINGLE
from epigrad_ros.arm.kinematics.transforms import Pose, Vector, dot, plus, pose_at, rotated, vector_at
from epigrad_ros.arm.scene.record import HULL_VERTICES
from epigrad_ros.compiled import Record, inlined, routine

CLEARANCE = 0.004  # m that two hulls keep: simulators add 1 mm to each, and a hull may have lost corners
GRAZE = 0.001  # m of that which a move may use up between two checks
MAX_STEPS = 40


@inlined
def _placed(frame: Pose, point: Vector) -> Vector:
    return plus(frame[9:12], 1.0, rotated(frame, point))


@inlined
def _furthest(scene: Record, hull: int, frame: Pose, sign: float, way: Vector) -> Vector:
    """The corner of a hull that lies furthest along `sign` times `way`, in the world."""
    x, y, z = (
        SINGLE(sign * dot(frame[0:3], way)),
        SINGLE(sign * dot(frame[3:6], way)),
        SINGLE(sign * dot(frame[6:9], way)),
    )
    corners, floor, best = (
        scene.hulls[hull],
        SINGLE(2 * scene.hull_balls[hull, 3] * math.sqrt(dot(way, way))),
        np.int32(0),
    )
    for k in range(HULL_VERTICES):  # positive floats order as their bits do, of which the last eight give way to k
        height = SINGLE(floor + x * corners[0, k] + y * corners[1, k] + z * corners[2, k])
        best = max(best, np.int32((height.view(np.int32) & np.int32(-HULL_VERTICES)) | np.int32(k)))
    k = int(best & (HULL_VERTICES - 1))
    corner = np.float64(corners[0, k]), np.float64(corners[1, k]), np.float64(corners[2, k])
    return _placed(frame, plus(vector_at(scene.hull_balls, hull, 0), 1.0, corner))


@routine
def pair_gap(scene: Record, work: Record, pair: int, precision: float) -> float:
    """At most the distance (m) between two hulls, less the clearance, by Gilbert's algorithm. Follows `locate`.

    It ends with a positive gap that is the share `precision` of the true one, or more.
    """
    first, second = scene.pairs[pair, 0], scene.pairs[pair, 1]
    frame, other = pose_at(work.frames, scene.hull_frames[first]), pose_at(work.frames, scene.hull_frames[second])
    between = _placed(frame, vector_at(scene.hull_balls, first, 0))
    between = plus(between, -1.0, _placed(other, vector_at(scene.hull_balls, second, 0)))
    least = max(math.sqrt(dot(between, between)) - scene.hull_balls[first, 3] - scene.hull_balls[second, 3], 0.0)
    if least > CLEARANCE * (1 + 10 * precision):
        return least - CLEARANCE
    for _ in range(MAX_STEPS):
        most = math.sqrt(dot(between, between))
        if most < 1e-6 or least - CLEARANCE > max(precision * (most - CLEARANCE), 0.0) or least > 0.99 * most:
            break
        corner = plus(
            _furthest(scene, first, frame, -1.0, between), -1.0, _furthest(scene, second, other, 1.0, between)
        )
        least, way = max(least, dot(corner, between) / most), plus(corner, -1.0, between)
        between = plus(between, min(max(-dot(between, way) / (dot(way, way) + 1e-30), 0.0), 1.0), way)
    return least - CLEARANCE
