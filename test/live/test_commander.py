"""Stopping, braking and replacing a move, against the controller's model."""

import contextlib

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.arms import learned, simulated
from support.changes import CHANGES
from support.rig import Rig

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import JointBox, Sphere
from epigrad_ros.arm.moves.timing import timed_legs
from epigrad_ros.files.node_store import Stored
from epigrad_ros.simulation import SimulatedArm

TURN = np.array([2.0, 0.2, 0, 0, 0, 0, 0])


@pytest.fixture(params=[False, True], ids=["measured", "desired"])
def rig(request):
    with SimulatedArm("panda") as body:
        yield Rig(body, learned(simulated("panda")), request.param)


def go(rig, goal):
    names, arm = rig.state.known.arm.joint_names, rig.state.known.arm
    corners = np.array([rig.commander.halt(names), goal])
    return rig.commander.run(timed_legs(corners, rig.state.move_limits(names), arm.allows_path), names)


def assert_braked(rig, command, cause):
    before = rig.drive.joints
    rest = rig.run(1.0)
    assert cause in command.ended
    assert 0.1 < rest[0] - before[0] < 0.17  # 0.1 rad of braking, and what the servo trailed by
    assert rest[1] - rig.body.home[1] == pytest.approx(0.1 * rest[0], abs=1e-3)
    assert rig.drive.breaches.tolist() == [0, 0]


def test_a_stop_brakes_on_the_path_and_holds_off_commands_until_resumed(rig):
    command = go(rig, rig.body.home + TURN)
    rig.run(0.8)
    rig.commander.stop()
    assert_braked(rig, command, "~/stop")
    for call in (lambda: go(rig, rig.body.home)), (lambda: rig.commander.follow([0.4, 0, 0.4], None, {})):
        with pytest.raises(EpigradError, match="until ~/resume"):
            call()
    rig.commander.resume()
    go(rig, rig.body.home)
    np.testing.assert_allclose(rig.run(2.0), rig.body.home, atol=1e-4)


def test_a_place_that_is_unlearned_ahead_brakes_the_arm_and_one_elsewhere_does_not(rig):
    arm, command = rig.state.known.arm, go(rig, rig.body.home + TURN)
    rig.run(0.6)
    arm.unlearn(JointBox([-np.inf] * 7, [0.1] + [np.inf] * 6), "behind")
    arm.unlearn(Sphere([0, 0, 3], 0.1))
    rig.run(0.2)
    assert not command.ended
    arm.unlearn(JointBox([1.2] + [-np.inf] * 6, [1.3] + [np.inf] * 6))
    assert_braked(rig, command, "lies ahead")
    assert rig.state.acknowledgements[-1].action == "brake"


def test_a_longer_tool_that_would_enter_a_place_ahead_brakes_the_arm(rig, panda):
    arm = rig.state.known.arm
    arm.set_tool("pen", [0, 0, 0.01])
    (position,), (orientation,) = panda.poses(panda.home + 0.8 * TURN)
    arm.unlearn(Sphere(position + Rotation.from_quat(orientation).apply([0, 0, 0.35]), 0.03))
    command = go(rig, rig.body.home + TURN)
    rig.run(0.8)
    assert not command.ended
    arm.set_tool("pen", [0, 0, 0.35])
    assert_braked(rig, command, "lies ahead")


def test_a_stop_that_reaches_the_controller_late_still_stops_a_slow_arm(rig, monkeypatch):
    go(rig, rig.body.home + TURN)
    rig.run(0.1)
    monkeypatch.setattr("support.rig.LATENCIES", (0.1, 0.1))
    rig.commander.stop()
    assert np.abs(rig.run(2.0) - rig.body.home).max() < 0.05


@pytest.fixture
def beyond(panda):
    """A rig whose arm stands beyond the limits of its memory, and a goal within them."""
    goal = panda.home - 0.8 * np.eye(7)[0]
    joints = goal + np.random.default_rng(0).uniform(-0.6, 0.6, (100, 7))
    with SimulatedArm("panda") as body:
        yield Rig(body, ArmMemory(panda.joint_names).learn(joints, *panda.poses(joints))), goal


@pytest.mark.parametrize(("speed", "seconds"), [(0, 2.0), (0.8, 3.0)])
def test_an_arm_beyond_its_limits_is_moved_back_and_no_further_out(beyond, panda, speed, seconds):
    rig, goal = beyond
    assert not rig.state.known.arm.allows_path([panda.home, panda.home + 0.1 * np.eye(7)[0], goal])
    rig.drive.explore(np.array([1.0]), panda.home + speed * np.eye(7)[[0]])
    rig.run(0.4)
    command = go(rig, goal)
    np.testing.assert_allclose(rig.run(seconds), goal, atol=1e-3)
    assert not command.ended


