"""Timed paths, judged by the curve that the controller's model makes of them."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from epigrad_ros import EpigradError
from epigrad_ros.arm.moves.move import CHORD_ERROR, Limits
from epigrad_ros.arm.moves.online import braking, towards
from epigrad_ros.arm.moves.timing import SWERVE, timed, timed_legs
from epigrad_ros.simulation.controller import Controller

LIMITS, STEP = Limits(np.array([1.0, 0.4, 2.0]), np.array([5.0, 8.0, 1.0])), 0.002


def anywhere(_):
    return True


def curve_of(move):
    controller = Controller("abc", move.joints[0])
    controller.accept("abc", move.times, [move.joints, move.velocities], move.joints[:1], False)
    return np.array([controller.at(time) for time in np.arange(0, move.end + 3 * STEP, STEP)])


def assert_within_limits(move):
    curve = curve_of(move)
    assert (np.abs(np.diff(curve, axis=0)) / STEP <= 1.001 * LIMITS.speeds).all()
    assert (np.abs(np.diff(curve, 2, axis=0)) / STEP**2 <= 1.02 * LIMITS.accelerations).all()


def off_the_lines(points, corners):
    starts, legs = corners[:-1], np.diff(corners, axis=0)
    shares = np.clip(((points[:, None] - starts) * legs).sum(axis=2) / ((legs**2).sum(axis=1) + 1e-30), 0, 1)
    return np.linalg.norm(points[:, None] - starts - shares[..., None] * legs, axis=2).min(axis=1).max()


@settings(derandomize=True, deadline=None, max_examples=40)
@example(553, 12, 0.01, 0.0, False)
@given(st.integers(0, 1000), st.integers(1, 30), st.sampled_from([1e-4, 0.01, 0.2]), st.floats(0, 1), st.booleans())
def test_any_path_is_run_from_rest_to_rest_within_the_limits_and_near_its_lines(seed, count, size, smooth, shown):
    rng = np.random.default_rng(seed)
    legs = size * (smooth * rng.normal(size=3) + (1 - smooth) * rng.normal(size=(count, 3)))
    path = np.vstack([np.zeros(3), (legs * (rng.random((count, 1)) > 0.1)).cumsum(axis=0)])
    move = timed(path, LIMITS, anywhere, np.arange(count) * 0.05 if shown else None)
    np.testing.assert_array_equal(move.joints, path)
    assert not move.velocities[[0, -1]].any()
    assert_within_limits(move)
    curve = curve_of(move)[::5]
    assert shown or off_the_lines(curve, path) < 2 * SWERVE
    assert off_the_lines(curve, move.outline()) < 2 * CHORD_ERROR


def test_a_long_leg_and_a_smooth_path_are_hardly_slower_than_the_limits_demand():
    assert timed_legs(np.array([[0, 0, 0], [2.0, 0, 0]]), LIMITS, anywhere).end == pytest.approx(2.2, abs=0.03)
    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.column_stack([np.sin(angles), np.cos(angles), 0 * angles])
    least = (np.abs(np.diff(circle, axis=0)) / LIMITS.speeds).max(axis=1).sum()
    assert least < timed(circle, LIMITS, anywhere).end < 1.15 * least


def test_a_curve_that_is_not_allowed_gives_way_to_the_straight_moves():
    corners = np.array([[0, 0, 0], [1.0, 0, 0], [2.0, 0.3, 0]])
    path = np.vstack([np.linspace(*corners[:2], 20, endpoint=False), np.linspace(*corners[1:], 20)])

    def on_the_lines(points):
        return off_the_lines(points, corners) < 1e-6

    for time in (lambda allows: timed(path, LIMITS, allows)), (lambda allows: timed_legs(corners, LIMITS, allows)):
        assert not on_the_lines(curve_of(time(anywhere)))
        assert on_the_lines(curve_of(time(on_the_lines)))


def test_a_shown_rhythm_is_kept_and_slowed_evenly_when_it_is_too_fast():
    times = np.linspace(0, 4, 81)
    path = np.outer(np.r_[0, 1 - np.cos(np.pi * times / 4)], [0.5, 0, 0])
    np.testing.assert_allclose(np.diff(timed(path, LIMITS, anywhere, times).times)[2:-1], 0.05, rtol=0.02)
    np.testing.assert_allclose(np.diff(timed(5 * path, LIMITS, anywhere, times).times)[2:-1], 0.098, rtol=0.03)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10_000), st.floats(0, 1), st.sampled_from([0.0, 1e-6, 0.01, 1.0]))
def test_a_moving_arm_comes_to_a_goal_or_to_a_halt_within_the_limits(seed, share, distance):
    rng = np.random.default_rng(seed)
    velocities, goal = share * LIMITS.speeds * rng.uniform(-1, 1, 3), distance * rng.normal(size=3)
    move, brake = towards(np.zeros(3), velocities, goal, LIMITS, share), braking(np.zeros(3), velocities, LIMITS)
    for each in move, brake:
        assert_within_limits(each)
        np.testing.assert_allclose(each.velocities[0], velocities, atol=1e-9)
    assert (move.joints[-1] == goal).all()
    assert brake.end == pytest.approx((np.abs(velocities) / LIMITS.accelerations).max(), abs=2e-4)
    assert off_the_lines(curve_of(brake), brake.joints[[0, -1]]) < 1e-6


def test_no_move_holds_nan():
    with pytest.raises(EpigradError, match="NaN"):
        timed(np.array([[0.0] * 3, [np.nan] * 3]), LIMITS, anywhere)
