"""Write ROS 2 bags with rosbags, whose serialiser knows nothing of ours."""

import functools

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from support.streams import EPOCH

STORAGES = {"mcap": StoragePlugin.MCAP, "sqlite": StoragePlugin.SQLITE3}


@functools.cache
def typestore():
    return get_typestore(Stores.ROS2_JAZZY)


def make(kind, *fields):
    package, name = kind.split("/")
    return typestore().types[f"{package}/msg/{name}"](*fields)


def header(stamp, frame=""):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9)), frame)


def joint_state(stamp, names, positions):
    positions = np.array(positions, float)
    return make("sensor_msgs/JointState", header(stamp), list(names), positions, 0 * positions, 0 * positions)


def pose(stamp, position, orientation, frame="tracker"):
    point = make("geometry_msgs/Point", *position)
    if orientation is None:
        return make("geometry_msgs/PointStamped", header(stamp, frame), point)
    content = make("geometry_msgs/Pose", point, make("geometry_msgs/Quaternion", *orientation))
    return make("geometry_msgs/PoseStamped", header(stamp, frame), content)


def transform(stamp, parent, child, position, orientation):
    parts = make("geometry_msgs/Vector3", *position), make("geometry_msgs/Quaternion", *orientation)
    return make("geometry_msgs/TransformStamped", header(stamp, parent), child, make("geometry_msgs/Transform", *parts))


def tf(*transforms):
    return make("tf2_msgs/TFMessage", list(transforms))


def on_topics(sent, pose_topic="/tool_pose", frame="tracker"):
    """The messages of `support.streams` as `(arrival, topic, message)`."""
    return [
        (arrival, "/joint_states", joint_state(*rest))
        if kind == "joints"
        else (arrival, pose_topic, pose(*rest, frame))
        for arrival, kind, *rest in sent
    ]


def write_bag(path, entries, storage="mcap", compression=None):
    """Write `(arrival, topic, message)`, in the order of arrival."""
    writer, connections = Writer(path, version=8, storage_plugin=STORAGES[storage]), {}
    if compression:
        writer.set_compression(*compression)
    with writer:
        for arrival, topic, message in sorted(entries, key=lambda entry: entry[0]):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore())
            writer.write(connections[topic], round((EPOCH + arrival) * 1e9), typestore().serialize_cdr(message, kind))
    return path
