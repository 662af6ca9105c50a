"""Cases at the edges of what the memory allows, where an answer could be unsafe or a sample lost."""

import copy

import numpy as np
import pytest
from support.arms import learned
from support.nominal import HAND, PANDA

from epigrad_ros import ArmMemory, EpigradError, Memory
from epigrad_ros.arm import Sphere
from epigrad_ros.arm.moves.envelope import Envelope


def test_a_step_from_beyond_the_limits_is_measured_from_where_the_arm_is(xarm6):
    joints = xarm6.home + np.random.default_rng(0).uniform(-0.6, 0.6, (60, 6))
    arm, goal = ArmMemory(xarm6.joint_names).learn(joints, *xarm6.poses(joints)), xarm6.home + 0.5 * np.eye(6)[0]
    (position,), (orientation,) = xarm6.poses(goal)
    assert arm.step(position, orientation, goal + 0.3 * np.eye(6)[0]).success
    assert arm.step(position, orientation, goal + np.eye(6)[0]).status == "discontinuous"


def test_the_thickness_of_the_tool_counts_with_a_urdf_too():
    home, allowed = [0, -0.3, 0, -2, 0, 1.8, 0.8], []
    for thickness in (None, 0.1):
        arm = ArmMemory.from_urdf(PANDA, HAND, tool_thickness=thickness)
        arm.set_tool("brush", [0, 0, 0.4])
        arm.unlearn(Sphere(arm.predict(home, tool="brush").position + np.array([0, 0.1, 0]), 0.01))
        allowed.append(arm.allows(home))
    assert allowed == [True, False]


def test_an_arm_that_calibrates_itself_keeps_a_named_tool_as_high_as_it_was_shown(panda):
    arm, rng = copy.copy(learned(panda)), np.random.default_rng(0)
    arm.set_tool("pen", [0, 0, 0.3])
    shown, joints = panda.home + rng.uniform(-0.5, 0.5, (50, 7)), panda.home + rng.uniform(-1.5, 1.5, (5000, 7))
    inside = joints[Envelope(arm, shown).clearances(joints) >= 0]
    lowest = [arm.predict(rows, tool="pen").position[:, 2].min() for rows in (shown, inside)]
    assert lowest[1] > lowest[0] - 0.01


def test_a_file_is_kept_for_the_samples_of_a_change_that_is_not_yet_learned(panda, tmp_path):
    older, joints = learned(panda), panda.home + np.linspace(0, 0.1, 10)[:, None]
    newer, (positions, orientations) = copy.copy(older), panda.poses(joints)
    newer.observe(joints, positions + 0.05, orientations)
    assert not newer.ready
    newer.save(tmp_path / "arm.npz")
    with pytest.raises(EpigradError, match="10 samples"):
        copy.copy(older).save(tmp_path / "arm.npz")


def test_no_sample_is_lost_when_one_call_repeats_its_poses_after_a_change(panda):
    arm, joints = copy.copy(learned(panda)), panda.random_joints(30, np.random.default_rng(3))
    before, (positions, orientations) = len(arm.samples), panda.poses(joints)
    arm.learn(np.tile(joints, (2, 1)), np.vstack([positions, positions + 0.05]), np.tile(orientations, (2, 1)))
    assert sum(map(len, (*arm.earlier_samples, arm.samples))) == before + 60


def test_what_could_be_saved_and_not_loaded_is_converted_or_refused(panda, tmp_path):
    Memory(np.uint32(5), features=np.uint8(64)).learn(np.eye(3)).save(tmp_path / "memory.npz")
    assert Memory.load(tmp_path / "memory.npz").count == 3
    with pytest.raises(EpigradError, match="frame is None"):
        ArmMemory(["a", "b"], frame=None)
    arm = copy.copy(learned(panda))
    arm.set_frame("far", [9000, 0, 0])
    with pytest.raises(EpigradError, match="position"):
        arm.set_frame("further", [9000, 0, 0], parent="far")
