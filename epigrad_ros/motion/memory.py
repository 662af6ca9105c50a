"""`MotionMemory`: a motion that may branch, learned from unlabelled demonstrations (section 4.3)."""

import itertools
import threading
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import archive, checks
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion.continuation import Beginning
from epigrad_ros.motion.demonstrations import MAX_ROWS, Shown, normalise_poses
from epigrad_ros.motion.following import MAX_SAMPLES, Follower
from epigrad_ros.motion.model import Model, fit_model
from epigrad_ros.motion.records import Branch, Demonstration, NextState, Rollouts, Unlearned
from epigrad_ros.motion.rollouts import roll_out
from epigrad_ros.motion.state import State
from epigrad_ros.motion.waypoints import Waypoints
from epigrad_ros.saving import Inventory, Saveable
from epigrad_ros.writing import FilePath

MAX_ANSWER = 100_000_000  # numbers in the rollouts of one call
MAX_UNLEARNED = 256
MAX_SEED = 2**63 - 1


class MotionMemory(Saveable):
    """Learns the branches of one motion and how often each is taken, and produces new motions like them.

    Time is the phase, from 0 at the first state to 1 at the last. Every method is thread-safe: a change
    builds a new immutable state and swaps it in, so a query never waits. Fits run in `executor` if one is given.
    """

    KIND = "motion"

    def __init__(self, seed: int = 0, *, executor: Executor | None = None) -> None:
        self._seed = checks.whole("seed", seed, 0, MAX_SEED)
        self._executor = executor
        self._rng = np.random.default_rng(self._seed)
        self._state: State | None = None
        self._revision = 0
        self._learning, self._swapping = threading.Lock(), threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("_seed", "_rng", "_state", "_revision", "_files")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(MotionMemory()), **state)

    @property
    def ready(self) -> bool:
        """Whether there is a branch to take."""
        return self._state is not None and len(self._state.open) > 0

    @property
    def revision(self) -> int:
        """Grows with every change to what is stored."""
        return self._revision

    @property
    def count(self) -> int:
        """How many demonstrations are stored."""
        return len(self._shown.runs)

    @property
    def steps(self) -> int:
        """The length of a rollout: the median of the demonstrations'."""
        return self._shown.steps

    @property
    def joint_names(self) -> tuple[str, ...] | None:
        return self._shown.joint_names

    @property
    def poses(self) -> bool:
        """Whether states are tool poses: `x, y, z` and a quaternion."""
        return self._shown.poses

    @property
    def duration(self) -> float | None:
        """The median in seconds, of the demonstrations that had stamps."""
        known = [duration for duration in self._shown.durations if not np.isnan(duration)]
        return float(np.median(known)) if known else None

    @property
    def branches(self) -> tuple[Branch, ...]:
        """Commonest first. More demonstrations may change their order."""
        if (state := self._state) is None:
            return ()
        model = state.model
        paths = np.array([model.path(branch, model.shown.steps) for branch in range(len(model.members))])
        if model.shown.poses:
            normalise_poses(paths)
        return tuple(
            Branch(path, float(share), tuple(own.tolist()), None if np.isnan(time) else float(time), bool(share == 0))
            for path, share, own, time in zip(paths, state.shares, model.members, model.durations, strict=True)
        )

    @property
    def unlearned(self) -> tuple[Unlearned, ...]:
        if (state := self._state) is None:
            return ()
        return tuple(Unlearned(name, state.branches_of(demonstrations)) for name, demonstrations in state.unlearned)

    def learn(self, demonstrations: Iterable[ArrayLike | Demonstration], poses: bool | None = None) -> "MotionMemory":
        """Add `demonstrations`, each (steps, d), and find the branches again. If one is refused, none is added.

        With `poses`, a state is `x, y, z` and a quaternion. By default, that holds for seven unnamed columns whose
        last four have unit length throughout.
        """
        with self._learning:
            model = self._fit(self._shown.plus(demonstrations, poses))
            with self._swapping:
                self._swap(self._state.succeeded_by(model) if self._state else State(model))
        return self

    def unlearn(self, example: ArrayLike | Demonstration, name: str = "") -> str:
        """Stop taking the branch of which `example` is one whole run. Returns the name under which to `lift` that."""
        if not isinstance(name, str):
            raise EpigradError(f"name is {name!r}; expected text")
        with self._swapping:
            state = self._current()
            names = [known for known, _ in state.unlearned]
            if name in names:
                raise EpigradError(f"'{name}' is already unlearned; choose another name, or lift it first")
            if len(names) >= MAX_UNLEARNED:
                raise EpigradError(f"{MAX_UNLEARNED} examples are unlearned, which is the limit; lift one first")
            demonstrations = state.like(state.model.shown.prepare("the example", example)[0])
            name = name or next(made for n in itertools.count(1) if (made := f"branch {n}") not in names)
            self._swap(State(state.model, (*state.unlearned, (name, demonstrations))))
        return name

    def lift(self, name: str) -> None:
        """Undo the `unlearn` of this name."""
        with self._swapping:
            state = self._current()
            if name not in (names := [known for known, _ in state.unlearned]):
                raise EpigradError(
                    f"nothing named {name!r} is unlearned; this motion has: {', '.join(names) or 'none'}"
                )
            self._swap(State(state.model, tuple(entry for entry in state.unlearned if entry[0] != name)))

    def next_state(self, phase: float, observed: ArrayLike, count: int = 1, *, seed: int | None = None) -> NextState:
        """The state one step after `phase`: its modes, and `count` samples of them.

        `observed` is the state (d,) at `phase`, or all states (n, d) at even times from 0 to `phase`. Only such a
        history tells the branches apart where they cross or have merged.
        """
        state = self._current()
        phase, history = state.model.in_step(_phase(phase), state.model.shown.states("observed", observed))
        count = checks.whole("count", count, 0, MAX_SAMPLES)
        fit, against, known = state.observe(phase, history)
        return state.next_state(phase, fit.distances[0], against, known, count, self._stream(seed))

    def follow(self) -> Follower:
        """A follower, which gives next states from live states alone. It sees what is learned and unlearned later."""
        return Follower(self._current, np.random.default_rng(self._seed))

    def rollouts(
        self,
        count: int = 1,
        beginning: ArrayLike | None = None,
        phase: float | None = None,
        *,
        start: ArrayLike | None = None,
        via: ArrayLike | None = None,
        goal: ArrayLike | None = None,
        avoid: Iterable[int] = (),
        steps: int | None = None,
        seed: int | None = None,
    ) -> Rollouts:
        """`count` new motions of `steps` states each, with the branch that each takes and its times.

        Args:
            beginning: Observed states (n, d) that they open with, at even times from 0 to `phase`. Without a phase,
                row `i` is step `i` of the motion.
            start, via, goal: A state (d,), a list of states in their order, and a state, which they pass through. For
                a motion of poses, a position (3,) leaves the orientation free.
            avoid: Branches that are not taken, by their index.
            seed: Without one, successive calls go on in the stream of the memory's own.
        """
        state = self._current().avoiding(avoid)
        _, own_steps, columns = state.model.corridors.paths.shape
        steps = own_steps if steps is None else checks.whole("steps", steps, 2, MAX_ROWS)
        count = checks.whole("count", count, 0, MAX_ANSWER // (max(steps, own_steps) * columns))
        if beginning is not None and start is not None:
            raise EpigradError("both a beginning and a start were given; expected at most one")
        waypoints = Waypoints.checked(state.model.shown, start, via, goal)
        return roll_out(state, count, steps, _beginning(state, beginning, phase), waypoints, self._stream(seed))

    def sample(
        self, count: int = 1, beginning: ArrayLike | None = None, phase: float | None = None, **options: Any
    ) -> Array:
        """The states of `rollouts` alone, for the same arguments: (count, steps, d)."""
        return self.rollouts(count, beginning, phase, **options).states

    def pack(self) -> dict[str, Any]:
        """The demonstrations and what was unlearned. The rest is fitted again from them."""
        if (state := self._state) is None:
            return {"seed": self._seed}
        indices = np.arange(len(state.model.shown.runs))
        members = np.array([np.isin(indices, own) for _, own in state.unlearned], bool).reshape(-1, len(indices))
        unlearned = {"names": np.array([name for name, _ in state.unlearned], str), "members": members}
        return {"seed": self._seed, "shown": state.model.shown.pack(), "unlearned": unlearned}

    @classmethod
    def unpack(cls, section: archive.Section, *, executor: Executor | None = None) -> "MotionMemory":
        motion = cls(section.value("seed", int), executor=executor)
        if "shown" in section or "unlearned" in section:
            shown = Shown.unpack(section.section("shown"))
            names = section.array("unlearned/names", (None,), str).tolist()
            checks.whole("the number of unlearned examples", len(names), 0, MAX_UNLEARNED)
            members = section.array("unlearned/members", (len(names), len(shown.runs)), bool)
            model = fit_model(shown, motion._seed)  # here: an executor's worker may still be starting
            motion._state = State(model, tuple(zip(names, map(np.flatnonzero, members), strict=True)))
        return motion

    @classmethod
    def load(cls, path: FilePath, *, executor: Executor | None = None) -> "MotionMemory":
        return cls._load(path, lambda root: cls.unpack(root, executor=executor))

    @classmethod
    def inventory(cls, root: archive.Section) -> Inventory:
        if "shown" not in root:
            return {}
        runs = Shown.unpack(root.section("shown")).runs
        names = root.array("unlearned/names", (None,), str).tolist()
        return {"demonstration": {run.tobytes() for run in runs}, "unlearned example": set(names)}

    @property
    def _shown(self) -> Shown:
        return self._state.model.shown if self._state else Shown()

    def _current(self) -> State:
        if self._state is None:
            raise EpigradError("this motion has no demonstration yet; call learn(demonstrations) first")
        return self._state

    def _fit(self, shown: Shown) -> Model:
        if self._executor is None:
            return fit_model(shown, self._seed)
        return self._executor.submit(fit_model, shown, self._seed).result()

    def _swap(self, state: State) -> None:
        self._state = state
        self._revision += 1

    def _stream(self, seed: int | None) -> np.random.Generator:
        return self._rng if seed is None else np.random.default_rng(checks.whole("seed", seed, 0, MAX_SEED))


def _beginning(state: State, states: ArrayLike | None, phase: float | None) -> Beginning | None:
    if states is None:
        if phase is not None:
            raise EpigradError("a phase was given without a beginning; expected both, or neither")
        return None
    rows, steps = state.model.shown.states("beginning", states), state.model.shown.steps
    if phase is None and len(rows) > steps:
        raise EpigradError(f"beginning has {len(rows)} states and the motion {steps}; give the phase it ends at")
    return Beginning.accepted(state, rows, (len(rows) - 1) / (steps - 1) if phase is None else _phase(phase))


def _phase(value: float) -> float:
    phase = checks.numbers("phase", value)
    if phase.shape != () or not -1e-9 <= float(phase) <= 1 + 1e-9:
        raise EpigradError(f"phase is {value}; expected a number from 0 to 1")
    return min(max(float(phase), 0.0), 1.0)


def compile_kernels() -> None:
    """Compile, or load from the cache, every kernel that a motion uses, so that no later call has to."""
    ramp = np.linspace([0.0, 0.0], [1.0, 2.0], 12)
    motion = MotionMemory().learn([ramp, np.vstack([ramp, ramp[[-1] * 12]])])  # a wait, so that they are aligned
    motion.sample(goal=ramp[-1])
    motion.follow().update(ramp[0])
