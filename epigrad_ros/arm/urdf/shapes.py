"""A URDF's collision shapes, as convex hulls and as spheres that cover those."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from scipy.spatial import ConvexHull

from epigrad_ros.archive import Section
from epigrad_ros.arm.scene.record import ARM_SPHERES, HULL_VERTICES, MAX_HULLS
from epigrad_ros.arm.urdf.document import find_mesh, numbers, origin_of
from epigrad_ros.arm.urdf.layout import Layout
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

MAX_MESH_BYTES = 200 << 20
SIDES, ROUNDNESS = 24, 1.02  # of the polygon that stands for a circle, and what makes it, or a ball, cover that
SURFACE_POINTS = 3_000


@dataclass(frozen=True)
class Shapes:
    """H convex hulls. Each has `vertices` (H, HULL_VERTICES, 3) in the frame that turns with the last of the axes that
    carry it; `bodies` (H,) counts those axes. `spheres` (S, 5) cover the hulls that move: a body, a centre, a radius.
    `missing` names the meshes that could not be read."""

    vertices: Array
    bodies: Array
    spheres: Array
    missing: tuple[str, ...]

    @classmethod
    def of(cls, robot: Element, layout: Layout, source: Path) -> "Shapes":
        """Meshes are sought around the file `source`."""
        hulls, missing = [], []
        for link in robot.findall("link"):
            body, poses = layout.body_of(link.get("name", ""))
            for shape in link.findall("collision"):
                if (points := _points_of(shape, source)) is None:
                    missing += [mesh.get("filename", "") for mesh in shape.iter("mesh")]
                else:
                    placed = [pose @ origin_of(shape) for pose in poses]
                    hulls.append((body, _extremes(np.vstack([points @ at[:3, :3].T + at[:3, 3] for at in placed]))))
        while len(hulls) > MAX_HULLS:
            hulls = _merged(hulls)
        vertices = np.reshape([hull for _, hull in hulls], (-1, HULL_VERTICES, 3))
        bodies = np.array([body for body, _ in hulls], int)
        spheres = np.reshape(list(_covering(vertices[bodies > 0], bodies[bodies > 0])), (-1, 5))
        return cls(vertices, bodies, spheres, tuple(dict.fromkeys(missing)))

    def pack(self) -> dict[str, Any]:
        parts = {"vertices": self.vertices, "bodies": self.bodies, "spheres": self.spheres}
        return parts | {"missing": np.array(self.missing, str)}

    @classmethod
    def unpack(cls, section: Section, axes: int) -> "Shapes":
        vertices, spheres = section.array("vertices", (None, HULL_VERTICES, 3)), section.array("spheres", (None, 5))
        bodies = section.array("bodies", (len(vertices),), int)
        on_links = np.isin(np.r_[bodies, spheres[:, 0]], np.arange(axes + 1)).all()
        if len(vertices) > MAX_HULLS or len(spheres) >= ARM_SPHERES or not on_links:
            raise EpigradError("it has too many collision shapes, or one on a link that it lacks")
        return cls(vertices, bodies, spheres, tuple(section.array("missing", (None,), str).tolist()))


def _points_of(shape: Element, source: Path) -> Array | None:
    """(N, 3): points whose hull covers one shape, or `None` for a mesh that cannot be read."""
    geometry = shape.find("geometry/*")
    if geometry is None:
        return None
    if geometry.tag == "box":
        return np.array(list(product((-0.5, 0.5), repeat=3))) * numbers(geometry, "size", "0 0 0")
    if geometry.tag != "mesh":
        radius, half = ROUNDNESS * numbers(geometry, "radius", "0")[0], numbers(geometry, "length", "0")[0] / 2
        angles = np.arange(SIDES) * 2 * np.pi / SIDES
        ring = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        return np.vstack(
            [radius * (ring if geometry.tag == "cylinder" else _ways()) + [0, 0, z] for z in (-half, half)]
        )
    file = find_mesh(geometry.get("filename", ""), source)
    if file is None or file.stat().st_size > MAX_MESH_BYTES:
        return None
    import trimesh

    try:
        scene = trimesh.load_scene(file, process=False)
        vertices = (scene.convert_units("meters") if scene.units else scene).to_mesh().vertices
    except Exception:  # each format's loader raises types of its own
        return None
    return vertices * numbers(geometry, "scale", "1 1 1") if len(vertices) and np.isfinite(vertices).all() else None


def _ways() -> Array:
    """(HULL_VERTICES, 3): directions that are spread evenly, on a Fibonacci spiral."""
    heights = np.linspace(-1, 1, HULL_VERTICES)
    angles, radii = np.arange(HULL_VERTICES) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])


def _extremes(points: Array) -> Array:
    """(HULL_VERTICES, 3): the corners of the hull of `points`, repeated, or if they are more the furthest each way."""
    flat_or_few = len(points) < 4 or not np.ptp(points, axis=0).any()
    corners = points if flat_or_few else points[ConvexHull(points, qhull_options="QJ").vertices]
    if len(corners) > HULL_VERTICES:
        spread, axes = np.linalg.eigh(np.cov(corners.T))
        corners = corners[(corners @ axes / (spread + 1e-12) ** 0.25 @ _ways().T).argmax(axis=0)]
    return corners[np.arange(HULL_VERTICES) % len(corners)]


def _merged(hulls: list[tuple[int, Array]]) -> list[tuple[int, Array]]:
    """With one hull in the place of the two of one body that lie most closely together."""
    bodies = np.array([body for body, _ in hulls])
    lower, upper = (np.array([side(hull, axis=0) for _, hull in hulls]) for side in (np.min, np.max))
    sizes = np.linalg.norm(np.maximum(upper[:, None], upper) - np.minimum(lower[:, None], lower), axis=2)
    sizes[(bodies[:, None] != bodies) | np.eye(len(hulls), dtype=bool)] = np.inf
    pair = np.unravel_index(sizes.argmin(), sizes.shape)
    both = int(bodies[pair[0]]), _extremes(np.vstack([hulls[place][1] for place in pair]))
    return [both, *(hull for place, hull in enumerate(hulls) if place not in pair)]


def _covering(hulls: Array, bodies: Array) -> Iterator[Array]:
    """Each hull is cut across its length, again and again where that leaves the largest sphere."""
    rng = np.random.default_rng(0)
    pieces = []
    for hull, body in zip(hulls, bodies, strict=True):
        ends = hull[rng.integers(HULL_VERTICES, size=(2, SURFACE_POINTS))]
        pieces.append((body, np.vstack([hull, ends[0] + rng.random((SURFACE_POINTS, 1)) * (ends[1] - ends[0])])))

    def sphere(points: Array) -> Array:
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        return np.r_[centre, ROUNDNESS * np.linalg.norm(points - centre, axis=1).max()]

    radii = [sphere(points)[3] for _, points in pieces]
    while 0 < len(pieces) < ARM_SPHERES - 1 and max(radii) > 1e-3:
        radii.pop(largest := int(np.argmax(radii)))
        body, points = pieces.pop(largest)
        along = points @ np.linalg.eigh(np.cov(points.T))[1][:, -1]
        is_first = along < (along.min() + along.max()) / 2
        pieces += [(body, points[is_first]), (body, points[~is_first])]
        radii += [sphere(half)[3] for _, half in pieces[-2:]]
    return (np.r_[body, sphere(points)] for body, points in sorted(pieces, key=lambda piece: piece[0]))
