import struct

import numpy as np
import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode
from scipy.spatial.transform import Rotation
from support import bags
from support.bags import on_topics, tf, transform, write_bag
from support.streams import EPOCH, errors, messages, play

from epigrad_ros import EpigradError
from epigrad_ros.arm.samples import Samples
from epigrad_ros.files import bag
from epigrad_ros.files.cdr import Decoder
from epigrad_ros.files.options import Options
from epigrad_ros.files.samples import read_samples
from epigrad_ros.recording import Pairer

NO_LAG = Options(lag=0.0)


@pytest.fixture(scope="module")
def sent(xarm6):
    return messages(xarm6, 3)


@pytest.mark.parametrize(
    ("storage", "compression"), [("mcap", None), ("sqlite", None), ("mcap", "STORAGE"), ("sqlite", "FILE")]
)
def test_a_bag_gives_the_samples_of_the_live_pairer(tmp_path, sent, storage, compression):
    compression = compression and (CompressionMode[compression], CompressionFormat.ZSTD)
    recording = read_samples(write_bag(tmp_path / "bag", on_topics(sent), storage, compression), NO_LAG)
    live = Samples.joined(play(Pairer(lag=0.0), sent))
    assert recording.frame == "tracker"
    np.testing.assert_allclose(recording.samples.joints, live.joints, atol=1e-6)
    np.testing.assert_array_equal(recording.samples.measured, live.measured)


@pytest.mark.parametrize(("storage", "pattern"), [("mcap", "*.mcap"), ("sqlite", "*.db3"), ("mcap", "*.yaml")])
def test_a_file_of_the_bag_stands_for_it(tmp_path, sent, storage, pattern):
    (file,) = write_bag(tmp_path / "bag", on_topics(sent), storage).glob(pattern)
    assert len(read_samples(file, NO_LAG).samples) == 90


def test_points_and_poses_that_never_set_their_orientation_give_positions(tmp_path, xarm6, sent):
    points = messages(xarm6, 3, oriented=False)
    unset = [(*m[:4], [0, 0, 0, 1]) if m[1] == "pose" else m for m in sent]
    for name, content in ("points", points), ("unset", unset):
        samples = read_samples(write_bag(tmp_path / name, on_topics(content, "/marker")), NO_LAG).samples
        assert samples.orientations is None
        assert errors(xarm6, samples).max() < 2e-6


def test_the_pose_is_composed_from_static_and_moving_transforms_at_different_rates(tmp_path, xarm6):
    """A swaying camera sees a marker on the tool. The stand's frame is the arm's base, shifted and turned."""
    stand_turn, stand_shift = Rotation.from_rotvec([0.3, -1, 0.5]), np.array([2.0, -1, 0.5])
    marker_turn, marker_shift = Rotation.from_rotvec([1, 0.2, 0]), np.array([0.02, 0, 0.1])

    def camera(stamp):
        return np.array([1 + 0.1 * np.sin(stamp - EPOCH), 0, 1]), Rotation.from_rotvec([0, 0, stamp - EPOCH + 2])

    static = [
        transform(0, "/stand", "base", stand_shift, stand_turn.as_quat()),
        transform(0, "marker", "tool", marker_shift, marker_turn.as_quat()),
    ]
    entries = [(0, "/tf_static", tf(*static))]
    for arrival, kind, stamp, first, second in messages(xarm6, 3, lag=0.0):
        shift, turn = camera(stamp)
        if kind == "joints":
            entries.append((arrival, "/joint_states", bags.joint_state(stamp, first, second)))
            other = transform(stamp, "stand", "other", [0, 0, arrival], [0, 0, 0, 1])
            entries.append((arrival, "/tf", tf(other, transform(stamp, "stand", "camera", shift, turn.as_quat(True)))))
            continue
        marker = stand_turn * Rotation.from_quat(second) * marker_turn.inv()
        place = stand_shift + stand_turn.apply(first) - marker.apply(marker_shift)
        seen = (
            ([0, 0, 0], [0, 0, 0, 1])
            if 1 < arrival < 1.5
            else (turn.inv().apply(place - shift), (turn.inv() * marker).as_quat())
        )
        entries.append((arrival, "/tf", tf(transform(stamp, "camera", "marker", *seen))))
    path = write_bag(tmp_path / "bag", entries)

    recording = read_samples(path, Options(tf=("base", "tool"), lag=0.0))
    assert (recording.frame, len(recording.samples)) == ("base", 75)
    assert errors(xarm6, recording.samples).max() < 3e-6
    truth = Rotation.from_quat(xarm6.poses(recording.samples.joints)[1])
    assert (truth.inv() * Rotation.from_quat(recording.samples.orientations)).magnitude().max() < 1e-5
    for frames, message in [
        (None, "--tf BASE TOOL.*base, camera, marker, other, stand, tool"),
        (("base", "hand"), "no transforms connect 'base' and 'hand'"),
        (("base", "stand"), "never changes"),
    ]:
        with pytest.raises(EpigradError, match=message):
            read_samples(path, Options(tf=frames))


