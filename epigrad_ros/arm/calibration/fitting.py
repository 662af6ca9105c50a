"""From samples to a confirmed model, to a statement of what they lack, or to the point at which the arm changed."""

from dataclasses import dataclass, replace

import numpy as np

from epigrad_ros.arm.calibration import shortfall
from epigrad_ros.arm.calibration.chain_fit import ChainFit
from epigrad_ros.arm.calibration.familiarity import Familiarity
from epigrad_ros.arm.calibration.intervals import calibrated, mean_errors
from epigrad_ros.arm.calibration.joint_error_fit import with_joint_errors
from epigrad_ros.arm.calibration.model import Model, uncertainty_limit
from epigrad_ros.arm.calibration.outliers import gross_rows, misfit_rows
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.calibration.readout_fit import with_readout
from epigrad_ros.arm.calibration.refinement import Calibration, lengths, refine_links
from epigrad_ros.arm.calibration.rivals import find_rivals
from epigrad_ros.arm.calibration.shortfall import FEWEST, Shortfall
from epigrad_ros.arm.calibration.structure_search import CLOSE, Structure, find_structure
from epigrad_ros.arm.calibration.time_variation import (
    ChangePoint,
    Drift,
    change_at_a_jump,
    change_at_an_end,
    find_variation,
)
from epigrad_ros.arm.calibration.wrapping import unwrapped
from epigrad_ros.arm.kinematics.chain import PASSIVE, Chain
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.joint_space import JointSpace
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread

CHAIN_LIKE = 0.06  # a chain within this share of the workspace is the arm's shape, if a bent one
RIGID = 2e-5  # a chain within this share of the workspace leaves nothing to learn
FLEXIBLE_ROWS = 8_000  # joint errors and a readout gain little from more
OVERFITTED = 1.15  # times its error on its own samples, which a flexible model makes a little too small
BETWEEN_PATHS = 5.0  # times its error at the samples that a readout's usual error away from them may be
PROBES = 300  # configurations at which rivals are compared

Outcome = Model | Shortfall | ChangePoint


def fit(samples: Samples, known: PriorKnowledge, hint: Model | None = None, start: Chain | None = None) -> Outcome:
    """The model of `samples`. A `hint`'s chain is kept if it still fits. Else the search begins at it, or at `start`."""
    if len(samples) < FEWEST:
        return Shortfall(f"it has {len(samples)} samples, and needs at least {FEWEST} at different poses")
    shuffled = np.mean(np.diff(samples.times) < 0) > 0.25  # a clock that starts again, as in a second file, is not
    order = np.argsort(samples.times, kind="stable") if shuffled else np.arange(len(samples))
    with one_thread():
        outcome = _fit_in_order(samples[order], known, hint, start if hint is None else hint.rigid)
    if isinstance(outcome, ChangePoint):
        return ChangePoint(outcome.after[np.argsort(order)])
    return outcome if isinstance(outcome, Shortfall) else replace(outcome, rejected=outcome.rejected[np.argsort(order)])


def _fit_in_order(samples: Samples, known: PriorKnowledge, hint: Model | None, start: Chain | None) -> Outcome:
    joints, wraps = unwrapped(samples.joints, known.limits)
    samples, space = replace(samples, joints=joints), JointSpace.of(joints)
    if (lack := shortfall.before_fit(samples, space, known)) is not None:
        return lack
    columns = known.in_order(space.moving)
    structure = _refined(hint, samples, space, known.seed)
    searched = structure is None
    start = start if start is not None and np.isin(start.joints, columns).all() else None
    structure = structure or find_structure(samples, columns, known.seed, start, trust_hint=False)
    found, chain, rivals = structure.fit, structure.fit.chain, None
    if space.span.max() > TURN and (chain.indirect.any() or not _within(found, samples, CLOSE)) and searched:
        in_radians = find_structure(
            replace(samples, joints=np.radians(joints)), columns, known.seed, indirect=False
        ).fit
        if _within(in_radians, samples, CLOSE):
            return Shortfall(f"the joints span up to {space.span.max():.0f}, and look like degrees; give radians", True)
    is_chain = _within(found, samples, CHAIN_LIKE) and found.errors[1] < shortfall.LOST
    if (
        lack := shortfall.of_corners(samples, known, chain)
        or shortfall.of_single_joints(samples, space, known, chain if is_chain else None)
    ) is not None:
        return lack
    if is_chain and searched:
        chain, rivals = find_rivals(structure, samples, _probes(space, known), known.order)

    task = _Task(samples, known, wraps, _rigid_within(hint, samples))
    # A chain with many couplings that still needs a readout only stands in for a soft arm.
    couplings = np.count_nonzero(chain.indirect & (np.arange(chain.drive.shape[1]) != chain.columns[:, None]))
    outcome = task.fit(chain, not is_chain or couplings > max(2, len(columns) / 2))
    if is_chain and isinstance(outcome, Model):
        if outcome.kinematics.non_rigid and outcome.kinematics.readout is None:
            outcome = task.fit(chain, False)
        if isinstance(outcome, Model) and not outcome.kinematics.non_rigid:
            flexible = outcome.kinematics.flexible
            outcome = replace(outcome, rivals=rivals.beside_joint_errors() if rivals and flexible else rivals)
    return shortfall.after_fit(outcome, samples, known) or outcome if isinstance(outcome, Model) else outcome


