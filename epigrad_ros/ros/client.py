"""A client of the `epigrad` node whose calls wait for their result. The demo and the tests build on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.msg import Status, Unlearn
from epigrad_ros.srv import (
    LearnSockets,
    Plan,
    Predict,
    RunMotion,
    SampleTrajectory,
    SetFrame,
    SolveAll,
    SolveIk,
    SolveMany,
    SolvePath,
    Suggest,
)

NODE, SIMULATOR = "epigrad_ros.ros.node", "epigrad_ros.ros.simulator"  # the modules that run them
QUEUE_DEPTH = 1000
# Fast DDS puts every client's answers in each client's queue, where others' push one's own out of a short one.
CLIENT_QOS = QoSProfile(depth=QUEUE_DEPTH)
FIT_TIMEOUT = 300.0  # seconds; on an overloaded machine, the worker gets what the node leaves over
SERVICES = {
    "solve_ik": SolveIk,
    "solve_path": SolvePath,
    "solve_all": SolveAll,
    "solve_many": SolveMany,
    "set_tool": SetFrame,
    "set_frame": SetFrame,
    "learn_sockets": LearnSockets,
    "export_urdf": Trigger,
    "plan": Plan,
    "predict": Predict,
    "suggest": Suggest,
    "sample_trajectory": SampleTrajectory,
    "run_motion": RunMotion,
    "stop": Trigger,
    "resume": Trigger,
    "save": Trigger,
    "reset": Trigger,
}


class NodeClient(ABC):
    """Talks to the node in the namespace of `node`. A subclass decides who spins `node`, and how long to wait."""

    def __init__(self, node: Node) -> None:
        self.node, self.status = node, Status()
        self._publishers: dict[str, Any] = {}
        self._clients: dict[str, Any] = {}
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(Status, "epigrad/status", lambda status: setattr(self, "status", status), latched)

    @abstractmethod
    def wait(self, what: str, done: Callable[[], object], timeout: float = ...) -> None:
        """Return once `done()` is true, or raise an error that names `what` after `timeout` seconds."""

    def service(self, name: str, kind: Any = None, server: str = "epigrad") -> Any:
        """A client that has found the service `name` of the node `server`. Those of `SERVICES` need no `kind`."""
        client = self._client(f"{server}/{name}", kind or SERVICES[name])
        self.wait(f"the service {server}/{name}", client.service_is_ready)
        return client

    def call(self, name: str, /, request: Any = None, kind: Any = None, server: str = "epigrad", **fields: Any) -> Any:
        """The response to `request`, or to a request with these `fields`."""
        client = self.service(name, kind, server)
        response = client.call_async(request or client.srv_type.Request(**fields))
        self.wait(f"an answer from {server}/{name}", response.done)
        return response.result()

    def publisher(self, topic: str, kind: Any, qos: Any = QUEUE_DEPTH) -> Any:
        """A publisher that has found a subscriber."""
        publisher = self._publisher(topic, kind, qos)
        self.wait(f"a subscriber of {topic}", publisher.get_subscription_count)
        return publisher

    def publish(self, topic: str, message: Any) -> None:
        self.publisher(topic, type(message)).publish(message)

    def changes(self, topic: str, messages: Sequence[Any]) -> list[Any]:
        """Send messages to `~/unlearn` or `~/demonstration`, and return their acknowledgements."""
        actions = ("demonstration",) if topic == "demonstration" else ("unlearn", "lift", "forget")
        before = max((entry.number for entry in self.status.acknowledgements), default=0)
        for message in messages:
            self.publish(f"epigrad/{topic}", message)
        found: dict[int, Any] = {}

        def complete() -> bool:
            new = (entry for entry in self.status.acknowledgements if entry.number > before)
            found.update({entry.number: entry for entry in new if entry.action in actions})
            return len(found) >= len(messages)

        self.wait(f"an answer to epigrad/{topic}", complete, FIT_TIMEOUT)
        return list(found.values())

    def unlearn(self, **fields: Any) -> Any:
        return self.changes("unlearn", [Unlearn(**fields)])[0]

    def demonstrate(self, *trajectories: JointTrajectory) -> list[Any]:
        return self.changes("demonstration", trajectories)

    def _client(self, service: str, kind: Any) -> Any:
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service, qos_profile=CLIENT_QOS)
        return self._clients[service]

    def _publisher(self, topic: str, kind: Any, qos: Any = QUEUE_DEPTH) -> Any:
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos)
        return self._publishers[topic]
