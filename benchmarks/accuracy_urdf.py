"""Calibration from a URDF and a few rows, or from sockets, on real arms; and whether its shapes keep it clear."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from support import real_data
from support.arms import simulated
from support.nominal import HAND, PANDA, seen
from support.scenes import along, touches

from benchmarks.harness import Row
from epigrad_ros import ArmMemory

DRAWS, TARGETS, PLANS = 100, 3_000, 500


def rows() -> Iterator[Row]:
    yield from _contacts()
    if not real_data.DATA.is_dir():
        return
    cases = [
        ("UR10, five folds", real_data.figaroh_folds("ur10"), "≤ 3.98 mm"),
        ("TIAGo, five folds", real_data.figaroh_folds("tiago"), "≤ 3.0 mm"),
        (f"UR5, 15 rows, {DRAWS} draws", real_data.ur5_draws(15, DRAWS), "≤ 0.13 mm"),
        ("UR5, 1,000 rows", real_data.ur5_draws(1000, 1), "no worse than with no URDF"),
    ]
    for case, (error, covered), target in cases:
        yield Row("from a URDF", "library", f"{case}, error", 1e3 * error, "mm", target=target)
        yield Row("from a URDF", "library", f"{case}, within the 95% region", 100 * covered, "%")
    with tempfile.TemporaryDirectory() as folder:
        for arm, target in ("panda_6", "≤ 0.25 mm"), ("panda_7", "≤ 0.30 mm"):
            before, after = real_data.socket_strays(arm, Path(folder))
            yield Row(
                "sockets", "library", f"{arm}, at other places", 1e3 * after, "mm", "nominal", 1e3 * before, target
            )


def _contacts() -> Iterator[Row]:
    arm, rng = simulated("panda"), np.random.default_rng(0)
    joints, memory = arm.random_joints(TARGETS, rng), ArmMemory.from_urdf(PANDA, HAND)
    memory.learn(joints[:20], *seen(arm, joints[:20], rng))
    (positions, orientations), allowed = arm.poses(joints), joints[memory.allows(joints)]
    for case, turns in ("poses", orientations), ("positions", None):
        answers = memory.solve_many(positions, turns, joints)
        touching = touches(arm, answers.joints[answers.success]).sum()
        yield Row(
            "from a URDF", "library", f"answers that touch, of {answers.success.sum()} {case}", touching, "", target="0"
        )
    plans = [memory.plan(*ends) for ends in allowed[: 2 * PLANS].reshape(PLANS, 2, -1)]
    touching = [touches(arm, along(plan.joints)[::2]).any() for plan in plans if plan.success]
    yield Row("from a URDF", "library", f"plans that touch, of {len(touching)}", sum(touching), "", target="0")
