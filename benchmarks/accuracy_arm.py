"""How well an arm is learned: simulated ones judged by PyBullet, real ones by held-out measurements."""

from collections.abc import Iterator

import numpy as np
from support.arms import EXACT, NOISE, coverage, distances, learned
from support.real_data import DATA, learned_real, real_arm

from benchmarks.harness import Row
from epigrad_ros import ArmMemory
from epigrad_ros.simulation import SimulatedArm

SEEDS = 100
BAD_FIT = 2.0  # times the target, at the median of a seed's errors
PUBLISHED = {"ur5": 0.155, "wam": 2.92}  # mm: Jacobi 2025, a calibrated nominal model plus a graph network
TARGETS = {"ur5": "≤ 0.08 mm", "wam": "≤ 2.5 mm", "ur10": "≤ 0.086 mm"}


def rows() -> Iterator[Row]:
    if DATA.is_dir():
        yield from real_arms()
    for name in ("panda", "iiwa", "xarm6"):
        with SimulatedArm(name) as arm:
            yield from few_samples(name, arm)
    for name in ("panda", "sagging", "continuum"):
        with SimulatedArm(name) as arm:
            yield wrong_rows(name, arm)


def real_arms() -> Iterator[Row]:
    for name, target in TARGETS.items():
        train, test = real_arm(name)
        memory, peer = learned_real(train), "published" if name in PUBLISHED else ""
        error = 1e3 * distances(memory.predict(test.joints).position, test.positions).mean()
        yield Row("predict", "library", f"{name}, mean error", error, "mm", peer, PUBLISHED.get(name), target)
        rigid = 1e3 * distances(memory.chain.poses(test.joints)[0], test.positions).mean()
        yield Row("predict", "library", f"{name}, rigid chain alone", rigid, "mm")
        if name == "wam":
            arrived = memory.predict(test.joints, np.vstack([test.joints[:1], test.joints[:-1]])).position
            yield Row(
                "predict",
                "library",
                "wam, told the previous pose",
                1e3 * distances(arrived, test.positions).mean(),
                "mm",
            )
        if name == "ur10":
            held = 100 * coverage(memory, test.joints, test.positions)
            yield Row("predict", "library", "ur10, in the 95% region", held, "%", target="93 to 97%")


def few_samples(name: str, arm: SimulatedArm) -> Iterator[Row]:
    rng = np.random.default_rng(SEEDS)
    probes = arm.random_joints(500, rng)
    truth, measured = arm.poses(probes)[0], arm.measure(probes, rng, *NOISE)[0]
    for case, count, noise, target in (("30 exact", 30, EXACT, 0.01), ("50 noisy", 50, NOISE, 0.35)):
        memories = (learned(arm, count, np.random.default_rng(seed), noise) for seed in range(SEEDS))
        outcomes = [
            (1e3 * distances(memory.predict(probes).position, truth), 100 * coverage(memory, probes, measured))
            for memory in memories
            if memory.ready
        ]
        errors, held = (np.array(column) for column in zip(*outcomes, strict=True))
        word, figure = ("worst", errors.max()) if noise is EXACT else ("median", np.median(errors))
        bad = SEEDS - np.count_nonzero(np.median(errors, axis=1) < BAD_FIT * target)
        yield Row("learn", "library", f"{name}, {case} samples, {word} error", figure, "mm", target=f"≤ {target} mm")
        yield Row("learn", "library", f"{name}, {case} samples, bad fits in {SEEDS} seeds", bad, "", target="0")
        if noise is NOISE:
            yield Row(
                "predict", "library", f"{name}, {case} samples, in the 95% region", held.mean(), "%", target="93 to 97%"
            )


def wrong_rows(name: str, arm: SimulatedArm) -> Row:
    """Five percent of 1,000 rows are given another row's pose."""
    errors = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        joints, probes = arm.random_joints(1000, rng), arm.random_joints(1000, rng)
        poses, order = arm.measure(joints, rng, *NOISE), np.arange(1000)
        order[rng.choice(1000, 50, replace=False)] = rng.integers(1000, size=50)
        memories = (
            ArmMemory(arm.joint_names).learn(joints, poses[0][rows], poses[1][rows]) for rows in (order, slice(None))
        )
        errors.append(
            [1e3 * distances(memory.predict(probes).position, arm.poses(probes)[0]).mean() for memory in memories]
        )
    dirty, clean = np.mean(errors, axis=0)
    return Row(
        "learn",
        "library",
        f"{name}, 5% of rows wrong, error over that of clean rows",
        dirty / clean,
        "x",
        target="≤ 1.2x",
    )
