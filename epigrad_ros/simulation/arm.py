"""An arm in a PyBullet world of its own: where its tool is, and what it touches."""

import weakref
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.simulation import bullet
from epigrad_ros.simulation.body import Body
from epigrad_ros.simulation.description import Description, read_urdf
from epigrad_ros.simulation.flexible import FlexibleArm
from epigrad_ros.simulation.models import MODELS, RigidArm
from epigrad_ros.simulation.sensor import add_noise
from epigrad_ros.simulation.urdf import serial_urdf

OBSTACLE_COLOUR = (0.8, 0.3, 0.25)
LINK = 3  # the entry of one of PyBullet's contacts that names the first body's link


class SimulatedArm:
    """One of `MODELS`, or the arm of a URDF file, with its base at the origin.

    Every method that takes joints takes `(N, n)` or one row, and answers with a row for each.
    """

    def __init__(self, model: str | Path = "panda", tool_link: str | None = None, gui: bool = False) -> None:
        if model not in MODELS and not Path(model).is_file():
            raise EpigradError(f"there is no arm {str(model)!r}; expected a URDF file or one of: {', '.join(MODELS)}")
        self.model = MODELS.get(str(model)) or RigidArm(str(Path(model).resolve()))
        self.client = bullet.connect(gui)
        self._closing = weakref.finalize(self, bullet.disconnect, self.client)  # PyBullet's own fails at exit
        try:
            self.body = self._load(tool_link)
        except EpigradError:
            self.close()
            raise
        if isinstance(self.model, FlexibleArm):
            self.joint_names, self.limits = list(self.model.motor_names), self.model.motor_limits.copy()
        else:
            self.joint_names = [joint.name for joint in self.body.joints]
            self.limits = np.array([joint.limits for joint in self.body.joints])
        self.ranges = np.where(np.isfinite(self.limits), self.limits, [-np.pi, np.pi])  # one turn of a continuous joint
        self.home = self.ranges.mean(axis=1)
        if isinstance(self.model, RigidArm) and self.model.home:
            self.home = np.array(self.model.home[: len(self.home)], float)
        self._obstacles: list[int] = []
        self.place(self.home)

    def __enter__(self) -> "SimulatedArm":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the world. Closing twice does no harm."""
        self._closing()

    def random_joints(self, count: int, rng: np.random.Generator) -> Array:
        """`(count, n)` joints, uniform within the limits; within ±π for a continuous joint."""
        return rng.uniform(self.ranges[:, 0], self.ranges[:, 1], (count, len(self.joint_names)))

    def place(self, joints: ArrayLike) -> None:
        """Put the arm at one row of joints, at rest."""
        self.body.place(self._shapes(joints)[0])

    def poses(self, joints: ArrayLike) -> tuple[Array, Array]:
        """The true positions `(N, 3)` and quaternions `(N, 4)` of the tool link's frame."""
        poses = self._link_poses(joints, [self.body.tool])[:, 0]
        return poses[:, :3].copy(), poses[:, 3:] / np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)

    def skeletons(self, joints: ArrayLike) -> Array:
        """`(N, links, 3)` origins of the moving links, from the base outwards, and then of the tool."""
        return self._link_poses(joints, [*self.body.indices, self.body.tool])[:, :, :3]

    def measure(
        self, joints: ArrayLike, rng: np.random.Generator, position_noise: float = 0, orientation_noise: float = 0
    ) -> tuple[Array, Array]:
        """`poses` with Gaussian noise of the given standard deviations on each axis (m, rad)."""
        return add_noise(*self.poses(joints), rng, position_noise, orientation_noise)

    def add_pillar(self, centre_xy: ArrayLike, radius: float, height: float, solid: bool = True) -> None:
        """Stand a cylinder on the plane of the base (m). Under physics, the arm passes through it unless `solid`."""
        centre = checks.vector("the pillar's centre", centre_xy, 2)
        radius, height = checks.positive("the pillar's radius", radius), checks.positive("the pillar's height", height)
        cylinder, colour = self.client.GEOM_CYLINDER, (*OBSTACLE_COLOUR, 1 if solid else 0.5)
        shape = self.client.createCollisionShape(cylinder, radius=radius, height=height)
        look = self.client.createVisualShape(cylinder, radius=radius, length=height, rgbaColor=colour)
        self._add_obstacle(shape, look, (*centre, height / 2))
        if not solid:
            self.client.setCollisionFilterGroupMask(self._obstacles[-1], -1, 0, 0)

    def add_box(self, lower: ArrayLike, upper: ArrayLike) -> None:
        """Put a solid box, such as a floor or a shelf's board, between two corners (m)."""
        corners = checks.vector("lower", lower, 3), checks.vector("upper", upper, 3)
        half = [checks.positive("a box's size", side) / 2 for side in corners[1] - corners[0]]
        shape = self.client.createCollisionShape(self.client.GEOM_BOX, halfExtents=half)
        look = self.client.createVisualShape(self.client.GEOM_BOX, halfExtents=half, rgbaColor=(*OBSTACLE_COLOUR, 1))
        self._add_obstacle(shape, look, np.mean(corners, axis=0))

    def remove_obstacles(self) -> None:
        """Take away every pillar and box."""
        while self._obstacles:
            self.client.removeBody(self._obstacles.pop())

    def collides(self, joints: ArrayLike) -> Array:
        """`(N,)`: whether any link that moves touches an obstacle. Contact of the arm with itself does not count."""
        closest_points, first, touching = self.client.getClosestPoints, self.body.indices[0], []
        for shape in self._shapes(joints):
            self.body.place(shape)
            contacts = (point for obstacle in self._obstacles for point in closest_points(self.body.id, obstacle, 0.0))
            touching.append(any(point[LINK] >= first for point in contacts))
        return np.array(touching, bool)

    def _add_obstacle(self, shape: int, look: int, centre: ArrayLike) -> None:
        if missing := self.body.missing_collisions:
            raise EpigradError(f"an obstacle needs the arm's collision meshes, but {missing[0]} was not found or read")
        self._obstacles.append(self.client.createMultiBody(0, shape, look, centre))

    def _load(self, tool_link: str | None) -> Body:
        if isinstance(self.model, RigidArm):
            return Body(self.client, read_urdf(bullet.bundled(self.model.urdf)), tool_link or self.model.tool_link)
        if tool_link not in (None, "tool"):
            raise EpigradError(f"tool_link is {tool_link!r}; the tool link of this arm is always 'tool'")
        return Body(self.client, Description("the arm", serial_urdf(self.model.segments)), "tool")

    def _shapes(self, joints: ArrayLike) -> Array:
        """The angles that the body's joints take when the arm reports `joints`."""
        rows = checks.table("joints", joints, len(self.joint_names))
        if isinstance(self.model, RigidArm):
            return rows
        shapes = self.model.transmit(rows)
        for shape in shapes:
            shape -= self.model.compliance * self.body.holding_torques(shape)
        return shapes

    def _link_poses(self, joints: ArrayLike, links: list[int]) -> Array:
        shapes = self._shapes(joints)
        poses = np.empty((len(shapes), len(links), 7))
        for row, shape in zip(poses, shapes, strict=True):
            self.body.place(shape)
            row[:] = [self.body.pose(link) for link in links]
        return poses
