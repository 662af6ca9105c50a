import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from epigrad_ros.msg import Surprise
from geometry_msgs.msg import PointStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from scipy.spatial.transform import Rotation
from support import trust
from support.arms import miss
from support.processes import wait_for
from support.ros.checks import assert_reaches, connect, dropped, refusal, send_sample, target_at
from support.ros.client import family, serving
from support.ros.driver import sweep
from support.ros.messages import joint_state, stamped_pose

from epigrad_ros import ArmMemory
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.urdf import Segment, serial_urdf

BEST_EFFORT = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)


def teach(client, body, joints, first_stamp=1.0, poses=None):
    connect(client)
    for row, each in enumerate(joints):
        send_sample(client, body, each, first_stamp + 0.1 * row, poses and (poses[0][row], poses[1][row]))


def test_without_parameters_it_learns_from_untidy_streams(visitor, panda):
    """Best-effort publishers, the joints split, reordered and among a gripper's, and a tracker far away and turned."""
    names, path = panda.joint_names, sweep(panda, pace=2.0)
    turn, shift = Rotation.from_euler("z", 90, degrees=True), np.array([4.0, -7.0, 1.0])

    def seen(joints):
        position, orientation = target_at(panda, joints)
        return turn.apply(position) + shift, (turn * Rotation.from_quat(orientation)).as_quat()

    with serving(visitor):
        answer = visitor.solve(*seen(panda.home))
        assert answer.status == answer.NOT_READY
        assert "no joint state" in answer.message
        joints, poses = connect(visitor, BEST_EFFORT)
        for tick in range(4000):
            stamp = 100 + tick / 500
            first = slice(2, None, -1) if tick > 100 else slice(3)  # the order changes on the way
            joints.publish(joint_state(path(stamp)[first], names[first], stamp))
            joints.publish(joint_state([*path(stamp + 5e-4)[3:], 0.02], [*names[3:], "finger"], stamp + 5e-4))
            if tick % 17 == 0:
                poses.publish(stamped_pose(*seen(path(stamp + 1.3e-3)), "tracker", stamp + 1.3e-3))
                joints.publish(joint_state([tick * 1e-5], ["gripper"], stamp))
                joints.publish(joint_state([], names, stamp))
                time.sleep(0.01)
        status = visitor.until(lambda status: status.ready and status.samples > 150)
        assert (sorted(status.joint_names), status.header.frame_id) == (sorted(names), "tracker")
        before = dropped(status)["malformed"]
        for message in [joint_state([], names, stamp)] * 20 + [joint_state([0.0, 0.0], ["one"])]:
            joints.publish(message)
        visitor.until(lambda status: dropped(status)["malformed"] > before)
        visitor.unlearn()  # brings a new status
        assert dropped(visitor.status)["malformed"] == before + 1  # none of the messages without positions
        answer = visitor.solve(*seen(panda.home + 0.2), joint_state(panda.home, names))
        assert answer.success, answer.message
        solved = [answer.joints.position[answer.joints.name.index(name)] for name in names]
        assert_reaches(panda, solved, *target_at(panda, panda.home + 0.2))


def test_a_memory_of_points_refuses_an_orientation(visitor, panda):
    lower, upper = panda.limits.T.tolist()
    parameters = {"joint_names": panda.joint_names, "lower_limits": lower, "upper_limits": upper}
    with serving(visitor, estimate_lag=False, **parameters) as node:
        assert visitor.call("suggest", count=3).success
        family(node)[1].kill()  # the worker is replaced
        for row, joints in enumerate(panda.random_joints(150, np.random.default_rng(0))):
            pose = stamped_pose(*target_at(panda, joints), stamp=1.0 + row)
            visitor.publish("joint_states", joint_state(joints, panda.joint_names, 1.0 + row))
            visitor.publish("tool_point", PointStamped(header=pose.header, point=pose.pose.position))
            time.sleep(0.005)
        assert not visitor.until(lambda status: status.ready).has_orientation
        position, orientation = target_at(panda, panda.home + 0.2)
        assert "position" in refusal(visitor.solve(position, orientation, panda.home))
        assert_reaches(panda, visitor.solve(position, None, panda.home).joints.position, position)
        assert "memory_file" in refusal(visitor.call("save"))


