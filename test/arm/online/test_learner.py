"""An arm's life: streams of samples, changes, and forgetting."""

import numpy as np
import pytest
from support.arms import NOISE, distances, errors, learned, measured, simulated, wandering
from support.changes import CHANGES

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import Status, Verdict
from epigrad_ros.simulation.sensor import add_noise


def missed(memory, arm, change):
    """The mean distance from its targets at which the changed arm ends up."""
    targets = change(arm, measured(arm, 100, 5)[0] * 0.8)
    answers = memory.solve_many(*targets)
    assert answers.success.mean() > 0.9
    return distances(change(arm, answers.joints)[0], targets[0])[answers.success].mean()


def noisy(poses, rng):
    return add_noise(*poses, rng, *NOISE)


@pytest.mark.parametrize(("cause", "word"), [("tool", "tool"), ("camera", "sensor"), ("slip", "panda_joint3")])
@pytest.mark.parametrize("dense", [False, True])
def test_a_change_is_noticed_within_20_samples_and_learned_within_50(cause, word, dense):
    arm, rng = simulated("panda"), np.random.default_rng(1)
    memory = learned(arm, 300, noise=NOISE)
    joints = wandering(arm, 50, rng) if dense else arm.random_joints(50, rng)
    for count, sample in enumerate(zip(joints, *noisy(CHANGES[cause](arm, joints), rng), strict=True), 1):
        memory.observe(*sample)
        report = memory.report
        assert count < 20 or report.changed or report.changes
        assert not report.changed or memory.solve(sample[1]).status == Status.NOT_READY
    assert missed(memory, arm, CHANGES[cause]) < 1e-3
    assert word in report.change
    assert (report.changes, len(memory.earlier_samples[0]) >= 300) == (1, True)


@pytest.mark.parametrize("method", ["learn", "observe"])
def test_an_altogether_different_arm_is_learned_anew_and_not_blended(method):
    old, new = simulated("panda"), simulated("iiwa")
    memory = ArmMemory(old.joint_names).learn(*measured(old, 200, noise=NOISE))
    samples = measured(new, 80, 1, NOISE)
    getattr(memory, method)(*(column[:10] for column in samples))
    assert (memory.ready, memory.report.changed) == (False, True)
    getattr(memory, method)(*(column[10:] for column in samples))
    assert errors(memory, new).mean() < 5e-4
    assert (memory.report.samples, memory.report.earlier_samples) == (80, 200)


def test_a_lone_bad_sample_is_scored_high_and_not_learned():
    arm = simulated("panda")
    memory, (joints, positions, orientations) = learned(arm, 100, noise=NOISE), measured(arm, 20, 1, NOISE)
    positions[7] += 0.02
    seen = memory.observe(joints, positions, orientations)
    assert seen.verdicts == tuple(Verdict.SUSPECT if row == 7 else Verdict.LEARNED for row in range(20))
    assert np.delete(seen.surprise, 7).max() < 5 < 20 < seen.surprise[7]
    assert (memory.ready, memory.report.samples, memory.report.suspects) == (True, 119, 1)


def test_a_burst_of_nonsense_stops_the_answers_until_the_old_arm_is_seen_again():
    arm = simulated("panda")
    memory, (joints, positions, orientations) = learned(arm, 100, noise=NOISE), measured(arm, 40, 1, NOISE)
    positions[:12] = positions[:12][::-1]
    readiness = [
        (memory.observe(*sample), memory.ready)[1] for sample in zip(joints, positions, orientations, strict=True)
    ]
    assert (readiness[11], readiness[-1], memory.report.changes) == (False, True, 0)
    assert not memory.samples.matching(joints[:12]).any()


