"""Two million samples through one memory: its store and its process stay flat."""

from collections.abc import Iterator

import numpy as np
import psutil
from support.arms import NOISE

from benchmarks.harness import Row
from epigrad_ros import ArmMemory
from epigrad_ros.simulation import SimulatedArm

BATCHES, BATCH = 2000, 1000


def rows() -> Iterator[Row]:
    rng, process, sizes, stored = np.random.default_rng(0), psutil.Process(), [], []
    with SimulatedArm("panda") as arm:
        memory = ArmMemory(arm.joint_names, arm.limits)
        for _ in range(BATCHES):
            joints = arm.random_joints(BATCH, rng)
            memory.observe(joints, *arm.measure(joints, rng, *NOISE))
            sizes.append(process.memory_info().rss / 2**20)
            stored.append(memory.report.samples)
    case = f"{BATCHES * BATCH:,} samples"
    yield Row("observe", "library", f"{case}, most stored", max(stored), "samples", target="bounded")
    yield Row("observe", "library", f"{case}, changes noticed", memory.report.changes, "", target="0")
    for word, part in zip(("second", "last"), np.array_split(sizes, 10)[1::8], strict=True):
        yield Row("observe", "library", f"{case}, memory in the {word} tenth", np.median(part), "MB", target="flat")
