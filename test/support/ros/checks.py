"""Feeding the node, and judging what it commands."""

import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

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


def assert_accepted_by_a_controller(trajectory, names, start, speed):
    """What joint_trajectory_controller checks of a message, and the speed limit."""
    move = move_of(trajectory)
    assert trajectory.joint_names == list(names)
    assert (trajectory.header.stamp.sec, trajectory.header.stamp.nanosec) == (0, 0)
    assert move.joints.shape == (len(move.times), len(names))
    assert not any(point.velocities or point.accelerations or point.effort for point in trajectory.points)
    steps = np.diff(move.times, prepend=0)
    assert steps.min() > 0
    assert (np.abs(np.diff(move.joints, axis=0, prepend=[start])).max(axis=1) / steps).max() <= speed * 1.0001


def dropped(status):
    return {count.reason: count.count for count in status.dropped}


def connect(client, qos=1000):
    """Send rubbish on both streams until the node counts it: best effort loses what comes before it has found us."""
    joints, poses = client.publisher("joint_states", JointState, qos), client.publisher("tool_pose", PoseStamped, qos)

    def counted():
        client.unlearn()  # brings a new status
        return np.array([dropped(client.status)[cause] for cause in ("malformed", "dropouts")])

    def heard():
        joints.publish(joint_state([0.0, 0.0], ["one"]))
        poses.publish(stamped_pose([np.nan] * 3))
        time.sleep(0.05)
        return (counted() > before).all()

    before = counted()
    wait_for(heard, "the streams to connect")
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
