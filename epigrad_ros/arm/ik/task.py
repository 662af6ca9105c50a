"""What a task asks of an answer beside its target, and the same in the form that the kernel reads."""

import math
from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from epigrad_ros import checks
from epigrad_ros.arm.frames.frame import IDENTITY, Frame
from epigrad_ros.arm.ik.goal import HALF_TURN, options
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

AXES = ("x", "y", "z")
LEAST_TOLERANCE = 1e-9  # m or rad; rounding is about as large


class Task(TypedDict, total=False):
    """
    Attributes:
        free: "x", "y" or "z": any turn about this axis of the tool will do.
        tolerance, orientation_tolerance: The metres and radians by which an answer may miss if it can get no closer.
        position_first: Meet the position, and the orientation as nearly as can be.
        nearest: Meet a target out of reach by the nearest pose. Its status is then `NEAREST`.
        backlash: Command each joint past its goal by the learned backlash, for a move that comes from the start.
        tool: The name of the tool whose tip the target is for. By default, the measured pose.
        frame: The name of the frame in which the target is given, or its pose. By default, the sensor's.
    """

    free: str | None
    tolerance: float | None
    orientation_tolerance: float | None
    position_first: bool
    nearest: bool
    backlash: bool
    tool: str
    frame: str | Frame


def options_of(task: Mapping[str, Any], tool: Frame, frame: Frame) -> Array:
    """The kernel's options for a `task` that names this `tool` and `frame`."""
    if unknown := [name for name in task if name not in Task.__annotations__]:
        raise EpigradError(f"there is no option {unknown[0]!r}; a task has: {', '.join(Task.__annotations__)}")
    fields: dict[str, Any] = {name: _flag(task, name) for name in ("position_first", "nearest", "backlash")}
    angle = _tolerance(task, "orientation_tolerance")
    chord = 2 * math.sin(min(angle, math.pi) / 2) or HALF_TURN * fields["position_first"]
    if (free := task.get("free")) is not None:
        if not isinstance(free, str) or free.lower() not in AXES:
            raise EpigradError(f"free is {free!r}; expected 'x', 'y' or 'z', an axis of the tool")
        fields |= {"is_free": True, "free_axis": tool.matrix[:3, AXES.index(free.lower())]}
    if tool is not IDENTITY or frame is not IDENTITY:
        fields |= {"is_mounted": True, "frame": frame.matrix[:3].T.ravel(), "tip": tool.position}
        fields |= {
            "unturn": np.r_[tool.matrix[:3, :3].ravel(), 0, 0, 0],
            "variances": [tool.variances, frame.variances],
        }
    return options(tolerances=(_tolerance(task, "tolerance"), chord), **fields)


def _flag(task: Mapping[str, Any], name: str) -> bool:
    if not isinstance(value := task.get(name, False), int | np.bool_):
        raise EpigradError(f"{name} is {value!r}; expected True or False")
    return bool(value)


def _tolerance(task: Mapping[str, Any], name: str) -> float:
    """Zero leaves it to the model."""
    return 0.0 if task.get(name) is None else max(checks.positive(name, task[name]), LEAST_TOLERANCE)
