"""Bad input, and saved files."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from support.arms import NOISE, learned, measured, simulated
from support.changes import CHANGES

from epigrad_ros import ArmMemory, EpigradError, archive
from epigrad_ros.arm import JointBox, ToolBox, ToolSphere

JOINTS, POSITION, ORIENTATION = np.zeros(7), [0.4, 0, 0.4], [0, 0, 0, 1]


@pytest.fixture(scope="module")
def memory():
    return learned(simulated("iiwa"))


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("solve", ([0, np.nan, 0], None, JOINTS), "position entry 1 is NaN"),
        ("solve", (POSITION, [0, 0, np.inf, 1], JOINTS), "orientation entry 2 is inf"),
        ("solve", (POSITION, [0, 0, 0, 0], JOINTS), "orientation is a zero quaternion"),
        ("solve", (POSITION, [90, 0, 0], JOINTS), "orientation has 3 values; expected 4"),
        ("solve", (POSITION, None, np.zeros(9)), "start has 9 values; expected 7"),
        ("solve", (POSITION, None, [np.nan] * 7), "start entry 0 is NaN"),
        ("solve", ("here", None, JOINTS), "position must be an array of real numbers"),
        ("solve_many", ([POSITION] * 2, [ORIENTATION] * 3), r"orientations has shape \(3, 4\); expected \(2, 4\)"),
        ("solve_many", ([POSITION] * 2, None, np.zeros((3, 7))), r"start has shape \(3, 7\)"),
        ("solve_path", ([POSITION, [np.nan, 0, 0]],), "positions row 1, column 0 is NaN"),
        ("predict", (np.zeros(6),), r"joints has shape \(6,\); expected \(rows, 7\)"),
        ("learn", ([JOINTS] * 2, [POSITION]), r"positions has shape \(1, 3\); expected \(2, 3\)"),
        ("learn", ([JOINTS] * 2, [POSITION] * 2, [ORIENTATION, [0] * 4]), "orientations row 1 is a zero quaternion"),
        ("learn", (np.empty((0, 7)), np.empty((0, 3))), "0 rows"),
        ("learn", (JOINTS, POSITION), "without orientations"),
        ("observe", (JOINTS, POSITION, ORIENTATION, [np.nan]), "times entry 0 is NaN"),
        ("suggest", (0,), "count"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(memory, method, arguments, cause):
    revision = memory.revision
    with pytest.raises(EpigradError, match=cause):
        getattr(memory, method)(*arguments)
    assert (memory.revision, memory.report.samples, memory.ready) == (revision, 60, True)


@pytest.mark.parametrize(
    ("names", "limits", "cause"),
    [
        (list("abcdefghi"), [[-1, 1]] * 7, r"\(7, 2\) for 9 joints"),
        (["a", "b"], [[0, 1], [1, 0]], "limits of 'b'"),
        (["a", "b"], [[0, 1], [0, np.nan]], "limits of 'b'"),
        (["a", "a"], None, "'a' more than once"),
        ("ab", None, "list"),
        ([], None, "list"),
    ],
)
def test_bad_names_and_limits_are_refused(names, limits, cause):
    with pytest.raises(EpigradError, match=cause):
        ArmMemory(names, limits)


def test_changing_an_array_afterwards_does_not_change_the_memory():
    arm = simulated("iiwa")
    joints, positions, orientations = measured(arm, 30)
    memory = ArmMemory(arm.joint_names).learn(joints, positions, orientations)
    joints[:] = memory.samples.joints[:] = 0
    np.testing.assert_array_equal(memory.samples.joints, measured(arm, 30)[0])


@pytest.fixture(scope="module")
def seasoned():
    """A memory with every part that a file can hold."""
    arm, rng = simulated("sagging"), np.random.default_rng(1)
    memory = learned(arm, 300, noise=NOISE, frame="<base> é")
    joints = arm.random_joints(30, rng)
    memory.learn(joints, *CHANGES["tool"](arm, joints))
    memory.unlearn(0.3 * arm.random_joints(100, rng))
    memory.unlearn(JointBox([1, *[-np.inf] * 4], [np.inf] * 5), "right")
    memory.unlearn(ToolBox([-np.inf] * 3, [np.inf, np.inf, 0]), "table")
    memory.unlearn(ToolSphere([0.2, 0, 0.2], 0.05))
    return memory


def test_a_loaded_memory_answers_and_goes_on_learning_as_the_saved_one(seasoned, tmp_path):
    arm = simulated("sagging")
    seasoned.save(tmp_path / "arm")
    loaded, again = ArmMemory.load(tmp_path / "arm"), ArmMemory.unpack(section_of(seasoned))
    assert (loaded.report, loaded.frame, repr(loaded.unlearned)) == (
        seasoned.report,
        "<base> é",
        repr(seasoned.unlearned),
    )
    assert loaded.report.changes == 1
    joints, positions, _ = measured(arm, 100, 2)
    np.testing.assert_array_equal(loaded.solve_many(positions).joints, seasoned.solve_many(positions).joints)
    for memory in (loaded, again):
        memory.learn(joints, *CHANGES["tool"](arm, joints))
    np.testing.assert_array_equal(loaded.predict(joints).position, again.predict(joints).position)
    assert loaded.report.error < 1.2 * seasoned.report.error


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda memory: pickle.loads(pickle.dumps(memory))])
def test_a_copy_answers_as_the_original_and_changes_apart_from_it(seasoned, duplicate):
    twin, positions = duplicate(seasoned), measured(simulated("sagging"), 100, 2)[1]
    np.testing.assert_array_equal(twin.solve_many(positions).joints, seasoned.solve_many(positions).joints)
    twin.lift("table")
    assert (twin.report, len(twin.unlearned)) == (seasoned.report, len(seasoned.unlearned) - 1)


def test_a_memory_that_has_learned_nothing_can_be_saved(tmp_path):
    ArmMemory(["a", "b"], [[-1, 1], [-np.inf, np.inf]]).save(tmp_path / "arm.npz")
    loaded = ArmMemory.load(tmp_path / "arm.npz")
    assert (loaded.joint_names, loaded.limits.tolist()) == (("a", "b"), [[-1, 1], [-np.inf, np.inf]])


def section_of(memory, **changed):
    return archive.Section(dict(archive.flattened(memory.pack())) | changed)


def test_any_array_of_a_wrong_shape_or_value_is_refused_or_harmless(seasoned):
    refused = 0
    for name, array in archive.flattened(seasoned.pack()):
        wrong = [array[:-1] if array.ndim else array[None]]
        wrong += [np.full_like(array, value) for value in (-1, 99)] if array.dtype.kind == "i" else []
        wrong += [~array] if array.dtype.kind == "b" else []
        for value in wrong:
            try:
                answer = ArmMemory.unpack(section_of(seasoned, **{name: value})).solve([0.1, 0.1, 0.3])
            except EpigradError:
                refused += 1
            else:
                assert np.isfinite(answer.joints).all(), name
    assert refused > 100


def test_importing_the_library_loads_neither_ros_nor_the_simulator():
    code = "from epigrad_ros import *; import sys; print(sorted({'rclpy', 'pybullet'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
