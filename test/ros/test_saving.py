import signal

import numpy as np
import pytest
from epigrad_ros.msg import NextState
from support.arms import learned
from support.motion_tasks import swings
from support.processes import wait_for
from support.ros.checks import assert_reaches, connect, refusal, send_sample, target_at
from support.ros.client import family, serving
from support.ros.messages import demonstration, move_of, path_request, stamped_pose
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros import ArmMemory
from epigrad_ros.ros.client import NODE
from epigrad_ros.ros.convert import configurations_of
from epigrad_ros.ros.runtime.isolation import start_node


def test_places_and_motions_survive_a_kill_and_go_with_a_reset(visitor, panda, memory_file):
    with serving(visitor, memory_file=memory_file) as node:
        visitor.unlearn(name="cup", sphere_centre=[0.5, 0.4, 0.1], sphere_radius=0.1)
        visitor.demonstrate(*(demonstration("wave", panda.joint_names, q) for q in swings(panda.home, [1, 1, 1])))
        before = move_of(visitor.call("sample_trajectory", seed=1).trajectory).joints
        visitor.until(lambda status: status.saved)
        node.process.kill()
    with serving(visitor, memory_file=memory_file):
        assert visitor.solve([0.5, 0.4, 0.1]).status == "unlearned"
        assert np.array_equal(move_of(visitor.call("sample_trajectory", seed=1).trajectory).joints, before)
        assert visitor.call("reset").success
        assert visitor.solve([0.3, 0.0, 0.5]).status == "not ready"
    with serving(visitor, memory_file=memory_file):
        status = visitor.status
        assert (status.samples, status.unlearned, status.motions, status.file_problem) == (0, [], [], "")


def test_forgotten_samples_leave_the_answers_and_the_file(visitor, panda, memory_file):
    samples = ArmMemory.load(memory_file).samples
    with serving(visitor, memory_file=memory_file, estimate_lag=False):
        connect(visitor)
        for row, joints in enumerate(panda.random_joints(20, np.random.default_rng(4))):
            send_sample(visitor, panda, joints, 5000 + 0.1 * row)
        visitor.until(lambda status: status.samples >= 319)
        assert visitor.unlearn(forget_last=1000.0).accepted
        assert visitor.unlearn(forget_between=[0.5, 100.5]).message == "forgot 100 samples"
        assert visitor.unlearn(forget_samples=configurations_of(samples.joints[100:110])).message == "forgot 10 samples"
        visitor.until(lambda status: status.saved)
        kept = samples[110:]
        assert np.array_equal(ArmMemory.load(memory_file).samples.joints, kept.joints)
        assert samples.positions[0].tobytes() not in memory_file.read_bytes()
        never_saw = ArmMemory(panda.joint_names, panda.limits)
        never_saw.learn(kept.joints, kept.positions, kept.orientations)
        target = target_at(panda, panda.home + 0.3)
        expected = never_saw.solve(*target, start=panda.home).joints
        assert np.allclose(visitor.solve(*target, panda.home).joints.position, expected, atol=1e-6)


