"""The tree of tf, for bags and the live node alike, and a tool's poses from it.

As in tf2, a frame has one parent at a time, a static transform holds from its arrival until the next, others are
interpolated and never extrapolated, and a clock that jumps back empties the tree.
"""

import bisect
import math
import threading
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.checks import LARGEST, QUATERNION_SLACK, Array
from epigrad_ros.errors import EpigradError

KEPT = 10.0  # s of each link, as tf2 keeps by default
MAX_ROWS, MAX_FRAMES = 20_000, 2_000
JUMP = 1.0  # s by which a stamp may be late; an older one means that the clock has jumped
DROPOUT = 2.5  # usual periods; a link that moved during a longer gap is not interpolated across it
STILL = 2e-3  # m and rad, within which it did not move

Steps = list[tuple["_Link", bool]]  # the links from one frame to another, and whether each is taken upwards


class _Link:
    """The poses of one frame in its parents."""

    def __init__(self, name: str, is_static: bool) -> None:
        self.name, self.is_static = name, is_static
        self.times: list[float] = []
        self.rows: list[tuple[float, ...]] = []  # position, quaternion and arrival
        self.parents: list[str] = []
        self.has_moved = False

    def parent_at(self, time: float) -> str:
        return self.parents[max(bisect.bisect(self.times, time) - 1, 0)]

    @property
    def known_until(self) -> float:
        """A link that is sent again and again and never changes is as good as static, for a while."""
        if self.is_static:
            return math.inf
        return self.times[-1] + KEPT * (len(self.times) > 1 and not self.has_moved)

    def at(self, times: Array) -> tuple[Array, Rotation, Array]:
        """The positions and rotations at ascending `times` (N,), and which are known."""
        if not self.has_moved:
            row = np.array(self.rows[-1])
            return row[:3], Rotation.from_quat(row[3:7]), times <= self.known_until
        part = slice(max(bisect.bisect(self.times, times[0]) - 9, 0), bisect.bisect(self.times, times[-1]) + 1)
        stamps, rows, parents = np.array(self.times[part]), np.array(self.rows[part]), np.array(self.parents[part])
        before = np.maximum(np.searchsorted(stamps, times, side="right") - 1, 0)
        after = np.minimum(before + (times > stamps[before]), len(stamps) - 1)
        after = np.where(parents[after] == parents[before], after, before)
        gaps, first = stamps[after] - stamps[before], Rotation.from_quat(rows[before, 3:7])
        shares = ((times - stamps[before]) / np.where(gaps > 0, gaps, np.inf))[:, None]
        shifts, turns = (
            rows[after, :3] - rows[before, :3],
            (first.inv() * Rotation.from_quat(rows[after, 3:7])).as_rotvec(),
        )
        is_usual = gaps <= DROPOUT * (np.median(np.diff(stamps)) if len(stamps) > 1 else 0.0)
        known = (
            (stamps[0] <= times)
            & (times <= stamps[-1])
            & (is_usual | (np.abs(np.hstack([shifts, turns])).max(axis=1) < STILL))
        )
        return rows[before, :3] + shares * shifts, first * Rotation.from_rotvec(shares * turns), known


