"""Takes in joint states and poses message by message, and lays them on one timeline that never goes back.

When a clock jumps back, all later stamps are shifted forward, past a gap. Nothing is paired across a gap.
"""

import bisect
import math
import operator
import threading
from array import array
from collections.abc import Callable, Sequence

import numpy as np

from epigrad_ros.arm.samples import MAX_VALUE
from epigrad_ros.checks import QUATERNION_SLACK, Array
from epigrad_ros.recording.history import USUAL_OF, Block
from epigrad_ros.recording.ledger import Ledger
from epigrad_ros.recording.poses import Poses

REORDERING = 0.05  # s; a stamp that is older than the last by more than this is a jump of the clock
JUMP_GAP = 10.0  # s left empty on the timeline at a jump: longer than any message is under way
SETTLING = 1.0  # s after a jump during which messages from before it may still arrive
KEPT_NUMBERS = 250_000  # of each live stream, and at most twice this: half a minute of seven joints at 1 kHz
MAX_JOINTS = 256  # in one message
MAX_GROUPS = 32  # different sets of joint names; the stalest makes room for a new one
MAX_ROUTES = 1024  # different orders of names whose look-up is remembered
FARTHEST = MAX_VALUE  # m; trackers report "not seen" as a huge number
VELOCITY_WINDOW = 0.04  # s
FEW = 3  # odd stamps pass without a log line: a simulator's clock starts at zero

_NO_ORIENTATION = (0.0, 0.0, 0.0, 0.0)
_Pick = Callable[[Sequence[float]], Sequence[float]]


class _Track:
    """The rows of one stream, in arrays that grow cheaply."""

    def __init__(self, label: str, width: int, bounded: bool, jumps: int) -> None:
        self.label, self.width = label, width
        self.most_rows = 2 * KEPT_NUMBERS // (width + 1) if bounded else math.inf
        self.times, self.values = array("d"), array("d")
        self.stamp = self.received = -math.inf  # of the last row
        self.jumps = jumps  # how many jumps of the clock this stream has followed
        self.latest: tuple[float, Sequence[float]] = (-math.inf, ())  # arrival and values, stamped or not

    def append(self, time: float, values: Sequence[float]) -> None:
        self.times.append(time)
        self.values.extend(values)
        if len(self.times) > self.most_rows:
            half = len(self.times) // 2
            del self.times[:half], self.values[: half * self.width]

    def truncate(self, time: float) -> int:
        """Drop the rows after `time`, and say how many they were."""
        kept, rows = bisect.bisect(self.times, time), len(self.times)
        del self.times[kept:], self.values[kept * self.width :]
        return rows - kept

    def arrays(self, after: float, margin: int) -> tuple[Array, Array]:
        """The rows after a time, and `margin` before it. A live track changes, so these are then copies."""
        first = max(bisect.bisect(self.times, after) - margin, 0)
        times, values = np.frombuffer(self.times)[first:], np.frombuffer(self.values).reshape(-1, self.width)[first:]
        return (times, values) if self.most_rows == math.inf else (times.copy(), values.copy())


