"""All that a query reads, put together once and never changed: the model, the limits and what was unlearned."""

from dataclasses import dataclass, replace

import numpy as np

from epigrad_ros.arm.calibration.model import Model, uncertainty_limit
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.calibration.shortfall import advice, hidden_drift
from epigrad_ros.arm.ik.goal import TOLERANCE
from epigrad_ros.arm.ik.seeds import SeedPool
from epigrad_ros.arm.kinematics.chain import Chain, split_poses
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.kinematics.joint_space import UNBOUNDED
from epigrad_ros.arm.kinematics.record import MAX_AXES, MODEL, PERTURBATIONS
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.report import joint_facts
from epigrad_ros.arm.results import JointFacts, Prediction
from epigrad_ros.arm.scene.record import SEEDS
from epigrad_ros.arm.scene.regions import Unlearned
from epigrad_ros.arm.scene.scene import Scene
from epigrad_ros.checks import Array
from epigrad_ros.compiled import blank_record, put

LEAST_SLACK = 4  # tolerances by which a descent that stalls, as at a singularity, may miss
FEW_JOINTS_SLACK = 3.0  # held-out errors: with too few joints, a pose that the arm can take lies off the model by one
STIFF = 0.01  # share of its largest gain, below which the arm cannot move its tool in some way
MARGIN = 2.0  # held-out errors that the tool keeps from a region, so that the real tool stays out too
MOSTLY_SURE = 0.05  # share of the limits in which answers may be refused as too uncertain without a word on why
USUAL = 8_000  # poses against which examples are contrasted
DRAWN_SHARE = 0.25  # at least this much of them is drawn evenly from the ranges seen


@dataclass(frozen=True)
class Snapshot:
    """`record` is the model for the kernels. Without a model that is `ready`, it can only tell what is allowed.

    `limits` (n, 2) are the joints' own, and `bounds` (n, 2) the part of them in which an answer may lie.
    """

    record: Array
    ready: bool
    oriented: bool
    model: Model | None
    scene: Scene
    limits: Array
    bounds: Array
    joints: tuple[JointFacts, ...] = ()
    seeds: SeedPool | None = None
    advice: str = ""  # on how to become sure in the rest of the bounds

    @property
    def chain(self) -> Chain | None:
        return None if self.model is None or self.model.kinematics.non_rigid else self.model.rigid

    def predict(self, joints: Array, row: int | slice) -> Prediction:
        assert self.model is not None
        found = evaluated(self.record, joints, parts=1, familiar=True)
        familiarity = found.familiarity * (self.scene.inspect(joints).outside if self.scene.unlearned else 1)
        (positions, orientations), epistemic = split_poses(found.poses), found.covariances[row, 0]
        aleatoric = np.zeros_like(epistemic) + self.model.noise[:3, :3]
        orientation = orientations[row] if self.oriented else None
        return Prediction(positions[row], orientation, familiarity[row], epistemic + aleatoric, epistemic, aleatoric)

    def with_unlearned(self, unlearned: tuple[Unlearned, ...], history: History, seed: int) -> "Snapshot":
        """The same model, in another scene."""
        model, usual, margin = self.model, None, np.inf
        if model is not None and unlearned:
            usual = _usual(history, model, max(entry.until for entry in unlearned), seed)
            margin = MARGIN * model.error + 2 * LEAST_SLACK * TOLERANCE[0] if self.ready else np.inf
        scene = Scene.of(unlearned, self.record, usual, margin, seed)
        if self.seeds is not None:
            self.seeds.write(scene)
        return replace(self, scene=scene)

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


