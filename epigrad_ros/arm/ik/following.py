"""Turn targets and joint paths into timed moves that keep a speed limit and stay out of what was unlearned."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from epigrad_ros import checks
from epigrad_ros.arm.ik.batches import MAX_STEP
from epigrad_ros.arm.results import Solution, Status
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

if TYPE_CHECKING:
    from epigrad_ros.arm import ArmMemory

SHORTEST_STEP = 0.001  # seconds between points: controllers want times that strictly increase
SHORTEST_MOVE = 0.02  # seconds for a move from the present pose: a few cycles of a slow controller
TRACKING_ERROR = 0.1  # radians; an arm this close to its last command is taken to be following it
JOINT_TRAVEL = 4.0  # radians that a joint may move for each radian, or size of the workspace, that the tool has to
PAUSE = 1.0  # seconds after its last command is due, from which an arm that is elsewhere follows anew


@dataclass(frozen=True)
class Move:
    """Straight joint moves through `joints` (N, n), each reached `times` (N,) seconds from now."""

    joints: Array
    times: Array


def timed(start: Array, waypoints: Array, max_speed: float, times: Array | None = None) -> Move:
    """The move from `start` through `waypoints` in which no joint is faster than `max_speed`.

    Given the waypoints' own `times`, it keeps their rhythm, and slows all of it alike if any part is too fast.
    """
    distances = np.abs(np.diff(checks.finite("waypoints", waypoints), axis=0, prepend=start[None])).max(axis=1)
    steps = distances / checks.positive("max_speed", max_speed)
    if times is not None and len(times) > 1:
        shown = np.diff(times)
        steps[1:] = shown * max(1.0, (steps[1:] / shown).max())
    steps[:1] = np.maximum(steps[:1], SHORTEST_MOVE)
    return Move(waypoints, np.cumsum(np.maximum(steps, SHORTEST_STEP)))


class Follower:
    """Follows a moving target on one branch. Each command is meant to replace the one before it.

    Unless the memory has a rest posture, spare joints keep to the posture in which the following began.
    """

    def __init__(self, arm: "ArmMemory") -> None:
        self.arm = arm
        self._goal: Array | None = None
        self._previous: Array | None = None  # the goal before that
        self._rest = arm.rest
        self._arrival = -np.inf
        self.status = Status.NOT_READY  # of the last command

    def command(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None,
        joints: ArrayLike,
        now: float,
        max_speed: float,
        **task: Any,
    ) -> Move:
        """The move from the measured `joints` to a target. `now` is in seconds, on any steady clock.

        `task` is as for `ArmMemory.step`, and `status` says afterwards whether the target or the nearest pose is met.
        Raises `EpigradError`, with the cause, if there is none.
        """
        measured = checks.vector("joints", joints, len(self.arm.joint_names))
        speed = checks.positive("max_speed", max_speed)
        # Starting from the measured joints each time would add up their error along the arm's self-motion.
        start = measured
        if self._goal is not None and np.abs(self._goal - measured).max() < TRACKING_ERROR:
            start = self._goal
        elif now > self._arrival + PAUSE and self.arm.rest is None:  # something else has put the arm here
            self._rest = measured.copy()
        solution = self._step(position, orientation, start, task)
        if solution.success and start is not measured and not self.arm.allows_path([measured, solution.joints]):
            solution = self._step(position, orientation, measured, task)
        if not solution.success:
            raise EpigradError(f"{solution.status.value}: {solution.message}")

        # Since it was measured, the arm may have gone any part of the way to the last goal.
        distance = np.abs(solution.joints - measured).max()
        if self._goal is not None and now < self._arrival + SHORTEST_MOVE:
            distance = max(distance, np.abs(solution.joints - self._goal).max())
        duration = max(distance / speed, SHORTEST_MOVE)
        if np.abs(solution.joints - start).max() > 0:
            self._previous = start.copy()
        self._goal, self._arrival, self.status = solution.joints, now + duration, solution.status
        return Move(solution.joints[None], np.array([duration]))

    def _step(self, position: ArrayLike, orientation: ArrayLike | None, start: Array, task: dict[str, Any]) -> Solution:
        """A target that lies far from the tool may take the joints further than one that is close."""
        previous = self._previous if task.get("backlash") and start is self._goal else None
        step = functools.partial(self.arm.step, position, orientation, start, self._rest, previous=previous, **task)
        if (solution := step()).status not in (Status.DISCONTINUOUS, Status.NEAREST):
            return solution
        here = self.arm.predict(start, tool=task.get("tool", ""), frame=task.get("frame", ""))
        distance = np.linalg.norm(here.position - position) / self.arm.size
        if orientation is not None:
            distance += (Rotation.from_quat(here.orientation).inv() * Rotation.from_quat(orientation)).magnitude()
        return step(max_step=MAX_STEP * np.ceil(JOINT_TRAVEL * distance / MAX_STEP + 1e-9))
