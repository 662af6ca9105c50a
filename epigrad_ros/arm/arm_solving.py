"""The methods by which an `ArmMemory` answers inverse kinematics. Each takes the options of a `Task`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.arm.arguments import checked_batch
from epigrad_ros.arm.ik.acceptance import UNREACHABLE
from epigrad_ros.arm.ik.batches import MAX_STEP, follow, solution_of, stepping
from epigrad_ros.arm.ik.every_branch import MAX_BRANCHES
from epigrad_ros.arm.ik.figures import FIGURES, STATUS
from epigrad_ros.arm.ik.goal import options, padded
from epigrad_ros.arm.ik.task import Task, options_of
from epigrad_ros.arm.planning import plan_to_joints, plan_to_pose
from epigrad_ros.arm.report import lacks_of
from epigrad_ros.arm.results import Plan, Solution, Solutions, Status
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.arm.state import State, Stateful
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

RECENT_TASKS = 16
_ONE_TARGET, _EVERY_BRANCH = "one target", "every branch"  # what options are for; a number stands for a step that long
_SOLVED, _record = Status.SOLVED, tuple.__new__


class ArmSolving(Stateful):
    _time_budget: float

    def solve(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None = None,
        start: ArrayLike | None = None,
        **task: Unpack[Task],
    ) -> Solution:
        """Joints that put the tool at a target, found from `start`: by default `rest`, or the middle of the range."""
        state = self._state
        shared = self._options(state.snapshot, task) if task else state.snapshot.plain
        found = state.snapshot.solver(shared, position, orientation, start)
        return found if type(found) is Solution else self._go_on(state, shared, position, orientation, start, found)

    def step(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None,
        start: ArrayLike,
        rest: ArrayLike | None = None,
        *,
        max_step: float = MAX_STEP,
        previous: ArrayLike | None = None,
        **task: Unpack[Task],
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
        found = state.snapshot.solver(shared, position, orientation, start)
        if type(found) is Solution:
            return found
        if found is not None and found[0][STATUS] != UNREACHABLE:
            return solution_of(found[0], found[1], state.snapshot.start if start is None else start, "")
        return self._go_on(state, self._options(state.snapshot, task), position, orientation, start, found, True)

    def solve_all(
        self,
        position: ArrayLike,
        orientation: ArrayLike | None = None,
        start: ArrayLike | None = None,
        **task: Unpack[Task],
    ) -> list[Solution]:
        """An answer for each branch that `solve` might give, the nearest to `start` first. If there is none, `solve`
        says why."""
        snapshot = self._state.ready_snapshot()
        shared = self._options(snapshot, task, _EVERY_BRANCH)
        width, room = self._width, np.empty(MAX_BRANCHES * (self._width + FIGURES))
        table = room[MAX_BRANCHES * width :]
        found = snapshot.solver(shared, position, orientation, start, room, table)
        if found is None:
            self._go_on(self._state, shared, position, orientation, start, None)  # names what is wrong
        count, solutions = int(found[0][1]), []
        answers, figures = room[: count * width].reshape(count, width).copy(), table[: count * FIGURES].tolist()
        for row in range(count):
            joints, (_, familiarity, radius, angle) = answers[row], figures[FIGURES * row : FIGURES * row + 4]
            solutions.append(_record(Solution, (True, _SOLVED, joints, joints, familiarity, radius, "", angle)))
        return solutions

    def solve_many(
        self,
        positions: ArrayLike,
        orientations: ArrayLike | None = None,
        start: ArrayLike | None = None,
        **task: Unpack[Task],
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
        **task: Unpack[Task],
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
        **task: Unpack[Task],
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
        recent = snapshot.recent_tasks
        try:
            for known, its_purpose, shared in recent:
                if known == task and its_purpose == purpose:
                    return shared
        except ValueError:  # an array stands where a number should
            pass
        names: tuple[Any, Any] = task.get("tool", ""), task.get("frame", "")
        if not snapshot.ready:  # nothing will be solved, and the learned ones may yet come
            names = "", ""
        shared = options_of(task, snapshot.tools.usable(names[0]), self._frame_named(snapshot, names[1]))
        if purpose == _EVERY_BRANCH:
            if task.get("nearest"):
                raise EpigradError("solve_all does not take nearest: a target out of reach has no branches")
            shared = options(shared, every_branch=True)
        elif not isinstance(purpose, str):
            shared = stepping(shared, checks.positive("max_step", purpose))
        if all(isinstance(value, str | int | float | None) for value in task.values()):  # or it might change
            recent[:] = [(dict(task), purpose, shared), *recent[: RECENT_TASKS - 1]]
        return shared

    def _go_on(
        self, state: State, task: Array, position: Any, orientation: Any, start: Any, found: Any, is_step: bool = False
    ) -> Solution:
        """After a first call that has `found` no plain success: name bad input, try further, and explain a failure."""
        turn = None if orientation is None else checks.vector("orientation", orientation, 4)
        batch = checked_batch(state.snapshot, task, checks.vector("position", position, 3), turn, start)
        if found is not None:
            batch.figures[0], batch.answers[0] = found
            if is_step:
                batch.explain_failed_step(0.0)
            else:
                batch.retry_unreached(self._time_budget)
        elif state.snapshot.ready:
            raise EpigradError(f"the target and the start add up to more than {checks.LARGEST:g}")
        return solution_of(batch.figures[0].tolist(), batch.answers[0], batch.starts[0], lacks_of(state.history))
