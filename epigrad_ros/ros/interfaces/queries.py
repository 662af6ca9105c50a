"""The services that ask the arm's memory something and change nothing."""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose
from rclpy.node import Node

from epigrad_ros import checks
from epigrad_ros.arm import Status
from epigrad_ros.arm.ik.following import timed
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert, limits
from epigrad_ros.ros.interfaces.commands import Commands
from epigrad_ros.ros.interfaces.markers import Markers
from epigrad_ros.ros.runtime.threads import CallbackThread
from epigrad_ros.srv import Plan, Predict, SolveIk, SolvePath, Suggest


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
        slow.serve(Plan, "~/plan", self._plan)
        slow.serve(Suggest, "~/suggest", self._suggest)
        quick.serve(Predict, "~/predict", self._predict)
        quick.serve(SolveIk, "~/solve_ik", self._solve_ik)

    def _solve_ik(self, request: Any, response: Any) -> None:
        known, pose = self._state.known, request.target.pose
        known.check_frame(request.target.header.frame_id)
        position = convert.xyz(pose.position)
        orientation = None if request.position_only else convert.xyzw(pose.orientation)
        if (arm := known.arm) is None or self._state.blocked:
            response.status, response.message = Status.NOT_READY.value, self._state.lacks
            response.joints = request.start
            return
        start = convert.joints_of("start", request.start, arm.joint_names)
        if start is None and (latest := known.pairer.latest()):
            start = latest[0]  # however old: the answer is as right, and nothing moves
        solution = arm.solve(position, orientation, start)
        response.success, response.status = solution.success, solution.status.value
        response.message = known.lacks if solution.status is Status.NOT_READY else solution.message
        if solution.success or start is not None:
            response.joints.name = list(arm.joint_names)
            response.joints.position.frombytes(solution.joints.tobytes())
        response.closest.frombytes(solution.closest.tobytes())
        response.familiarity, response.uncertainty = float(solution.familiarity), float(solution.uncertainty)
        response.orientation_uncertainty = float(solution.orientation_uncertainty)
        if solution.success and math.isfinite(solution.uncertainty):
            self._markers.answer = (position, solution.uncertainty)

    def _solve_path(self, request: Any, response: Any) -> None:
        state, known, poses = self._state, self._state.known, request.targets.poses
        limits.within("targets", len(poses), limits.MAX_TARGETS, "poses")
        if not poses:
            raise EpigradError("targets is empty; expected at least one pose")
        known.check_frame(request.targets.header.frame_id)
        if (arm := known.arm) is None or not arm.ready or state.blocked:
            response.status, response.message, response.stopped_at = Status.NOT_READY.value, state.lacks, 0
            return
        start = convert.joints_of("start", request.start, arm.joint_names)
        start = state.current_joints(arm.joint_names) if start is None else start
        positions = np.array([convert.xyz(pose.position) for pose in poses])
        orientations = None if request.position_only else np.array([convert.xyzw(pose.orientation) for pose in poses])
        path = arm.solve_path(positions, orientations, start, max_step=request.max_step)
        move = timed(start, path.joints[: path.stopped_at], state.settings.max_joint_speed)
        trajectory = self._commands.trajectory(move, arm.joint_names)
        if path.stopped_at is None:
            response.success, response.status, response.trajectory = True, Status.SOLVED.value, trajectory
        else:
            response.status, response.message = path.status[path.stopped_at].value, path.message
            response.stopped_at, response.solved_part = int(path.stopped_at), trajectory

    def _plan(self, request: Any, response: Any) -> None:
        state, known, pose = self._state, self._state.known, request.target.pose
        known.check_frame(request.target.header.frame_id)
        if (arm := known.arm) is None or not arm.ready or state.blocked:
            response.status, response.message = Status.NOT_READY.value, state.lacks
            return
        start, goal = (convert.joints_of(end, getattr(request, end), arm.joint_names) for end in ("start", "goal"))
        start = state.current_joints(arm.joint_names) if start is None else start
        if goal is not None:
            plan = arm.plan(start, goal)
        elif pose == Pose():
            raise EpigradError("the request has neither a goal nor a target")
        else:
            orientation = None if request.position_only else convert.xyzw(pose.orientation)
            plan = arm.plan(start, position=convert.xyz(pose.position), orientation=orientation)
        response.success, response.status, response.message = plan.success, plan.status.value, plan.message
        if plan.success:
            move = timed(start, plan.joints[1:], state.settings.max_joint_speed)
            response.trajectory = self._commands.trajectory(move, arm.joint_names)

    def _predict(self, request: Any, response: Any) -> None:
        self._state.check_unblocked()
        arm = self._state.known.require_arm()
        joints = convert.joints_of("joints", request.joints, arm.joint_names)
        prediction = arm.predict(self._state.current_joints(arm.joint_names) if joints is None else joints)
        response.pose.header.stamp = self._node.get_clock().now().to_msg()
        response.pose.header.frame_id = arm.frame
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
