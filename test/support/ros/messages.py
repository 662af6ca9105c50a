"""Ready-made messages and requests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from epigrad_ros.srv import SolveIk, SolvePath
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.arm.moves.move import Move
from epigrad_ros.ros import convert

FRAME = "world"


def stamped_pose(position: Any, orientation: Any = None, frame: str = FRAME, stamp: float = 0.0) -> PoseStamped:
    message = PoseStamped(pose=convert.pose_of(position, orientation))
    message.header.frame_id, message.header.stamp = frame, convert.stamp_of(stamp)
    return message


def joint_state(joints: Any, names: Sequence[str] = (), stamp: float = 0.0) -> JointState:
    message = JointState(name=list(names), position=[] if joints is None else list(joints))
    message.header.stamp = convert.stamp_of(stamp)
    return message


def ik_request(position: Any, orientation: Any = None, start: Any = None, frame: str = "") -> Any:
    start = start if isinstance(start, JointState) else joint_state(start)
    return SolveIk.Request(
        target=stamped_pose(position, orientation, frame), position_only=orientation is None, start=start
    )


def path_request(positions: Any, orientations: Any = None, start: Any = None) -> Any:
    request = SolvePath.Request(position_only=orientations is None, start=joint_state(start))
    turned = [None] * len(positions) if orientations is None else orientations
    request.targets.poses = [convert.pose_of(*pose) for pose in zip(positions, turned, strict=True)]
    return request


def demonstration(name: str, columns: Sequence[str], states: Any, duration: float = 2.0) -> JointTrajectory:
    message = convert.trajectory_of(columns, np.linspace(0, duration, len(states)), np.asarray(states, float))
    message.header.frame_id = name
    return message


def move_of(trajectory: JointTrajectory) -> Move:
    times = [convert.seconds(point.time_from_start) for point in trajectory.points]
    joints, velocities = (
        np.array([getattr(each, part) for each in trajectory.points]) for part in ("positions", "velocities")
    )
    return Move(joints, velocities, np.array(times))
