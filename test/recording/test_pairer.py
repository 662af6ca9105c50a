import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.streams import EPOCH, errors, messages, play, send

from epigrad_ros import EpigradError
from epigrad_ros.arm.samples import Samples
from epigrad_ros.recording import Pairer
from epigrad_ros.simulation import SimulatedArm

CLOSE = 2e-6  # m: what interpolation at 500 Hz and the rounding of stamps leave


@pytest.fixture(scope="module")
def sent(xarm6):
    return messages(xarm6, 4)


def paired(sent, names=None, lag=0.0):
    pairer = Pairer(names, lag=lag)
    batches = play(pairer, sent)
    return pairer, Samples.joined(batches) if batches else None


def changed(sent, kind, change):
    """Replace each message of a kind by the list that `change` makes of it."""
    return [new for old in sent for new in (change(*old) if old[1] == kind else [old])]


def test_joints_are_interpolated_to_the_stamp_of_each_pose(xarm6, sent):
    pairer, samples = paired(sent)
    assert pairer.joint_names == tuple(xarm6.joint_names)
    assert len(samples) == pairer.counts.paired == 120
    assert errors(xarm6, samples).max() < CLOSE
    assert pairer.waiting == ""


@pytest.mark.parametrize("named", [True, False])
def test_names_in_any_order_and_extra_joints_change_nothing(xarm6, sent, named):
    rng = np.random.default_rng(0)

    def shuffle(arrival, kind, stamp, names, values):
        order = rng.permutation(7) if arrival else np.arange(7)
        names, values = np.array([*names, "left_finger"]), np.array([*values, np.sin(arrival)])
        return [(arrival, kind, stamp, names[order].tolist(), values[order].tolist())]

    _, samples = paired(changed(sent, "joints", shuffle), xarm6.joint_names if named else None)
    np.testing.assert_array_equal(samples.joints, paired(sent)[1].joints)


@pytest.mark.parametrize("named", [True, False])
def test_gripper_messages_and_empty_positions_are_ignored_quietly(xarm6, sent, named):
    def add(arrival, kind, stamp, names, values):
        others = [(["gripper"], [arrival]), (["rh_p12_rn"], [0.3]), (names, [])]
        return [(arrival, kind, stamp, names, values), *((arrival, kind, stamp + 1e-4, *other) for other in others)]

    pairer, samples = paired(changed(sent, "joints", add), xarm6.joint_names if named else None)
    np.testing.assert_array_equal(samples.joints, paired(sent)[1].joints)
    assert pairer.counts.malformed == 0
    assert len(pairer.notices()) == (0 if named else 1)


@pytest.mark.parametrize("named", [True, False])
def test_two_publishers_at_different_rates_are_merged(xarm6, sent, named):
    def split(arrival, kind, stamp, names, values):
        wrist = [(arrival + 0.03, kind, stamp, names[3:], values[3:])] * (round(arrival * 500) % 2)
        return [(arrival, kind, stamp, names[:3], values[:3]), *wrist]

    mixed = sorted(changed(sent, "joints", split), key=lambda message: message[0])
    pairer, samples = paired(mixed, xarm6.joint_names if named else None)
    assert pairer.joint_names == tuple(xarm6.joint_names)
    assert len(samples) == 119
    assert errors(xarm6, samples).max() < CLOSE


def test_a_joint_that_never_moves_belongs_to_the_arm_whose_message_it_is_in(xarm6, sent):
    pairer, _ = paired(changed(sent, "joints", lambda a, k, s, names, q: [(a, k, s, [*names, "lift"], [*q, 0.2])]))
    assert pairer.joint_names == (*xarm6.joint_names, "lift")


@pytest.mark.parametrize("length", [0.06, 1.0])
def test_nothing_is_paired_across_a_gap(xarm6, sent, length):
    start = 1.49
    pairer, samples = paired([m for m in sent if m[1] == "pose" or not start < m[0] < start + length])
    assert not ((samples.times > EPOCH + start) & (samples.times < EPOCH + start + length)).any()
    assert pairer.counts.unpaired == 120 - len(samples) == round(30 * length)


