import re
import subprocess
import sys

import numpy as np
import pybullet_data
import pytest
from scipy.spatial.transform import Rotation

from epigrad_ros import EpigradError
from epigrad_ros.simulation import MODELS, SimulatedArm
from epigrad_ros.simulation.urdf import Segment, X, Z, serial_urdf


@pytest.fixture
def planar(tmp_path):
    """A continuous, a revolute and a sliding joint. Each link's centre of mass is half a rod from its frame."""
    urdf = tmp_path / "planar.urdf"
    segments = [
        Segment("turn <&> table", Z, (0.4, 0, 0), kind="continuous"),
        Segment("elbow", Z, (0.3, 0, 0), 2.0),
        Segment("slide", X, (0.1, 0, 0), 0.05, "prismatic"),
    ]
    urdf.write_text(serial_urdf(segments))
    return urdf


def test_a_urdf_gives_its_joints_and_their_limits(planar):
    with SimulatedArm(planar) as arm:
        assert arm.joint_names == ["turn <&> table", "elbow", "slide"]
        assert arm.limits.tolist() == [[-np.inf, np.inf], [-2, 2], [-0.05, 0.05]]
        assert (np.abs(arm.random_joints(100, np.random.default_rng(0))) <= [np.pi, 2, 0.05]).all()


def test_poses_agree_with_trigonometry(planar):
    with SimulatedArm(planar) as arm:
        joints = arm.random_joints(20, np.random.default_rng(0))
        positions, quaternions = arm.poses(joints)
    heading = joints[:, 0] + joints[:, 1]
    expected = 0.4 * np.exp(1j * joints[:, 0]) + (0.4 + joints[:, 2]) * np.exp(1j * heading)
    assert positions[:, 0] + 1j * positions[:, 1] == pytest.approx(expected, abs=1e-6)
    assert (Rotation.from_quat(quaternions).inv() * Rotation.from_rotvec(np.outer(heading, Z))).magnitude().max() < 1e-6


def test_the_pose_is_the_link_frame_and_not_the_centre_of_mass(planar):
    with SimulatedArm(planar, tool_link="elbow_link") as arm:
        assert arm.poses([0, 1])[0][0] == pytest.approx([0.4, 0, 0], abs=1e-6)
        assert arm.client.getLinkState(arm.body.id, arm.body.tool)[0][1] > 0.1


def test_the_tool_of_an_arm_with_fingers_is_its_hand():
    with SimulatedArm(f"{pybullet_data.getDataPath()}/franka_panda/panda.urdf") as arm:
        assert (arm.body.tool_link, len(arm.joint_names)) == ("panda_hand", 7)


@pytest.mark.parametrize(
    ("model", "count"), list({"panda": 7, "iiwa": 7, "xarm6": 6, "sagging": 5, "continuum": 6}.items())
)
def test_every_model_is_a_function_of_its_joints_and_starts_within_its_limits(model, count):
    with SimulatedArm(model) as arm:
        joints = arm.random_joints(20, np.random.default_rng(0))
        assert joints.shape == (20, count)
        assert np.array_equal(arm.poses(joints)[0], arm.poses(joints[::-1])[0][::-1])
        assert np.array_equal(arm.skeletons(joints)[:, -1], arm.poses(joints)[0])
        assert ((arm.limits[:, 0] < arm.home) & (arm.home < arm.limits[:, 1])).all()


def test_noise_has_the_asked_deviation_on_each_axis():
    with SimulatedArm("iiwa") as arm:
        rng = np.random.default_rng(0)
        joints = arm.random_joints(3000, rng)
        true, noisy = arm.poses(joints), arm.measure(joints, rng, 5e-4, 2e-3)
    turns = Rotation.from_quat(noisy[1]) * Rotation.from_quat(true[1]).inv()
    assert (noisy[0] - true[0]).std(axis=0) == pytest.approx([5e-4] * 3, rel=0.05)
    assert turns.as_rotvec().std(axis=0) == pytest.approx([2e-3] * 3, rel=0.05)


