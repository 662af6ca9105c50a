"""Free axes, tolerances, position first, the nearest pose and backlash."""

import functools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.arms import EXACT, NOISE, angles, distances, learned, reaches, simulated, swept
from support.ik import HOBBY, INDUSTRIAL, Queries
from support.tasks import learned_with_play, misses_with_play, out_and_back, tilts

from epigrad_ros import EpigradError
from epigrad_ros.arm import Box, JointBox, Status
from epigrad_ros.arm.moves.following import Follower
from epigrad_ros.arm.moves.move import Limits

ARMS = {"hobby": HOBBY, "industrial": INDUSTRIAL, "panda": "panda"}
BENT = np.array([0.3, 0.5, 0.8, 0.6, 0.4])


@functools.cache
def pair(name, noise=EXACT):
    return simulated(ARMS[name]), learned(simulated(ARMS[name]), 200, noise=noise)


def queries_of(arm, count=200, warm=False):
    return Queries.draw(arm, count, warm, np.random.default_rng(1))


def turned(orientations, vectors):
    """Each turned about its own axes."""
    return (Rotation.from_quat(orientations) * Rotation.from_rotvec(vectors)).as_quat()


@pytest.mark.parametrize("name", ARMS)
@pytest.mark.parametrize("axis", range(3))
def test_any_turn_about_a_free_axis_will_do(name, axis):
    (arm, memory), along = pair(name), np.eye(3)[axis]
    queries = queries_of(arm)
    rolled = turned(queries.quaternions, np.outer(np.linspace(-3, 3, 200), along))
    found = memory.solve_many(queries.positions, rolled, queries.starts, free="xyz"[axis])
    assert found.success.all()
    assert reaches(arm, found.joints, queries.positions).all()
    assert tilts(arm.poses(found.joints)[1], rolled, along).max() < 1e-3


def test_five_joints_refuse_most_of_those_poses_without_it():
    arm, memory = pair("hobby")
    queries = queries_of(arm)
    rolled = turned(queries.quaternions, np.outer(np.linspace(-3, 3, 200), [1, 0, 0]))
    assert memory.solve_many(queries.positions, rolled, queries.starts).success.mean() < 0.1


def test_a_free_axis_moves_nothing_for_a_turn_about_it_in_any_call():
    arm, memory = pair("industrial")
    start = np.r_[BENT, 0.2]
    (position,), orientation = arm.poses(start)
    (rolled,) = turned(orientation, [0, 0, 2.0])
    answers = [
        memory.solve(position, rolled, start, free="z").joints,
        memory.step(position, rolled, start, free="Z").joints,
        memory.solve_all(position, rolled, start, free="z")[0].joints,
        memory.solve_path([position], [rolled], start, free="z").joints[0],
        memory.plan(start, position=position, orientation=rolled, free="z").joints[-1],
    ]
    np.testing.assert_allclose(answers, np.tile(start, (5, 1)), atol=1e-3)


@pytest.mark.parametrize("warm", [True, False])
def test_an_answer_is_within_the_tolerances_and_its_uncertainty_holds_the_miss(warm):
    arm, memory = pair("hobby")
    queries = queries_of(arm, warm=warm)
    wobbled = turned(queries.quaternions, np.random.default_rng(0).uniform(-0.04, 0.04, (200, 3)))
    assert memory.solve_many(queries.positions, wobbled, queries.starts).success.mean() < 0.2
    for tolerances in {"orientation_tolerance": 0.1}, {"tolerance": 0.002, "orientation_tolerance": 0.1}:
        found = memory.solve_many(queries.positions, wobbled, queries.starts, **tolerances)
        positions, orientations = arm.poses(found.joints)
        assert found.success.all()
        assert distances(positions, queries.positions).max() < tolerances.get("tolerance", 1e-4) + 1e-5
        assert angles(orientations, wobbled).max() < 0.1001
        assert (distances(positions, queries.positions) < found.uncertainty + 1e-5).all()
        assert (angles(orientations, wobbled) < found.orientation_uncertainty + 1e-5).all()


def test_a_tolerance_reaches_just_beyond_the_workspace_and_no_further():
    arm, memory = pair("hobby")
    edge = arm.poses(memory.solve([1.0, 0, 0.11], nearest=True).joints)[0][0]
    found = [memory.solve(edge + np.array([beyond, 0, 0]), tolerance=0.005).success for beyond in (0.004, 0.006)]
    assert found == [True, False]


@pytest.mark.parametrize("name", ["hobby", "industrial"])
def test_position_first_meets_the_position_and_tilts_no_more_than_a_known_answer(name):
    arm, memory = pair(name)
    queries = queries_of(arm)
    wanted = turned(queries.quaternions, np.random.default_rng(0).normal(0, 0.3, (200, 3)))
    found = memory.solve_many(queries.positions, wanted, queries.starts, position_first=True)
    assert found.success.all()
    assert reaches(arm, found.joints, queries.positions).all()
    tilt, known = angles(arm.poses(found.joints)[1], wanted), angles(queries.quaternions, wanted)
    assert (tilt < known + 0.03).mean() > 0.98
    assert tilt.mean() < 0.6 * known.mean()
    np.testing.assert_allclose(found.orientation_uncertainty, tilt, atol=1e-3)


def test_position_first_keeps_to_a_tolerance_of_the_orientation():
    arm, memory = pair("hobby")
    (position,), orientation = arm.poses(BENT)
    askew = (Rotation.from_rotvec([0.5, 0.15, 0]) * Rotation.from_quat(orientation[0])).as_quat()
    assert memory.solve(position, askew, BENT, position_first=True).success
    assert (
        memory.solve(position, askew, BENT, position_first=True, orientation_tolerance=0.05).status == "position only"
    )


