"""Moves that begin while the arm is moving, by Ruckig: to a goal, and to a halt."""

import math
from typing import Any

import numpy as np
import ruckig

from epigrad_ros.arm.moves.move import SHORTEST_GAP, Limits, Move
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError


def towards(joints: Array, velocities: Array, goal: Array, limits: Limits, least_time: float = 0.0) -> Move:
    """To rest at `goal`, in no less than `least_time` seconds. From rest, it is a straight move."""
    request = _request(joints, velocities, limits, ruckig.Synchronization.Phase)
    request.target_position, request.minimum_duration = goal.tolist(), least_time
    move = _calculated(request)
    move.joints[-1] = goal
    return move


def braking(joints: Array, velocities: Array, limits: Limits, straight: bool = True) -> Move:
    """To rest as soon as can be: along a `straight` line, or each joint by itself."""
    request = _request(
        joints, velocities, limits, ruckig.Synchronization.Phase if straight else ruckig.Synchronization.No
    )
    request.control_interface = ruckig.ControlInterface.Velocity
    return _calculated(request)


def _request(joints: Array, velocities: Array, limits: Limits, synchronization: Any) -> Any:
    """It must never have intermediate positions: Ruckig would send them to a cloud service."""
    request = ruckig.InputParameter(len(joints))
    request.current_position, request.current_velocity = joints.tolist(), velocities.tolist()
    request.max_velocity, request.max_acceleration = limits.speeds.tolist(), limits.accelerations.tolist()
    request.max_jerk, request.synchronization = [math.inf] * len(joints), synchronization
    return request


def _calculated(request: Any) -> Move:
    """With a point wherever an acceleration changes, the cubics between the points are exactly Ruckig's parabolas."""
    trajectory = ruckig.Trajectory(request.degrees_of_freedom)
    try:
        result = ruckig.Ruckig(request.degrees_of_freedom).calculate(request, trajectory)
    except ruckig.RuckigError as error:
        raise EpigradError(f"the move cannot be timed: {str(error).strip().splitlines()[0]}") from error
    if result.value < 0:
        raise EpigradError(f"the move cannot be timed: {result.name}")
    end = max(trajectory.duration, SHORTEST_GAP)
    phases = np.array([[joint.brake.duration, *joint.t] for joint in trajectory.profiles[0]]).cumsum(axis=1)
    changes = np.unique(phases[(phases > SHORTEST_GAP) & (phases < end - SHORTEST_GAP)])
    times = np.r_[0, changes[np.diff(changes, prepend=0) > SHORTEST_GAP], end]
    states = np.array([trajectory.at_time(time) for time in times.tolist()])
    states[-1, 1] = 0.0
    return Move(states[:, 0], states[:, 1], times)