def test_readings_that_wrap_are_interpolated_the_short_way():
    pairer = Pairer(["a", "b"], lag=0.0)
    pairer.add_joints(10.00, ["a", "b"], [np.pi - 0.01, 0], 0)
    pairer.add_joints(10.01, ["a", "b"], [-np.pi + 0.03, 0], 0)
    pairer.add_pose(10.005, (1, 0, 0), None, 0)
    angle = pairer.take(0).joints[0, 0]
    assert np.exp(1j * angle) == pytest.approx(np.exp(1j * (np.pi + 0.01)))


@pytest.mark.parametrize("first", ["joints", "pose"])
@pytest.mark.parametrize("back", [4.0, 0.3])
def test_time_jumping_back_gives_no_false_pair_and_one_line(xarm6, first, back):
    loops = []
    for loop in range(3):  # another movement each time, and one stream still under way when the other jumps
        for arrival, kind, stamp, *rest in messages(xarm6, 4, seed=loop):
            loops.append((arrival + 4 * loop + 0.4 * (kind != first), kind, stamp + (4 - back) * loop, *rest))
    pairer, samples = paired(sorted(loops, key=lambda message: message[0]), xarm6.joint_names)
    assert errors(xarm6, samples).max() < CLOSE
    assert len(samples) > 300
    assert pairer.counts.time_jumps == 2
    (line,) = pairer.notices()
    assert "Time jumped back" in line


@pytest.mark.parametrize("kind", ["joints", "pose"])
def test_zero_stamps_give_no_pairs_and_one_line_but_still_the_current_joints(xarm6, sent, kind):
    pairer, samples = paired(changed(sent, kind, lambda a, k, _, *rest: [(a, k, 0.0, *rest)]), xarm6.joint_names)
    assert samples is None
    (line,) = pairer.notices()
    assert "zero" in line
    assert "zero" in pairer.waiting
    np.testing.assert_array_equal(pairer.latest()[0], [m for m in sent if m[1] == "joints"][-1][4])


def test_stamps_of_another_clock_are_named_as_the_cause(xarm6, sent):
    pairer, samples = paired(changed(sent, "pose", lambda a, k, s, *rest: [(a, k, s + 1e4, *rest)]), xarm6.joint_names)
    assert samples is None
    assert "10,000.0 s ahead" in pairer.waiting
    assert len(pairer.notices()) == 1


@pytest.mark.parametrize(
    "lost",
    [
        ([np.nan, 0, 1], [0, 0, 0, 1]),
        ([0, 0, 0], [0, 0, 0, 1]),
        ([1, 1, 1], [0, 0, 0, 0]),
        ([-3.7e28] * 3, [0, 0, 0, 1]),
        ([1, 1, 1], [np.inf, 0, 0, 1]),
    ],
)
def test_dropouts_are_counted_and_not_paired(xarm6, sent, lost):
    pairer, samples = paired(changed(sent, "pose", lambda a, k, s, *pose: [(a, k, s, *(lost if 1 < a < 2 else pose))]))
    assert (pairer.counts.dropouts, len(samples)) == (30, 90)
    assert errors(xarm6, samples).max() < CLOSE


def test_a_frozen_pose_is_counted_and_not_paired(xarm6, sent):
    last = [m for m in sent if m[1] == "pose" and m[0] <= 1][-1][3:]
    pairer, samples = paired(changed(sent, "pose", lambda a, k, s, *pose: [(a, k, s, *(last if 1 < a < 2 else pose))]))
    assert (pairer.counts.frozen, len(samples)) == (30, 90)
    assert errors(xarm6, samples).max() < CLOSE


def test_joints_that_are_nan_for_a_while_pair_with_nothing(xarm6, sent):
    def spoil(arrival, kind, stamp, names, values):
        return [(arrival, kind, stamp, names, [np.nan, *values[1:]] if 1.01 < arrival < 2.01 else values)]

    _, samples = paired(changed(sent, "joints", spoil), xarm6.joint_names)
    assert len(samples) == 90
    assert errors(xarm6, samples).max() < CLOSE


def test_a_standing_arm_gives_one_sample(xarm6):
    pairer, samples = paired(messages(xarm6, 3, speed=0), xarm6.joint_names, lag=None)
    assert (len(samples), pairer.counts.repeated, pairer.counts.frozen) == (1, 89, 0)


