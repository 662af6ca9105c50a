"""`save` replaces a file only if nothing in it is lost."""

import copy
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.arms import measured, simulated

from epigrad_ros import ArmMemory, EpigradError, LabelledMemory, Memory, MotionMemory
from epigrad_ros.arm import ToolSphere
from epigrad_ros.files.node_store import NodeStore
from epigrad_ros.writing import replacing

NODE_FILE = Path(__file__).with_name("format_1") / "node.npz"


def teach_arm(memory, seed):
    memory = memory or ArmMemory(simulated("xarm6").joint_names)
    return memory.learn(*measured(simulated("xarm6"), 5, seed))


def teach_motion(memory, seed):
    return (memory or MotionMemory()).learn([np.linspace([0, 0], [1, 1 + 0.01 * seed], 10)])


def teach_rows(memory, seed):
    return (memory or Memory(features=16)).learn(np.random.default_rng(seed).normal(size=(30, 2)))


def teach_classes(memory, seed):
    return (memory or LabelledMemory()).learn(np.random.default_rng(seed).normal(size=(30, 2)), ["a", "b"] * 15)


@pytest.fixture(params=[teach_arm, teach_motion, teach_rows, teach_classes])
def teach(request):
    """Adds a lesson to a memory of one kind, or to a new one. Each seed gives another lesson."""
    return request.param


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.npz"


def assert_kept(path, memory, cause):
    before = path.read_bytes()
    with pytest.raises(EpigradError, match=f"not replaced: .*{cause}.*overwrite=True") as raised:
        memory.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_program_can_run_again_with_the_same_samples_or_more(teach, path):
    path.touch()
    for memory in (teach(None, 0), teach(None, 0), teach(teach(None, 0), 1)):
        memory.save(path)
    assert_kept(path, teach(None, 0), "that would be lost")


def test_another_memory_replaces_a_file_only_when_told_to(teach, path):
    teach(None, 0).save(path)
    assert_kept(path, teach(None, 1), r"it holds \d+ (sample|demonstration)")
    teach(None, 1).save(path, overwrite=True)
    assert_kept(path, teach(None, 0), "that would be lost")


def test_of_two_programs_that_loaded_one_file_the_second_cannot_undo_the_first(teach, path):
    teach(None, 0).save(path)
    first, second = (type(teach(None, 0)).load(path) for _ in range(2))
    teach(first, 1).save(path)
    assert_kept(path, teach(second, 2), "that would be lost")


@pytest.mark.parametrize("content", [b"a thesis", NODE_FILE.read_bytes()[:9000]], ids=["text", "damaged"])
def test_a_file_that_is_no_sound_memory_is_kept(teach, path, content):
    path.write_bytes(content)
    assert_kept(path, teach(None, 0), "damaged, or not a saved memory")


def test_a_memory_of_another_kind_is_kept(path):
    teach_arm(None, 0).save(path)
    assert_kept(path, teach_motion(None, 0), "kind 'arm'")


def test_a_named_writer_replaces_its_own_files_until_someone_else_has_saved_there(teach, path):
    for seed in range(2):
        teach(None, seed).save(path, writer="nightly")
    teach(type(teach(None, 0)).load(path), 2).save(path)
    with pytest.raises(EpigradError, match="would be lost"):
        teach(None, 3).save(path, writer="nightly")


def test_a_memory_or_its_copy_saves_what_it_has_lifted_and_forgotten_over_its_own_file(path):
    arm = teach_arm(None, 0)
    arm.unlearn(ToolSphere([0, 0, 0], 0.1), "cup")
    arm.save(path)
    assert_kept(path, teach_arm(None, 0), "it holds 1 unlearned place that")
    arm = copy.deepcopy(ArmMemory.load(path))
    arm.lift("cup")
    arm.save(path)
    arm.forget(arm.samples.joints[:2])
    arm.save(path)
    assert (ArmMemory.load(path).unlearned, ArmMemory.load(path).report.samples) == ((), 3)


def test_unlearned_rows_are_not_brought_back_by_a_memory_of_the_same_samples(path):
    for memory in (teach_rows(None, 0), teach_rows(None, 0)):
        memory.unlearn([[0.0, 0.0]])
        memory.save(path)
    assert_kept(path, teach_rows(None, 0), "unlearned rows")


def test_an_unlearned_branch_is_not_dropped_by_a_motion_of_the_same_demonstrations(path):
    motion = teach_motion(None, 0)
    motion.unlearn(motion.sample(1)[0], "all")
    motion.save(path)
    assert_kept(path, teach_motion(None, 0), "1 unlearned example")
    motion = copy.deepcopy(MotionMemory.load(path))
    motion.lift("all")
    motion.save(path)


@pytest.mark.parametrize("name", ["memory.npz", "copy.npz"])
def test_the_motions_of_a_nodes_file_survive_loading_changing_and_saving_its_arm(path, name):
    before = NodeStore(shutil.copy(NODE_FILE, path)).load(ArmMemory.unpack)
    arm = ArmMemory.load(path)
    arm.lift("cup")
    arm.save(path.with_name(name))
    after = NodeStore(path.with_name(name)).load(ArmMemory.unpack)
    assert (list(after.motions), len(after.arm.unlearned)) == (["wave", "reach ü"], 3)
    np.testing.assert_array_equal(after.motions["wave"].sample(3, seed=0), before.motions["wave"].sample(3, seed=0))


def test_a_new_arm_does_not_replace_a_nodes_file(path):
    assert_kept(Path(shutil.copy(NODE_FILE, path)), teach_arm(None, 0), "60 samples, 4 unlearned places, 2 motions")


def test_threads_may_save_one_memory_to_one_file_at_once(path):
    arm = teach_arm(None, 0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: teach_arm(arm, seed).save(path), range(1, 3)))
        list(pool.map(arm.save, [path] * 20))
    assert ArmMemory.load(path).report.samples == 15


def test_a_read_only_file_is_kept(path):
    arm = teach_arm(None, 0)
    arm.save(path)
    path.chmod(0o444)
    with pytest.raises(EpigradError, match="read-only"):
        arm.save(path, overwrite=True)


@pytest.mark.parametrize("existed", [True, False])
def test_what_another_program_writes_during_a_save_is_kept(path, existed):
    def save():
        with replacing(path, check=lambda: None) as file:
            file.write(b"ours")
            path.write_text("theirs")

    if existed:
        path.write_text("old")
    with pytest.raises(EpigradError, match="another program"):
        save()
    assert (path.read_text(), list(path.parent.iterdir())) == ("theirs", [path])
