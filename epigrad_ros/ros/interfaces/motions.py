"""`~/next_state`, `~/sample_trajectory` and `~/run_motion`."""

import threading
import time
from typing import Any

from rclpy.node import Node

from epigrad_ros import checks
from epigrad_ros.errors import EpigradError
from epigrad_ros.live import motions
from epigrad_ros.live.rollouts import sample_move
from epigrad_ros.live.state import NodeState
from epigrad_ros.live.tracking import MotionTracker
from epigrad_ros.live.waypoints import Waypoint
from epigrad_ros.motion import MotionMemory
from epigrad_ros.motion.waypoints import MAX_VIA
from epigrad_ros.msg import Mode, NextState
from epigrad_ros.ros import convert, limits
from epigrad_ros.ros.interfaces.commands import Commands
from epigrad_ros.ros.runtime.threads import CallbackThread, call_logging_errors
from epigrad_ros.srv import RunMotion, SampleTrajectory

IDLE_PERIOD = 0.1  # seconds between looks for a subscriber
LATE_TICKS = 5  # made up for after a delay; more are skipped


class Motions:
    def __init__(
        self, node: Node, state: NodeState, tracker: MotionTracker, commands: Commands, thread: CallbackThread
    ) -> None:
        self._node, self._state, self._tracker, self._commands = node, state, tracker, commands
        self._publisher = node.create_publisher(NextState, "~/next_state", 10)
        thread.serve(SampleTrajectory, "~/sample_trajectory", self._sample)
        thread.serve(RunMotion, "~/run_motion", self._run_motion)

    def _run_motion(self, request: Any, response: Any) -> None:
        if request.stop:
            self._tracker.stop()
        else:
            self._tracker.choose(self._state.known.named_motion(request.motion)[0])
        response.success = True

    def _sample(self, request: Any, response: Any) -> None:
        state = self._state
        state.check_unblocked()
        name, motion = state.known.named_motion(request.motion)
        names, read = motions.joints_moved(state.known, motion), motions.joints_read(state.known, motion)
        limits.within("via", len(request.via), MAX_VIA, "waypoints")
        start, goal = self._waypoint("start", request.start, read), self._waypoint("goal", request.goal, read)
        via = [self._waypoint(f"via point {index}", each, read) for index, each in enumerate(request.via)]
        if not all(via):
            raise EpigradError(f"via point {via.index(None)} has neither joints nor a position")
        if start and request.from_here:
            raise EpigradError("both from_here and a start were given; expected at most one")
        here = None
        if request.execute:
            self._commands.check_heard()
            here = self._commands.commander.halt(names)
        else:
            try:
                here = state.current_joints(names)
            except EpigradError as error:
                if request.from_here:
                    raise
                response.message = f"the way to the first point is not checked, because {error}"
        if here is not None and request.from_here:
            start = Waypoint(here[[names.index(each) for each in read]])
        seed, passed = None if request.seed < 0 else request.seed, [each for each in via if each]
        move, response.familiar = sample_move(state, motion, seed, here, start=start, via=passed, goal=goal)
        response.success, response.trajectory = True, self._commands.trajectory(move, names)
        if request.execute:
            self._commands.commander.run(move, names)
            self._tracker.choose(name)

    def _waypoint(self, field: str, message: Any, names: tuple[str, ...]) -> Waypoint | None:
        joints, position = convert.joints_of(field, message.joints, names), message.position or None
        if (joints is not None and position) or (message.orientation and not position):
            raise EpigradError(f"{field} must have either joints, or a position with or without an orientation")
        if position:
            return Waypoint(None, position, message.orientation or None, self._state.frame_named(message.frame_id))
        return None if joints is None else Waypoint(checks.finite(field, joints))

    def run(self, stop: threading.Event) -> None:
        period, due = 1 / self._state.settings.next_state_rate, time.monotonic()
        while not stop.wait(due - time.monotonic()):
            if self._tracker.active and self._publisher.get_subscription_count():
                call_logging_errors(self._node, self._tick)
                due = max(due + period, time.monotonic() - LATE_TICKS * period)
            else:
                self._tracker.idle()
                due = time.monotonic() + IDLE_PERIOD

    def _tick(self) -> None:
        now = self._node.get_clock().now()
        if found := self._tracker.update(now.nanoseconds * 1e-9):
            self._publisher.publish(self._message(*found, now.to_msg()))

    def _message(self, name: str, motion: MotionMemory, ahead: Any, stamp: Any) -> Any:
        message = NextState(
            motion=name,
            columns=list(motions.columns_of(motion)),
            phase=float(ahead.phase),
            familiar=bool(ahead.familiar),
            samples=convert.configurations_of(ahead.samples),
            modes=[
                Mode(
                    probability=float(mode.probability),
                    mean=mode.mean.tolist(),
                    covariance=mode.covariance.ravel().tolist(),
                )
                for mode in ahead.modes
            ],
        )
        message.header.stamp, message.header.frame_id = stamp, self._state.known.answer_frame
        return message
