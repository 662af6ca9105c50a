"""Read a URDF as ROS packages have them: its text, its tree of joints, and where its meshes lie."""

import os
from dataclasses import dataclass
from pathlib import Path
from xml.dom import minidom
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ExpatError

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.writing import FilePath

MAX_BYTES = 16 << 20  # a humanoid's URDF has well under 1 MB
MESH_FORMATS = (".dae", ".obj", ".stl")
FIXED, PRISMATIC, CONTINUOUS = "fixed", "prismatic", "continuous"
ONE_AXIS = ("revolute", CONTINUOUS, PRISMATIC)


@dataclass(frozen=True)
class Joint:
    """`origin` (4, 4) is in the parent link. The joint moves by `multiplier` times the reading of its `leader`, which
    is itself unless it mimics another, plus `offset`."""

    name: str
    kind: str
    parent: str
    child: str
    origin: Array
    axis: Array
    limits: tuple[float, float]
    leader: str
    multiplier: float
    offset: float


def text_of(path: FilePath) -> str:
    try:
        if not os.path.isfile(path):
            raise OSError("there is no such file")
        if os.path.getsize(path) > MAX_BYTES:
            raise OSError(f"it is larger than {MAX_BYTES >> 20} MB, the limit")
        return minidom.parseString(Path(path).read_bytes().lstrip()).toxml()  # in the encoding that it declares
    except (OSError, ExpatError, LookupError) as error:
        raise EpigradError(f"cannot read {path} as a URDF: {error}") from None


def parsed(text: str, source: FilePath) -> Element:
    """`source` is what a message calls the text."""
    try:
        robot = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise EpigradError(f"cannot read {source} as a URDF: {error}") from None
    for element in robot.iter():
        if "xacro" in element.tag or any("${" in value for value in element.attrib.values()):
            raise EpigradError(f"{source} is a xacro file; expand it first: xacro {Path(source).name} > arm.urdf")
    return robot


def joints_of(robot: Element) -> dict[str, Joint]:
    """Each joint, under the name of the link that it carries."""
    joints = [_joint(element) for element in robot.findall("joint")]
    by_child = {joint.child: joint for joint in joints}
    if len(by_child) < len(joints) or len({joint.name for joint in joints}) < len(joints):
        raise EpigradError("two joints of the URDF have one name, or carry one link")
    return by_child


def path_to(joints: dict[str, Joint], link: str) -> list[Joint]:
    """The joints from the root to `link`."""
    path: list[Joint] = []
    while link in joints:
        if len(path) == len(joints):
            raise EpigradError(f"the joints of the URDF form a loop through the link {link!r}")
        path.append(joints[link])
        link = joints[link].parent
    return path[::-1]


def origin_of(element: Element) -> Array:
    """(4, 4): the `origin` within a joint or a shape."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", numbers(element.find("origin"), "rpy", "0 0 0")).as_matrix()
    pose[:3, 3] = numbers(element.find("origin"), "xyz", "0 0 0")
    return pose


def numbers(element: Element | None, name: str, default: str) -> Array:
    """An attribute that has as many numbers as its `default`."""
    text = default if element is None else element.get(name, default)
    try:
        values = np.array(text.split(), float)
    except ValueError:
        values = np.empty(0)
    if len(values) != len(default.split()) or not (np.abs(values) < 1e30).all():
        raise EpigradError(f'the URDF has {name}="{text[:80]}"; expected numbers such as "{default}"')
    return values


def find_mesh(name: str, urdf: Path) -> Path | None:
    """Look in the folders that hold the URDF, from the nearest outwards, and then in the sourced ROS packages."""
    relative = Path(name.removeprefix("package://").removeprefix("file://"))
    shares = [Path(prefix, "share") for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if prefix]
    places = [folder / relative for folder in (*urdf.parents, *shares)]
    if name.startswith("package://"):  # the package's folder may have been given another name
        places += [Path(folder, *relative.parts[1:]) for folder in urdf.parents]
    return next((place for place in places if place.suffix.lower() in MESH_FORMATS and os.path.isfile(place)), None)


def _joint(element: Element) -> Joint:
    name, kind, mimic = element.get("name", ""), element.get("type", ""), element.find("mimic")
    links = [end.get("link") for tag in ("parent", "child") if (end := element.find(tag)) is not None]
    if len(links) < 2 or not (links[0] and links[1]):
        raise EpigradError(f"the joint {name!r} of the URDF lacks a parent or a child link")
    axis = numbers(element.find("axis"), "xyz", "1 0 0") if kind in ONE_AXIS else np.eye(3)[2]
    if not np.linalg.norm(axis):
        raise EpigradError(f"the axis of the joint {name!r} of the URDF has no direction")
    lower, upper = (float(numbers(element.find("limit"), side, "0")[0]) for side in ("lower", "upper"))
    return Joint(
        name,
        kind,
        links[0],
        links[1],
        origin_of(element),
        axis / np.linalg.norm(axis),
        (-np.inf, np.inf) if kind == CONTINUOUS or not lower < upper else (lower, upper),
        name if mimic is None else mimic.get("joint", ""),
        float(numbers(mimic, "multiplier", "1")[0]),
        float(numbers(mimic, "offset", "0")[0]),
    )
