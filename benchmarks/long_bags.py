"""Long bags of a simulated arm, written quickly."""

import struct
from pathlib import Path

import numpy as np
from support.arms import NOISE
from support.streams import EPOCH, wander

from epigrad_ros.simulation import SimulatedArm


def write_bag(path: Path, arm: SimulatedArm, minutes: int, storage: str, lag: float, rate: int = 500) -> Path:
    """Joint states and noisy poses, both at `rate`. To spare the simulator, a minute's movement runs to and fro."""
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store, rng, count = get_typestore(Stores.ROS2_JAZZY), np.random.default_rng(0), len(arm.joint_names)
    stamp = store.types["builtin_interfaces/msg/Time"](0, 0)
    header = store.types["std_msgs/msg/Header"](stamp, "")
    state = store.types["sensor_msgs/msg/JointState"](header, arm.joint_names, np.ones(count), *np.zeros((2, count)))
    # Only the stamp and the numbers change, so they are written into one serialised message of each kind.
    joint_bytes = bytearray(store.serialize_cdr(state, state.__msgtype__))
    pose_bytes = bytearray(store.serialize_cdr(header, header.__msgtype__)).ljust(20 + 56, b"\0")
    first = joint_bytes.index(np.ones(count).tobytes())
    times = np.arange(120 * rate) / rate
    joints = wander(arm, 30 * (1 - np.cos(np.pi * times / 60)), speed=2)
    truth = np.hstack(arm.poses(joints))
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as writer:
        joint_topic = writer.add_connection("/joint_states", state.__msgtype__, typestore=store)
        pose_topic = writer.add_connection("/tool_pose", "geometry_msgs/msg/PoseStamped", typestore=store)
        for row in range(60 * minutes * rate):
            place, now = row % len(times), int(EPOCH) * 10**9 + row * 10**9 // rate
            if not place:
                poses = truth + rng.normal(0, [NOISE[0]] * 3 + [NOISE[1] / 2] * 4, truth.shape)
            struct.pack_into("<iI", joint_bytes, 4, *divmod(now, 10**9))
            struct.pack_into("<iI", pose_bytes, 4, *divmod(now + round(lag * 1e9), 10**9))
            joint_bytes[first : first + 8 * count], pose_bytes[20:] = joints[place].tobytes(), poses[place].tobytes()
            writer.write(joint_topic, now, bytes(joint_bytes))
            writer.write(pose_topic, now + 1000, bytes(pose_bytes))
    return path
