"""Files of format version 2 open whole.

Never write the files in `format_2/` again. Its `.json` files hold what they answered when they were saved.
"""

import json
from pathlib import Path

import numpy as np
from support import trust
from support.released import assert_same_arm

from epigrad_ros import ArmMemory, Memory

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


def test_an_arm_with_a_body_a_rest_posture_and_places_of_each_kind():
    memory = ArmMemory.load(FILES / "places.npz")
    assert_same_arm(memory, ANSWERS["places"])
    packed = memory.pack()
    assert [type(place.region).__name__ for place in memory.unlearned] == ["Examples", "Box", "Sphere", "ToolBox"]
    assert (packed["thickness"], packed["tool_thickness"], memory.rest[3]) == (0.1, 0.02, -2.2)
    with np.load(FILES / "places.npz") as file:
        np.testing.assert_array_equal(memory.unlearned[0].classifier.roots, file["arm/unlearned/0/classifier/roots"])


def test_a_memory_that_keeps_an_unlearned_row_in_mind():
    memory = Memory.load(FILES / "memory.npz")
    assert memory.familiar([[1, np.sin(1)], [-1, np.sin(-1)]]).tolist() == [False, True]
    np.testing.assert_array_equal(memory.pack()["contents"]["unlearned"], [[1, np.sin(1)]])


def test_an_arm_with_backlash_a_found_tool_and_a_frame():
    memory, saved = ArmMemory.load(FILES / "tools.npz"), json.loads((FILES / "tools.json").read_text("utf-8"))
    found = memory.predict(saved["joints"], saved["previous"], tool="pen", frame="table")
    for field in "position", "orientation", "covariance":
        np.testing.assert_allclose(getattr(found, field), saved[field], rtol=1e-6, atol=1e-12)
    assert np.abs(found.position - memory.predict(saved["joints"], tool="pen", frame="table").position).max() > 5e-4
