"""Learn each joint's error by Bayesian linear regression, with the priors that make the samples most probable."""

from dataclasses import replace

import numpy as np
import scipy.sparse

from epigrad_ros.arm.calibration.refinement import (
    JITTER,
    ROUNDING,
    Calibration,
    Fold,
    chain_precisions,
    folds_of,
    posterior_root,
    stepped,
    sum_of_others,
    whitener_of,
)
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.joint_errors import TERM_GROUPS, JointErrors
from epigrad_ros.arm.kinematics.record import MAX_KNOTS, TERMS
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array

STRONG_EVIDENCE = 10.0  # log-odds that joint errors need over a rigid chain
GROUP_ROUNDS, OWN_ROUNDS = 8, 4  # updates of the priors: of each group, then of each term
LARGEST_TERM = 0.05  # rad; no term's prior is wider
MAX_STEPS = 12
LINK_STEP = 0.1  # share of its prior's width by which a link may move at first
GROUP_PULL = 0.5  # parameters' worth of belief that a term is as large as the others of its group


class _JointErrorProblem:
    """The linearised problem in the ripple, the backlash, the links and the terms, in that order.

    Backlash depends on the side from which a joint arrived, which is read from the previous row. A query need not
    say that, so the errors reported are those without it.
    """

    def __init__(self, kinematics: Kinematics, samples: Samples, whitener: Array | None = None) -> None:
        assert kinematics.joint_errors is not None
        self.samples, self.folds = samples, folds_of(len(samples), kinematics.non_rigid)
        chain, outputs = kinematics.chain, samples.outputs
        axes = len(chain)
        self.errors, sensitivities, splines = kinematics.linearised(samples)
        self.whitener = whitener_of(self.errors, kinematics.size) if whitener is None else whitener
        motions = self.whitener @ splines[:, :, :outputs].transpose(0, 2, 1)
        readings = chain.values(kinematics.space.wrapped(samples.joints))
        backlash = motions * np.sign(np.diff(readings, axis=0, prepend=readings[:1]))[:, None]
        self.dense = np.concatenate([backlash, self.whitener @ sensitivities], axis=2).reshape(self.errors.size, -1)

        self.used = np.arange(MAX_KNOTS) < kinematics.joint_errors.knot_scale[:, 2:] + 3
        knots = self.used.sum(axis=1)
        columns = (np.cumsum(knots) - knots + splines[:, :, 6].astype(int))[:, None, :, None] + np.arange(4)
        values = motions[..., None] * splines[:, None, :, 7:]
        pointers = np.arange(self.errors.size + 1) * 4 * axes
        entries = values.ravel(), np.broadcast_to(columns, values.shape).ravel(), pointers
        self.sparse = scipy.sparse.csr_array(entries, shape=(self.errors.size, knots.sum()))

        self.ripple, self.backlash = slice(0, knots.sum()), slice(knots.sum(), knots.sum() + axes)
        self.links = slice(self.backlash.stop, self.backlash.stop + chain.parameters)
        self.terms = slice(self.links.stop, None)
        ripple_groups = np.repeat(np.arange(axes), knots) + TERM_GROUPS.max() + 3
        link_groups = np.full(chain.parameters, TERM_GROUPS.max() + 2)
        self.groups = np.r_[ripple_groups, [TERM_GROUPS.max() + 1] * axes, link_groups, np.tile(TERM_GROUPS, axes)]
        self.blocks = [slice(fold.start * outputs, fold.stop * outputs) for fold in self.folds]
        self.normals = [self._normal(block) for block in self.blocks]
        self.normal = np.sum(self.normals, axis=0)

    def _normal(self, block: slice) -> Array:
        sparse, dense = self.sparse[block], self.dense[block]
        mixed = sparse.T @ dense
        return np.block([[(sparse.T @ sparse).toarray(), mixed], [mixed.T, dense.T @ dense]])

    def times(self, values: Array) -> Array:
        return self.sparse @ values[self.ripple] + self.dense @ values[self.ripple.stop :]

    def per_knot(self, values: Array) -> Array:
        table = np.zeros(self.used.shape)
        table[self.used] = values[self.ripple]
        return table

    def moment(self, targets: Array, block: slice = slice(None)) -> Array:
        return np.r_[targets[block] @ self.sparse[block], targets[block] @ self.dense[block]]

    def only(self, values: Array, part: slice) -> Array:
        kept = np.zeros_like(values)
        kept[part] = values[part]
        return kept

    def learn_priors(self, link_precisions: Array) -> tuple[Array, float, float] | None:
        """The prior precisions and the noise that make the errors most probable (MacKay's evidence updates),
        and how many of the terms the samples then determine.

        `None` if a rigid chain makes them about as probable.
        """
        targets = (self.errors @ self.whitener.T).ravel()
        moment, total, count = self.moment(targets), targets @ targets, len(targets)
        rigid = posterior_root(self.normal[self.links, self.links], link_precisions)
        rigid_evidence = np.log(np.diagonal(rigid) * np.sqrt(link_precisions)).sum() - count * np.log(total / count) / 2
        variances = (0.3 * count / np.maximum(np.bincount(self.groups, np.diagonal(self.normal)), 1.0))[self.groups]
        noise = 0.5
        for round_number in range(GROUP_ROUNDS + OWN_ROUNDS):
            variances[self.links] = noise / link_precisions
            root = posterior_root(self.normal, noise / variances)
            mean = root.T @ (root @ moment)
            if round_number == GROUP_ROUNDS // 2:
                misfit = max(total - mean @ moment, JITTER * total)
                evidence = (
                    np.log(np.diagonal(root) * np.sqrt(noise / variances)).sum() - count * np.log(misfit / count) / 2
                )
                if evidence < rigid_evidence + STRONG_EVIDENCE:
                    return None
            determined = np.clip(1 - noise * np.einsum("ij,ij->j", root, root) / variances, 1e-12, 1)
            left = targets - self.times(mean)
            noise = max(left @ left / max(count - determined.sum(), 1), ROUNDING**2)
            variances = (np.bincount(self.groups, mean**2) / np.bincount(self.groups, determined))[self.groups]
            if round_number >= GROUP_ROUNDS:
                own = (mean**2 + GROUP_PULL * variances) / (determined + GROUP_PULL)
                variances[self.ripple.stop :] = own[self.ripple.stop :]
            variances = np.clip(variances, 1e-16, LARGEST_TERM**2)
        precisions = noise / variances
        precisions[self.links] = link_precisions
        return precisions, noise, determined[self.terms].sum()


