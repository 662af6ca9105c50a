"""Starting helper programs, and waiting for what other processes do."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from epigrad_ros.ros.runtime.isolation import Child

TIMEOUT = 60.0  # seconds; generous, for a busy machine


def start_program(module, *arguments, prefix=(), environment=None):
    """Run a module of this package. `prefix` is the words before the interpreter's."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    command = [*prefix, sys.executable, "-m", module, *map(str, arguments)]
    return Child(command, {**(environment or {}), "PYTHONPATH": path})


def wait_for(condition: Callable[[], Any], what: Any, timeout: float = TIMEOUT, period: float = 0.005) -> Any:
    """The first true value of `condition`. `what` names it in the error, and may be a function."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what() if callable(what) else what}")
        time.sleep(period)
    return value


def wait_until_gone(processes):
    """A zombie counts as gone: in a container, nothing may collect it."""

    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    assert processes
    wait_for(lambda: not any(map(alive, processes)), "the processes to end")
