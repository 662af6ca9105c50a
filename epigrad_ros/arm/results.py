"""What the arm's memory answers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from epigrad_ros.checks import Array


class Status(StrEnum):
    """In the order of the solver's codes."""

    SOLVED = "solved"
    NOT_READY = "not ready"
    UNREACHABLE = "unreachable"
    UNLEARNED = "unlearned"
    TOO_UNCERTAIN = "too uncertain"
    POSITION_ONLY = "position only"  # the arm has too few joints for this orientation; the position alone would do
    DISCONTINUOUS = "discontinuous"  # the target can be reached, but not by a small step from the one before
    UNFAMILIAR = "unfamiliar"  # the arm would come closer to itself or to the floor than it has been
    BLOCKED = "blocked"  # the target is allowed, but the way to it is not
    NEAREST = "nearest"  # a success that was asked for: the target is out of reach, and this is the nearest pose


class Verdict(StrEnum):
    LEARNED = "learned"
    REPEATED = "repeated"  # the arm stood still
    SUSPECT = "suspect"  # too surprising to learn
    CHANGED = "changed"  # a sample of an arm that has changed


class JointKind(StrEnum):
    REVOLUTE = "revolute"
    CONTINUOUS = "continuous"
    PRISMATIC = "prismatic"
    MIMIC = "mimic"
    FIXED = "fixed"  # never moved
    IDLE = "idle"  # moves, but not what is measured
    FREE = "free"  # of an arm that is no chain


class Solution(NamedTuple):
    """On failure `joints` is the start, and `closest` the best attempt.

    `familiarity` runs from 0 to 1, with 0.5 at the edge of the known. The tool will be within `uncertainty` metres
    of the target 19 times in 20, and its orientation within `orientation_uncertainty` radians, which is NaN if none
    was asked for. All three describe `closest`.
    """

    success: bool
    status: Status
    joints: Array
    closest: Array
    familiarity: float
    uncertainty: float
    message: str
    orientation_uncertainty: float


@dataclass(frozen=True)
class Solutions:
    """The fields of `Solution`, a row a target. `message` explains the first failure, at row `stopped_at`."""

    success: Array
    status: tuple[Status, ...]
    joints: Array
    closest: Array
    familiarity: Array
    uncertainty: Array
    stopped_at: int | None
    message: str
    orientation_uncertainty: Array


@dataclass(frozen=True)
class Plan:
    """Waypoints `joints` (N, n) for straight joint moves, with both ends. On failure there is only the start."""

    success: bool
    status: Status
    joints: Array
    message: str = ""


@dataclass(frozen=True)
class Prediction:
    """A pose, and the 3×3 `covariance` (m²) of a new measurement of its position: `epistemic` + `aleatoric`."""

    position: Array
    orientation: Array | None
    familiarity: Array
    covariance: Array
    epistemic: Array
    aleatoric: Array

    @property
    def first(self) -> "Prediction":
        """Of a prediction for many rows of joints, that for the first."""
        turn, spreads = None if self.orientation is None else self.orientation[0], (self.epistemic, self.aleatoric)
        return Prediction(self.position[0], turn, self.familiarity[0], self.covariance[0], *(s[0] for s in spreads))


@dataclass(frozen=True)
class Observations:
    """For each sample, its `surprise` in standard deviations (NaN before there is a model) and what became of it."""

    surprise: Array
    verdicts: tuple[Verdict, ...]


@dataclass(frozen=True)
class JointFacts:
    """A MIMIC joint equals `offset` plus each of its `leaders` times its multiplier."""

    name: str
    kind: JointKind
    lower: float
    upper: float
    note: str = ""
    leaders: tuple[tuple[str, float], ...] = ()
    offset: float = 0.0


@dataclass(frozen=True)
class AxisFacts:
    """An axis of the chain. It turns (rad) or slides (m) by the sum of the joints in `drive`, each times its ratio.

    `joint` is the one to which it belongs, or empty for a passive axis, which a linkage moves.
    """

    joint: str
    kind: JointKind
    drive: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Report:
    """The errors are means over held-out samples, in metres and radians, and NaN before there is a model."""

    ready: bool
    lacks: str
    samples: int
    earlier_samples: int
    rejected: int
    suspects: int
    has_orientation: bool
    error: float
    orientation_error: float
    chain_error: float
    has_joint_errors: bool
    has_readout: bool
    has_chain: bool
    joints: tuple[JointFacts, ...]
    order: tuple[str, ...]
    changed: bool
    changes: int
    change: str
    drift: float
    axes: tuple[AxisFacts, ...]
    is_registered: bool  # ready, and by samples: it knows where the sensor and the marker are
    camera_on_wrist: bool  # the sensor rides on the arm, and watches a marker that stands still
