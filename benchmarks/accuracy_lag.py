"""How well an unknown lag between the joints and the pose is found."""

from collections.abc import Iterator

import numpy as np
from support.arms import NOISE
from support.streams import wander

from benchmarks.harness import Row
from epigrad_ros.recording import pair_rows
from epigrad_ros.simulation import SimulatedArm

LAGS = (-0.2, -0.06, 0.0, 0.03, 0.12, 0.2)
TIMES = np.arange(0, 120, 1 / 30)


def rows() -> Iterator[Row]:
    for model, oriented in ("panda", True), ("xarm6", False), ("sagging", True), ("continuum", True):
        misses = []
        with SimulatedArm(model) as arm:
            for seed, lag in enumerate(LAGS):
                positions, turns = arm.measure(wander(arm, TIMES - lag, seed), np.random.default_rng(seed), *NOISE)
                joints = wander(arm, TIMES, seed)
                found = pair_rows(arm.joint_names, joints, positions, turns if oriented else None, TIMES).lag
                misses.append(abs(found - lag))
        case = f"{model}, {'poses' if oriented else 'positions'}, two minutes at 30 Hz, worst of {len(LAGS)} lags"
        yield Row("lag", "library", case, 1000 * max(misses), "ms")
