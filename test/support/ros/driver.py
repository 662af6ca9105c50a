"""A robot's driver with no physics: it publishes the joints and tool poses of a simulated arm at set rates.

As a program, it sweeps a Panda: `python -m support.ros.driver JOINT_RATE POSE_RATE NOISE`.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState

from epigrad_ros.ros import convert
from epigrad_ros.ros.runtime.isolation import Child
from epigrad_ros.ros.runtime.process import run
from epigrad_ros.simulation import SimulatedArm
from support.processes import start_program
from support.ros.messages import joint_state, stamped_pose

Path = Callable[[float], np.ndarray]  # seconds to joints
LONGEST_DELAY = 0.1  # seconds of messages that are made up for after a stall


def sweep(body: SimulatedArm, pace: float = 1.0) -> Path:
    """Every joint swings through its range, each at its own frequency, so that the arm never repeats itself."""
    lower, upper = np.clip(body.limits, -2 * np.pi, 2 * np.pi).T
    rates = pace * np.sqrt(np.arange(2, 2 + 3 * len(lower), 3) + np.pi) / 3
    return lambda now: (lower + upper) / 2 + 0.495 * (upper - lower) * np.sin(rates * now)


class Driver:
    """Publishes from a thread while it is entered. `path` and `shift` may be changed meanwhile."""

    def __init__(
        self, node: Any, body: SimulatedArm, path: Path, joint_rate: int = 200, pose_rate: int = 0, noise: float = 0.0
    ) -> None:
        self.path = path
        self.shift = np.zeros(3)  # of the tracker
        self.sent = 0  # joint states
        self._node, self._body, self._noise = node, body, noise
        self._period, self._pose_every = 1 / joint_rate, pose_rate and round(joint_rate / pose_rate)
        self._joints = node.create_publisher(JointState, "joint_states", 100)
        self._poses = node.create_publisher(PoseStamped, "tool_pose", 100)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Driver":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._node.destroy_publisher(self._joints)
        self._node.destroy_publisher(self._poses)

    def _run(self) -> None:
        rng, state, due = np.random.default_rng(1), joint_state(None, self._body.joint_names), time.time()
        while not self._done.wait(due - time.time()):
            joints = self.path(due)
            state.header.stamp, state.position = convert.stamp_of(due), joints.tolist()
            self._joints.publish(state)
            if self._pose_every and self.sent % self._pose_every == 0:
                positions, orientations = self._body.measure(joints[None], rng, self._noise, 4 * self._noise)
                self._poses.publish(stamped_pose(positions[0] + self.shift, orientations[0], stamp=due))
            self.sent += 1
            due = max(due + self._period, time.time() - LONGEST_DELAY)


def start(joint_rate: int, pose_rate: int, noise: float) -> Child:
    return start_program(__name__, joint_rate, pose_rate, noise)


def _drive(node: Any, interrupted: Callable[[], bool]) -> None:
    with contextlib.ExitStack() as stack:
        body, began = stack.enter_context(SimulatedArm("panda")), time.monotonic()
        driver = stack.enter_context(
            Driver(node, body, sweep(body), int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
        )
        while not interrupted():
            time.sleep(0.1)
        print(driver.sent / (time.monotonic() - began), flush=True)  # the rate that was really reached


if __name__ == "__main__":
    run("driver", _drive)
