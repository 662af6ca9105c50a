"""Motions that branch, learned from unlabelled demonstrations. Builds on `memory`."""

from epigrad_ros.motion.following import Follower
from epigrad_ros.motion.memory import MotionMemory, compile_kernels
from epigrad_ros.motion.records import Branch, Demonstration, Mode, NextState, Rollouts, Unlearned

__all__ = [
    "Branch",
    "Demonstration",
    "Follower",
    "Mode",
    "MotionMemory",
    "NextState",
    "Rollouts",
    "Unlearned",
    "compile_kernels",
]
