"""Waiting for other processes."""

import contextlib
import time

import psutil


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def wait_until_gone(processes):
    """A zombie counts as gone: in a container, nothing may collect it."""

    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    assert processes
    wait_until(lambda: not any(map(alive, processes)))
