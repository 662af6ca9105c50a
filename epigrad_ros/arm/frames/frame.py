"""The pose of a tool or a frame, and how well it is known."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

RADIUS_95 = 2.7955  # standard deviations on each of three axes
UNTURNED = (0.0, 0.0, 0.0, 1.0)
FURTHEST = 1e4  # m


@dataclass(frozen=True)
class Frame:
    """A tool's pose in the measured pose, or a frame's in that of the sensor.

    Attributes:
        position, orientation: (3,) in metres, and (4,) as x, y, z, w.
        variances: Of the position (m²) and of the orientation (rad²), on each axis.
        lost: Whether the arm has changed in a way that leaves it unknown. It is then refused until it is set again.
        anchored: Whether a ready model has known it. From then on it follows the arm through changes.
    """

    position: Array
    orientation: Array
    variances: tuple[float, float] = (0.0, 0.0)
    lost: bool = False
    anchored: bool = False

    @classmethod
    def checked(cls, position: ArrayLike, orientation: ArrayLike | None) -> "Frame":
        place = checks.finite("position", checks.vector("position", position, 3), FURTHEST).copy()
        return cls(place, checks.quaternions("orientation", UNTURNED if orientation is None else orientation, 1)[0])

    @classmethod
    def of(cls, matrix: Array, variances: tuple[float, float] = (0.0, 0.0)) -> "Frame":
        """From a transform (4, 4)."""
        return cls(matrix[:3, 3].copy(), Rotation.from_matrix(matrix[:3, :3]).as_quat(canonical=True), variances)

    @property
    def uncertainty(self) -> float:
        """The radius (m) within which the true origin lies 19 times in 20."""
        return RADIUS_95 * math.sqrt(self.variances[0])

    @property
    def orientation_uncertainty(self) -> float:
        """The same angle (rad)."""
        return RADIUS_95 * math.sqrt(self.variances[1])

    @property
    def rotation(self) -> Rotation:
        return Rotation.from_quat(self.orientation)

    @property
    def matrix(self) -> Array:
        """(4, 4)."""
        return np.block([[self.rotation.as_matrix(), self.position[:, None]], [np.eye(4)[3]]])

    def copy(self) -> "Frame":
        return Frame(self.position.copy(), self.orientation.copy(), self.variances, self.lost, self.anchored)

    def variance_at(self, points: Array) -> Array:
        """The variance (m² on each axis) of `points` (..., 3) that are given in this frame."""
        return self.variances[0] + 2 / 3 * (points**2).sum(axis=-1) * self.variances[1]

    def holding(self, child: "Frame") -> "Frame":
        """A `child` that is given in this frame, in the one in which this is given."""
        shift = float(self.variance_at(child.position)) + child.variances[0]
        return Frame.of(self.matrix @ child.matrix, (shift, self.variances[1] + child.variances[1]))

    def moved_by(self, transform: Array) -> "Frame":
        """The same frame, after the one in which it is given has had its numbers changed by `transform` (4, 4)."""
        return replace(Frame.of(transform @ self.matrix, self.variances), lost=self.lost, anchored=self.anchored)

    def doubted(self, shift: float, limit: float) -> "Frame":
        """The same frame, which may have moved by `shift` metres. Beyond `limit` it is lost."""
        variances = self.variances[0] + shift**2 / 3, self.variances[1]
        return replace(self, variances=variances, lost=self.lost or bool(shift > limit))

    def pack(self) -> dict[str, Any]:
        pose = {"position": self.position, "orientation": self.orientation}
        return {**pose, "variances": self.variances, "lost": self.lost, "anchored": self.anchored}

    @classmethod
    def unpack(cls, section: Section) -> "Frame":
        position, orientation = section.array("position", (3,)), section.array("orientation", (4,))
        cls.checked(position, orientation)
        shift, turn = section.array("variances", (2,)).tolist()
        if min(shift, turn) < 0:
            raise EpigradError("one of its tools or frames has a negative variance")
        flags = section.value("lost", bool), section.value("anchored", bool)
        return cls(position, orientation, (shift, turn), *flags)


IDENTITY = Frame.checked((0, 0, 0), None)
