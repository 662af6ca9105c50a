"""What goes into a motion memory and what comes out of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from epigrad_ros.checks import Array


@dataclass(frozen=True)
class Demonstration:
    """One run of a motion: `states` (steps, d), with their `times` in seconds and the names of the columns if known."""

    states: ArrayLike
    times: ArrayLike | None = None
    joint_names: Sequence[str] | None = None


@dataclass(frozen=True)
class Branch:
    """One way through the motion from start to end: its mean `path`, and the `demonstrations` that took it."""

    path: Array
    probability: float
    demonstrations: tuple[int, ...]
    duration: float | None
    unlearned: bool


@dataclass(frozen=True)
class Mode:
    """The local Gaussian of the next state on one `branch`, an index into `MotionMemory.branches`."""

    branch: int
    probability: float
    mean: Array
    covariance: Array


@dataclass(frozen=True)
class NextState:
    """The state at `phase`, one step on: `samples` (count, d), and the `modes` behind them, likeliest first."""

    phase: float
    samples: Array
    modes: tuple[Mode, ...]
    familiar: bool


@dataclass(frozen=True)
class Rollouts:
    """New motions: `states` (count, steps, d), the branch of each, and `times` (count, steps) if any were shown.

    One is not `familiar` (count,) if it had to be deformed to waypoints far from those of its branch's demonstrations.
    """

    states: Array
    branches: Array
    times: Array | None
    familiar: Array


@dataclass(frozen=True)
class Unlearned:
    """One call of `unlearn`, and the branches that it keeps out today."""

    name: str
    branches: tuple[int, ...]
