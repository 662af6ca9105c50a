"""The action `~/move_to`. Each goal has a thread of its own, so that no callback waits for the arm."""

import contextlib
import threading
from typing import Any

from geometry_msgs.msg import Pose
from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from rclpy.task import Future

from epigrad_ros.action import MoveTo
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.moving import Goal, Outcome, move_to
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert
from epigrad_ros.ros.interfaces.commands import Commands
from epigrad_ros.ros.runtime.threads import CallbackThread, cause_of


class Moving:
    def __init__(self, node: Node, state: NodeState, commands: Commands, thread: CallbackThread) -> None:
        self._node, self._state, self._commands = node, state, commands
        self._newest: Any = None
        self._turn = threading.Lock()
        self._server = ActionServer(
            node,
            MoveTo,
            "~/move_to",
            self._execute,
            callback_group=thread,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    async def _execute(self, handle: Any) -> Any:
        done: Any = Future()
        self._newest = handle
        threading.Thread(target=lambda: done.set_result(self._outcome(handle)), daemon=True).start()
        while not done.done():
            await done
        outcome, result = done.result(), MoveTo.Result()
        result.success, result.status, result.message = outcome.success, outcome.status, outcome.message
        with contextlib.suppress(EpigradError):
            names = self._state.known.require_arm().joint_names
            result.joints.position, result.joints.name = self._state.current_joints(names).tolist(), list(names)
        (handle.succeed if outcome.success else handle.canceled if handle.is_cancel_requested else handle.abort)()
        return result

    def _outcome(self, handle: Any) -> Outcome:
        def cancelled() -> str:
            if handle.is_cancel_requested:
                return "the goal was cancelled"
            return "" if handle is self._newest else "a newer goal has taken its place"

        def report(progress: float, remaining: float, distance: float) -> None:
            handle.publish_feedback(MoveTo.Feedback(progress=progress, remaining=remaining, distance=distance))

        with self._turn:
            try:
                self._commands.check_heard()
                return move_to(self._state, self._commands.commander, self._goal(handle.request), cancelled, report)
            except Exception as error:
                return Outcome(False, "refused", cause_of(self._node, error))

    def _goal(self, request: Any) -> Goal:
        known, pose, header = self._state.known, request.target.pose, request.target.header
        joints = convert.joints_of("goal", request.goal, known.arm.joint_names) if known.arm else None
        if known.arm and joints is None and pose == Pose():
            raise EpigradError("the goal has neither joints nor a target")
        task = convert.task_of(request.task, self._state.frame_named(header.frame_id, convert.seconds(header.stamp)))
        return Goal(joints, *convert.target_of(request), task, request.speed)
