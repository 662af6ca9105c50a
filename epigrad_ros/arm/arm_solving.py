"""The methods by which an `ArmMemory` answers inverse kinematics. Each takes the options of a `Task`."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.arm.arguments import checked_batch
from epigrad_ros.arm.ik.acceptance import INVALID, UNREACHABLE
from epigrad_ros.arm.ik.batches import MAX_STEP, NOTHING, entry_point, follow, solution_of, stepping
from epigrad_ros.arm.ik.every_branch import MAX_BRANCHES
from epigrad_ros.arm.ik.figures import FIGURES
from epigrad_ros.arm.ik.goal import options, padded
from epigrad_ros.arm.ik.task import Task, options_of
from epigrad_ros.arm.planning import plan_to_joints, plan_to_pose
from epigrad_ros.arm.report import lacks_of
from epigrad_ros.arm.results import Plan, Solution, Solutions, Status
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.arm.state import State, Stateful
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

if TYPE_CHECKING:
    from typing_extensions import Unpack

REMEMBERED_TASKS = 64
_ONE_TARGET, _EVERY_BRANCH = "one target", "every branch"  # what options are for; a number stands for a step that long
_PLAIN, _SOLVED, _record, _contiguous = options(), Status.SOLVED, tuple.__new__, np.ascontiguousarray


class ArmSolving(Stateful):
    _time_budget: float

    def solve(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None = None,
        start: ArrayLike | None = None,
        **task: "Unpack[Task]",
    ) -> Solution:
        """Joints that put the tool at a target, found from `start`: by default `rest`, or the middle of the range."""
        state = self._state
        shared = self._options(state.snapshot, task) if task else _PLAIN
        return self._solve(state, shared, position, orientation, start, None)

    def step(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None,
        start: ArrayLike,
        rest: ArrayLike | None = None,
        *,
        max_step: float = MAX_STEP,
        previous: ArrayLike | None = None,
        **task: "Unpack[Task]",
    ) -> Solution:
        """`solve` for a moving target: on the branch of `start`, by a straight move that enters nothing unlearned and
        takes no joint further than `max_step` (rad).

        Spare joints settle towards `rest`, and by default towards the memory's own rest posture. The joints `previous`
        to `start` tell on which side of its backlash each joint is.
        """
        state = self._state
        is_number = type(max_step) is float
        shared = self._options(state.snapshot, task, max_step if is_number else checks.positive("max_step", max_step))
        if rest is not None:
            shared = options(shared, has_rest=True, rest=padded(checks.vector("rest", rest, self._width)))
        if previous is not None:
            before = padded(checks.vector("previous", previous, self._width))
            shared = options(shared, has_previous=True, previous=before)
        return self._solve(state, shared, position, orientation, start, task)

    def solve_all(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None = None,
        start: ArrayLike | None = None,
        **task: "Unpack[Task]",
    ) -> list[Solution]:
        """An answer for each branch that `solve` might give, the nearest to `start` first. If there is none, `solve`
        says why."""
        snapshot = self._state.ready_snapshot()
        shared = self._options(snapshot, task, _EVERY_BRANCH)
        answers, figures = np.empty((MAX_BRANCHES, self._width)), np.empty((MAX_BRANCHES, FIGURES))
        begin = snapshot.start if start is None else start
        found = self._run(snapshot, shared, position, orientation, begin, answers.ravel(), figures.ravel())
        if found is None:
            checked_batch(snapshot, shared, *_one_target(position, orientation), start)
            raise EpigradError("the target and the start are too large")
        rows = zip(figures[: int(found[1])].tolist(), answers, strict=False)
        return [_record(Solution, (True, _SOLVED, joints, joints, row[1], row[2], "", row[3])) for row, joints in rows]

    def solve_many(
        self,
        positions: ArrayLike,
        orientations: ArrayLike | None = None,
        start: ArrayLike | None = None,
        **task: "Unpack[Task]",
    ) -> Solutions:
        """`solve` for each row, on all cores, from one `start` or from one for each."""
        state = self._state
        shared = self._options(state.snapshot, task)
        batch = checked_batch(state.snapshot, shared, positions, orientations, start, many_starts=True)
        if state.snapshot.ready and len(batch.starts):
            batch.run_on_all_cores(shared)
            batch.retry_unreached(self._time_budget)
        return batch.solutions(batch.starts, lacks_of(state.history))

    def solve_path(
        self,
        positions: ArrayLike,
        orientations: ArrayLike | None = None,
        start: ArrayLike | None = None,
        max_step: float = MAX_STEP,
        **task: "Unpack[Task]",
    ) -> Solutions:
        """Follow the targets on one branch, no joint moving more than `max_step` (rad) from one to the next.

        No straight move, from `start` on, enters what was unlearned. From a failure on, rows hold the last good joints.
        """
        state, max_step = self._state, checks.positive("max_step", max_step)
        batch = checked_batch(state.snapshot, self._options(state.snapshot, task), positions, orientations, start)
        can_run = state.snapshot.ready and len(batch.starts)
        fallback = follow(batch, max_step, self._time_budget) if can_run else batch.starts
        return batch.solutions(fallback, lacks_of(state.history))

    def plan(
        self,
        start: ArrayLike,
        goal: ArrayLike | None = None,
        *,
        position: ArrayLike | None = None,
        orientation: ArrayLike | None = None,
        **task: "Unpack[Task]",
    ) -> Plan:
        """A short path from the joints `start` to the joints `goal`, or to a `position` with any or one `orientation`,
        around all that is unlearned and through what is familiar."""
        state, begin = self._state, checks.vector("start", start, self._width)
        shared = self._options(state.snapshot, task)
        if task.get("nearest") or task.get("backlash"):
            raise EpigradError("plan takes neither nearest nor backlash; solve with them, and plan to those joints")
        if goal is not None and position is None and orientation is None:
            plan = plan_to_joints(state.snapshot, begin, checks.vector("goal", goal, self._width))
        elif goal is None and position is not None:
            plan = plan_to_pose(state.snapshot, shared, begin, position, orientation, self._time_budget)
        else:
            raise EpigradError("plan takes either the joints of a goal, or a position with or without an orientation")
        return plan if state.snapshot.ready else replace(plan, message=state.not_ready)

    def _options(self, snapshot: Snapshot, task: Mapping[str, Any], purpose: str | float = _ONE_TARGET) -> Array:
        remembered, key = snapshot.task_options, (purpose, *task.items())
        try:
            return remembered[key]
        except (KeyError, TypeError):
            pass
        names = task.get("tool", ""), task.get("frame", "")
        if not snapshot.ready:  # nothing will be solved, and the learned ones may yet come
            names = "", ""
        shared = options_of(task, snapshot.tools.usable(names[0]), self._frame_named(snapshot, names[1]))
        if purpose == _EVERY_BRANCH:
            if task.get("nearest"):
                raise EpigradError("solve_all does not take nearest: a target out of reach has no branches")
            shared = options(shared, every_branch=True)
        elif not isinstance(purpose, str):
            shared = stepping(shared, checks.positive("max_step", purpose))
        if len(remembered) >= REMEMBERED_TASKS:
            remembered.clear()
        with contextlib.suppress(TypeError):  # a value such as an array, which is no key
            remembered[key] = shared
        return shared

    def _run(
        self,
        snapshot: Snapshot,
        shared: Array,
        position: Any,
        orientation: Any,
        start: Any,
        joints: Array,
        table: Array,
    ) -> tuple[Any, ...] | None:
        """The kernel's figures for one target, or `None` for bad input. It checks the numbers; this checks shapes."""
        try:
            place, begin = _contiguous(position, float), _contiguous(start, float)
            turn = NOTHING if orientation is None else _contiguous(orientation, float)
        except (TypeError, ValueError, OverflowError):
            return None
        if place.shape != (3,) or begin.shape != (self._width,) or not snapshot.ready:
            return None
        if turn is not NOTHING and not (turn.shape == (4,) and snapshot.oriented):
            return None
        figures = entry_point()(snapshot.record, snapshot.scene.record, shared, place, turn, begin, joints, table)
        return None if figures[0] == INVALID else figures

    def _solve(
        self, state: State, shared: Array, position: Any, orientation: Any, start: Any, step: Mapping[str, Any] | None
    ) -> Solution:
        """`step` is the task, if this is one."""
        snapshot, joints = state.snapshot, np.empty(self._width)
        begin = snapshot.start if start is None else start
        figures = self._run(snapshot, shared, position, orientation, begin, joints, NOTHING)
        if figures is not None and not figures[0]:
            return _record(Solution, (True, _SOLVED, joints, joints, figures[1], figures[2], "", figures[3]))
        if figures is not None and step is not None and figures[0] != UNREACHABLE:
            return solution_of(figures, joints, begin, "")
        task = shared if step is None else self._options(snapshot, step)
        batch = checked_batch(snapshot, task, *_one_target(position, orientation), start)
        if figures is not None:
            batch.answers[0], batch.figures[0] = joints, figures
            if step is None:
                batch.retry_unreached(self._time_budget)
            else:
                batch.explain_failed_step(0.0)
        elif snapshot.ready:
            raise EpigradError("the target and the start are too large")
        return solution_of(batch.figures[0].tolist(), batch.answers[0], batch.starts[0], lacks_of(state.history))


def _one_target(position: ArrayLike, orientation: ArrayLike | None) -> tuple[Array, Array | None]:
    turn = None if orientation is None else checks.vector("orientation", orientation, 4)
    return checks.vector("position", position, 3), turn
