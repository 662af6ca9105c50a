"""Read a URDF file as ROS packages have them, and put it in the form that PyBullet reads correctly."""

import os
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from epigrad_ros.errors import EpigradError

MAX_BYTES = 16 << 20  # a humanoid's URDF has well under 1 MB
MESH_FORMATS = (".dae", ".obj", ".stl")  # those that PyBullet reads


@dataclass(frozen=True)
class Description:
    source: str  # what to call it in a message
    text: str
    missing_collisions: tuple[str, ...] = ()  # collision meshes that were left out


def read_urdf(path: Path) -> Description:
    """Meshes get absolute paths. Those that cannot be found or read are left out: the kinematics need none."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise EpigradError(f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for a URDF")
        robot = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise EpigradError(f"cannot read {path} as a URDF: {error}") from None
    for element in robot.iter():
        if "xacro" in element.tag or any("${" in value for value in element.attrib.values()):
            raise EpigradError(f"{path} is a xacro file; expand it first: xacro {path.name} > arm.urdf")

    missing = []
    for link in robot.findall("link"):
        for shape in link.findall("*/geometry/mesh/../.."):
            mesh = next(shape.iter("mesh"))
            if file := _find_mesh(mesh.get("filename", ""), path):
                mesh.set("filename", str(file))
                continue
            link.remove(shape)
            if shape.tag == "collision":
                missing.append(mesh.get("filename", ""))
    return Description(str(path), as_text(robot), tuple(missing))


def as_text(robot: ElementTree.Element) -> str:
    ElementTree.indent(robot)  # PyBullet misreads a line of over 8,000 characters
    return ElementTree.tostring(robot, encoding="unicode")


def _find_mesh(name: str, urdf: Path) -> Path | None:
    """Look in the folders that hold the URDF, from the nearest outwards, and then in the sourced ROS packages."""
    relative = Path(name.removeprefix("package://").removeprefix("file://"))
    shares = [Path(prefix, "share") for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if prefix]
    places = [folder / relative for folder in (*urdf.parents, *shares)]
    if name.startswith("package://"):  # the package's folder may have been given another name
        places += [Path(folder, *relative.parts[1:]) for folder in urdf.parents]
    return next((place for place in places if place.suffix.lower() in MESH_FORMATS and os.path.isfile(place)), None)
