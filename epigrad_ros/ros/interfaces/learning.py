"""Samples in, `~/surprise` out. The callbacks only hand messages to the pairer; another thread learns from them."""

import threading
import time
from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from epigrad_ros.arm import Samples
from epigrad_ros.live.learning import observe, take_from_tf
from epigrad_ros.live.state import Knowledge, NodeState
from epigrad_ros.msg import Surprise
from epigrad_ros.ros import convert
from epigrad_ros.ros.runtime.threads import CallbackThread, call_logging_errors, cause_of

STREAM_QOS = QoSProfile(depth=2000, reliability=ReliabilityPolicy.BEST_EFFORT)  # matches every kind of publisher
PERIOD = 0.1  # seconds between batches


class Learning:
    def __init__(self, node: Node, state: NodeState, thread: CallbackThread) -> None:
        self._node, self._state = node, state
        self._lock = threading.Lock()
        self._newest: tuple[float, float] | None = None  # the last pose's stamp, and when it came
        self._surprise = node.create_publisher(Surprise, "~/surprise", 1000)
        thread.subscribe(JointState, "joint_states", self._on_joints, STREAM_QOS, drain=True)
        thread.subscribe(PoseStamped, "tool_pose", self._on_pose, STREAM_QOS, drain=True)
        thread.subscribe(PointStamped, "tool_point", self._on_point, STREAM_QOS, drain=True)

    def _on_joints(self, joint_state: Any) -> None:
        stamp = convert.seconds(joint_state.header.stamp)
        self._state.known.pairer.add_joints(stamp, joint_state.name, joint_state.position, time.monotonic())

    def _on_pose(self, message: Any) -> None:
        self._add_pose(message.header, convert.xyz(message.pose.position), convert.xyzw(message.pose.orientation))

    def _on_point(self, message: Any) -> None:
        self._add_pose(message.header, convert.xyz(message.point), None)

    def _add_pose(self, header: Any, position: Any, orientation: Any) -> None:
        stamp, now = convert.seconds(header.stamp), time.monotonic()
        if stamp:
            self._newest = stamp, now
        self._state.known.pairer.add_pose(stamp, position, orientation, now, header.frame_id)

    def hear_tf(self) -> None:
        """Call this often, and not from the thread that fits: tf keeps only some seconds."""
        if self._state.settings.tool_frame and (stamps := take_from_tf(self._state, self._state.known)):
            self._newest = stamps[-1], time.monotonic()

    def now(self) -> float:
        """The present on the clock that stamps the poses, which need not be this machine's."""
        if self._newest is None:
            return self._node.get_clock().now().nanoseconds * 1e-9
        stamp, received = self._newest
        return stamp + time.monotonic() - received

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(PERIOD):
            call_logging_errors(self._node, self.catch_up)

    def catch_up(self) -> None:
        """Learn the samples that have come so far."""
        with self._lock:
            known = self._state.known
            samples = known.pairer.take(time.monotonic())
            if samples is None:
                return
            try:
                self._learn(known, samples)
                known.stream_problem = ""
            except Exception as error:
                known.stream_problem = f"samples are refused: {cause_of(self._node, error)}"
                known.refused_samples += len(samples)

    def _learn(self, known: Knowledge, samples: Samples) -> None:
        surprises, verdicts = observe(self._state, known, samples)
        if self._surprise.get_subscription_count():
            message = Surprise()
            message.header.frame_id = known.frame
            for stamp, surprise, verdict in zip(samples.times.tolist(), surprises.tolist(), verdicts, strict=True):
                message.header.stamp, message.surprise, message.verdict = convert.stamp_of(stamp), surprise, verdict
                self._surprise.publish(message)