def test_continuous_mimicking_and_still_joints_keep_their_relations(visitor, tmp_path):
    kinds = ["continuous", *["revolute"] * 5]
    axes = [(0, 0, 1), (0, 1, 0), (0, 1, 0), (1, 0, 0), (0, 1, 0), (1, 0, 0)]
    segments = [Segment(f"j{i}", axis, (0.1, 0.0, 0.15), 2.0, kind=kinds[i]) for i, axis in enumerate(axes)]
    (tmp_path / "arm.urdf").write_text(serial_urdf(segments))
    with SimulatedArm(tmp_path / "arm.urdf") as body, serving(visitor, estimate_lag=False):
        joints = np.random.default_rng(0).uniform(-1.5, 1.5, (300, 6))
        joints[:, 0], joints[:, 2], joints[:, 3] = (
            (0.3 * np.arange(300)) % (2 * np.pi) - np.pi,
            -0.5 * joints[:, 1],
            0.4,
        )
        teach(visitor, body, joints)
        visitor.until(lambda status: status.ready and status.samples > 200)
        goal = np.array([7.1, 0.6, -0.3, 0.4, 0.5, 0.2])
        answer = visitor.solve(*target_at(body, goal), [7.0, 0.5, -0.25, 0.4, 0.4, 0.1])
        assert answer.success, answer.message
        assert np.allclose(answer.joints.position, goal, atol=1e-3)
        position, orientation = target_at(body, goal)
        turned = (Rotation.from_euler("z", 0.5) * Rotation.from_quat(orientation)).as_quat()
        assert visitor.solve(position, turned, goal).status == answer.POSITION_ONLY


@pytest.mark.parametrize("ordered", [False, True])
def test_jogs_give_no_answer_until_every_joint_has_moved_and_their_order_is_known(visitor, panda, ordered):
    arm, rng = trust.Arm.of("panda"), np.random.default_rng(0)
    joints = trust.jogs(arm, rng)
    positions, orientations, _ = trust.record(arm, joints, "none", rng)
    with serving(visitor, estimate_lag=False, **{"joint_order": panda.joint_names} if ordered else {}):
        teach(visitor, panda, joints[:80], 1.0, (positions, orientations))
        assert not visitor.until(lambda status: panda.joint_names[-1] in status.lacks).ready
        teach(visitor, panda, joints[80:], 9.0, (positions[80:], orientations[80:]))
        goal = joints[0] + 0.1
        target = target_at(panda, goal)
        if ordered:
            wait_for(lambda: visitor.solve(*target, goal).success, "the fit of all the jogs")
            answer = visitor.solve(*target, goal)
            distance, angle = miss(panda, answer.joints.position, *target)
            assert (answer.success, distance < answer.uncertainty < 0.01) == (True, True)
            assert angle < answer.orientation_uncertainty < 0.03
        else:
            visitor.until(lambda status: "state their order" in status.lacks)
            assert "together" in refusal(visitor.solve(*target, goal))


def test_joints_in_degrees_are_learned_or_named_as_the_cause(visitor, panda):
    joints = panda.random_joints(150, np.random.default_rng(0))
    with serving(visitor, estimate_lag=False):
        teach(visitor, panda, np.degrees(joints), poses=panda.poses(joints))
        assert not visitor.until(lambda status: "degrees" in status.lacks).ready


def test_a_tracker_that_drops_out_is_counted_and_not_learned(served, panda):
    connect(served)
    before, path = served.status, sweep(panda)
    position, orientation = target_at(panda, path(10.0))
    bad = [([np.nan] * 3, orientation)] * 10 + [([0, 0, 0], [0, 0, 0, 0])] * 10 + [(position, orientation)] * 30
    for row, pose in enumerate([(position, orientation), *bad]):
        send_sample(served, panda, path(10 + 0.03 * row), 1000 + 0.03 * row, pose)
    status = served.until(lambda status: dropped(status)["frozen"] >= 25)
    assert dropped(status)["dropouts"] - dropped(before)["dropouts"] >= 20
    assert status.samples <= before.samples + 1


