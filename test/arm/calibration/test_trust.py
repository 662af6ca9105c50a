"""An answer that is called solved is right to within its stated uncertainty, on samples as real arms give them."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import trust
from support.arms import NOISE, distances, simulated
from support.real_data import DATA, tiago_folds

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import JointKind
from epigrad_ros.arm.calibration.edits import commuted
from epigrad_ros.simulation.sensor import add_noise

SHORT_FORM = [  # each arm, way of sampling and flaw comes at least twice
    ("2 joints", "grid", False, "play"),
    ("2 joints", "small region", True, "drift"),
    ("4 joints", "sweep", False, "change"),
    ("4 joints", "single joints", True, "none"),
    ("panda", "sweep", True, "play"),
    ("panda", "grid", True, "outliers"),
    ("12 joints", "random", False, "drift"),
    ("12 joints", "sweep", True, "none"),
    ("shuffled", "single joints", False, "outliers"),
    ("shuffled", "random", True, "change"),
    ("coupled elbow", "grid", False, "play"),
    ("coupled elbow", "sweep", True, "drift"),
    ("differential", "random", False, "outliers"),
    ("differential", "small region", True, "none"),
    ("palletiser", "small region", False, "outliers"),
    ("palletiser", "sweep", True, "change"),
    ("geared", "grid", True, "none"),
    ("geared", "random", False, "play"),
    ("sagging", "sweep", False, "drift"),
    ("sagging", "random", True, "change"),
    ("continuum", "sweep", False, "none"),
    ("continuum", "grid", False, "none"),
]


def learned(arm, joints, rng, oriented=True, truth=None, noise=NOISE, **options):
    positions, orientations = add_noise(*(truth or arm.poses)(joints), rng, *noise)
    return ArmMemory(arm.joint_names, **options).learn(joints, positions, orientations if oriented else None)


def mean_error(memory, arm, rng):
    joints = 0.95 * arm.draw(300, rng)
    return distances(memory.predict(joints).position, arm.poses(joints)[0]).mean()


@pytest.mark.parametrize(("arm", "sampling", "oriented", "flaw"), SHORT_FORM)
def test_answers_and_the_reported_error_are_honest_and_refusals_say_what_to_do(arm, sampling, oriented, flaw):
    cell = trust.cross(arm, sampling, oriented, flaw)
    assert cell.honest
    assert cell.verdict.solved >= 0.95 or not trust.is_determined(arm, sampling, flaw)
    assert cell.verdict.solved >= 0.9 or "move" in cell.memory.report.lacks or "measure" in cell.memory.report.lacks


@pytest.mark.parametrize(
    "crossing", [("coupled elbow", "grid", False, "none"), ("palletiser", "random", True, "outliers")]
)
def test_a_drive_that_only_resembles_the_arms_is_not_taken_for_it(crossing):
    """With this seed, the search first meets a drive that fits the grid's levels alone, or one with no passive axis."""
    cell = trust.cross(*crossing, seed=7)
    assert (cell.honest, cell.verdict.solved > 0.95) == (True, True)


@pytest.mark.parametrize(
    "crossing",
    [
        ("palletiser", "grid", True, "drift"),
        ("continuum", "sweep", False, "drift"),
        ("continuum", "sweep", False, "change"),
    ],
)
def test_drift_or_a_change_that_a_readout_could_absorb_is_found(crossing):
    cell = trust.cross(*crossing, seed=8)
    report = cell.memory.report
    assert (cell.honest, report.changes == 1 or 0.008 < report.drift < 0.012) == (True, True)


def test_drift_along_a_sweep_that_cannot_be_taken_out_counts_in_the_error():
    cell = trust.cross("continuum", "sweep", False, "drift", seed=1)
    assert (cell.memory.report.drift, cell.honest) == (0, True)


def test_a_soft_arm_measured_joint_by_joint_asks_for_a_random_order():
    arm, rng = trust.Arm.of("continuum"), np.random.default_rng(0)
    joints = trust.grid(arm, rng)
    report = learned(arm, joints, rng, False).report
    assert (report.ready, "random order" in report.lacks) == (False, True)
    assert not learned(arm, rng.permutation(joints), rng, False).report.lacks


