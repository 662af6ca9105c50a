"""The yardstick of a round trip: a node on `rclpy.spin` whose `SolveIk` service does nothing."""

import contextlib

import rclpy
from epigrad_ros.srv import SolveIk
from rclpy.executors import ExternalShutdownException

if __name__ == "__main__":
    rclpy.init()
    node = rclpy.create_node("empty")
    node.create_service(SolveIk, "~/solve_ik", lambda request, response: response)
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