def with_joint_errors(base: Calibration, samples: Samples) -> Calibration:
    """The rigid `base` with its joint errors, or `base` itself where the samples show none."""
    rigid = base.kinematics
    values = rigid.chain.values(rigid.space.wrapped(samples.joints))
    straight = JointErrors.zero(np.column_stack([values.min(axis=0), values.max(axis=0)]), len(samples))
    kinematics = replace(rigid, joint_errors=straight, root=None)
    problem = _JointErrorProblem(kinematics, samples)
    if (priors := problem.learn_priors(chain_precisions(rigid))) is None:
        return base
    precisions, noise, tuned = priors
    values, errors = np.zeros(len(precisions)), problem.errors

    def residuals(errors: Array, values: Array) -> Array:
        return (errors @ problem.whitener.T).ravel() - problem.times(problem.only(values, problem.backlash))

    def after(step: Array) -> tuple[float, Array, Kinematics, Array]:
        """The cost, the values, the model and its errors."""
        new = values + step
        terms, backlash = new[problem.terms].reshape(-1, TERMS).copy(), new[problem.backlash].copy()
        joint_errors = replace(straight, terms=terms, ripple=problem.per_knot(new), backlash=backlash)
        moved = stepped(replace(kinematics, joint_errors=joint_errors), new[problem.links])
        new[problem.links], left = 0, moved.errors(samples)
        return (residuals(left, new) ** 2).sum() + precisions @ new**2, new, moved, left

    # Joint errors are small, so the first derivatives mostly serve for every step. A poorly determined link is held
    # back, or it would leave their reach; if a step still fails, they are taken anew.
    damping = np.zeros(len(precisions))
    damping[problem.links] = chain_precisions(replace(rigid, link_variances=None)) / LINK_STEP**2
    root = posterior_root(problem.normal, precisions + damping)
    for steps_left in reversed(range(MAX_STEPS)):
        targets = residuals(errors, values)
        moment, cost = problem.moment(targets) - precisions * values, targets @ targets + precisions @ values**2
        step = root.T @ (root @ moment)
        if (promised := step @ moment) < noise or not steps_left:
            break
        if (trial := after(step))[0] < cost:
            _, values, kinematics, errors = trial
        if not cost - trial[0] > promised / 2:
            problem, damping = _JointErrorProblem(kinematics, samples, problem.whitener), 30 * damping
            root = posterior_root(problem.normal, precisions + damping)
    root = posterior_root(problem.normal, precisions)
    step = root.T @ (root @ moment)
    joint_errors = kinematics.joint_errors or straight

    def with_uncertainty(root: Array) -> Kinematics:
        first = problem.links.start  # the last rows of a triangular root are the root of those parameters' marginal
        variance = noise * problem.per_knot(np.einsum("ij,ij->j", root, root))
        return replace(
            kinematics,
            joint_errors=replace(joint_errors, ripple_variance=variance),
            root=noise**0.5 * root[first:, first:],
        )

    folds, colouring = [], np.linalg.inv(problem.whitener)
    for fold, block, block_normal in zip(problem.folds, problem.blocks, problem.normals, strict=True):
        others = posterior_root(sum_of_others(problem.normals, block_normal), precisions)
        change = others.T @ (others @ (moment - problem.moment(targets, block))) - step
        change[problem.backlash] = 0
        folds.append(
            Fold(fold, errors - problem.times(change).reshape(errors.shape) @ colouring.T, with_uncertainty(others))
        )
    return Calibration(with_uncertainty(root), folds, base.error_cap, tuned)
