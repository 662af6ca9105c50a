"""`/tf` and `/tf_static` in, and the predicted tool and the learned base out."""

import contextlib
import functools
import struct
import time
from typing import Any

from geometry_msgs.msg import Transform, TransformStamped, Vector3
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from epigrad_ros.arm.frames.learned import BASE
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.cdr import TF_MESSAGE, Decoder
from epigrad_ros.live.settings import PREDICTED_TOOL
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert
from epigrad_ros.ros.interfaces.learning import Learning
from epigrad_ros.ros.runtime.threads import CallbackThread

MOVING_QOS = QoSProfile(depth=2000, reliability=ReliabilityPolicy.BEST_EFFORT)
STATIC_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PERIOD = 0.05  # seconds


class Tf:
    def __init__(self, node: Node, state: NodeState, learning: Learning, thread: CallbackThread) -> None:
        self._node, self._state, self._decoder = node, state, Decoder(TF_MESSAGE)
        self._publisher: Any = None  # made when it is first needed, so that the node is no source of tf before
        thread.subscribe(TFMessage, "/tf", functools.partial(self._hear, False), MOVING_QOS, raw=True, drain=True)
        thread.subscribe(TFMessage, "/tf_static", functools.partial(self._hear, True), STATIC_QOS, raw=True)
        for callback in (learning.hear_tf, self._broadcast):
            node.create_timer(PERIOD, callback, thread)

    def _hear(self, is_static: bool, data: bytes) -> None:
        with contextlib.suppress(struct.error):
            received = time.monotonic()
            for stamp, parent, (child,), pose in self._decoder(data):
                self._state.transforms.add(parent, child, stamp, pose, received, is_static)

    def _broadcast(self) -> None:
        state, known = self._state, self._state.known
        if not state.settings.broadcast_tf or state.lacks or (arm := known.arm) is None or not known.answer_frame:
            return
        poses: dict[str, tuple[Array, Array | None]] = {}
        if base := arm.frames.get(BASE):
            poses[BASE] = base.position, base.orientation
        with contextlib.suppress(EpigradError):  # the joints are stale
            tool = arm.predict(state.current_joints(arm.joint_names))
            poses[PREDICTED_TOOL] = tool.position, tool.orientation
        message, now = TFMessage(), self._node.get_clock().now().to_msg()
        for name, pose in poses.items():
            place = convert.pose_of(*pose)
            shift = Vector3(x=place.position.x, y=place.position.y, z=place.position.z)
            each = TransformStamped(transform=Transform(translation=shift, rotation=place.orientation))
            each.header.stamp, each.header.frame_id = now, known.answer_frame
            each.child_frame_id = f"{self._node.get_namespace()}/{name}".lstrip("/")
            message.transforms.append(each)
        self._publisher = self._publisher or self._node.create_publisher(TFMessage, "/tf", 100)
        self._publisher.publish(message)
