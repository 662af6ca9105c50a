"""Feeding the node, and judging what it commands."""

import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

from epigrad_ros.simulation.controller import Controller
from support.arms import miss
from support.processes import wait_for
from support.ros.messages import joint_state, move_of, stamped_pose


def target_at(body, joints):
    (position,), (orientation,) = body.poses(np.array([joints]))
    return position, orientation


def assert_reaches(body, joints, position, orientation=None, within=1e-4):
    distance, angle = miss(body, joints, position, orientation)
    assert distance < within, distance
    assert angle < 10 * within, angle


def assert_accepted_by_a_controller(trajectory, names, start, speed, acceleration=5.0):
    """The controller's model takes the message, and its curve keeps the limits. A stamped one brings its own start."""
    move, controller = move_of(trajectory), Controller(names, np.array(start))
    assert trajectory.joint_names == list(names)
    first = move.joints[0] if trajectory.header.stamp.sec else start
    controller.accept(names, move.times, [move.joints, move.velocities], np.outer([1, 0], first), False)
    times = np.arange(0, move.times[-1] + 0.01, 0.002)
    curve = np.array([controller.at(time) for time in times])
    assert np.abs(np.diff(curve, axis=0)).max() / 0.002 <= speed * 1.001
    assert np.abs(np.diff(curve, 2, axis=0)).max() / 0.002**2 <= acceleration * 1.02


def dropped(status):
    return {count.reason: count.count for count in status.dropped}


def connect(client, qos=1000):
    """Send rubbish on both streams until the node counts it: best effort loses what comes before it has found us."""
    joints, poses = client.publisher("joint_states", JointState, qos), client.publisher("tool_pose", PoseStamped, qos)

    def counted():
        client.unlearn()  # brings a new status
        return np.array([dropped(client.status)[cause] for cause in ("malformed", "dropouts")])

    def both_counted():
        joints.publish(joint_state([0.0, 0.0], ["one"]))
        poses.publish(stamped_pose([np.nan] * 3))
        time.sleep(0.05)
        return (counted() > before).all()

    before = counted()
    wait_for(both_counted, "the streams to connect")
    return joints, poses


def send_sample(client, body, joints, stamp, pose=None):
    """One joint state and one pose with the same stamp."""
    client.publish("joint_states", joint_state(joints, body.joint_names, stamp))
    client.publish("tool_pose", stamped_pose(*(pose or target_at(body, joints)), stamp=stamp))
    time.sleep(0.001)


def refusal(answer):
    assert not getattr(answer, "success", False), answer
    assert not getattr(answer, "accepted", False), answer
    return answer.message


def heard(answer):
    """The `answer`, unless it says that the node has yet to find the subscriber of its commands."""
    return None if "nothing subscribes" in answer.message else answer
