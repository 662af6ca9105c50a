"""What the samples say about each joint: its range, and whether it stands still, mimics others or turns for ever."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.record import MAX_AXES
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, put
from epigrad_ros.errors import EpigradError

STILL = 2e-3  # a joint that varies less than this, and far less than the others, shows only its encoder's noise
TIED = 5e-3  # share of its own variation that a mimicking joint may keep
MANY_TURNS = 2.5 * TURN  # no joint with end stops travels this far
SMOOTH_STEP = 0.5  # rad; readings that mostly step less than this are a continuous record
TRIED = 1.0  # a joint that swept this far without moving the tool will not do so elsewhere
NARROW = 1.2  # rad; within less, even a coupling or a passive axis can hide in the noise
UNBOUNDED = 1e6  # stands for an infinite limit; angles up to it keep their precision


@dataclass(frozen=True)
class JointSpace:
    """The ranges `seen` (n, 2) around `middle` (n,), and masks (n,) of the joints of each kind.

    A joint that `follows` others equals its row of `coupling` (n, n) · joints + its entry of `offsets`. The readings
    of a joint that `wraps` are taken within half a turn of its middle; if it is `continuous`, it has no end stops.
    """

    seen: Array
    middle: Array
    fixed: Array
    follows: Array
    coupling: Array
    offsets: Array
    wraps: Array
    continuous: Array

    @classmethod
    def of(cls, joints: Array, precedence: Array | None = None) -> "JointSpace":
        """The space of `joints` (N, n). Of joints that are tied, the first in the order of `precedence` (n,) leads."""
        count, width = joints.shape
        mean, spread = joints.mean(axis=0), joints.std(axis=0)
        fixed = spread <= min(STILL, TIED * spread.max())
        centred = joints - mean
        products = centred.T @ centred / count
        follows, coupling = np.zeros(width, bool), np.zeros((width, width))
        leaders: list[int] = []
        order = np.arange(width) if precedence is None else precedence
        for joint in order[~fixed[order]].tolist():
            for chosen in [*([leader] for leader in leaders), leaders]:  # a single leader, if one will do
                multipliers = np.linalg.solve(products[np.ix_(chosen, chosen)], products[chosen, joint])
                if products[joint, joint] - multipliers @ products[chosen, joint] < (TIED * spread[joint]) ** 2:
                    follows[joint], coupling[joint, chosen] = True, multipliers
                    break
            else:
                leaders.append(joint)
        seen = np.column_stack([joints.min(axis=0), joints.max(axis=0)])
        middle = np.where(fixed, np.median(joints, axis=0), seen.mean(axis=1))
        offsets, none = (mean - coupling @ mean) * follows, np.zeros(width, bool)
        return cls(seen, middle, fixed, follows, coupling, offsets, none, none)

    @property
    def moving(self) -> Array:
        return np.flatnonzero(~self.fixed)

    @property
    def free(self) -> Array:
        return np.flatnonzero(~self.fixed & ~self.follows)

    @property
    def span(self) -> Array:
        return self.seen[:, 1] - self.seen[:, 0]

    def turning(self, chain: Chain) -> Array:
        """Which joints leave `chain` as it was after a whole turn, and are tied to no other."""
        drive = chain.drive[:, : len(self.seen)]
        whole = (drive == np.rint(drive) * chain.turns[:, None]).all(axis=0)
        turning = whole & drive.any(axis=0)
        return turning & ~self.follows & ~self.coupling.any(axis=0)

    def with_continuous(self, joints: Array, chain: Chain, limits: Array | None) -> "JointSpace":
        """Mark the turning joints whose limits are infinite or, with none given, that were seen to go round."""
        if limits is None:
            steps = np.abs(np.diff(joints, axis=0))
            wraps = (np.quantile(steps, 0.8, axis=0) < SMOOTH_STEP) & (self.span < TURN + 1e-3)
            wraps &= (steps > TURN - np.minimum(3 * np.quantile(steps, 0.8, axis=0), SMOOTH_STEP)).sum(axis=0) > 1
            endless = wraps | (self.span > MANY_TURNS)
        else:
            endless = np.isinf(limits[:, 0]) & np.isinf(limits[:, 1])
        continuous = endless & self.turning(chain) & ~self.wraps
        middle = np.where(continuous, np.angle(np.exp(1j * joints).sum(axis=0)), self.middle)
        space = replace(self, middle=middle, wraps=self.wraps | continuous, continuous=continuous)
        readings = space.wrapped(joints)
        return replace(space, seen=np.column_stack([readings.min(axis=0), readings.max(axis=0)]))

    def wrapped(self, joints: Array) -> Array:
        """`joints`, those that wrap within half a turn of their middle."""
        return joints - (TURN * np.rint((joints - self.middle) / TURN) * self.wraps if self.wraps.any() else 0.0)

    def completed(self, joints: Array) -> Array:
        """`joints` with each mimic where its leaders put it."""
        return np.where(self.follows, joints @ self.coupling.T + self.offsets, joints)

    def active(self, columns: Array) -> Array:
        """The free joints that move one of the joints in `columns`, themselves or through a mimic."""
        return np.intersect1d(self.free, np.union1d(columns, np.flatnonzero(self.coupling[columns].any(axis=0))))

    def limits(self, given: Array | None) -> Array:
        """The limits `given`, or else the ranges seen."""
        seen = self.seen + np.outer(self.fixed, [-STILL, STILL])
        return np.where(self.continuous[:, None], [-np.inf, np.inf], seen) if given is None else given

    def bounds(self, limits: Array | None, active: Array) -> Array:
        """The (n, 2) range of each joint in an answer."""
        given = self.limits(limits)
        known = np.where(self.fixed[:, None], self.middle[:, None], self.seen)
        bounds = np.where(self._untried(active)[:, None], np.clip(known, given[:, :1], given[:, 1:]), given)
        for mimic in np.flatnonzero(np.count_nonzero(self.coupling, axis=1) == 1):
            leader = np.flatnonzero(self.coupling[mimic])[0]
            ends = np.sort((bounds[mimic] - self.offsets[mimic]) / self.coupling[mimic, leader])
            bounds[leader] = np.clip(ends, *bounds[leader])
        return bounds

    def _untried(self, active: Array) -> Array:
        """The joints that the model ignores, but that moved too little to be sure that it may."""
        return ~np.isin(np.arange(len(self.seen)), active) & ~self.follows & (self.span < TRIED)

    def write(self, record: Record, active: Array, chain: Chain, size: float, non_rigid: bool) -> None:
        mimics, periodic = np.flatnonzero(self.follows), self.turning(chain) & (not non_rigid)
        span = np.maximum(self.span, 1e-9)
        ratios = np.abs(chain.drive[:, : len(span)] * chain.turns[:, None]).max(axis=0, initial=0)
        unit = np.where((ratios > 0) & (not non_rigid), 1 / np.where(ratios > 0, ratios, 1), span / np.pi)
        noise = np.where(self.fixed, STILL / 2, 0.0)
        put(
            record,
            width=len(self.seen),
            active_count=len(active),
            active=active,
            mimic_count=len(mimics),
            mimics=mimics,
            coupling=self.coupling,
            offsets=self.offsets,
            middle=self.middle,
            seen_lower=self.seen[:, 0] - noise,
            seen_upper=self.seen[:, 1] + noise,
            extrapolation_weight=np.isin(np.arange(len(span)), active)
            / span
            * np.clip(NARROW * unit / span, 1, 4) ** 0.5,
            untried_weight=self._untried(active) * max(2 * size, 1.0),
            unit=unit,
            wraps=self.wraps,
            periodic=periodic,
            continuous=self.continuous,
            length_scale=size,
        )

    def pack(self) -> dict[str, Any]:
        return {
            "seen": self.seen,
            "middle": self.middle,
            "fixed": self.fixed,
            "follows": self.follows,
            "coupling": self.coupling,
            "offsets": self.offsets,
            "wraps": self.wraps,
            "continuous": self.continuous,
        }

    @classmethod
    def unpack(cls, section: Section, width: int) -> "JointSpace":
        fixed, follows, continuous = (
            section.array(name, (width,), bool) for name in ("fixed", "follows", "continuous")
        )
        if np.count_nonzero(~fixed | follows) > MAX_AXES:
            raise EpigradError(f"more than {MAX_AXES} of its joints move")
        middle, offsets = section.array("middle", (width,)), section.array("offsets", (width,))
        coupling = section.array("coupling", (width, width))
        wraps = continuous | ("wraps" in section and section.array("wraps", (width,), bool))
        return cls(section.array("seen", (width, 2)), middle, fixed, follows, coupling, offsets, wraps, continuous)
