"""The actions `~/move_to` and `~/calibrate`. A goal has its own thread, so that no callback waits for the arm."""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Pose
from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from rclpy.task import Future

from epigrad_ros.action import Calibrate, MoveTo
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.calibrating import Progress, calibrate
from epigrad_ros.live.moving import Goal, Outcome, move_to
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert
from epigrad_ros.ros.interfaces.commands import Commands
from epigrad_ros.ros.runtime.threads import CallbackThread, cause_of

Work = Callable[[Any, Any, Callable[[], str]], Outcome]  # from a goal's handle, its result, and a cause to give up


class Moving:
    def __init__(self, node: Node, state: NodeState, commands: Commands, thread: CallbackThread) -> None:
        self._node, self._state, self._commands = node, state, commands
        self._newest: Any = None
        self._turn = threading.Lock()
        self._servers = [
            ActionServer(
                node,
                kind,
                name,
                functools.partial(self._execute, kind, work),
                callback_group=thread,
                cancel_callback=lambda _: CancelResponse.ACCEPT,
            )
            for kind, name, work in ((MoveTo, "~/move_to", self._move), (Calibrate, "~/calibrate", self._calibrate))
        ]

    async def _execute(self, kind: Any, work: Work, handle: Any) -> Any:
        done: Any = Future()
        self._newest, result = handle, kind.Result()
        threading.Thread(target=lambda: done.set_result(self._outcome(work, handle, result)), daemon=True).start()
        while not done.done():
            await done
        outcome = done.result()
        result.success, result.status, result.message = outcome.success, outcome.status, outcome.message
        (handle.succeed if outcome.success else handle.canceled if handle.is_cancel_requested else handle.abort)()
        return result

    def _outcome(self, work: Work, handle: Any, result: Any) -> Outcome:
        def cancelled() -> str:
            if handle.is_cancel_requested:
                return "the goal was cancelled"
            return "" if handle is self._newest else "a newer goal has taken its place"

        with self._turn:
            try:
                self._commands.check_heard()
                return work(handle, result, cancelled)
            except Exception as error:
                return Outcome(False, "refused", cause_of(self._node, error))

    def _calibrate(self, handle: Any, result: Any, cancelled: Callable[[], str]) -> Outcome:
        def report(progress: Progress) -> None:
            told.poses, told.unseen, told.error = progress.poses, progress.unseen, progress.error
            handle.publish_feedback(Calibrate.Feedback(progress=told))

        goal, told = handle.request, result.progress
        told.error = Progress().error
        commander = self._commands.commander
        return calibrate(self._state, commander, goal.accuracy, goal.speed, goal.max_poses, cancelled, report)

    def _move(self, handle: Any, result: Any, cancelled: Callable[[], str]) -> Outcome:
        def report(progress: float, remaining: float, distance: float) -> None:
            handle.publish_feedback(MoveTo.Feedback(progress=progress, remaining=remaining, distance=distance))

        outcome = move_to(self._state, self._commands.commander, self._goal(handle.request), cancelled, report)
        with contextlib.suppress(EpigradError):
            names = self._state.known.require_arm().joint_names
            result.joints.position, result.joints.name = self._state.current_joints(names).tolist(), list(names)
        return outcome

    def _goal(self, request: Any) -> Goal:
        known, pose, header = self._state.known, request.target.pose, request.target.header
        joints = convert.joints_of("goal", request.goal, known.arm.joint_names) if known.arm else None
        if known.arm and joints is None and pose == Pose():
            raise EpigradError("the goal has neither joints nor a target")
        task = convert.task_of(request.task, self._state.frame_named(header.frame_id, convert.seconds(header.stamp)))
        return Goal(joints, *convert.target_of(request), task, request.speed)
