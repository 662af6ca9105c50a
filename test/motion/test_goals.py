import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import motion_tasks as tasks
from support.goal_tasks import CURVED, NOISE, around, shown_and_held_out, unsteady
from support.motion_tasks import Task

from epigrad_ros import EpigradError, MotionMemory
from epigrad_ros.motion import goals

PHASES = np.linspace(0, 1, 60)


def peak_acceleration(runs):
    return np.abs(np.diff(runs, 2, axis=1)).max()


@pytest.mark.parametrize("steps", [60, 333])
@pytest.mark.parametrize("paused", [False, True])
def test_a_start_via_points_and_a_goal_are_met_in_order_and_smoothly(paused, steps):
    rng, shown = np.random.default_rng(0), Task(tasks.single, (12,)).demonstrations()
    motion = MotionMemory().learn([unsteady(run, rng) for run in shown] if paused else shown)
    start, *via, goal = shown[0][[0, 22, 38, -1]] + rng.normal(0, 0.05, (4, 7))
    runs = motion.sample(30, start=start, via=via, goal=goal, steps=steps)
    misses = np.linalg.norm(runs[:, :, None] - [start, *via, goal], axis=3)
    assert max(misses[:, 0, 0].max(), misses.min(axis=1).max(), misses[:, -1, -1].max()) < 1e-9
    assert (np.diff(misses.argmin(axis=1)) > 0).all()
    assert peak_acceleration(runs) * (steps / 60) ** 2 < 2 * peak_acceleration(shown)
    assert runs.std(axis=0).max() > 0.002


def test_poses_are_met_with_either_sign_and_a_position_leaves_the_orientation_as_shown():
    rng = np.random.default_rng(0)
    turns = [Rotation.from_rotvec(np.outer(tasks.ramp(PHASES, 0, 1), rng.normal([0, 0, 1], 0.03))) for _ in range(8)]
    shown = [np.hstack([around(PHASES, *rng.normal([0.5, 0], 0.03)), turn.as_quat()]) for turn in turns]
    motion, goal = MotionMemory().learn(shown), np.r_[0.3, 0.4, 0.05, -Rotation.from_rotvec([0.3, 0, 1.2]).as_quat()]
    runs = motion.sample(10, via=[0.42, 0.2, 0.1], goal=goal)
    np.testing.assert_allclose(runs[:, -1] * [1, 1, 1, -1, -1, -1, -1] - goal, 0, atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(runs[..., 3:], axis=2), 1)
    assert np.linalg.norm(runs[..., :3] - [0.42, 0.2, 0.1], axis=2).min(axis=1).max() < 1e-9
    assert peak_acceleration(runs) < 2 * peak_acceleration(shown)
    ends = motion.sample(10, goal=goal[:3])[:, -1]
    np.testing.assert_allclose(ends[:, :3] - goal[:3], 0, atol=1e-9)
    assert (Rotation.from_quat(ends[:, 3:]) * turns[0][-1].inv()).magnitude().max() < 0.25


def past_a_pillar(goals, sides, rng):
    ways = [np.outer(tasks.ramp(PHASES, 0, 1), [1, goal]) + rng.normal(0, 0.005, 2) for goal in goals]
    return np.array(ways) + np.multiply.outer(np.outer(sides, tasks.bump(PHASES, 0, 1)), [0, 0.3])


def test_the_way_that_was_shown_for_goals_on_one_side_is_taken_for_them():
    rng = np.random.default_rng(0)
    ends = rng.uniform(-0.3, 0.3, 30)
    motion = MotionMemory().learn(past_a_pillar(ends, np.sign(ends), rng))
    assert len(motion.branches) == 2
    for end in (-2, -0.2, -0.1, 0.1, 0.2, 2):
        runs = motion.sample(200, goal=[1, end])
        assert np.mean(np.sign(runs[:, 30, 1] - end / 2) == np.sign(end)) >= 0.95


