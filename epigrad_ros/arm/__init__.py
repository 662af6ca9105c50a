"""The memory of an arm: its learned chain and readout, inverse kinematics, and what it has unlearned."""

from epigrad_ros.arm.arm_memory import ArmMemory
from epigrad_ros.arm.frames.frame import Frame
from epigrad_ros.arm.ik.task import Task
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.results import (
    AxisFacts,
    JointFacts,
    JointKind,
    Observations,
    Plan,
    Prediction,
    Report,
    Solution,
    Solutions,
    Status,
    Verdict,
)
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.scene.regions import Box, Examples, JointBox, Region, Sphere, ToolBox, ToolSphere, Unlearned
from epigrad_ros.arm.urdf.corrections import Corrections, JointCorrection
from epigrad_ros.arm.warm_up import compile_kernels

__all__ = [
    "ArmMemory",
    "AxisFacts",
    "Box",
    "Chain",
    "Corrections",
    "Examples",
    "Frame",
    "JointBox",
    "JointCorrection",
    "JointFacts",
    "JointKind",
    "Observations",
    "Plan",
    "Prediction",
    "Region",
    "Report",
    "Samples",
    "Solution",
    "Solutions",
    "Sphere",
    "Status",
    "Task",
    "ToolBox",
    "ToolSphere",
    "Unlearned",
    "Verdict",
    "compile_kernels",
]
