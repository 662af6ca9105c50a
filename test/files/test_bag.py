import struct

import numpy as np
import pytest
import zstandard
from rosbags.rosbag2 import CompressionFormat, CompressionMode
from support import bags
from support.bags import on_topics, tf, transform, write_bag
from support.streams import errors, messages, play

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


def test_a_database_that_is_cut_short_is_refused(tmp_path, sent):
    (file,) = write_bag(tmp_path / "bag", on_topics(sent), "sqlite").glob("*.db3")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(EpigradError, match="damaged"):
        read_samples(tmp_path / "bag")


def test_the_whole_chunks_of_a_killed_recording_are_read(tmp_path, xarm6):
    (file,) = write_bag(tmp_path / "bag", on_topics(messages(xarm6, 40))).glob("*.mcap")
    whole = len(read_samples(file, Options(lag=0.0)).samples)
    file.write_bytes(file.read_bytes()[: int(0.7 * file.stat().st_size)])
    (tmp_path / "bag" / "metadata.yaml").unlink()
    recording = read_samples(tmp_path / "bag", Options(lag=0.0))
    assert (0.3 * whole < len(recording.samples) < whole, "cut short" in str(recording.notices)) == (True, True)
    assert errors(xarm6, recording.samples).max() < 1e-4


def test_neither_wrong_metadata_nor_odd_paths_nor_compressed_files_keep_a_bag_from_being_read(tmp_path, sent):
    folder = write_bag(tmp_path / "bag", on_topics(sent), "sqlite").rename(tmp_path / "run #1? 100%")
    metadata = folder / "metadata.yaml"
    profile = "'- {history: 1, depth: 5, reliability: 1, durability: 2}'"
    metadata.write_text(metadata.read_text().replace("offered_qos_profiles: ''", f"offered_qos_profiles: {profile}"))
    assert profile in metadata.read_text()
    (file,) = folder.glob("*.db3")
    (packed := tmp_path / "bag_0.db3.zstd").write_bytes(zstandard.compress(file.read_bytes()))
    assert [len(read_samples(path, Options(lag=0.0)).samples) for path in (folder, file, packed)] == [90] * 3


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
        with pytest.raises(struct.error):
            Decoder(kind)(data[:15])
        return decoders.setdefault(kind, Decoder(kind))(data)

    place, turn, stamp = (1.0, 2.0, 3.0), (0.5, -0.5, 0.5, 0.5), 7.25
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
