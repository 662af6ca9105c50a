"""Write the URDF of a serial arm made of rods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from epigrad_ros.simulation.description import as_text

Triple = tuple[float, float, float]

X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Segment:
    """A joint, and the rod that leads from it to the next joint."""

    name: str
    axis: Triple
    reach: Triple  # the rod's far end, in the joint's frame (m)
    limit: float = math.pi  # the joint moves this far to either side (rad or m)
    kind: str = "revolute"  # or "prismatic" or "continuous"
    mass: float = 0.1  # kg, at the middle of the rod
    radius: float = 0.02  # m


def serial_urdf(segments: Sequence[Segment]) -> str:
    """An arm from the link `base` to the link `tool`, which lies at the end of the last rod."""
    robot = ElementTree.Element("robot", name="arm")
    _add(robot, "link", name="base")
    parent, origin = "base", (0.0, 0.0, 0.0)
    for segment in segments:
        child = f"{segment.name}_link"
        _add_rod(_add_link(robot, child, segment.mass, _middle(segment)), segment)
        joint = _add_joint(robot, segment.name, segment.kind, parent, child, origin)
        _add(joint, "axis", xyz=segment.axis)
        if segment.kind != "continuous":
            _add(joint, "limit", lower=-segment.limit, upper=segment.limit, effort=100, velocity=3)
        parent, origin = child, segment.reach
    _add_link(robot, "tool")
    _add_joint(robot, "flange", "fixed", parent, "tool", origin)
    return as_text(robot)


def _add(parent: ElementTree.Element, tag: str, **values: str | float | tuple[float, ...]) -> ElementTree.Element:
    texts = {key: " ".join(map(str, value if isinstance(value, tuple) else [value])) for key, value in values.items()}
    return ElementTree.SubElement(parent, tag, texts)


def _middle(segment: Segment) -> tuple[float, ...]:
    return tuple(length / 2 for length in segment.reach)


def _add_link(
    robot: ElementTree.Element, name: str, mass: float = 1e-3, centre: tuple[float, ...] = (0, 0, 0)
) -> ElementTree.Element:
    link = _add(robot, "link", name=name)
    inertial = _add(link, "inertial")
    _add(inertial, "origin", xyz=centre)
    _add(inertial, "mass", value=mass)
    _add(inertial, "inertia", ixx=1e-4, iyy=1e-4, izz=1e-4, ixy=0, ixz=0, iyz=0)
    return link


def _add_rod(link: ElementTree.Element, segment: Segment) -> None:
    length = math.hypot(*segment.reach)
    if length:
        x, y, z = segment.reach
        along_rod = (0, math.atan2(math.hypot(x, y), z), math.atan2(y, x))
        for tag in ("visual", "collision"):
            shape = _add(link, tag)
            _add(shape, "origin", xyz=_middle(segment), rpy=along_rod)
            _add(_add(shape, "geometry"), "cylinder", radius=segment.radius, length=length)


def _add_joint(
    robot: ElementTree.Element, name: str, kind: str, parent: str, child: str, origin: Triple
) -> ElementTree.Element:
    joint = _add(robot, "joint", name=name, type=kind)
    _add(joint, "parent", link=parent)
    _add(joint, "child", link=child)
    _add(joint, "origin", xyz=origin)
    return joint
