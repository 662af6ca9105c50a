import numpy as np
import pytest

from epigrad_ros import ArmMemory, EpigradError, MotionMemory
from epigrad_ros.files.node_store import NodeStore, Stored

EMPTY = Stored(None, {})


def test_an_arm_and_motions_of_any_name_come_back_and_the_library_opens_the_arm(tmp_path):
    motion, path = MotionMemory(), tmp_path / "new" / "arm.npz"
    motion.learn([np.linspace([0, 0], [1, 2], 20)])
    NodeStore(path).save(Stored(ArmMemory(["a", "b"]), {"../ü/": motion, "arm": motion}))
    stored = NodeStore(path).load(ArmMemory.unpack)
    assert list(stored.motions) == ["../ü/", "arm"]
    assert np.array_equal(stored.motions["arm"].sample(3, seed=0), motion.sample(3, seed=0))
    assert stored.arm.joint_names == ArmMemory.load(path).joint_names == ("a", "b")


def test_a_missing_file_is_no_error(tmp_path):
    assert NodeStore(tmp_path / "arm.npz").load(ArmMemory.unpack) is None


def test_a_file_that_another_program_wrote_meanwhile_is_not_overwritten(tmp_path):
    store = NodeStore(tmp_path / "arm.npz")
    store.save(EMPTY)
    store.path.touch()
    store.save(EMPTY)
    ArmMemory(["a", "b"]).save(store.path)
    with pytest.raises(EpigradError, match="another program"):
        store.save(EMPTY)
    assert ArmMemory.load(store.path).joint_names == ("a", "b")


def test_loading_removes_the_drafts_of_this_file_and_nothing_else(tmp_path):
    others = {".other.npz.0123abcd.part", ".arm[1].npz.notes.part", ".arm1.npz.0123abcd.part"}
    for name in {".arm[1].npz.0123abcd.part", *others}:
        (tmp_path / name).touch()
    NodeStore(tmp_path / "arm[1].npz").load(ArmMemory.unpack)
    assert {path.name for path in tmp_path.iterdir()} == others


def test_a_folder_in_the_files_place_is_refused(tmp_path):
    with pytest.raises(EpigradError, match="cannot load"):
        NodeStore(tmp_path).load(ArmMemory.unpack)
    with pytest.raises(EpigradError, match="not overwritten"):
        NodeStore(tmp_path).save(EMPTY)
