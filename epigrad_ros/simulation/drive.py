"""The arm's controller and its physics: it follows timed waypoints, as a joint trajectory controller does."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.simulation.arm import SimulatedArm
from epigrad_ros.simulation.flexible import FlexibleArm

POSITION_GAIN = 0.3  # the share of its error that a motor tries to remove in each step
DEFAULT_EFFORT = 1000.0  # N m or N, where the URDF gives none


class Drive:
    """Moves `arm` in steps of `time_step` seconds.

    A rigid arm has inertia, gravity, contact and motors of limited effort. The motors of a flexible arm are
    exactly where they are told to be, and its body is always at rest under its load.
    """

    def __init__(self, arm: SimulatedArm, time_step: float) -> None:
        self.arm = arm
        self.time_step = time_step
        self.setpoint = arm.home.copy()
        self.joints = arm.home.copy()
        self.velocities = np.zeros_like(arm.home)
        self._clock = 0.0  # seconds since the last command
        self._times, self._waypoints = np.zeros(1), arm.home[None]
        self._efforts = [joint.effort or DEFAULT_EFFORT for joint in arm.body.joints]
        arm.client.setTimeStep(time_step)
        arm.place(arm.home)

    @property
    def idle(self) -> bool:
        """Whether the time of the last waypoint has come."""
        return bool(self._clock >= self._times[-1])

    def follow(self, names: Sequence[str], times: ArrayLike, positions: ArrayLike) -> None:
        """Drop the present command and go, in straight lines, through a row of `positions` at each of `times`.

        Times are seconds from now, and those that have passed are skipped. Joints that are not named keep still,
        and a joint stops at its limit. With no waypoints, the arm stops.
        """
        times = checks.finite("time_from_start", checks.numbers("time_from_start", times))
        waypoints = np.tile(self.setpoint, (len(times), 1))
        if len(times):
            waypoints[:, self._columns(names)] = checks.table("positions", positions, len(names), len(times))
        if (np.diff(times) <= 0).any():
            raise EpigradError("time_from_start does not grow from each point to the next")
        due = times > 0
        due[-1:] = True  # a command that is wholly late still leads to its end
        self._times = np.r_[0.0, np.maximum(times[due], np.finfo(float).tiny)]
        self._waypoints = np.vstack([self.setpoint, np.clip(waypoints[due], *self.arm.limits.T)])
        self._clock = 0.0

    def step(self) -> None:
        """Advance by one time step."""
        self._clock += self.time_step
        before, self.setpoint = self.setpoint, self._planned()
        speeds = (self.setpoint - before) / self.time_step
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

    def _planned(self) -> Array:
        if self.idle:
            return self._waypoints[-1]
        end = np.searchsorted(self._times, self._clock, side="right")
        share = (self._clock - self._times[end - 1]) / (self._times[end] - self._times[end - 1])
        return self._waypoints[end - 1] + share * (self._waypoints[end] - self._waypoints[end - 1])

    def _columns(self, names: Sequence[str]) -> list[int]:
        known = self.arm.joint_names
        for name in names:
            if name not in known:
                raise EpigradError(f"there is no joint {name!r}; this arm has: {', '.join(known)}")
        if not names or len(set(names)) < len(names):
            raise EpigradError(f"joint_names is {list(names)}; expected at least one joint, and each only once")
        return [known.index(name) for name in names]
