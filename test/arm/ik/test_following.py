import numpy as np
import pytest
from support.arms import learned, simulated

from epigrad_ros import EpigradError
from epigrad_ros.arm import ToolSphere
from epigrad_ros.arm.ik.following import Follower, timed

PERIOD, SPEED = 0.005, 1.0


@pytest.fixture(scope="module", params=["panda", "xarm6"])
def pair(request):
    return simulated(request.param), learned(simulated(request.param), 300)


def follow(arm, start, positions, orientation, sag=0.0):
    """The goals commanded, and the joints of an ideal controller whose readings are a cycle late."""
    follower, goals, track = Follower(arm), [], [start, start]
    for cycle, position in enumerate(positions):
        move = follower.command(position, orientation, track[-2] + sag, cycle * PERIOD, SPEED)
        goals.append(move.joints[0])
        track.append(track[-1] + (goals[-1] - track[-1]) * PERIOD / move.times[0])
    return np.array(goals), np.array(track)


def circle_from(position, laps=1):
    angles = np.linspace(0, 2 * np.pi * laps, 600 * laps + 1)
    return position + 0.05 * np.column_stack([np.sin(angles), 1 - np.cos(angles), 0 * angles])


def test_a_circle_is_followed_on_one_branch_without_drift_from_a_sagging_joint(pair):
    body, arm = pair
    (position,), (orientation,) = body.poses(body.home[None])
    circle = circle_from(position, laps=2)
    goals, _ = follow(arm, body.home, circle, orientation, sag=0.005)
    assert np.linalg.norm(body.poses(goals)[0] - circle, axis=1).max() < 1e-4
    assert np.abs(np.diff(goals, axis=0)).max() < 0.02
    assert np.abs(goals[-1] - goals[0]).max() < 0.1


def test_a_line_past_the_wrist_singularity_flips_no_branch(xarm6):
    start = np.array([0.0, -0.3, -1.0, 0.0, 0.15, 0.0])
    (position,), (orientation,) = xarm6.poses(start[None])
    line = position + np.linspace(0, 1, 600)[:, None] * [0.0, 0.0, -0.15]
    goals, track = follow(learned(xarm6, 300), start, line, orientation)
    assert np.linalg.norm(xarm6.poses(goals)[0] - line, axis=1).max() < 1e-4
    assert goals[-1, 4] < -0.05  # the wrist has passed through its straight position
    assert np.abs(np.diff(goals, axis=0)).max() < 0.05
    assert np.abs(np.diff(track, axis=0)).max() <= SPEED * PERIOD * 1.0001


def test_a_target_that_jumps_to_and_fro_keeps_the_speed_limit(pair):
    body, arm = pair
    (position,), (orientation,) = body.poses(body.home[None])
    jumps = position + np.repeat(np.random.default_rng(0).uniform(-0.03, 0.03, (40, 3)), 10, axis=0)
    _, track = follow(arm, body.home, jumps, orientation)
    assert 0.9 < np.abs(np.diff(track, axis=0)).max() / (SPEED * PERIOD) <= 1.0001


def test_a_target_out_of_reach_or_behind_an_unlearned_place_gives_no_command(pair):
    body, arm = pair
    (position, middle, beyond), (*_, orientation) = body.poses(
        body.home + np.outer([0, 0.3, 0.6], np.eye(len(body.home))[0])
    )
    with pytest.raises(EpigradError, match="unreachable"):
        Follower(arm).command(position + 5, orientation, body.home, 0.0, SPEED)
    name = arm.unlearn(ToolSphere(middle, 0.05))
    with pytest.raises(EpigradError, match="unlearned"):
        Follower(arm).command(beyond, orientation, body.home, 0.0, SPEED)
    arm.lift(name)


def test_a_path_takes_as_long_as_its_fastest_joint_needs_and_its_times_increase():
    move = timed(np.zeros(2), np.array([[1.0, 0.5], [1.0, 0.5], [1.0, -0.5]]), max_speed=2.0)
    assert move.times == pytest.approx([0.5, 0.501, 1.001])


def test_a_shown_rhythm_is_kept_and_slowed_evenly_when_it_is_too_fast():
    waypoints, times = np.array([[0.0], [0.1], [1.1]]), np.array([0.0, 1.0, 2.0])
    assert np.diff(timed(np.zeros(1), waypoints, 2.0, times).times) == pytest.approx([1, 1])
    assert np.diff(timed(np.zeros(1), waypoints, 0.5, times).times) == pytest.approx([2, 2])


def test_no_move_holds_nan():
    with pytest.raises(EpigradError, match="NaN"):
        timed(np.zeros(1), np.array([[0.0], [np.nan]]), 1.0, np.array([0.0, 1.0]))
