"""Write a learned chain as a URDF.

With every joint at zero, each link's frame is parallel to the base's, so a joint is just an offset and an axis. An
axis that a gear or several joints drive becomes a stack of joints on that axis, each of which mimics one of them.
"""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.results import JointFacts, JointKind
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

EFFORT = 100.0  # URDF demands limits of effort and speed, and samples tell neither
VELOCITY = 1.0
ROD_RADIUS = 0.04  # of the longest link, for the picture in RViz


@dataclass(frozen=True)
class _Part:
    """A joint of the URDF, which moves `axis` by `ratio` times the reading in `column`. It is `named` after that joint,
    or else mimics it."""

    name: str
    axis: int
    column: int
    ratio: float
    named: bool


def urdf_of(
    chain: Chain, facts: Sequence[JointFacts], ranges: Array, seen: Array, name: str, base: str, tool: str
) -> str:
    """From the link `base` to the link `tool`. The joints have limits `ranges` (n, 2), and were at `seen` (N, n)."""
    names = [fact.name for fact in facts]
    parts = _parts(chain, names)
    # A joint that turns no axis one to one is a motor: a joint of its own beside the chain, for the others to mimic.
    motors = [joint for joint in chain.joints.tolist() if not any(part.named for part in parts if part.column == joint)]
    joints = [*(part.name for part in parts), *(names[joint] for joint in motors)]
    links, mount = [base], _unused(f"{tool}_mount", joints)
    for joint_name in joints:
        links.append(_unused(f"{joint_name}_link", [*links, tool]))
    _check_names([name], [*links, tool], [*joints, mount])
    frames = chain.frames
    offsets = np.diff(_origins(frames, chain.slides), axis=0, prepend=np.zeros((1, 3)))
    radius = ROD_RADIUS * np.linalg.norm(offsets[1:], axis=1).max()

    def add_moving(
        place: int, parent: str, column: int, ratio: float, slides: bool, offset: Array, axis: Array
    ) -> Element:
        limits, readings = ranges[column], seen[:, column]
        kind = "prismatic" if slides else "revolute" if math.isfinite(limits[1] - limits[0]) else "continuous"
        joint = _add_joint(robot, joints[place], kind, [parent, links[place + 1]], offset, np.zeros(3))
        SubElement(joint, "axis", xyz=spaced(axis))
        limit = SubElement(joint, "limit", effort=spaced([EFFORT]), velocity=spaced([VELOCITY * abs(ratio)]))
        if kind != "continuous":
            lower, upper = np.sort(ratio * np.where(np.isfinite(limits), limits, [readings.min(), readings.max()]))
            limit.attrib.update(lower=spaced([lower]), upper=spaced([upper]))
        fact = facts[column]
        if joints[place] != fact.name:
            SubElement(joint, "mimic", joint=fact.name, multiplier=spaced([ratio]), offset="0")
        elif fact.kind is JointKind.MIMIC and len(fact.leaders) == 1 and fact.leaders[0][0] in joints:
            leader, multiplier = fact.leaders[0]
            SubElement(joint, "mimic", joint=leader, multiplier=spaced([multiplier]), offset=spaced([fact.offset]))
        return SubElement(robot, "link", name=links[place + 1])

    robot = Element("robot", name=name)
    SubElement(robot, "link", name=links[0])
    for place, part in enumerate(parts):
        axis, stack = part.axis, [other for other in parts if other.axis == part.axis]
        offset, direction = offsets[axis] * (part is stack[0]), frames[axis, :3, 2]
        link = add_moving(place, links[place], part.column, part.ratio, chain.slides[axis], offset, direction)
        if part is stack[-1]:
            _add_rod(link, offsets[axis + 1], radius)
    for place, joint in enumerate(motors, len(parts)):
        add_moving(place, links[0], joint, 1.0, False, offsets[0], frames[0, :3, 2])
    SubElement(robot, "link", name=tool)
    _add_joint(robot, mount, "fixed", [links[len(parts)], tool], offsets[-1], angles_of(frames[-1]))
    indent(robot)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(robot, encoding="unicode")}\n'


def angles_of(pose: Array) -> Array:
    """(3,): the roll, pitch and yaw of a transform (4, 4)."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # the angles are then not unique, but still right
        return Rotation.from_matrix(pose[:3, :3]).as_euler("xyz")


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _parts(chain: Chain, names: Sequence[str]) -> list[_Part]:
    parts = []
    for axis, (own, row) in enumerate(zip(chain.columns, chain.drive, strict=True)):
        for column in np.flatnonzero(row).tolist():
            named = column == own and row[column] == 1
            name = names[column] if named else f"axis{axis + 1}_by_{names[column]}"
            parts.append(_Part(name, axis, column, float(row[column]), named))
    return parts


def _check_names(*groups: list[str]) -> None:
    for names in groups:
        for name in names:
            if not name or not name.isprintable() or names.count(name) > 1:
                raise EpigradError(f"{name!r} cannot be a name in the URDF: it is empty, unprintable or used twice")


def _origins(frames: Array, slides: Array) -> Array:
    """A point on each axis, as near as it can be to the next one's, and then the tool. A sliding axis has no place."""
    origins = frames[:, :3, 3].copy()
    for axis in reversed(range(len(slides))):
        direction, onward = frames[axis, :3, 2], origins[axis + 1] - origins[axis]
        origins[axis] += onward if slides[axis] else direction * (direction @ onward)
    return origins


def _add_joint(robot: Element, name: str, kind: str, links: list[str], offset: Array, angles: Array) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=links[0])
    SubElement(joint, "child", link=links[1])
    SubElement(joint, "origin", xyz=spaced(offset), rpy=spaced(angles))
    return joint


def _add_rod(link: Element, reach: Array, radius: float) -> None:
    length = float(np.linalg.norm(reach))
    if length > radius:
        x, y, z = reach
        visual = SubElement(link, "visual")
        SubElement(visual, "origin", xyz=spaced(reach / 2), rpy=spaced([0, math.acos(z / length), math.atan2(y, x)]))
        SubElement(SubElement(visual, "geometry"), "cylinder", radius=spaced([radius]), length=spaced([length]))


def spaced(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.12g}" for number in numbers)
