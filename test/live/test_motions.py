import numpy as np
import pytest
from support.arms import distances, learned, simulated
from support.live import hear, show, state_with
from support.motion_tasks import swings

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import JointBox, ToolSphere
from epigrad_ros.live import motions, unlearning
from epigrad_ros.live.rollouts import sample_move
from epigrad_ros.live.tracking import MotionTracker
from epigrad_ros.live.waypoints import Waypoint
from epigrad_ros.simulation.urdf import Segment, Y, Z


@pytest.fixture
def state(xarm6):
    return state_with(learned(xarm6), joint_timeout=1000.0)


def move_of(*arguments, **waypoints):
    return sample_move(*arguments, **waypoints)[0]


def first_joint_beyond(angle):
    return JointBox([angle, *[-np.inf] * 5], [np.inf] * 6)


def test_moves_take_only_the_branch_that_keeps_out_of_what_is_unlearned(state, xarm6):
    motion = show(state, "swing", xarm6.joint_names, swings(xarm6.home, [1, 1, 1, -1] * 3))

    def middles():
        return np.array([move_of(state, motion, seed, xarm6.home).joints[21, 0] for seed in range(10)])

    assert middles().max() > 0.4
    state.known.arm.unlearn(first_joint_beyond(0.2))
    assert middles().max() < -0.4
    state.known.arm.unlearn(JointBox([-np.inf] * 6, [-0.2, *[np.inf] * 5]))
    with pytest.raises(EpigradError, match=r"none of \d+ rollouts"):
        move_of(state, motion, 0, xarm6.home)


def test_a_motion_of_some_joints_leaves_the_others_where_they_are(state, xarm6):
    motion = show(state, "turn", ["joint2"], [np.linspace([-0.3], [0.2], 10)])
    move = move_of(state, motion, 0, xarm6.home)
    np.testing.assert_allclose(move.joints[-1], xarm6.home + 0.5 * np.eye(6)[1], atol=1e-6)
    with pytest.raises(EpigradError, match="where the others are"):
        move_of(state, motion, 0, None)


def test_a_motion_of_the_tool_with_its_columns_in_any_order_is_solved_into_joints(state, xarm6):
    line = xarm6.poses(xarm6.home)[0] + np.linspace([0, 0, 0], [0, 0.1, 0.05], 10)
    motion = show(state, "line", "zxy", [line[:, [2, 0, 1]]])
    assert distances(xarm6.poses(move_of(state, motion, 0, xarm6.home).joints[1:])[0], line).max() < 1e-4


def test_a_gantry_whose_joints_are_called_x_y_and_z_keeps_them():
    assert not motions.is_tool_pose(ArmMemory(list("xyz")), list("xyz"))
    assert motions.is_tool_pose(ArmMemory(list("abc")), list("xyz"))


def test_a_continuous_joint_is_shown_across_its_wrap_and_moved_on_the_turn_that_it_is_on():
    arm = simulated((Segment("spin", Z, (0.1, 0, 0.2), kind="continuous"), Segment("lift", Y, (0.3, 0, 0), 1.5)))
    state, path = state_with(learned(arm)), np.linspace([2.5, 0], [4, 0], 20)
    motion = show(state, "spin", arm.joint_names, [(path + np.pi) % (2 * np.pi) - np.pi])
    turns = np.array([4 * np.pi, 0])
    np.testing.assert_allclose(move_of(state, motion, 0, path[0] + turns).joints[1:], path + turns, atol=1e-6)


@pytest.mark.parametrize(("columns", "cause"), [(["joint2"], "the motion 'turn' has: joint1"), (["knee"], "unknown")])
def test_a_demonstration_of_other_joints_is_refused(state, columns, cause):
    motion = show(state, "turn", ["joint1"], [np.linspace([0], [1], 10)])
    with pytest.raises(EpigradError, match=cause):
        show(state, "turn", columns, [np.linspace([0], [1], 10)])
    assert motion.count == 1


def test_places_and_branches_share_their_names(state, xarm6):
    known, paths = state.known, swings(xarm6.home, [1, -1] * 4)
    motion = show(state, "swing", xarm6.joint_names, paths)
    known.arm.unlearn(first_joint_beyond(2.0), "wall")
    with pytest.raises(EpigradError, match="'wall' is unlearned already"):
        unlearning.unlearn_branch(known, "", paths[0], "wall")
    assert unlearning.unlearn_branch(known, "", paths[0], "") == ("swing", "swing branch 1")
    with pytest.raises(EpigradError, match="there are: wall, swing branch 1"):
        unlearning.lift(known, "cup")
    for name in ("wall", "swing branch 1"):
        unlearning.lift(known, name)
    assert (known.arm.unlearned, motion.unlearned) == ((), ())


def test_the_tracker_moves_on_to_the_motion_that_the_arm_is_in(state, xarm6):
    for name, shift in (("low", 0.0), ("high", -1.0)):
        show(state, name, xarm6.joint_names, swings(xarm6.home + shift, [1] * 5))
    tracker = MotionTracker(state)
    tracker.choose("high")
    for step, joints in enumerate(swings(xarm6.home, [1], seed=1)[0][:20]):
        hear(state, xarm6.joint_names, joints)
        name, _, ahead = tracker.update(step / 20)
    assert (name, tracker.running, ahead.phase) == ("low", "low", pytest.approx(0.5, abs=0.1))
    tracker.stop()
    assert not tracker.active