class Streams:
    """The recent messages or, if not `bounded`, all of them. A bad message is counted and never raises."""

    def __init__(self, joint_names: Sequence[str] | None = None, frame: str = "", bounded: bool = True) -> None:
        self.joint_names = tuple(joint_names or ())
        self.frame = frame
        self.ledger = Ledger()
        self._bounded = bounded
        self._lock = threading.Lock()
        self._groups: dict[tuple[str, ...], _Track] = {}
        self._routes: dict[tuple[str, ...], tuple[_Track, _Pick | None] | None] = {}
        self._poses = _Track("tool poses", 10, bounded, 0)  # stamp, since, received, position, orientation
        self._last_pose: tuple[float, ...] = ()
        self._since = 0.0
        self._oriented = False
        self._shift = 0.0
        self._jumps = 0
        self._jump_time = self._jump_received = self._new_group_received = -math.inf
        self._unheeded: dict[str, None] = {}  # some names of joints that are not the arm's, for messages

    def add_joints(self, stamp: float, names: Sequence[str], positions: Sequence[float], received: float) -> None:
        """Take in a joint state. `received` is its arrival in seconds, on a clock that never jumps."""
        if len(names) != len(positions):
            if len(positions):
                self._malformed(received, f"has {len(names)} names and {len(positions)} positions")
            return
        with self._lock:
            key = tuple(names)
            route = self._routes[key] if key in self._routes else self._route(key, received)
            if route is None:
                return
            track, pick = route
            values = positions if pick is None else pick(positions)
            track.latest = (received, values)
            if self._admit(track, stamp, received):
                track.append(stamp + self._shift, values)

    def add_pose(
        self,
        stamp: float,
        position: Sequence[float],
        orientation: Sequence[float] | None,
        received: float,
        frame: str = "",
    ) -> None:
        """Take in a pose, or a point if `orientation` is None. Points are ignored once there are poses."""
        with self._lock:
            track = self._poses
            track.latest = (received, ())
            if orientation is None and self._oriented:
                return
            if not 0 < math.hypot(*position) < FARTHEST or not (
                orientation is None or abs(math.hypot(*orientation) - 1) <= QUATERNION_SLACK
            ):
                self.ledger.count("dropouts")
                return
            if frame and frame != self.frame and not self._adopt(frame, received):
                return
            if orientation is not None and not self._oriented:
                self._oriented, track.stamp = True, -math.inf
                track.truncate(-math.inf)
            if self._admit(track, stamp, received):
                time = stamp + self._shift
                pose = (*position, *(_NO_ORIENTATION if orientation is None else orientation))
                if pose != self._last_pose:
                    self._last_pose, self._since = pose, time
                track.append(time, (stamp, self._since, received, *pose))

    def latest(self, names: Sequence[str] | None = None) -> tuple[Array, float] | None:
        """The newest value of each joint and the arrival of the stalest, or None while one is unknown."""
        with self._lock:
            groups = sorted((track.latest[0], group, track.latest[1]) for group, track in self._groups.items())
        newest = {name: (value, at) for at, group, values in groups for name, value in zip(group, values, strict=True)}
        found = [newest.get(name, (math.nan, 0.0)) for name in (self.joint_names if names is None else names)]
        joints = np.array([value for value, _ in found])
        return (joints, min(at for _, at in found)) if found and np.isfinite(joints).all() else None

    def clock(self, now: float) -> float | None:
        """The present on the clock that stamps the joint states, or None if they have no stamps."""
        with self._lock:
            newest = max(self._groups.values(), key=lambda track: track.received, default=None)
        return None if newest is None or newest.stamp == -math.inf else newest.stamp + now - newest.received

    def velocities(self, names: Sequence[str]) -> Array:
        """Each joint's mean velocity over its last `VELOCITY_WINDOW`, or zero if it has too few stamped readings."""
        found: dict[str, float] = {}
        with self._lock:
            for group, track in self._groups.items():
                times, values = track.arrays(track.times[-1] - VELOCITY_WINDOW if track.times else 0.0, 1)
                if len(times) > 1 and times[-1] - times[0] < 1.0:
                    first, *_, last = np.unwrap(values, axis=0)
                    found.update(zip(group, (last - first) / (times[-1] - times[0]), strict=True))
        return np.nan_to_num([found.get(name, 0.0) for name in names])

    def blocks(self, after: float = -math.inf) -> list[Block]:
        """The joint readings that cover the time after `after`."""
        with self._lock:
            return [Block(group, *track.arrays(after, USUAL_OF + 1)) for group, track in self._groups.items()]

    def poses(self, after: float = -math.inf) -> tuple[Poses, Array]:
        """The poses after a time, and their arrivals."""
        with self._lock:
            times, rows = self._poses.arrays(after, 0)
            orientations = rows[:, 6:] if self._oriented else None
        return Poses(times, rows[:, 0], rows[:, 1], rows[:, 3:6], orientations), rows[:, 2]

    def settled(self, now: float) -> bool:
        """Whether the streams have had time to follow a jump of the clock, and all publishers to be found."""
        finding = not self.joint_names and now - self._new_group_received < SETTLING
        return not finding and now - self._jump_received >= SETTLING

    def select(self, joint_names: Sequence[str]) -> None:
        """From now on, heed these joints alone."""
        with self._lock:
            self.joint_names = tuple(joint_names)
            self._groups = {group: track for group, track in self._groups.items() if set(group) & set(joint_names)}
            self._routes.clear()

    def obstacle(self) -> str:
        """What keeps the streams from overlapping, or an empty text."""
        with self._lock:
            groups, poses = dict(self._groups), self._poses
            heard = [*dict.fromkeys(name for group in groups for name in group), *self._unheeded]
        missing = [name for name in self.joint_names if name not in heard]
        if not heard:
            return "no joint state with positions has arrived"
        if missing:
            return f"no joint state has {', '.join(map(repr, missing))}; they have: {', '.join(heard)}"
        if poses.latest[0] == -math.inf:
            return "no tool pose has arrived"
        counts = self.ledger.counts
        if poses.stamp == -math.inf and counts.other_frame:
            return f"no tool pose is in the frame '{self.frame}'"
        if poses.stamp == -math.inf and not counts.unstamped:
            return "every tool pose so far is NaN, all zeros or without a unit quaternion"
        tracks = [track for track in groups.values() if track.stamp > -math.inf]
        if poses.stamp == -math.inf or not tracks:
            return f"the stamps of the {'tool poses' if tracks else 'joint states'} are zero"
        newest = max(tracks, key=lambda track: track.received)
        ahead = (poses.stamp - poses.received) - (newest.stamp - newest.received)
        if abs(ahead) > JUMP_GAP:
            side = "ahead of" if ahead > 0 else "behind"
            return f"the stamps of the tool poses are {abs(ahead):,.1f} s {side} the joint states'; use one clock"
        return ""

    def _route(self, names: tuple[str, ...], received: float) -> tuple[_Track, _Pick | None] | None:
        """Find the track for a message with these names, and how to put its positions in that track's order."""
        if len(names) > MAX_JOINTS or len(set(names)) < len(names):
            self._malformed(received, f"names a joint twice, or more than {MAX_JOINTS} joints")
            return None
        if len(self._routes) >= MAX_ROUTES:
            self._routes.clear()
        wanted = tuple(name for name in names if not self.joint_names or name in self.joint_names)
        if len(self._unheeded) < MAX_GROUPS:
            self._unheeded.update(dict.fromkeys(name[:100] for name in names if name not in wanted))
        self._routes[names] = None
        if wanted:
            group = next((group for group in self._groups if set(group) == set(wanted)), wanted)
            if group not in self._groups:
                if len(self._groups) >= MAX_GROUPS:
                    del self._groups[min(self._groups, key=lambda group: self._groups[group].latest[0])]
                    self._routes.clear()
                label = f"joint states ({group[0][:100]}{', ...' if len(group) > 1 else ''})"
                self._groups[group] = _Track(label, len(group), self._bounded, self._jumps)
                self._new_group_received = received
            order = [names.index(name) for name in group]
            pick = operator.itemgetter(*order) if len(order) > 1 else operator.itemgetter(slice(order[0], order[0] + 1))
            self._routes[names] = (self._groups[group], None if group == names else pick)
        return self._routes[names]

    def _admit(self, track: _Track, stamp: float, received: float) -> bool:
        """Whether a message with this stamp has a place on the timeline."""
        if not 0 < stamp < math.inf:
            if self.ledger.count("unstamped") >= FEW:
                line = f"The stamps of the {track.label} are zero, so they cannot be paired; set header.stamp."
                self.ledger.notice("zero", received, line)
            return False
        if stamp <= track.stamp:
            if stamp > track.stamp - REORDERING:
                self.ledger.count("out_of_order")
                if received - track.received > SETTLING:
                    self.ledger.notice("stuck", received, f"The stamps of the {track.label} do not advance.")
                return False
            self._jump(track, stamp, received)
        track.stamp, track.received = stamp, received
        return True

    def _jump(self, track: _Track, stamp: float, received: float) -> None:
        follows = track.jumps < self._jumps and track.received - self._jump_received < SETTLING
        if follows and stamp + self._shift > self._jump_time:
            stragglers = track.truncate(self._jump_time)  # sent before another stream's jump, and received after it
            self.ledger.count("unpaired", stragglers if track is self._poses else 0)
        if not track.times or stamp + self._shift > track.times[-1]:
            track.jumps = self._jumps
            if follows:
                return
        back = track.stamp - stamp
        self._jump_time, self._jump_received = track.stamp + self._shift + JUMP_GAP / 2, received
        self._shift += back + JUMP_GAP
        track.jumps = self._jumps = self.ledger.count("time_jumps")
        line = f"Time jumped back by {back:,.2f} s in the {track.label}, as in a looped bag or a restarted simulator."
        self.ledger.notice("jump", received, f"{line} Nothing is paired across the jump.")

    def _adopt(self, frame: str, received: float) -> bool:
        """Take the first frame that is named, and refuse any other."""
        self.frame = self.frame or frame
        if frame.lstrip("/") == self.frame.lstrip("/"):
            return True
        self.ledger.count("other_frame")
        line = f"Tool poses in the frame '{frame[:100]}' are ignored: the samples are in '{self.frame}'."
        self.ledger.notice("frame", received, line)
        return False

    def _malformed(self, received: float, what: str) -> None:
        self.ledger.count("malformed")
        self.ledger.notice("malformed", received, f"A joint state that {what} is ignored.")
