from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import trust

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.urdf import Segment, serial_urdf

MIXED = [
    Segment("turntable", (0, 0, 1), (0, 0, 0.2), kind="continuous"),
    Segment("lift", (0, 0, 1), (0.1, 0, 0.1), 0.3, "prismatic"),
    Segment("elbow", (0, -1, 0), (0.3, 0, 0), 2),
    Segment("wrist", (1, 0, 0), (0.05, 0.1, 0), 2),
]


@pytest.fixture
def mixed(tmp_path):
    (tmp_path / "mixed.urdf").write_text(serial_urdf(MIXED))
    with SimulatedArm(tmp_path / "mixed.urdf", "tool") as arm:
        yield arm


def assert_bullet_agrees(memory, joints, folder):
    memory.export_urdf(folder / "learned.urdf")
    with SimulatedArm(folder / "learned.urdf", "tool") as loaded:
        assert loaded.joint_names == list(memory.report.order)
        columns = [memory.joint_names.index(name) for name in loaded.joint_names]
        np.testing.assert_allclose(loaded.limits, memory.limits[columns], atol=1e-9)
        positions, orientations = loaded.poses(joints[:, columns])
    expected, turns = memory.chain.poses(joints)
    assert np.linalg.norm(positions - expected, axis=1).max() < 1e-6
    assert (Rotation.from_quat(turns).inv() * Rotation.from_quat(orientations)).magnitude().max() < 1e-6


@pytest.mark.parametrize(("model", "oriented"), [("panda", True), ("iiwa", False), ("sagging", True)])
def test_pybullet_agrees_with_the_chain_of_an_arm_that_stands_far_from_its_tracker(tmp_path, model, oriented):
    rng, turn = np.random.default_rng(0), Rotation.from_rotvec([0, np.pi / 2, 0])
    with SimulatedArm(model) as arm:
        joints = arm.random_joints(200, rng)
        positions, orientations = arm.measure(joints[:150], rng, 1e-4, 1e-4)
    orientations = (turn * Rotation.from_quat(orientations)).as_quat() if oriented else None
    memory = ArmMemory(arm.joint_names).learn(joints[:150], turn.apply(positions) + np.array([3, -2, 1]), orientations)
    assert_bullet_agrees(memory, joints[150:], tmp_path)


def test_sliding_and_continuous_joints_in_another_order_and_with_odd_names_survive(tmp_path, mixed):
    joints, order = mixed.random_joints(150, np.random.default_rng(0)), [2, 0, 3, 1]
    memory = ArmMemory(['<elbow & "co">', "turntable", "Handgelenk_ü", "lift"], mixed.limits[order])
    memory.learn(joints[:, order], *mixed.poses(joints))
    kinds = [joint.get("type") for joint in ElementTree.fromstring(memory.urdf()).iter("joint")]
    assert kinds == ["continuous", "prismatic", "revolute", "revolute", "fixed"]
    assert_bullet_agrees(memory, joints[:, order], tmp_path)
    with pytest.raises(EpigradError, match="'base_link' cannot be a name"):
        memory.urdf(tool="base_link")


def test_a_mimicking_joint_says_whom_it_follows(mixed):
    joints = mixed.random_joints(100, np.random.default_rng(0))
    joints[:, 3] = 0.2 - 0.5 * joints[:, 2]
    memory = ArmMemory(mixed.joint_names).learn(joints, *mixed.poses(joints))
    mimic = ElementTree.fromstring(memory.urdf()).find("joint[@name='wrist']/mimic")
    assert mimic.get("joint") == "elbow"
    assert (float(mimic.get("multiplier")), float(mimic.get("offset"))) == pytest.approx((-0.5, 0.2))


@pytest.mark.parametrize("name", ["coupled elbow", "differential", "palletiser", "geared"])
def test_geared_coupled_and_passive_axes_are_exported_as_mimics_that_give_the_true_poses(name, tmp_path):
    arm, rng = trust.ARMS[name](), np.random.default_rng(0)
    joints, asked = arm.draw(100, rng), 0.9 * arm.draw(50, rng)
    robot = ElementTree.fromstring(ArmMemory(arm.joint_names).learn(joints, *arm.poses(joints)).urdf())
    values = dict(zip(arm.joint_names, asked.T, strict=True))
    assert {joint.get("name") for joint in robot.findall("joint") if joint.find("mimic") is None} == {
        *values,
        "tool_mount",
    }
    for joint in robot.findall("joint[mimic]"):
        joint.remove(mimic := joint.find("mimic"))
        values[joint.get("name")] = float(mimic.get("multiplier")) * values[mimic.get("joint")]
    ElementTree.ElementTree(robot).write(tmp_path / "free.urdf")
    with SimulatedArm(tmp_path / "free.urdf", "tool") as loaded:
        rows = np.column_stack([values[joint] for joint in loaded.joint_names])
        assert ((loaded.limits[:, 0] <= rows) & (rows <= loaded.limits[:, 1])).all()
        np.testing.assert_allclose(loaded.poses(rows)[0], arm.poses(asked)[0], atol=1e-5)


def test_a_memory_without_a_chain_has_no_urdf():
    with pytest.raises(EpigradError, match="no rigid chain"):
        ArmMemory.load(Path(__file__).parents[2] / "format_1" / "continuum.npz").urdf()


def test_a_joint_named_base_does_not_take_the_name_of_the_root_link(xarm6):
    joints, names = xarm6.random_joints(40, np.random.default_rng(0)), ["base", *xarm6.joint_names[1:]]
    robot = ElementTree.fromstring(ArmMemory(names).learn(joints, *xarm6.poses(joints)).urdf())
    links = [link.get("name") for link in robot.iter("link")]
    assert (links[0], len(set(links)), next(robot.iter("joint")).get("name")) == ("base_link", 8, "base")
