"""The body that an arm is taken to have: spheres along the line through its learned axes, and a few landmarks."""

from dataclasses import dataclass, field, replace

import numpy as np

from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.record import POINT_WIDTH
from epigrad_ros.arm.kinematics.transforms import ORIGIN, Vector, plus, pose_at, rotated, vector_at
from epigrad_ros.arm.scene.record import ARM_SPHERES, HULL_VERTICES, SPHERES_A_TOOL
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined

# A row of a table of points. The point lies a `SHARE` of the way from the origin of the frame `LINK` back to that of
# the frame before it, and from there at an `OFFSET` (3,) along the axes of the frame `LINK`.
LINK, SHARE, OFFSET = 0, 1, 2
ON_TOOL = -1  # the `LINK` of a sphere that lies at an `OFFSET` in the measured pose

# Shares of the arm's length. The links of a Panda, an iiwa and an xArm6 reach 0.14 to 0.16 from the line, and the
# iiwa's flange 0.063 from its tool's point.
THICKNESS, TOOL_THICKNESS = 0.15, 0.065
LANDMARK_SPACING = 0.16
HAND_RADIUS, HAND_POINTS = 0.09, 6  # a ring around the last axis, whose turn the line alone would not show


@dataclass(frozen=True)
class Body:
    """`spheres` (S, 5) run from the first axis to the tool, whose own come last. Each has its radius and its
    distance `along` the arm (S,), in metres; that is infinite for one of a URDF, which is no guess.
    `length` (m) is that of the whole line."""

    spheres: Array
    radii: Array
    along: Array
    landmarks: Array
    length: float
    hulls: Array = field(default_factory=lambda: np.empty((0, HULL_VERTICES, 3)))  # a URDF's, each in one of the
    hull_frames: Array = field(default_factory=lambda: np.empty(0, int))  # chain's frames

    @classmethod
    def of(cls, chain: Chain | None, joints: Array, thickness: float | None, tool_thickness: float | None) -> "Body":
        """The body of `chain`, whose slides are as long as at any of `joints` (N, n). With no chain, a tool alone."""
        if chain is None:
            tool = np.array([tool_thickness or 0.0])
            return cls(_on_tool(np.zeros((1, 3))), tool, np.zeros(1), np.empty((0, POINT_WIDTH)), 0.0)
        links = np.linalg.norm(np.diff(chain.frames_at(joints)[:, :, ORIGIN:], axis=1), axis=2).max(axis=0)
        length = max(float(links.sum()), 1e-6)
        thickness = THICKNESS * length if thickness is None else thickness
        tool_thickness = min(TOOL_THICKNESS * length, thickness) if tool_thickness is None else tool_thickness
        spacing = max(thickness / 2, length / (ARM_SPHERES - len(links) - 2))
        spheres, along = _line(links, spacing)
        # The spheres are a little larger, to cover the waists between them, and they narrow towards the tool.
        radii = np.minimum(np.hypot(thickness, spacing / 2), tool_thickness + length - along)
        radii[-1], spheres[-1, LINK] = tool_thickness, ON_TOOL
        landmarks = np.vstack([_line(links, LANDMARK_SPACING * length)[0], _hand(chain, length)])
        return cls(spheres, radii, along, landmarks, length)

    def with_shapes(
        self, mounts: Array, hulls: Array, bodies: Array, spheres: Array, is_whole: bool, tool_thickness: float | None
    ) -> "Body":
        """The body with the parts of a URDF's `Shapes`. Its tube stays unless the set `is_whole`.

        `mounts` (m + 1, 4, 4) has each of the chain's frames in the one in which `Shapes` gives the parts on it.
        """

        def in_frames(points: Array, links: Array) -> Array:
            return (points - mounts[links, None, :3, 3]) @ mounts[links, :3, :3]

        body = replace(self, hulls=in_frames(hulls, bodies), hull_frames=bodies)
        if not is_whole or not len(spheres):
            return body
        links = spheres[:, 0].astype(int)
        points = np.column_stack([links, 0 * links, in_frames(spheres[:, None, 1:4], links)[:, 0]])
        radii = np.r_[spheres[:, 4], tool_thickness or spheres[:, 4].min() / 2]
        along = np.r_[np.full(len(links), np.inf), self.length]
        return replace(body, spheres=np.vstack([points, self.spheres[-1:]]), radii=radii, along=along)

    def with_tips(self, tips: list[Array]) -> "Body":
        """The body with spheres as thick as its tool on the way to each of `tips` (3,), given in the measured pose."""
        counts = [np.clip(np.linalg.norm(tip) // (self.radii[-1] + 1e-9) + 1, 1, SPHERES_A_TOOL) for tip in tips]
        points = [tip * (k + 1) / count for tip, count in zip(tips, counts, strict=True) for k in range(int(count))]
        radii, along = (np.pad(each, (0, len(points)), "edge") for each in (self.radii, self.along))
        spheres = np.vstack([self.spheres, _on_tool(np.reshape(points, (-1, 3)))])
        return replace(self, spheres=spheres, radii=radii, along=along)


def _on_tool(offsets: Array) -> Array:
    return np.hstack([np.tile([ON_TOOL, 0.0], (len(offsets), 1)), offsets])


def fixed_points(offsets: Array) -> Array:
    """Points (N, 5) that stand still, at `offsets` (N, 3) in the frame of the first axis."""
    return np.pad(offsets, ((0, 0), (OFFSET, 0)))


def _line(links: Array, spacing: float) -> tuple[Array, Array]:
    """Points at most about `spacing` apart along links of these lengths (m,), and their distances along the line."""
    counts = np.ceil(links / spacing - 0.05).astype(int)
    places = [(0, 0.0), *((link + 1, back / count) for link, count in enumerate(counts) for back in range(count)[::-1])]
    if not counts[-1]:
        places.append((len(links), 0.0))
    frames, shares = np.array(places).T
    ends = np.r_[0, links.cumsum()][frames.astype(int)]
    return np.pad(places, ((0, 0), (0, 3))), ends - shares * np.r_[0, links][frames.astype(int)]


def _hand(chain: Chain, length: float) -> Array:
    angles, last = np.arange(HAND_POINTS) * 2 * np.pi / HAND_POINTS, chain.links[-1, :3, :3]
    ring = HAND_RADIUS * length * np.column_stack([np.cos(angles), np.sin(angles)]) @ last[:2]
    return np.column_stack([np.full(HAND_POINTS, len(chain)), np.full(HAND_POINTS, 0.6), ring])


@inlined
def _point_at(points: Array, point: int, frames: Array) -> Vector:
    link = int(points[point, LINK])
    origin, before = vector_at(frames, np.uint32(link), ORIGIN), vector_at(frames, np.uint32(max(link - 1, 0)), ORIGIN)
    offset = rotated(pose_at(frames, np.uint32(link)), vector_at(points, point, OFFSET))
    return plus(plus(origin, points[point, SHARE], plus(before, -1.0, origin)), 1.0, offset)


@inlined
def landmark_at(model: Record, work: Record, landmark: int) -> Vector:
    """Where a landmark is (m), after `locate`."""
    return _point_at(model.landmarks, landmark, work.frames)


@inlined
def sphere_at(scene: Record, work: Record, sphere: int) -> Vector:
    """Where a sphere's centre is (m), after `locate`."""
    if scene.spheres[sphere, LINK] == ON_TOOL:
        offset = rotated(pose_at(work.tool, 0), vector_at(scene.spheres, sphere, OFFSET))
        return plus(vector_at(work.tool, 0, ORIGIN), 1.0, offset)
    return _point_at(scene.spheres, sphere, work.frames)
