"""A client of the `epigrad` node and the simulator, whose every call waits for its result."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.arm.ik.following import Move
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.msg import Status, Unlearn
from epigrad_ros.ros import convert
from epigrad_ros.ros.isolation import Child
from epigrad_ros.srv import SampleTrajectory, SolveIk, SolvePath

TIMEOUT = 300.0  # seconds, for a node that serves; generous, for a busy machine
MOVE_SPEED = 2.0  # rad/s, on average
SHORTEST_MOVE = 0.4  # seconds
AT_REST = 1e-3  # rad/s
ARRIVED = 1e-3  # rad


class Client:
    """A wait ends in `KeyboardInterrupt` once `interrupted()`, and fails if it lasts too long or a child ends."""

    def __init__(
        self, node: Node, interrupted: Callable[[], bool], children: Mapping[str, Child] | None = None
    ) -> None:
        self.node = node
        self._interrupted, self._children = interrupted, children or {}
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self.status = Status()
        self.state = JointState()
        self.on_tool_pose: Callable[[Any], None] = lambda _: None
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(Status, "epigrad/status", lambda status: setattr(self, "status", status), latched)
        node.create_subscription(JointState, "joint_states", lambda state: setattr(self, "state", state), 1)
        node.create_subscription(PoseStamped, "tool_pose", lambda pose: self.on_tool_pose(pose), 10)
        self._commands = node.create_publisher(JointTrajectory, "joint_trajectory", 10)
        self._unlearn = node.create_publisher(Unlearn, "epigrad/unlearn", 10)
        self._demonstrations = node.create_publisher(JointTrajectory, "epigrad/demonstration", 100)
        self._solve: Any = node.create_client(SolveIk, "epigrad/solve_ik")
        self._solve_path: Any = node.create_client(SolvePath, "epigrad/solve_path")
        self._sample: Any = node.create_client(SampleTrajectory, "epigrad/sample_trajectory")
        self._get_parameters: Any = node.create_client(GetParameters, "simulator/get_parameters")
        self._set_parameters: Any = node.create_client(SetParametersAtomically, "simulator/set_parameters_atomically")

    @property
    def joints(self) -> Array:
        return np.array(self.state.position)

    def wait(self, what: str, done: Callable[[], object], timeout: float = TIMEOUT) -> None:
        deadline = time.monotonic() + timeout
        while not done():
            for name, child in self._children.items():
                if not child.running:
                    raise EpigradError(f"{name} ended with code {child.process.returncode}: {child.output[-1000:]}")
            if time.monotonic() > deadline:
                lacks = f"; the node reports: {self.status.lacks}" if self.status.lacks else ""
                raise EpigradError(f"waited {timeout:.0f} s for {what}{lacks}")
            if self._interrupted():
                raise KeyboardInterrupt
            self._executor.spin_once(0.05)

    def wait_for_node(self, tick: Callable[[], object] = lambda: None) -> None:
        """Wait for the first status, however long the node takes to compile its kernels."""

        def started() -> bool:
            tick()
            return self.status.header.stamp.sec > 0

        self.wait("the node to start", started, math.inf)

    def solve(self, position: Array, orientation: Array) -> Array:
        """The answer of `~/solve_ik` from where the arm is, in the simulator's order of joints."""
        request = SolveIk.Request()
        request.target.pose.position = convert.point_of(position)
        request.target.pose.orientation = convert.quaternion_of(orientation)
        answer = self._succeed(self._solve, request).joints
        return np.array(answer.position)[convert.columns_of("the answer", answer.name, self.state.name)]

    def solve_way(self, position: Array, orientation: Array) -> Array:
        """The same from `~/solve_path`, which also keeps the straight move there out of what is unlearned."""
        request = SolvePath.Request()
        request.targets.poses = [
            Pose(position=convert.point_of(position), orientation=convert.quaternion_of(orientation))
        ]
        way = self._succeed(self._solve_path, request).trajectory
        return np.array(way.points[-1].positions)[convert.columns_of("the answer", way.joint_names, self.state.name)]

    def move(self, goal: Array) -> Array:
        """Go to `goal` in a straight line, speeding up and slowing down gently. Returns where the arm came to rest."""
        start, shares = self.joints, np.linspace(0, 1, 41)[1:]
        duration = max(np.abs(goal - start).max() / MOVE_SPEED, SHORTEST_MOVE)
        path = start + np.outer(shares**2 * (3 - 2 * shares), goal - start)
        self.wait("the simulator", self._commands.get_subscription_count)
        self._commands.publish(trajectory_message(self.state.name, duration * shares, path))
        return self._arrive(goal, duration)

    def sample(self, seed: int = -1, execute: bool = False) -> Array:
        """The joints along a new motion from `~/sample_trajectory`. With `execute`, the arm has made it on return."""
        trajectory = self._succeed(self._sample, SampleTrajectory.Request(seed=seed, execute=execute)).trajectory
        columns = convert.columns_of("the trajectory", trajectory.joint_names, self.state.name)
        path = np.array([point.positions for point in trajectory.points])[:, columns]
        if execute:
            self._arrive(path[-1], convert.seconds(trajectory.points[-1].time_from_start))
        return path

    def unlearn(self, **fields: Any) -> None:
        self._change(self._unlearn, Unlearn(**fields))

    def demonstrate(self, demonstrations: Sequence[JointTrajectory]) -> None:
        self._change(self._demonstrations, *demonstrations)

    def simulator_parameter(self, name: str) -> Any:
        return parameter_value_to_python(
            self._call(self._get_parameters, GetParameters.Request(names=[name])).values[0]
        )

    def set_simulator(self, **values: Any) -> None:
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        result = self._call(self._set_parameters, SetParametersAtomically.Request(parameters=parameters)).result
        if not result.successful:
            raise EpigradError(f"the simulator refused a parameter: {result.reason}")

    def _arrive(self, goal: Array, duration: float) -> Array:
        due = time.monotonic() + duration

        def there() -> bool:
            return np.abs(self.joints - goal).max() < ARRIVED and np.abs(self.state.velocity).max() < AT_REST

        self.wait("the arm to arrive", lambda: time.monotonic() > due and there())
        return self.joints

    def _change(self, publisher: Any, *messages: Any) -> None:
        """Publish, and wait until `~/status` has acknowledged every message."""
        self.wait(publisher.topic_name, publisher.get_subscription_count)
        before = max((entry.number for entry in self.status.acknowledgements), default=0)
        answers: dict[int, Any] = {}

        def acknowledged() -> bool:
            news = (entry for entry in self.status.acknowledgements if entry.number > before)
            answers.update({entry.number: entry for entry in news if entry.action not in ("save", "adapt", "follow")})
            return len(answers) >= len(messages)

        for message in messages:
            publisher.publish(message)
        self.wait(f"an answer to {publisher.topic_name}", acknowledged)
        for entry in answers.values():
            if not entry.accepted:
                raise EpigradError(f"{publisher.topic_name} refused a message: {entry.message}")

    def _call(self, service: Any, request: Any) -> Any:
        self.wait(service.srv_name, service.service_is_ready)
        response = service.call_async(request)
        self.wait(f"an answer from {service.srv_name}", response.done)
        return response.result()

    def _succeed(self, service: Any, request: Any) -> Any:
        response = self._call(service, request)
        if not response.success:
            raise EpigradError(f"{service.srv_name} failed: {response.message}")
        return response


def trajectory_message(names: Sequence[str], times: Array, rows: Array) -> JointTrajectory:
    return convert.trajectory_of(Move(joints=rows, times=times), names, ())
