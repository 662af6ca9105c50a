"""`~/move_to`, `~/calibrate`, `~/stop` and `~/resume`, with the simulator in a process of its own."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from epigrad_ros.action import Calibrate
from epigrad_ros.msg import Task
from epigrad_ros.srv import Predict
from support.arms import NOISE, miss
from support.calibrating import floor, jogs
from support.processes import wait_for
from support.ros.client import alone, serving
from support.ros.driver import Driver
from support.ros.messages import joint_state, stamped_pose
from support.ros.mover import TURN, Mover
from support.scenes import touches, world
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.ros import convert
from epigrad_ros.ros.client import SIMULATOR
from epigrad_ros.ros.runtime.isolation import start_node

DOWN, ROOT = [1.0, 0, 0, 0], Path(__file__).parents[2]


@pytest.fixture(scope="module")
def mover(served):
    with start_node(SIMULATOR, {"explore": False}, ros_arguments=["-r", "joint_trajectory:=epigrad/joint_trajectory"]):
        mover = Mover(served)
        wait_for(lambda: served.call("predict").success, "joint states")
        yield mover


def test_a_move_goes_around_a_pillar_reports_its_progress_and_ends_on_arrival(mover, panda):
    assert mover.go(goal=joint_state(panda.home)).success
    assert mover.client.unlearn(name="pillar", box_lower=[0.05, 0.3, 0.0], box_upper=[0.15, 0.4, 1.0]).accepted
    first, behind = len(mover.states), [-0.4, 0.25, 0.35]
    result = mover.go(target=stamped_pose(behind, DOWN), task=Task(free="z"))
    assert (result.status, mover.status) == ("arrived", GoalStatus.STATUS_SUCCEEDED), result.message
    assert miss(panda, result.joints.position, behind)[0] < 0.005
    assert mover.feedback[0].progress < 0.3 < 0.8 < mover.feedback[-1].progress
    assert not world("panda", "pillar").collides([each.position for each in mover.states[first:]]).any()
    assert mover.go(target=stamped_pose([0.1, 0.35, 0.4]), position_only=True).status == "unlearned"
    assert mover.client.unlearn(lift="pillar").accepted
    assert (
        mover.go(target=stamped_pose([-1.5, 0.3, 0.6]), position_only=True, task=Task(nearest=True)).status == "nearest"
    )


def test_the_example_waits_for_a_node_that_has_just_been_started(visitor):
    remapping = ["-r", "joint_trajectory:=epigrad/joint_trajectory"]
    with start_node(SIMULATOR, {"pillar": [0.1, 0.35, 0.05, 1.0]}, ros_arguments=remapping), serving(visitor):
        run = subprocess.run(
            [sys.executable, ROOT / "examples/pick_and_place.py"], capture_output=True, text=True, timeout=300
        )
    assert (run.returncode, "Put down" in run.stdout) == (0, True), run.stderr


def test_the_example_picks_and_places_around_the_pillar(mover, panda):
    assert mover.go(goal=joint_state(panda.home)).success
    first = len(mover.states)
    run = subprocess.run(
        [sys.executable, ROOT / "examples/pick_and_place.py"], capture_output=True, text=True, timeout=300
    )
    assert (run.returncode, "Put down" in run.stdout) == (0, True), run.stderr
    joints, pillar = np.array([each.position for each in mover.states[first:]]), world("panda", "pillar")
    misses = [np.linalg.norm(panda.poses(joints)[0] - point, axis=1) for point in ([0.5, 0, 0.15], [-0.35, 0.35, 0.15])]
    assert max(each.min() for each in misses) < 0.002
    assert not pillar.collides(joints).any()
    assert pillar.collides(np.linspace(*(joints[each.argmin()] for each in misses))).any()
    assert mover.client.unlearn(lift="pillar").accepted


def test_a_stop_ends_the_goal_and_holds_off_the_next_until_resumed(mover, panda):
    handle = mover.under_way(panda.home)
    assert mover.client.call("stop").success
    assert (mover.result(handle).status, mover.status) == ("stopped", GoalStatus.STATUS_ABORTED)
    assert mover.rest()[0] < 1.5
    assert "resume" in mover.go(goal=joint_state(panda.home)).message
    mover.client.until(lambda status: status.stopped)
    assert mover.client.call("resume").success


def test_cancelling_a_newer_goal_and_a_place_ahead_each_brake_the_arm(mover, panda):
    handle = mover.under_way(panda.home)
    handle.cancel_goal_async()
    assert ("cancelled" in mover.result(handle).message, mover.status) == (True, GoalStatus.STATUS_CANCELED)
    assert mover.rest()[0] < 1.5

    handle = mover.under_way(panda.home)
    assert mover.go(goal=joint_state(panda.home)).success
    assert "newer goal" in mover.result(handle).message

    handle = mover.under_way(panda.home)
    assert mover.client.unlearn(
        name="wall", joint_names=["panda_joint1"], joint_lower=[2.0], joint_upper=[2.1]
    ).accepted
    assert "lies ahead" in mover.result(handle).message
    assert mover.rest()[0] < 1.9
    assert mover.client.unlearn(lift="wall").accepted


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "neither"),
        ({"goal": joint_state([0.0])}, "1 positions"),
        ({"goal": joint_state([0.0] * 7), "speed": 2.0}, "speed is 2"),
    ],
)
def test_a_bad_goal_is_refused_with_its_cause(mover, fields, words):
    result = mover.go(**fields)
    assert (result.status, words in result.message) == ("refused", True)


def test_a_goal_is_aborted_if_nothing_subscribes_or_the_arm_does_not_follow(panda, memory_file):
    goal = joint_state(panda.home + TURN)
    with alone() as client, serving(client, memory_file=memory_file), Driver(client.node, panda, lambda _: panda.home):
        mover = Mover(client)
        wait_for(lambda: client.call("predict").success, "joint states")
        assert "nothing subscribes to /epigrad/joint_trajectory" in mover.result(mover.send(goal=goal)).message
        commands, began = client.listen("epigrad/joint_trajectory", JointTrajectory), time.monotonic()
        assert mover.go(goal=goal, speed=0.1).status == "not following"
        assert time.monotonic() - began < 15  # the move would take 25 s
        wait_for(lambda: len(commands) == 2, "the brake")
        np.testing.assert_allclose(commands[1].points[-1].positions, panda.home)


def test_after_a_few_jogs_the_arm_calibrates_itself_and_can_be_stopped_meanwhile(panda):
    parameters = {"explore": False, "position_noise": NOISE[0], "orientation_noise": NOISE[1], "speed_limit": 2.0}
    remap = ["-r", "joint_trajectory:=epigrad/joint_trajectory"]
    with alone() as client, serving(client), start_node(SIMULATOR, parameters, ros_arguments=remap):
        mover, waypoints = Mover(client, Calibrate, "calibrate"), jogs("panda", np.random.default_rng(2))
        times = 0.5 + np.r_[0, np.abs(np.diff(waypoints, axis=0)).max(axis=1).cumsum()] / 1.5
        wait_for(client.publisher("epigrad/joint_trajectory", JointTrajectory).get_subscription_count, "the simulator")
        jog = convert.trajectory_of(panda.joint_names, times, waypoints, np.zeros_like(waypoints), None)
        client.publish("epigrad/joint_trajectory", jog)
        time.sleep(times[-1])
        assert not client.until(lambda status: status.samples > 500).ready
        assert "accuracy" in mover.go(accuracy=0.0).message

        handle = mover.send()
        wait_for(lambda: mover.feedback, "the first pose")
        assert client.call("stop").success
        assert mover.result(handle).status == "stopped"
        assert client.call("resume").success

        result = mover.result(mover.send(accuracy=3e-4, speed=1.0), timeout=400)
        assert (result.status, mover.status) == ("confirmed", GoalStatus.STATUS_SUCCEEDED), result.message
        assert result.progress.poses == mover.feedback[-1].progress.poses >= 12
        assert not touches(floor("panda"), [each.position for each in mover.states[::5]]).any()
        joints = np.random.default_rng(0).uniform(waypoints.min(axis=0), waypoints.max(axis=0), (20, 7))
        poses = [client.call("predict", Predict.Request(joints=joint_state(row))).pose.pose for row in joints]
        misses = [convert.xyz(pose.position) for pose in poses] - panda.poses(joints)[0]
        assert np.linalg.norm(misses, axis=1).mean() < 3e-4
