"""The demo's client of the node and the simulator. It spins while it waits."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.msg import Unlearn
from epigrad_ros.ros import convert
from epigrad_ros.ros.client import SERVICES, NodeClient
from epigrad_ros.ros.runtime.isolation import Child

TIMEOUT = 300.0  # seconds, for a node that serves; generous, for a busy machine
MOVE_SPEED = 2.0  # rad/s, on average
SHORTEST_MOVE = 0.4  # seconds
AT_REST = 1e-3  # rad/s
ARRIVED = 1e-3  # rad


class Client(NodeClient):
    """A wait ends in `KeyboardInterrupt` once `interrupted()`, and fails if it lasts too long or a child ends."""

    def __init__(
        self, node: Node, interrupted: Callable[[], bool], children: Mapping[str, Child] | None = None
    ) -> None:
        super().__init__(node)
        self._interrupted, self._children = interrupted, children or {}
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self.state = JointState()
        self.on_tool_pose: Callable[[Any], None] = lambda _: None
        self.on_joints: Callable[[], None] = lambda: None
        node.create_subscription(JointState, "joint_states", self._hear, 1)
        node.create_subscription(PoseStamped, "tool_pose", lambda pose: self.on_tool_pose(pose), 10)
        # Made long before their use: a first message is lost if the other side has not yet found its sender.
        self._publisher("joint_trajectory", JointTrajectory)
        self._publisher("epigrad/demonstration", JointTrajectory)
        self._publisher("epigrad/unlearn", Unlearn)
        for name, kind in SERVICES.items():
            self._client(f"epigrad/{name}", kind)
        self._client("simulator/get_parameters", GetParameters)
        self._client("simulator/set_parameters_atomically", SetParametersAtomically)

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
        answer = self._succeed("solve_ik", target=PoseStamped(pose=convert.pose_of(position, orientation))).joints
        return np.array(answer.position)[convert.columns_of("the answer", answer.name, self.state.name)]

    def go(self, position: Array, orientation: Array) -> Array:
        """Run the trajectory of `~/plan` from where the arm is. Returns the joints (N, n) that it went through."""
        way = self._succeed("plan", target=PoseStamped(pose=convert.pose_of(position, orientation))).trajectory
        track = [self.joints]
        self.on_joints = lambda: track.append(self.joints)
        self.publish("joint_trajectory", way)
        self._arrive(self._joints_of(way)[-1], convert.seconds(way.points[-1].time_from_start))
        self.on_joints = lambda: None
        return np.array(track)

    def move(self, goal: Array) -> Array:
        """Go to `goal` in a straight line, speeding up and slowing down gently. Returns where the arm came to rest."""
        start, shares = self.joints, np.linspace(0, 1, 41)[1:]
        duration = max(np.abs(goal - start).max() / MOVE_SPEED, SHORTEST_MOVE)
        path = start + np.outer(shares**2 * (3 - 2 * shares), goal - start)
        self.publish("joint_trajectory", convert.trajectory_of(self.state.name, duration * shares, path))
        return self._arrive(goal, duration)

    def sample(self, seed: int = -1, execute: bool = False) -> Array:
        """The joints along a new motion from `~/sample_trajectory`. With `execute`, the arm has made it on return."""
        trajectory = self._succeed("sample_trajectory", seed=seed, execute=execute).trajectory
        path = self._joints_of(trajectory)
        if execute:
            self._arrive(path[-1], convert.seconds(trajectory.points[-1].time_from_start))
        return path

    def changes(self, topic: str, messages: Sequence[Any]) -> list[Any]:
        """As in the base class, but a refusal is an error."""
        acknowledgements = super().changes(topic, messages)
        if refused := [entry.message for entry in acknowledgements if not entry.accepted]:
            raise EpigradError(f"epigrad/{topic} refused a message: {refused[0]}")
        return acknowledgements

    def simulator_parameter(self, name: str) -> Any:
        response = self.call("get_parameters", kind=GetParameters, server="simulator", names=[name])
        return parameter_value_to_python(response.values[0])

    def set_simulator(self, **values: Any) -> None:
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        request = SetParametersAtomically.Request(parameters=parameters)
        result = self.call("set_parameters_atomically", request, SetParametersAtomically, "simulator").result
        if not result.successful:
            raise EpigradError(f"the simulator refused a parameter: {result.reason}")

    def _hear(self, state: JointState) -> None:
        self.state = state
        self.on_joints()

    def _joints_of(self, trajectory: Any) -> Array:
        columns = convert.columns_of("the trajectory", trajectory.joint_names, self.state.name)
        return np.array([point.positions for point in trajectory.points])[:, columns]

    def _arrive(self, goal: Array, duration: float) -> Array:
        due = time.monotonic() + duration

        def there() -> bool:
            return np.abs(self.joints - goal).max() < ARRIVED and np.abs(self.state.velocity).max() < AT_REST

        self.wait("the arm to arrive", lambda: time.monotonic() > due and there())
        return self.joints

    def _succeed(self, service: str, **fields: Any) -> Any:
        response = self.call(service, **fields)
        if not response.success:
            raise EpigradError(f"epigrad/{service} failed: {response.message}")
        return response
