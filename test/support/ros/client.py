"""A user's side of the `epigrad` node: a private domain, a client, and a node that serves it."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil
import rclpy
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor

from epigrad_ros.ros import convert
from epigrad_ros.ros.client import NODE, NodeClient
from epigrad_ros.ros.runtime.isolation import Child, private_domain, start_node
from epigrad_ros.simulation import SimulatedArm
from support.arms import learned
from support.processes import TIMEOUT, wait_for
from support.ros.messages import FRAME, ik_request

FIRST_START = 600.0  # seconds, which may include compiling


@contextlib.contextmanager
def joined() -> Iterator[rclpy.Context]:
    """A context in the domain that the environment names."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    try:
        yield context
    finally:
        context.try_shutdown()


class Client(NodeClient):
    """Talks to the node of one namespace. Its callbacks run on a thread of its own."""

    def __init__(self, context: rclpy.Context, namespace: str = "") -> None:
        super().__init__(
            rclpy.create_node("client", namespace=namespace, context=context, start_parameter_services=False)
        )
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

    def wait(self, what: str, done: Callable[[], object], timeout: float = TIMEOUT) -> None:
        wait_for(done, what, timeout, period=0.001)

    def action(self, kind: Any, name: str) -> ActionClient:
        """Made on the executor's thread: rclpy hands an action client to its executor before it is complete."""
        task = self._executor.create_task(ActionClient, self.node, kind, name)
        self.wait(f"a client of {name}", task.done)
        return task.result()

    def until(self, condition: Callable[[Any], Any], timeout: float = TIMEOUT) -> Any:
        """The first status that meets `condition`."""
        return wait_for(
            lambda: condition(s := self.status) and s, lambda: f"another status than {self.status}", timeout
        )

    def solve(self, position: Any, orientation: Any = None, start: Any = None, frame: str = "") -> Any:
        return self.call("solve_ik", ik_request(position, orientation, start, frame))

    def listen(self, topic: str, kind: Any) -> list[Any]:
        """A list that collects the messages of a topic from now on."""
        messages: list[Any] = []
        subscription = self.node.create_subscription(kind, topic, messages.append, 1000)
        wait_for(subscription.get_publisher_count, f"a publisher of {topic}")
        return messages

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
    return [process, *(child for child in process.children() if "runtime.worker" in " ".join(child.cmdline()))]


def saved_arm(body: SimulatedArm, path: Path, count: int = 300, noise: float = 0.0) -> Path:
    """Write a memory file of `body` for a node to load. `noise` is that of the positions (m)."""
    learned(body, count, noise=(noise, 4 * noise), frame=FRAME).save(path)
    return path
