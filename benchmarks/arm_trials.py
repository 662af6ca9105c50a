"""What the benchmarks of the arm's memory share: a learned arm, the real data sets, and how errors are counted."""

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.harness import DATA
from epigrad_ros import ArmMemory
from epigrad_ros.arm import Chain, Samples
from epigrad_ros.arm.kinematics.chain import linearised
from epigrad_ros.simulation import SimulatedArm

NOISE = (5e-4, 2e-3)  # m and rad, on each axis
EXACT = (0.0, 0.0)
CHI_SQUARE_95 = 7.815


def learned(
    arm: SimulatedArm, count: int, rng: np.random.Generator, noise: tuple[float, float] = NOISE, oriented: bool = True
) -> ArmMemory:
    """A memory that has learned `count` random samples."""
    joints = arm.random_joints(count, rng)
    positions, orientations = arm.measure(joints, rng, *noise)
    return ArmMemory(arm.joint_names, arm.limits).learn(joints, positions, orientations if oriented else None)


def distances(positions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """In millimetres."""
    return 1e3 * np.linalg.norm(positions - truth, axis=-1)


def coverage(memory: ArmMemory, joints: np.ndarray, measured: np.ndarray) -> float:
    """The percentage of measured positions within their predicted 95% region."""
    prediction = memory.predict(joints)
    errors = measured - prediction.position
    return 100 * np.mean(
        np.einsum("ni,nij,nj->n", errors, np.linalg.inv(prediction.covariance), errors) < CHI_SQUARE_95
    )


def sensitivities(arm: SimulatedArm, chain: Chain, joints: np.ndarray) -> np.ndarray:
    """(N, 6, P): how the pose at each of `joints` moves with the chain's parameters."""
    rows = np.empty((len(joints), 6, chain.parameters))
    linearised(chain.table, joints, np.hstack(arm.poses(joints)), np.empty((len(joints), 6)), rows)
    return rows


def real_arm(name: str) -> tuple[Samples, Samples]:
    """The training and the test rows of "ur5", "wam" or "ur10"; of the last, every fifth row is a test row."""
    if name != "ur10":
        tables = (np.loadtxt(DATA / name / f"{part}.csv", delimiter=",", skiprows=1) for part in ("train", "test"))
        train, test = (Samples(np.radians(t[:, :-3]), t[:, -3:] / 1e3, None, np.arange(len(t))) for t in tables)
        return train, test
    lines = (DATA / name / "measurements_random_poses.csv").read_text().replace(",", ".").splitlines()
    table = np.genfromtxt(lines, delimiter=";", names=True)

    def columns(names: list[str]) -> np.ndarray:
        return np.column_stack([table[name] for name in names])

    joints, rows = columns([name for name in table.dtype.names if name.endswith("_joint")]), np.arange(len(table))
    rotations = Rotation.from_euler("XYZ", columns([f"measurement_r{axis}" for axis in "xyz"]), degrees=True)
    samples = Samples(joints, columns([f"measurement_{axis}" for axis in "xyz"]) / 1e3, rotations.as_quat(), rows)
    return samples[rows % 5 != 4], samples[rows % 5 == 4]


def learned_real(train: Samples) -> ArmMemory:
    names = [f"joint_{i + 1}" for i in range(train.joints.shape[1])]
    return ArmMemory(names).learn(train.joints, train.positions, train.orientations)


def wandering(arm: SimulatedArm, count: int, rng: np.random.Generator) -> np.ndarray:
    """Joints that move smoothly through most of their ranges, up to about 1.5 rad/s, sampled at 30 Hz."""
    time, (lower, upper) = np.arange(count)[:, None, None] / 30, arm.ranges.T
    rates, phases = rng.uniform([[[0.3]], [[0]]], [[[0.9]], [[2 * np.pi]]], (2, 2, len(lower)))
    return (lower + upper) / 2 + np.minimum(upper - lower, 6) / 4 * np.sin(rates * time + phases).sum(axis=1)


def _longer_tool(arm: SimulatedArm, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positions, orientations = arm.poses(joints)
    return positions + Rotation.from_quat(orientations).apply([0, 0, 0.005]), orientations


def _moved_camera(arm: SimulatedArm, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (positions, orientations), turn = arm.poses(joints), Rotation.from_rotvec([0.02, -0.03, 0.01])
    return turn.apply(positions) + np.array([0.01, 0, -0.02]), (turn * Rotation.from_quat(orientations)).as_quat()


def _slipped_joint(arm: SimulatedArm, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return arm.poses(joints + 0.03 * (np.arange(joints.shape[1]) == 2))


CHANGES = {"tool": _longer_tool, "camera": _moved_camera, "slip": _slipped_joint}  # the true poses after each
