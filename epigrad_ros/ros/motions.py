"""`~/next_state`, `~/sample_trajectory` and `~/run_motion`."""

import contextlib
import threading
import time
from typing import Any

from rclpy.node import Node

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion import MotionMemory
from epigrad_ros.msg import Mode, NextState
from epigrad_ros.ros import convert, repertoire
from epigrad_ros.ros.commands import Commands
from epigrad_ros.ros.keeper import Keeper
from epigrad_ros.ros.lane import Lane, guarded
from epigrad_ros.srv import RunMotion, SampleTrajectory

IDLE_PERIOD = 0.1  # seconds between looks for a subscriber
LATE_TICKS = 5  # made up for after a delay; more are skipped


class _Watch:
    """One motion, followed in the live joint states."""

    def __init__(self, name: str, motion: MotionMemory) -> None:
        self.name, self.motion = name, motion
        self._follower = motion.follow()
        self._expected: Array | None = None

    def look(self, keeper: Keeper, now: float) -> Any:
        """The next state, or `None` if the joints are unknown or stale, or no branch is left."""
        with contextlib.suppress(EpigradError):
            state = repertoire.state_of(keeper, self.motion, self._expected)
            ahead = self._follower.update(state, now, keeper.settings.next_state_samples)
            self._expected = state if ahead.familiar else None
            return ahead
        return None


class Motions:
    def __init__(self, node: Node, keeper: Keeper, commands: Commands, lane: Lane) -> None:
        self._node, self._keeper, self._commands = node, keeper, commands
        self._watches: dict[str, _Watch] = {}
        self._chosen: str | None = ""  # `None` while silenced
        self._turn = 0
        self.running = ""
        self._publisher = node.create_publisher(NextState, "~/next_state", 10)
        lane.serve(SampleTrajectory, "~/sample_trajectory", self._sample)
        lane.serve(RunMotion, "~/run_motion", self._run_motion)

    def choose(self, name: str) -> None:
        """Follow this motion, from its beginning."""
        self._watches.pop(name, None)
        self._chosen = name

    def _run_motion(self, request: Any, response: Any) -> None:
        if request.stop:
            self._chosen = None
        else:
            self.choose(self._keeper.known.named_motion(request.motion)[0])
        response.success = True

    def _sample(self, request: Any, response: Any) -> None:
        keeper = self._keeper
        name, motion = keeper.known.named_motion(request.motion)
        names, start = repertoire.joints_moved(keeper.known, motion), None
        try:
            start = keeper.current(names)
        except EpigradError as error:
            if request.execute:
                raise
            response.message = f"the way to the first point is not checked, because {error}"
        move = repertoire.perform(keeper, motion, None if request.seed < 0 else request.seed, start)
        response.success, response.trajectory = True, self._commands.trajectory(move, names)
        if request.execute:
            self._commands.publisher.publish(response.trajectory)
            self.choose(name)

    def run(self, stop: threading.Event) -> None:
        period, due = 1 / self._keeper.settings.next_state_rate, time.monotonic()
        while not stop.wait(due - time.monotonic()):
            if self._chosen is not None and self._keeper.known.motions and self._publisher.get_subscription_count():
                guarded(self._node, self._tick)
                due = max(due + period, time.monotonic() - LATE_TICKS * period)
            else:
                self.running, self._watches, due = "", {}, time.monotonic() + IDLE_PERIOD

    def _tick(self) -> None:
        """Publish the chosen motion's next state. While the arm is not in it, try the others, one a tick."""
        motions, chosen, now = self._keeper.known.motions, self._chosen, self._node.get_clock().now()
        if not (names := list(motions)):
            return
        watch = self._watch(chosen if chosen and chosen in motions else names[-1], motions)
        ahead = watch.look(self._keeper, now.nanoseconds * 1e-9)
        if not (ahead and ahead.familiar) and len(names) > 1:
            self._turn += 1
            names.remove(watch.name)
            other = self._watch(names[self._turn % len(names)], motions)
            if (
                (there := other.look(self._keeper, now.nanoseconds * 1e-9))
                and there.familiar
                and self._chosen == chosen
            ):
                watch, ahead, self._chosen = other, there, other.name
        self.running = watch.name if ahead and ahead.familiar else ""
        if ahead:
            self._publisher.publish(self._message(watch, ahead, now.to_msg()))

    def _watch(self, name: str, motions: Any) -> _Watch:
        watch = self._watches.get(name)
        if watch is None or watch.motion is not motions[name]:
            watch = _Watch(name, motions[name])
            self._watches = {
                **{other: each for other, each in self._watches.copy().items() if other in motions},
                name: watch,
            }
        return watch

    def _message(self, watch: _Watch, ahead: Any, stamp: Any) -> Any:
        message = NextState(
            motion=watch.name,
            columns=list(repertoire.columns_of(watch.motion)),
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
        message.header.stamp, message.header.frame_id = stamp, self._keeper.known.frame
        return message
