"""The format of saved memories."""

import os
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epigrad_ros import EpigradError, archive
from epigrad_ros.writing import replacing

CONTENT = {"part": {"values": np.arange(6.0).reshape(2, 3), "name": "é/<x>"}, "absent": None}


def read(path):
    def build(root):
        assert "absent" not in root
        return root.section("part").array("values", (None, 3)).tolist(), root.section("part").value("name", str)

    return archive.load(path, "thing", build)


@pytest.fixture
def path(tmp_path):
    archive.save(tmp_path / "thing.npz", "thing", CONTENT)
    return tmp_path / "thing.npz"


def test_what_is_saved_is_loaded(path):
    assert read(path) == ([[0, 1, 2], [3, 4, 5]], "é/<x>")


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"format_version": 99}, "version 99, newer"),
        ({"part/values": np.zeros((2, 3))}, "checksum"),
        ({"part/name": np.array([print], object)}, "damaged"),
    ],
)
def test_a_newer_altered_or_pickled_file_is_refused(path, changed, cause):
    np.savez(path, **dict(np.load(path)) | changed)
    with pytest.raises(EpigradError, match=cause):
        read(path)


def test_a_missing_file_and_another_kind_are_named(path):
    with pytest.raises(EpigradError, match="no such file"):
        read(path.with_name("other"))
    with pytest.raises(EpigradError, match="kind 'thing', not 'arm'"):
        archive.load(path, "arm", print)


def test_a_cut_or_corrupted_file_is_refused_or_unharmed(path):
    whole, expected = path.read_bytes(), read(path)

    @settings(derandomize=True, max_examples=200, deadline=None, database=None)
    @given(st.integers(0, len(whole) - 1), st.binary(max_size=4), st.booleans())
    def check(place, replacement, cut):
        path.write_bytes(whole[:place] + replacement + (b"" if cut else whole[place + len(replacement) :]))
        try:
            outcome = read(path)
        except EpigradError as error:
            outcome = str(error)
        assert outcome == expected or str(path) in outcome

    check()


def test_a_file_that_would_unpack_past_the_limit_is_refused_unread(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 10**6)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as file:
        file.writestr("bomb.npy", bytes(10**6))
    with pytest.raises(EpigradError, match="limit"):
        read(path)


def test_a_failed_write_leaves_the_old_file_and_no_other(path):
    def fail():
        with replacing(path) as file:
            file.write(b"half")
            raise OSError(28, "No space left on device")

    with pytest.raises(EpigradError, match="No space left"):
        fail()
    assert (read(path)[1], os.listdir(path.parent)) == ("é/<x>", [path.name])
