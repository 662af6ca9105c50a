"""Commands to the arm: `~/joint_trajectory`, and the following of `~/target` and `~/target_point`."""

import time
from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.arm import JointKind, Status
from epigrad_ros.arm.ik.following import Follower, Move
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert
from epigrad_ros.ros.runtime.threads import CallbackThread, cause_of

NEWEST_ONLY_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
REPORT_PERIOD = 1.0  # seconds between acknowledgements of a stream of targets
_FOLLOWING_NEAREST = "following the nearest pose: the target is out of reach"
_MAY_BE_LEFT_OUT = (JointKind.FIXED, JointKind.IDLE, JointKind.MIMIC)


class Commands:
    def __init__(self, node: Node, state: NodeState, thread: CallbackThread) -> None:
        self._node, self._state = node, state
        self._follower: Follower | None = None
        self._following, self._reported_at = "", -REPORT_PERIOD  # what was last said of it, while it goes on
        self.publisher = node.create_publisher(JointTrajectory, "~/joint_trajectory", 10)
        thread.subscribe(PoseStamped, "~/target", self._on_pose, NEWEST_ONLY_QOS)
        thread.subscribe(PointStamped, "~/target_point", self._on_point, NEWEST_ONLY_QOS)

    def trajectory(self, move: Move, names: Sequence[str]) -> JointTrajectory:
        """`move` of the joints `names`, as a message for the controller."""
        commanded, arm = self._state.settings.command_joints, self._state.known.arm
        if commanded and arm and arm.ready:
            for joint in arm.report.joints:
                if joint.name not in commanded and joint.kind not in _MAY_BE_LEFT_OUT:
                    raise EpigradError(f"parameter command_joints leaves out '{joint.name}', which moves the tool")
        return convert.trajectory_of(move, names, commanded)

    def _on_pose(self, target: Any) -> None:
        self._follow(target.header.frame_id, convert.xyz(target.pose.position), convert.xyzw(target.pose.orientation))

    def _on_point(self, target: Any) -> None:
        self._follow(target.header.frame_id, convert.xyz(target.point), None)

    def _follow(self, frame: str, position: Any, orientation: Any) -> None:
        state, known, now = self._state, self._state.known, time.monotonic()
        try:
            state.check_unblocked()
            arm = known.require_arm()
            task = {**state.settings.following, "frame": known.frame_named(frame)}
            if self._follower is None or self._follower.arm is not arm:
                self._follower = Follower(arm)
            joints = state.current_joints(arm.joint_names)
            move = self._follower.command(position, orientation, joints, now, state.settings.max_joint_speed, **task)
            self.publisher.publish(self.trajectory(move, arm.joint_names))
        except Exception as error:
            self._report(False, f"no command: {cause_of(self._node, error)}", now)
        else:
            message = _FOLLOWING_NEAREST if self._follower.status is Status.NEAREST else "following the target"
            if message != self._following:
                self._report(True, message, now)

    def _report(self, following: bool, message: str, now: float) -> None:
        has_worsened = self._following and (not following or message == _FOLLOWING_NEAREST)
        if now - self._reported_at >= REPORT_PERIOD or has_worsened:
            self._following, self._reported_at = message * following, now
            self._state.acknowledge("follow", "", following, message)