def snapshot_of(
    history: History, unlearned: tuple[Unlearned, ...], known: PriorKnowledge, max_uncertainty: float | None
) -> Snapshot:
    """`max_uncertainty` (m) is the epistemic error beyond which answers are refused; by default the model's own."""
    model, names, limits, seed, width = (
        history.model,
        known.joint_names,
        known.limits,
        known.seed,
        len(known.joint_names),
    )
    record = blank_record(MODEL) if model is None else model.new_record()
    empty = Scene.of((), record, None, np.inf, seed)
    if model is None:
        count, limits = min(width, MAX_AXES), np.tile([-np.inf, np.inf], (width, 1)) if limits is None else limits
        put(record[0], width=width, active_count=count, active=np.arange(count), unit=np.ones(width), limits=limits)
        return Snapshot(record, False, False, None, empty, limits, limits).with_unlearned(unlearned, history, seed)

    kinematics, rng = model.kinematics, np.random.default_rng(seed)
    bounds, given = kinematics.space.bounds(limits, kinematics.active), kinematics.space.limits(limits)
    stored = kinematics.space.wrapped(history.settled[~history.rejected].thinned(SEEDS // 2).joints)
    lower, upper = np.clip(bounds, -UNBOUNDED, UNBOUNDED).T
    put(record[0], limits=given, lower=lower, upper=upper, accepted_miss=_accepted_miss(model, stored))
    put(record[0], max_variance=(max_uncertainty or model.max_uncertainty) ** 2)
    put(record[0], perturbations=rng.standard_normal((PERTURBATIONS, MAX_AXES)))
    facts = joint_facts(names, kinematics, limits)
    snapshot = Snapshot(record, history.ready, model.oriented, model, empty, given, bounds, facts)
    seeds = SeedPool.of(record, np.vstack([np.clip(stored, *bounds.T), snapshot.draw(2 * SEEDS - len(stored), rng)]))
    words = hidden_drift(model, history.settled)
    if (unsure := 1 - seeds.certain[len(stored) :].mean()) > MOSTLY_SURE:
        words = f"it is too unsure in {unsure:.0%} of the joints' limits; {advice(model, known, bounds)}"
    return replace(snapshot, seeds=seeds, advice=words).with_unlearned(unlearned, history, seed)


def _uniform(ranges: Array, count: int, rng: np.random.Generator) -> Array:
    return rng.uniform(ranges[:, 0], ranges[:, 1], (count, len(ranges)))


def _accepted_miss(model: Model, stored: Array) -> Array:
    """(2, 2): how far a descent may stall from a position, and from a pose, and still count as having reached it.

    At the configurations `stored` (N, n), the Jacobian shows whether the arm can move its tool in every way.
    """
    kinematics, errors = model.kinematics, np.array([model.error, model.orientation_error])
    jacobians = kinematics.jacobians(stored[:: 1 + len(stored) // 50])[1] * model.record[0].unit[kinematics.active]
    jacobians[:, :3] /= kinematics.size
    usual, shares = 0.25 if kinematics.non_rigid else 1.0, np.empty((2, 1))
    for row, outputs in enumerate((3, 6)):
        gains = np.median(np.linalg.svd(jacobians[:, :outputs], compute_uv=False), axis=0)
        shares[row] = FEW_JOINTS_SLACK if len(gains) < outputs or gains[-1] < STIFF * gains[0] else usual
    if kinematics.readout is not None:  # it lies further off between the paths that it was shown than on them
        shares[shares == FEW_JOINTS_SLACK] *= max(model.max_uncertainty / uncertainty_limit(model.error), 1.0)
    return np.maximum(shares * errors, LEAST_SLACK * np.array(TOLERANCE))


def _usual(history: History, model: Model, until: float, seed: int) -> Array:
    """Poses that the arm takes. Later samples are left out: they must not make an unlearned place usual again."""
    settled, space = history.settled, model.kinematics.space
    stored = settled[(settled.times <= until) & ~history.rejected].thinned(int((1 - DRAWN_SHARE) * USUAL)).joints
    drawn = _uniform(space.seen, USUAL - len(stored), np.random.default_rng(seed))
    return np.vstack([stored, space.completed(drawn)])
