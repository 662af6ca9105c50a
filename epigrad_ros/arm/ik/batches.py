"""Drive the solver's kernel: share rows between cores, go on with failures while time allows, and explain them."""

import functools
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from epigrad_ros.arm.ik import solver
from epigrad_ros.arm.ik.acceptance import DISCONTINUOUS, NOT_READY, POSITION_ONLY, SOLVED, UNREACHABLE
from epigrad_ros.arm.ik.goal import ATTEMPTS_A_ROUND, options
from epigrad_ros.arm.kinematics.record import MODEL
from epigrad_ros.arm.results import Solution, Solutions, Status
from epigrad_ros.arm.scene.record import SCENE
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.checks import Array
from epigrad_ros.compiled import JIT

MAX_ATTEMPTS = 512
ROWS_A_THREAD = 64  # fewer take less time than starting a thread
NOTHING = np.empty(0)
STATUSES = tuple(Status)


@functools.cache
def entry_point() -> Callable[..., Any]:
    """`solver.solve_rows` without numba's check of the argument types, which takes as long as a step of the descent.

    Every array after the two records must be one-dimensional, contiguous and of float64.
    """
    signature = numba.from_dtype(MODEL)[::1], numba.from_dtype(SCENE)[::1], *[numba.float64[::1]] * 6
    return solver.solve_rows.compile(signature) if JIT else solver.solve_rows  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Batch:
    """Targets, their `starts` (N, n), and room for the `answers` (N, n) and `figures` (N, 6)."""

    snapshot: Snapshot
    positions: Array
    orientations: Array | None
    starts: Array
    answers: Array
    figures: Array

    @classmethod
    def of(cls, snapshot: Snapshot, positions: Array, orientations: Array | None, starts: Array) -> "Batch":
        starts = np.broadcast_to(starts, (len(positions), starts.shape[-1]))
        figures = np.tile(
            [NOT_READY, 0.0, np.inf, np.nan if orientations is None else np.inf, np.inf, np.inf], (len(positions), 1)
        )
        return cls(snapshot, positions, orientations, starts, starts.copy(), figures)

    def __getitem__(self, rows: Array | slice) -> "Batch":
        orientations = None if self.orientations is None else self.orientations[rows]
        return Batch(
            self.snapshot, self.positions[rows], orientations, self.starts[rows], self.answers[rows], self.figures[rows]
        )

    @property
    def codes(self) -> Array:
        return self.figures[:, solver.STATUS]

    def run(self, shared: Array) -> None:
        orientations = NOTHING if self.orientations is None else self.orientations.ravel()
        inputs = self.positions.ravel(), orientations, self.starts.ravel()
        entry_point()(
            self.snapshot.record,
            self.snapshot.scene.record,
            shared,
            *inputs,
            self.answers.ravel(),
            self.figures.ravel(),
        )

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
        rows = np.flatnonzero(self.codes == UNREACHABLE)
        began, allowed = time.thread_time(), time_budget * len(rows)
        for rounds, first in enumerate(range(ATTEMPTS_A_ROUND, MAX_ATTEMPTS, ATTEMPTS_A_ROUND)):
            spent = time.thread_time() - began
            if not len(rows) or (
                rounds and spent * (rounds + 3) / rounds > allowed
            ):  # the first, the next, and a spare
                break
            retry = self[rows]
            retry.run_on_all_cores(options(first, first + ATTEMPTS_A_ROUND, check_move=check_move))
            better = (retry.codes != UNREACHABLE) | (retry.misses < self[rows].misses)
            self.answers[rows[better]], self.figures[rows[better]] = retry.answers[better], retry.figures[better]
            rows = rows[retry.codes == UNREACHABLE]
        if len(rows) and self.orientations is not None and self.snapshot.record[0].active_count < 6:
            bare = Batch.of(self.snapshot, self.positions[rows], None, self.starts[rows])
            bare.run_on_all_cores(options())
            self.figures[rows[bare.codes == SOLVED], solver.STATUS] = POSITION_ONLY

    @property
    def misses(self) -> Array:
        return (
            self.figures[:, solver.POSITION_MISS] / self.snapshot.record[0].length_scale ** 2
            + self.figures[:, solver.ORIENTATION_MISS]
        )

    def solution(self, lacks: str) -> Solution:
        """Of the first row."""
        code, familiarity, uncertainty, angle, *_ = figures = self.figures[0].tolist()
        success = code == SOLVED
        joints = self.answers[0] if success else self.starts[0].copy()
        return Solution(
            success,
            STATUSES[int(code)],
            joints,
            self.answers[0],
            familiarity,
            uncertainty,
            explain(figures, lacks),
            angle,
        )

    def solutions(self, fallback: Array, lacks: str) -> Solutions:
        """Failed rows get the joints of `fallback`."""
        success = self.codes == SOLVED
        failed = None if success.all() else int(success.argmin())
        return Solutions(
            success,
            tuple(np.array(STATUSES, object)[self.codes.astype(int)]),
            np.where(success[:, None], self.answers, fallback),
            self.answers,
            self.figures[:, solver.FAMILIARITY],
            self.figures[:, solver.UNCERTAINTY],
            failed,
            "" if failed is None else f"target {failed}: {explain(self.figures[failed].tolist(), lacks)}",
            self.figures[:, solver.ORIENTATION_UNCERTAINTY],
        )


