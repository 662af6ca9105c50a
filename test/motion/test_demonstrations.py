import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import motion_tasks as tasks
from support.motion_tasks import Task

from epigrad_ros import EpigradError, MotionMemory
from epigrad_ros.motion import Demonstration

NAMES = ("lift", "elbow")
RUNS = Task(tasks.crossing, (3, 3), steps=20).demonstrations()
RUN, TIMES = RUNS[0], np.linspace(0, 2, 20)


def pose_runs():
    """A tool that turns 300° one way or the other, so that its quaternion passes through every sign."""
    turns = Task(tasks.fork, (4, 8), size=0.003).demonstrations()
    return [
        np.column_stack([np.linspace([0, 0, 0], [0.3, 0, 0.1], 60), Rotation.from_rotvec(turn * [0, 6, 8.5]).as_quat()])
        for turn in turns
    ]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([], "empty"),
        (np.empty((0, 2)), "empty"),
        (RUN[:1], "expected 2 to"),
        (RUN[0], r"expected \(steps, d\)"),
        (np.ones((20, 3)), r"expected \(rows, 2\)"),
        (np.ones((20, 33)), "at most 32"),
        (np.where(np.arange(20)[:, None] == 7, np.nan, RUN), "demonstration 1 row 7, column 0 is NaN"),
        (RUN * 1e50, "none above"),
        ("a file name", "real numbers"),
        ([[0, 1], [0]], "real numbers"),
        (Demonstration(RUN, TIMES[::-1]), "backwards at row 1"),
        (Demonstration(RUN, 0 * TIMES), "all 0.0 s"),
        (Demonstration(RUN, TIMES[1:]), "19 values; expected 20"),
        (Demonstration(RUN, TIMES * np.nan), "NaN"),
        (Demonstration(RUN, None, ["lift", "wrist"]), "lift, wrist; this motion has: lift, elbow"),
        (Demonstration(RUN, None, ["lift"]), "1 joint names for 2 columns"),
        (Demonstration(RUN, None, ["lift", "lift"]), "different names"),
        (Demonstration(RUN, None, "ab"), "a list of"),
    ],
)
def test_a_bad_demonstration_is_refused_and_nothing_changes(bad, cause):
    motion = MotionMemory().learn([Demonstration(RUN, TIMES, NAMES)])
    with pytest.raises(EpigradError, match=cause):
        motion.learn([RUNS[1], bad])
    assert (motion.count, motion.revision) == (1, 1)
    assert np.allclose(motion.sample()[0], RUN)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [([], "no demonstrations"), (None, "a list"), (RUN, "in a list"), (itertools.repeat(RUN), "limit of 5,000")],
)
def test_what_is_no_list_of_demonstrations_is_refused(bad, cause):
    with pytest.raises(EpigradError, match=cause):
        MotionMemory().learn(bad)


def test_joints_in_another_order_are_matched_by_name():
    plain = [Demonstration(run, TIMES, NAMES) for run in RUNS]
    mixed = plain[:3] + [Demonstration(run[:, ::-1], TIMES, NAMES[::-1]) for run in RUNS[3:]]
    motion = MotionMemory().learn(mixed)
    assert (motion.joint_names, motion.duration) == (NAMES, 2)
    assert np.array_equal(motion.sample(4), MotionMemory().learn(plain).sample(4))


def test_uneven_and_repeated_stamps_give_the_path_in_time():
    times = np.sort(np.r_[0, 1, 0.5, 0.5, np.random.default_rng(0).random(300) ** 2])
    motion = MotionMemory().learn([Demonstration(tasks.crossing(times)[0], 1.7e9 + 5 * times)])
    assert np.allclose(motion.sample()[0], tasks.crossing(np.linspace(0, 1, motion.steps))[0], atol=2e-3)


def test_a_few_unevenly_timed_waypoints_are_all_passed():
    motion = MotionMemory().learn([Demonstration([[0.0], [1.0], [0.0]], [0, 0.5, 5])])
    assert motion.sample().max() == pytest.approx(1, abs=0.01)


def test_a_very_long_demonstration_is_kept_at_a_bounded_length():
    motion = MotionMemory().learn([tasks.crossing(np.linspace(0, 1, 200_000))[0]])
    assert np.allclose(motion.sample()[0], tasks.crossing(np.linspace(0, 1, 2000))[0])


def test_the_callers_arrays_are_neither_changed_nor_kept():
    given = -pose_runs()[0]
    given[5, 3:] *= -1
    before = given.copy()
    motion = MotionMemory().learn([given])
    assert np.array_equal(given, before)
    given[:] = 0
    assert np.allclose(motion.learn([before]).sample()[0, :, :3], before[:, :3])


def test_a_quaternion_and_its_negation_are_one_orientation():
    runs, rng = pose_runs(), np.random.default_rng(0)
    flipped = [np.hstack([run[:, :3], run[:, 3:] * rng.choice([-1, 1], (60, 1))]) for run in runs]
    motion = MotionMemory().learn(flipped)
    rollouts, expected = motion.sample(20), MotionMemory().learn(runs).sample(20)
    assert motion.poses
    assert [branch.probability for branch in motion.branches] == pytest.approx([2 / 3, 1 / 3])
    assert np.allclose(np.abs(np.sum(rollouts[..., 3:] * expected[..., 3:], axis=2)), 1, atol=1e-3)
    result, twin = (motion.next_state(40 / 59, run[:41], seed=0) for run in (flipped[0], runs[0]))
    assert result.familiar
    assert np.allclose(result.samples, twin.samples)
    assert np.linalg.norm(result.samples[0, 3:]) == pytest.approx(1)


def test_poses_need_unit_quaternions_and_no_joint_names():
    run = pose_runs()[0]
    with pytest.raises(EpigradError, match="row 0 is a zero quaternion"):
        MotionMemory().learn([run * [1, 1, 1, 0, 0, 0, 0]], poses=True)
    with pytest.raises(EpigradError, match="holds tool poses"):
        MotionMemory().learn([run]).learn([Demonstration(run, None, list("abcdefg"))])
    with pytest.raises(EpigradError, match="poses=False"):
        MotionMemory().learn([run], poses=False).learn([run], poses=True)
