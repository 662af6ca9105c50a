"""Check demonstrations, bring them to one column order and an even rate, and store them."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion.records import Demonstration

MAX_COLUMNS = 32
MAX_DEMONSTRATIONS = 5_000
MAX_ROWS = 1_000_000  # of one demonstration, as given
MAX_STEPS = 2_000  # a longer one is stored at this many
MAX_STORED = 20_000_000  # numbers: demonstrations × steps × columns
WAYPOINT_STEPS = 100  # a few unevenly timed waypoints are spread over at most this many even steps
DENSE = 16  # rows for each one wanted: straight lines between them are then as good as a spline, and far smaller
MAX_VALUE = 1e30  # beyond this, products of squares overflow
SAME_STAMP = 1e-12  # of the duration: closer stamps differ by rounding
POSE_COLUMNS = 7
QUATERNION_WEIGHT = 0.3  # metres: a turn counts as far as it moves a point 15 cm from the axis
UNIT_SLACK = 5e-3  # a quaternion written with three decimals is within this of unit length


def interpolate(rows: Array, places: Array) -> Array:
    """`rows` at fractional indices, by a cubic spline. Straight lines would put kinks into the acceleration."""
    from scipy.interpolate import CubicSpline, make_interp_spline

    if len(places) == len(rows) and np.allclose(places, np.arange(len(rows)), rtol=0, atol=1e-6):
        return rows.copy()
    if len(rows) > DENSE * len(places):
        return make_interp_spline(np.arange(len(rows)), rows, k=1)(places)
    return CubicSpline(np.arange(len(rows)), rows)(places)


def resample(rows: Array, steps: int) -> Array:
    """`rows`, even along their first axis, at `steps` even steps."""
    return interpolate(rows, np.linspace(0, len(rows) - 1, steps))


def normalise_poses(states: Array) -> None:
    """Bring the quaternions of `states` (..., 7) to unit length, in place."""
    states[..., 3:] /= np.linalg.norm(states[..., 3:], axis=-1, keepdims=True)


@dataclass(frozen=True)
class Shown:
    """The demonstrations of one motion. Each of `runs` is even in time; a duration is NaN if there were no stamps."""

    runs: tuple[Array, ...] = ()
    durations: tuple[float, ...] = ()
    joint_names: tuple[str, ...] | None = None
    poses: bool = False

    @property
    def columns(self) -> int | None:
        return self.runs[0].shape[1] if self.runs else None

    @property
    def steps(self) -> int:
        """The median length."""
        return sorted(map(len, self.runs))[len(self.runs) // 2] if self.runs else 0

    @property
    def weights(self) -> Array:
        """(d,): what each column counts for in the length of a path."""
        return np.repeat([1, QUATERNION_WEIGHT], [3, 4]) if self.poses else np.ones(self.columns or 0)

    def stack(self) -> Array:
        """All runs at one length: (demonstrations, steps, d)."""
        steps = self.steps
        return np.array([resample(run, steps) for run in self.runs])

    def plus(self, demonstrations: Iterable[ArrayLike | Demonstration], poses: bool | None) -> "Shown":
        items = [_record(item) for item in _listed(demonstrations, MAX_DEMONSTRATIONS - len(self.runs))]
        shown = self if self.runs else Shown(poses=all(map(_holds_poses, items)) if poses is None else bool(poses))
        if poses is not None and bool(poses) != shown.poses:
            raise EpigradError(f"poses is {poses}, but this motion was learned with poses={shown.poses}")
        for index, item in enumerate(items):
            label = f"demonstration {index}"
            run, duration = shown.prepare(label, item)
            names = shown.joint_names or _names(label, item.joint_names)
            shown = replace(shown, runs=(*shown.runs, run), durations=(*shown.durations, duration), joint_names=names)
        return shown._within_limits()

    def prepare(self, label: str, demonstration: ArrayLike | Demonstration) -> tuple[Array, float]:
        """One run in this motion's columns and at an even rate, and its duration."""
        item = _record(demonstration)
        states = checks.numbers(label, item.states)
        if states.size == 0:
            raise EpigradError(f"{label} is empty; expected at least two states")
        if states.ndim != 2:
            raise EpigradError(f"{label} has shape {states.shape}; expected (steps, d), in a list of demonstrations")
        if not 2 <= len(states) <= MAX_ROWS or states.shape[1] > MAX_COLUMNS:
            expected = f"2 to {MAX_ROWS:,} states of at most {MAX_COLUMNS} values"
            raise EpigradError(f"{label} has shape {states.shape}; expected {expected}")
        order = self._order(label, _names(label, item.joint_names), states.shape[1])
        states = self.states(label, checks.finite(label, states)[:, order])
        if self.poses:
            align_signs(states[:, 3:], (self.runs[0] if self.runs else states)[0, 3:].copy())
        if item.times is None:
            run, duration = resample(states, min(len(states), MAX_STEPS)), np.nan
        else:
            run, duration = _even(label, states, checks.vector(f"{label}'s times", item.times, len(states)))
        if self.poses:
            normalise_poses(run)
        return run, duration

    def states(self, label: str, values: ArrayLike) -> Array:
        """One state or several as a table, with unit quaternions if they are poses."""
        states = checks.table(label, values, POSE_COLUMNS if self.poses else self.columns)
        if len(states) == 0:
            raise EpigradError(f"{label} is empty; expected at least one state")
        if self.poses:
            return np.hstack([states[:, :3], checks.quaternions(f"{label}'s orientation", states[:, 3:])])
        return np.require(states, requirements=["C", "W"])

    def _order(self, label: str, names: tuple[str, ...] | None, columns: int) -> list[int]:
        """Where each of this motion's columns is among `names`."""
        if names is None:
            return list(range(columns))
        if self.poses:
            raise EpigradError(f"{label} names joints, but this motion holds tool poses")
        if len(names) != columns:
            raise EpigradError(f"{label} has {len(names)} joint names for {columns} columns")
        known = self.joint_names or names
        if set(names) != set(known):
            raise EpigradError(f"{label} has the joints {', '.join(names)}; this motion has: {', '.join(known)}")
        return [names.index(name) for name in known]

    def _within_limits(self) -> "Shown":
        size = max(len(self.runs) * self.steps, sum(map(len, self.runs))) * (self.columns or 0)
        if size > MAX_STORED:
            raise EpigradError(f"the demonstrations hold {size:,} numbers, past the limit of {MAX_STORED:,}")
        if (largest := max(np.abs(run).max() for run in self.runs)) > MAX_VALUE:
            raise EpigradError(f"the demonstrations hold the value {largest:g}; expected none above {MAX_VALUE:g}")
        return self

    def pack(self) -> dict[str, Any]:
        return {
            "rows": np.vstack(self.runs),
            "lengths": [len(run) for run in self.runs],
            "durations": np.nan_to_num(self.durations),
            "joint_names": self.joint_names,
            "poses": self.poses,
        }

    @classmethod
    def unpack(cls, section: Section) -> "Shown":
        rows, lengths = section.array("rows", (None, None)), section.array("lengths", (None,), int)
        durations = checks.finite("durations", section.array("durations", (len(lengths),)))
        checks.whole("the number of demonstrations", len(lengths), 1, MAX_DEMONSTRATIONS)
        columns = checks.whole("the number of columns", rows.shape[1], 1, MAX_COLUMNS)
        if lengths.min() < 2 or lengths.max() > MAX_STEPS or lengths.sum() != len(rows) or durations.min() < 0:
            raise EpigradError("its lengths or durations do not fit its demonstrations")
        names = section.array("joint_names", (columns,), str).tolist() if "joint_names" in section else None
        runs = tuple(np.split(checks.finite("rows", rows), np.cumsum(lengths)[:-1]))
        known = tuple(np.where(durations > 0, durations, np.nan).tolist())
        shown = cls(runs, known, _names("it", names), section.value("poses", bool))
        shown.states("rows", rows)
        return shown._within_limits()


