"""The one source of commands to the arm. It knows the move under way, so that the next one joins it without a jolt.

A controller begins a new trajectory at the measured state, which trails what it had commanded, unless the trajectory is
under way already. So each one is stamped a little in the past, on the clock of the joint states, and repeats the move
before it until shortly after it arrives. If that clock is not the node's own too, it may not be the controller's, and a
wrong stamp would make the arm jump. Commands then have no stamp.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.arm import ArmMemory, Status
from epigrad_ros.arm.moves.following import Follower
from epigrad_ros.arm.moves.move import Move
from epigrad_ros.arm.moves.online import braking
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import NodeState

LEAD = 0.01  # s that a command has to reach the controller
OVERLAP = 0.05  # s of the past that a command repeats
HOLD = 1.0  # s at rest after a brake: a controller rejects one that has ended, and goes on with the old move
SETTLING = 0.1  # s in which the controller comes from its own state to the start of a move from rest
LONGEST_LAG = 0.3  # s by which an arm that follows may trail its command
TRACKING_ERROR = 0.05  # rad or m by which it may be off besides
AT_REST = 0.05  # rad/s or m/s, as far as joint states can show

# Sends a move of the named joints, whose times count from a stamp or, without one, from its arrival.
Send = Callable[[Move, Sequence[str], float | None], None]


@dataclass(eq=False)
class Command:
    """A `move` of the joints `names`, whose times count from `stamp`. `ended` says why it was given up, if so."""

    move: Move
    names: Sequence[str]
    stamp: float
    is_brake: bool = False
    begins: float = 0.0  # s; before that it only waits, or repeats what the last command had settled
    ended: str = ""
    arm: ArmMemory | None = None  # the memory under which it was sent
    checked: Any = None  # the state of the memory against which its rest is known to be allowed


class Commander:
    """Any thread may call any method."""

    def __init__(self, state: NodeState, send: Send, ros_time: Callable[[], float]) -> None:
        self._state, self._send, self._clock = state, send, state.clock
        self._ros_time = ros_time
        self._lock = threading.RLock()
        self._command: Command | None = None
        self._follower: Follower | None = None
        self._offset: float | None = None  # of the stamps from the clock; it outlasts a reset
        self.is_busy = threading.Event()  # a move may be under way, and needs `watch`

    def now(self) -> float:
        """The controller's time."""
        received = self._clock()
        if (stamped := self._state.known.pairer.clock(received)) is not None:
            self._offset = stamped - received
        return received + (self._offset or 0.0)

    def follow(self, position: Any, orientation: Any, task: dict[str, Any]) -> Status:
        """Command a move to a target, and say whether it meets that or the nearest pose."""
        state = self._state
        with self._lock:
            self.check_allowed()
            arm, now = state.known.require_arm(), self.now()
            stamp, before = self._lead_in(arm.joint_names, now)
            follower, is_on_it = self._follower, len(before.times) > 1
            if (
                follower is None
                or follower.arm is not arm
                or not (is_on_it or _is_near(follower.goal, before.joints[-1]))
            ):
                follower = Follower(arm, before.joints[-1])
            start, limits = (before.joints[-1], before.velocities[-1]), state.move_limits(arm.joint_names)
            move = follower.command(position, orientation, start, now, limits, **task)
            self._publish(Command(before.then(move), arm.joint_names, stamp, begins=before.end), "a target is followed")
            self._follower = follower
            return follower.status

    def halt(self, names: Sequence[str]) -> Array:
        """Brake if the arm is moving, and say where it will be at rest, which is where the next `run` must start."""
        with self._lock:
            self.check_allowed()
            joints = self._state.current_joints(names)
            command = self.brake("another move was asked for", names)
            return joints if command is None else command.move.joints[-1]

    def run(self, move: Move, names: Sequence[str], checked: Any = None) -> Command:
        """Command a `move` from rest, which starts where `halt` said. `checked` is the `version_of` the memory under
        which the caller has checked the move; `watch` checks it again only once that has changed."""
        with self._lock:
            self.check_allowed()
            now, last = self.now(), self._under_way(names, self.now())
            rest = self._state.current_joints(names) if last is None else last.move.joints[-1]
            if (last and not last.is_brake) or not _is_near(rest, move.joints[0]):
                raise EpigradError("the arm has been moved while this move was being planned")
            if last is None:
                stamp, before = now, Move(move.joints[:1], move.velocities[:1], np.array([SETTLING]))
            else:
                stamp, before = self._part(last, now, max(last.stamp + last.move.end, now + LEAD))
            command = Command(before.then(move), names, stamp, begins=before.end, checked=checked)
            return self._publish(command, "another move has begun")

    def brake(self, cause: str, names: Sequence[str] = ()) -> Command | None:
        """Bring the arm to rest within its limits, if it is moving. Returns the command that does that."""
        state = self._state
        with self._lock:
            arm, now = state.known.arm, self.now()
            names = names or (self._command.names if self._command else state.known.pairer.joint_names)
            if (last := self._under_way(names, now)) and last.is_brake:
                return last
            if last:
                stamp, before = self._part(last, now, now + LEAD)
            else:
                is_sent = self._command is not None and now < self._command.stamp + self._command.move.end
                latest, velocities = state.known.pairer.latest(names), state.known.pairer.velocities(names)
                # Stale joint states would have it send the arm back to where that was then.
                is_fresh = latest is not None and self._clock() - latest[1] <= state.settings.joint_timeout
                if latest is None or not (is_sent or (is_fresh and np.abs(velocities).max() > AT_REST)):
                    self._end(cause)
                    return None
                fastest = state.move_limits(names).speeds  # so that a wild reading cannot send the arm far
                velocities = np.clip(velocities, -fastest, fastest)
                ahead = min(self._clock() - latest[1], LONGEST_LAG)
                stamp, before = now, Move((latest[0] + ahead * velocities)[None], velocities[None], np.zeros(1))
            start, limits = (before.joints[-1], before.velocities[-1]), state.move_limits(names)
            move = braking(*start, limits)
            if arm and tuple(names) == arm.joint_names and not arm.allows_path(move.joints):
                move = braking(*start, limits, straight=False)  # no joint then goes further than it must
            return self._publish(Command(before.then(move), names, stamp, is_brake=True), cause, joins=bool(last))

    def cancel(self, command: Command, cause: str) -> None:
        """`brake`, unless another command has taken the place of this one."""
        with self._lock:
            if self._command is command:
                self.brake(cause)

    def stop(self) -> None:
        """Brake, and hold off every command until `resume`."""
        with self._lock:
            self._state.stopped = True
            self.brake("~/stop was called")

    def resume(self) -> None:
        self._state.stopped = False

    def check_allowed(self) -> None:
        self._state.check_unblocked()
        if self._state.stopped:
            raise EpigradError("stopped: nothing is commanded until ~/resume is called")

    def watch(self) -> None:
        """Call this often while `is_busy`. It brakes if the rest of the move is no longer allowed."""
        state, command = self._state, self._command
        arm, now = state.known.arm, self.now()
        if command is None or command.is_brake or not -LONGEST_LAG < now - command.stamp < command.move.end:
            with self._lock:
                if self._command is command:
                    self.is_busy.clear()
            return
        if (version := version_of(arm)) != command.checked:
            command.checked, cause = version, ""
            if command.arm is not None and arm is not command.arm:
                cause = "the memory was reset"
            elif arm and arm.report.changed:
                cause = f"the arm has changed: {arm.report.change}"
            elif arm and command.names == arm.joint_names:
                ahead = command.move.between(max(now - command.stamp, command.begins), command.move.end)
                cause = "" if arm.allows_path(ahead.outline()) else "an unlearned place or a limit lies ahead"
            with self._lock:
                if cause and self._command is command:
                    self.brake(cause)
                    state.acknowledge("brake", "", True, cause)

    def follows(self, command: Command, now: float) -> bool:
        """Whether the joint states, if there are any, show the arm where `command` has had it lately."""
        latest = self._state.known.pairer.latest(command.names)
        if latest is None:
            return True
        recent = command.move.at(now - command.stamp - (self._clock() - latest[1]) - np.linspace(0, LONGEST_LAG, 7))
        offsets = way_to(recent[0], latest[0]) + recent - recent[0]
        return bool(np.maximum(offsets.min(axis=0), -offsets.max(axis=0)).max() < TRACKING_ERROR)

    def _under_way(self, names: Sequence[str], now: float) -> Command | None:
        """The last command, if the arm is still on it."""
        last = self._command
        if last is None or last.names != names or not -LONGEST_LAG < now - last.stamp < last.move.end + LONGEST_LAG:
            return None
        return last if self.follows(last, now) else None

    def _lead_in(self, names: Sequence[str], now: float) -> tuple[float, Move]:
        """A stamp, and the move until a new one can take over."""
        joints = self._state.current_joints(names)
        if last := self._under_way(names, now):
            return self._part(last, now, now + LEAD)
        velocities = self._state.known.pairer.velocities(names)
        if np.abs(velocities).max() > AT_REST:
            self.brake("the arm was moving by itself", names)
            raise EpigradError("the arm is moving, but not as it was told; it is braked first")
        return now, Move(joints[None], np.zeros((1, len(joints))), np.array([LEAD]))

    @staticmethod
    def _part(command: Command, now: float, until: float) -> tuple[float, Move]:
        stamp = now - OVERLAP
        part = command.move.between(stamp - command.stamp, until - command.stamp)
        return stamp, Move(part.joints, part.velocities, part.times - part.times[0])

    def _publish(self, command: Command, cause: str, joins: bool = True) -> Command:
        """Unless it `joins` a move before it, it leaves out its start, and so begins at the controller's own state."""
        move, stamp = command.move, command.stamp
        if command.is_brake:
            move = move.then(Move(move.joints[[-1, -1]], move.velocities[[-1, -1]], np.array([0, HOLD])))
        if not joins or self._offset is None or abs(self._ros_time() - self.now()) > SETTLING:
            passed = self.now() - stamp if joins else 0.0
            ahead = move.times > min(passed + LEAD / 2, move.end - 1e-9)
            self._send(
                Move(move.joints[ahead], move.velocities[ahead], move.times[ahead] - passed), command.names, None
            )
        else:
            self._send(move, command.names, stamp)
        self._end(cause)
        self._command, command.arm = command, self._state.known.arm
        self.is_busy.set()
        return command

    def _end(self, cause: str) -> None:
        if self._command is not None:
            self._command.ended = self._command.ended or cause
        self._command = self._follower = None


def way_to(goal: Array, readings: Array) -> Array:
    """`goal` less `readings`, but for whole turns: an encoder may wrap while the arm moves."""
    return (goal - readings + np.pi) % (2 * np.pi) - np.pi


def _is_near(a: Array, b: Array) -> bool:
    return bool(np.abs(a - b).max() < TRACKING_ERROR)


def version_of(arm: ArmMemory | None) -> tuple[Any, ...]:
    """Equal for as long as a move that was allowed stays so."""
    return (None,) if arm is None else (arm, arm.ready, [entry.region for entry in arm.unlearned], arm.tips)
