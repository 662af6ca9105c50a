"""Have every kernel ready before it is first needed."""

import numpy as np

from epigrad_ros.arm.arm_memory import ArmMemory
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.scene.regions import Sphere


def compile_kernels() -> None:
    """Compile the arm's kernels, or load them from the cache, by learning and using a small imagined arm."""
    links = np.tile(np.eye(4), (3, 1, 1))
    links[1:, 0, 3] = 0.5
    joints = np.random.default_rng(0).uniform(-2, 2, (20, 2))
    positions, orientations = Chain.direct(links, np.arange(2), np.ones(2)).poses(joints)
    arm = ArmMemory(["shoulder", "elbow"]).learn(joints, positions, orientations)
    arm.observe(joints[0], positions[0], orientations[0])
    arm.solve(positions[0], orientations[0], joints[1])
    arm.unlearn(Sphere([9, 9, 9], 1))
    arm.plan(joints[0], joints[1])
    arm.unlearn(np.linspace([1.5, 1.5], [1.9, 1.9], 40))  # enough to generalise from: a brake may wait on that
