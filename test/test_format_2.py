"""Files of format version 2 open whole.

Never write the files in `format_2/` again. `answers.json` holds what they answered when they were saved.
"""

import json
from pathlib import Path

import numpy as np
from support import trust
from support.released import assert_same_arm

from epigrad_ros import ArmMemory

FILES = Path(__file__).with_name("format_2")
ANSWERS = json.loads((FILES / "answers.json").read_text("utf-8"))


def test_a_drifting_palletiser_with_a_wrapping_encoder_a_stated_order_and_a_suspect():
    arm, memory = trust.palletiser(), ArmMemory.load(FILES / "palletiser.npz")
    assert_same_arm(memory, ANSWERS["palletiser"])
    assert memory.report.axes[3].drive == (("joint2", -1), ("joint3", -1))
    assert "wrap" in memory.report.joints[1].note
    verdict = trust.judge(memory, arm.poses, arm.draw(200, np.random.default_rng(0)))
    assert (verdict.honest, verdict.solved > 0.95) == (True, True)
    assert memory.pack()["order"] == arm.joint_names
    assert memory.forget(between=(199, 201)) == 1


def test_a_small_region_whose_rival_chains_widen_the_uncertainty():
    assert_same_arm(ArmMemory.load(FILES / "rivals.npz"), ANSWERS["rivals"])