class Tree:
    """Any thread may call any method. A transform that is no pose is left out, as tf2 leaves it out."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._rewired: list[float] = []  # the stamps at which a frame got another parent
        self._unstamped: set[str] = set()
        self._taken = -math.inf  # the stamp of the last pose given by `take`
        self._lock = threading.Lock()

    def disrupts(self, child: str, stamp: float, is_static: bool) -> bool:
        """Whether this transform would change what the tree says of the past."""
        link = self._links.get(child.lstrip("/"))
        return link is not None and (is_static or (not link.is_static and 0 < stamp < link.times[-1] - JUMP))

    def add(
        self, parent: str, child: str, stamp: float, pose: Sequence[float], received: float, is_static: bool
    ) -> None:
        """Take in the `pose` (7,) of `child` in `parent`."""
        parent, child, distance = parent.lstrip("/"), child.lstrip("/"), math.hypot(*pose[:3])
        if not (
            distance < LARGEST and abs(math.hypot(*pose[3:]) - 1) <= QUATERNION_SLACK and parent and parent != child
        ):
            return
        with self._lock:
            if not is_static and self.disrupts(child, stamp, False):
                self._links = {name: link for name, link in self._links.items() if link.is_static}
                self._rewired, self._taken = [], -math.inf
            link = self._links.get(child)
            if link is None and len(self._links) >= MAX_FRAMES:
                return
            if not (is_static or stamp):
                self._unstamped = {*sorted(self._unstamped)[:9], child}
                return
            if link is None or link.is_static or is_static:
                link = self._links[child] = _Link(child, is_static)
            elif not distance and link.has_moved and any(link.rows[-1][:3]):
                return  # a detector puts a marker that it has lost at zero
            self._insert(link, parent, stamp, (*pose, received))

    def _insert(self, link: _Link, parent: str, stamp: float, row: tuple[float, ...]) -> None:
        place = bisect.bisect(link.times, stamp)
        if place and link.times[place - 1] == stamp:
            return
        if link.rows:
            link.has_moved = link.has_moved or row[:7] != link.rows[-1][:7] or parent != link.parents[-1]
            if parent != link.parent_at(stamp):
                self._rewired = sorted({*self._rewired[-MAX_FRAMES:], stamp})
        link.times.insert(place, stamp)
        link.rows.insert(place, row)
        link.parents.insert(place, parent)
        if link.times[0] < stamp - 1.5 * KEPT or len(link.times) > 1.5 * MAX_ROWS:
            old = max(bisect.bisect(link.times, stamp - KEPT) - 1, len(link.times) - MAX_ROWS, 0)
            del link.times[:old], link.rows[:old], link.parents[:old]

    def listed(self) -> str:
        with self._lock:
            names = {*self._links, *(link.parents[-1] for link in self._links.values())}
        return ", ".join(sorted(names)[:100]) or "none"

    def obstacle(self, base: str, frame: str) -> str:
        """Why there is no pose of `frame` in `base`, if they are not connected."""
        with self._lock:
            if self._steps(base, frame, math.inf) is not None:
                return ""
            zero = f"; the stamps of the transforms to '{min(self._unstamped)}' are zero" if self._unstamped else ""
        return f"no transforms connect '{base}' and '{frame}'{zero}; the frames of tf are: {self.listed()}"

    def pose(self, base: str, frame: str, stamp: float, slack: float, now: float) -> tuple[Array, Array]:
        """The position and the quaternion of `frame` in `base` at `stamp` or, for zero, at the latest time known.

        That time also does for a stamp up to `slack` seconds later. `now` is on the clock of the arrivals.
        """
        with self._lock:
            if (steps := self._steps(base, frame, stamp or math.inf)) is not None:
                for link, _ in steps:
                    if not link.is_static and now - link.rows[-1][-1] > KEPT:
                        raise EpigradError(
                            f"the last transform to '{link.name}' came {now - link.rows[-1][-1]:.0f} s ago"
                        )
                latest = min((link.known_until for link, _ in steps), default=math.inf)
                (pose,) = _composed(steps, np.array([min(stamp or math.inf, latest, LARGEST)]))
                if stamp > latest + slack or np.isnan(pose).any():
                    raise EpigradError(
                        f"tf does not know '{frame}' in '{base}' at the stamp {stamp:.3f}; zero means the latest"
                    )
                return pose[:3], pose[3:]
        raise EpigradError(self.obstacle(base, frame))

    def take(self, base: str, tool: str) -> Iterator[tuple[float, float, list[float]]]:
        """The stamp, the arrival and the pose (7,) in `base` of each measurement of `tool` that is new and complete.

        The measurements are those of the link nearest to the tool that moves. A pose is NaN if another link has a gap.
        """
        found: list[tuple[float, float, list[float]]] = []
        with self._lock:
            later = [stamp for stamp in self._rewired if stamp > self._taken]
            for first, end in zip([self._taken, *later], [*later, math.inf], strict=True):
                steps = self._steps(base, tool, first) or []
                if (own := next((link for link, _ in reversed(steps) if link.has_moved), None)) is None:
                    continue
                known = min(link.known_until for link, _ in steps) if end == math.inf else np.nextafter(end, 0)
                begin = max(bisect.bisect(own.times, self._taken), bisect.bisect_left(own.times, first))
                rows = slice(begin, bisect.bisect(own.times, known))
                if times := own.times[rows]:
                    arrivals = [row[-1] for row in own.rows[rows]]
                    found += zip(times, arrivals, _composed(steps, np.array(times)).tolist(), strict=True)
                    self._taken = times[-1]
        return iter(found)

    def _steps(self, base: str, frame: str, time: float) -> Steps | None:
        up, down = self._ancestry(base, time), self._ancestry(frame, time)
        if not set(up) & set(down):
            return None
        upwards = [(self._links[name], True) for name in up if name not in down]
        return upwards + [(self._links[name], False) for name in reversed(down) if name not in up]

    def _ancestry(self, frame: str, time: float) -> list[str]:
        frames = [frame.lstrip("/")]
        while (link := self._links.get(frames[-1])) and (parent := link.parent_at(time)) not in frames:
            frames.append(parent)
        return frames


def _composed(steps: Steps, times: Array) -> Array:
    """Poses (N, 7), which are NaN where a link is unknown."""
    position, rotation, known = np.zeros((len(times), 3)), Rotation.identity(len(times)), np.ones(len(times), bool)
    for link, upwards in steps:
        shift, turn, has_value = link.at(times)
        rotation = rotation * turn.inv() if upwards else rotation
        position += rotation.apply(-shift if upwards else shift)
        rotation, known = rotation if upwards else rotation * turn, known & has_value
    return np.where(known[:, None], np.hstack([position, rotation.as_quat()]), np.nan)
