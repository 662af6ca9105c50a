import contextlib
import threading

import pytest
import rclpy
from rclpy.qos import QoSProfile
from std_msgs.msg import Int32
from std_srvs.srv import Trigger
from support.processes import TIMEOUT, wait_for

from epigrad_ros import EpigradError
from epigrad_ros.ros.runtime.threads import CallbackThread


@pytest.fixture
def node(visitor):
    node = rclpy.create_node("epigrad", context=visitor.node.context)
    yield node
    node.destroy_node()


@contextlib.contextmanager
def running(node):
    stop, group = threading.Event(), CallbackThread(node)
    thread = threading.Thread(target=group.run, args=(stop,))
    thread.start()
    try:
        yield group, thread
    finally:
        stop.set()
        thread.join()


def test_twenty_subscriptions_a_timer_and_a_client_made_while_it_runs_are_all_served_on_it(visitor, node):
    served = {}

    def note(what):
        return lambda *_: served.setdefault(what, threading.current_thread())

    with running(node) as (group, thread), running(node) as (other, _):
        for number in range(20):
            group.subscribe(Int32, f"topic_{number}", note(number), QoSProfile(depth=1))
            visitor.publish(f"topic_{number}", Int32())
        node.create_timer(0.01, note("timer"), callback_group=group)
        other.serve(Trigger, "ask", lambda request, response: None)
        client = node.create_client(Trigger, "ask", callback_group=group)
        wait_for(client.service_is_ready, "the service")
        answer = client.call_async(Trigger.Request())
        wait_for(lambda: len(served) == 21 and answer.done(), lambda: f"more callbacks than {list(served)}")
    assert set(served.values()) == {thread}


def test_a_busy_thread_holds_up_no_other_and_an_error_becomes_a_refusal(visitor, node):
    began, release = threading.Event(), threading.Event()

    def refuse(request, response):
        raise EpigradError("not today")

    with running(node) as (slow, _), running(node) as (quick, _):
        slow.serve(Trigger, "~/save", lambda *_: (began.set(), release.wait(TIMEOUT)))
        quick.serve(Trigger, "~/reset", refuse)
        waiting = visitor.service("save").call_async(Trigger.Request())
        assert began.wait(TIMEOUT)
        assert (visitor.call("reset").message, waiting.done()) == ("not today", False)
        release.set()


def test_a_request_is_served_after_the_whole_backlog_of_a_drained_topic(visitor, node):
    group, heard, stop = CallbackThread(node), [], threading.Event()
    group.subscribe(Int32, "stream", heard.append, QoSProfile(depth=100), drain=True)
    group.serve(Trigger, "~/save", lambda _, response: setattr(response, "message", str(len(heard))))
    for number in range(50):
        visitor.publish("stream", Int32(data=number))
    assert visitor.publisher("stream", Int32).wait_for_all_acked()
    answer = visitor.service("save").call_async(Trigger.Request())
    answer.add_done_callback(lambda _: stop.set())
    group.run(stop)
    assert answer.result().message == "50"