def follow(batch: Batch, max_step: float, time_budget: float) -> Array:
    """Solve the first target freely, and each other by a small step from the last. Returns the last good joints."""
    first = batch[:1]
    first.run(options(check_move=True))
    first.retry_unreached(time_budget, check_move=True)
    if first.codes[0] == SOLVED and len(batch.starts) > 1:
        rest = batch[1:]
        steps = Batch(batch.snapshot, rest.positions, rest.orientations, first.answers, rest.answers, rest.figures)
        steps.run(options(last=1, max_step=max_step, check_move=True, on_path=True))
    if (batch.codes == SOLVED).all():
        return batch.answers[-1]
    stop = int((batch.codes != SOLVED).argmax())
    last_good = (batch.answers[stop - 1] if stop else batch.starts[0]).copy()
    if stop and batch.codes[stop] == UNREACHABLE:
        failed = batch[stop : stop + 1]
        anyhow = Batch.of(batch.snapshot, failed.positions, failed.orientations, last_good)
        anyhow.run(options())
        anyhow.retry_unreached(time_budget)
        failed.figures[0, solver.STATUS] = anyhow.codes[0] or DISCONTINUOUS
    batch.answers[stop + 1 :], batch.codes[stop + 1 :] = last_good, batch.codes[stop]
    return last_good


def explain(figures: list[float], lacks: str) -> str:
    code, _, uncertainty, _, shift, turned = figures
    angle = f" and {math.degrees(2 * math.asin(min(math.sqrt(turned) / 2, 1))):.3g}°" if turned else ""
    miss = f"the closest attempt misses by {1e3 * math.sqrt(shift):.4g} mm{angle}"
    match STATUSES[int(code)]:
        case Status.NOT_READY:
            return f"the memory is not ready: {lacks}"
        case Status.UNREACHABLE:
            return f"the target is out of reach within the joint limits; {miss}"
        case Status.UNLEARNED:
            return "the target, or the arm in every pose found that reaches it, lies in what was unlearned"
        case Status.UNFAMILIAR:
            return "in every pose found, the arm comes closer to itself or to the floor than in its samples"
        case Status.BLOCKED:
            return "the straight move there leads through what is unlearned or unfamiliar; plan a way around"
        case Status.TOO_UNCERTAIN:
            return f"this far from the samples it could miss by {1e3 * uncertainty:.3g} mm; measure nearer the target"
        case Status.POSITION_ONLY:
            return f"the arm has too few joints for this orientation, but the position alone would do; {miss}"
        case Status.DISCONTINUOUS:
            return "the target can be reached, but not by a small step on the present branch"
    return ""
