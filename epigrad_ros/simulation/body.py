"""A robot loaded in PyBullet, seen as one chain of joints from its base to its tool."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.simulation import bullet
from epigrad_ros.simulation.description import Description


@dataclass(frozen=True)
class Joint:
    """A joint of the URDF. PyBullet gives it and the link that it carries the same index."""

    index: int
    name: str
    moves: bool
    limits: tuple[float, float]
    effort: float
    link: str
    parent: int  # -1 is the base


class Body:
    """The joints that move the tool link. The others, such as a gripper's, stay at zero."""

    def __init__(self, client: Any, robot: Description, tool_link: str | None) -> None:
        self.client = client
        self.id = bullet.load(client, robot)
        self.missing_collisions = robot.missing_collisions
        self._all = [self._describe(index) for index in range(client.getNumJoints(self.id))]
        self.tool = self._find_link(tool_link) if tool_link else self._find_tool()
        self.joints = self._moving_joints(self.tool)
        if not self.joints:
            raise EpigradError(f"no joint of {robot.source} moves the tool link; name a link that moves")
        self.indices = [joint.index for joint in self.joints]
        self.tool_link = self._all[self.tool].link
        self.base_link = client.getBodyInfo(self.id)[0].decode()
        # The client builds a new wrapper at each attribute access, which costs as much as these calls do.
        self._reset, self._link_state = client.resetJointStatesMultiDof, client.getLinkState

    def place(self, angles: Array) -> None:
        """Put the joints at `angles`, at rest."""
        self._reset(self.id, self.indices, angles[:, None].tolist())

    def pose(self, link: int) -> tuple[float, ...]:
        """Position and quaternion of a link's own frame, which is not its centre of mass."""
        state = self._link_state(self.id, link, computeForwardKinematics=True)
        return (*state[4], *state[5])

    def holding_torques(self, angles: Array) -> Array:
        """What each joint must exert to hold `angles` against gravity. Every moving joint must be in the chain."""
        rest = [0.0] * len(angles)
        return np.array(self.client.calculateInverseDynamics(self.id, angles.tolist(), rest, rest))

    def _describe(self, index: int) -> Joint:
        info = self.client.getJointInfo(self.id, index)
        name, kind, lower, upper = info[1].decode(), info[2], info[8], info[9]
        if kind not in (self.client.JOINT_REVOLUTE, self.client.JOINT_PRISMATIC, self.client.JOINT_FIXED):
            raise EpigradError(f"joint {name!r} has several axes; expected revolute, continuous, prismatic or fixed")
        limits = (lower, upper) if lower <= upper else (-np.inf, np.inf)
        return Joint(index, name, kind != self.client.JOINT_FIXED, limits, info[10], info[12].decode(), info[16])

    def _find_link(self, name: str) -> int:
        names = [joint.link for joint in self._all]
        if name not in names:
            raise EpigradError(f"the robot has no link {name!r} beyond its base; it has: {', '.join(names)}")
        return names.index(name)

    def _find_tool(self) -> int:
        """The end of the chain with the most joints, or where several such chains part, as fingers do at a hand."""
        parents = {joint.parent for joint in self._all}
        ends = [joint.index for joint in self._all if joint.index not in parents]
        most = max((len(self._moving_joints(end)) for end in ends), default=0)
        paths = [set(self._path(end)) for end in ends if len(self._moving_joints(end)) == most]
        return max(set.intersection(*paths) if paths else (), default=-1)  # a link comes after its parent

    def _path(self, link: int) -> list[int]:
        return [] if link < 0 else [*self._path(self._all[link].parent), link]

    def _moving_joints(self, link: int) -> list[Joint]:
        return [self._all[index] for index in self._path(link) if self._all[index].moves]
