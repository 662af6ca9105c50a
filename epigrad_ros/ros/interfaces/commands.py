"""Commands to the arm: `~/joint_trajectory`, `~/stop`, `~/resume`, and following `~/target` and `~/target_point`."""

import threading
import time
from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.arm import JointKind, Status
from epigrad_ros.arm.moves.move import Move
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.commander import Commander
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert
from epigrad_ros.ros.runtime.threads import STOP_POLL_PERIOD, CallbackThread, call_logging_errors, cause_of

WATCH_PERIOD = 0.005  # seconds between looks at whether a move under way is still allowed
NEWEST_ONLY_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
REPORT_PERIOD = 1.0  # seconds between acknowledgements of a stream of targets
_FOLLOWING_NEAREST = "following the nearest pose: the target is out of reach"
_MAY_BE_LEFT_OUT = (JointKind.FIXED, JointKind.IDLE, JointKind.MIMIC)


class Commands:
    def __init__(self, node: Node, state: NodeState, quick: CallbackThread, urgent: CallbackThread) -> None:
        self._node, self._state = node, state
        self._following, self._reported_at = "", -REPORT_PERIOD  # what was last said of it, while it goes on
        self._publisher = node.create_publisher(JointTrajectory, "~/joint_trajectory", 10)
        self.commander = Commander(state, self._send, self._ros_time)
        quick.subscribe(PoseStamped, "~/target", self._on_pose, NEWEST_ONLY_QOS)
        quick.subscribe(PointStamped, "~/target_point", self._on_point, NEWEST_ONLY_QOS)
        urgent.serve(Trigger, "~/stop", self._on_stop)
        urgent.serve(Trigger, "~/resume", self._on_resume)

    def trajectory(self, move: Move, names: Sequence[str]) -> JointTrajectory:
        """A `move` from rest as a message that may be sent at any time. It leaves out the start."""
        return self._message(Move(move.joints[1:], move.velocities[1:], move.times[1:]), names, None)

    def check_heard(self) -> None:
        if not self._publisher.get_subscription_count():
            raise EpigradError(
                f"nothing subscribes to {self._publisher.topic_name}; remap it to the topic of an active controller"
            )

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if self.commander.is_busy.wait(STOP_POLL_PERIOD):
                call_logging_errors(self._node, self.commander.watch)
                time.sleep(WATCH_PERIOD)

    def _ros_time(self) -> float:
        return self._node.get_clock().now().nanoseconds * 1e-9

    def _send(self, move: Move, names: Sequence[str], stamp: float | None) -> None:
        self._publisher.publish(self._message(move, names, stamp))

    def _message(self, move: Move, names: Sequence[str], stamp: float | None) -> JointTrajectory:
        commanded, arm = self._state.settings.command_joints, self._state.known.arm
        if commanded and arm and arm.ready:
            for joint in arm.report.joints:
                if joint.name not in commanded and joint.kind not in _MAY_BE_LEFT_OUT:
                    raise EpigradError(f"parameter command_joints leaves out '{joint.name}', which moves the tool")
        own = convert.columns_of("the trajectory", names, commanded or names)
        return convert.trajectory_of(
            commanded or names, move.times, move.joints[:, own], move.velocities[:, own], stamp
        )

    def _on_stop(self, _: Any, response: Any) -> None:
        self.commander.stop()
        response.success, response.message = True, "stopped; nothing is commanded until ~/resume is called"
        self._state.acknowledge("stop", "", True, response.message)

    def _on_resume(self, _: Any, response: Any) -> None:
        self.commander.resume()
        response.success, response.message = True, "commands are sent again"
        self._state.acknowledge("resume", "", True, response.message)

    def _on_pose(self, target: Any) -> None:
        self._follow(target.header, convert.xyz(target.pose.position), convert.xyzw(target.pose.orientation))

    def _on_point(self, target: Any) -> None:
        self._follow(target.header, convert.xyz(target.point), None)

    def _follow(self, header: Any, position: Any, orientation: Any) -> None:
        state, now, stamp = self._state, time.monotonic(), convert.seconds(header.stamp)
        try:
            self.commander.check_allowed()
            age = self._ros_time() - stamp
            if stamp and age > state.settings.target_timeout:
                raise EpigradError(
                    f"the target is stale: {age:.1f} s old; target_timeout is {state.settings.target_timeout}"
                )
            self.check_heard()
            task = {**state.settings.following, "frame": state.frame_named(header.frame_id, stamp)}
            status = self.commander.follow(position, orientation, task)
        except Exception as error:
            self._report(False, f"no command: {cause_of(self._node, error)}", now)
        else:
            message = _FOLLOWING_NEAREST if status is Status.NEAREST else "following the target"
            if message != self._following:
                self._report(True, message, now)

    def _report(self, following: bool, message: str, now: float) -> None:
        has_worsened = self._following and (not following or message == _FOLLOWING_NEAREST)
        if now - self._reported_at >= REPORT_PERIOD or has_worsened:
            self._following, self._reported_at = message * following, now
            self._state.acknowledge("follow", "", following, message)