@pytest.mark.parametrize(("period", "skew"), [(0.01, 0), (0.01, 3e-5), (5.0, 0)])
def test_separate_measurements_are_paired_by_their_stamps(xarm6, period, skew):
    joints = xarm6.random_joints(20, np.random.default_rng(0))
    sent = []
    for i, (row, position, orientation) in enumerate(zip(joints, *xarm6.poses(joints), strict=True)):
        sent.append((i * period, "joints", EPOCH + i * period, xarm6.joint_names, row.tolist()))
        sent.append((i * period, "pose", EPOCH + i * period + skew * (i < 19), position, orientation))
    np.testing.assert_array_equal(paired(sent, lag=None)[1].joints, joints)


def test_other_frames_and_malformed_messages_are_counted_with_one_line_each(xarm6):
    pairer = Pairer(xarm6.joint_names, frame="base")
    for i in range(5):
        pairer.add_pose(1.0 + i, (1, 1, i), None, i, "camera")
        pairer.add_joints(1.0 + i, ["a", "b"], [0.0], i)
        pairer.add_joints(1.0 + i, ["a", "a"], [0.0, 1.0], i)
    assert (pairer.counts.other_frame, pairer.counts.malformed) == (5, 10)
    frames, lengths = pairer.notices()
    assert "'camera'" in frames
    assert "'base'" in frames
    assert "2 names and 1 positions" in lengths


def test_a_joint_that_nobody_publishes_is_named(xarm6, sent):
    pairer, samples = paired(sent, [*xarm6.joint_names[:5], "elbow"], lag=None)
    assert samples is None
    assert pairer.latest() is None
    assert "'elbow'" in pairer.waiting
    assert xarm6.joint_names[5] in pairer.waiting


@pytest.mark.parametrize("lag", [0.0, 0.12])
def test_the_lag_is_found_live_and_no_pose_is_lost_meanwhile(xarm6, lag):
    with ThreadPoolExecutor(1) as executor:
        pairer = Pairer(executor=executor)
        samples = Samples.joined(play(pairer, messages(xarm6, 9, 200, lag=lag, noise=5e-4, speed=3)))
    assert pairer.lag == pytest.approx(lag, abs=1e-3 * bool(lag))
    assert len(samples) >= 268
    assert np.median(errors(xarm6, samples)) < 1e-3


def test_a_stated_lag_is_removed_and_an_absurd_one_refused(xarm6):
    assert errors(xarm6, paired(messages(xarm6, 3, lag=-0.7), lag=-0.7)[1]).max() < CLOSE
    with pytest.raises(EpigradError, match="lag is nan"):
        Pairer(lag=float("nan"))


def test_memory_stays_flat_when_nobody_takes_the_samples():
    pairer, names, peaks = Pairer(), [f"joint{i}" for i in range(30)], []
    tracemalloc.start()
    for i in range(1, 100_001):
        send(pairer, (i / 1000, "joints", i / 1000, names, [0.0] * 30))
        if i % 50 == 0:
            send(pairer, (i / 1000, "joints", i / 1000, [f"stray{i}"], [0.0]))
        if i % 50_000 == 0:
            peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0] < 8e6


@pytest.mark.parametrize("count", [50, 65, 80])
def test_a_brief_movement_and_a_pause_invent_no_lag(count):
    with SimulatedArm("panda") as panda:
        pairer, rates = Pairer(), 2 * np.sqrt(np.arange(2, 23, 3) + np.pi) / 3

        def joints_at(time):
            return panda.limits.mean(axis=1) + 0.495 * np.ptp(panda.limits, axis=1) * np.sin(rates * time)

        for step in range(17 * count):
            stamp = 100 + step / 500
            pairer.add_joints(stamp, panda.joint_names, joints_at(stamp).tolist(), step / 1500)
            if step % 17 == 0:
                (position,), (orientation,) = panda.poses(joints_at(stamp + 1.3e-3))
                pairer.add_pose(stamp + 1.3e-3, position.tolist(), orientation.tolist(), step / 1500)
    assert (len(pairer.take(step / 1500 + 1.5)), pairer.lag) == (count, 0)
