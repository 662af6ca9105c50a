"""Checking that processes have ended."""

import contextlib

import psutil

from benchmarks.ros_client import wait_for


def wait_until_gone(processes):
    """A zombie counts as gone: in a container, nothing may collect it."""

    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    assert processes
    wait_for(lambda: not any(map(alive, processes)), "the processes to end")
