"""Pairs live streams: callbacks add messages, and one worker takes the samples."""

import functools
import math
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.recording.history import MAX_STILL_PERIOD, SAME_TIME, JointHistory
from epigrad_ros.recording.lag import (
    FEWEST_POSES,
    GRID,
    TOLERANCE,
    WIDEST_TOLERANCE,
    Lag,
    checked_lag,
    depends_on_lag,
    describe_lag,
    estimate_lag,
)
from epigrad_ros.recording.ledger import Counts
from epigrad_ros.recording.poses import Matcher, Poses
from epigrad_ros.recording.selection import choose_joints, describe_choice
from epigrad_ros.recording.streams import Streams

MAX_POSE_WAIT = 3.0  # s that a pose waits for the joint states after it
SILENCE = 1.0  # s without a pose, after which no more are awaited
SHORTEST_HOLD = 2.0  # s; less movement than this never pins a lag down, and the search for a chain flounders on it
LONGEST_HOLD = 20.0  # s that poses wait for a certain lag, before the best guess is used
BRIEF = 5.0  # s; after less movement than this, the stamps are a better guess than an uncertain estimate
FIRST_RETRY = 0.5  # s between the first attempts at the joints or the lag; the wait then grows
LAST_RETRY = 30.0


class Pairer(Streams):
    """Turns joint states and tool poses into samples as they arrive, in bounded memory.

    Without `joint_names`, the arm's joints are found from the stream. `lag` is the number of seconds by which the
    poses are stamped late. Without it, it is estimated and kept up to date, and the first poses of a moving arm wait
    for the estimate. It is computed in `executor`, if there is one.
    """

    def __init__(
        self,
        joint_names: Sequence[str] | None = None,
        *,
        lag: float | None = None,
        frame: str = "",
        seed: int = 0,
        executor: Executor | None = None,
    ) -> None:
        super().__init__(joint_names, frame)
        self.lag = checked_lag(lag)
        self._estimating = lag is None
        self._estimate: Lag | None = None
        self._seed, self._executor = seed, executor
        self._matcher = Matcher(self.ledger)
        self._done = -math.inf  # poses up to this time have been dealt with
        self._retry_at, self._retry_wait = -math.inf, FIRST_RETRY
        self._state = ""

    @property
    def counts(self) -> Counts:
        return self.ledger.counts

    @property
    def waiting(self) -> str:
        """Why no samples come, or an empty text."""
        return self.obstacle() or self._state

    def notices(self) -> list[str]:
        """The log lines since the last call. A cause that goes on gets one line."""
        return self.ledger.notices()

    def take(self, now: float) -> Samples | None:
        """The samples that are complete since the last call. `now` is on the clock of `received`."""
        if not self.settled(now):
            return None
        poses, received = self.poses(self._done)
        if not len(poses):
            return None
        silent = now - received[-1] > SILENCE
        if not self.joint_names and not self._find_joints(poses, now, silent):
            return None
        history = JointHistory(self.joint_names, self.blocks(poses.times[0] - MAX_STILL_PERIOD - abs(self.lag or 0)))
        if self.lag is None:
            count = self._count_without_lag(history, poses, received, now, silent)
        elif self._estimating and self._due(now):
            self._update_lag(now, insist=False)
        if self.lag is not None:
            count = _leading((poses.times - self.lag < history.end + SAME_TIME) | (now - received > MAX_POSE_WAIT))
        if not count:
            return None
        self._done = poses.times[count - 1]
        before = self.counts
        samples, _ = self._matcher.pair(history, poses[:count], self.lag or 0.0)
        self._diagnose(before, now)
        return samples if len(samples.joints) else None

    def _due(self, now: float) -> bool:
        return now >= self._retry_at

    def _find_joints(self, poses: Poses, now: float, silent: bool) -> bool:
        self._state = "the arm has not moved enough to tell which joints are its own"
        if not self._due(now) or (poses.fresh.sum() < FEWEST_POSES and not silent):
            return False
        blocks = self.blocks(poses.times[0])
        if not (names := choose_joints(blocks, poses.times[poses.fresh])):
            self._retry_at = now + FIRST_RETRY
            self._log_obstacle(now)
            return False
        self.select(names)
        self.ledger.notice("joints", now, describe_choice(names, blocks))
        return True

    def _count_without_lag(self, history: JointHistory, poses: Poses, received: Array, now: float, silent: bool) -> int:
        """How many poses can go because no lag would change them. If others have to wait, try to find it."""
        complete = _leading((poses.times - GRID[0] <= history.end) | (now - received > MAX_POSE_WAIT) | silent)
        if complete and self._state == _HOLDING:
            complete = 1 if depends_on_lag(history, poses.times[:1])[0] else complete  # spares a look at all of them
        count = _leading(~depends_on_lag(history, poses.times[:complete]))
        if count < complete:
            self._state = _HOLDING
            insist = silent or now - received[count] > LONGEST_HOLD
            if insist or (self._due(now) and now - received[count] > SHORTEST_HOLD):
                self._update_lag(now, insist)
        return count

    def _update_lag(self, now: float, insist: bool) -> None:
        history, last = JointHistory(self.joint_names, self.blocks()), self._estimate
        poses, hint = self.poses()[0], last.chain if last else None
        job = functools.partial(estimate_lag, history, poses, self.lag or 0.0, hint, self._seed)
        estimate = self._executor.submit(job).result() if self._executor else job()
        if estimate or self.lag is not None:
            self._retry_wait = min(1.5 * self._retry_wait, LAST_RETRY if self.lag is not None else LONGEST_HOLD / 8)
        self._retry_at, self._estimate = now + self._retry_wait, estimate or last
        seconds = estimate.seconds if estimate and (estimate.certain or np.ptp(poses.times) > BRIEF) else 0.0
        # A brief movement can mislead, so a lag other than the present one has to show twice.
        expected = [self.lag or 0.0, *([last.seconds] if last and last.certain else [])]
        if insist or (estimate and estimate.certain and any(abs(seconds - lag) < WIDEST_TOLERANCE for lag in expected)):
            if abs(seconds - (self.lag or 0.0)) > TOLERANCE:
                self.ledger.notice(f"lag {seconds:.2f}", now, describe_lag(seconds))
            self.lag = seconds

    def _diagnose(self, before: Counts, now: float) -> None:
        after = self.counts
        if after.paired > before.paired or after.repeated > before.repeated:
            self._state = ""
        elif after.frozen > before.frozen:
            self._state = "the tool pose is frozen while the joints move"
        else:
            self._state = "the tool poses fall in a gap of the joint states"
            self._log_obstacle(now)

    def _log_obstacle(self, now: float) -> None:
        if not self.counts.unstamped and (obstacle := self.obstacle()):  # zero stamps have a line of their own
            self.ledger.notice("unpaired", now, f"No samples: {obstacle}.")


_HOLDING = "the arm has not moved enough to measure the lag of the tool poses"


def _leading(flags: Array) -> int:
    """The number of true flags before the first false one."""
    return len(flags) if flags.all() else int(np.argmin(flags))
