"""`ArmMemory`: the arm's public face. Here it learns and unlearns; its bases solve, name frames, and save."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import archive, checks
from epigrad_ros.arm.arguments import (
    check_places,
    checked_limits,
    checked_names,
    checked_order,
    rows_to_forget,
)
from epigrad_ros.arm.arm_file import ArmFile
from epigrad_ros.arm.arm_frames import ArmFrames
from epigrad_ros.arm.arm_solving import ArmSolving
from epigrad_ros.arm.arm_urdf import ArmUrdf
from epigrad_ros.arm.assembly import snapshot_of
from epigrad_ros.arm.calibration.next_pose import suggest
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.frames.frame import Frame
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.online.learner import Learner
from epigrad_ros.arm.places import Places, given_in
from epigrad_ros.arm.preferences import Preferences
from epigrad_ros.arm.report import report_of
from epigrad_ros.arm.results import Observations, Prediction, Report
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.scene.regions import Box, Examples, Region, Sphere, Unlearned
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.arm.state import State
from epigrad_ros.arm.urdf.robot import Robot
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.errors import EpigradError

CAPACITY, MAX_CAPACITY = 20_000, 200_000  # stored samples
TIME_BUDGET = 0.02  # s
MAX_SUGGESTIONS = 1_000


class ArmMemory(ArmSolving, ArmFrames, ArmUrdf, ArmFile):
    """Learns an arm from (joints, tool pose) samples, and answers where the tool is and how to get it somewhere.

    Args:
        joint_names: The columns of every joint array.
        limits: (n, 2), infinite for a continuous joint. By default, the range seen in the samples.
        seed: The same seed and samples give the same answers.
        order: The names of the joints that move the tool, from base to tool, for samples that cannot show it.
        frame: The name of the frame in which poses are measured; calls may name it as their `frame`.
        capacity: The most samples that are stored. Past it, those that best cover the joint space stay.
        max_uncertainty: The epistemic error (m, root mean square) beyond which an answer is refused.
            By default 2.5 held-out errors, and at least 1 mm.
        thickness, tool_thickness: How far (m) the links, and the tool, reach from the line through the axes. By
            default 15% and 6.5% of that line's length.
        rest: The posture (n,) towards which spare joints settle. By default the mean of the samples.
        refuse_unfamiliar: Whether to refuse poses that are closer to the arm itself, or to the floor, than its samples.
        time_budget: Seconds of computing within which a target out of reach is refused.
        executor: Where fits run. A process pool keeps them from holding this process's interpreter lock.
        robot: What `from_urdf` has read. Its limits are the default ones.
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
        robot: Robot | None = None,
    ) -> None:
        if not isinstance(frame, str):
            raise EpigradError(f"frame is {frame!r}; expected the name of the sensor's frame")
        self.joint_names, self.frame = checked_names(joint_names), frame
        limits = robot.layout.limits if robot and limits is None else limits
        known = PriorKnowledge(
            self.joint_names,
            None if limits is None else checked_limits(limits, self.joint_names),
            None if order is None else checked_order(order, self.joint_names),
            checks.whole("seed", seed, 0, 2**63 - 1),
            robot,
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
        self._state = State(history, self._snapshot(history, Places()), 0)

    def __getstate__(self) -> dict[str, Any]:
        """A deep copy or a pickle has locks and records of its own, and runs its fits in the caller's thread."""
        state = self._state
        plain = {name: value for name, value in vars(self).items() if name not in ("_learning", "_swapping")}
        stored = state.history, state.snapshot.places, state.revision
        return plain | {"_state": stored, "_learner": replace(self._learner, executor=None)}

    def __copy__(self) -> "ArmMemory":
        """The state never changes, so the two can share it until one of them learns."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _learning=threading.Lock(), _swapping=threading.Lock())
        twin._learner = replace(self._learner, executor=None)
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _learning=threading.Lock(), _swapping=threading.Lock())
        history, places, revision = state["_state"]
        self._state = State(history, self._snapshot(history, places), revision)

    @property
    def ready(self) -> bool:
        """Whether held-out samples have confirmed a model, and nothing since has contradicted it."""
        return self._state.snapshot.ready

    @property
    def report(self) -> Report:
        state = self._state
        snapshot = state.snapshot
        return report_of(state.history, snapshot.model, snapshot.joints, snapshot.advice, snapshot.camera_on_wrist)

    @property
    def revision(self) -> int:
        """Grows whenever the stored samples, the model or the places change. A held suspect does not count."""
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
    def size(self) -> float:
        """How far (m) the tool's positions spread; NaN before there is a model."""
        model = self._state.snapshot.model
        return np.nan if model is None else model.kinematics.size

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
                self._swap(self._learner.learn(before, before.as_stored(samples), self._swap))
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
            history, observations = self._learner.observe(self._state.history, self.as_stored(samples), self._swap)
            self._swap(history)
        return observations

    def as_stored(self, samples: Samples) -> Samples:
        """`samples` as they are, or inverted if they come from a camera on the tool link of a URDF."""
        return self._state.history.as_stored(samples)

    def surprise(self, joints: ArrayLike, positions: ArrayLike, orientations: ArrayLike | None = None) -> Array:
        """How many standard deviations each sample lies from its prediction; NaN before there is a model."""
        samples, history = Samples.checked(self._width, joints, positions, orientations, None), self._state.history
        history.check_kind(samples)
        return (
            np.full(len(samples), np.nan)
            if history.model is None
            else history.model.surprise(history.as_stored(samples))
        )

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

    def unlearn(self, joints: ArrayLike | Region, name: str = "", frame: str | Frame = "") -> str:
        """Keep out of configurations like the rows of `joints`, or of a region. Returns the name to `lift` it by.

        A box or a sphere is given in the sensor's frame or a URDF's root link, or in the named `frame`.
        """
        region = joints if isinstance(joints, Region) else Examples(joints)
        with self._swapping:
            held, snapshot = self.unlearned, self._state.snapshot
            if (own := self._frame_named(snapshot, frame)) is not snapshot.root and isinstance(region, Box | Sphere):
                region = given_in(snapshot.frames.in_own(own), region)
            names = {entry.name for entry in held}
            made_up = (f"{type(region).__name__.lower()}_{number}" for number in itertools.count(1))
            entry = Unlearned(name or next(free for free in made_up if free not in names), region)
            self._swap_places(entries=(*held, entry))
        return entry.name

    def lift(self, name: str) -> None:
        """Undo the `unlearn` that has this name."""
        with self._swapping:
            held = self.unlearned
            if name not in (names := [entry.name for entry in held]):
                raise EpigradError(
                    f"nothing is unlearned under the name {name!r}; there are: {', '.join(names) or 'none'}"
                )
            self._swap_places(entries=tuple(entry for entry in held if entry.name != name))

    def allows(self, joints: ArrayLike) -> Any:
        """Whether a configuration, or each row of many, is within the limits and outside what was unlearned."""
        allowed = self._state.snapshot.scene.allows(checks.table("joints", joints, self._width))
        return bool(allowed[0]) if np.ndim(joints) == 1 else allowed

    def allows_path(self, waypoints: ArrayLike) -> bool:
        """The same for the straight joint moves through `waypoints`. They may begin in a place that they leave."""
        rows = checks.table("waypoints", waypoints, self._width)
        return not len(rows) or self._state.snapshot.scene.allows_path(rows)

    def predict(
        self, joints: ArrayLike, previous: ArrayLike | None = None, *, tool: str = "", frame: str | Frame = ""
    ) -> Prediction:
        """Where the measured point, or the tip of `tool`, is at one row of joints or at each of many.

        With the `previous` joints from which the arm came to each, the learned backlash is taken up too.
        """
        rows, snapshot = checks.table("joints", joints, self._width), self._state.ready_snapshot()
        if previous is not None:
            assert snapshot.model is not None
            rows = snapshot.model.arrived(rows, checks.table("previous", previous, self._width, len(rows)))
        found = snapshot.predict(rows, snapshot.tools.usable(tool), self._frame_named(snapshot, frame))
        return found.first if np.ndim(joints) == 1 else found

    def spheres(self, joints: ArrayLike) -> Array:
        """(N, S, 4): the centres and radii (m) of the spheres that stand for the body, at each row of `joints`."""
        snapshot = self._state.ready_snapshot()
        centres = snapshot.scene.spheres_at(checks.table("joints", joints, self._width))
        radii = np.pad(snapshot.body.radii, (0, centres.shape[1] - len(snapshot.body.radii)), "edge")  # of named tools
        return np.dstack([centres, np.broadcast_to(radii, centres.shape[:2])])

    def suggest(
        self, count: int = 1, wanted: Callable[[Array], Array] | None = None, beside: ArrayLike | None = None
    ) -> Array:
        """(count, n) configurations to measure next: within the limits, familiar, and outside what was unlearned.

        `wanted` takes the place of familiarity: given configurations (N, n), it says which of them (N,) will do. If few
        will, the search may also begin `beside` (M, n) some that do.
        """
        state, count = self._state, checks.whole("count", count, 1, MAX_SUGGESTIONS)
        if state.snapshot.model is None and self._learner.known.limits is None:
            raise EpigradError("a memory that is not ready can suggest poses only if it was given joint limits")
        visited = Samples.joined([state.history.current, state.history.detector.run])
        with one_thread():
            rng = np.random.default_rng([self._learner.known.seed, len(visited)])
            seeds = checks.table("beside", visited.joints[:0] if beside is None else beside, self._width)
            return suggest(state.snapshot, visited.thinned(1_000).joints, count, rng, wanted, seeds)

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
            "robot": learner.known.robot and learner.known.robot.pack(),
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
        if robot := "robot" in section and Robot.unpack(section.section("robot")):
            if robot.layout.joint_names != tuple(names):
                raise EpigradError("its joints are not those of its URDF")
            saved["robot"] = robot
        given = {name: value for name, value in options.items() if value is not None}
        arm = cls(names, seed=section.value("seed", int), **saved | Preferences.saved_in(section) | given)
        history, places = History.unpack(section.section("history"), len(names)), Places.unpack(section, len(names))
        check_places(places, len(names))
        if robot:
            robot.check(history.model)
        arm._state = State(history, arm._snapshot(history, places), 1)
        return arm

    def _snapshot(self, history: History, places: Places) -> Snapshot:
        return snapshot_of(history, places, self._learner.known, self._preferences)

    def _swap(self, history: History) -> None:
        with self._swapping:
            old, snapshot = self._state.history, self._state.snapshot
            answers_by_urdf = self._learner.known.robot and history.model is None and history.lacks != old.lacks
            if history.model is not old.model or history.ready != old.ready or answers_by_urdf:
                snapshot = self._snapshot(history, snapshot.places)
            stored = history.settled is not old.settled or history.fresh is not old.fresh or history.detector.alarmed
            self._state = State(
                history, snapshot, self._state.revision + (stored or snapshot is not self._state.snapshot)
            )
