"""All that a query reads, put together once and never changed: the model, the limits and what was unlearned."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.frames.frame import IDENTITY, Frame
from epigrad_ros.arm.frames.named import Named
from epigrad_ros.arm.frames.prediction import mounted
from epigrad_ros.arm.ik.goal import TOLERANCE, options
from epigrad_ros.arm.ik.seeds import SeedPool
from epigrad_ros.arm.ik.single import Solver, solver_for
from epigrad_ros.arm.kinematics.chain import Chain, split_poses
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.places import Places, given_in
from epigrad_ros.arm.results import JointFacts, Prediction
from epigrad_ros.arm.scene.body import Body
from epigrad_ros.arm.scene.examples import USUAL, ExampleClassifier
from epigrad_ros.arm.scene.nearness_fit import unfamiliarities
from epigrad_ros.arm.scene.regions import Box, Sphere
from epigrad_ros.arm.scene.scene import Scene
from epigrad_ros.arm.urdf.robot import Robot
from epigrad_ros.checks import Array

LEAST_SLACK = 4  # tolerances by which a descent that stalls, as at a singularity, may miss
MARGIN = 2.0  # held-out errors that the tool keeps from a region, so that the real tool stays out too
PROBES = 256  # configurations that show where the body can be, and how fast it moves


@dataclass(frozen=True)
class Snapshot:
    """`record` is the model for the kernels. Without a model that is `ready`, it can only tell what is allowed.

    `limits` (n, 2) are the joints' own, and `bounds` (n, 2) the part of them in which an answer may lie.
    """

    record: Array
    ready: bool
    oriented: bool
    model: Model | None
    body: Body
    places: Places
    scene: Scene
    limits: Array
    bounds: Array
    start: Array  # of a solve that is given none
    joints: tuple[JointFacts, ...] = ()
    seeds: SeedPool | None = None
    advice: str = ""  # on how to become sure in the rest of the bounds
    learned_frames: dict[str, Frame] = field(default_factory=dict)
    camera_on_wrist: bool = False
    robot: Robot | None = None
    root: Frame = IDENTITY  # a URDF's root link in the sensor's frame, and its tool link in the measured pose
    link: Frame = IDENTITY
    plain: Array = field(default_factory=options)  # the kernel's options for a call that has no task

    @property
    def is_registered(self) -> bool:
        """Whether the model is that of samples, and not a URDF's alone."""
        return self.robot is None or self.model is not self.robot.model

    @property
    def chain(self) -> Chain | None:
        return None if self.model is None or self.model.kinematics.non_rigid else self.model.rigid

    @property
    def has_few_joints(self) -> bool:
        """Whether the arm cannot take every orientation at a position."""
        return bool(self.record[0].active_count < 6)

    @cached_property
    def tools(self) -> Named:
        return self._named("tool", self.places.tools, self.link)

    @cached_property
    def frames(self) -> Named:
        return self._named("frame", self.places.frames, self.root)

    def _named(self, noun: str, stored: Mapping[str, Frame], own: Frame) -> Named:
        model = self.model if self.ready else None
        return Named(noun, stored, model, self.learned_frames, own, self.oriented, self.is_registered)

    @cached_property
    def recent_tasks(self) -> list[tuple[Any, Any, Array]]:
        """Each with its purpose and the kernel's options for it; writing those takes longer than a solve."""
        return []

    @cached_property
    def solver(self) -> Solver:
        return solver_for(self.record, self.scene.record, self.oriented, self.start) if self.ready else lambda *_: None

    def predict(self, joints: Array, tool: Frame = IDENTITY, frame: Frame = IDENTITY) -> Prediction:
        """Where the tip of `tool` is in `frame`, at each row of `joints` (N, n)."""
        assert self.model is not None
        found = evaluated(self.record, joints, parts=1, familiar=True, tip=tuple(tool.position.tolist()))
        familiarity = found.familiarity * (self.scene.inspect(joints).outside if self.scene.unlearned else 1)
        (positions, orientations), epistemic = split_poses(found.poses), found.covariances[:, 0]
        aleatoric = np.zeros_like(epistemic) + self.model.noise[:3, :3]
        turns = orientations if self.oriented else None
        tips = Prediction(positions, turns, familiarity, epistemic + aleatoric, epistemic, aleatoric)
        is_plain = (tool is IDENTITY and frame is IDENTITY) or not len(joints)
        return tips if is_plain else mounted(tips, self.record[0].noise, tool, frame)

    def with_places(self, places: Places, history: History, seed: int) -> "Snapshot":
        """The same model, in another scene."""
        model, rng = self.model, np.random.default_rng(seed)

        def classify(examples: Array) -> ExampleClassifier | None:
            assert model is not None
            draws = self.draw(USUAL, np.random.default_rng(seed))
            usual = history.trusted.joints if self.is_registered else draws
            return ExampleClassifier.of(model.kinematics, examples, usual, draws, seed)

        none = history.settled[:0]
        own = history if self.is_registered else replace(history.settling(none, 1), model=model)
        places = places.following(own, classify, self.robot is not None)
        entries = places.entries
        error = 0.0 if model is None else model.error if self.is_registered else model.max_uncertainty / MARGIN**2
        margin = MARGIN * error + 2 * LEAST_SLACK * TOLERANCE[0] if self.ready else np.inf
        tips = [self.link.holding(tool).position for tool in places.tools.values() if self.oriented]
        body = self.body.with_tips(tips + [self.link.position] * (self.link is not IDENTITY))
        if self.root is not IDENTITY:
            entries = tuple(
                replace(each, region=given_in(self.root, each.region))
                if isinstance(each.region, Box | Sphere)
                else each
                for each in entries
            )
        scene = replace(Scene.of(entries, self.record, body, self.draw(PROBES, rng), margin), unlearned=places.entries)
        if self.seeds is not None:
            self.seeds.write(scene)
        return replace(self, places=places, scene=scene)

    def is_familiar(self, joints: Array) -> Array:
        """Which rows of `joints` (N, n) lie well clear of all that the arm has been seen to avoid."""
        model = self.record[0]
        return unfamiliarities(self.record, joints) <= (model.comfort_level if model.refusal_level < np.inf else np.inf)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Configurations spread evenly within the bounds; an unbounded joint over the range seen, or one turn."""
        fallback = np.array([-np.pi, np.pi]) + np.zeros_like(self.bounds)
        if self.model is not None:
            space = self.model.kinematics.space
            fallback = np.where(space.continuous[:, None], fallback + space.middle[:, None], space.seen)
        ranges = np.clip(
            np.where(np.isfinite(self.bounds), self.bounds, fallback), self.bounds[:, :1], self.bounds[:, 1:]
        )
        return self.completed(_uniform(ranges, count, rng))

    def completed(self, joints: Array) -> Array:
        return joints if self.model is None else self.model.kinematics.space.completed(joints)


def _uniform(ranges: Array, count: int, rng: np.random.Generator) -> Array:
    return rng.uniform(ranges[:, 0], ranges[:, 1], (count, len(ranges)))
