"""Polish a chain on all samples, learn its joint_errors, and find how well the samples pin both down."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

import numpy as np
import scipy.sparse

from epigrad_ros.arm.kinematics.chain import moved
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.joint_errors import TERM_GROUPS, JointErrors
from epigrad_ros.arm.kinematics.record import MAX_KNOTS, TERMS
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.memory.precision import root_of

ROUNDING = 1e-6  # no noise is taken to be below this, in radians or as a share of the workspace
GROSS = 5.0  # an error of this many medians is a wrong row: 7.7 standard deviations of Gaussian noise
HARMLESS = 2e-4  # but none below this, in radians or as a share of the workspace
ROUND_PRIOR = 60  # samples' worth of belief that the noise is the same in every direction
JITTER = 1e-12  # share of the diagonal that keeps the normal equations positive definite
MAX_STEPS = 25
SETTLED = 1e-6  # a step that gains less log-likelihood than this ends the refine_links
WORTHWHILE = 0.97  # a larger model must cut the held-out error to this share: it slows every answer
LUCK = 1.5  # over the root of the rows: the share that the best of many settings can gain by chance
STRONG_EVIDENCE = 10.0  # log-odds that joint_errors need over a rigid chain
GROUP_ROUNDS, OWN_ROUNDS = 8, 4  # updates of the priors: of each group, then of each term
LARGEST_TERM = 0.05  # rad; no term's prior is wider
GROUP_PULL = 0.5  # parameters' worth of belief that a term is as large as the others of its group


@dataclass(frozen=True)
class Fold:
    """A fit without some `rows`: its `errors` on all the samples, and `kinematics` with its uncertainty."""

    rows: slice
    errors: Array
    kinematics: Kinematics


@dataclass(frozen=True)
class Calibration:
    """A model fitted to all the samples, and the same fit with each block of them left out.

    `tuned` settings were chosen on all the samples, and make the held-out errors a little too small.
    """

    kinematics: Kinematics
    folds: list[Fold]
    tuned: float = 0.0

    @property
    def held_out(self) -> Array:
        return np.vstack([fold.errors[fold.rows] for fold in self.folds])

    @property
    def error(self) -> float:
        """The mean held-out distance."""
        return float(lengths(self.held_out)[:, 0].mean())

    def beaten_by(self, error: float) -> bool:
        """Whether a model with a new part, and this held-out `error`, is better by more than chance."""
        return bool(error < min(WORTHWHILE, 1 - LUCK / np.sqrt(self.folds[-1].rows.stop)) * self.error)


def folds_of(count: int, non_rigid: bool) -> list[slice]:
    """Blocks of consecutive rows; fewer of them where many rows will go into a large readout."""
    edges = np.linspace(0, count, 1 + min(count, 5 if count > (500 if non_rigid else 4_000) else 10)).astype(int)
    return [slice(*ends) for ends in pairwise(edges)]


def lengths(errors: Array) -> Array:
    """(N, 1) distances or (N, 2) distances and angles."""
    return np.linalg.norm(errors.reshape(len(errors), -1, 3), axis=2)


def inliers(errors: Array, size: float, parameters: int) -> Array:
    """Which rows are not grossly wrong. Where rows are few, a fit meets most of them too well and so the rest too
    badly; the limit widens with the share of the positions that its `parameters` can absorb."""
    sizes, absorbed = lengths(errors), min(parameters / (2 * len(errors)), 0.9)
    limits = GROSS * np.median(sizes, axis=0) / (1 - absorbed)
    return (sizes <= np.maximum(limits, HARMLESS * np.array([size, 1.0])[: len(limits)])).all(axis=1)


def noise_of(errors: Array, size: float) -> Array:
    """The covariance of `errors`, drawn towards a round one where they are few."""
    floors = (ROUNDING * np.array([size, 1.0])[: errors.shape[1] // 3]) ** 2
    round_part = np.repeat((lengths(errors) ** 2).mean(axis=0) / 3, 3)
    return (errors.T @ errors + ROUND_PRIOR * np.diag(round_part)) / (len(errors) + ROUND_PRIOR) + np.diag(
        floors.repeat(3)
    )


def _whitener(errors: Array, size: float) -> Array:
    return root_of(noise_of(errors, size), 0.0)


def _link_precisions(kinematics: Kinematics) -> Array:
    """The prior of the links, around where they are: a radian, or a few times the workspace."""
    shift = (3 * kinematics.size) ** -2
    return np.array([shift, shift, 1, 1] * len(kinematics.chain) + [shift, shift, shift, 1, 1, 1])


def _root(normal: Array, precisions: Array) -> Array:
    """The root of the posterior covariance."""
    return root_of(normal + np.diag(precisions + JITTER * np.diagonal(normal)), 0.0)


def _moved(kinematics: Kinematics, step: Array) -> Kinematics:
    return replace(kinematics, chain=kinematics.chain.with_table(moved(kinematics.chain.table, step)))


def refine_links(kinematics: Kinematics, samples: Samples) -> Calibration:
    """Gauss–Newton on the links of a rigid chain, with the errors weighted by their own covariance."""
    precisions, folds = _link_precisions(kinematics), folds_of(len(samples), kinematics.non_rigid)
    for steps_left in reversed(range(MAX_STEPS)):
        errors, sensitivities, _ = kinematics.linearised(samples)
        whitener = _whitener(errors, kinematics.size)
        rows, targets = whitener @ sensitivities, errors @ whitener.T
        blocks = [rows[fold].reshape(-1, len(precisions)) for fold in folds]
        normals = [block.T @ block for block in blocks]
        moments = [targets[fold].ravel() @ block for fold, block in zip(folds, blocks, strict=True)]
        normal, moment = np.sum(normals, axis=0), np.sum(moments, axis=0)
        root = _root(normal, precisions)
        step = root.T @ (root @ moment)
        if step @ moment < SETTLED or not steps_left:
            break
        trials = (_moved(kinematics, step * share) for share in (1, 0.3, 0.1))
        cost = (targets**2).sum()
        better = next((trial for trial in trials if ((trial.errors(samples) @ whitener.T) ** 2).sum() < cost), None)
        if better is None:
            break
        kinematics = better
    left_out = []
    for fold, block_normal, block_moment in zip(folds, normals, moments, strict=True):
        others = _root(_without(normals, block_normal), precisions)
        change = others.T @ (others @ (moment - block_moment))
        left_out.append(Fold(fold, errors - sensitivities @ change, replace(kinematics, root=others)))
    return Calibration(replace(kinematics, root=root), left_out)


def _without(normals: list[Array], own: Array) -> Array:
    """The sum of the others. Subtracting `own` from the sum of all could leave it indefinite by rounding."""
    return reduce(np.add, (normal for normal in normals if normal is not own))


class _JointErrorProblem:
    """The linearised problem in the ripple, the backlash, the links and the terms, in that order.

    Backlash depends on the side from which a joint arrived, which is read from the previous row. A query need not
    say that, so the errors reported are those without it.
    """

    def __init__(self, kinematics: Kinematics, samples: Samples) -> None:
        assert kinematics.joint_errors is not None
        self.samples, self.folds = samples, folds_of(len(samples), kinematics.non_rigid)
        chain, outputs = kinematics.chain, samples.outputs
        axes = len(chain)
        self.errors, sensitivities, splines = kinematics.linearised(samples)
        self.whitener = _whitener(self.errors, kinematics.size)
        motions = self.whitener @ splines[:, :, :outputs].transpose(0, 2, 1)
        readings = kinematics.space.wrapped(samples.joints)[:, chain.columns]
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
        rigid = _root(self.normal[self.links, self.links], link_precisions)
        rigid_evidence = np.log(np.diagonal(rigid) * np.sqrt(link_precisions)).sum() - count * np.log(total / count) / 2
        variances = (0.3 * count / np.maximum(np.bincount(self.groups, np.diagonal(self.normal)), 1.0))[self.groups]
        noise = 0.5
        for round_number in range(GROUP_ROUNDS + OWN_ROUNDS):
            variances[self.links] = noise / link_precisions
            root = _root(self.normal, noise / variances)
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


def bend(rigid: Kinematics, samples: Samples) -> Calibration | None:
    """The chain with its joint_errors, or `None` where the samples show none."""
    straight = JointErrors.straight(rigid.space.seen[rigid.chain.columns], len(samples))
    kinematics = replace(rigid, joint_errors=straight, root=None)
    problem = _JointErrorProblem(kinematics, samples)
    if (priors := problem.learn_priors(_link_precisions(rigid))) is None:
        return None
    precisions, noise, tuned = priors
    root = _root(problem.normal, precisions)
    values, errors = np.zeros(len(precisions)), problem.errors
    for steps_left in reversed(range(4)):  # the joint_errors are small, so the first derivatives serve for every step
        targets = (errors @ problem.whitener.T).ravel() - problem.times(problem.only(values, problem.backlash))
        moment = problem.moment(targets) - precisions * values
        if not steps_left:
            break
        values += root.T @ (root @ moment)
        terms, backlash = values[problem.terms].reshape(-1, TERMS).copy(), values[problem.backlash].copy()
        joint_errors = replace(straight, terms=terms, ripple=problem.per_knot(values), backlash=backlash)
        kinematics = _moved(replace(kinematics, joint_errors=joint_errors), values[problem.links])
        values[problem.links] = 0
        errors = kinematics.errors(samples)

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
        others = _root(_without(problem.normals, block_normal), precisions)
        change = others.T @ (others @ (moment - problem.moment(targets, block)))
        change[problem.backlash] = 0
        folds.append(
            Fold(fold, errors - problem.times(change).reshape(errors.shape) @ colouring.T, with_uncertainty(others))
        )
    return Calibration(with_uncertainty(root), folds, tuned)