@pytest.mark.parametrize("model", ["panda", "sagging"])
def test_a_stream_from_an_unchanged_arm_makes_it_ready_raises_no_alarm_and_stays_bounded(model):
    arm, rng = simulated(model), np.random.default_rng(0)
    memory, joints = ArmMemory(arm.joint_names, arm.limits, capacity=1500), wandering(arm, 6000, rng)
    for rows in np.array_split(joints, 300):
        assert Verdict.CHANGED not in memory.observe(rows, *arm.measure(rows, rng, *NOISE)).verdicts
        assert memory.report.samples <= 1500 * 1.25
    assert np.median(errors(memory, arm)) < 4e-4


def test_a_full_store_is_fitted_again_only_for_samples_that_its_model_explains_worse():
    arm = simulated("xarm6")
    memory = learned(arm, 4000, noise=NOISE, capacity=4000)
    first = memory.chain
    joints, positions, orientations = measured(arm, 2400, 1, NOISE)
    memory.observe(joints[:1200], positions[:1200], orientations[:1200])
    assert (memory.chain is first, memory.report.samples < 4100) == (True, True)
    memory.observe(joints[1200:], positions[1200:] + np.array([4e-4, 0, 0]), orientations[1200:])
    assert memory.chain is not first


@pytest.mark.parametrize("oriented", [True, False])
def test_a_young_model_neither_rejects_good_samples_nor_takes_them_for_a_change(oriented):
    arm = simulated("panda")
    for seed in range(10):
        memory, samples = ArmMemory(arm.joint_names), measured(arm, 48, seed, NOISE)[: 2 + oriented]
        for first in range(0, 48, 4):
            assert Verdict.CHANGED not in memory.observe(*(column[first : first + 4] for column in samples)).verdicts
            assert memory.report.rejected == 0


def test_a_standing_arm_adds_no_samples_but_its_new_tool_is_noticed():
    arm, rng = simulated("panda"), np.random.default_rng(0)
    memory, joints = learned(arm, 100, noise=NOISE), np.tile(arm.home, (2000, 1))
    assert set(memory.observe(joints, *arm.measure(joints, rng, *NOISE)).verdicts[1:]) == {Verdict.REPEATED}
    assert (memory.ready, memory.report.samples) == (True, 101)
    for sample in zip(joints[:20], *noisy(CHANGES["tool"](arm, joints[:20]), rng), strict=True):
        memory.observe(*sample)
    assert not memory.ready


@pytest.mark.parametrize("offset", [0.001, 0.02, None])
@pytest.mark.parametrize("by_time", [True, False])
def test_after_forgetting_answers_and_file_are_those_of_a_memory_that_never_saw_the_samples(offset, by_time, tmp_path):
    arm = simulated("panda")
    first, bad, last = (measured(arm, 60, seed, NOISE) for seed in range(3))
    bad[1][:] = bad[1][::-1] if offset is None else bad[1] + offset
    memory, innocent = ArmMemory(arm.joint_names), ArmMemory(arm.joint_names)
    for time, samples in enumerate((first, bad, last)):
        memory.learn(*samples, times=np.full(60, time))
    assert (memory.forget(between=(0.5, 1.5)) if by_time else memory.forget(*bad)) == 60
    innocent.learn(*first).learn(*last)
    joints, *targets = measured(arm, 50, 4)
    np.testing.assert_allclose(memory.predict(joints).position, innocent.predict(joints).position, atol=1e-9, rtol=0)
    np.testing.assert_allclose(memory.solve_many(*targets).joints, innocent.solve_many(*targets).joints, atol=1e-7)
    memory.save(tmp_path / "arm.npz")
    content = (tmp_path / "arm.npz").read_bytes()
    assert first[0][0].tobytes() in content
    assert not any(value.tobytes() in content for value in (*bad[0].ravel(), *bad[1].ravel()))


def test_forgetting_everything_leaves_it_not_ready_and_forgetting_nothing_is_refused():
    memory = learned(simulated("panda"))
    for arguments, cause in (({}, "either"), ({"between": (2, 1)}, "order"), ({"between": (99, 100)}, "no stored")):
        with pytest.raises(EpigradError, match=cause):
            memory.forget(**arguments)
    assert (memory.forget(between=(-np.inf, np.inf)), memory.ready) == (60, False)