def test_a_goal_that_says_nothing_of_the_way_leaves_the_odds_as_shown():
    rng = np.random.default_rng(0)
    motion = MotionMemory().learn(past_a_pillar(rng.uniform(-0.3, 0.3, 40), [1, -1, -1, -1] * 10, rng))
    for end in (-0.2, 0, 0.2):
        assert np.mean(motion.sample(200, goal=[1, end])[:, 30, 1] > end / 2) == pytest.approx(0.25, abs=0.01)


def test_a_via_point_chooses_the_branch_and_an_unlearned_or_avoided_one_is_not_taken_for_it():
    task = Task(tasks.crossing, (12, 8))
    motion, via = MotionMemory().learn(task.demonstrations()), tasks.crossing(np.array([0.3]))[1]
    assert set(motion.rollouts(50, via=via).branches) == {1}
    assert set(motion.rollouts(50, via=via, avoid=[1]).branches) == {0}
    motion.unlearn(task.run(1, np.random.default_rng(1)))
    rollouts = motion.rollouts(50, via=via)
    assert (set(rollouts.branches), rollouts.familiar.any()) == ({0}, False)


@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_far_goal_is_met_by_a_bounded_deformation_and_is_unfamiliar(count):
    shown, _ = shown_and_held_out(around, count)
    motion, goal = MotionMemory().learn(shown), shown[0, -1] + [1, 0, 1]
    far = motion.rollouts(20, goal=goal)
    assert (motion.rollouts(20, goal=shown[0, -1]).familiar.all(), far.familiar.any()) == (True, False)
    np.testing.assert_allclose(far.states[:, -1] - goal, 0, atol=1e-9)
    assert np.abs(far.states).max() < 1.2 * np.abs(goal).max()


@pytest.mark.parametrize("path", CURVED.values(), ids=CURVED)
def test_a_path_that_depends_on_the_goal_in_a_curved_way_is_learned_by_the_nonlinear_features(path, monkeypatch):
    shown, held_out = shown_and_held_out(path, 40, seed=1)

    def error():
        motion = MotionMemory().learn(shown)
        means = [motion.sample(20, goal=run[-1]).mean(axis=0) for run in held_out]
        return np.linalg.norm(means - held_out, axis=2).mean()

    curved = error()
    monkeypatch.setattr(goals, "SCALES", goals.SCALES[:1])
    assert curved < min(2 * NOISE, error() / 2)


def test_rollouts_without_a_goal_keep_to_a_curved_family():
    shown, _ = shown_and_held_out(around, 40)
    runs = MotionMemory().learn(shown).sample(200)
    radii = np.linalg.norm(runs[..., :2], axis=2)
    assert 0.38 < radii.min() < radii.max() < 0.63
    assert np.ptp(np.arctan2(runs[:, -1, 1], runs[:, -1, 0])) > 2.5


def test_a_beginning_is_kept_on_the_way_to_a_goal():
    task = Task(tasks.crossing, (4, 16))
    shown, run = task.demonstrations(), task.run(0, np.random.default_rng(9))
    runs = MotionMemory().learn(shown).sample(50, run[:25], goal=[1.1, 0.1])
    np.testing.assert_allclose(runs[:, :25] - run[:25], 0, atol=1e-9)
    np.testing.assert_allclose(runs[:, -1] - [1.1, 0.1], 0, atol=1e-9)
    assert peak_acceleration(runs) < 1.5 * peak_acceleration(shown)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"goal": [1, 2, 3]}, "goal"),
        ({"start": [np.nan, 0]}, "start"),
        ({"goal": [1e50, 0]}, "goal holds"),
        ({"via": "here"}, "via is"),
        ({"via": np.zeros((33, 2))}, "number of via points"),
        ({"via": np.zeros((5, 2)), "steps": 4}, "steps are left"),
        ({"start": [0, 0], "beginning": [[0, 0]]}, "at most one"),
        ({"avoid": [2]}, "branch to avoid"),
        ({"avoid": [0, 1]}, "every branch"),
    ],
)
def test_bad_waypoints_are_refused_with_the_cause(options, cause):
    motion = MotionMemory().learn(Task(tasks.crossing, (4, 4), steps=20).demonstrations())
    with pytest.raises(EpigradError, match=cause):
        motion.sample(**options)
