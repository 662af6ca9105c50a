"""The arms and the targets on which IK is measured, and PyBullet's verdict on the answers."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.simulation import MODELS, SimulatedArm
from epigrad_ros.simulation.bullet import bundled
from epigrad_ros.simulation.urdf import Segment, X, Y, Z, serial_urdf

POSITION_TOLERANCE = 1e-4  # m
ORIENTATION_TOLERANCE = 1e-3  # rad
WARM_SPREAD = 0.1  # rad

# Two parallel axes and a spherical wrist, as most industrial arms have: there is a closed form, which EAIK finds.
INDUSTRIAL = (
    Segment("waist", Z, (0.05, 0, 0.33), 2.9),
    Segment("shoulder", Y, (0, 0, 0.33), 1.9),
    Segment("elbow", Y, (0.1, 0, 0.035), 2.2),
    Segment("forearm", X, (0.235, 0, 0), 3.1),
    Segment("wrist", Y, (0.08, 0, 0), 2.1),
    Segment("flange_roll", X, (0, 0, 0), 3.1),
)
# A UR5: three parallel axes, and a wrist whose axes do not meet in one point.
COBOT = (
    Segment("shoulder_pan", Z, (0, 0.136, 0.089), 2 * np.pi),
    Segment("shoulder_lift", Y, (0.425, -0.12, 0), 2 * np.pi),
    Segment("elbow", Y, (0.392, 0, 0), np.pi),
    Segment("wrist_1", Y, (0, 0.093, 0), 2 * np.pi),
    Segment("wrist_2", Z, (0, 0, -0.095), 2 * np.pi),
    Segment("wrist_3", Y, (0, 0.082, 0), 2 * np.pi),
)
# Five servos. The tool's z lies along the last axis, and in the plane of the arm.
HOBBY = (
    Segment("shoulder_pan", Z, (0.03, 0, 0.11), 1.9),
    Segment("shoulder_lift", Y, (0.028, 0, 0.14), 1.7),
    Segment("elbow", Y, (0, 0, 0.135), 1.7),
    Segment("wrist_flex", Y, (0, 0, 0.06), 1.7),
    Segment("wrist_roll", Z, (0, 0, 0.1), 2.7),
)
SEGMENTS = {"industrial": INDUSTRIAL, "cobot": COBOT, "hobby": HOBBY}


def random_segments(count: int) -> list[Segment]:
    """An arm about a metre long, with random offsets and limits, whose neighbouring axes differ."""
    rng = np.random.default_rng(count)
    axes = 2 + np.cumsum([0, *rng.integers(1, 3, count - 1)])
    reaches = (rng.uniform(-0.3, 0.3, (count, 3)) + Z) / count
    limits = rng.uniform(2, 3, count)
    return [Segment(f"joint{i}", (X, Y, Z)[axes[i] % 3], tuple(reaches[i]), limits[i]) for i in range(count)]


@contextlib.contextmanager
def open_arm(name: str) -> Iterator[tuple[SimulatedArm, Path]]:
    """An arm and its URDF file: one of the simulator's rigid models, one of `SEGMENTS`, or "<number> joints"."""
    if name in MODELS:
        with SimulatedArm(name) as arm:
            yield arm, bundled(MODELS[name].urdf)
        return
    with tempfile.TemporaryDirectory() as folder:
        urdf = Path(folder, "arm.urdf")
        urdf.write_text(serial_urdf(SEGMENTS.get(name) or random_segments(int(name.split()[0]))))
        with SimulatedArm(urdf) as arm:
            yield arm, urdf


@dataclass(frozen=True)
class Queries:
    """Reachable poses, each with the joints to start from."""

    positions: np.ndarray
    quaternions: np.ndarray
    starts: np.ndarray

    @classmethod
    def draw(cls, arm: SimulatedArm, count: int, warm: bool, rng: np.random.Generator) -> "Queries":
        """Warm starts lie near joints that reach the pose; cold ones lie anywhere."""
        joints = arm.random_joints(count, rng)
        near = np.clip(joints + rng.normal(0, WARM_SPREAD, joints.shape), *arm.limits.T)
        return cls(*arm.poses(joints), near if warm else arm.random_joints(count, rng))

    def first(self, count: int) -> "Queries":
        return Queries(self.positions[:count], self.quaternions[:count], self.starts[:count])

    def matrices(self) -> np.ndarray:
        """The poses as `(N, 4, 4)` transforms."""
        matrices = np.tile(np.eye(4), (len(self.starts), 1, 1))
        matrices[:, :3, :3], matrices[:, :3, 3] = Rotation.from_quat(self.quaternions).as_matrix(), self.positions
        return matrices


def misses(arm: SimulatedArm, queries: Queries, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far PyBullet puts the tool from each target (m, rad)."""
    positions, quaternions = arm.poses(answers)
    turns = Rotation.from_quat(quaternions) * Rotation.from_quat(queries.quaternions).inv()
    return np.linalg.norm(positions - queries.positions, axis=1), turns.magnitude()


def solved(arm: SimulatedArm, queries: Queries, answers: np.ndarray) -> np.ndarray:
    """Which answers reach their target, within the joint limits."""
    distances, angles = misses(arm, queries, answers)
    within = ((answers >= arm.limits[:, 0]) & (answers <= arm.limits[:, 1])).all(axis=1)
    return within & (distances <= POSITION_TOLERANCE) & (angles <= ORIENTATION_TOLERANCE)
