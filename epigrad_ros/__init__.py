"""A memory for a robot arm: inverse kinematics, uncertainty, motions and unlearning from samples alone."""

import importlib
import pkgutil
import sys
from typing import TYPE_CHECKING, Any

from epigrad_ros.errors import EpigradError

if TYPE_CHECKING:
    from epigrad_ros.arm import ArmMemory
    from epigrad_ros.memory import LabelledMemory, Memory
    from epigrad_ros.memory.outliers import OutlierDetector
    from epigrad_ros.motion import MotionMemory

__all__ = ["ArmMemory", "EpigradError", "LabelledMemory", "Memory", "MotionMemory", "OutlierDetector"]

# The generated `action`, `msg` and `srv` live apart from the source, in one place under colcon and another under pip.
__path__ = [*pkgutil.extend_path(__path__, __name__), f"{sys.prefix}/lib/epigrad_ros/generated/epigrad_ros"]

_HOMES = {
    "ArmMemory": "arm",
    "LabelledMemory": "memory",
    "Memory": "memory",
    "MotionMemory": "motion",
    "OutlierDetector": "memory.outliers",
}


def __getattr__(name: str) -> Any:
    """Import a public class on first use, so that the command line starts without numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
