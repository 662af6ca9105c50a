import time

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped
from sensor_msgs.msg import JointState
from support.arms import miss
from support.processes import wait_for
from support.ros.checks import assert_accepted_by_a_controller, assert_reaches, connect, refusal, target_at
from support.ros.client import serving
from support.ros.driver import Driver
from support.ros.messages import joint_state, move_of, path_request, stamped_pose
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros import ArmMemory
from epigrad_ros.ros.client import SIMULATOR
from epigrad_ros.ros.convert import point_of
from epigrad_ros.ros.runtime.isolation import start_node


@pytest.fixture(scope="module")
def sent(served):
    return served.listen("epigrad/joint_trajectory", JointTrajectory)


@pytest.fixture
def commands(sent):
    time.sleep(0.3)  # for those of the test before
    sent.clear()
    return sent


def insist(client, topic, target, condition, period=0.05):
    return wait_for(lambda: client.publish(f"epigrad/{topic}", target) or condition(), "an effect", period=period)


def refused_for(client, word):
    return lambda: any(word in each.message and not each.accepted for each in client.status.acknowledgements)


def test_stale_joint_states_give_no_command(served, panda, commands):
    connect(served)
    served.publish("joint_states", joint_state(panda.home, panda.joint_names))
    time.sleep(1.5)
    insist(served, "target", stamped_pose(*target_at(panda, panda.home + 0.1)), refused_for(served, "stale"))
    assert not commands


@pytest.mark.parametrize(
    ("target", "word"),
    [
        (stamped_pose([3.0, 0.0, 0.0]), "unreachable"),
        (stamped_pose([0.3, 0.0, 0.5], [0, 0, 0, 0]), "zero"),
        (stamped_pose([0.3, 0.0, 0.5], frame="camera"), "camera"),
        (stamped_pose([0.3, 0.0, 0.5], stamp=5.0), "the target is stale"),
    ],
)
def test_a_target_that_cannot_be_solved_gives_no_command(served, panda, commands, target, word):
    with Driver(served.node, panda, lambda _: panda.home):
        insist(served, "target", target, refused_for(served, word))
    assert not commands


def test_a_pose_or_a_point_becomes_a_command_within_the_speed_limit(served, panda, commands):
    position, orientation = target_at(panda, panda.home + 0.3)
    with Driver(served.node, panda, lambda _: panda.home):
        insist(served, "target", stamped_pose(position, orientation), lambda: commands)
        assert_reaches(panda, commands[0].points[-1].positions, position, orientation)
        point = position + 0.05
        insist(
            served,
            "target_point",
            PointStamped(point=point_of(point)),
            lambda: miss(panda, commands[-1].points[-1].positions, point)[0] < 1e-4,
        )
    for command in commands:
        assert_accepted_by_a_controller(command, panda.joint_names, panda.home, 1.0)


def test_a_command_names_the_controllers_joints_and_may_not_leave_out_one_that_matters(visitor, panda, tmp_path):
    joints = np.column_stack([panda.random_joints(100, np.random.default_rng(0)), np.full(100, 0.04)])
    ArmMemory([*panda.joint_names, "finger"]).learn(joints, *panda.poses(joints[:, :7])).save(tmp_path / "arm.npz")
    request = path_request([target_at(panda, joints[1, :7])[0]], None, joints[1])
    with serving(visitor, memory_file=tmp_path / "arm.npz", command_joints=panda.joint_names[::-1]):
        trajectory = visitor.call("solve_path", request).trajectory
        assert trajectory.joint_names == list(panda.joint_names[::-1])
        assert np.allclose(trajectory.points[0].positions, joints[1, 6::-1], atol=1e-3)
    with serving(visitor, memory_file=tmp_path / "arm.npz", command_joints=panda.joint_names[1:]):
        assert "panda_joint1" in refusal(visitor.call("solve_path", request))


def test_the_simulated_arm_follows_a_circle_at_200_hz_on_one_branch(served, panda, commands):
    remap = ["-r", "joint_trajectory:=epigrad/joint_trajectory"]
    centre, orientation = target_at(panda, panda.home)
    angles = np.linspace(0, 2 * np.pi, 800)
    circle = centre + 0.08 * np.column_stack([np.sin(angles), 1 - np.cos(angles), 0 * angles])
    with start_node(SIMULATOR, {"explore": False}, ros_arguments=remap):
        states = served.listen("joint_states", JointState)
        insist(served, "target", stamped_pose(centre, orientation), lambda: commands and states)
        farthest = 0.0
        for position in circle:
            count = len(commands)  # a busy machine takes fewer than 200 a second
            insist(served, "target", stamped_pose(position, orientation), lambda n=count: len(commands) > n, 0.005)
            farthest = max(farthest, miss(panda, states[-1].position, centre)[0])
        wait_for(lambda: miss(panda, states[-1].position, centre)[0] < 1e-3, "the arm to arrive")
    joints = np.array([move_of(command).joints[-1] for command in commands])
    assert len(joints) >= len(circle)
    assert farthest > 0.14
    assert np.abs(np.diff(joints, axis=0)).max() < 0.2
