"""Fit the whole model on a chain whose structure is known: which rows count, which parts help, and how sure it is."""

from dataclasses import dataclass, replace

import numpy as np

from epigrad_ros.arm.calibration.backlash import backlash_of
from epigrad_ros.arm.calibration.familiarity import Familiarity
from epigrad_ros.arm.calibration.intervals import calibrated, mean_errors
from epigrad_ros.arm.calibration.joint_error_fit import with_joint_errors
from epigrad_ros.arm.calibration.model import Model, uncertainty_limit
from epigrad_ros.arm.calibration.outliers import gross_rows, misfit_rows
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.calibration.readout_fit import with_readout
from epigrad_ros.arm.calibration.refinement import Calibration, lengths, refine_links
from epigrad_ros.arm.calibration.shortfall import FEWEST, FEWEST_WITH_URDF, Shortfall
from epigrad_ros.arm.calibration.time_variation import (
    ChangePoint,
    Drift,
    change_at_a_jump,
    change_at_an_end,
    find_variation,
    unresolved_drift,
)
from epigrad_ros.arm.kinematics.chain import PASSIVE, Chain
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.joint_space import JointSpace
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array

RIGID = 2e-5  # a chain within this share of the workspace leaves nothing to learn
CLOSE_BASE = 0.01  # and one within this share is a good base for a soft arm's readout; a worse one may mislead it
FLEXIBLE_ROWS = 8_000  # joint errors and a readout gain little from more
OVERFITTED = 1.15  # times its error on its own samples, which a flexible model makes a little too small
BETWEEN_PATHS = 5.0  # times its error at the samples that a readout's usual error away from them may be
# Fits in all, and those after which drift may be taken out. A readout's settings hide half of it at each fit.
ROUNDS, DRIFT_ROUNDS = 7, 4

Outcome = Model | Shortfall | ChangePoint


@dataclass(frozen=True)
class _Stages:
    """The models `tried`, from the rigid one to the most flexible, the `best` of them, and the samples it `used`."""

    tried: list[Calibration]
    best: Calibration
    used: Samples

    def variation(self, samples: Samples, drifts: bool) -> ChangePoint | Drift | None:
        """A change over time, in the errors of the best model or of a simpler one: a flexible model can hide it."""
        if self.best.error < RIGID * samples.spread:
            return None
        held_out = np.sqrt((np.fmin(lengths(self.best.held_out)[:, 0], self.best.error_cap) ** 2).mean() / 3)
        least = min(np.sqrt((stage.kinematics.errors(samples)[:, :3] ** 2).mean()) for stage in self.tried)
        for stage in self.tried:
            limit = np.inf if stage is self.tried[-1] else min(held_out, OVERFITTED * least)
            if (found := find_variation(stage.kinematics, samples, limit, drifts)) is not None:
                return found
        return None


