"""The `epigrad` node's entry point."""

import threading
from collections.abc import Callable
from typing import Any

from epigrad_ros.errors import EpigradError
from epigrad_ros.ros.runtime.process import run


def main() -> None:
    """Run the node until SIGINT or SIGTERM, then save."""
    run("epigrad", _serve)


def _serve(node: Any, interrupted: Callable[[], bool]) -> None:
    from epigrad_ros.live.settings import Settings
    from epigrad_ros.ros.runtime.parameters import declare
    from epigrad_ros.ros.runtime.threads import cause_of, spin
    from epigrad_ros.ros.runtime.worker import FitWorker
    from epigrad_ros.ros.server import Server

    settings = declare(node, Settings)
    failures: list[str] = []

    def start() -> None:
        try:
            server.start()
        except Exception as error:
            failures.append(cause_of(node, error))

    worker = FitWorker()
    try:
        server = Server(node, settings, worker)
        threading.Thread(target=start, daemon=True).start()  # a signal does not wait for the compiler
        spin(node, lambda: interrupted() or failures)
        server.finish()
    finally:
        worker.close()
    if failures:
        raise EpigradError(failures[0])


if __name__ == "__main__":
    main()
