"""The yardstick of a round trip: a node on `rclpy.spin` whose services do nothing."""

import contextlib
import functools

import numpy as np
import rclpy
from epigrad_ros.srv import SolveIk, SolvePath
from rclpy.executors import ExternalShutdownException

from epigrad_ros.ros.convert import trajectory_of


@functools.cache
def ready_made(count: int) -> SolvePath.Response:
    rows = np.zeros((count, 7))
    return SolvePath.Response(trajectory=trajectory_of("abcdefg", np.arange(count), rows, rows))


if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("empty")
    node.create_service(SolveIk, "~/solve_ik", lambda request, response: response)
    node.create_service(SolvePath, "~/solve_path", lambda request, _: ready_made(len(request.targets.poses)))
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
