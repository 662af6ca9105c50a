"""Inverse kinematics, judged by PyBullet."""

import functools
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arms import NOISE, distances, learned, measured, reaches, simulated
from support.ik import INDUSTRIAL, Queries, random_segments

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import Status
from epigrad_ros.simulation.urdf import Segment, Z


@functools.cache
def pair(model):
    return simulated(model), learned(simulated(model))


@pytest.mark.parametrize("model", ["panda", "iiwa", "xarm6"])
@pytest.mark.parametrize("warm", [True, False])
def test_reachable_poses_are_solved_and_warm_answers_stay_near(model, warm):
    arm, memory = pair(model)
    queries = Queries.draw(arm, 2000, warm, np.random.default_rng(1))
    answers = memory.solve_many(queries.positions, queries.quaternions, queries.starts)
    good = reaches(arm, answers.joints, queries.positions, queries.quaternions)
    assert good.mean() >= 0.999
    np.testing.assert_array_equal(good, answers.success)
    assert not warm or np.mean(np.abs(answers.joints - queries.starts).max(axis=1) > 1) <= 0.002


def test_solve_many_gives_the_answers_of_single_calls():
    arm, memory = pair("panda")
    queries = Queries.draw(arm, 300, False, np.random.default_rng(2))
    queries.positions[::50] += 3
    many = memory.solve_many(queries.positions, queries.quaternions, queries.starts)
    single = [memory.solve(*row) for row in zip(queries.positions, queries.quaternions, queries.starts, strict=True)]
    np.testing.assert_array_equal(many.joints, [answer.joints for answer in single])
    assert many.status == tuple(answer.status for answer in single)
    assert (many.stopped_at, many.message) == (0, f"target 0: {single[0].message}")


def test_the_start_picks_elbow_up_or_elbow_down():
    _, memory = pair((Segment("shoulder", Z, (0.5, 0, 0)), Segment("elbow", Z, (0.4, 0, 0))))
    for side in (1, -1):
        assert np.sign(memory.solve([0.6, 0.2, 0], start=[0, side]).joints[1]) == side


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rounded_or_negated_quaternion_is_solved_as_the_unit_one(sign):
    arm, memory = pair("panda")
    answer = memory.solve([0.5, 0, 0.4], sign * np.array([0, 0.7071, 0, 0.7071]), arm.home)
    assert reaches(arm, answer.joints, [0.5, 0, 0.4], [0, 0.5**0.5, 0, 0.5**0.5]).all()


def test_a_target_half_a_turn_from_the_start_is_not_mistaken_for_it():
    arm, memory = pair("xarm6")
    (position,), (orientation,) = arm.poses(arm.home + np.pi * np.eye(6)[5])
    for solve in (memory.solve, functools.partial(memory.step, max_step=4.0)):
        assert reaches(arm, solve(position, orientation, arm.home).joints, position, orientation).all()


def test_a_start_just_beyond_a_limit_is_solved_within_it():
    arm, memory = pair("panda")
    start = np.where(np.arange(7) == 1, arm.limits[:, 1] + 1e-7, arm.home)
    (position,), (orientation,) = arm.poses(start)
    assert reaches(arm, memory.solve(position, orientation, start).joints, position, orientation).all()


def test_by_default_the_limits_are_the_range_seen():
    arm = simulated("iiwa")
    joints = measured(arm, 60)[0] / 2
    memory = ArmMemory(arm.joint_names).learn(joints, *arm.poses(joints))
    np.testing.assert_array_equal(memory.limits.T, [joints.min(axis=0), joints.max(axis=0)])
    answers = memory.solve_many(*measured(arm, 100, 1)[1:])
    assert 0 < answers.success.sum() < 100
    assert memory.solve_many(*arm.poses(0.9 * joints)).success.all()
    assert memory.allows(answers.joints).all()


def test_a_target_out_of_reach_fails_and_leaves_the_joints_at_the_start():
    arm, memory = pair("iiwa")
    answer = memory.solve([0, 0, 1.3], None, arm.home)
    assert (answer.success, answer.status) == (False, Status.UNREACHABLE)
    np.testing.assert_array_equal(answer.joints, arm.home)
    assert distances(arm.poses(answer.closest)[0], [0, 0, 1.3]) < 0.045  # the arm is 1.261 m tall
    assert "misses by 39" in answer.message


@pytest.mark.parametrize("noise", [(0, 0), NOISE])
def test_a_five_joint_arm_solves_the_poses_it_has_and_otherwise_says_that_the_position_would_do(noise):
    arm = simulated(tuple(random_segments(5)))
    memory = learned(arm, 200, noise=noise)
    _, positions, orientations = measured(arm, 100, 1)
    answers = memory.solve_many(positions, orientations)
    assert reaches(arm, answers.joints, positions, orientations, 1e-4 + 5 * noise[0], 1e-3 + 5 * noise[1]).all()
    assert memory.solve(positions[0], orientations[1]).status == Status.POSITION_ONLY