def _listed(demonstrations: Iterable[Any], room: int) -> list[Any]:
    if not np.iterable(demonstrations):
        raise EpigradError(f"demonstrations is a {type(demonstrations).__name__}; expected a list of them")
    items = list(itertools.islice(demonstrations, room + 1))
    if not items:
        raise EpigradError("there are no demonstrations; expected a list of (steps, d) arrays")
    if len(items) > room:
        raise EpigradError(f"these demonstrations would pass the limit of {MAX_DEMONSTRATIONS:,} for one motion")
    return items


def _record(item: ArrayLike | Demonstration) -> Demonstration:
    return item if isinstance(item, Demonstration) else Demonstration(item)


def _names(label: str, names: Sequence[str] | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    listed = tuple(names) if np.iterable(names) and not isinstance(names, str) else ()
    if not listed or not all(isinstance(name, str) and name for name in listed) or len(set(listed)) < len(listed):
        raise EpigradError(f"{label} has the joint names {names!r}; expected a list of different names, none empty")
    return tuple(map(str, listed))


def _holds_poses(item: Demonstration) -> bool:
    """Seven unnamed columns whose last four have unit length in every row."""
    states = checks.numbers("a demonstration", item.states)
    if item.joint_names is not None or states.shape[1:] != (POSE_COLUMNS,):
        return False
    return bool(np.all(np.abs(np.hypot.reduce(states[:, 3:], axis=1) - 1) < UNIT_SLACK))


def align_signs(quaternions: Array, reference: Array) -> None:
    """Choose between q and −q, in place, so that each row is near the one before and the first near `reference`."""
    before = np.vstack([reference, quaternions[:-1]])
    quaternions *= np.cumprod(np.where(np.sum(before * quaternions, axis=1) < 0, -1, 1))[:, None]


def _even(label: str, states: Array, times: Array) -> tuple[Array, float]:
    """`states` at even times, and their duration. Of states with the same stamp, the last counts.

    A spline would swing wide between uneven stamps, so this curve is one that never overshoots.
    """
    from scipy.interpolate import PchipInterpolator, make_interp_spline

    gaps, duration = np.diff(times), float(times[-1] - times[0])
    if gaps.min() < 0:
        row = int(np.argmax(gaps < 0)) + 1
        raise EpigradError(f"{label}'s times run backwards at row {row}: {times[row]} s after {times[row - 1]} s")
    if duration == 0:
        raise EpigradError(f"{label}'s times are all {times[0]} s; expected them to increase")
    kept = np.append(gaps > SAME_STAMP * duration, True)
    finest = round(duration / max(gaps[kept[:-1]].min(), duration / (WAYPOINT_STEPS - 1))) + 1
    steps = min(max(int(kept.sum()), finest), MAX_STEPS)
    moments, wanted = (times[kept] - times[0]) / duration, np.linspace(0, 1, steps)
    dense = len(moments) > DENSE * steps
    curve = make_interp_spline(moments, states[kept], k=1) if dense else PchipInterpolator(moments, states[kept])
    return curve(wanted), duration
