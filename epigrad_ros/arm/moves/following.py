"""Follow a moving target on one branch, by moves that each end at rest and stay out of what was unlearned."""

import functools
import statistics
from collections import deque
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.ik.batches import MAX_STEP
from epigrad_ros.arm.moves.move import Limits, Move
from epigrad_ros.arm.moves.online import towards
from epigrad_ros.arm.results import Solution, Status
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

if TYPE_CHECKING:
    from epigrad_ros.arm import ArmMemory

JOINT_TRAVEL = 4.0  # radians that a joint may move for each radian, or size of the workspace, that the tool has to
LONGEST_PERIOD = 0.5  # s between targets; those further apart are no stream, and each is reached as soon as can be
PERIODS = 5  # the latest ones, whose median says when the next target will come


class Follower:
    """One run of following. Unless the memory has a rest posture, spare joints keep to that of its `start` (n,)."""

    def __init__(self, arm: "ArmMemory", start: Array) -> None:
        self.arm = arm
        self.status = Status.NOT_READY  # of the last command: whether it meets the target or the nearest pose
        self._rest = start.copy() if arm.rest is None else arm.rest
        self.goal, self._previous = start.copy(), start.copy()
        self._arrivals: deque[float] = deque(maxlen=PERIODS + 1)

    def command(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None,
        state: tuple[Array, Array],
        now: float,
        limits: Limits,
        **task: Any,
    ) -> Move:
        """The move to a target from a `state` of joints and velocities. `now` is in seconds, on any steady clock.

        It is paced to begin braking just when the next target is due. Raises `EpigradError` if there is none.
        """
        self._arrivals.append(now)
        solution = self._step(position, orientation, task)
        if not solution.success:
            raise EpigradError(f"{solution.status.value}: {solution.message}")
        move = towards(*state, solution.joints, limits, self._pace(solution.joints - state[0], limits))
        if not self.arm.allows_path(move.outline()):
            raise EpigradError("blocked: from where the arm is, the move enters what is unlearned or leaves the limits")
        if (solution.joints != self.goal).any():
            self._previous = self.goal
        self.goal, self.status = solution.joints, solution.status
        return move

    def _pace(self, way: Array, limits: Limits) -> float:
        """Seconds for a `way` (n,): a period at the speed `v` for which `way = v·period + v²/2a`, and then `v/a`."""
        periods = np.diff(self._arrivals)
        if not len(periods) or periods[-1] > LONGEST_PERIOD:
            return 0.0
        period = min(statistics.median_low(periods), LONGEST_PERIOD)
        return float(np.sqrt(period**2 + 2 * (np.abs(way) / limits.accelerations).max()))

    def _step(self, position: ArrayLike, orientation: ArrayLike | None, task: dict[str, Any]) -> Solution:
        """From the last goal: the measured joints would add up their error along the arm's self-motion.

        A target that lies far from the tool may take the joints further than one that is close.
        """
        previous = self._previous if task.get("backlash") else None
        step = functools.partial(self.arm.step, position, orientation, self.goal, self._rest, previous=previous, **task)
        if (solution := step()).status not in (Status.DISCONTINUOUS, Status.NEAREST):
            return solution
        here = self.arm.predict(self.goal, tool=task.get("tool", ""), frame=task.get("frame", ""))
        distance = np.linalg.norm(here.position - position) / self.arm.size
        if orientation is not None:
            distance += (Rotation.from_quat(here.orientation).inv() * Rotation.from_quat(orientation)).magnitude()
        return step(max_step=MAX_STEP * np.ceil(JOINT_TRAVEL * distance / MAX_STEP + 1e-9))