def test_ten_minutes_of_standing_still_do_not_swamp_the_memory(served, panda):
    connect(served)
    before, rng = served.status.samples, np.random.default_rng(0)
    surprises = served.listen("epigrad/surprise", Surprise)
    for stamp in 2000 + 0.5 * np.arange(1200):
        position, orientation = target_at(panda, panda.home)
        send_sample(served, panda, panda.home, stamp, (position + rng.normal(0, 1e-8, 3), orientation))
    wait_for(lambda: surprises and surprises[-1].header.stamp.sec >= 2590, "the last samples")
    served.unlearn()  # brings a new status
    assert served.status.samples <= before + 20


def test_a_lone_bad_sample_is_surprising_and_not_learned(served, panda):
    joints = panda.random_joints(30, np.random.default_rng(7))
    positions, orientations = panda.poses(joints)
    positions[10, 0] += 0.05
    surprises = served.listen("epigrad/surprise", Surprise)
    teach(served, panda, joints, 3000.0, (positions, orientations))
    wait_for(lambda: sum(each.header.stamp.sec >= 3000 for each in surprises) >= 29, "the scores of these samples")
    (suspect,) = [each for each in surprises if each.verdict == Surprise.SUSPECT]
    assert (suspect.header.stamp.sec, suspect.surprise > 100) == (3001, True)
    assert served.until(lambda status: status.suspects).changes == 0


def test_samples_are_only_scored_while_learn_is_false(served, panda):
    def set_learn(value):
        parameters = [Parameter("learn", value=value).to_parameter_msg()]
        return served.call("set_parameters", kind=SetParameters, parameters=parameters).results[0]

    assert "true or false" in set_learn(3).reason
    assert set_learn(False).successful
    served.unlearn()
    before, surprises = served.status.samples, served.listen("epigrad/surprise", Surprise)
    teach(served, panda, panda.random_joints(20, np.random.default_rng(8)), 4000.0)
    wait_for(lambda: [each.verdict for each in surprises].count(Surprise.SCORED) >= 19, "the scores")
    served.unlearn()
    assert served.status.samples == before
    assert set_learn(True).successful


def test_zero_stamps_and_a_jump_back_in_time_each_get_one_log_line(visitor, panda, memory_file):
    joints = panda.random_joints(90, np.random.default_rng(9))
    with serving(visitor, memory_file=memory_file, estimate_lag=False) as node:
        connect(visitor)
        for each in joints[:30]:
            send_sample(visitor, panda, each, 0.0)
        assert visitor.until(lambda status: dropped(status)["unstamped"] >= 55).samples == 300
        teach(visitor, panda, joints[30:60], 500.0)
        teach(visitor, panda, joints[60:], 500.0)
        status = visitor.until(lambda status: status.samples >= 355)
        assert (status.suspects, dropped(status)["time_jumps"]) == (0, 1)
    assert (node.output.count("are zero"), node.output.count("jumped back")) == (1, 1)


def test_a_longer_tool_is_reported_and_adapted_to(visitor, panda, tmp_path):
    rng, noise = np.random.default_rng(3), 5e-4
    joints = panda.random_joints(550, rng)
    positions, orientations = panda.measure(joints, rng, noise, 4 * noise)
    arm = ArmMemory(panda.joint_names, panda.limits, frame="world")
    arm.learn(joints[:500], positions[:500], orientations[:500])
    arm.save(tmp_path / "arm.npz")
    positions += Rotation.from_quat(orientations).apply([0, 0, 0.005])
    with serving(visitor, memory_file=tmp_path / "arm.npz", estimate_lag=False):
        diagnostics = visitor.listen("/diagnostics", DiagnosticArray)
        teach(visitor, panda, joints[500:520], 10.0, (positions[500:], orientations[500:]))
        entries = lambda: [entry for array in diagnostics for entry in array.status]  # noqa: E731
        report = wait_for(lambda: [entry for entry in entries() if "changed" in entry.message], "the change")[0]
        assert report.level != DiagnosticStatus.OK
        teach(visitor, panda, joints[520:], 12.0, (positions[520:], orientations[520:]))
        status = visitor.until(lambda status: status.ready and status.changes == 1 and status.samples > 30)
        assert status.earlier_samples >= 500
        assert "adapt" in [each.action for each in status.acknowledgements]
        position, orientation = target_at(panda, panda.home)
        answer = visitor.solve(position + Rotation.from_quat(orientation).apply([0, 0, 0.005]), orientation, panda.home)
        assert_reaches(panda, answer.joints.position, position, within=1e-3)
        assert answer.success
