"""Files that release 0.1.0 saved open whole.

Never write the files in `format_1/` again. `answers.json` holds what that release answered after loading them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.arms import NOISE, distances, errors, measured, simulated
from support.changes import CHANGES
from support.released import assert_same_arm

from epigrad_ros import ArmMemory, LabelledMemory, Memory, MotionMemory
from epigrad_ros.files.node_store import NodeStore
from epigrad_ros.simulation.urdf import Segment, X, Y, Z

FILES = Path(__file__).with_name("format_1")
ANSWERS = json.loads((FILES / "answers.json").read_text("utf-8"))

# The arms of `node.npz` and `alarmed.npz`. In the second, j2 was kept at 0.2 - 0.5 j1 and j3 at 0.4.
PAN_AND_LIFT = (Segment("pan", Z, (0.1, 0, 0.2), 2.0), Segment("lift", Y, (0.3, 0, 0), 1.5))
COUPLED = tuple(
    Segment(f"j{i}", axis, (0.1, 0, 0.15), 2.0, kind="revolute" if i else "continuous")
    for i, axis in enumerate([Z, Y, Y, X, Y])
)


def assert_same_motion(motion, released, file):
    """Nine runs passed at +0.4, three at -0.4, and the four at 0 were unlearned."""
    assert [branch.probability for branch in motion.branches] == released["probabilities"]
    assert [entry.name for entry in motion.unlearned] == ["straight"]
    paths = np.array([branch.path[[5, 10]] for branch in motion.branches])
    assert np.abs(paths[:, None] - released["rollouts"]).max(axis=(2, 3)).min(axis=0).max() < 0.05
    with np.load(file) as stored:
        name = min(name for name in stored if name.endswith("shown/rows"))
        np.testing.assert_array_equal(motion.pack()["shown"]["rows"], stored[name])
    rollouts = motion.rollouts(100, seed=0)
    np.testing.assert_allclose(np.sort(rollouts.states[:, 10, 1]), [-0.4] * 25 + [0.4] * 75, atol=0.05)
    np.testing.assert_allclose(rollouts.times[:, -1], 4)
    motion.lift("straight")
    assert sorted(branch.probability for branch in motion.branches) == [3 / 16, 4 / 16, 9 / 16]


def test_a_memory_of_a_sine_with_its_end_unlearned():
    memory, released = Memory.load(FILES / "memory.npz"), ANSWERS["memory"]
    points = np.array(released["points"])
    assert (memory.count, memory.threshold) == pytest.approx((released["count"], released["threshold"]))
    np.testing.assert_allclose(memory.uncertainty(points), released["uncertainty"], rtol=1e-5)
    assert memory.familiar(points).tolist() == released["familiar"] == [True, True, True, False, False]
    recalled = memory.recall(points[:3] * [1, 0], clamp=[0]).point
    np.testing.assert_allclose(recalled, released["recalled"], atol=1e-4)
    np.testing.assert_allclose(recalled[:, 1], np.sin(points[:3, 0]), atol=0.05)


def test_a_labelled_memory_of_three_stretches_of_a_sine():
    memory, released = LabelledMemory.load(FILES / "labelled.npz"), ANSWERS["labelled"]
    np.testing.assert_allclose(memory.probabilities(released["points"]), released["probabilities"], atol=1e-3)
    assert memory.classify(released["points"][:3]).tolist() == ["left", "middle", "rechts ü"]


def test_a_motion_with_an_unlearned_branch():
    assert_same_motion(MotionMemory.load(FILES / "motion.npz"), ANSWERS["motion"], FILES / "motion.npz")


def test_a_sagging_arm_with_a_changed_tool_and_every_kind_of_place():
    arm, memory = simulated("sagging"), ArmMemory.load(FILES / "sagging.npz")
    assert_same_arm(memory, ANSWERS["sagging"])
    joints = measured(arm, 100, 2)[0]
    assert distances(memory.predict(joints).position, CHANGES["tool"](arm, joints)[0]).mean() < 1e-3


def test_a_continuum_arm_that_is_all_readout():
    memory = ArmMemory.load(FILES / "continuum.npz")
    assert_same_arm(memory, ANSWERS["continuum"])
    assert memory.report.has_readout
    assert errors(memory, simulated("continuum")).mean() < 3e-3


def test_an_arm_with_continuous_mimicking_and_fixed_joints_whose_alarm_is_raised():
    arm, memory = simulated(COUPLED), ArmMemory.load(FILES / "alarmed.npz")
    assert_same_arm(memory, ANSWERS["alarmed"])
    joints, rng = np.array(ANSWERS["alarmed"]["joints"]), np.random.default_rng(0)
    positions, orientations = arm.poses(joints)
    assert memory.solve(positions[0]).status == "not ready"
    for row in measured(arm, 30)[0] * 0.75:  # the old arm is seen again
        row[2:4] = 0.2 - 0.5 * row[1], 0.4
        memory.observe(row, *arm.measure(row[None], rng, *NOISE))
    assert (memory.ready, memory.report.changes, memory.report.samples > 80) == (True, 0, True)
    answers = memory.solve_many(positions, orientations, joints + 0.05)
    np.testing.assert_allclose(answers.joints, joints, atol=5e-3)


def test_a_nodes_file_with_places_and_motions(tmp_path):
    stored = NodeStore(shutil.copy(FILES / "node.npz", tmp_path)).load(ArmMemory.unpack)
    for memory in (stored.arm, ArmMemory.load(FILES / "node.npz")):
        assert_same_arm(memory, ANSWERS["node"])
        assert (memory.frame, errors(memory, simulated(PAN_AND_LIFT)).mean() < 3e-4) == ("tracker", True)
    assert list(stored.motions) == ["wave", "reach ü"]
    assert_same_motion(stored.motions["wave"], ANSWERS["node"], FILES / "node.npz")
    np.testing.assert_allclose(stored.motions["reach ü"].sample(1)[0], np.linspace([0, 0], [1, -0.5], 10), atol=1e-6)
