"""A thread that serves some of a node's subscriptions and services, so that slow ones do not hold up quick ones.

rclpy's executors build a wait set of every entity, and a task, for each message. With this node's thirty entities
that costs more than all the rest of an IK call. A lane keeps one small wait set and calls its callbacks directly.
"""

import threading
import traceback
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.waitable import Waitable

from epigrad_ros.errors import EpigradError

CAPACITY = 8  # subscriptions in a lane, and services
PATIENCE = 100_000_000  # nanoseconds between looks at whether to stop, and at new entities
WAITING_REQUESTS = 1000  # per service; the middleware drops the oldest beyond this


class Lane(ReentrantCallbackGroup):
    """A callback group that executors leave alone. `run` serves it.

    If it `warns`, the executor still reports a publisher with an incompatible QoS. That is for rare messages only:
    an executor that waits on a subscription's events wakes, and spins, for as long as a message lies unread.
    """

    def __init__(self, node: Node, warns: bool = False) -> None:
        super().__init__()
        self._warns = warns
        self._node = node
        self._subscriptions: tuple[tuple[Any, int], ...] = ()  # each with the messages that it may take in a turn
        self._services: tuple[Any, ...] = ()

    def can_execute(self, entity: Any) -> Any:
        return self._warns and isinstance(entity, Waitable)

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
        subscription = self._node.create_subscription(kind, topic, callback, qos, callback_group=self, raw=raw)
        self._subscriptions += ((subscription, qos.depth if drain else 1),)

    def serve(self, kind: Any, name: str, callback: Callable[[Any, Any], None]) -> None:
        """Offer a service. `callback` fills in the response; what it raises becomes a refusal with that message."""
        qos = QoSProfile(depth=WAITING_REQUESTS)
        service = self._node.create_service(kind, name, callback, qos_profile=qos, callback_group=self)
        self._services += (service,)

    def run(self, stop: threading.Event) -> None:
        context: Any = self._node.context.handle
        waiting = rclpy_implementation.WaitSet(CAPACITY, 0, 0, 0, CAPACITY, 0, context)
        while not stop.is_set():
            subscriptions, services = self._subscriptions, self._services
            waiting.clear_entities()
            for subscription, _ in subscriptions:
                waiting.add_subscription(subscription.handle)
            for service in services:
                waiting.add_service(service.handle)
            waiting.wait(PATIENCE)
            # Topics first: a request without a start wants the newest joint states.
            for index, (subscription, most) in enumerate(subscriptions):
                if waiting.is_ready("subscription", index):
                    guarded(self._node, self._receive, subscription, most)
            for index, service in enumerate(services):
                if waiting.is_ready("service", index):
                    guarded(self._node, self._answer, service)

    @staticmethod
    def _receive(subscription: Any, most: int) -> None:
        for _ in range(most):
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
            if taken is None:
                return
            subscription.callback(taken[0])

    def _answer(self, service: Any) -> None:
        request, header = service.handle.service_take_request(service.srv_type.Request)
        if header is None:
            return
        response = service.srv_type.Response()
        try:
            service.callback(request, response)
        except Exception as error:
            response = service.srv_type.Response(success=False, message=cause_of(self._node, error))
            if hasattr(response, "status"):
                response.status = "refused"
        service.send_response(response, header)


def cause_of(node: Node, error: Exception) -> str:
    """What to tell a user of the error being handled. Any but bad input is a bug, and is logged."""
    if isinstance(error, EpigradError):
        return str(error)
    node.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)
    return f"internal error: {error!r}"


def guarded(node: Node, function: Callable[..., Any], *arguments: Any) -> None:
    """Call `function`, and log what it raises: no message may end a thread."""
    try:
        function(*arguments)
    except Exception:
        node.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)