@dataclass(frozen=True)
class ModelFit:
    """The fit of `samples`, in the order of time. The joints that `wraps` (n,) marks have been unwrapped. A rigid chain
    with an error below `enough` (m) is taken as it is."""

    samples: Samples
    known: PriorKnowledge
    wraps: Array
    enough: float

    @property
    def fewest(self) -> int:
        return FEWEST_WITH_URDF if self.known.robot else FEWEST

    def run(self, chain: Chain, non_rigid: bool) -> Outcome:
        """Fit, and fit again while that changes which rows look wrong or shows that the arm has drifted."""
        samples, drifts = self.samples, list[Drift]()
        robot = self.known.robot
        first = Kinematics(robot.layout.space() if robot else JointSpace.of(samples.joints), samples.spread, chain)
        kept, misfit = _rows_to_keep(first, samples, np.zeros(len(samples), bool))
        for rounds_left in reversed(range(ROUNDS)):
            if (change := change_at_an_end(~kept)) is not None:
                return change
            good = samples[kept]
            space = self._space(good, chain, non_rigid) if len(good) >= self.fewest and good.spread else None
            if space is None or not len(space.active(chain.joints)):
                return Shortfall("the tool does not move with the joints; check that the poses are of this arm's tool")
            if robot:
                rigid = robot.nominal.calibration(Kinematics(space, robot.model.kinematics.size, chain), good)
            else:
                centred = chain.centred(good.thinned(200).joints)
                rigid = refine_links(Kinematics(space, good.spread, centred, non_rigid=non_rigid), good)
            variation: ChangePoint | Drift | None = None
            if rigid.error > RIGID * good.spread:
                variation = change_at_a_jump(rigid.kinematics, good)
            if variation is None:
                stages = self._stages(rigid, good)
                variation = stages.variation(good, bool(drifts)) if len(drifts) < DRIFT_ROUNDS and rounds_left else None
            if isinstance(variation, ChangePoint):
                return ChangePoint(np.arange(len(samples)) >= np.flatnonzero(kept)[variation.after][0])
            if isinstance(variation, Drift):
                drifts, samples = [*drifts, variation], _with_poses(samples, kept, variation.samples)
                continue
            chain = rigid.kinematics.chain
            now_kept, misfit = _rows_to_keep(stages.best.kinematics, samples, misfit)
            if not rounds_left or np.count_nonzero(now_kept != kept) <= 0.005 * len(kept):
                break
            kept = now_kept
        return self._model(stages, good, ~kept, drifts)

    def _model(self, stages: _Stages, good: Samples, rejected: Array, drifts: list[Drift]) -> Model:
        rigid, best = stages.tried[0], stages.best
        (kinematics, noise), (error, orientation_error) = calibrated(best, stages.used), mean_errors(best, stages.used)
        # A readout fits the path that it was shown far better than the space around it, where it is to be used.
        usual = error if kinematics.readout is None else np.clip(best.error, error, BETWEEN_PATHS * error)
        drift = float(sum(each.distance for each in drifts))
        bias, unresolved = unresolved_drift(best.kinematics, good, drift)
        return Model(
            kinematics,
            rigid.kinematics.chain,
            Familiarity.of(kinematics, good, self.known.seed),
            noise,
            change_variance=unresolved + (drifts[-1].variance if drifts else 0.0),
            error=float(np.hypot(error, bias)),
            orientation_error=orientation_error,
            chain_error=error if best is rigid else mean_errors(rigid, good)[0],
            max_uncertainty=uncertainty_limit(usual),
            rejected=rejected,
            backlash=backlash_of(kinematics, good),
            drift=drift,
        )

    def _space(self, samples: Samples, chain: Chain, non_rigid: bool) -> JointSpace:
        """Of joints that are tied, the one nearest the base leads; off the chain, the one that moves furthest."""
        if self.known.robot:
            return self.known.robot.layout.space(samples.joints)
        names, ranks = np.array(self.known.joint_names), np.full(len(self.wraps), len(chain))
        if not non_rigid:
            ranks[chain.columns[chain.columns != PASSIVE]] = np.flatnonzero(chain.columns != PASSIVE)
        sizes = np.log(np.ptp(samples.joints, axis=0) + 1e-12).round(1)
        space = replace(JointSpace.of(samples.joints, np.lexsort((names, -sizes, ranks))), wraps=self.wraps)
        return space if non_rigid else space.with_continuous(samples.joints, chain, self.known.limits)

    def _with_joint_errors(self, rigid: Calibration, samples: Samples) -> Calibration:
        """Sag takes the axes' origins for the centres of mass, so a URDF's are moved into the body first."""
        chain, base = rigid.kinematics.chain, rigid
        if self.known.robot:
            base = replace(
                rigid, kinematics=replace(rigid.kinematics, chain=chain.centred(samples.thinned(200).joints))
            )
        found = with_joint_errors(base, samples)
        return rigid if found is base else found

    def _stages(self, rigid: Calibration, samples: Samples) -> _Stages:
        """Joint errors and a readout are each kept only if they lower the held-out error."""
        kinematics, some = rigid.kinematics, samples.thinned(FLEXIBLE_ROWS)
        is_few = self.known.robot and samples.outputs * len(samples) < 3 * kinematics.chain.parameters
        if is_few or rigid.error < max(self.enough, RIGID * samples.spread):
            return _Stages([rigid], rigid, samples)
        start = rigid if some is samples else refine_links(kinematics, some)
        corrected = start if kinematics.non_rigid else self._with_joint_errors(start, some)
        bases = [corrected if start.beaten_by(corrected.error) else start]
        if kinematics.non_rigid and rigid.error > CLOSE_BASE * samples.spread:
            nothing = Chain.direct(kinematics.chain.frames[-1:], np.empty(0, int), np.empty(0))
            bare = refine_links(replace(kinematics, chain=nothing, root=None), some)
            bases.append(replace(bare, error_cap=start.error_cap))
        best = min((with_readout(base, some, self.known.seed) for base in bases), key=lambda fitted: fitted.error)
        tried = [rigid, *([] if corrected is start else [corrected]), *([best] if best.kinematics.readout else [])]
        return _Stages(tried, rigid, samples) if best is start else _Stages(tried, best, some)


def _rows_to_keep(kinematics: Kinematics, samples: Samples, misfit: Array) -> tuple[Array, Array]:
    """The rows (N,) to fit, and the gross ones among them. A row that was once found to be a `misfit` stays."""
    errors = kinematics.errors(samples)
    gross = gross_rows(errors, kinematics.size, kinematics.chain.parameters)
    misfit = misfit | misfit_rows(kinematics, samples, errors, gross)
    return ~gross | misfit, misfit


def _with_poses(samples: Samples, rows: Array, others: Samples) -> Samples:
    changed = samples.copy()
    changed.positions[rows] = others.positions
    if changed.orientations is not None:
        changed.orientations[rows] = others.orientations
    return changed
