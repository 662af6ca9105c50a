"""Simulated arms and memories that have learned them, for the tests of the arm's library."""

import functools
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros import ArmMemory
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.urdf import serial_urdf

NOISE = (5e-4, 2e-3)


@functools.cache
def simulated(model):
    """A model by name, or a tuple of segments. Shared between tests, so add no obstacle to it."""
    if isinstance(model, str):
        return SimulatedArm(model)
    with tempfile.TemporaryDirectory() as folder:
        urdf = Path(folder, "arm.urdf")
        urdf.write_text(serial_urdf(model))
        return SimulatedArm(urdf)


def measured(arm, count, seed=0, noise=(0, 0)):
    """Random joints, positions and orientations."""
    rng = np.random.default_rng(seed)
    joints = arm.random_joints(count, rng)
    return joints, *arm.measure(joints, rng, *noise)


def learned(arm, count=60, seed=0, noise=(0, 0), oriented=True, **options):
    joints, positions, orientations = measured(arm, count, seed, noise)
    memory = ArmMemory(arm.joint_names, arm.limits, **options)
    return memory.learn(joints, positions, orientations if oriented else None, np.arange(count))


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
    prediction = memory.predict(joints)
    missed = positions - prediction.position
    return np.mean(np.einsum("ni,nij,nj->n", missed, np.linalg.inv(prediction.covariance), missed) < 7.815)
