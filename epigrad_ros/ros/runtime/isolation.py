"""Run nodes in a ROS domain of their own on this machine, in child processes that cannot be left behind."""

import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from epigrad_ros.errors import EpigradError

DOMAINS = range(20, 101)  # people choose low numbers, and the ports of higher ones are handed out by the system
STOP_TIMEOUT = 20.0  # seconds for a node to save and exit

# Each of these can make discovery reach beyond this machine.
_PEER_SETTINGS = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_LOCALHOST_ONLY",
    "ROS2_EASY_MODE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)

# Runs a command beside a watcher, which kills their process group once the pipe on standard input closes.
# The system closes that pipe however the parent ends, by SIGKILL too.
_WATCHED = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


@contextlib.contextmanager
def private_domain() -> Iterator[int]:
    """Set this process's environment to an unused domain that is discovered on localhost only, and yield its number.

    Enter it before `rclpy.init()`. Children inherit it.
    """
    saved = {name: os.environ.get(name) for name in (*_PEER_SETTINGS, "ROS_DOMAIN_ID", "ROS_AUTOMATIC_DISCOVERY_RANGE")}
    with socket.socket() as claim:
        domain = _claim_domain(claim)
        _set_environment(dict.fromkeys(_PEER_SETTINGS))
        _set_environment({"ROS_DOMAIN_ID": str(domain), "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"})
        try:
            yield domain
        finally:
            _set_environment(saved)


def _claim_domain(claim: socket.socket) -> int:
    """Bind `claim` to the TCP twin of a domain's first UDP port, where no participant holds that UDP port."""
    for domain in random.SystemRandom().sample(DOMAINS, len(DOMAINS)):
        address = ("127.0.0.1", 7410 + 250 * domain)  # the RTPS standard's port for a domain's first participant
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as participant:
            participant.bind(address)
            claim.bind(address)
            return domain
    raise EpigradError(f"ROS domains {DOMAINS[0]} to {DOMAINS[-1]} are all in use on this machine")


def _set_environment(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


class Child:
    """A running command. It and all that it started end with `stop`, the `with` block, or this process."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (readable after the child has stopped)
        weakref.finalize(self, self._log.close)
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHED, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env={**os.environ, **(environment or {})},
            start_new_session=True,
        )

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    @property
    def output(self) -> str:
        """All that it has written to standard output and error."""
        log = self._log.fileno()
        return os.pread(log, os.fstat(log).st_size, 0).decode(errors="replace")

    def stop(self, how: signal.Signals = signal.SIGINT, timeout: float = STOP_TIMEOUT) -> int:
        """Send a signal, kill whatever is left after `timeout` seconds, and return the exit code."""
        assert self.process.stdin
        with contextlib.closing(self.process.stdin), contextlib.suppress(subprocess.TimeoutExpired):
            self.process.send_signal(how)
            self.process.wait(timeout)
        return self.process.wait()


def node_command(
    module: str, parameters: Mapping[str, Any] | None = None, namespace: str = "", ros_arguments: Sequence[str] = ()
) -> list[str]:
    """The command that runs a node's module, such as `epigrad_ros.ros.node`, in this Python."""
    command = [sys.executable, "-m", module, "--ros-args", *ros_arguments]
    if namespace:
        command += ["-r", f"__ns:=/{namespace.strip('/')}"]
    for name, value in (parameters or {}).items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False, default=os.fspath)}"]
    return command


def start_node(
    module: str, parameters: Mapping[str, Any] | None = None, namespace: str = "", ros_arguments: Sequence[str] = ()
) -> Child:
    """Start a node's module in this process's domain."""
    return Child(node_command(module, parameters, namespace, ros_arguments))
