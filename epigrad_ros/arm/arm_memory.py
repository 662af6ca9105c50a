"""`ArmMemory`: the arm's public face. It checks input, and swaps in new state so that no query waits or sees half."""

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import archive, checks
from epigrad_ros.arm.arguments import (
    check_unlearned,
    checked_batch,
    checked_limits,
    checked_names,
    checked_order,
    rows_to_forget,
)
from epigrad_ros.arm.arm_file import ArmFile
from epigrad_ros.arm.calibration.next_pose import suggest
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.ik import goal
from epigrad_ros.arm.ik.acceptance import INVALID
from epigrad_ros.arm.ik.batches import NOTHING, entry_point, follow
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.online.learner import Learner
from epigrad_ros.arm.places import Places
from epigrad_ros.arm.planning import plan_to_joints, plan_to_pose
from epigrad_ros.arm.preferences import Preferences
from epigrad_ros.arm.report import lacks_of, report_of
from epigrad_ros.arm.results import Observations, Plan, Prediction, Report, Solution, Solutions, Status
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.scene.regions import Examples, Region, Unlearned
from epigrad_ros.arm.snapshot import Snapshot, snapshot_of
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.errors import EpigradError

CAPACITY, MAX_CAPACITY = 20_000, 200_000  # stored samples
TIME_BUDGET = 0.02  # s
MAX_SUGGESTIONS = 1_000
_FIRST_ROUND, _ONE_STEP = goal.options(), goal.options(last=1, check_move=True, on_path=True)
_SOLVED, _record = Status.SOLVED, tuple.__new__


@dataclass(frozen=True)
class _State:
    history: History
    snapshot: Snapshot
    revision: int


