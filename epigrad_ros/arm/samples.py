"""Measured pairs of joints and tool pose."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

MAX_BATCH = 5_000_000  # rows in one call
MAX_VALUE = 1e7  # of a joint or a coordinate; more than the Earth's radius
SAME = 2e-6  # readings this close are one, as after a trip through single precision or six decimals


@dataclass(frozen=True)
class Samples:
    """`joints` (N, n), `positions` (N, 3), unit quaternions `orientations` (N, 4) or `None`, and `times` (N,)."""

    joints: Array
    positions: Array
    orientations: Array | None
    times: Array

    @classmethod
    def checked(
        cls,
        width: int,
        joints: ArrayLike,
        positions: ArrayLike,
        orientations: ArrayLike | None,
        times: ArrayLike | None,
    ) -> "Samples":
        """A copy of what a caller passed for an arm of `width` joints, one row or many."""
        joints = checks.table("joints", joints, width)
        count = len(joints)
        if not 0 < count <= MAX_BATCH:
            raise EpigradError(f"joints has {count:,} rows; expected 1 to {MAX_BATCH:,} in one call")
        stamps = np.full(count, time.time()) if times is None else np.atleast_1d(checks.numbers("times", times))
        return cls(
            checks.finite("joints", joints, MAX_VALUE).copy(),
            checks.finite("positions", checks.table("positions", positions, 3, count), MAX_VALUE).copy(),
            None if orientations is None else checks.quaternions("orientations", orientations, count),
            checks.vector("times", stamps, count).copy(),
        )

    @classmethod
    def none(cls, width: int) -> "Samples":
        return cls(np.empty((0, width)), np.empty((0, 3)), None, np.empty(0))

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        """The rows of `parts` in order. Those that have rows must agree on having orientations."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        orientations = [part.orientations for part in parts if part.orientations is not None]
        return cls(
            np.concatenate([part.joints for part in parts]),
            np.concatenate([part.positions for part in parts]),
            np.concatenate(orientations) if orientations else None,
            np.concatenate([part.times for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.joints)

    def __getitem__(self, rows: Array | slice) -> "Samples":
        orientations = None if self.orientations is None else self.orientations[rows]
        return Samples(self.joints[rows], self.positions[rows], orientations, self.times[rows])

    @property
    def outputs(self) -> int:
        """How many numbers a sample measures: 6 for a pose, 3 for a position."""
        return 3 if self.orientations is None else 6

    @property
    def measured(self) -> Array:
        """Positions (N, 3), or positions and quaternions (N, 7), as the kernels take them."""
        return np.hstack([self.positions] if self.orientations is None else [self.positions, self.orientations])

    @cached_property
    def spread(self) -> float:
        """The median distance of a position from the middle of them all, in metres."""
        return float(np.median(np.linalg.norm(self.positions - np.median(self.positions, axis=0), axis=1)))

    def thinned(self, count: int) -> "Samples":
        """At most `count` rows, evenly spaced."""
        return self if len(self) <= count else self[np.linspace(0, len(self) - 1, count).astype(int)]

    def inverted(self) -> "Samples":
        """The poses of the sensor in what it measured. Positions alone stay as they are."""
        if self.orientations is None or not len(self):
            return self
        back = Rotation.from_quat(self.orientations).inv()
        return Samples(self.joints, -back.apply(self.positions), back.as_quat(), self.times)

    def copy(self) -> "Samples":
        return self[np.arange(len(self))]

    def matching(self, joints: Array, **others: Array | None) -> Array:
        """Which rows equal a row of `joints` and of the `others`, named as their fields, that are not `None`."""
        given = {"joints": joints} | {name: rows for name, rows in others.items() if rows is not None}
        own, theirs = np.column_stack([getattr(self, name) for name in given]), np.column_stack(list(given.values()))
        if not len(own) or not len(theirs):
            return np.zeros(len(own), bool)
        return KDTree(theirs).query(own, p=np.inf, distance_upper_bound=SAME)[0] < np.inf

    def pack(self) -> dict[str, Any]:
        return {
            "joints": self.joints,
            "positions": self.positions,
            "orientations": self.orientations,
            "times": self.times,
        }

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Samples":
        joints = section.array("joints", (None, width))
        count = len(joints)
        orientations = section.array("orientations", (count, 4)) if "orientations" in section else None
        return cls(joints, section.array("positions", (count, 3)), orientations, section.array("times", (count,)))
