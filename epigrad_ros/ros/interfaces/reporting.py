"""The thread that publishes `~/status`, `/diagnostics` and `~/markers`, and writes the log."""

import math
import threading
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from epigrad_ros.live.state import NodeState
from epigrad_ros.live.tracking import MotionTracker
from epigrad_ros.msg import Status
from epigrad_ros.ros.interfaces.markers import Markers
from epigrad_ros.ros.interfaces.saving import Saving
from epigrad_ros.ros.interfaces.status import diagnose, status_of
from epigrad_ros.ros.runtime.threads import call_logging_errors

LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PERIOD = 1.0  # seconds between reports when nothing happens
POLL_PERIOD = 0.05  # seconds between looks at whether something has
CHANGE_WARNING_TIME = 60.0  # seconds for which the diagnostics still warn of a change that was adapted to


class Reporting:
    def __init__(self, node: Node, state: NodeState, saving: Saving, tracker: MotionTracker, markers: Markers) -> None:
        self._node, self._state, self._saving, self._tracker, self._markers = node, state, saving, tracker, markers
        self._status = node.create_publisher(Status, "~/status", LATCHED_QOS)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged = 0  # the number of the last acknowledgement in the log
        self._changed_at = -math.inf
        self._arm: Any = state.known.arm
        self._phase = (False, False, self._arm.report.changes if self._arm else 0)  # ready, changed, changes

    def run(self, stop: threading.Event) -> None:
        due, status_due = 0.0, self._state.status_due
        while not stop.is_set():
            call_logging_errors(self._node, self._notice)
            periodic = time.monotonic() >= due
            if periodic or status_due.is_set():
                status_due.clear()
                call_logging_errors(self._node, self.report)
            if periodic:
                due = time.monotonic() + PERIOD
                call_logging_errors(self._node, self._markers.publish)
            status_due.wait(POLL_PERIOD)

    def _notice(self) -> None:
        """Turn what the memory has noticed by itself into acknowledgements and a new status."""
        state, arm = self._state, self._state.known.arm
        if arm is not self._arm:
            self._arm, self._phase, self._changed_at = arm, (False, False, 0), -math.inf
        if arm is None:
            return
        report = arm.report
        (was_ready, was_changed, changes), phase = self._phase, (report.ready, report.changed, report.changes)
        if phase == self._phase:
            return
        self._phase = phase
        if report.changed and not was_changed:
            state.acknowledge("adapt", "", True, f"the arm has changed: {report.change}")
        elif not report.changed and (was_changed or report.changes > changes):
            self._changed_at = time.monotonic()
            state.acknowledge("adapt", "", True, f"adapted to a change: {report.change or 'it was none'}")
        elif report.ready and not was_ready and not state.blocked:
            self._node.get_logger().info(
                f"Ready: {report.samples:,} samples, held-out error {report.error * 1e3:.3g} mm."
            )
        state.status_due.set()

    def report(self) -> None:
        node, known = self._node, self._state.known
        status = status_of(self._state)
        status.header.stamp = node.get_clock().now().to_msg()
        status.saved, status.file_problem = self._saving.saved, self._saving.problem
        status.running_motion = self._tracker.running
        self._status.publish(status)
        recently = time.monotonic() - self._changed_at < CHANGE_WARNING_TIME
        entries = diagnose(
            node.get_fully_qualified_name(),
            status,
            known.stream_problem or known.tf_problem or known.pairer.waiting,
            recently,
        )
        self._diagnostics.publish(DiagnosticArray(header=status.header, status=entries))

        # A call of rclpy's logger takes a millisecond or more, so each is given all its lines at once.
        fresh = [each for each in status.acknowledgements if each.number > self._logged]
        self._logged = fresh[-1].number if fresh else self._logged
        if lines := [*known.pairer.notices(), *(_line(each) for each in fresh if each.accepted)]:
            node.get_logger().info("\n".join(lines))
        if lines := [_line(each) for each in fresh if not each.accepted]:
            node.get_logger().warning("\n".join(lines))


def _line(outcome: Any) -> str:
    name = f" '{outcome.name}'" if outcome.name else ""
    return f"{outcome.action}{name}{'' if outcome.accepted else ' refused'}: {outcome.message}"