def test_an_orientation_is_refused_by_a_memory_of_positions():
    arm = simulated("panda")
    memory = learned(arm, oriented=False)
    assert memory.predict(arm.home).orientation is None
    assert reaches(arm, memory.solve([0.4, 0.1, 0.5], start=arm.home).joints, [0.4, 0.1, 0.5]).all()
    with pytest.raises(EpigradError, match="positions only"):
        memory.solve([0.4, 0.1, 0.5], [0, 0, 0, 1], arm.home)


def wrist_line(arm, beside):
    """A line in 1 mm steps whose middle passes `beside` the pose at which the wrist is straight."""
    middle = np.array([0, 0.3, 0.2, 0, 0, 0])
    (position,), (orientation,) = arm.poses(middle)
    positions = position + np.outer(np.arange(-100, 101), [0, 0, 1e-3]) + [0, beside, 0]
    return positions, np.tile(orientation, (201, 1)), middle + np.eye(6)[4] * 0.2


@pytest.mark.parametrize("beside", [0, 2e-2])
def test_a_line_through_a_wrist_singularity_or_well_beside_it_is_followed_without_a_flip(beside):
    arm, memory = pair(INDUSTRIAL)
    positions, orientations, start = wrist_line(arm, beside)
    path = memory.solve_path(positions, orientations, start)
    assert path.success.all()
    assert reaches(arm, path.joints, positions, orientations).all()
    assert np.abs(np.diff(path.joints, axis=0)).max() < 0.1


@pytest.mark.parametrize("beside", [1e-4, 1e-3])
def test_a_line_that_grazes_a_wrist_singularity_stops_where_the_wrist_would_have_to_whirl(beside):
    """The forearm must stand at a right angle at the middle target, and at under 0.8 rad a millimetre before it."""
    arm, memory = pair(INDUSTRIAL)
    positions, orientations, start = wrist_line(arm, beside)
    path = memory.solve_path(positions, orientations, start)
    assert (path.stopped_at, path.status[100], path.message[:10]) == (100, Status.DISCONTINUOUS, "target 100")
    assert reaches(arm, path.joints, positions, orientations)[:100].all()
    assert np.abs(np.diff(path.joints, axis=0)).max() < 0.3
    whirled = memory.solve_path(positions, orientations, start, max_step=2.0)
    assert reaches(arm, whirled.joints, positions, orientations)[:102].all()


def test_a_path_that_leaves_the_workspace_stops_there_and_holds_its_last_joints():
    arm, memory = pair("iiwa")
    path = memory.solve_path(np.linspace([0.4, 0, 0.4], [1.4, 0, 0.4], 101), start=arm.home)
    assert (path.stopped_at, path.status[-1]) == (51, Status.UNREACHABLE)  # the arm reaches 0.901 m
    assert (path.joints[51:] == path.joints[50]).all()
    jump = memory.solve_path([[0.4, 0, 0.4], [-0.4, 0.1, 0.4]], start=arm.home)
    assert jump.status == (Status.SOLVED, Status.DISCONTINUOUS)


def test_no_targets_give_no_answers():
    _, memory = pair("iiwa")
    for solve in (memory.solve_many, memory.solve_path):
        assert solve(np.empty((0, 3)), np.empty((0, 4))).joints.shape == (0, 7)


def test_arrays_of_any_type_and_layout_are_solved_alike():
    _, memory = pair("panda")
    expected = memory.solve(np.array([0.5, 0.25, 0.5]), np.array([1.0, 0, 0, 0]), np.zeros(7)).joints
    strided = np.array([0.5, 9, 0.25, 9, 0.5])[::2]
    for position in ([0.5, 0.25, 0.5], strided, strided.astype(np.float32), strided.astype(">f8")):
        np.testing.assert_array_equal(memory.solve(position, (1, 0, 0, 0), np.broadcast_to(0.0, 7)).joints, expected)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(*(st.lists(st.floats(), min_size=count, max_size=count) for count in (3, 7)))
def test_any_numbers_get_a_right_answer_a_failure_or_an_error(position, start):
    arm, memory = pair("panda")
    if not np.abs([*position, *start]).max() < 1e100:
        with pytest.raises(EpigradError, match=r"position|start"):
            memory.solve(position, None, start)
        return
    answer = memory.solve(position, None, start)
    assert reaches(arm, answer.joints, position).all() if answer.success else (answer.joints == start).all()
    assert np.isfinite(answer.closest).all()


def test_queries_are_answered_rightly_while_another_thread_learns():
    arm = simulated("panda")
    memory, (joints, positions, orientations) = learned(arm), measured(arm, 100, 1)
    learner = threading.Thread(target=lambda: [memory.learn(*measured(arm, 500, seed)) for seed in (2, 3, 4)])
    learner.start()
    while learner.is_alive():
        assert reaches(arm, memory.solve_many(positions, orientations, joints[0]).joints, positions, orientations).all()
    assert memory.report.samples == 1560
