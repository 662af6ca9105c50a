"""Answers stay where the arm has been, and cycles repeat. PyBullet judges what touches."""

import copy
import functools

import numpy as np
import pytest
from support.arms import NOISE, distances, learned, measured, reaches, simulated, swept
from support.scenes import along, circle, cycled, free_answers, free_joints, learned_freely, touches, world

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import Status
from epigrad_ros.arm.moves.following import Follower
from epigrad_ros.arm.moves.move import Limits

DOWN = [1, 0, 0, 0]
THREE_POINTS = np.array([[0.5, 0.3, 0.2], [0.2, -0.4, 0.6], [0.3, 0.1, 0.15]])


@functools.cache
def above_the_floor(model="panda"):
    arm = world(model, "floor")
    return arm, learned_freely(arm, 3000, np.random.default_rng(0))


@pytest.mark.parametrize("model", ["panda", "xarm6"])
@pytest.mark.parametrize(("oriented", "most"), [(True, 0.015), (False, 0.01)])
def test_an_arm_that_was_only_ever_free_gives_free_answers(model, oriented, most):
    answered, touching = free_answers(*above_the_floor(model), 2000, oriented, np.random.default_rng(1))
    assert answered >= 0.95
    assert touching <= most


def test_with_the_matrix_scrambled_answers_touch():
    arm, memory = above_the_floor()
    scrambled = copy.deepcopy(memory)
    model, rng = scrambled._state.snapshot.record[0], np.random.default_rng(0)
    noise = np.tril(rng.standard_normal(model.nearness_root.shape))
    model.nearness_root[:] = noise * 2e-3  # so that U is about as large as it was
    assert free_answers(arm, scrambled, 2000, False, np.random.default_rng(1))[1] > 0.04


@pytest.mark.parametrize("orientation", [DOWN, None])
def test_a_target_under_the_floor_is_refused_as_unfamiliar_unless_that_is_turned_off(orientation, tmp_path):
    arm, memory = above_the_floor()
    answer = memory.solve([0.45, 0, -0.08], orientation, arm.home)
    assert (answer.status, answer.joints.tolist(), "floor" in answer.message) == ("unfamiliar", arm.home.tolist(), True)
    assert memory.solve([0.45, 0, 0.1], orientation, arm.home).success
    memory.save(tmp_path / "arm.npz")
    assert ArmMemory.load(tmp_path / "arm.npz", refuse_unfamiliar=False).solve([0.45, 0, -0.08], orientation).success


def test_the_floor_is_found_in_any_sensors_frame():
    arm, rng = world("xarm6", "floor"), np.random.default_rng(0)
    joints, turn = free_joints(arm, 1000, rng), np.array([[0, 0.6, 0.8], [1, 0, 0], [0, 0.8, -0.6]])
    memory = ArmMemory(arm.joint_names, arm.limits).learn(joints, arm.measure(joints, rng, *NOISE)[0] @ turn.T + 1)
    statuses = memory.solve_many(np.array([[0.4, 0, -0.1], [0.4, 0, 0.15]]) @ turn.T + 1).status
    assert statuses == (Status.UNFAMILIAR, Status.SOLVED)


def test_a_path_stops_before_the_floor_and_an_arm_that_is_in_an_unfamiliar_pose_may_leave_it():
    arm, memory = above_the_floor()
    line, down = np.linspace([0.45, 0, 0.3], [0.45, 0, -0.1], 201), np.tile(DOWN, (201, 1))
    path = memory.solve_path(line, down, arm.home)
    assert path.status[path.stopped_at] == Status.UNFAMILIAR
    assert -0.02 < line[path.stopped_at, 2] < 0.05
    below = learned(arm).solve(line[-30], DOWN, path.joints[-1]).joints
    assert memory.step(line[-32], DOWN, below).success
    assert not memory.step(line[-28], DOWN, below).success


@pytest.mark.parametrize("oriented", [True, False])
def test_a_solve_from_a_close_and_familiar_start_stays_near_it(oriented):
    (arm, memory), rng = above_the_floor(), np.random.default_rng(2)
    starts = free_joints(arm, 1000, rng)
    goals = np.clip(starts + rng.uniform(-0.05, 0.05, starts.shape), *arm.limits.T)
    positions, orientations = arm.poses(goals)
    answers = memory.solve_many(positions, orientations if oriented else None, starts)
    moves = np.abs(answers.joints - starts).max(axis=1)
    assert np.median(moves) < 0.07
    assert np.mean(moves < 0.2) > 0.9


