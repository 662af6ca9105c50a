"""Judge a memory by measurements."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm import ArmMemory, Prediction, Samples
from epigrad_ros.arm.calibration.intervals import CHI_SQUARE_95
from epigrad_ros.arm.calibration.model import squared_distances
from epigrad_ros.arm.frames.learned import MEASURED
from epigrad_ros.arm.kinematics.radius import radii_95
from epigrad_ros.arm.online.change_detection import SUSPECT
from epigrad_ros.checks import Array

CURVE_POINTS = 4  # fits; the memory itself is one more point
SAMPLES_PER_JOINT = 5  # at the start of the learning curve
MOST_CURVE_SAMPLES = 3000
CURVE_PROBES = 2000


@dataclass(frozen=True)
class Scores:
    """For each measurement."""

    errors: Array  # m
    turns: Array | None  # rad
    radii: Array  # m, of the 95% region
    covered: Array
    rejected: Array


def score(arm: ArmMemory, samples: Samples) -> Scores:
    samples, prediction = arm.as_stored(samples), _measurable(arm, samples)
    misses = samples.positions - prediction.position
    squares = squared_distances(misses, prediction.covariance)
    orientations, turns = None if prediction.orientation is None else samples.orientations, None
    if orientations is not None:
        turns = (Rotation.from_quat(prediction.orientation).inv() * Rotation.from_quat(orientations)).magnitude()
    if orientations is None:  # what was not measured is no surprise
        orientations = prediction.orientation
    raw = arm.as_stored(replace(samples, orientations=orientations if arm.report.has_orientation else None))
    rejected = arm.surprise(raw.joints, raw.positions, raw.orientations) > SUSPECT
    errors = np.linalg.norm(misses, axis=1)
    return Scores(errors, turns, radii_95(prediction.covariance), squares <= CHI_SQUARE_95, rejected)


def learning_curve(
    arm: ArmMemory, samples: Samples, seed: int, progress: Callable[[float], object]
) -> list[tuple[int, float]]:
    """The median error on `samples` of memories that learned ever more of the arm's own samples, and of the arm."""
    own, probes = arm.samples, arm.as_stored(samples.thinned(CURVE_PROBES))
    order = np.random.default_rng(seed).permutation(len(own))
    fewest, most = (
        (1 if arm.robot else SAMPLES_PER_JOINT) * len(arm.joint_names),
        min(len(own) // 2, MOST_CURVE_SAMPLES),
    )
    sizes = np.unique(np.geomspace(fewest, most, CURVE_POINTS).astype(int)) if most >= fewest else np.zeros(0, int)
    memories = []
    for done, size in enumerate(sizes, 1):
        part, memory = own[np.sort(order[:size])], ArmMemory(arm.joint_names, seed=seed, robot=arm.robot)
        memory.learn(part.joints, part.positions, part.orientations, part.times)
        memories += [(int(size), memory)] if memory.report.is_registered else []
        progress(done / len(sizes))
    return [
        (size, float(np.median(np.linalg.norm(_measurable(memory, probes).position - probes.positions, axis=1))))
        for size, memory in [*memories, (len(own), arm)]
    ]


def _measurable(arm: ArmMemory, samples: Samples) -> Prediction:
    return arm.predict(samples.joints, tool=MEASURED, frame=MEASURED)
