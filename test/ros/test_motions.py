import time

import numpy as np
import pytest
from epigrad_ros.msg import NextState, Waypoint
from support.motion_tasks import swings
from support.processes import wait_for
from support.ros.checks import assert_accepted_by_a_controller, heard, refusal, target_at
from support.ros.client import serving
from support.ros.driver import Driver
from support.ros.messages import demonstration, joint_state, move_of
from trajectory_msgs.msg import JointTrajectory

POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]


@pytest.fixture(scope="module")
def driver(served, panda):
    with Driver(served.node, panda, lambda _: panda.home, 100) as driver:
        wait_for(lambda: served.call("predict").success, "joint states")
        yield driver


@pytest.fixture(scope="module", autouse=True)
def _swing(served, panda, driver):
    shown = [demonstration("swing", panda.joint_names, path) for path in swings(panda.home, [1, -1, -1, -1] * 4)]
    assert all(outcome.accepted for outcome in served.demonstrate(*shown))


def rollouts(client, motion, count):
    answers = [client.call("sample_trajectory", motion=motion, seed=seed) for seed in range(count)]
    assert all(answer.success for answer in answers), answers[0].message
    return [move_of(answer.trajectory).joints for answer in answers]


def leftward(client, count=60):
    return np.mean([joints[len(joints) // 2, 0] > 0 for joints in rollouts(client, "swing", count)])


def test_branches_are_taken_as_often_as_they_were_shown(served):
    assert served.status.motions[0].branches.tolist() == pytest.approx([0.75, 0.25])
    assert 0.1 < leftward(served) < 0.4


def test_an_unlearned_branch_is_not_taken_until_it_is_lifted(served, panda):
    outcome = served.unlearn(branch=demonstration("swing", panda.joint_names, swings(panda.home, [-1], seed=9)[0]))
    assert [(each.name, each.kind, each.motion) for each in served.status.unlearned] == [
        (outcome.name, "branch", "swing")
    ]
    assert leftward(served, 20) == 1
    assert served.unlearn(lift=outcome.name).accepted
    assert leftward(served, 20) < 0.6


def test_no_trajectory_enters_an_unlearned_place(served):
    served.unlearn(name="right", joint_names=["panda_joint1"], joint_lower=[-0.31], joint_upper=[-0.3])
    assert leftward(served, 20) == 1
    states = served.listen("epigrad/next_state", NextState)
    assert [mode.probability for mode in wait_for(lambda: states, "a next state")[0].modes] == [1]
    served.unlearn(name="left", joint_names=["panda_joint1"], joint_lower=[0.3], joint_upper=[0.31])
    assert "unlearned" in refusal(served.call("sample_trajectory", motion="swing"))
    assert served.unlearn(lift="left").accepted
    assert served.unlearn(lift="right").accepted


def test_a_rollout_goes_from_here_through_a_position_to_joints_and_says_whether_that_is_familiar(served, panda):
    (path,) = swings(panda.home, [1], seed=5)
    place, goal = panda.poses(path[20] + 0.1)[0][0], path[-1] - 0.3
    named = Waypoint(joints=joint_state(goal[::-1], panda.joint_names[::-1]))
    via = [Waypoint(position=place.tolist())]
    answer = served.call("sample_trajectory", motion="swing", from_here=True, via=via, goal=named)
    assert (answer.success, answer.familiar) == (True, False), answer.message
    assert_accepted_by_a_controller(answer.trajectory, panda.joint_names, panda.home, 1.0)
    joints = move_of(answer.trajectory).joints
    np.testing.assert_allclose(joints[[0, -1]], [panda.home, goal], atol=1e-9)
    assert np.linalg.norm(panda.poses(joints)[0] - place, axis=1).min() < 1e-4
    assert served.call("sample_trajectory", motion="swing", goal=Waypoint(joints=joint_state(path[-1]))).familiar


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"goal": Waypoint(position=[0.3, 0.0])}, "position"),
        ({"goal": Waypoint(orientation=[0.0, 0.0, 0.0, 1.0])}, "either joints"),
        ({"goal": Waypoint(joints=joint_state([np.nan] * 7))}, "goal"),
        ({"goal": Waypoint(position=[0.3, 0.0, 0.4], frame_id="moon")}, "moon"),
        ({"via": [Waypoint()]}, "via point 0"),
        ({"via": [Waypoint()] * 33}, "32"),
        ({"start": Waypoint(position=[0.3, 0.0, 0.4]), "from_here": True}, "at most one"),
    ],
)
def test_a_bad_waypoint_is_refused_with_its_cause(served, fields, cause):
    assert cause in refusal(served.call("sample_trajectory", motion="swing", **fields))


def test_an_executed_trajectory_is_a_command_within_the_speed_limit(served, panda):
    commands = served.listen("epigrad/joint_trajectory", JointTrajectory)
    answer = wait_for(lambda: heard(served.call("sample_trajectory", motion="swing", execute=True)), "a subscriber")
    (command,) = wait_for(lambda: commands, "the command")
    np.testing.assert_array_equal(move_of(command).joints[1:], move_of(answer.trajectory).joints)
    assert_accepted_by_a_controller(command, panda.joint_names, panda.home, 1.0)
    assert_accepted_by_a_controller(answer.trajectory, panda.joint_names, panda.home, 1.0)
    assert 1.9 < move_of(answer.trajectory).times[-1] < 3


