"""A user's side of the `epigrad` node: a private domain, a client, and a node that serves it."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil
import rclpy
from epigrad_ros.msg import Status, Unlearn
from epigrad_ros.srv import Predict, RunMotion, SampleTrajectory, SolveIk, SolvePath, Suggest
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.ros import convert
from epigrad_ros.ros.isolation import Child, private_domain, start_node
from epigrad_ros.simulation import SimulatedArm
from support.arms import learned
from support.processes import TIMEOUT, wait_for
from support.ros.messages import FRAME, ik_request

NODE, SIMULATOR = "epigrad_ros.ros.node", "epigrad_ros.ros.simulator"
FIRST_START = 600.0  # seconds, which may include compiling
LONGEST_FIT = 300.0  # seconds; on an overloaded machine, the worker gets what the node leaves over
SERVICES = {
    "solve_ik": SolveIk,
    "solve_path": SolvePath,
    "predict": Predict,
    "suggest": Suggest,
    "sample_trajectory": SampleTrajectory,
    "run_motion": RunMotion,
    "save": Trigger,
    "reset": Trigger,
}


@contextlib.contextmanager
def joined() -> Iterator[rclpy.Context]:
    """A context in the domain that the environment names."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    try:
        yield context
    finally:
        context.try_shutdown()


class Client:
    """Talks to the node of one namespace. Its callbacks run on a thread of its own."""

    def __init__(self, context: rclpy.Context, namespace: str = "") -> None:
        self.node = rclpy.create_node("client", namespace=namespace, context=context, start_parameter_services=False)
        self.status = Status()
        self._publishers: dict[str, Any] = {}
        self._clients: dict[str, Any] = {}
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.node.create_subscription(Status, "epigrad/status", lambda status: setattr(self, "status", status), latched)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._executor.wake()
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()

    def _spin(self) -> None:
        while not self._done.is_set():
            self._executor.spin_once(1.0)

    def until(self, condition: Callable[[Any], Any], timeout: float = TIMEOUT) -> Any:
        """The first status that meets `condition`."""
        return wait_for(
            lambda: condition(s := self.status) and s, lambda: f"another status than {self.status}", timeout
        )

    def service(self, name: str, kind: Any = None) -> Any:
        if name not in self._clients:
            client = self.node.create_client(
                kind or SERVICES[name], f"epigrad/{name}", qos_profile=QoSProfile(depth=1000)
            )
            self._clients[name] = client
        wait_for(self._clients[name].service_is_ready, f"the service {name}")
        return self._clients[name]

    def call(self, name: str, request: Any = None, kind: Any = None, **fields: Any) -> Any:
        client, answered = self.service(name, kind), threading.Event()
        future = client.call_async(request or client.srv_type.Request(**fields))
        future.add_done_callback(lambda _: answered.set())
        if not future.done() and not answered.wait(TIMEOUT) and not future.done():
            raise TimeoutError(f"{name} gave no answer in {TIMEOUT:g} s")
        return future.result()

    def solve(self, position: Any, orientation: Any = None, start: Any = None, frame: str = "") -> Any:
        return self.call("solve_ik", ik_request(position, orientation, start, frame))

    def publisher(self, topic: str, kind: Any, qos: Any = 1000) -> Any:
        """A publisher that has found a subscriber."""
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos)
        wait_for(self._publishers[topic].get_subscription_count, f"a subscriber of {topic}")
        return self._publishers[topic]

    def publish(self, topic: str, message: Any) -> None:
        self.publisher(topic, type(message)).publish(message)

    def listen(self, topic: str, kind: Any) -> list[Any]:
        """A list that collects the messages of a topic from now on."""
        messages: list[Any] = []
        subscription = self.node.create_subscription(kind, topic, messages.append, 1000)
        wait_for(subscription.get_publisher_count, f"a publisher of {topic}")
        return messages

    def changes(self, topic: str, messages: Sequence[Any]) -> list[Any]:
        """Send messages to `~/unlearn` or `~/demonstration`, and return their acknowledgements."""
        actions = ("demonstration",) if topic == "demonstration" else ("unlearn", "lift", "forget")
        before = max((entry.number for entry in self.status.acknowledgements), default=0)
        for message in messages:
            self.publish(f"epigrad/{topic}", message)
        found: dict[int, Any] = {}

        def complete() -> bool:
            found.update(
                {a.number: a for a in self.status.acknowledgements if a.number > before and a.action in actions}
            )
            return len(found) >= len(messages)

        wait_for(complete, f"{len(messages)} acknowledgements", LONGEST_FIT, period=0.001)
        return list(found.values())

    def unlearn(self, **fields: Any) -> Any:
        return self.changes("unlearn", [Unlearn(**fields)])[0]

    def demonstrate(self, *trajectories: JointTrajectory) -> list[Any]:
        return self.changes("demonstration", trajectories)

    def meet(self, child: Child) -> None:
        """Wait until a node that has just been started serves."""
        started = time.time()

        def serving() -> bool:
            if not child.running:
                raise RuntimeError(f"the node ended with {child.process.returncode}:\n{child.output}")
            return convert.seconds(self.status.header.stamp) > started

        wait_for(serving, lambda: f"the node, which wrote: {child.output}", FIRST_START)


@contextlib.contextmanager
def alone() -> Iterator[Client]:
    """A client in a domain of its own. Nodes started within join it."""
    with private_domain(), joined() as context, Client(context) as client:
        yield client


@contextlib.contextmanager
def serving(client: Client, **parameters: Any) -> Iterator[Child]:
    """A node that serves `client`. Unless it was killed, it must still run at the end, and then exit cleanly."""
    with start_node(NODE, parameters, client.node.get_namespace().strip("/")) as child:
        client.meet(child)
        yield child
        check_clean(child)


def check_clean(child: Child) -> None:
    code = child.stop()
    if code not in (0, -9) or "Traceback" in child.output:
        first = child.output.find("Traceback") if "Traceback" in child.output else max(len(child.output) - 8000, 0)
        raise RuntimeError(f"the node ended with {code}:\n{child.output[first : first + 8000]}")


def family(node: Child) -> list[psutil.Process]:
    """The node's process, and its worker."""
    process = psutil.Process(node.process.pid)
    return [process, *(child for child in process.children() if "fitter" in " ".join(child.cmdline()))]


def saved_arm(body: SimulatedArm, path: Path, count: int = 300, noise: float = 0.0) -> Path:
    """Write a memory file of `body` for a node to load. `noise` is that of the positions (m)."""
    learned(body, count, noise=(noise, 4 * noise), frame=FRAME).save(path)
    return path
