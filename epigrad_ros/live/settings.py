"""The `epigrad` node's parameters, each declared once with its bounds and its description."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.parameter import parameter

PREDICTED_TOOL = "predicted_tool"  # the frame that the node broadcasts


@dataclass
class Settings:
    joint_names: tuple[str, ...] = parameter(
        (), "The arm's joints. By default, those of the memory file or those found on joint_states.", of=str
    )
    lower_limits: tuple[float, ...] = parameter(
        (), "One for each of joint_names; -.inf for a continuous joint. By default, the range seen.", of=float
    )
    upper_limits: tuple[float, ...] = parameter(
        (), "One for each of joint_names; .inf for a continuous joint. By default, the range seen.", of=float
    )
    joint_order: tuple[str, ...] = parameter(
        (), "The joints that move the tool, from base to tool. By default, the samples must show it.", of=str
    )
    command_joints: tuple[str, ...] = parameter(
        (), "The controller's joints, which trajectories name. By default, all joints.", of=str
    )
    robot_description: str = parameter(
        "", "The text of the arm's nominal URDF, for a new memory. By default, it has none."
    )
    tool_link: str = parameter("", "The link of that URDF which carries the marker, and of which the node speaks.")
    frame_id: str = parameter("", "The frame of the tool poses. By default, that of the first one.")
    tool_frame: str = parameter(
        "", "The frame of tf whose pose in frame_id is the tool's. By default, tf gives no samples."
    )
    broadcast_tf: bool = parameter(False, "Whether the predicted tool and the learned base are sent on /tf.", live=True)
    memory_file: str = parameter("", "The file to resume from and to save to. By default, nothing is saved.")
    autosave_period: float = parameter(30.0, "Seconds between saves of new samples.", (0.01, 1e6))
    learn: bool = parameter(True, "Whether samples are learned, or only scored on ~/surprise.", live=True)
    estimate_lag: bool = parameter(True, "Whether to estimate by how much the poses' stamps trail the joints'.")
    seed: int = parameter(0, "The seed of a new memory.", (0, 2**31 - 1))
    capacity: int = parameter(20_000, "The most samples that a new memory stores.", (100, 200_000))
    max_uncertainty: float = parameter(
        0.0, "Metres; a less certain IK answer is refused. 0 lets the memory choose.", (0.0, 1e6)
    )
    thickness: float = parameter(
        0.0, "Metres that the links reach from the line through the axes. 0 means 15% of its length.", (0.0, 20.0)
    )
    tool_thickness: float = parameter(0.0, "The same for the tool's point. 0 means 6.5% of that length.", (0.0, 20.0))
    rest_posture: tuple[float, ...] = parameter(
        (), "Where spare joints settle, one for each of joint_names. By default, the mean of the samples.", of=float
    )
    refuse_unfamiliar: bool = parameter(
        True, "Whether to refuse poses closer to the arm itself, or to the floor, than its samples."
    )
    time_budget: float = parameter(0.02, "Seconds to search before a target is called unreachable.", (1e-5, 10.0))
    max_joint_speed: float = parameter(
        1.0, "The speed limit of every trajectory, in rad/s or m/s.", (1e-3, 1e3), live=True
    )
    max_joint_acceleration: float = parameter(
        5.0, "The same for acceleration, in rad/s² or m/s².", (1e-3, 1e4), live=True
    )
    speed_limits: tuple[float, ...] = parameter(
        (), "Each joint's own speed limit, in the order of joint_names.", of=float
    )
    acceleration_limits: tuple[float, ...] = parameter((), "The same for acceleration.", of=float)
    arrival_tolerance: float = parameter(
        0.01, "How near its goal each joint must rest, for ~/move_to.", (1e-6, 1.0), live=True
    )
    target_timeout: float = parameter(0.5, "Seconds after its stamp from which a target is refused.", (1e-3, 1e6))
    follow_tool: str = parameter("", "The tool whose tip follows ~/target. By default, the measured point.", live=True)
    follow_free: str = parameter("", "x, y or z: the axis of the tool about which any turn will do.", live=True)
    follow_tolerance: float = parameter(
        0.0, "Metres by which a target may be missed. 0 lets the memory choose.", (0.0, 1e3), live=True
    )
    follow_orientation_tolerance: float = parameter(0.0, "The same, in radians.", (0.0, 10.0), live=True)
    follow_position_first: bool = parameter(
        False, "Whether the orientation is met only as nearly as can be.", live=True
    )
    follow_nearest: bool = parameter(False, "Whether a target out of reach is met by the nearest pose.", live=True)
    follow_backlash: bool = parameter(False, "Whether commands take up the learned backlash.", live=True)
    joint_timeout: float = parameter(0.5, "Seconds after which joint states are too stale to move from.", (1e-3, 1e6))
    next_state_rate: float = parameter(100.0, "Messages a second on ~/next_state.", (0.1, 1000.0))
    next_state_samples: int = parameter(8, "Samples in each message on ~/next_state.", (1, 1000))

    @property
    def limits(self) -> Array | None:
        """(n, 2), in the order of `joint_names`."""
        return np.column_stack([self.lower_limits, self.upper_limits]) if self.lower_limits else None

    @property
    def following(self) -> dict[str, Any]:
        """The task for targets that are followed."""
        prefix = "follow_"
        return {
            name.removeprefix(prefix): value for name, value in vars(self).items() if name.startswith(prefix) and value
        }

    def __post_init__(self) -> None:
        count = len(self.joint_names)
        if self.tool_frame and (not self.frame_id or self.tool_frame.rpartition("/")[2] == PREDICTED_TOOL):
            raise EpigradError("parameter tool_frame needs frame_id, and must name a frame that a sensor measures")
        if bool(self.robot_description) != bool(self.tool_link):
            raise EpigradError("the parameters robot_description and tool_link go together")
        if self.follow_free.lower() not in ("", "x", "y", "z"):
            raise EpigradError(f"parameter follow_free is {self.follow_free!r}; expected x, y, z or nothing")
        if self.lower_limits or self.upper_limits:
            for name in ("lower_limits", "upper_limits"):
                if (given := len(getattr(self, name))) != count:
                    raise EpigradError(f"parameter {name} has {given} values; joint_names has {count}")
        for name in ("rest_posture", "speed_limits", "acceleration_limits"):
            if (given := len(getattr(self, name))) not in (0, count):
                raise EpigradError(f"parameter {name} has {given} values; joint_names has {count}")
            if name != "rest_posture" and not all(value >= 1e-3 for value in getattr(self, name)):
                raise EpigradError(f"parameter {name} is {list(getattr(self, name))}; expected 0.001 or more in each")
        for name, names in (("command_joints", self.command_joints), ("joint_order", self.joint_order)):
            if len(set(names)) < len(names):
                raise EpigradError(f"parameter {name} names a joint twice")
            if count and (unknown := set(names) - set(self.joint_names)):
                raise EpigradError(f"parameter {name} has '{min(unknown)}', which is not among joint_names")
