"""The `epigrad` node's entry point."""

import threading
from collections.abc import Callable
from typing import Any

from epigrad_ros.errors import EpigradError
from epigrad_ros.ros.running import run

PATIENCE = 0.2  # seconds between looks at whether a signal came


def main() -> None:
    """Run the node until SIGINT or SIGTERM, then save."""
    run("epigrad", _serve)


def _serve(node: Any, interrupted: Callable[[], bool]) -> None:
    from rclpy.executors import SingleThreadedExecutor

    from epigrad_ros.ros.fitter import Fitter
    from epigrad_ros.ros.lane import cause_of, guarded
    from epigrad_ros.ros.parameters import declare
    from epigrad_ros.ros.server import Server
    from epigrad_ros.ros.settings import Settings

    settings = declare(node, Settings)
    failures: list[str] = []

    def start() -> None:
        try:
            server.start()
        except Exception as error:
            failures.append(cause_of(node, error))

    executor = SingleThreadedExecutor()  # for the parameter services and the clock; the lanes serve the rest
    executor.add_node(node)
    fitter = Fitter()
    try:
        server = Server(node, settings, fitter)
        threading.Thread(target=start, daemon=True).start()  # a signal does not wait for the compiler
        while not interrupted() and not failures:
            guarded(node, executor.spin_once, PATIENCE)
        server.finish()
    finally:
        fitter.close()
        executor.shutdown()
    if failures:
        raise EpigradError(failures[0])


if __name__ == "__main__":
    main()
