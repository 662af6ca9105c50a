"""The arm measures itself: move, rest, compare the tool with what was predicted before the move, and again."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.arm import ArmMemory
from epigrad_ros.arm.frames.learned import MEASURED
from epigrad_ros.arm.moves.timing import timed_legs
from epigrad_ros.arm.moves.tour import Tour
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.commander import Command, Commander, version_of
from epigrad_ros.live.moving import STOPPED, Outcome, checked_speed, watch_arrival
from epigrad_ros.live.state import NodeState
from epigrad_ros.recording.poses import samples_of

CONFIRMED, UNCONFIRMED = "confirmed", "unconfirmed"
TESTS = 12  # the last poses, on which the accuracy is judged
STANDARD_ERRORS = 2.0  # by which their mean square must be below the accuracy's
STALLED = 0.9  # the last poses are no better if they have this share of the error of so many before them
RINGING, SHORTEST_REST, LONGEST_REST = 0.3, 0.8, 3.0  # s: before measuring begins, and in all
NOISE_SHARE = 0.4  # of the accuracy, to which a rest averages the sensor's noise down
FROZEN = 1.0  # s; a pose that has not changed since this long before the arm arrived is that of a lost marker
LOST = 8  # poses in a row without a measurement, after which it gives up
PERIOD = 0.02  # s between looks at the sensor


@dataclass
class Progress:
    """For each pose that was a test: the `squares` of its error, less the `noise` (m²) in its mean measurement."""

    poses: int = 0
    unseen: int = 0
    squares: list[float] = field(default_factory=list)
    noise: list[float] = field(default_factory=list)

    @property
    def error(self) -> float:
        return _root_mean(self.squares[-TESTS:])

    def confirms(self, accuracy: float) -> bool:
        last = np.array(self.squares[-TESTS:])
        if len(last) < TESTS:
            return False
        spread = max(last.std(ddof=1), np.mean(self.noise[-TESTS:]))
        return bool(max(last.mean(), 0) + STANDARD_ERRORS * spread / math.sqrt(TESTS) <= accuracy**2)

    def has_stalled(self, accuracy: float) -> bool:
        earlier, later = self.squares[-4 * TESTS : -2 * TESTS], self.squares[-2 * TESTS :]
        return len(earlier) == 2 * TESTS and _root_mean(later) > max(STALLED * _root_mean(earlier), accuracy)


def calibrate(
    state: NodeState,
    commander: Commander,
    accuracy: float,
    speed: float,
    max_poses: int,
    cancelled: Callable[[], str],
    report: Callable[[Progress], None],
) -> Outcome:
    """Returns when `accuracy` (m) is confirmed, or with the reason why not. The node learns meanwhile, as ever."""
    accuracy, speed, progress = checks.positive("accuracy", accuracy), checked_speed(speed), Progress()
    if not state.settings.learn:
        raise EpigradError("the parameter learn is false")
    arm, unseen_in_a_row = state.known.require_arm(), 0
    tour = Tour(arm, commander.halt(arm.joint_names), state.executor)
    while progress.poses < checks.whole("max_poses", max_poses, 1, 2**32) and not progress.has_stalled(accuracy):
        if cause := cancelled() or _interruption(state, arm):
            return Outcome(False, STOPPED, cause)
        version = version_of(arm)
        try:
            goal = tour.next_pose(start := commander.halt(arm.joint_names))
            expected = _measurable(arm, goal) if tour.is_free and arm.report.is_registered else None
            move = timed_legs(np.array([start, goal]), state.move_limits(arm.joint_names).slowed(speed), lambda _: True)
            command = commander.run(move, arm.joint_names, version)
        except EpigradError as error:
            return Outcome(False, STOPPED if state.stopped else UNCONFIRMED, str(error))
        if not (outcome := watch_arrival(state, commander, command, cancelled, lambda *_: None)).success:
            return outcome
        measured = _measure(state, command, cancelled, NOISE_SHARE * accuracy)
        if cause := command.ended or cancelled():
            return Outcome(False, STOPPED, cause)
        progress.poses, unseen_in_a_row = progress.poses + 1, 0 if measured else unseen_in_a_row + 1
        if measured is None:
            progress.unseen += 1
            tour.miss(goal, start if unseen_in_a_row == 1 else None)
        elif expected is not None and arm.report.is_registered:
            aimed_at, reached = _measurable(arm, [goal, state.current_joints(arm.joint_names)])
            progress.squares.append(float(((measured[0] - expected - reached + aimed_at) ** 2).sum() - measured[1]))
            progress.noise.append(measured[1])
        report(progress)
        if unseen_in_a_row == LOST:
            causes = state.known.tf_problem or state.known.pairer.waiting or "is the marker in the sensor's sight?"
            return Outcome(False, UNCONFIRMED, f"the tool was not measured at the last {LOST} poses; {causes}")
        if progress.confirms(accuracy):
            return Outcome(True, CONFIRMED, f"the last {TESTS} poses were predicted to {1e3 * progress.error:.2g} mm")
    return Outcome(False, UNCONFIRMED, _why_not(state, arm, progress, accuracy))


def _measurable(arm: ArmMemory, joints: ArrayLike) -> Array:
    return arm.predict(joints, tool=MEASURED, frame=MEASURED).position


def _interruption(state: NodeState, arm: ArmMemory) -> str:
    return "the memory was reset" if state.known.arm is not arm else "~/stop was called" * state.stopped


def _measure(
    state: NodeState, command: Command, cancelled: Callable[[], str], wanted: float
) -> tuple[Array, float] | None:
    """The tool's mean position at rest and its variance (m²), or `None` if it is out of sight."""
    pairer, arrived, found = state.known.pairer, state.clock(), None
    first, (known, _) = arrived + RINGING + max(pairer.lag or 0.0, 0.0), pairer.poses()
    after = known.times[-1] if len(known) else -math.inf
    while (rested := state.clock() - arrived) < LONGEST_REST and not (command.ended or cancelled()):
        state.sleep(PERIOD)
        if rested < SHORTEST_REST:
            continue
        poses, received = pairer.poses(after)
        rows = (received >= first) & (poses.times - poses.since < received - arrived + FROZEN)
        fresh = poses[rows][np.unique(poses.since[rows], return_index=True)[1]]
        if len(fresh):
            positions = state.known.require_arm().as_stored(samples_of(np.empty((len(fresh), 0)), fresh)).positions
            variance = positions.var(axis=0).sum() / max(len(positions) - 1, 1)
            found = positions.mean(axis=0), float(variance)
            if rows.sum() > 2 and variance < wanted**2:
                break
    return found


def _why_not(state: NodeState, arm: ArmMemory, progress: Progress, accuracy: float) -> str:
    after = f"after {progress.poses} poses"
    if not arm.report.is_registered:
        return f"{after} the memory is not ready: {state.lacks or arm.report.lacks}"
    if len(progress.squares) < TESTS:
        return f"{after} only {len(progress.squares)} were chosen freely enough to be tests, of {TESTS} needed"
    noise, missed = _root_mean(progress.noise[-TESTS:]), f"{after} new ones are missed by {1e3 * progress.error:.2g} mm"
    if noise > max(accuracy, progress.error / 2):
        return f"{missed}, but the sensor cannot show better: its mean at rest is uncertain by {1e3 * noise:.2g} mm"
    if progress.has_stalled(accuracy):
        return f"{missed}, and more do not help: the arm may have play, or the sensor may be distorted or drifting"
    return f"{missed}; more poses may do"


def _root_mean(squares: list[float]) -> float:
    return math.sqrt(max(sum(squares) / len(squares), 0)) if squares else math.nan
