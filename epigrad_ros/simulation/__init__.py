"""Arms in PyBullet: the truth that a memory learns from and is judged by."""

from epigrad_ros.simulation.arm import SimulatedArm
from epigrad_ros.simulation.models import MODELS

__all__ = ["MODELS", "SimulatedArm"]