def test_each_namespace_has_a_tree_of_its_own_whose_static_transforms_count_from_their_arrival(tmp_path, xarm6):
    entries, unturned = [], [0, 0, 0, 1]
    for arrival, height in (0, 1.0), (1.5, 2.0):
        entries.append((arrival, "/left/tf_static", tf(transform(0, "base", "camera", [0, 0, height], unturned))))
    entries.append((0.001, "/right/tf_static", tf(transform(0, "base", "camera", [9, 9, 9], unturned))))
    for arrival, kind, stamp, first, second in messages(xarm6, 3):
        if kind == "joints":
            entries.append((arrival, "/joint_states", bags.joint_state(stamp, first, second)))
        else:
            seen = np.subtract(first, [0, 0, 1 + (arrival > 1.5)])
            entries.append((arrival, "/left/tf", tf(transform(stamp, "camera", "tool", seen, second))))
            entries.append((arrival, "/right/tf", tf(transform(stamp + 0.01, "camera", "tool", -seen, second))))
    path = write_bag(tmp_path / "bag", entries)
    with pytest.raises(EpigradError, match="--pose-topic: /left/tf, /right/tf"):
        read_samples(path, Options(tf=("base", "tool")))
    samples = read_samples(path, Options(tf=("base", "tool"), pose_topic="/left/tf", lag=0.0)).samples
    assert (len(samples), errors(xarm6, samples).max() < 3e-6) == (90, True)


def test_of_several_pose_topics_one_must_be_chosen(tmp_path, sent):
    poses = [message for message in sent if message[1] == "pose"]
    path = write_bag(tmp_path / "bag", on_topics(sent, "/left") + on_topics(poses[:40], "/right"))
    with pytest.raises(EpigradError, match="--pose-topic: /left, /right"):
        read_samples(path)
    with pytest.raises(EpigradError, match=r"on /middle.*/left \(90 PoseStamped\)"):
        read_samples(path, Options(pose_topic="middle"))
    assert len(read_samples(path, Options(pose_topic="right", lag=0.0)).samples) == 40


@pytest.mark.parametrize(("storage", "pattern"), [("mcap", "*.mcap"), ("sqlite", "*.db3")])
def test_a_bag_that_is_cut_short_is_refused(tmp_path, sent, storage, pattern):
    (file,) = write_bag(tmp_path / "bag", on_topics(sent), storage).glob(pattern)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(EpigradError, match="damaged"):
        read_samples(tmp_path / "bag")


def test_a_bag_past_the_limit_is_refused(tmp_path, sent, monkeypatch):
    monkeypatch.setattr(bag, "MAX_MESSAGES", 1000)
    with pytest.raises(EpigradError, match=r"1,590 messages.*limit of 1,000"):
        read_samples(write_bag(tmp_path / "bag", on_topics(sent)))


def test_zero_stamps_are_named_as_the_cause(tmp_path, sent):
    unstamped = [(*m[:2], 0.0, *m[3:]) if m[1] == "pose" else m for m in sent]
    with pytest.raises(EpigradError, match="stamps of the tool poses are zero"):
        read_samples(write_bag(tmp_path / "bag", on_topics(unstamped)))


@pytest.mark.parametrize("little_endian", [True, False])
def test_the_decoder_agrees_with_rosbags_at_every_alignment(little_endian):
    decoders = {}

    def decoded(message):
        kind = message.__msgtype__
        data = bytes(bags.typestore().serialize_cdr(message, kind, little_endian=little_endian))
        records, values = decoders.setdefault(kind, Decoder(kind))(data)
        with pytest.raises(struct.error):
            Decoder(kind)(data[:15])
        return [(values[r.stamp : r.stamp + 2], r.frame, r.names, values[r.numbers]) for r in records]

    place, turn, stamp = (1.0, 2.0, 3.0), (0.5, -0.5, 0.5, 0.5), (7, 250_000_000)
    for name in ("abcdéfghij"[:length] for length in range(10)):
        for names in (name, "z"), ("z", name):
            assert decoded(bags.joint_state(7.25, names, place[:2])) == [(stamp, "", names, place[:2])]
        assert decoded(bags.joint_state(7.25, [name], [])) == [(stamp, "", (name,), ())]
        assert decoded(bags.pose(7.25, place, None, name)) == [(stamp, name, (), place)]
        posed = bags.pose(7.25, place, turn, name)
        uncertain = bags.make("geometry_msgs/PoseWithCovariance", posed.pose, np.ones(36))
        for message in posed, bags.make("geometry_msgs/PoseWithCovarianceStamped", posed.header, uncertain):
            assert decoded(message) == [(stamp, name, (), place + turn)]
        moved, expected = transform(7.25, "a", name, place, turn), (stamp, "a", (name,), place + turn)
        assert decoded(moved) == [expected]
        assert decoded(tf(moved, moved)) == [expected] * 2
