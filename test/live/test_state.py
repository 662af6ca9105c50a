import subprocess
import sys

import numpy as np
import pytest
from support.arms import learned, measured
from support.live import hear, state_with

from epigrad_ros import ArmMemory, EpigradError, archive
from epigrad_ros.arm import Samples
from epigrad_ros.live.learning import observe
from epigrad_ros.live.state import MAX_ACKNOWLEDGEMENTS, MAX_TEXT_LENGTH


def saved(arm):
    return archive.Section(dict(archive.flattened(arm.pack())))


def test_nothing_of_it_needs_ros():
    code = """import importlib, pkgutil, sys
sys.modules.update(rclpy=None, std_msgs=None, **{"epigrad_ros.msg": None})
from epigrad_ros import live
print(len([importlib.import_module(each.name) for each in pkgutil.iter_modules(live.__path__, "epigrad_ros.live.")]))"""
    assert int(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout) > 5


def test_the_parameters_limits_reach_a_saved_arms_joints_by_name():
    state = state_with(None, joint_names=("b", "a"), lower_limits=(-2.0, -1.0), upper_limits=(2.0, 1.0))
    assert state.unpack_arm(saved(ArmMemory(["a", "b"]))).limits.tolist() == [[-1, 1], [-2, 2]]


@pytest.mark.parametrize(
    ("settings", "cause"), [({"joint_names": ("a", "c")}, "joint_names is a, c"), ({"frame_id": "camera"}, "'camera'")]
)
def test_a_saved_arm_that_the_parameters_contradict_is_refused(settings, cause):
    with pytest.raises(EpigradError, match=cause):
        state_with(None, **settings).unpack_arm(saved(ArmMemory(["a", "b"], frame="tracker")))


def test_only_fresh_joint_states_are_moved_from():
    state = state_with(ArmMemory(["a", "b"]), joint_timeout=100.0)
    with pytest.raises(EpigradError, match="unknown"):
        state.current_joints(["a", "b"])
    hear(state, ["b", "a"], [2.0, 1.0], age=200.0)
    with pytest.raises(EpigradError, match="stale"):
        state.current_joints(["a", "b"])
    hear(state, ["b", "a"], [4.0, 3.0])
    assert state.current_joints(["a", "b"]).tolist() == [3, 4]


def test_a_target_is_in_the_samples_frame_or_names_none():
    state = state_with(ArmMemory(["a", "b"], frame="tracker"))
    for frame in ("", "tracker", "/tracker"):
        state.frame_named(frame)
    with pytest.raises(EpigradError, match="'base', but the samples are in 'tracker'"):
        state.frame_named("base")


def test_acknowledgements_go_on_counting_while_the_oldest_are_dropped_and_long_texts_cut():
    state = state_with(None)
    for _ in range(MAX_ACKNOWLEDGEMENTS + 5):
        state.acknowledge("unlearn", "n" * 5000, False, "why")
    assert [each.number for each in state.acknowledgements] == list(range(6, MAX_ACKNOWLEDGEMENTS + 6))
    assert (len(state.acknowledgements[0].name), state.status_due.is_set()) == (MAX_TEXT_LENGTH, True)


@pytest.mark.parametrize(("learn", "verdict", "stored"), [(True, "learned", 65), (False, "scored", 60)])
def test_a_memory_of_positions_learns_or_scores_the_positions_of_full_poses(xarm6, learn, verdict, stored):
    state = state_with(learned(xarm6, oriented=False), learn=learn)
    surprises, verdicts = observe(state, state.known, Samples(*measured(xarm6, 5, 1), 100 + np.arange(5.0)))
    assert (verdicts, state.known.arm.report.samples) == ([verdict] * 5, stored)
    assert surprises.max() < 1
