"""Simulated arms and memories that have learned them, and how far off those are."""

import functools
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros import ArmMemory
from epigrad_ros.arm import Chain
from epigrad_ros.arm.calibration.intervals import CHI_SQUARE_95
from epigrad_ros.arm.calibration.model import squared_distances
from epigrad_ros.arm.kinematics.chain import linearised
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.explorer import Explorer
from epigrad_ros.simulation.urdf import serial_urdf

NOISE = (5e-4, 2e-3)  # m and rad, on each axis
EXACT = (0.0, 0.0)


@functools.cache
def simulated(model):
    """A model by name, or a tuple of segments. Shared between tests, so add no obstacle to it."""
    if isinstance(model, str):
        return SimulatedArm(model)
    with tempfile.TemporaryDirectory() as folder:
        urdf = Path(folder, "arm.urdf")
        urdf.write_text(serial_urdf(model))
        return SimulatedArm(urdf)


def measured(arm, count, seed=0, noise=EXACT):
    """Random joints, positions and orientations. `seed` may be a generator."""
    rng = np.random.default_rng(seed)
    joints = arm.random_joints(count, rng)
    return joints, *arm.measure(joints, rng, *noise)


def learned(arm, count=60, seed=0, noise=EXACT, oriented=True, **options):
    """A memory of `count` random samples, stamped 1, 2, 3, ... seconds."""
    joints, positions, orientations = measured(arm, count, seed, noise)
    memory = ArmMemory(arm.joint_names, arm.limits, **options)
    return memory.learn(joints, positions, orientations if oriented else None, 1.0 + np.arange(count))


def distances(a, b):
    return np.linalg.norm(np.subtract(a, b), axis=-1)


def angles(a, b):
    return (Rotation.from_quat(a) * Rotation.from_quat(b).inv()).magnitude()


def errors(memory, arm, count=300):
    """How far the memory's predictions are from PyBullet (m)."""
    joints, positions, _ = measured(arm, count, seed=999)
    return distances(memory.predict(joints).position, positions)


def reaches(arm, joints, positions, orientations=None, distance=1e-4, angle=1e-3):
    """PyBullet's verdict on each answer: within the limits, and at the target."""
    joints = np.atleast_2d(joints)
    places, turns = arm.poses(joints)
    good = (distances(places, positions) < distance) & (
        (joints >= arm.limits[:, 0]) & (joints <= arm.limits[:, 1])
    ).all(1)
    return good if orientations is None else good & (angles(turns, orientations) < angle)


def coverage(memory, joints, positions):
    """The share of measured positions within their predicted 95% region."""
    prediction = memory.predict(joints)
    return np.mean(squared_distances(positions - prediction.position, prediction.covariance) < CHI_SQUARE_95)


def sensitivities(arm: SimulatedArm, chain: Chain, joints: np.ndarray) -> np.ndarray:
    """(N, 6, P): how the pose at each of `joints` moves with the chain's parameters."""
    rows = np.empty((len(joints), 6, chain.parameters))
    linearised(chain.table, joints, np.hstack(arm.poses(joints)), np.empty((len(joints), 6)), rows)
    return rows


def wandering(arm: SimulatedArm, count: int, rng: np.random.Generator) -> np.ndarray:
    """Joints that move smoothly through most of their ranges, up to about 1.5 rad/s, sampled at 30 Hz."""
    time, (lower, upper) = np.arange(count)[:, None, None] / 30, arm.ranges.T
    rates, phases = rng.uniform([[[0.3]], [[0]]], [[[0.9]], [[2 * np.pi]]], (2, 2, len(lower)))
    return (lower + upper) / 2 + np.minimum(upper - lower, 6) / 4 * np.sin(rates * time + phases).sum(axis=1)


def explored(arm: SimulatedArm, count: int, rng: np.random.Generator) -> np.ndarray:
    """The joints of the simulator node's own sweep, at 50 Hz."""
    explorer, moves = Explorer(arm, rng), [arm.home[None]]
    while sum(map(len, moves)) < count:
        moves.append(explorer.next_move(moves[-1][-1], 2.0)[1])
    return np.vstack(moves)[:count]


def swept(arm, rng, count=3000):
    """A memory that has observed the simulator's sweep as the node does: noisy, and a few samples at a time."""
    joints, memory = explored(arm, count, rng)[::3], ArmMemory(arm.joint_names, arm.limits)
    for rows in np.array_split(np.arange(len(joints)), 20):
        memory.observe(joints[rows], *arm.measure(joints[rows], rng, *NOISE), 0.06 * rows)
    return memory


def miss(body, joints, position, orientation=None):
    """How far from a target the tool truly is at `joints`, in metres and radians."""
    positions, orientations = body.poses(np.array([joints]))
    turn = 0.0 if orientation is None else 2 * np.arccos(min(1.0, abs(orientations[0] @ orientation)))
    return float(np.linalg.norm(positions[0] - position)), float(turn)