def test_poses_that_are_measured_again_show_the_drift_on_a_soft_arms_grid():
    arm, rng = trust.Arm.of("continuum"), np.random.default_rng(2)
    grid = trust.grid(arm, rng)
    joints = np.vstack([grid, rng.permutation(grid)[: len(grid) // 5]])
    positions, _, truth = trust.record(arm, joints, "drift", rng)
    memory = ArmMemory(arm.joint_names, arm.ranges).learn(joints, positions)
    verdict = trust.judge(memory, truth, arm.draw(400, rng))
    assert (verdict.honest, verdict.solved > 0.9, 0.008 < memory.report.drift < 0.012) == (True, True, True)


def test_the_judge_fails_a_memory_of_another_arm():
    arm, rng = trust.plain(4), np.random.default_rng(0)
    memory = learned(arm, arm.draw(100, rng), rng)
    assert trust.judge(memory, arm.poses, 0.9 * arm.draw(200, rng)).honest
    assert not trust.judge(memory, lambda rows: trust.changed(arm, rows, "slip"), 0.9 * arm.draw(200, rng)).honest


@pytest.mark.parametrize("oriented", [True, False])
@pytest.mark.parametrize("noise", [(0, 0), NOISE])
def test_jogs_ask_for_joints_to_move_together_and_a_stated_order_makes_them_enough(oriented, noise, tmp_path):
    arm, rng = trust.shuffled(), np.random.default_rng(1)
    joints = trust.jogs(arm, rng)
    memory = learned(arm, joints, rng, oriented, noise=noise)
    assert not memory.ready
    assert "joint5 and joint6 together, or state their order" in memory.report.lacks
    order = [arm.joint_names[column] for column in np.abs(arm.drive).argmax(axis=1)]
    memory = learned(arm, joints, rng, oriented, noise=noise, order=order)
    verdict = trust.judge(memory, arm.poses, rng.uniform(*memory.limits.T, (300, 6)))
    assert (verdict.honest, verdict.solved > 0.95, memory.rejected.sum()) == (True, True, 0)
    memory.save(tmp_path / "arm.npz")
    again = ArmMemory.load(tmp_path / "arm.npz").learn(joints[:5], *arm.poses(joints[:5])[: 1 + oriented])
    assert list(again.report.order) == order


def test_two_joints_that_never_moved_together_are_named_and_their_rivals_keep_answers_honest():
    arm, rng = trust.Arm.of(trust.MARKED), np.random.default_rng(0)
    joints = arm.draw(300, rng)
    joints[::2, 3] = joints[1::2, 4] = 0.3
    memory = learned(arm, joints, rng)
    assert "move joint4 and joint5 together" in memory.report.lacks
    assert trust.judge(memory, arm.poses, 0.9 * arm.draw(300, rng)).honest


def test_an_order_that_the_samples_contradict_gives_way():
    arm, rng = trust.plain(4), np.random.default_rng(0)
    memory = learned(arm, arm.draw(100, rng), rng, order=arm.joint_names[::-1])
    assert list(memory.report.order) == arm.joint_names


@pytest.mark.parametrize(
    ("order", "cause"), [(["a", "c"], "unknown joint 'c'"), (["a", "a"], "more than once"), ("ab", "list")]
)
def test_a_bad_order_is_refused(order, cause):
    with pytest.raises(EpigradError, match=cause):
        ArmMemory(["a", "b"], order=order)


def test_an_arm_of_which_few_joints_have_moved_is_not_ready_unless_those_are_said_to_be_all():
    arm, rng = trust.Arm.of("panda"), np.random.default_rng(0)
    joints = np.where(np.arange(7) < 2, arm.draw(100, rng), simulated("panda").home)
    assert "move joint3, joint4, joint5, joint6 and joint7 too" in learned(arm, joints, rng).report.lacks
    assert learned(arm, joints, rng, order=["joint1", "joint2"]).ready


@pytest.mark.parametrize("oriented", [True, False])
@pytest.mark.parametrize("name", ["coupled elbow", "differential", "palletiser", "geared"])
def test_coupled_geared_and_passive_axes_are_found_and_as_accurate_as_the_plain_arm(name, oriented):
    arm, errors = trust.ARMS[name](), []
    plain = trust.Arm(arm.body, np.eye(len(arm.drive)), arm.body.ranges)
    for seed in range(2):
        rng = np.random.default_rng(seed)
        memories = [learned(each, each.draw(200, rng), rng, oriented) for each in (arm, plain)]
        errors.append([mean_error(memory, each, rng) for memory, each in zip(memories, (arm, plain), strict=True)])
        found = [[dict(axis.drive).get(joint, 0) for joint in arm.joint_names] for axis in memories[0].report.axes]
        np.testing.assert_allclose(np.abs(found), np.abs(arm.drive), atol=0.01)
    assert np.divide(*np.mean(errors, axis=0)) < 1.5


def test_the_other_sides_of_a_parallelogram_give_the_same_poses():
    arm, rng = trust.palletiser(), np.random.default_rng(0)
    joints = arm.draw(60, rng)
    chain = learned(arm, joints, rng, noise=(0, 0)).chain
    other = commuted(chain, 2)
    np.testing.assert_allclose(other.poses(joints)[0], arm.poses(joints)[0], atol=1e-5)
    assert distances(*(each.frames_at(joints)[:, 2, 9:] for each in (chain, other))).min() > 0.1
    assert commuted(chain, 1) is None


def test_the_leader_of_a_mimic_does_not_depend_on_the_order_of_the_columns():
    arm, rng = trust.plain(4), np.random.default_rng(0)
    joints = arm.draw(100, rng)
    joints[:, 3] = 0.2 - 0.5 * joints[:, 1]
    for order in ([0, 1, 2, 3], [3, 2, 1, 0]):
        memory = ArmMemory([arm.joint_names[i] for i in order]).learn(joints[:, order], *arm.poses(joints))
        (mimic,) = (joint for joint in memory.report.joints if joint.kind is JointKind.MIMIC)
        assert (mimic.name, mimic.leaders) == ("joint4", (("joint2", pytest.approx(-0.5)),))


@pytest.mark.parametrize("limits_given", [True, False])
def test_an_encoder_that_wraps_within_its_travel_keeps_answers_and_moves_between_the_end_stops(limits_given):
    arm, rng, zero = trust.Arm.of(trust.MARKED), np.random.default_rng(0), np.eye(6)[1] * 0.5
    joints, wraps = arm.draw(200, rng), np.arange(6) == 1

    def read(joints):
        return np.where(wraps, (joints + zero) % (2 * np.pi), joints)

    memory = ArmMemory(arm.joint_names, arm.ranges + zero[:, None] if limits_given else None)
    memory.learn(read(joints), *add_noise(*arm.poses(joints), rng, *NOISE))
    assert "wrap" in memory.report.joints[1].note
    starts, (positions, orientations) = 0.9 * arm.draw(300, rng), arm.poses(0.9 * arm.draw(300, rng))
    answers = memory.solve_many(positions, orientations, read(starts))
    reached = starts + answers.joints - read(starts)  # by the straight move that a controller would make
    assert answers.success.mean() > 0.98
    assert (np.abs(reached[:, 1]) <= arm.ranges[1, 1]).all()
    assert distances(arm.poses(reached)[0], positions)[answers.success].max() < 1e-3
    low, high = read(np.outer([-1, 1], wraps))
    assert memory.allows([low, high]).all()
    assert memory.allows_path([low, low + 2 * wraps])
    assert not memory.allows_path([low, high])


@pytest.mark.parametrize("share", [0.02, 0.25])
def test_play_is_kept_in_the_fit_however_seldom_it_shows(share):
    arm, rng = trust.Arm.of(trust.MARKED), np.random.default_rng(0)
    joints = arm.draw(1000, rng)
    threshold = np.quantile(arm.poses(joints)[0][:, 0], 1 - share)

    def truth(rows):
        return arm.poses(rows + 0.01 * np.outer(arm.poses(rows)[0][:, 0] > threshold, np.eye(6)[1]))

    memory = learned(arm, joints, rng, truth=truth, noise=(1e-4, 1e-3))
    verdict = trust.judge(memory, truth, 0.98 * arm.draw(2000, rng))
    assert (verdict.honest, verdict.solved > 0.95, memory.rejected.sum() <= 2) == (True, True, True)


@pytest.mark.parametrize("kind", ["swapped marker", "noise"])
def test_a_burst_of_wrong_poses_in_a_smooth_recording_is_still_rejected(kind):
    arm, rng = trust.Arm.of("panda"), np.random.default_rng(0)
    joints = trust.sweep(arm, rng)
    positions, orientations = add_noise(*arm.poses(joints), rng, *NOISE)
    positions[400:440] += [0.05, 0.03, 0] if kind == "swapped marker" else rng.normal(0, 0.1, (40, 3))
    memory = ArmMemory(arm.joint_names).learn(joints, positions, orientations)
    assert np.flatnonzero(memory.rejected).tolist() == list(range(400, 440))
    assert memory.report.error < 1e-3


@pytest.mark.parametrize("how", ["one recording", "shuffled times", "clock restarts", "far"])
@pytest.mark.parametrize("first", [30, 100, 180])
def test_a_change_among_the_samples_gives_the_arm_as_it_is_at_their_end(how, first):
    arm, rng = trust.Arm.of(trust.MARKED), np.random.default_rng(0)
    turn = Rotation.from_rotvec([0, 0, 1.5 if how == "far" else 0.03])

    def now(rows):
        positions, orientations = arm.poses(rows)
        return turn.apply(positions) + np.array([0, 0.02, 0]), (turn * Rotation.from_quat(orientations)).as_quat()

    joints, times = arm.draw(200, rng), np.arange(200.0) % (first if how == "clock restarts" else 200)
    poses = [np.vstack(pair) for pair in zip(arm.poses(joints[:first]), now(joints[first:]), strict=True)]
    rows = rng.permutation(200) if how == "shuffled times" else np.arange(200)
    memory = ArmMemory(arm.joint_names, arm.ranges)
    memory.learn(*(part[rows] for part in (joints, *add_noise(*poses, rng, *NOISE), times)))
    verdict, report = trust.judge(memory, now, arm.draw(300, rng)), memory.report
    assert (report.changes, report.earlier_samples, "base" in report.change) == (1, first, True)
    assert (verdict.honest, verdict.solved > 0.95) == (True, True)


def test_repeated_measurements_are_all_learned_and_average_the_noise():
    arm, rng = trust.plain(4), np.random.default_rng(0)
    poses = arm.draw(25, rng)
    once, often = (learned(arm, np.repeat(poses, count, axis=0), rng) for count in (1, 30))
    assert often.report.samples == 750
    assert mean_error(often, arm, rng) < mean_error(once, arm, rng) / 3
    assert "at different poses" in learned(arm, np.repeat(poses[:5], 30, axis=0), rng).report.lacks


def test_an_answer_says_how_far_off_its_orientation_may_be():
    arm, rng = trust.plain(6), np.random.default_rng(0)
    memory = learned(arm, arm.draw(40, rng), rng, noise=(5e-4, 1e-2), limits=arm.ranges)
    verdict = trust.judge(memory, arm.poses, arm.draw(300, rng))
    assert 0.03 < np.median(verdict.angle_ratios) < verdict.angle_ratios.max() < 1
    assert np.isnan(memory.solve(arm.poses(np.ones(6))[0][0]).orientation_uncertainty)


@pytest.mark.skipif(not DATA.is_dir(), reason="the measurements of real arms are absent")
def test_a_real_arm_with_a_lift_is_learned_from_27_positions():
    memories, errors, inside = tiago_folds()
    for memory in memories:
        assert [joint.kind for joint in memory.report.joints] == ["prismatic", *["revolute"] * 7]
    assert (errors.mean() < 4e-3, inside > 0.9) == (True, True)
