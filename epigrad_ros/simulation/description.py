"""Put a URDF file in the form that PyBullet reads correctly."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from epigrad_ros.arm.urdf.document import find_mesh, parsed, text_of


@dataclass(frozen=True)
class Description:
    source: str  # what to call it in a message
    text: str
    missing_collisions: tuple[str, ...] = ()  # collision meshes that were left out


def read_urdf(path: Path) -> Description:
    """Meshes get absolute paths. Those that cannot be found or read are left out: the kinematics need none."""
    robot, missing = parsed(text_of(path), path), []
    for limit in robot.findall("joint[@type='continuous']/limit"):  # ROS ignores these, and PyBullet would not
        limit.attrib.update(lower="0", upper="-1")
    for link in robot.findall("link"):
        for shape in link.findall("*/geometry/mesh/../.."):
            mesh = next(shape.iter("mesh"))
            if file := find_mesh(mesh.get("filename", ""), path):
                mesh.set("filename", str(file))
                continue
            link.remove(shape)
            if shape.tag == "collision":
                missing.append(mesh.get("filename", ""))
    return Description(str(path), as_text(robot), tuple(missing))


def as_text(robot: ElementTree.Element) -> str:
    ElementTree.indent(robot)  # PyBullet misreads a line of over 8,000 characters
    return ElementTree.tostring(robot, encoding="unicode")