class ArmMemory(ArmFile):
    """Learns an arm from (joints, tool pose) samples, and answers where the tool is and how to get it somewhere.

    Args:
        joint_names: The columns of every joint array.
        limits: (n, 2), infinite for a continuous joint. By default, the range seen in the samples.
        seed: The same seed and samples give the same answers.
        order: The names of the joints that move the tool, from base to tool, for samples that cannot show it.
        frame: The name of the frame in which poses are measured; only kept and reported.
        capacity: The most samples that are stored. Past it, those that best cover the joint space stay.
        max_uncertainty: The epistemic error (m, root mean square) beyond which an answer is refused.
            By default 2.5 held-out errors, and at least 1 mm.
        thickness, tool_thickness: How far (m) the links, and the tool, reach from the line through the axes. By
            default 15% and 6.5% of that line's length.
        rest: The posture (n,) towards which spare joints settle. By default the mean of the samples.
        refuse_unfamiliar: Whether to refuse poses that are closer to the arm itself, or to the floor, than its samples.
        time_budget: Seconds of computing within which a target out of reach is refused.
        executor: Where fits run. A process pool keeps them from holding this process's interpreter lock.
    """

    def __init__(
        self,
        joint_names: Sequence[str],
        limits: ArrayLike | None = None,
        seed: int = 0,
        *,
        order: Sequence[str] | None = None,
        frame: str = "",
        capacity: int = CAPACITY,
        max_uncertainty: float | None = None,
        thickness: float | None = None,
        tool_thickness: float | None = None,
        rest: ArrayLike | None = None,
        refuse_unfamiliar: bool = True,
        time_budget: float = TIME_BUDGET,
        executor: Executor | None = None,
    ) -> None:
        self.joint_names, self.frame = checked_names(joint_names), frame
        known = PriorKnowledge(
            self.joint_names,
            None if limits is None else checked_limits(limits, self.joint_names),
            None if order is None else checked_order(order, self.joint_names),
            checks.whole("seed", seed, 0, 2**63 - 1),
        )
        self._learner = Learner(known, checks.whole("capacity", capacity, 100, MAX_CAPACITY), executor)
        self._width, self._time_budget = len(self.joint_names), checks.positive("time_budget", time_budget)
        self._preferences = Preferences.checked(
            self._width,
            rest,
            refuse_unfamiliar,
            max_uncertainty=max_uncertainty,
            thickness=thickness,
            tool_thickness=tool_thickness,
        )
        self._learning, self._swapping = threading.Lock(), threading.Lock()
        history = History.empty(self._width)
        self._state = _State(history, self._snapshot(history, Places()), 0)

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has locks and records of its own, and runs its fits in the caller's thread."""
        state = self._state
        plain = {name: value for name, value in vars(self).items() if name not in ("_learning", "_swapping")}
        stored = state.history, state.snapshot.places, state.revision
        return plain | {"_state": stored, "_learner": replace(self._learner, executor=None)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _learning=threading.Lock(), _swapping=threading.Lock())
        history, places, revision = state["_state"]
        self._state = _State(history, self._snapshot(history, places), revision)

    @property
    def ready(self) -> bool:
        """Whether held-out samples have confirmed a model, and nothing since has contradicted it."""
        return self._state.snapshot.ready

    @property
    def report(self) -> Report:
        state = self._state
        return report_of(state.history, state.snapshot.joints, state.snapshot.advice)

    @property
    def revision(self) -> int:
        """Grows whenever something that `save` writes has changed."""
        return self._state.revision

    @property
    def limits(self) -> Array:
        """(n, 2): those given, or else the range seen."""
        return self._state.snapshot.limits.copy()

    @property
    def rest(self) -> Array | None:
        """(n,): the rest posture, if one was named."""
        return None if self._preferences.rest is None else self._preferences.rest.copy()

    @property
    def samples(self) -> Samples:
        """The stored samples of the arm as it is now."""
        return self._state.history.current.copy()

    @property
    def rejected(self) -> Array:
        """Which of `samples` the fit left out as wrong."""
        history = self._state.history
        return np.pad(history.rejected, (0, len(history.fresh)))

    @property
    def earlier_samples(self) -> tuple[Samples, ...]:
        """The samples of the arm before each change, oldest first."""
        return tuple(era.copy() for era in self._state.history.earlier)

    @property
    def chain(self) -> Chain | None:
        """The best rigid chain, or `None` for an arm that is none or is not learned yet."""
        return self._state.snapshot.chain

    @property
    def unlearned(self) -> tuple[Unlearned, ...]:
        return self._state.snapshot.scene.unlearned

    def learn(
        self,
        joints: ArrayLike,
        positions: ArrayLike,
        orientations: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> "ArmMemory":
        """Store samples (N, n), (N, 3), (N, 4), taken at `times` (seconds; by default now), and fit again."""
        samples = Samples.checked(self._width, joints, positions, orientations, times)
        with self._learning:
            before = self._state.history
            try:
                self._swap(self._learner.learn(before, samples, self._swap))
            except BaseException:
                self._swap(before)
                raise
        return self

    def observe(
        self,
        joints: ArrayLike,
        positions: ArrayLike,
        orientations: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Observations:
        """`learn` for a stream: skips repeats and lone bad samples, and fits only when that is due."""
        samples = Samples.checked(self._width, joints, positions, orientations, times)
        with self._learning:
            history, observations = self._learner.observe(self._state.history, samples, self._swap)
            self._swap(history)
        return observations

    def surprise(self, joints: ArrayLike, positions: ArrayLike, orientations: ArrayLike | None = None) -> Array:
        """How many standard deviations each sample lies from its prediction; NaN before there is a model."""
        samples, history = Samples.checked(self._width, joints, positions, orientations, None), self._state.history
        history.check_kind(samples)
        return np.full(len(samples), np.nan) if history.model is None else history.model.surprise(samples)

    def forget(
        self,
        joints: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        orientations: ArrayLike | None = None,
        *,
        between: ArrayLike | None = None,
    ) -> int:
        """Remove samples as if never learned: those given, or those with times `between` two. Returns how many.

        Given `joints` alone, every sample at them goes; with the poses, only those that also measured these.
        """
        wrong = rows_to_forget(self._width, joints, positions, orientations, between)
        with self._learning:
            history, count = self._learner.forget(self._state.history, wrong)
            self._swap(history)
        return count

    def unlearn(self, joints: ArrayLike | Region, name: str = "") -> str:
        """Keep out of configurations like the rows of `joints`, or of a region. Returns the name to `lift` it by."""
        region = joints if isinstance(joints, Region) else Examples(joints)
        with self._swapping:
            held = self.unlearned
            names = {entry.name for entry in held}
            made_up = (f"{type(region).__name__.lower()}_{number}" for number in itertools.count(1))
            entry = Unlearned(name or next(free for free in made_up if free not in names), region)
            self._swap_unlearned((*held, entry))
        return entry.name

    def lift(self, name: str) -> None:
        """Undo the `unlearn` that has this name."""
        with self._swapping:
            held = self.unlearned
            if name not in (names := [entry.name for entry in held]):
                raise EpigradError(
                    f"nothing is unlearned under the name {name!r}; there are: {', '.join(names) or 'none'}"
                )
            self._swap_unlearned(tuple(entry for entry in held if entry.name != name))

    def allows(self, joints: ArrayLike) -> Any:
        """Whether a configuration, or each row of many, is within the limits and outside what was unlearned."""
        allowed = self._state.snapshot.scene.allows(checks.table("joints", joints, self._width))
        return bool(allowed[0]) if np.ndim(joints) == 1 else allowed

    def allows_path(self, waypoints: ArrayLike) -> bool:
        """The same for the straight joint moves through `waypoints`. They may begin in a place that they leave."""
        rows = checks.table("waypoints", waypoints, self._width)
        return not len(rows) or self._state.snapshot.scene.allows_path(rows)

    def predict(self, joints: ArrayLike, previous: ArrayLike | None = None) -> Prediction:
        """Where the tool is at one row of joints, or at each of many.

        With the `previous` joints from which the arm came to each, the learned backlash is taken up too.
        """
        rows, state = checks.table("joints", joints, self._width), self._state
        snapshot, model = state.snapshot, state.snapshot.model
        if model is None or not snapshot.ready:
            raise EpigradError(f"the memory is not ready: {lacks_of(state.history)}")
        if previous is not None:
            rows = model.kinematics.arrived(rows, checks.table("previous", previous, self._width, len(rows)))
        return snapshot.predict(rows, 0 if np.ndim(joints) == 1 else slice(None))

    def solve(
        self, position: ArrayLike, orientation: ArrayLike | None = None, start: ArrayLike | None = None
    ) -> Solution:
        """Joints that put the tool at a target, found from `start`: by default `rest`, or the middle of the range."""
        return self._solve(position, orientation, start, _FIRST_ROUND)

    def step(
        self, position: ArrayLike, orientation: ArrayLike | None, start: ArrayLike, rest: ArrayLike | None = None
    ) -> Solution:
        """`solve` for a moving target: on the branch of `start`, by a straight move that enters nothing unlearned.

        Spare joints settle towards `rest`, and by default towards the memory's own rest posture.
        """
        if rest is None:
            return self._solve(position, orientation, start, _ONE_STEP)
        posture = checks.vector("rest", rest, self._width)
        return self._solve(position, orientation, start, np.concatenate([_ONE_STEP, posture]))

    def solve_many(
        self, positions: ArrayLike, orientations: ArrayLike | None = None, start: ArrayLike | None = None
    ) -> Solutions:
        """`solve` for each row, on all cores, from one `start` or from one for each."""
        state = self._state
        batch = checked_batch(state.snapshot, positions, orientations, start, many_starts=True)
        if state.snapshot.ready and len(batch.starts):
            batch.run_on_all_cores(_FIRST_ROUND)
            batch.retry_unreached(self._time_budget)
        return batch.solutions(batch.starts, lacks_of(state.history))

    def solve_path(
        self,
        positions: ArrayLike,
        orientations: ArrayLike | None = None,
        start: ArrayLike | None = None,
        max_step: float = 0.5,
    ) -> Solutions:
        """Follow the targets on one branch, no joint moving more than `max_step` (rad) from one to the next.

        No straight move, from `start` on, enters what was unlearned. From a failure on, rows hold the last good joints.
        """
        state, max_step = self._state, checks.positive("max_step", max_step)
        batch = checked_batch(state.snapshot, positions, orientations, start, many_starts=False)
        fallback = (
            follow(batch, max_step, self._time_budget) if state.snapshot.ready and len(batch.starts) else batch.starts
        )
        return batch.solutions(fallback, lacks_of(state.history))

    def plan(
        self,
        start: ArrayLike,
        goal: ArrayLike | None = None,
        *,
        position: ArrayLike | None = None,
        orientation: ArrayLike | None = None,
    ) -> Plan:
        """A short path from the joints `start` to the joints `goal`, or to a `position` with any or one `orientation`,
        around all that is unlearned and through what is familiar."""
        state, begin = self._state, checks.vector("start", start, self._width)
        if goal is not None and position is None and orientation is None:
            plan = plan_to_joints(state.snapshot, begin, checks.vector("goal", goal, self._width))
        elif goal is None and position is not None:
            plan = plan_to_pose(state.snapshot, begin, position, orientation, self._time_budget)
        else:
            raise EpigradError("plan takes either the joints of a goal, or a position with or without an orientation")
        return (
            plan
            if state.snapshot.ready
            else replace(plan, message=f"the memory is not ready: {lacks_of(state.history)}")
        )

    def suggest(self, count: int = 1) -> Array:
        """(count, n) configurations to measure next: within the limits, familiar, and outside what was unlearned."""
        state, count = self._state, checks.whole("count", count, 1, MAX_SUGGESTIONS)
        if state.snapshot.model is None and self._learner.known.limits is None:
            raise EpigradError("a memory that is not ready can suggest poses only if it was given joint limits")
        visited = Samples.joined([state.history.current, state.history.detector.run])
        with one_thread():
            rng = np.random.default_rng([self._learner.known.seed, len(visited)])
            return suggest(state.snapshot, visited.thinned(1_000).joints, count, rng)

    def pack(self) -> dict[str, Any]:
        state, learner = self._state, self._learner
        return {
            "joint_names": self.joint_names,
            "frame": self.frame,
            "limits": learner.known.limits,
            "order": None if (order := learner.known.order) is None else [self.joint_names[joint] for joint in order],
            "seed": learner.known.seed,
            "capacity": learner.capacity,
            "history": state.history.pack(),
            **self._preferences.pack(),
            **state.snapshot.places.pack(),
        }

    @classmethod
    def unpack(cls, section: archive.Section, **options: Any) -> "ArmMemory":
        names = section.array("joint_names", (None,), str).tolist()
        saved = {"frame": section.value("frame", str), "capacity": section.value("capacity", int)}
        if "limits" in section:
            saved["limits"] = section.array("limits", (len(names), 2), infinite=True)
        if "order" in section:
            saved["order"] = section.array("order", (None,), str).tolist()
        given = {name: value for name, value in options.items() if value is not None}
        arm = cls(names, seed=section.value("seed", int), **saved | Preferences.saved_in(section) | given)
        history, places = History.unpack(section.section("history"), len(names)), Places.unpack(section, len(names))
        check_unlearned(places.entries, len(names))
        arm._state = _State(history, arm._snapshot(history, places), 1)
        return arm

    def _solve(self, position: Any, orientation: Any, start: Any, what: Array) -> Solution:
        """The kernel checks the numbers, so that here only shapes need a look before it runs."""
        state = self._state
        snapshot, width = state.snapshot, self._width
        try:
            place, begin = np.ascontiguousarray(position, float), np.ascontiguousarray(start, float)
            turn = NOTHING if orientation is None else np.ascontiguousarray(orientation, float)
            plain = place.shape == (3,) and begin.shape == (width,) and snapshot.ready
        except (TypeError, ValueError, OverflowError):
            plain = False
        figures = None
        if plain and (turn is NOTHING or (turn.shape == (4,) and snapshot.oriented)):
            joints = np.empty(width)
            figures = entry_point()(snapshot.record, snapshot.scene.record, what, place, turn, begin, joints, NOTHING)
            if not figures[0]:
                return _record(Solution, (True, _SOLVED, joints, joints, figures[1], figures[2], "", figures[3]))
        target = checks.vector("position", position, 3)
        quaternion = None if orientation is None else checks.vector("orientation", orientation, 4)
        batch = checked_batch(state.snapshot, target, quaternion, start, many_starts=False)
        if figures is not None and figures[0] != INVALID:
            batch.answers[0], batch.figures[0] = joints, figures
        elif snapshot.ready:
            batch.run(what)
        if what is _FIRST_ROUND:
            batch.retry_unreached(self._time_budget)
        return batch.solution(lacks_of(state.history))

    def _snapshot(self, history: History, places: Places) -> Snapshot:
        return snapshot_of(history, places, self._learner.known, self._preferences)

    def _swap(self, history: History) -> None:
        with self._swapping:
            old, snapshot = self._state.history, self._state.snapshot
            if history.model is not old.model or history.ready != old.ready:
                snapshot = self._snapshot(history, snapshot.places)
            stored = history.settled is not old.settled or history.fresh is not old.fresh or history.detector.alarmed
            self._state = _State(
                history, snapshot, self._state.revision + (stored or snapshot is not self._state.snapshot)
            )

    def _swap_unlearned(self, unlearned: tuple[Unlearned, ...]) -> None:
        check_unlearned(unlearned, self._width)
        state = self._state
        places = replace(state.snapshot.places, entries=unlearned)
        snapshot = state.snapshot.with_places(places, state.history, self._learner.known.seed)
        self._state = _State(state.history, snapshot, state.revision + 1)
