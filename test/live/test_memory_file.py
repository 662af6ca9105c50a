"""Each start of a node is a new `MemoryFile` on a new state."""

import os
import shutil

import numpy as np
import pytest
from support.arms import learned, measured
from support.live import show, state_with

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import ToolSphere
from epigrad_ros.live.memory_file import MemoryFile


@pytest.fixture(scope="module")
def sound(xarm6, tmp_path_factory):
    arm, path = learned(xarm6), tmp_path_factory.mktemp("sound") / "arm.npz"
    arm.unlearn(ToolSphere([0.3, 0, 0.3], 0.1), "cup")
    arm.save(path)
    return path


@pytest.fixture
def path(sound, tmp_path):
    return shutil.copy(sound, tmp_path / "arm.npz")


def start(path, **settings):
    state = state_with(None, memory_file=str(path), **settings)
    return state, MemoryFile(state)


def unlearn(state, file, name):
    state.known.arm.unlearn(ToolSphere([1, 1, 1], 0.1), name)
    file.save_changes()


def places(arm):
    return [place.name for place in arm.unlearned]


def names(path):
    return sorted(os.listdir(path.parent))


def test_a_file_that_is_only_touched_stays_saved_and_one_that_is_removed_is_written_again(path):
    _, file = start(path)
    os.utime(path, (0, 0))
    file.watch()
    assert (file.saved, path.stat().st_mtime) == (True, 0)
    path.unlink()
    assert not file.saved
    file.watch()
    assert (file.saved, places(ArmMemory.load(path))) == (True, ["cup"])


def test_a_replaced_file_is_left_alone_and_the_state_is_kept_beside_it_until_the_file_is_moved_away(path, xarm6):
    state, file = start(path)
    learned(xarm6, seed=1).save(path, overwrite=True)
    theirs, beside = path.read_bytes(), path.with_name("arm.unsaved.npz")
    assert not file.saved
    file.watch()
    assert places(ArmMemory.load(beside)) == ["cup"]
    unlearn(state, file, "vase")
    assert (path.read_bytes(), places(ArmMemory.load(beside)), state.blocked) == (theirs, ["cup", "vase"], "")
    assert all(words in file.problem for words in ("another program", str(beside)))
    with pytest.raises(EpigradError, match="changes are kept in"):
        file.save()
    path.rename(path.with_name("theirs.npz"))
    file.watch()
    assert (file.saved, file.problem, names(path)) == (True, "", ["arm.npz", "theirs.npz"])
    assert places(ArmMemory.load(path)) == ["cup", "vase"]


def test_changes_that_a_read_only_file_did_not_take_are_resumed_and_saved_once_it_does(path):
    path.chmod(0o444)
    state, file = start(path)
    show(state, "turn", ["joint1"], [np.linspace([0], [1], 10)])
    unlearn(state, file, "vase")
    for mode, saved, files in ((0o444, False, ["arm.npz", "arm.unsaved.npz"]), (0o644, True, ["arm.npz"])):
        path.chmod(mode)
        state, file = start(path)
        assert (places(state.known.arm), list(state.known.motions), state.blocked) == (["cup", "vase"], ["turn"], "")
        assert (file.saved, names(path)) == (saved, files)
    assert places(ArmMemory.load(path)) == ["cup", "vase"]


@pytest.mark.parametrize(("moved", "expected"), [("arm.npz", ["cup"]), ("arm.unsaved.npz", [])])
def test_after_a_replacement_that_drops_a_place_each_start_is_blocked_until_one_file_goes(path, xarm6, moved, expected):
    _, file = start(path)
    learned(xarm6, seed=1).save(path, overwrite=True)
    theirs = path.read_bytes()
    file.watch()
    for _ in range(2):
        state, file = start(path)
        assert "lacks 1 unlearned place" in state.blocked
        unlearn(state, file, "vase")
        state.known.arm.lift("vase")
        file.save_changes()
        assert (path.read_bytes(), file.saved) == (theirs, False)
    path.with_name(moved).unlink()
    state, file = start(path)
    assert (state.blocked, places(state.known.arm), file.saved, names(path)) == ("", expected, True, ["arm.npz"])


@pytest.mark.parametrize(("new_samples", "files"), [(0, ["arm.npz"]), (5, ["arm.npz", "arm.unsaved-2.npz"])])
def test_a_replacement_that_has_all_changes_is_resumed_and_other_samples_are_put_aside(path, xarm6, new_samples, files):
    state, file = start(path)
    show(state, "turn", ["joint1"], [np.linspace([0], [1], 10)])
    file.save()
    edited = ArmMemory.load(path)
    edited.unlearn(ToolSphere([1, 1, 1], 0.1), "vase")
    edited.save(path)
    if new_samples:
        state.known.arm.observe(*measured(xarm6, new_samples, 1))
    file.watch()
    state, file = start(path)
    assert (state.blocked, places(state.known.arm), file.saved, names(path)) == ("", ["cup", "vase"], True, files)
    assert ArmMemory.load(path.with_name(files[-1])).report.samples == 60 + new_samples


@pytest.mark.parametrize("length", [0, 5000])
def test_a_damaged_file_blocks_until_it_is_moved_away_and_again_if_another_takes_its_place(path, sound, length):
    path.write_bytes(sound.read_bytes()[:length])
    state, file = start(path)
    file.save_changes()
    assert ("damaged" in state.blocked, file.saved, names(path)) == (True, False, ["arm.npz"])
    with pytest.raises(EpigradError, match=r"not ready: .*damaged"):
        state.check_unblocked()
    path.unlink()
    file.watch()
    assert (state.blocked, file.problem) == ("", "")
    shutil.copy(sound, path)
    file.watch()
    assert "restarted" in state.blocked
    state, _ = start(path)
    assert (state.blocked, places(state.known.arm)) == ("", ["cup"])


def test_samples_learned_under_wrong_parameters_do_not_block_a_start_with_the_right_ones(path, xarm6):
    state, file = start(path, joint_names=tuple("abcdef"))
    assert "joint_names is a, b" in state.blocked
    state.known.arm.learn(*measured(xarm6, 5, 1))
    file.save_changes()
    state, _ = start(path, joint_names=tuple(xarm6.joint_names))
    assert (state.blocked, places(state.known.arm), names(path)) == ("", ["cup"], ["arm.npz", "arm.unsaved-2.npz"])


def test_a_damaged_file_of_unsaved_changes_blocks_too_and_is_kept(path):
    path.with_name("arm.unsaved.npz").write_text("cut short")
    state, file = start(path)
    unlearn(state, file, "vase")
    assert ("arm.unsaved.npz" in state.blocked, places(ArmMemory.load(path))) == (True, ["cup", "vase"])
    path.with_name("arm.unsaved.npz").unlink()
    file.watch()
    assert (state.blocked, file.saved) == ("", True)
