import numpy as np
import pytest
from support.streams import errors, messages, send, wander

from epigrad_ros import EpigradError
from epigrad_ros.recording import pair_rows, pair_streams
from epigrad_ros.recording.streams import Streams
from epigrad_ros.recording.whole import ROWS_PER_STOP
from epigrad_ros.simulation import SimulatedArm


def recorded(sent):
    streams = Streams(bounded=False)
    for message in sent:
        send(streams, message)
    return pair_streams(streams)


@pytest.mark.parametrize(("lag", "oriented"), [(0.2, True), (-0.2, False), (0.0137, True), (0.0, True)])
def test_an_unknown_lag_is_found_despite_noise_and_outliers(panda, lag, oriented):
    rng = np.random.default_rng(1)
    sent = messages(panda, 30, 200, lag=lag, noise=5e-4, speed=2, oriented=oriented)
    for message in sent:
        if message[1] == "pose" and rng.random() < 0.05:
            message[3][0] += rng.uniform(0.02, 0.3)
    recording = recorded(sent)
    assert recording.lag == pytest.approx(lag, abs=5e-4 * bool(lag))
    assert np.median(errors(panda, recording.samples)) < 9e-4


@pytest.mark.parametrize("model", ["sagging", "continuum"])
@pytest.mark.parametrize("lag", [0.0, 0.15])
def test_an_arm_that_bends_neither_hides_a_lag_nor_fakes_one(model, lag):
    with SimulatedArm(model) as panda:
        recording = recorded(messages(panda, 60, 50, 10, lag=lag, noise=5e-4, speed=2))
    assert recording.lag == pytest.approx(lag, abs=0.005 * bool(lag))


@pytest.mark.parametrize(("noise", "found"), [(5e-4, 0.0), (0.0, 6e-4)])
def test_a_slight_lag_is_removed_only_if_it_is_most_of_the_error(panda, noise, found):
    assert recorded(messages(panda, 30, 200, lag=6e-4, noise=noise, speed=2)).lag == pytest.approx(found, abs=2e-5)


def test_the_lag_of_a_timed_table_is_removed_also_when_its_clock_restarts(panda):
    times = np.arange(0, 12, 0.01)
    joints, poses = wander(panda, times, speed=2), panda.poses(wander(panda, times - 0.083, speed=2))
    recording = pair_rows(panda.joint_names, joints, *poses, times % 6)
    assert recording.lag == pytest.approx(0.083, abs=2e-5)
    assert recording.counts.time_jumps == 1
    assert errors(panda, recording.samples).max() < 1e-4


def test_a_log_whose_rows_hold_either_joints_or_a_pose_is_interpolated(panda):
    times = np.arange(0, 4, 0.002)
    joints = wander(panda, times)
    positions = panda.poses(joints)[0]
    is_pose = np.arange(len(times)) % 20 == 7
    joints[is_pose], positions[~is_pose] = np.nan, np.nan
    recording = pair_rows(panda.joint_names, joints, positions, None, times, lag=0.0)
    np.testing.assert_array_equal(recording.rows, np.flatnonzero(is_pose))
    assert errors(panda, recording.samples).max() < 1e-5


@pytest.mark.parametrize("period", [None, 0.01, 3.0])
def test_separate_measurements_stay_as_they_are(panda, period):
    joints = panda.random_joints(100, np.random.default_rng(0))
    recording = pair_rows(panda.joint_names, joints, *panda.poses(joints), period and period * np.arange(100))
    np.testing.assert_array_equal(recording.samples.joints, joints)


@pytest.mark.parametrize("period", [None, 3.0])
def test_repeated_measurements_of_a_pose_are_all_kept(panda, period):
    rng = np.random.default_rng(0)
    joints = np.repeat(panda.random_joints(20, rng), 30, axis=0)
    poses, times = panda.measure(joints, rng, 5e-4, 2e-3), period and period * np.arange(600)
    np.testing.assert_array_equal(pair_rows(panda.joint_names, joints, *poses, times).samples.joints, joints)


def test_ten_minutes_of_standing_leave_a_few_samples(panda):
    rng = np.random.default_rng(0)
    moving = wander(panda, np.arange(0, 5, 0.02))
    joints = np.vstack([moving, moving[-1] + rng.normal(0, 5e-5, (30_000, 7))])
    positions = np.vstack([panda.poses(moving)[0], panda.poses(moving[-1])[0] + rng.normal(0, 5e-4, (30_000, 3))])
    recording = pair_rows(panda.joint_names, joints, positions, None, 0.02 * np.arange(len(joints)))
    assert len(moving) <= len(recording.samples) <= len(moving) + ROWS_PER_STOP


def test_a_lag_cannot_be_stated_for_rows_without_times(panda):
    joints = panda.random_joints(10, np.random.default_rng(0))
    with pytest.raises(EpigradError, match="needs a time column"):
        pair_rows(panda.joint_names, joints, *panda.poses(joints), None, lag=0.1)


def test_a_recording_in_which_nothing_moves_says_so(panda):
    with pytest.raises(EpigradError, match="no joint of an arm moves"):
        recorded(messages(panda, 1, speed=0))
