"""Measurements of real robots. They lie beside the checkout, and may be absent."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros import ArmMemory
from epigrad_ros.arm import Samples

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
