"""Threads that each serve some of a node's callbacks, so that slow ones do not hold up quick ones.

Each spins a `SingleThreadedExecutor` that sees one callback group. rclpy's `MultiThreadedExecutor` would do the same
job, but it needs more than a whole core for joint states at 1 kHz, and IK then waits ten times as long.
"""

import threading
import traceback
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from epigrad_ros.errors import EpigradError

STOP_POLL_PERIOD = 0.1  # seconds between looks at whether to stop, and at new entities
WAITING_REQUESTS = 1000  # per service; the middleware drops the oldest beyond this


class CallbackThread(MutuallyExclusiveCallbackGroup):
    """A callback group that `run` serves. Give it as the `callback_group` of any timer, client or other entity."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node = node

    def subscribe(
        self,
        kind: Any,
        topic: str,
        callback: Callable[[Any], None],
        qos: QoSProfile,
        raw: bool = False,
        drain: bool = False,
    ) -> None:
        """With `drain`, all waiting messages are taken in one turn, so that what is served next sees the newest."""

        def take_all(message: Any) -> None:
            callback(message)
            for _ in range(qos.depth):
                taken = subscription.handle.take_message(kind, raw)  # rclpy has no public call that takes a message
                if taken is None:
                    return
                callback(taken[0])

        # Each event slows every turn, and a best-effort subscription has no incompatible QoS to be warned of.
        events = SubscriptionEventCallbacks(use_default_callbacks=qos.reliability != ReliabilityPolicy.BEST_EFFORT)
        subscription: Any = self._node.create_subscription(
            kind, topic, take_all if drain else callback, qos, callback_group=self, event_callbacks=events, raw=raw
        )

    def serve(self, kind: Any, name: str, callback: Callable[[Any, Any], None]) -> None:
        """Offer a service. `callback` fills in the response; what it raises becomes a refusal with that message."""

        def answer(request: Any, response: Any) -> Any:
            try:
                callback(request, response)
            except Exception as error:
                response = kind.Response(success=False, message=cause_of(self._node, error))
                if hasattr(response, "status"):
                    response.status = "refused"
            return response

        qos = QoSProfile(depth=WAITING_REQUESTS)
        self._node.create_service(kind, name, answer, qos_profile=qos, callback_group=self)

    def run(self, stop: threading.Event) -> None:
        spin(self._node, stop.is_set, self)


class _GroupExecutor(SingleThreadedExecutor):
    """Serves the entities of one `CallbackThread` or, without one, all that belong to none."""

    def __init__(self, node: Node, thread: CallbackThread | None) -> None:
        super().__init__(context=node.context)
        self._served_node, self._thread = node, thread
        if thread is None:  # a node can be added to one executor only
            self.add_node(node)

    def get_nodes(self) -> list[Node]:
        return [self._served_node]

    def can_execute(self, entity: Any) -> bool:
        group = entity.callback_group
        owner = group if isinstance(group, CallbackThread) else None
        return owner is self._thread and super().can_execute(entity)


def spin(node: Node, done: Callable[[], Any], thread: CallbackThread | None = None) -> None:
    """Serve the callbacks of `thread` until `done()`. By default, the node's others, such as its parameter services."""
    executor = _GroupExecutor(node, thread)
    # One timer wakes the loop, where a timeout would make a new one for every message.
    poll = node.create_timer(STOP_POLL_PERIOD, lambda: None, thread, Clock(clock_type=ClockType.STEADY_TIME))
    try:
        while not done():
            call_logging_errors(node, executor.spin_once)
    finally:
        poll.cancel()
        executor.shutdown()


def cause_of(node: Node, error: Exception) -> str:
    """What to tell a user of the error being handled. Any but bad input is a bug, and is logged."""
    if isinstance(error, EpigradError):
        return str(error)
    node.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)
    return f"internal error: {error!r}"


def call_logging_errors(node: Node, function: Callable[..., Any], *arguments: Any) -> None:
    """Call `function`, and log what it raises: no message may end a thread."""
    try:
        function(*arguments)
    except Exception:
        node.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)
