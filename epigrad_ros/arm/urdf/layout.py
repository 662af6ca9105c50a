"""The chain from a URDF's root to one of its links."""

from dataclasses import dataclass, replace
from functools import reduce
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS, PASSIVE, Chain
from epigrad_ros.arm.kinematics.joint_space import JointSpace
from epigrad_ros.arm.kinematics.record import MAX_AXES
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.arm.urdf.document import FIXED, ONE_AXIS, PRISMATIC, Joint, joints_of, path_to
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

TRUSTED = 0.5  # share of its range over which a joint is as good as seen: the prior covers what the samples do not


@dataclass(frozen=True)
class Layout:
    """`joints` holds all of the URDF's, by their child links, and `path` those from the root to the tool.

    The `chain` has an axis for each of those that moves. Its joints, `joint_names`, are the ones that mimic no other.
    """

    joints: dict[str, Joint]
    path: list[Joint]
    joint_names: tuple[str, ...]
    limits: Array
    chain: Chain

    @classmethod
    def of(cls, robot: Element, tool: str) -> "Layout":
        joints = joints_of(robot)
        if not isinstance(tool, str) or tool not in joints:
            raise EpigradError(f"tool is {tool!r}; expected one of the URDF's links: {', '.join(joints) or 'none'}")
        path, named = path_to(joints, tool), {joint.name: joint for joint in joints.values()}
        if odd := [joint.name for joint in path if joint.kind not in (FIXED, *ONE_AXIS)]:
            raise EpigradError(f"the joint {odd[0]!r} is not revolute, continuous, prismatic or fixed")
        axes = [_led(joint, named) for joint in path if joint.kind != FIXED]
        if not 0 < len(axes) <= MAX_AXES:
            raise EpigradError(f"{len(axes)} joints move the link {tool!r}; expected 1 to {MAX_AXES}")
        names = tuple(dict.fromkeys(axis.leader for axis in axes))
        limits, drive = np.array([named[name].limits for name in names]), np.zeros((len(axes), MAX_JOINTS))
        links, link = list[Array](), np.eye(4)
        for joint in path:
            link = link @ joint.origin
            if joint.kind != FIXED:
                axis, column = axes[len(links)], names.index(axes[len(links)].leader)
                drive[len(links), column] = axis.multiplier
                ends = np.sort((np.array(axis.limits) - axis.offset) / axis.multiplier)
                limits[column] = np.clip(ends, *limits[column])
                links.append(link @ onto(joint.axis))
                link = onto(joint.axis).T @ motion_of(joint, axis.offset)
        columns = np.array([names.index(axis.name) if axis.name in names else PASSIVE for axis in axes])
        chain = Chain.direct(np.array([*links, link]), columns, np.array([float(a.kind != PRISMATIC) for a in axes]))
        return cls(joints, path, names, limits, replace(chain, drive=drive))

    @property
    def root(self) -> str:
        return self.path[0].parent

    @property
    def axes(self) -> list[Joint]:
        return [joint for joint in self.path if joint.kind != FIXED]

    @property
    def ranges(self) -> Array:
        """(n, 2): the limits, or one turn."""
        return np.where(np.isfinite(self.limits), self.limits, [-np.pi, np.pi])

    def draws(self, count: int) -> Array:
        """(count, n): the same even draws each time."""
        return np.random.default_rng(0).uniform(self.ranges[:, 0], self.ranges[:, 1], (count, len(self.limits)))

    def space(self, joints: Array | None = None) -> JointSpace:
        """In it every joint is free, whether or not it moved in the samples' `joints` (N, n)."""
        width, ranges = len(self.limits), self.ranges
        none = np.zeros(width, bool)
        space = JointSpace(ranges, ranges.mean(axis=1), none, none, np.zeros((width, width)), 0.0 * none, none, none)
        endless = np.isinf(self.limits).all(axis=1) & space.turning(self.chain)
        space = replace(space, wraps=endless, continuous=endless)
        if joints is None:
            return space
        joints = space.wrapped(joints)
        lower, upper = joints.min(axis=0), joints.max(axis=0)
        more = np.maximum(TRUSTED * np.minimum(np.ptp(ranges, axis=1), TURN) - (upper - lower), 0) / 2
        goes_round = space.turning(self.chain) & (np.ptp(ranges, axis=1) >= TURN)  # no reading of it is far from all
        seen = np.where(goes_round[:, None], ranges, np.column_stack([lower - more, upper + more]))
        return replace(space, seen=seen, middle=np.where(goes_round, space.middle, (lower + upper) / 2))

    def body_of(self, link: str) -> tuple[int, list[Array]]:
        """How many axes carry a link, and its poses (4, 4) in the frame that turns with the last of them, or in the
        root. Other joints count as at zero, but a slide, such as a finger's, as at both of its ends."""
        path, axes = path_to(self.joints, link), [joint.name for joint in self.axes]
        carrying = [place for place, joint in enumerate(path) if joint.name in axes]
        first, count = np.eye(4), len(carrying)
        if carrying:
            own = _led(path[carrying[-1]], {joint.name: joint for joint in self.joints.values()})
            first, path = onto(own.axis).T @ motion_of(own, own.offset), path[carrying[-1] + 1 :]

        def pose(end: int) -> Array:
            def placed(joint: Joint) -> Array:
                is_short = joint.kind == PRISMATIC and np.isfinite(joint.limits).all()
                value = joint.limits[end] if is_short else np.clip(0.0, *joint.limits) * (joint.kind in ONE_AXIS)
                return joint.origin @ motion_of(joint, value)

            return reduce(np.matmul, map(placed, path), first)

        return count, [pose(0), pose(1)]


def onto(axis: Array) -> Array:
    """(4, 4): the rotation that takes z to `axis` (3,)."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.align_vectors([axis], [[0.0, 0.0, 1.0]])[0].as_matrix()
    return pose


def motion_of(joint: Joint, value: float) -> Array:
    """(4, 4): of the child link, when `joint` is at `value`."""
    pose = np.eye(4)
    if joint.kind == PRISMATIC:
        pose[:3, 3] = value * joint.axis
    else:
        pose[:3, :3] = Rotation.from_rotvec(value * joint.axis).as_matrix()
    return pose


def _led(joint: Joint, named: dict[str, Joint]) -> Joint:
    """`joint` with a leader that mimics no other."""
    for _ in named:
        if (leader := named.get(joint.leader)) is None or leader.kind not in ONE_AXIS or not joint.multiplier:
            break
        if leader.leader == leader.name:
            return joint
        offset = joint.offset + joint.multiplier * leader.offset
        joint = replace(joint, leader=leader.leader, multiplier=joint.multiplier * leader.multiplier, offset=offset)
    raise EpigradError(f"the joint {joint.name!r} mimics {joint.leader!r}, which does not move it")
