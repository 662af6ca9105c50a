"""Calibrate with no tracker: the tool's origin rests in a socket while the arm is moved about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.thinning import distinct_poses
from epigrad_ros.arm.urdf.document import FIXED
from epigrad_ros.arm.urdf.layout import Layout
from epigrad_ros.arm.urdf.origin_fit import HELD, SHIFT, Linearised, OriginFit, fit_origins, groups_of, origin_jacobians
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

FEWEST, MAX_ROWS, MAX_SOCKETS = 4, 100_000, 256  # different poses in a socket, and the limits for all together
SPACING_ERROR = 1e-4  # m, of a printed pair of sockets
TAILS = 100.0  # there is no sensor, so all but a gross error is the arm's own, and counts in full
# m, of a link's prior: shorter links make every error smaller, so a free fit would shrink the arm.
WIDEST_SHIFT = 1.5e-3
WRONG_SPACING = 0.02  # share by which the URDF may disagree with the spacing
LOOSE = 0.005  # share of the arm's length by which a tool that rests in a socket may seem to move, once calibrated


@dataclass(frozen=True)
class Sockets:
    """The `joints` (N, n) of all touches, and the number (N,) of the socket of each. A row of `spacings` (K, 3) has two
    such numbers and the metres between them."""

    joints: Array
    numbers: Array
    spacings: Array

    @classmethod
    def none(cls, width: int) -> "Sockets":
        return cls(np.empty((0, width)), np.empty(0, int), np.empty((0, 3)))

    def adding(self, sockets: Sequence[ArrayLike], spacing: float | None) -> "Sockets":
        """With more. They come in pairs if there is a `spacing` (m)."""
        if not np.iterable(sockets) or not len(sockets):
            raise EpigradError("sockets must be a list with an array of joints for each socket")
        if spacing is not None and len(sockets) % 2:
            raise EpigradError(f"a spacing is that of two sockets, so they must come in pairs; got {len(sockets)}")
        tables = [checks.table(f"socket {place + 1}", each, self.joints.shape[1]) for place, each in enumerate(sockets)]
        for place, table in enumerate(tables):
            if len(table) < FEWEST or distinct_poses(table) < FEWEST:
                raise EpigradError(f"socket {place + 1} has fewer than {FEWEST} different poses; about 30 are better")
        numbers = self.numbers.max(initial=-1) + 1 + np.arange(len(tables))
        if len(self.joints) + sum(map(len, tables)) > MAX_ROWS or numbers[-1] >= MAX_SOCKETS:
            raise EpigradError(f"a memory holds up to {MAX_SOCKETS} sockets, with {MAX_ROWS:,} poses in all")
        pairs = [] if spacing is None else [(n, n + 1, checks.positive("spacing", spacing)) for n in numbers[::2]]
        return Sockets(
            np.vstack([self.joints, *tables]),
            np.r_[self.numbers, numbers.repeat([len(table) for table in tables])],
            np.vstack([self.spacings, *pairs]),
        )

    def linearised(self, chain: Chain) -> Linearised:
        """Each socket is taken to lie in the middle of where `chain` puts the tool in it."""
        points, jacobians = chain.poses(self.joints)[0], origin_jacobians(chain, self.joints)[:, :3]
        members = [self.numbers == number for number in range(self.numbers.max() + 1)]
        centres = np.array([_centre(points[rows]) for rows in members])
        motions = np.array([jacobians[rows].mean(axis=0) for rows in members])
        first, second = self.spacings[:, :2].astype(int).T
        gaps = np.linalg.norm(ways := centres[second] - centres[first], axis=1) + 1e-12
        slopes = np.einsum("ki,kip->kp", ways / gaps[:, None], motions[second] - motions[first])
        known = np.column_stack([slopes, self.spacings[:, 2] - gaps]) / SPACING_ERROR
        return Linearised(centres[self.numbers] - points, jacobians - motions[self.numbers], centres.size, known, TAILS)

    def fit(self, layout: Layout, length: float) -> OriginFit:
        """The tool's origin is corrected too, if a fixed joint places it. `length` is the arm's (m)."""
        if len(self.spacings):
            self._check_spacings(replace(self, spacings=self.spacings[:0]).fit(layout, length).chain)
        groups = groups_of(layout.chain, tip=(SHIFT if layout.path[-1].kind == FIXED else HELD, HELD))
        widest = np.where((groups == SHIFT) & (np.arange(len(groups)) < len(groups) - 6), WIDEST_SHIFT, np.inf)
        found = fit_origins(layout.chain, layout.chain, groups, self.linearised, widest=widest)
        if not found.error < LOOSE * length:
            raise EpigradError(
                f"no arm like the URDF's keeps its tool in the sockets: it strays by {1e3 * found.error:.3g} mm; check"
                " the tool link, the order of the joints, that they are in radians, and that each array is one socket's"
            )
        return found

    def _check_spacings(self, chain: Chain) -> None:
        """A wrong spacing would rescale the whole arm, and fit as well. `chain` was fitted without any."""
        known = self.linearised(chain).known
        assert known is not None
        for spacing, excess in zip(self.spacings[:, 2], known[:, -1] * SPACING_ERROR, strict=True):
            if abs(excess) > WRONG_SPACING * spacing + 3 * SPACING_ERROR:
                raise EpigradError(
                    f"spacing is {spacing:g} m, but by the URDF's lengths two sockets lie {spacing - excess:.3g} m"
                    " apart; measure from centre to centre, or leave the spacing out"
                )

    def pack(self) -> dict[str, Any]:
        return {"joints": self.joints, "numbers": self.numbers, "spacings": self.spacings}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Sockets":
        joints, spacings = section.array("joints", (None, width)), section.array("spacings", (None, 3))
        numbers = section.array("numbers", (len(joints),), int)
        known = np.unique(numbers)
        if not np.array_equal(known, np.arange(len(known))) or not np.isin(spacings[:, :2], known).all():
            raise EpigradError("its sockets are not numbered in order")
        return cls(joints, numbers, spacings)


def _centre(points: Array) -> Array:
    """The mean of `points` (N, 3), without those that lie far from the rest, as when the tool was lifted."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return points[distances <= 5 * np.median(distances)].mean(axis=0)
