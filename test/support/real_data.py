"""Measurements of real robots. They lie beside the checkout, and may be absent."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros import ArmMemory
from epigrad_ros.arm import Samples
from support.arms import coverage, distances

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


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


def tiago_folds() -> tuple[list[ArmMemory], np.ndarray, float]:
    """Five folds of 34 positions of a TIAGo's first marker: the memories, each row's error, and the share of the rows
    that lie in their 95% region."""
    table = np.loadtxt(DATA / "figaroh" / "tiago_mocap.csv", delimiter=",", skiprows=1)
    joints, positions, memories, errors, inside = table[:, 12:], table[:, :3], [], np.empty(len(table)), 0.0
    for fold in range(5):
        test = np.arange(len(table)) % 5 == fold
        memories.append(learned_real(Samples(joints[~test], positions[~test], None, np.zeros(len(table))[~test])))
        errors[test] = distances(memories[-1].predict(joints[test]).position, positions[test])
        inside += coverage(memories[-1], joints[test], positions[test]) * test.mean()
    return memories, errors, inside