@pytest.mark.parametrize("speed", [0, 0.8])
def test_an_arm_beyond_its_limits_follows_a_target_back_once_it_is_at_rest(beyond, panda, speed):
    rig, goal = beyond
    (position,), (orientation,) = panda.poses(goal)
    rig.drive.explore(np.array([1.0]), panda.home + speed * np.eye(7)[[0]])
    rig.run(0.4)
    for _ in range(300):
        with contextlib.suppress(EpigradError):
            rig.commander.follow(position, orientation, {})
        rig.run(0.01)
    assert np.linalg.norm(panda.poses(rig.drive.joints)[0] - position) < 1e-3
    assert not [each for each in rig.state.acknowledgements if each.action == "brake"]


def test_a_change_of_the_arm_brakes_it(rig, panda):
    command, joints = go(rig, rig.body.home + TURN), np.linspace(panda.home, panda.home + 0.1, 10)
    rig.run(0.8)
    rig.state.known.arm.observe(joints, *CHANGES["camera"](panda, joints))
    assert_braked(rig, command, "the arm has changed")


def test_a_reset_brakes_the_arm(rig):
    command = go(rig, rig.body.home + TURN)
    rig.run(0.8)
    rig.state.start_from(Stored(None, {}))
    assert_braked(rig, command, "reset")


def test_a_new_move_waits_for_the_one_before_to_be_braked(rig):
    first = go(rig, rig.body.home + TURN)
    rig.run(0.8)
    go(rig, rig.body.home)
    np.testing.assert_allclose(rig.run(2.5), rig.body.home, atol=1e-4)
    assert (bool(first.ended), rig.drive.breaches.tolist()) == (True, [0, 0])


def test_a_stop_brakes_an_arm_that_something_else_moves_and_sends_nothing_to_one_at_rest(rig):
    rig.commander.stop()
    assert not rig.sent
    rig.drive.explore(np.array([3.0]), (rig.body.home + TURN)[None])
    before = rig.run(0.5)
    rig.commander.stop()
    assert 0 < rig.run(1.0)[0] - before[0] < 0.1


def test_each_joint_keeps_its_own_limits():
    with SimulatedArm("panda") as body:
        own = {"speed_limits": (0.3,) + (9.0,) * 6, "acceleration_limits": (9.0, 0.5) + (9.0,) * 5}
        rig = Rig(body, learned(simulated("panda")), joint_names=tuple(body.joint_names), **own)
        go(rig, body.home + 0.5)
        rig.run(3.0)
        speeds = np.diff(rig.track[::25], axis=0) / 0.05
        assert 0.28 < speeds[:, 0].max() < 0.305
        assert 0.4 < np.abs(np.diff(speeds[:, 1])).max() / 0.05 < 0.52


def test_an_encoder_that_wraps_under_way_is_no_reason_to_doubt_the_arm(rig):
    rig.read = lambda joints: joints - 2 * np.pi * (joints[0] > 0.5) * np.eye(7)[0]
    command = go(rig, rig.body.home + TURN)
    for _ in range(80):
        rig.run(0.01)
        assert rig.commander.follows(command, rig.commander.now())
        assert np.abs(rig.state.known.pairer.velocities(command.names)).max() < 1.05
    rig.commander.stop()
    assert_braked(rig, command, "~/stop")


def test_a_wild_reading_does_not_make_the_brake_a_long_move(rig):
    rig.read = lambda joints: joints + 2.0
    rig.run(0.016)
    rig.commander.stop()
    assert np.abs(rig.sent[0].joints[-1] - rig.state.current_joints(rig.body.joint_names)).max() < 0.15


def test_joint_states_on_another_clock_make_no_move_jump(rig):
    rig.late = -0.8
    rig.run(0.1)
    go(rig, rig.body.home + TURN)
    rig.run(3.0)
    rig.late = 2.0
    rig.run(0.2)
    go(rig, rig.body.home)
    np.testing.assert_allclose(rig.run(3.0), rig.body.home, atol=1e-4)
    assert rig.drive.breaches.tolist() == [0, 0]


def test_a_stop_sends_the_arm_to_no_stale_pose(rig):
    rig.drive.explore(np.array([3.0]), (rig.body.home + TURN)[None])
    rig.run(0.5)
    rig.time += 2.0  # with no joint state
    rig.commander.stop()
    assert not rig.sent