@pytest.mark.parametrize("model", ["panda", "iiwa", "xarm6"])
@pytest.mark.parametrize("count", [40, 200, 1000, "sweep"])
def test_an_arm_that_went_everywhere_refuses_nothing_as_unfamiliar(model, count):
    arm = simulated(model)
    memory = swept(arm, np.random.default_rng(0)) if count == "sweep" else learned(arm, count)
    assert Status.UNFAMILIAR not in memory.solve_many(*measured(arm, 2000, 5)[1:], measured(arm, 2000, 6)[0]).status


def test_an_arm_that_has_kept_to_a_small_region_answers_within_it_and_goes_no_lower():
    arm, rng = simulated("xarm6"), np.random.default_rng(0)
    joints, others = arm.home + rng.uniform(-0.3, 0.3, (2, 1000, 6))
    memory = ArmMemory(arm.joint_names, arm.limits).learn(joints, *arm.poses(joints))
    assert memory.solve_many(*arm.poses(others), arm.home).success.mean() > 0.995
    assert [memory.solve(target).status for target in ([-0.2, 0.4, 0.5], [0.4, 0, -0.1])] == ["solved", "unfamiliar"]


def test_suggestions_are_poses_like_those_that_the_arm_has_taken():
    arm, memory = above_the_floor()
    assert touches(arm, memory.suggest(100)).mean() <= 0.05
    assert touches(arm, learned(arm, 3000).suggest(100)).mean() > 0.15


@pytest.mark.parametrize("freely", [True, False])
@pytest.mark.parametrize("orientation", [DOWN, None])
@pytest.mark.parametrize("call", ["step", "solve"])
def test_twenty_laps_of_a_circle_repeat_their_joints(freely, orientation, call):
    arm, memory = above_the_floor()
    memory = memory if freely else learned(arm)
    start = memory.solve(circle(100)[-1], orientation, arm.home).joints
    laps = cycled(getattr(memory, call), circle(100), orientation, start, 20)
    assert np.abs(laps[-1] - laps[2]).max() < 0.02
    assert np.abs(np.diff(laps.reshape(-1, 7), 2, axis=0)).max() < 0.02
    assert not touches(arm, laps[:, ::10].reshape(-1, 7)).any()


@pytest.mark.parametrize("freely", [True, False])
def test_a_cycle_through_three_points_repeats_and_touches_nothing(freely):
    arm, memory = above_the_floor()
    long_step = functools.partial((memory if freely else learned(arm)).step, max_step=4.0)
    laps = cycled(long_step, THREE_POINTS, None, arm.home, 30)
    assert np.abs(laps[-1] - laps[9]).max() < 0.02
    assert not touches(arm, along(laps[:10].reshape(-1, 7))).any()


def test_a_follower_keeps_the_posture_that_it_began_in_through_cycles_of_three_points():
    arm = simulated("panda")
    follower, rows = Follower(learned(arm), arm.home), [arm.home]
    for second, point in enumerate(np.tile(THREE_POINTS, (20, 1))):
        rows.append(
            follower.command(point, None, (rows[-1], np.zeros(7)), 5.0 * second, Limits(*np.ones((2, 7)))).joints[-1]
        )
    assert np.abs(np.subtract(rows[-3:], rows[16:19])).max() < 0.02
    assert not touches(world("panda", "floor"), along(rows[:20])).any()


def test_an_arm_whose_target_stands_still_does_not_move():
    arm, memory = above_the_floor()
    target = memory.predict(arm.home)
    laps = cycled(memory.step, target.position[None], target.orientation, arm.home, 100)
    assert np.abs(laps - arm.home).max() < 1e-9


def test_spare_joints_settle_towards_a_named_rest_posture_which_is_saved(tmp_path):
    arm = simulated("panda")
    rests = arm.home + np.outer([0.8, -0.8], [1, 0, -1, 0, 0, 0, 0])
    ends = []
    for rest in rests:
        learned(arm, rest=rest).save(file := tmp_path / f"{len(ends)}.npz")
        memory = ArmMemory.load(file)
        start = memory.solve(circle(50)[-1], DOWN, arm.home).joints
        ends.append(cycled(memory.step, circle(50), DOWN, start, 3)[-1, -1])
        assert reaches(arm, ends[-1], circle(50)[-1], DOWN).all()
    assert (distances(ends, rests) < distances(ends[::-1], rests) - 0.5).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"rest": [0, 1]}, "rest"), ({"thickness": -1}, "thickness"), ({"rest": [np.nan] * 7}, "NaN")],
)
def test_a_bad_preference_is_refused(options, cause):
    with pytest.raises(EpigradError, match=cause):
        ArmMemory(simulated("panda").joint_names, **options)
