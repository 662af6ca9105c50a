"""Drive the solver's kernel: share rows between cores, go on with failures while time allows, and explain them."""

import math
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros.arm.ik.acceptance import DISCONTINUOUS, NEAREST, NOT_READY, POSITION_ONLY, SOLVED, UNREACHABLE
from epigrad_ros.arm.ik.figures import (
    FAMILIARITY,
    ORIENTATION_MISS,
    ORIENTATION_UNCERTAINTY,
    POSITION_MISS,
    STATUS,
    UNCERTAINTY,
)
from epigrad_ros.arm.ik.goal import ATTEMPTS_A_ROUND, options, padded
from epigrad_ros.arm.ik.single import NOTHING
from epigrad_ros.arm.ik.solver import MUCH_CLOSER, entry_point
from epigrad_ros.arm.results import Solution, Solutions, Status
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.checks import Array

MAX_ATTEMPTS = 512
MAX_STEP = 0.5  # rad that a joint may move in one step, by default
ROWS_A_THREAD = 64  # fewer take less time than starting a thread
STATUSES = tuple(Status)


@dataclass(frozen=True)
class Batch:
    """Targets, the `task`'s options, their `starts` (N, n), and room for the `answers` (N, n) and `figures` (N, 6)."""

    snapshot: Snapshot
    task: Array
    positions: Array
    orientations: Array | None
    starts: Array
    answers: Array
    figures: Array

    @classmethod
    def of(
        cls, snapshot: Snapshot, task: Array, positions: Array, orientations: Array | None, starts: Array
    ) -> "Batch":
        starts = np.broadcast_to(starts, (len(positions), starts.shape[-1]))
        figures = np.tile(
            [NOT_READY, 0.0, np.inf, np.nan if orientations is None else np.inf, np.inf, np.inf], (len(positions), 1)
        )
        return cls(snapshot, task, positions, orientations, starts, starts.copy(), figures)

    def __getitem__(self, rows: Array | slice) -> "Batch":
        targets = self.positions[rows], None if self.orientations is None else self.orientations[rows]
        return Batch(self.snapshot, self.task, *targets, self.starts[rows], self.answers[rows], self.figures[rows])

    @property
    def codes(self) -> Array:
        return self.figures[:, STATUS]

    @property
    def success(self) -> Array:
        return (self.codes == SOLVED) | (self.codes == NEAREST)

    @property
    def unreached(self) -> Array:
        return (self.codes == UNREACHABLE) | (self.codes == NEAREST)

    def run(self, shared: Array) -> None:
        orientations = NOTHING if self.orientations is None else self.orientations.ravel()
        records = self.snapshot.record, self.snapshot.scene.record, shared
        inputs = self.positions.ravel(), orientations, self.starts.ravel()
        entry_point()(*records, *inputs, self.answers.ravel(), self.figures.ravel())

    def run_on_all_cores(self, shared: Array) -> None:
        count = len(self.starts)
        threads = min(count // ROWS_A_THREAD, os.cpu_count() or 1)
        if threads < 2:
            self.run(shared)
            return
        size = max(count // (8 * threads), ROWS_A_THREAD)
        parts = iter([self[first : first + size] for first in range(0, count, size)])

        def take_parts() -> None:
            for part in parts:
                part.run(shared)

        with ThreadPoolExecutor(threads - 1) as pool:
            helpers = [pool.submit(take_parts) for _ in range(threads - 1)]
            take_parts()
            for helper in helpers:
                helper.result()

    def retry_unreached(self, time_budget: float, check_move: bool = False) -> None:
        """After the first round, try further starts for the targets not reached, within `time_budget` for each.

        The clock counts this thread's own time, so that a busy machine does not change the answers.
        """
        rows = np.flatnonzero(self.unreached)
        began, allowed = time.thread_time(), time_budget * len(rows)
        for rounds, first in enumerate(range(ATTEMPTS_A_ROUND, MAX_ATTEMPTS, ATTEMPTS_A_ROUND)):
            spent = time.thread_time() - began
            needed = spent * (rounds + 3) / rounds if rounds else 0.0  # with the first, the next, and a spare
            if not len(rows) or needed > allowed:
                break
            retry, attempts = self[rows], {"first_attempt": first, "last_attempt": first + ATTEMPTS_A_ROUND}
            retry.run_on_all_cores(options(self.task, check_move=check_move, **attempts))
            is_closer = (retry.misses < MUCH_CLOSER * self[rows].misses) & (retry.codes == self.codes[rows])
            better = is_closer | (retry.codes == SOLVED) | (~retry.unreached & (self.codes[rows] == UNREACHABLE))
            self.answers[rows[better]], self.figures[rows[better]] = retry.answers[better], retry.figures[better]
            rows = rows[self.unreached[rows]]
        self._mark_position_only(rows[self.codes[rows] == UNREACHABLE])

    def explain_failed_step(self, time_budget: float) -> None:
        """For one target that a step from its start did not reach: find out whether anything else would."""
        anyhow = Batch.of(self.snapshot, self.task, self.positions, self.orientations, self.starts)
        anyhow.run(self.task)
        if time_budget:
            anyhow.retry_unreached(time_budget)
        else:
            anyhow._mark_position_only(np.flatnonzero(anyhow.codes == UNREACHABLE))
        self.codes[0] = DISCONTINUOUS if anyhow.success[0] else anyhow.codes[0]

    def _mark_position_only(self, rows: Array) -> None:
        if len(rows) and self.orientations is not None and self.snapshot.has_few_joints:
            bare = Batch.of(self.snapshot, self.task, self.positions[rows], None, self.starts[rows])
            bare.run_on_all_cores(self.task)
            self.codes[rows[bare.codes == SOLVED]] = POSITION_ONLY

    @property
    def misses(self) -> Array:
        return (
            self.figures[:, POSITION_MISS] / self.snapshot.record[0].length_scale ** 2
            + self.figures[:, ORIENTATION_MISS]
        )

    def solutions(self, fallback: Array, lacks: str) -> Solutions:
        """Failed rows get the joints of `fallback`."""
        success = self.success
        failed = None if success.all() else int(success.argmin())
        return Solutions(
            success,
            tuple(np.array(STATUSES, object)[self.codes.astype(int)]),
            np.where(success[:, None], self.answers, fallback),
            self.answers,
            self.figures[:, FAMILIARITY],
            self.figures[:, UNCERTAINTY],
            failed,
            "" if failed is None else f"target {failed}: {explain(self.figures[failed].tolist(), lacks)}",
            self.figures[:, ORIENTATION_UNCERTAINTY],
        )


def stepping(task: Array, max_step: float) -> Array:
    """The options of a `task` for one step of many, in which no joint moves more than `max_step` (rad)."""
    return options(task, last_attempt=1, max_step=max_step, check_move=True, on_path=True)


def follow(batch: Batch, max_step: float, time_budget: float) -> Array:
    """Solve the first target freely, and each other by a small step from the last. Returns the last good joints."""
    first = batch[:1]
    first.run(options(batch.task, check_move=True))
    first.retry_unreached(time_budget, check_move=True)
    if first.success[0] and len(batch.starts) > 1:
        came_from = {"has_previous": True, "previous": padded(first.starts[0])}
        replace(batch[1:], starts=first.answers).run(options(stepping(batch.task, max_step), **came_from))
    if batch.success.all():
        return batch.answers[-1]
    stop = int(batch.success.argmin())
    last_good = (batch.answers[stop - 1] if stop else batch.starts[0]).copy()
    if stop and batch.codes[stop] == UNREACHABLE:
        replace(batch[stop : stop + 1], starts=last_good[None]).explain_failed_step(time_budget)
    batch.answers[stop + 1 :], batch.codes[stop + 1 :] = last_good, batch.codes[stop]
    return last_good


def solution_of(figures: Sequence[float], closest: Array, start: ArrayLike, lacks: str) -> Solution:
    """From the kernel's row of `figures` and its answer `closest` (n,)."""
    code, familiarity, uncertainty, angle, *_ = figures
    success, message = code in (SOLVED, NEAREST), explain(figures, lacks)
    joints = closest if success else np.array(start, float)
    return Solution(success, STATUSES[int(code)], joints, closest, familiarity, uncertainty, message, angle)


def explain(figures: Sequence[float], lacks: str) -> str:
    code, _, uncertainty, _, shift, turned = figures
    angle = f" and {math.degrees(2 * math.asin(min(math.sqrt(turned) / 2, 1))):.3g}°" if turned else ""
    miss = f"misses by {1e3 * math.sqrt(shift):.4g} mm{angle}"
    match STATUSES[int(code)]:
        case Status.NOT_READY:
            return f"the memory is not ready: {lacks}"
        case Status.UNREACHABLE:
            return f"the target is out of reach within the joint limits; the closest attempt {miss}"
        case Status.UNLEARNED:
            return "in every pose found that reaches the target, the arm lies in what was unlearned or touches itself"
        case Status.UNFAMILIAR:
            return "in every pose found, the arm comes closer to itself or to the floor than in its samples"
        case Status.BLOCKED:
            return "the straight move there leads through what is unlearned or unfamiliar; plan a way around"
        case Status.TOO_UNCERTAIN:
            return f"this far from the samples it could miss by {1e3 * uncertainty:.3g} mm; measure nearer the target"
        case Status.POSITION_ONLY:
            return f"the arm has too few joints for this orientation, but the position alone would do; it {miss}"
        case Status.NEAREST:
            return f"this is as near as the arm gets; it {miss}"
        case Status.DISCONTINUOUS:
            return "the target can be reached, but not by a small step on the present branch"
    return ""
