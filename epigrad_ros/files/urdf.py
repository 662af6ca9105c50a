"""Write a learned chain as a URDF.

With every joint at zero, each link's frame is parallel to the base's, so a joint is just an offset and an axis.
"""

import math
import warnings
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm import ArmMemory, JointKind
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

EFFORT = 100.0  # URDF demands limits of effort and speed, and samples tell neither
VELOCITY = 1.0
ROD_RADIUS = 0.04  # of the longest link, for the picture in RViz


def urdf_of(arm: ArmMemory, name: str = "arm", base: str = "", tool: str = "tool") -> str:
    """The arm's chain, without its readout. The `base` link, by default named after it, is the samples' frame."""
    chain, facts = arm.chain, arm.report.joints
    if chain is None:
        raise EpigradError("no rigid chain describes this arm, so it has no URDF; use the memory itself")
    joints = [arm.joint_names[column] for column in chain.columns]
    links = [base or arm.frame or "base_link", *(f"{joint}_link" for joint in joints), tool]
    mount = f"{tool}_mount"
    _check_names([name], links, [*joints, mount])
    frames = chain.frames
    origins = _origins(frames, chain.slides)
    offsets = np.diff(origins, axis=0, prepend=np.zeros((1, 3)))
    radius = ROD_RADIUS * np.linalg.norm(offsets[1:], axis=1).max()

    robot = Element("robot", name=name)
    SubElement(robot, "link", name=links[0])
    for axis, column in enumerate(chain.columns):
        _add_rod(SubElement(robot, "link", name=links[axis + 1]), offsets[axis + 1], radius)
        fact, (lower, upper) = facts[column], arm.limits[column]
        kind = "prismatic" if chain.slides[axis] else "revolute" if math.isfinite(upper - lower) else "continuous"
        joint = _add_joint(robot, joints[axis], kind, links[axis : axis + 2], offsets[axis], np.zeros(3))
        SubElement(joint, "axis", xyz=_text(frames[axis, :3, 2]))
        limit = SubElement(joint, "limit", effort=_text([EFFORT]), velocity=_text([VELOCITY]))
        if kind != "continuous":
            seen = arm.samples.joints[:, column]
            limit.set("lower", _text([lower if math.isfinite(lower) else seen.min()]))
            limit.set("upper", _text([upper if math.isfinite(upper) else seen.max()]))
        if fact.kind is JointKind.MIMIC and len(fact.leaders) == 1 and fact.leaders[0][0] in joints:
            leader, multiplier = fact.leaders[0]
            SubElement(joint, "mimic", joint=leader, multiplier=_text([multiplier]), offset=_text([fact.offset]))
    SubElement(robot, "link", name=tool)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # the angles are then not unique, but still right
        angles = Rotation.from_matrix(frames[-1, :3, :3]).as_euler("xyz")
    _add_joint(robot, mount, "fixed", links[-2:], offsets[-1], angles)
    indent(robot)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(robot, encoding="unicode")}\n'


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
    SubElement(joint, "origin", xyz=_text(offset), rpy=_text(angles))
    return joint


def _add_rod(link: Element, reach: Array, radius: float) -> None:
    length = float(np.linalg.norm(reach))
    if length > radius:
        x, y, z = reach
        visual = SubElement(link, "visual")
        SubElement(visual, "origin", xyz=_text(reach / 2), rpy=_text([0, math.acos(z / length), math.atan2(y, x)]))
        SubElement(SubElement(visual, "geometry"), "cylinder", radius=_text([radius]), length=_text([length]))


def _text(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.12g}" for number in numbers)
