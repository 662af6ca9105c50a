"""What is learned from samples, judged by PyBullet and by real measurements."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.arms import NOISE, angles, coverage, distances, errors, learned, measured, reaches, simulated
from support.ik import random_segments
from support.real_data import DATA, learned_real, real_arm

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import JointKind, Status
from epigrad_ros.simulation.urdf import Segment, X, Y, Z

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the measurements of real arms are absent")


def kinds(memory):
    return [joint.kind for joint in memory.report.joints]


@pytest.mark.parametrize("model", ["panda", "iiwa", "xarm6"])
@pytest.mark.parametrize("oriented", [True, False])
def test_thirty_exact_samples_give_the_arm_to_a_hundredth_of_a_millimetre(model, oriented):
    arm = simulated(model)
    assert errors(learned(arm, 30, oriented=oriented), arm).max() < 1e-5


def test_fifty_noisy_samples_give_the_arm_to_a_third_of_a_millimetre():
    arm = simulated("panda")
    assert np.median([errors(learned(arm, 50, seed, NOISE), arm) for seed in range(8)]) < 3.5e-4


def test_noise_in_a_few_samples_is_not_taken_for_a_bend():
    arm = simulated("panda")
    reports = [learned(arm, 30, seed, NOISE).report for seed in range(25)]
    assert not any(report.has_joint_errors or report.has_readout or report.drift for report in reports)


@pytest.mark.parametrize("count", [2, 3, 12])
def test_arms_of_two_to_twelve_joints_are_learned(count):
    arm = simulated(tuple(random_segments(count)))
    assert errors(learned(arm, 100), arm).max() < 1e-5


@needs_data
@pytest.mark.parametrize(("name", "most"), [("ur5", 0.074e-3), ("wam", 2.85e-3), ("ur10", 0.086e-3)])
def test_real_arms_are_learned_as_well_as_the_manual_says(name, most):
    train, test = real_arm(name)
    memory = learned_real(train)
    assert distances(memory.predict(test.joints).position, test.positions).mean() < most
    assert (memory.report.has_joint_errors, memory.report.has_readout, memory.report.changes) == (True, False, 0)


@needs_data
def test_the_side_from_which_a_cable_driven_joint_arrived_improves_its_prediction():
    train, test = real_arm("wam")
    previous = np.vstack([test.joints[:1], test.joints[:-1]])
    assert distances(learned_real(train).predict(test.joints, previous).position, test.positions).mean() < 2.2e-3


@needs_data
def test_the_95_percent_region_holds_95_percent_of_a_real_arms_measurements():
    train, test = real_arm("ur10")
    assert 0.93 <= coverage(learned_real(train), test.joints, test.positions) <= 0.97


@pytest.mark.parametrize(("model", "most"), [("panda", 0.1e-3), ("sagging", 0.4e-3), ("continuum", 1.2e-3)])
def test_rigid_bent_and_soft_arms_are_predicted_and_solved_within_their_intervals(model, most):
    arm = simulated(model)
    memory = learned(arm, 1000, noise=NOISE, oriented=False)
    assert errors(memory, arm).mean() < most
    assert 0.93 <= coverage(memory, *measured(arm, 3000, 1, NOISE)[:2]) <= 0.97
    report = memory.report
    assert (report.has_chain, report.has_joint_errors, report.has_readout) == tuple(
        model in kinds for kinds in (("panda", "sagging"), ("sagging",), ("continuum",))
    )
    targets = measured(arm, 200, 2)[1]
    answers = memory.solve_many(targets)
    assert answers.success.mean() > 0.98
    missed = distances(arm.poses(answers.joints)[0], targets)
    assert np.mean((missed < answers.uncertainty)[answers.success]) > 0.95


def test_more_samples_shrink_the_epistemic_part_and_leave_the_aleatoric():
    arm = simulated("iiwa")
    few, many = (learned(arm, count, noise=NOISE).predict(arm.home) for count in (100, 1000))
    assert np.trace(many.epistemic) < np.trace(few.epistemic) / 5
    assert np.trace(many.aleatoric) == pytest.approx(np.trace(few.aleatoric), rel=0.3)
    np.testing.assert_allclose(many.covariance, many.epistemic + many.aleatoric)


def test_a_base_that_is_turned_and_metres_from_the_tracker_changes_nothing():
    arm, turn, shift = simulated("panda"), Rotation.from_euler("zx", [90, 90], degrees=True), [4.0, -30.0, 2.0]
    joints, positions, orientations = measured(arm, 130)
    positions, orientations = turn.apply(positions) + shift, (turn * Rotation.from_quat(orientations)).as_quat()
    found = ArmMemory(arm.joint_names).learn(joints[:30], positions[:30], orientations[:30]).predict(joints[30:])
    assert distances(found.position, positions[30:]).max() < 1e-5
    assert angles(found.orientation, orientations[30:]).max() < 1e-5


@pytest.mark.parametrize("oriented", [True, False])
def test_columns_in_any_order_and_reversed_joints_are_sorted_out(oriented):
    arm, order, signs = simulated("iiwa"), [4, 0, 6, 2, 5, 1, 3], [1, -1, 1, 1, -1, 1, -1]
    joints, positions, orientations = measured(arm, 200)
    joints = joints[:, order] * signs
    memory = ArmMemory([arm.joint_names[i] for i in order])
    memory.learn(joints[:100], positions[:100], orientations[:100] if oriented else None)
    assert distances(memory.predict(joints[100:]).position, positions[100:]).max() < 1e-5
    assert list(memory.report.order) == arm.joint_names[: 7 if oriented else 6]


@pytest.mark.parametrize("count", [215, 225, 234])
def test_a_joint_that_only_turns_the_tool_is_not_lost_while_the_order_is_sorted_out(count):
    arm, order = simulated("panda"), [2, 1, 0, 3, 4, 5, 6]
    phases = np.outer(100.0013 + 0.034 * np.arange(count), 2 * np.sqrt(np.arange(2, 23, 3) + np.pi) / 3)
    joints = arm.limits.mean(axis=1) + 0.495 * np.ptp(arm.limits, axis=1) * np.sin(phases)
    memory = ArmMemory([arm.joint_names[i] for i in order]).learn(joints[:, order], *arm.poses(joints))
    assert list(memory.report.order) == arm.joint_names


@pytest.mark.parametrize("oriented", [True, False])
def test_sliding_joints_are_found(oriented):
    rail, lift = Segment("rail", X, (0, 0, 0.2), 0.5, "prismatic"), Segment("lift", Z, (0.05, 0, 0), 0.1, "prismatic")
    arm = simulated((rail, Segment("a", Z, (0.3, 0, 0), 2.5), Segment("b", Y, (0.2, 0, 0.1), 2.0), lift))
    memory = learned(arm, oriented=oriented)
    assert kinds(memory) == ["prismatic", "revolute", "revolute", "prismatic"]
    _, positions, orientations = measured(arm, 50, 1)
    orientations = orientations if oriented else None
    assert reaches(arm, memory.solve_many(positions, orientations).joints, positions, orientations).all()


def test_mimicking_fixed_and_idle_joints_are_found_and_kept():
    arm, rng = simulated("panda"), np.random.default_rng(0)
    joints = arm.random_joints(150, rng)
    joints[:, 2], joints[:, 4] = 0.4, 0.2 - 1.5 * joints[:, 1]
    positions, orientations = arm.poses(joints)
    joints = np.column_stack([joints, rng.uniform(0, 0.04, 150)])
    limits = np.vstack([arm.limits, [0, 0.04]])
    memory = ArmMemory([*arm.joint_names, "finger"], limits).learn(joints[:100], positions[:100], orientations[:100])
    assert [kinds(memory)[i] for i in (2, 4, 7)] == [JointKind.FIXED, JointKind.MIMIC, JointKind.IDLE]
    answers = memory.solve_many(positions[100:], orientations[100:], start=[*arm.home, 0.02])
    assert reaches(arm, answers.joints[:, :7], positions[100:], orientations[100:]).all()
    np.testing.assert_allclose(answers.joints[:, [2, 7]], np.tile([0.4, 0.02], (50, 1)))
    np.testing.assert_allclose(answers.joints[:, 4], 0.2 - 1.5 * answers.joints[:, 1], atol=1e-9)
    assert np.trace(memory.predict(joints[0] + 0.5 * np.eye(8)[2]).epistemic) > 0.1**2


@pytest.mark.parametrize("limits_given", [True, False])
def test_a_continuous_joint_with_wrapped_readings_is_solved_near_its_start(limits_given):
    arm = simulated((Segment("spin", Z, (0.1, 0, 0.2), kind="continuous"), *random_segments(3)[:2]))
    time = np.linspace(0, 60, 600)
    joints = np.column_stack([(time + np.pi) % (2 * np.pi) - np.pi, np.sin(0.7 * time), np.sin(1.3 * time)])
    memory = ArmMemory(arm.joint_names, arm.limits if limits_given else None).learn(joints, *arm.poses(joints))
    assert kinds(memory)[0] == JointKind.CONTINUOUS
    (position,), (orientation,) = arm.poses([7.2, 0.5, 0.5])
    np.testing.assert_allclose(memory.solve(position, orientation, [7, 0.4, 0.4]).joints, [7.2, 0.5, 0.5], atol=1e-3)


@pytest.mark.parametrize("model", ["panda", "sagging", "continuum"])
def test_five_percent_of_gross_rows_are_rejected_and_cost_little(model):
    arm, wrong, outcomes = simulated(model), np.arange(400) % 20 == 7, []
    for seed in range(3):
        joints, positions, _ = measured(arm, 400, seed, NOISE)
        clean = ArmMemory(arm.joint_names).learn(joints, positions)
        positions[wrong] += np.random.default_rng(1).normal(0, 0.2, (20, 3))
        dirty = ArmMemory(arm.joint_names).learn(joints, positions)
        assert dirty.rejected[wrong].all()
        outcomes.append([errors(memory, arm).mean() for memory in (dirty, clean)])
    dirty, clean = np.mean(outcomes, axis=0)
    assert dirty < 1.2 * clean


@pytest.mark.parametrize("column", [0, 1])
def test_one_wild_row_among_more_than_the_capacity_costs_nothing(column):
    arm = simulated("panda")
    samples = measured(arm, 3000)
    samples[column][0, 1] = 9e6
    memory = ArmMemory(arm.joint_names, capacity=1000).learn(*samples)
    assert (memory.report.samples, memory.report.rejected) == (1000, 1)
    assert errors(memory, arm).max() < 1e-5


def test_ten_minutes_of_standing_still_do_not_swamp_the_memory():
    arm, rng = simulated("panda"), np.random.default_rng(0)
    joints = np.vstack([arm.home + rng.normal(0, 1e-4, (18_000, 7)), arm.random_joints(50, rng)])
    memory = ArmMemory(arm.joint_names).learn(joints, *arm.measure(joints, rng, *NOISE))
    assert memory.report.samples == 51
    assert np.median(errors(memory, arm)) < 5e-4


def test_past_its_capacity_the_memory_keeps_the_rare_poses():
    arm, rng = simulated("panda"), np.random.default_rng(0)
    rare = arm.random_joints(100, rng)
    joints = rng.permutation(np.vstack([rare, arm.home + rng.normal(0, 0.05, (20_000, 7))]))
    memory = ArmMemory(arm.joint_names, capacity=500).learn(joints, *arm.poses(joints))
    assert memory.report.samples == 500
    assert memory.samples.matching(rare).sum() > 50


@pytest.mark.parametrize("model", ["panda", "sagging", "continuum"])
@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
def test_samples_from_a_corner_give_no_confident_wrong_answer_outside_it(model, share):
    arm, rng = simulated(model), np.random.default_rng(0)
    corner = arm.limits[:, 0] + share * (arm.random_joints(200, rng) - arm.limits[:, 0])
    memory = ArmMemory(arm.joint_names, arm.limits).learn(corner, arm.measure(corner, rng, *NOISE)[0])
    joints, positions, _ = measured(arm, 300, 1, NOISE)
    assert not memory.ready or coverage(memory, joints, positions) > 0.93
    answers = memory.solve_many(positions, start=joints)
    missed = distances(arm.poses(answers.joints)[0], positions)
    assert not (missed > 2 * answers.uncertainty)[answers.success].any()
    assert answers.success.any() if share > 0.5 else {Status.TOO_UNCERTAIN, Status.NOT_READY} & set(answers.status)


def test_a_query_a_thousand_deviations_away_is_finite_and_unfamiliar():
    arm = simulated("sagging")
    memory = learned(arm, 300, noise=NOISE)
    near, far = memory.predict(arm.home), memory.predict(arm.home + 1000)
    assert np.isfinite([*far.position, *far.orientation, *far.covariance.ravel()]).all()
    assert far.familiarity < 0.1 < 0.5 < near.familiarity


@pytest.mark.parametrize(
    ("unit", "joint_factor", "position_factor"), [("degrees", 180 / np.pi, 1), ("millimetres", 1, 1e3)]
)
@pytest.mark.parametrize("stored", [0, 40])
def test_samples_in_another_unit_are_refused_by_its_name(unit, joint_factor, position_factor, stored):
    arm = simulated("iiwa")
    memory = learned(arm, stored) if stored else ArmMemory(arm.joint_names)
    joints, positions, orientations = measured(arm, 60, 1)
    with pytest.raises(EpigradError, match=unit):
        memory.learn(joints * joint_factor, positions * position_factor, orientations)
    assert memory.report.samples == stored


def test_it_is_not_ready_and_says_what_it_lacks_until_samples_confirm_a_fit():
    arm = simulated("iiwa")
    joints, positions, orientations = measured(arm, 60)
    few = ArmMemory(arm.joint_names).learn(joints[:5], positions[:5], orientations[:5])
    unrelated = ArmMemory(arm.joint_names).learn(joints, positions[::-1])
    for memory, cause in ((few, "needs at least"), (unrelated, "held-out samples are missed")):
        answer = memory.solve(positions[0], start=joints[1])
        assert (answer.status, cause in answer.message, cause in memory.report.lacks) == ("not ready", True, True)
        np.testing.assert_array_equal(answer.joints, joints[1])
        with pytest.raises(EpigradError, match="not ready"):
            memory.predict(joints)


def test_the_same_seed_and_samples_give_the_same_answers_however_they_are_batched():
    arm = simulated("panda")
    samples = measured(arm, 80, noise=NOISE)
    whole, parts = ArmMemory(arm.joint_names).learn(*samples), ArmMemory(arm.joint_names)
    for rows in (slice(5), slice(5, 50), slice(50, None)):
        parts.learn(*(column[rows] for column in samples))
    targets = measured(arm, 20, 1)[1:]
    np.testing.assert_array_equal(whole.solve_many(*targets).joints, parts.solve_many(*targets).joints)


def test_a_hundred_positions_give_a_sagging_arm_to_below_the_noise():
    arm = simulated("sagging")
    assert np.mean([errors(learned(arm, 100, seed, NOISE, oriented=False), arm).mean() for seed in range(6)]) < 0.45e-3