@pytest.mark.parametrize("name", ARMS)
@pytest.mark.parametrize("oriented", [True, False])
def test_a_line_that_leaves_the_workspace_is_followed_as_near_as_can_be_without_a_jump(name, oriented):
    arm = simulated(ARMS[name])
    memory, start = swept(arm, np.random.default_rng(0)), arm.limits.mean(axis=1) + 0.15 * np.ptp(arm.limits, axis=1)
    line = out_and_back(arm, start)
    turns = np.tile(arm.poses(start)[1], (len(line), 1)) if oriented else None
    assert not memory.solve_path(line, turns, start).success.all()
    path = memory.solve_path(line, turns, start, nearest=True)
    misses, marked = distances(arm.poses(path.joints)[0], line), np.array([s is Status.NEAREST for s in path.status])
    assert path.success.all()
    assert np.abs(np.diff(path.joints, axis=0)).max() < (0.35 if oriented else 0.16)
    assert marked[misses > 0.005].all()
    assert (misses < path.uncertainty + 1e-3).all()
    assert misses[-1] < 0.002
    if not oriented:
        cloud = arm.poses(arm.random_joints(3000, np.random.default_rng(1)))[0]
        assert (misses[::50] < distances(line[::50, None], cloud).min(axis=1) + 0.002).all()


def test_the_nearest_pose_is_marked_says_its_miss_and_keeps_out_of_what_is_unlearned():
    arm, memory = simulated(HOBBY), learned(simulated(HOBBY))
    answer = memory.solve([0.8, 0, 0.11], start=BENT, nearest=True)
    assert (answer.success, answer.status) == (True, "nearest")
    assert f"{1e3 * distances(arm.poses(answer.joints)[0][0], [0.8, 0, 0.11]):.4g} mm" in answer.message
    assert memory.solve(arm.poses(BENT)[0][0], nearest=True).status == "solved"
    memory.unlearn(Box([0.4, -1, -1], [0.6, 1, 1]))
    for call in memory.solve, functools.partial(memory.step, max_step=3.0):
        answer = call([0.8, 0, 0.11], None, np.zeros(5), nearest=True)
        assert memory.allows(answer.joints)
        assert not memory.allows(answer.closest)


def test_a_follower_goes_to_a_far_target_and_says_when_it_meets_only_the_nearest_pose():
    arm, memory = pair("industrial")
    start, still, limits = np.r_[BENT, 0.0], np.zeros(6), Limits(*np.ones((2, 6)))
    follower = Follower(memory, start)
    (position,), (orientation,) = arm.poses(start + np.array([1.5, 0, 0, 0, 0, 0]))
    assert memory.step(position, orientation, start).status == "discontinuous"
    move = follower.command(position, orientation, (start, still), 0.0, limits, nearest=True)
    assert follower.status is Status.SOLVED
    assert reaches(arm, move.joints[-1], position, orientation).all()
    follower.command(3 * position, None, (move.joints[-1], still), 2.0, limits, nearest=True)
    assert follower.status is Status.NEAREST


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("name", ["hobby", "industrial"])
def test_taking_up_the_backlash_cuts_the_miss_of_an_arm_with_play(name, smooth):
    arm = simulated(ARMS[name])
    play = np.full(len(arm.limits), 0.003)
    memory = learned_with_play(arm, play, np.random.default_rng(0), smooth)
    for path in False, True:
        ours, plain = (
            misses_with_play(arm, memory, play, np.random.default_rng(1), path, backlash=each).mean()
            for each in (True, False)
        )
        assert ours < 2.11 / 2.80 * plain


def test_backlash_changes_nothing_for_an_arm_without_play_and_enters_no_joint_box():
    arm, memory = pair("industrial", NOISE)
    start = np.r_[BENT, 0.0]
    (position,), (orientation,) = arm.poses(start + 0.2)
    plain, taken_up = (memory.solve(position, orientation, start, backlash=each).joints for each in (False, True))
    np.testing.assert_array_equal(plain, taken_up)
    memory = learned_with_play(arm, np.full(6, 0.003), np.random.default_rng(0), False)
    plain, taken_up = (memory.solve(position, orientation, start, backlash=each).joints for each in (False, True))
    np.testing.assert_allclose(taken_up - plain, 0.003, atol=0.002)
    memory.unlearn(JointBox([(plain[0] + taken_up[0]) / 2] + [-np.inf] * 5, [np.inf] * 6))
    assert memory.allows(memory.solve(position, orientation, start, backlash=True).joints)


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"free": "w"}, "free is 'w'"),
        ({"free": ["z"]}, "expected 'x', 'y' or 'z'"),
        ({"tolerance": -1}, "tolerance is -1"),
        ({"tolerance": np.array([0.1, 0.2])}, "tolerance is"),
        ({"orientation_tolerance": np.nan}, "orientation_tolerance is nan"),
        ({"nearest": "no"}, "expected True or False"),
        ({"fre": "z"}, "no option 'fre'; a task has: free"),
        ({"tool": "pen"}, "no tool 'pen'; this memory has: learned_wrist"),
        ({"frame": 3}, "frame is 3"),
    ],
)
def test_a_bad_task_is_named_by_every_call(task, words):
    _, memory = pair("hobby")
    memory.solve([0.2, 0, 0.2], tolerance=0.1)
    for call in memory.solve, memory.step, memory.solve_all, memory.solve_many, memory.solve_path:
        with pytest.raises(EpigradError, match=words):
            call([0.2, 0, 0.2], None, BENT, **task)