def _within(found: ChainFit, samples: Samples, share: float) -> bool:
    return found.position_noise < share * samples.spread


def _refined(hint: Model | None, samples: Samples, space: JointSpace, seed: int) -> Structure | None:
    """The `hint`'s chain, if it had no rival and still explains the samples as well."""
    if hint is None or hint.rivals or not np.array_equal(hint.kinematics.space.moving, space.moving):
        return None
    if hint.chain_error > CHAIN_LIKE * samples.spread or hint.rejected.mean() > 0.1:
        return None
    structure = find_structure(samples, space.moving, seed, hint.rigid)
    still_fits = structure.fit.position_noise < 1.3 * (hint.chain_error + hint.drift / 2) and not structure.fit.uneven
    return structure if still_fits else None


def _rigid_within(hint: Model | None, samples: Samples) -> float:
    """An arm found rigid is not tested for joint errors again until its error passes this, or its samples double."""
    if hint is None or hint.kinematics.flexible or len(samples).bit_length() != len(hint.rejected).bit_length():
        return 0.0
    return 1.05 * hint.error


def _probes(space: JointSpace, known: PriorKnowledge) -> Array:
    """Configurations (PROBES, n), half within the ranges seen and half within the limits."""
    limits = space.seen if known.limits is None else np.where(np.isfinite(known.limits), known.limits, space.seen)
    rng, shape = np.random.default_rng(known.seed), (PROBES // 2, len(limits))
    joints = np.vstack([rng.uniform(*np.sort(ranges).T, shape) for ranges in (space.seen, limits)])
    return space.completed(np.where(space.fixed, space.middle, joints))


def _variation(stages: list[Calibration], best: Calibration, samples: Samples) -> ChangePoint | Drift | None:
    """A change over time, in the errors of the best model or of a simpler one: a flexible model can hide it."""
    if best.error < RIGID * samples.spread:
        return None
    rival_error = np.sqrt((np.fmin(lengths(best.held_out)[:, 0], best.error_cap) ** 2).mean() / 3)
    own_error = min(np.sqrt((stage.kinematics.errors(samples)[:, :3] ** 2).mean()) for stage in stages)
    for stage in stages:
        limit = np.inf if stage is stages[-1] else min(rival_error, OVERFITTED * own_error)
        if (found := find_variation(stage.kinematics, samples, limit)) is not None:
            return found
    return None


@dataclass(frozen=True)
class _Task:
    """The fit of `samples` whose joints are unwrapped. A rigid chain with an error below `enough` (m) is all it needs."""

    samples: Samples
    known: PriorKnowledge
    wraps: Array
    enough: float

    def fit(self, chain: Chain, non_rigid: bool) -> Outcome:
        """Fit, and fit again while that changes which rows look wrong or shows that the arm has drifted."""
        samples, drifts = self.samples, list[Drift]()
        kinematics = Kinematics(JointSpace.of(samples.joints), samples.spread, chain)
        kept, misfit = self._kept(kinematics, samples, np.zeros(len(samples), bool))
        for rounds_left in reversed(range(5)):
            if (change := change_at_an_end(~kept)) is not None:
                return change
            good = samples[kept]
            if (
                len(good) < FEWEST
                or not good.spread
                or not len((space := self._space(good, chain, non_rigid)).active(chain.joints))
            ):
                return Shortfall(
                    "the tool does not move with the joints; check that the poses are those of this arm's tool"
                )
            start = Kinematics(space, good.spread, chain.centred(good.thinned(200).joints), non_rigid=non_rigid)
            rigid = refine_links(start, good)
            variation: ChangePoint | Drift | None = None
            if rigid.error > RIGID * good.spread:
                variation = change_at_a_jump(rigid.kinematics, good)
            if variation is None:
                stages, best, used = self._stages(rigid, good)
                variation = _variation(stages, best, good) if len(drifts) < 2 and rounds_left else None
            if isinstance(variation, ChangePoint):
                return ChangePoint(np.arange(len(samples)) >= np.flatnonzero(kept)[variation.after][0])
            if isinstance(variation, Drift):
                drifts, samples = [*drifts, variation], samples.copy()
                samples.positions[kept] = variation.samples.positions
                if samples.orientations is not None:
                    samples.orientations[kept] = variation.samples.orientations
                continue
            chain = rigid.kinematics.chain
            now_kept, misfit = self._kept(best.kinematics, samples, misfit)
            if not rounds_left or np.count_nonzero(now_kept != kept) <= 0.005 * len(kept):
                break
            kept = now_kept
        kinematics, noise = calibrated(best, used)
        familiarity, errors = Familiarity.of(kinematics, good, self.known.seed), mean_errors(best, used)
        chain_error = errors[0] if best is rigid else mean_errors(rigid, good)[0]
        variance, distance = (drifts[-1].variance, max(each.distance for each in drifts)) if drifts else (0.0, 0.0)
        # A readout fits the path that it was shown far better than the space around it, where it is to be used.
        usual = errors[0] if kinematics.readout is None else np.clip(best.error, errors[0], BETWEEN_PATHS * errors[0])
        figures = variance, errors[0], errors[1], chain_error, uncertainty_limit(usual)
        return Model(kinematics, chain, familiarity, noise, *figures, ~kept, drift=distance)

    @staticmethod
    def _kept(kinematics: Kinematics, samples: Samples, misfit: Array) -> tuple[Array, Array]:
        """The rows to fit, and those among them that are gross. A row once found to be the arm's own stays."""
        errors = kinematics.errors(samples)
        gross = gross_rows(errors, kinematics.size, kinematics.chain.parameters)
        misfit = misfit | misfit_rows(kinematics, samples, errors, gross)
        return ~gross | misfit, misfit

    def _space(self, samples: Samples, chain: Chain, non_rigid: bool) -> JointSpace:
        """Of joints that are tied, the one nearest the base leads; off the chain, the one that moves furthest."""
        names, ranks = self.known.joint_names, np.full(len(self.wraps), len(chain))
        if not non_rigid:
            ranks[chain.columns[chain.columns != PASSIVE]] = np.flatnonzero(chain.columns != PASSIVE)
        sizes = np.log(np.ptp(samples.joints, axis=0) + 1e-12).round(1)
        space = replace(JointSpace.of(samples.joints, np.lexsort((names, -sizes, ranks))), wraps=self.wraps)
        return space if non_rigid else space.with_continuous(samples.joints, chain, self.known.limits)

    def _stages(self, rigid: Calibration, samples: Samples) -> tuple[list[Calibration], Calibration, Samples]:
        """The models tried, from `rigid` to the most flexible; the best of them; and the samples that it was fitted to.

        Joint errors and a readout are each kept only if they lower the held-out error.
        """
        kinematics, some = rigid.kinematics, samples.thinned(FLEXIBLE_ROWS)
        if rigid.error < max(self.enough, RIGID * samples.spread):
            return [rigid], rigid, samples
        start = rigid if some is samples else refine_links(kinematics, some)
        bent = start if kinematics.non_rigid else with_joint_errors(start, some)
        bases = [bent if start.beaten_by(bent.error) else start]
        if (
            kinematics.non_rigid and rigid.error > CLOSE * samples.spread / 3
        ):  # such a chain may only mislead the readout
            nothing = Chain.direct(kinematics.chain.frames[-1:], np.empty(0, int), np.empty(0))
            bare = refine_links(replace(kinematics, chain=nothing, root=None), some)
            bases.append(replace(bare, error_cap=start.error_cap))
        best = min((with_readout(base, some, self.known.seed) for base in bases), key=lambda fitted: fitted.error)
        stages = [rigid, *([] if bent is start else [bent]), *([] if best.kinematics.readout is None else [best])]
        return (stages, rigid, samples) if best is start else (stages, best, some)
