"""Measurements of real robots. They lie beside the checkout, and may be absent."""

import copy
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros import ArmMemory
from epigrad_ros.arm import Samples
from epigrad_ros.simulation import SimulatedArm
from support.arms import coverage, distances
from support.nominal import scored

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


def ur5_urdf() -> str:
    """A nominal UR5, from the Denavit–Hartenberg table of its maker. Its last link is `tool`."""
    table = [(0.089159, 0, 1), (0, -0.425, 0), (0, -0.39225, 0), (0.10915, 0, 1), (0.09465, 0, -1), (0.0823, 0, 0)]
    origins = ['xyz="0 0 0"', *(f'xyz="{a} 0 {d}" rpy="{quarters * np.pi / 2} 0 0"' for d, a, quarters in table)]
    links, lines = [*(f"link_{number}" for number in range(7)), "tool"], []
    for number, origin in enumerate(origins, 1):
        lines += [
            f'<joint name="joint_{number}" type="{"revolute" if number < 7 else "fixed"}"><origin {origin}/>',
            f'<parent link="{links[number - 1]}"/><child link="{links[number]}"/><axis xyz="0 0 1"/>',
            '<limit lower="-6.2832" upper="6.2832" effort="150" velocity="3"/></joint>',
        ]
    return "\n".join(['<robot name="ur5">', *(f'<link name="{link}"/>' for link in links), *lines, "</robot>"])


def figaroh_folds(name: str) -> tuple[float, float]:
    """The mean error and the coverage over five folds of "ur10" or "tiago", from its URDF."""
    table = np.loadtxt(
        DATA / "figaroh" / ("ur10.csv" if name == "ur10" else "tiago_mocap.csv"), delimiter=",", skiprows=1
    )
    tool, joints, turns = "arm_7_link", table[:, 12:], None
    if name == "ur10":
        tool, joints, turns = "wrist_3_link", table[:, 6:], Rotation.from_euler("xyz", table[:, 3:6]).as_quat()
    samples, errors, inside = Samples(joints, table[:, :3], turns, np.zeros(len(table))), 0.0, 0.0
    nominal = ArmMemory.from_urdf(DATA / "figaroh" / f"{name}.urdf", tool)
    for fold in range(5):
        test = np.arange(len(table)) % 5 == fold
        train, memory = samples[~test], copy.copy(nominal)
        memory.learn(train.joints, train.positions, train.orientations)
        misses, covered = scored(memory, joints[test], samples.positions[test])
        errors, inside = errors + misses.sum() / len(table), inside + covered * test.mean()
    return errors, inside


def ur5_draws(rows: int, draws: int) -> tuple[float, float]:
    """The same on the UR5's test rows, over random draws of so many training rows, from a nominal UR5."""
    (train, test), nominal, scores = real_arm("ur5"), ArmMemory.from_description(ur5_urdf(), "tool"), []
    for seed in range(draws):
        some = train[np.sort(np.random.default_rng(seed).choice(len(train), rows, replace=False))]
        misses, covered = scored(copy.copy(nominal).learn(some.joints, some.positions), test.joints, test.positions)
        scores.append((misses.mean(), covered))
    return tuple(np.mean(scores, axis=0))


def socket_strays(arm: str, folder: Path) -> tuple[float, float]:
    """By PyBullet: how far the ball lies from its centre at the other places, under the nominal URDF and under the
    one that is exported into `folder` after the sockets at `front`."""
    places = {
        place.name: [np.loadtxt(file, delimiter=",") for file in sorted(place.iterdir())]
        for place in (DATA / "sockets" / arm).iterdir()
    }
    urdfs = DATA / "sockets" / "panda.urdf", folder / f"{arm}.urdf"
    ArmMemory.from_urdf(urdfs[0], "ball_link").learn_sockets(places.pop("front"), 0.05).export_urdf(urdfs[1])

    def stray(urdf: Path) -> float:
        with SimulatedArm(urdf, "ball_link") as body:
            balls = [body.poses(joints)[0] for sockets in places.values() for joints in sockets]
        return np.mean([distances(ball, ball.mean(axis=0)).mean() for ball in balls])

    return stray(urdfs[0]), stray(urdfs[1])
