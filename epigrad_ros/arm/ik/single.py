"""Call the kernel for one target. The Python around it would otherwise take as long as the solve."""

from collections.abc import Callable
from typing import Any

import numpy as np

from epigrad_ros.arm.ik.acceptance import INVALID
from epigrad_ros.arm.ik.solver import entry_point
from epigrad_ros.arm.results import Solution, Status
from epigrad_ros.checks import Array

NOTHING = np.empty(0)

# The options, position, orientation and start, and for every branch the flat room for its answers and their figures.
Solver = Callable[..., Any]


def solver_for(model: Array, scene: Array, oriented: bool, default_start: Array) -> Solver:
    """A function that returns a `Solution` for plain success, `None` for bad input, and else the kernel's figures and
    its answer. It looks at shapes only, because the kernel checks the numbers."""
    kernel, contiguous, empty, real = entry_point(), np.ascontiguousarray, np.empty, np.dtype(float)
    shape, turn_shape, new, solved = default_start.shape, (4,) if oriented else None, tuple.__new__, Status.SOLVED

    def solve(
        shared: Array, position: Any, orientation: Any, start: Any, room: Any = None, table: Any = NOTHING
    ) -> Any:
        try:
            place, begin = contiguous(position, real), default_start if start is None else contiguous(start, real)
            turn = NOTHING if orientation is None else contiguous(orientation, real)
        except (TypeError, ValueError, OverflowError):
            return None
        if place.shape != (3,) or begin.shape != shape or (turn is not NOTHING and turn.shape != turn_shape):
            return None
        joints = empty(shape) if room is None else room
        code, familiarity, radius, angle, _, _ = figures = kernel(
            model, scene, shared, place, turn, begin, joints, table
        )
        if not code and room is None:
            return new(Solution, (True, solved, joints, joints, familiarity, radius, "", angle))
        return None if code == INVALID else (figures, joints)

    return solve
