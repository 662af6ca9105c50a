"""The services that ask the arm's memory something and change nothing."""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose
from rclpy.node import Node

from epigrad_ros import checks
from epigrad_ros.arm import ArmMemory, Solution, Solutions, Status
from epigrad_ros.arm.moves.timing import timed, timed_legs
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert, limits
from epigrad_ros.ros.interfaces.commands import Commands
from epigrad_ros.ros.interfaces.markers import Markers
from epigrad_ros.ros.runtime.threads import CallbackThread
from epigrad_ros.srv import Plan, Predict, SolveAll, SolveIk, SolveMany, SolvePath, Suggest

_FIGURES = ("familiarity", "uncertainty", "orientation_uncertainty")


class Queries:
    def __init__(
        self,
        node: Node,
        state: NodeState,
        commands: Commands,
        markers: Markers,
        quick: CallbackThread,
        slow: CallbackThread,
    ) -> None:
        self._node, self._state, self._commands, self._markers = node, state, commands, markers
        slow.serve(SolvePath, "~/solve_path", self._solve_path)
        slow.serve(SolveMany, "~/solve_many", self._solve_many)
        slow.serve(Plan, "~/plan", self._plan)
        slow.serve(Suggest, "~/suggest", self._suggest)
        quick.serve(Predict, "~/predict", self._predict)
        quick.serve(SolveIk, "~/solve_ik", self._solve_ik)
        quick.serve(SolveAll, "~/solve_all", self._solve_all)

    def _ready_arm(self, response: Any) -> ArmMemory | None:
        """The memory or, if it may not answer, `None` and the reason in `response`."""
        state, arm = self._state, self._state.known.arm
        if arm is None or not arm.ready or state.blocked:
            response.status, response.message = Status.NOT_READY.value, state.lacks
            return None
        return arm

    def _task(self, request: Any, header: Any) -> dict[str, Any]:
        return convert.task_of(request.task, self._state.frame_named(header.frame_id, convert.seconds(header.stamp)))

    def _start(self, request: Any, arm: ArmMemory) -> Array | None:
        """The current pose will do however old it is: the answer is as right, and nothing moves."""
        start = convert.joints_of("start", request.start, arm.joint_names)
        return latest[0] if start is None and (latest := self._state.known.pairer.latest()) else start

    def _solve_ik(self, request: Any, response: Any) -> None:
        known, task, target = self._state.known, self._task(request, request.target.header), convert.target_of(request)
        if (arm := known.arm) is None or self._state.blocked:
            response.status, response.message = Status.NOT_READY.value, self._state.lacks
            response.joints = request.start
            return
        start = self._start(request, arm)
        solution = arm.solve(*target, start, **task)
        response.success, response.status = solution.success, solution.status.value
        response.message = known.lacks if solution.status is Status.NOT_READY else solution.message
        if solution.success or start is not None:
            response.joints.name = list(arm.joint_names)
            response.joints.position.frombytes(solution.joints.tobytes())
        response.closest.frombytes(solution.closest.tobytes())
        response.familiarity, response.uncertainty = float(solution.familiarity), float(solution.uncertainty)
        response.orientation_uncertainty = float(solution.orientation_uncertainty)
        if solution.success and math.isfinite(solution.uncertainty):
            self._markers.answer = (target[0], task.get("frame", ""), solution.uncertainty)

    def _solve_all(self, request: Any, response: Any) -> None:
        task, target = self._task(request, request.target.header), convert.target_of(request)
        if (arm := self._ready_arm(response)) is None:
            return
        start = self._start(request, arm)
        found: list[Solution] = arm.solve_all(*target, start, **task) or [arm.solve(*target, start, **task)]
        response.success, response.status, response.message = found[0].success, found[0].status.value, found[0].message
        response.joint_names = list(arm.joint_names)
        if response.success:
            response.answers = convert.configurations_of(np.array([each.joints for each in found]))
            for figure in _FIGURES:
                setattr(response, figure, [getattr(each, figure) for each in found])

    def _solve_many(self, request: Any, response: Any) -> None:
        targets = convert.poses_of("targets", request.targets.poses, request.position_only)
        task = self._task(request, request.targets.header)
        if (arm := self._ready_arm(response)) is None:
            return
        found = arm.solve_many(*targets, self._start(request, arm), **task)
        response.success, response.status, response.message = found.stopped_at is None, _status_of(found), found.message
        response.joint_names, response.solved = list(arm.joint_names), found.success.tolist()
        response.statuses = [status.value for status in found.status]
        for field in ("joints", *_FIGURES):
            getattr(response, field).frombytes(getattr(found, field).tobytes())

    def _solve_path(self, request: Any, response: Any) -> None:
        targets = convert.poses_of("targets", request.targets.poses, request.position_only)
        state, task = self._state, self._task(request, request.targets.header)
        if (arm := self._ready_arm(response)) is None:
            response.stopped_at = 0
            return
        start = convert.joints_of("start", request.start, arm.joint_names)
        start = state.current_joints(arm.joint_names) if start is None else start
        path = arm.solve_path(*targets, start, max_step=request.max_step, **task)
        move = timed(
            np.vstack([start, path.joints[: path.stopped_at]]), state.move_limits(arm.joint_names), arm.allows_path
        )
        trajectory = self._commands.trajectory(move, arm.joint_names)
        response.status, response.message = _status_of(path), path.message
        if path.stopped_at is None:
            response.success, response.trajectory = True, trajectory
        else:
            response.stopped_at, response.solved_part = int(path.stopped_at), trajectory

    def _plan(self, request: Any, response: Any) -> None:
        state, task = self._state, self._task(request, request.target.header)
        if (arm := self._ready_arm(response)) is None:
            return
        start, goal = (convert.joints_of(end, getattr(request, end), arm.joint_names) for end in ("start", "goal"))
        start = state.current_joints(arm.joint_names) if start is None else start
        if goal is not None:
            plan = arm.plan(start, goal)
        elif request.target.pose == Pose():
            raise EpigradError("the request has neither a goal nor a target")
        else:
            position, orientation = convert.target_of(request)
            plan = arm.plan(start, position=position, orientation=orientation, **task)
        response.success, response.status, response.message = plan.success, plan.status.value, plan.message
        if plan.success:
            move = timed_legs(plan.joints, state.move_limits(arm.joint_names), arm.allows_path)
            response.trajectory = self._commands.trajectory(move, arm.joint_names)

    def _predict(self, request: Any, response: Any) -> None:
        self._state.check_unblocked()
        arm = self._state.known.require_arm()
        joints, previous = (
            convert.joints_of(end, getattr(request, end), arm.joint_names) for end in ("joints", "previous")
        )
        joints = self._state.current_joints(arm.joint_names) if joints is None else joints
        frame = self._state.frame_named(request.frame_id)
        prediction = arm.predict(joints, previous, tool=request.tool, frame=frame)
        response.pose.header.stamp = self._node.get_clock().now().to_msg()
        response.pose.header.frame_id = request.frame_id or arm.root_link or arm.frame
        response.pose.pose = convert.pose_of(prediction.position, prediction.orientation)
        response.has_orientation = prediction.orientation is not None
        response.success, response.familiarity = True, float(prediction.familiarity)
        response.covariance[:] = prediction.covariance.ravel()
        response.epistemic[:] = prediction.epistemic.ravel()
        response.aleatoric[:] = prediction.aleatoric.ravel()

    def _suggest(self, request: Any, response: Any) -> None:
        count = checks.whole("count", request.count, 1, limits.MAX_SUGGESTIONS)
        self._state.check_unblocked()
        arm = self._state.known.require_arm()
        response.configurations = convert.configurations_of(arm.suggest(count))
        response.success, response.joint_names = True, list(arm.joint_names)


def _status_of(found: Solutions) -> str:
    """That of the first failure or, without one, the worse of the two kinds of success."""
    if found.stopped_at is not None:
        return found.status[found.stopped_at].value
    return (Status.NEAREST if Status.NEAREST in found.status else Status.SOLVED).value
