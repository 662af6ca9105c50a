"""Which motion the arm is in, and where that goes next, from the live joint states."""

import contextlib
from collections.abc import Mapping

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.commander import version_of
from epigrad_ros.live.motions import current_state, joints_read
from epigrad_ros.live.rollouts import free_from
from epigrad_ros.live.state import NodeState
from epigrad_ros.motion import MotionMemory, NextState

HELD = 0.02  # rad or m; when a joint that is not the motion's has moved this far, its branches are checked again


class _FollowedMotion:
    def __init__(self, name: str, motion: MotionMemory) -> None:
        self.name, self.motion = name, motion
        self._follower = motion.follow()
        self._expected: Array | None = None
        self._checked: tuple[object, ...] = ()
        self._free_from = np.empty(0)

    def update(self, state: NodeState, now: float) -> NextState | None:
        """`None` if the joints are unknown or stale, or no branch is left that is free."""
        with contextlib.suppress(EpigradError):
            observed = current_state(state, self.motion, self._expected)
            blocked = np.flatnonzero(self._follower.phase < self._free_phases(state))
            ahead = self._follower.update(observed, now, state.settings.next_state_samples, avoid=blocked)
            self._expected = observed if ahead.familiar else None
            return ahead
        return None

    def _free_phases(self, state: NodeState) -> Array:
        known, arm = state.known, state.known.arm
        if arm is None or not arm.unlearned:
            return np.empty(0)
        here = state.current_joints(arm.joint_names)
        others = here[~np.isin(arm.joint_names, joints_read(known, self.motion))]
        if (case := (version_of(arm), self.motion.revision, *np.round(others / HELD))) != self._checked:
            self._free_from, self._checked = free_from(known, self.motion, here), case
        return self._free_from


class MotionTracker:
    """Follows the chosen motion, and moves on to another once the arm is found in that one."""

    def __init__(self, state: NodeState) -> None:
        self._state = state
        self._followed: dict[str, _FollowedMotion] = {}
        self._chosen: str | None = ""  # `None` while stopped
        self._updates = 0
        self.running = ""  # the motion that the arm is in, if any

    @property
    def active(self) -> bool:
        """Whether there is a motion to follow, and the node may answer."""
        return self._chosen is not None and bool(self._state.known.motions) and not self._state.blocked

    def choose(self, name: str) -> None:
        """Follow this motion, from its beginning."""
        self._followed.pop(name, None)
        self._chosen = name

    def stop(self) -> None:
        """Follow none until the next `choose`."""
        self._chosen = None

    def idle(self) -> None:
        """Drop the phases, which go stale while `update` is not called."""
        self.running, self._followed = "", {}

    def update(self, now: float) -> tuple[str, MotionMemory, NextState] | None:
        """A motion's name, the motion, and its next state at the time `now` (s).

        While the arm is not in the chosen motion, each call also tries one of the others.
        """
        motions, chosen = self._state.known.motions, self._chosen
        if not (names := list(motions)):
            return None
        followed = self._follow(chosen if chosen and chosen in motions else names[-1], motions)
        ahead = followed.update(self._state, now)
        if not (ahead and ahead.familiar) and len(names) > 1:
            self._updates += 1
            names.remove(followed.name)
            other = self._follow(names[self._updates % len(names)], motions)
            there = other.update(self._state, now)
            if there and there.familiar and self._chosen == chosen:
                followed, ahead, self._chosen = other, there, other.name
        self.running = followed.name if ahead and ahead.familiar else ""
        return (followed.name, followed.motion, ahead) if ahead else None

    def _follow(self, name: str, motions: Mapping[str, MotionMemory]) -> _FollowedMotion:
        followed = self._followed.get(name)
        if followed is None or followed.motion is not motions[name]:
            followed = _FollowedMotion(name, motions[name])
            remaining = {other: each for other, each in self._followed.copy().items() if other in motions}
            self._followed = {**remaining, name: followed}
        return followed