@pytest.mark.parametrize("solid", [True, False])
def test_only_configurations_that_touch_a_pillar_collide(planar, solid):
    with SimulatedArm(planar) as arm:
        joints = [[0, 0, 0], [np.pi / 2, 0, 0], [0, np.pi / 2, 0]]
        arm.add_pillar((0.6, 0), 0.05, 0.5, solid)
        assert arm.collides(joints).tolist() == [True, False, False]
        arm.remove_obstacles()
        assert not arm.collides(joints).any()


def test_the_sagging_arm_droops_when_it_reaches_out(tmp_path):
    rigid_urdf = tmp_path / "rigid.urdf"
    rigid_urdf.write_text(serial_urdf(MODELS["sagging"].segments))
    with SimulatedArm("sagging") as arm, SimulatedArm(rigid_urdf) as rigid:
        joints = np.array([[0, 1.5, 0, 0, 0], [0, -1.5, 0, 0, 0]])
        droop = rigid.poses(arm.model.transmit(joints))[0][:, 2] - arm.poses(joints)[0][:, 2]
    assert ((droop > 0.01) & (droop < 0.04)).all()


def test_the_continuum_arm_bends_towards_a_pulled_tendon_and_shortens_when_all_pull():
    with SimulatedArm("continuum") as arm:
        rest, one, every = arm.poses([np.zeros(6), np.eye(6)[0], np.ones(6)])[0]
    assert rest == pytest.approx([0, 0, 0.4], abs=1e-6)
    assert one[0] > 0.05
    assert abs(one[1]) < 1e-6
    assert every == pytest.approx([0, 0, 0.392], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("not XML", "syntax error: line 1"),
        ("", "no element found"),
        ('<robot name="r"><link name="${prefix}a"/></robot>', "xacro"),
        ('<robot name="r"><link name="a"/><link name="a"/></robot>', "not unique"),
        ('<robot name="r"><link name="a"/></robot>', "no joint"),
    ],
)
def test_a_bad_urdf_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.urdf").write_text(text)
    with pytest.raises(EpigradError, match=cause):
        SimulatedArm(tmp_path / "bad.urdf")


def test_a_urdf_saved_on_one_line_in_another_encoding_gives_the_same_arm(planar):
    other = planar.with_name("other.urdf")
    other.write_text(re.sub(r">\s+<", ">" + 300 * " " + "<", planar.read_text()), "utf-16")
    with SimulatedArm(planar) as arm, SimulatedArm(other) as same:
        assert np.array_equal(arm.poses([1, 1, 0.01])[0], same.poses([1, 1, 0.01])[0])


def test_meshes_are_found_in_their_package_and_without_them_only_collisions_are_refused(planar, tmp_path):
    urdf, mesh = tmp_path / "clone/urdf/arm.urdf", tmp_path / "clone/meshes/corner.obj"
    urdf.parent.mkdir(parents=True)
    urdf.write_text(re.sub("<cylinder.*>", '<mesh filename="package://my_arm/meshes/corner.obj"/>', planar.read_text()))
    with SimulatedArm(urdf) as arm:
        assert arm.poses([0, 0, 0])[0][0] == pytest.approx([0.8, 0, 0], abs=1e-6)
        with pytest.raises(EpigradError, match=r"corner\.obj was not found"):
            arm.add_pillar((0.6, 0), 0.05, 0.5)

    mesh.parent.mkdir()
    mesh.write_text("v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    with SimulatedArm(urdf) as arm:
        arm.add_pillar((0.6, 0), 0.05, 0.5)
        assert arm.collides([[0, 0, 0], [2, 0, 0]]).tolist() == [True, False]


def test_unknown_names_are_refused_with_the_valid_ones():
    with pytest.raises(EpigradError, match="iiwa, panda"):
        SimulatedArm("pando")
    with pytest.raises(EpigradError, match="link5, link6"):
        SimulatedArm("xarm6", tool_link="hand")


def test_pybullet_prints_nothing():
    code = "from epigrad_ros.simulation import *\nfor model in MODELS: SimulatedArm(model).close()\nprint('done')"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("done\n", "")