def test_a_free_branch_is_taken_even_if_it_is_rare_and_the_goal_speaks_against_it(state, xarm6):
    paths = swings(xarm6.home, [1] * 400 + [-1] * 3)
    for path in paths[400:]:
        path[:, 2] += np.linspace(0, 0.3, len(path))
    motion, goal = show(state, "swing", xarm6.joint_names, paths), Waypoint(paths[0][-1])
    assert move_of(state, motion, 0, xarm6.home, goal=goal).joints[21, 0] > 0.4
    state.known.arm.unlearn(first_joint_beyond(0.2))
    for seed in range(5):
        move, familiar = sample_move(state, motion, seed, xarm6.home, goal=goal)
        assert (move.joints[21, 0] < -0.4, familiar) == (True, False)
        np.testing.assert_allclose(move.joints[-1], paths[0][-1], atol=1e-9)


def shown_as(kind, state, arm, paths):
    if kind == "joints":
        return show(state, "swing", arm.joint_names[::-1], [path[:, ::-1] for path in paths])
    columns = motions.POSE if kind == "poses" else motions.POSITION
    return show(state, "swing", columns, [np.hstack(arm.poses(path))[:, : len(columns)] for path in paths])


@pytest.mark.parametrize("kind", ["joints", "poses", "positions"])
def test_waypoints_are_met_whether_they_are_joints_or_positions_in_any_frame(state, xarm6, kind):
    paths = swings(xarm6.home, [1] * 8)
    motion, wanted = shown_as(kind, state, xarm6, paths), paths[0][[0, 20, -1]] + 0.08
    state.known.arm.set_frame("table", [0.2, 0, 0], [0, 0, 1, 0])
    (places, turns), order = xarm6.poses(wanted), -1 if kind == "joints" else 1
    via = Waypoint(position=(places[1] - [0.2, 0, 0]) * [-1, -1, 1], frame="table")
    goal = Waypoint(position=places[2], orientation=None if kind == "positions" else turns[2])
    move = move_of(state, motion, 0, wanted[0], start=Waypoint(wanted[0][::order]), via=[via], goal=goal)
    passed, turned = xarm6.poses(move.joints[1:])
    assert distances(passed[[0, -1]], places[[0, 2]]).max() < 1e-4
    assert np.linalg.norm(passed - places[1], axis=1).min() < 1e-4
    assert kind == "positions" or abs(turned[-1] @ turns[2]) > 1 - 1e-8


def test_a_position_as_the_goal_of_joints_keeps_the_orientation_that_was_shown(state, xarm6):
    motion = show(state, "swing", xarm6.joint_names, swings(xarm6.home, [1] * 8))
    (place,), (turn,) = xarm6.poses(motion.branches[0].path[-1])
    move = move_of(state, motion, 0, xarm6.home, goal=Waypoint(position=place + np.array([0.08, 0.05, 0.05])))
    assert abs(xarm6.poses(move.joints[-1])[1][0] @ turn) > 1 - 1e-6


def test_a_waypoint_that_cannot_be_met_is_refused_with_the_cause(state, xarm6):
    motion = show(state, "swing", xarm6.joint_names, swings(xarm6.home, [1] * 3))
    with pytest.raises(EpigradError, match="goal is unreachable"):
        move_of(state, motion, 0, xarm6.home, goal=Waypoint(position=[3, 0, 0]))
    with pytest.raises(EpigradError, match="leaves the joint limits"):
        move_of(state, motion, 0, xarm6.home, via=[Waypoint(xarm6.home + 9)])
    motion = show(state, "turn", ["joint2"], [np.linspace([-0.3], [0.2], 10)])
    with pytest.raises(EpigradError, match="only some joints"):
        move_of(state, motion, 0, xarm6.home, goal=Waypoint(position=[0.3, 0, 0.3]))


@pytest.mark.parametrize("kind", ["joints", "poses"])
def test_a_blocked_branch_has_no_probability_until_the_place_is_behind_or_lifted(state, xarm6, kind):
    shown_as(kind, state, xarm6, swings(xarm6.home, [1, 1, 1, -1] * 3))
    arm, tracker, (run,) = state.known.arm, MotionTracker(state), swings(xarm6.home, [1], seed=1)

    def modes(step):
        hear(state, xarm6.joint_names, run[step])
        return {mode.branch: mode.probability for mode in tracker.update(step / 20)[2].modes}

    assert modes(0) == pytest.approx({0: 0.75, 1: 0.25})
    arm.unlearn(ToolSphere(xarm6.poses(run[12])[0][0], 0.02), "cup")
    assert modes(0) == {1: 1}
    arm.lift("cup")
    assert [modes(step) for step in range(20)][-1] == {0: 1}
    arm.unlearn(ToolSphere(xarm6.poses(run[12])[0][0], 0.02), "cup")
    assert modes(20) == {0: 1}
