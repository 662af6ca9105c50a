"""The arm's servos and its physics, under a trajectory controller."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros.checks import Array
from epigrad_ros.simulation.arm import SimulatedArm
from epigrad_ros.simulation.controller import Controller
from epigrad_ros.simulation.flexible import FlexibleArm

POSITION_GAIN = 0.3  # the share of its error that a motor tries to remove in each step
DEFAULT_EFFORT = 1000.0  # N m or N, where the URDF gives none
SLACK = 1.02  # times a limit, from which it counts as breached


@dataclass
class DriveSettings:
    """Two of the controller's parameters, the servos' time constant (s), and the limits that are watched."""

    interpolate_from_desired_state: bool = False
    allow_partial_joints_goal: bool = False
    servo_lag: float = 0.05
    speed_limit: float = 1.0
    acceleration_limit: float = 5.0


class Drive:
    """Moves `arm` in steps of `time_step` seconds.

    The servos' `setpoint` trails the controller by a first-order lag. A rigid arm has inertia, gravity, contact and
    motors of limited effort. The motors of a flexible arm are at the setpoint, and its body is always at rest under its
    load. `breaches` (2,) counts how often a command took the setpoint past the limit of speed, and of acceleration.
    """

    def __init__(self, arm: SimulatedArm, time_step: float, settings: DriveSettings | None = None) -> None:
        self.arm, self.time_step, self.settings = arm, time_step, settings or DriveSettings()
        self.setpoint = arm.home.copy()
        self.joints = arm.home.copy()
        self.velocities = np.zeros_like(arm.home)
        self.breaches = np.zeros(2, int)
        self._controller = Controller(arm.joint_names, arm.home)
        self._clock = 0.0  # seconds since the last command
        self._speeds, self._is_beyond, self._is_watched = np.zeros_like(arm.home), np.zeros(2, bool), False
        self._efforts = [joint.effort or DEFAULT_EFFORT for joint in arm.body.joints]
        arm.client.setTimeStep(time_step)
        arm.place(arm.home)

    @property
    def idle(self) -> bool:
        """Whether the time of the last waypoint has come."""
        return self._clock >= self._controller.end

    @property
    def desired(self) -> Array:
        """Where the controller wants the joints now."""
        return self._controller.at(self._clock)

    def follow(self, names: Sequence[str], times: ArrayLike, *states: ArrayLike) -> None:
        """Give the controller a trajectory, as `Controller.accept` takes it. A joint stops at its limit."""
        if self.settings.interpolate_from_desired_state:
            start = np.array([self._controller.at(self._clock, order) for order in range(3)])
        else:
            start = np.array([self.joints, self.velocities, np.zeros_like(self.joints)])
        self._controller.accept(names, times, states, start, self.settings.allow_partial_joints_goal)
        self._clock, self._is_watched = 0.0, True

    def explore(self, times: Array, positions: Array) -> None:
        """Go on from `desired` in straight lines, and count no breach."""
        self._controller.accept(self.arm.joint_names, times, [positions], self.desired[None], False)
        self._clock, self._is_watched = 0.0, False

    def step(self) -> None:
        """Advance by one time step."""
        self._clock += self.time_step
        settings, before = self.settings, self.setpoint
        share = -math.expm1(-self.time_step / settings.servo_lag) if settings.servo_lag else 1.0
        self.setpoint = before + share * (np.clip(self.desired, *self.arm.limits.T) - before)
        speeds = (self.setpoint - before) / self.time_step
        peaks = np.abs([speeds, (speeds - self._speeds) / self.time_step]).max(axis=1)
        is_beyond = peaks > SLACK * np.array([settings.speed_limit, settings.acceleration_limit])
        self.breaches += is_beyond & ~self._is_beyond & self._is_watched
        self._speeds, self._is_beyond = speeds, is_beyond
        if isinstance(self.arm.model, FlexibleArm):
            self.joints, self.velocities = self.setpoint, speeds
            self.arm.place(self.joints)
            return
        client, body = self.arm.client, self.arm.body
        client.setJointMotorControlArray(
            body.id,
            body.indices,
            client.POSITION_CONTROL,
            targetPositions=before,  # PyBullet compares it with the joints as they are before the step
            targetVelocities=speeds,
            forces=self._efforts,
            positionGains=[POSITION_GAIN] * len(speeds),
        )
        client.stepSimulation()
        self.joints, self.velocities = np.array([state[:2] for state in client.getJointStates(body.id, body.indices)]).T

    def pose(self) -> tuple[Array, Array]:
        """The tool's true position `(1, 3)` and quaternion `(1, 4)`."""
        pose = np.array([self.arm.body.pose(self.arm.body.tool)])
        return pose[:, :3], pose[:, 3:]