@pytest.mark.parametrize("width", [3, 7])
def test_a_motion_of_the_tool_is_solved_into_joints(served, panda, width):
    position, orientation = target_at(panda, panda.home)
    line = position + np.linspace(0, 1, 30)[:, None] * [0.1, 0.2, -0.1]
    signs = np.where(np.arange(30) % 2, 1, -1)[:, None]
    states = np.hstack([line, signs * orientation])[:, :width]
    assert served.demonstrate(demonstration("reach", POSE[:width], states))[0].accepted
    (joints,) = rollouts(served, "reach", 1)
    assert np.allclose(panda.poses(joints[[0, -1]])[0], line[[0, -1]], atol=0.005)
    assert served.unlearn(forget_motion="reach").accepted
    assert "swing" in refusal(served.call("sample_trajectory", motion="reach"))


def test_next_states_follow_the_branch_that_the_arm_takes(served, panda, driver):
    served.demonstrate(demonstration("nod", panda.joint_names, panda.home + 1 - np.linspace(0, 0.3, 20)[:, None]))
    (path,) = swings(panda.home, [1], seed=11, steps=2000)
    driver.path = lambda _: path[0]
    states = served.listen("epigrad/next_state", NextState)
    first = wait_for(lambda: [state for state in states if state.motion == "swing" and state.familiar], "the motion")[0]
    assert sum(mode.probability for mode in first.modes) == pytest.approx(1)
    assert (len(first.samples), len(first.modes[0].covariance), first.columns) == (8, 49, list(panda.joint_names))
    began = time.time()
    driver.path = lambda now: path[min(max(0, int((now - began) * 1000)), 999)]
    halfway = wait_for(lambda: states[-1].phase > 0.4 and states[-1], "half of the motion")
    assert halfway.modes[0].probability > 0.95
    assert halfway.modes[0].mean[0] > 0.3
    driver.path = lambda _: panda.home - 0.5
    wait_for(lambda: not states[-1].familiar, "an unfamiliar state")
    driver.path = lambda _: panda.home
    assert served.call("run_motion", stop=True).success
    time.sleep(0.5)
    states.clear()
    time.sleep(0.3)
    assert not states
    assert served.call("run_motion", motion="swing").success
    wait_for(lambda: states, "next states again")
    assert served.unlearn(forget_motion="nod").accepted


def test_bad_demonstrations_are_refused_and_the_good_ones_beside_them_are_learned(served, panda):
    names, (path,) = panda.joint_names, swings(panda.home, [1])
    backwards = demonstration("mixed", names, path)
    backwards.points.reverse()
    bad = {
        "empty": JointTrajectory(),
        "back": backwards,
        "NaN": demonstration("mixed", names, np.where(path > 1, np.nan, path)),
        "1e+30": demonstration("mixed", names, np.where(path > 1, 1e30, path)),
        "elbow": demonstration("mixed", ["elbow", *names[1:]], path),
        "panda_joint7": demonstration("mixed", names[:6], path[:, :6]),
        "6 positions": demonstration("mixed", names, path[:, :6]),
    }
    good = [demonstration("mixed", names, path), demonstration("mixed", names[::-1], path[:, ::-1] + 0.01)]
    outcomes = served.demonstrate(good[0], *bad.values(), good[1])
    refusals = [outcome.message for outcome in outcomes if not outcome.accepted]
    assert len(refusals) == len(bad)
    assert all(any(word in message for message in refusals) for word in bad), refusals
    assert {motion.name: motion.demonstrations for motion in served.status.motions} == {"swing": 16, "mixed": 2}
    assert served.unlearn(forget_motion="mixed").accepted


def test_a_motion_needs_no_tool_poses_and_is_executed_only_from_a_known_pose(visitor, panda):
    with serving(visitor):
        assert "none" in refusal(visitor.call("sample_trajectory"))
        assert visitor.demonstrate(demonstration("", panda.joint_names, swings(panda.home, [1])[0]))[0].accepted
        answer = visitor.call("sample_trajectory")
        assert (answer.success, "not checked" in answer.message) == (True, True)
        assert move_of(answer.trajectory).times[0] > 3
        assert "nothing subscribes" in refusal(visitor.call("sample_trajectory", execute=True))
        visitor.listen("epigrad/joint_trajectory", JointTrajectory)
        answer = wait_for(lambda: heard(visitor.call("sample_trajectory", execute=True)), "a subscriber")
        assert "joint_states" in refusal(answer)
        with Driver(visitor.node, panda, lambda _: panda.home):
            states = visitor.listen("epigrad/next_state", NextState)
            assert wait_for(lambda: states, "a next state")[0].motion == "default"
            assert visitor.call("sample_trajectory", execute=True).success