def test_with_a_damaged_file_it_learns_but_gives_no_answer_or_command_until_that_is_moved_away(
    visitor, panda, memory_file
):
    memory_file.write_bytes(damaged := memory_file.read_bytes()[:5000])
    target = target_at(panda, panda.home + 0.01)
    with serving(visitor, memory_file=memory_file, autosave_period=0.2, estimate_lag=False, joint_timeout=1e3) as node:
        assert "damaged" in visitor.status.file_problem
        commands = visitor.listen("epigrad/joint_trajectory", JointTrajectory)
        next_states = visitor.listen("epigrad/next_state", NextState)
        connect(visitor)
        for row, joints in enumerate([*panda.random_joints(100, np.random.default_rng(4)), panda.home]):
            send_sample(visitor, panda, joints, 1 + 0.1 * row)
        visitor.until(lambda status: status.samples > 90 and status.error < 1e-4)
        visitor.demonstrate(*(demonstration("", panda.joint_names, q) for q in swings(panda.home, [1, 1, 1])))
        assert visitor.call("run_motion").success

        answer = visitor.solve(*target, panda.home)
        assert (answer.status, list(answer.joints.position)) == ("not ready", list(panda.home))
        others = [
            visitor.call("solve_path", path_request([target[0]])),
            visitor.call("predict"),
            visitor.call("suggest"),
        ]
        others += [visitor.call("sample_trajectory", execute=execute) for execute in (False, True)]
        assert all("damaged" in refusal(each) for each in (answer, *others))

        def refused_target():
            visitor.publish("epigrad/target", stamped_pose(*target))  # best effort, so the first may be lost
            return [each for each in visitor.status.acknowledgements if each.action == "follow"]

        assert "damaged" in refusal(wait_for(refused_target, "an answer to the target", period=0.1)[0])
        status = visitor.status
        assert "not overwritten" in refusal(visitor.call("save"))
        assert (status.ready, "damaged" in status.lacks, commands, next_states) == (False, True, [], [])
        assert memory_file.read_bytes() == damaged

        memory_file.rename(memory_file.with_suffix(".damaged"))
        visitor.until(lambda status: status.ready and status.saved and not status.file_problem)
        assert_reaches(panda, visitor.solve(*target, panda.home).joints.position, *target)
        wait_for(lambda: next_states, "a next state")
        assert ArmMemory.load(memory_file).report.samples > 90
    assert "damaged" in node.output


def test_a_file_that_is_replaced_under_the_node_costs_no_accepted_change_even_after_a_kill(visitor, panda, memory_file):
    with serving(visitor, memory_file=memory_file) as node:
        visitor.unlearn(name="cup", sphere_centre=[0.5, 0.4, 0.1], sphere_radius=0.1)
        visitor.until(lambda status: status.saved)
        learned(panda, seed=1).save(memory_file, overwrite=True)
        theirs = memory_file.read_bytes()
        assert not visitor.until(lambda status: "arm.unsaved.npz" in status.file_problem).saved
        assert visitor.unlearn(name="vase", sphere_centre=[0.5, -0.4, 0.1], sphere_radius=0.1).accepted
        wait_for(lambda: len(ArmMemory.load(memory_file.with_name("arm.unsaved.npz")).unlearned) == 2, "the vase")
        assert visitor.solve([0.3, 0.0, 0.5]).success
        node.process.kill()
    with serving(visitor, memory_file=memory_file):
        assert "lacks 2 unlearned places" in refusal(visitor.solve([0.3, 0.0, 0.5]))
        assert memory_file.read_bytes() == theirs
        memory_file.rename(memory_file.with_name("theirs.npz"))
        visitor.until(lambda status: status.ready and status.saved)
        assert [visitor.solve([0.5, y, 0.1]).status for y in (0.4, -0.4)] == ["unlearned"] * 2


def test_the_file_of_another_arm_is_left_alone(visitor, memory_file):
    before = memory_file.read_bytes()
    with serving(visitor, memory_file=memory_file, joint_names=["shoulder", "elbow"]):
        assert all(name in visitor.status.file_problem for name in ("panda_joint1", "elbow"))
        assert visitor.unlearn(sphere_centre=[0.0, 0.0, 0.0], sphere_radius=0.1).accepted
    assert memory_file.read_bytes() == before
    assert len(ArmMemory.load(memory_file.with_name("arm.unsaved.npz")).unlearned) == 1


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (
            {"joint_names": list("abcdefghi"), "lower_limits": [0] * 7, "upper_limits": [1] * 7},
            "7 values; joint_names has 9",
        ),
        ({"max_joint_speed": "fast"}, "max_joint_speed is 'fast'; expected a number"),
    ],
)
@pytest.mark.usefixtures("visitor")
def test_a_bad_parameter_ends_the_node_with_one_line(parameters, words):
    with start_node(NODE, parameters) as node:
        assert node.process.wait(120) == 2
    assert words in node.output
    assert "Traceback" not in node.output


@pytest.mark.usefixtures("visitor")
def test_a_signal_during_start_up_leaves_the_file_as_it_was(memory_file):
    before = memory_file.read_bytes()
    with start_node(NODE, {"memory_file": memory_file}) as node:
        wait_for(lambda: len(family(node)) == 2, "the worker")
        assert node.stop(signal.SIGTERM) == 0
    assert (memory_file.read_bytes(), "Traceback" in node.output) == (before, False)
