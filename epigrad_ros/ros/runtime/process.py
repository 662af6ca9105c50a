"""The life of a node's process: start-up, signals and exit."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from epigrad_ros.errors import EpigradError

SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run(name: str, body: Callable[[Any, Callable[[], bool]], None]) -> NoReturn:
    """Call `body(node, interrupted)`, which returns soon after `interrupted()` is true, and end the process.

    Any number of SIGINT or SIGTERM give the exit code 0. An `EpigradError` is logged, and gives 2.
    """
    signalled: list[int] = []  # a handler that took a lock could be interrupted by the next signal
    for number in SIGNALS:
        signal.signal(number, lambda received, _: signalled.append(received))
    import rclpy  # after the handlers are set, so that an early Ctrl-C is as clean as a late one
    from rclpy.signals import SignalHandlerOptions

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node, code = rclpy.create_node(name), 0
    try:
        body(node, lambda: bool(signalled))
    except EpigradError as error:
        node.get_logger().fatal(str(error))
        code = 2
    for number in SIGNALS:  # Python would restore the default as it exits, and a second signal would then kill it
        signal.signal(number, signal.SIG_IGN)
    if any(thread.daemon for thread in threading.enumerate()):
        os._exit(code)  # that thread is still at work, and would crash if the node were destroyed under it
    node.destroy_node()
    rclpy.try_shutdown()
    sys.exit(code)
