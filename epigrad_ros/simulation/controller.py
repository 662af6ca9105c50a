"""A model of ros2_control's joint_trajectory_controller, with the defaults that it has from Jazzy on."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

AT_REST = float(np.finfo(np.float32).eps)  # the most velocity that a last point may have


def _derivative_of_powers(x: float, order: int, count: int) -> Array:
    return np.array([math.perm(power, order) * x ** max(power - order, 0) for power in range(count)])


# For one to three derivatives at each end of a unit of time: the matrix from those to a polynomial's coefficients.
_HERMITE = {
    given: np.linalg.inv([_derivative_of_powers(end, order, 2 * given) for end in (0, 1) for order in range(given)])
    for given in (1, 2, 3)
}


class Controller:
    """Turns trajectories for the joints `names` into a position for each moment. It holds `home` (n,) at first."""

    def __init__(self, names: Sequence[str], home: Array) -> None:
        self._names = list(names)
        self._times, self._states = np.zeros(1), home[None, None]  # (N,), and (N, derivatives, n)

    @property
    def end(self) -> float:
        """The time of the last point."""
        return float(self._times[-1])

    def accept(
        self, names: Sequence[str], times: ArrayLike, states: Sequence[ArrayLike], start: Array, partial: bool
    ) -> None:
        """Replace the trajectory by one whose `times` (N,) count from now, or raise the reason for rejecting it.

        `states` are the positions (N, len(names)), perhaps with the velocities, and then the accelerations. The way to
        the first point begins at `start` (3, n), unless that point's time has passed. With `partial`, joints that are
        not named keep still.
        """
        times, columns = (
            checks.finite("time_from_start", checks.numbers("time_from_start", times)),
            self._columns(names),
        )
        if len(columns) < len(self._names) and not partial:
            raise EpigradError(
                f"it names {len(columns)} of {len(self._names)} joints, and allow_partial_joints_goal is false"
            )
        if not len(times):
            raise EpigradError("it has no points")
        if (np.diff(times) <= 0).any():
            raise EpigradError("time_from_start does not grow from each point to the next")
        points = np.zeros((len(times), len(states), len(self._names)))
        points[:, 0] = start[0]
        for order, (part, rows) in enumerate(zip(("positions", "velocities", "accelerations"), states, strict=False)):
            points[:, order, columns] = checks.table(part, rows, len(names), len(times))
        if len(states) > 1 and np.abs(points[-1, 1]).max() > AT_REST:
            raise EpigradError("the velocity of its last point is not zero")
        if times[0] > 0:
            times, points = np.r_[0.0, times], np.vstack([start[None, : len(states)], points])
        self._times, self._states = times, points

    def at(self, time: float, order: int = 0) -> Array:
        """The position (n,), or a derivative. Between two points it follows a line, a cubic or a quintic."""
        if time >= self.end:
            return self._states[-1, 0] * (order == 0)
        row, given = int(np.searchsorted(self._times, time, side="right")) - 1, self._states.shape[1]
        span = self._times[row + 1] - self._times[row]
        ends = self._states[row : row + 2] * span ** np.arange(given)[:, None]
        weights = _derivative_of_powers((time - self._times[row]) / span, order, 2 * given) @ _HERMITE[given]
        return weights @ ends.reshape(2 * given, -1) / span**order

    def _columns(self, names: Sequence[str]) -> list[int]:
        for name in names:
            if name not in self._names:
                raise EpigradError(f"there is no joint {name!r}; this arm has: {', '.join(self._names)}")
        if not names or len(set(names)) < len(names):
            raise EpigradError(f"joint_names is {list(names)}; expected at least one joint, and each only once")
        return [self._names.index(name) for name in names]
