"""Refine a chain on all samples, and find how well they pin it down."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

import numpy as np

from epigrad_ros.arm.calibration.chain_fit import parameter_precisions
from epigrad_ros.arm.kinematics.chain import moved
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.memory.precision import root_of

ROUNDING = 1e-6  # no noise is taken to be below this, in radians or as a share of the workspace
ROUND_PRIOR = 60  # samples' worth of belief that the noise is the same in every direction
JITTER = 1e-12  # share of the diagonal that keeps the normal equations positive definite
MAX_STEPS = 25
SETTLED = 1e-3  # a step that gains less log-likelihood than this ends the refinement
WORTHWHILE = 0.97  # a larger model must cut the held-out error to this share: it slows every answer
LUCK = 1.5  # over the root of the rows: the share that the best of many settings can gain by chance
UNDETERMINED = 5.0  # times the rigid chain's own error; a block missed by more held all that determined some parameter


@dataclass(frozen=True)
class Fold:
    """A fit without some `rows`: its `errors` on all the samples, and `kinematics` with its uncertainty."""

    rows: slice
    errors: Array
    kinematics: Kinematics


@dataclass(frozen=True)
class Calibration:
    """A model fitted to all the samples, and the same fit with each block of them left out.

    `tuned` settings were chosen on all the samples, and make the held-out errors a little too small. When models are
    compared, no row counts for more than `error_cap` (m).
    """

    kinematics: Kinematics
    folds: list[Fold]
    error_cap: float
    tuned: float = 0.0

    @property
    def held_out(self) -> Array:
        return np.vstack([fold.errors[fold.rows] for fold in self.folds])

    @property
    def error(self) -> float:
        """The mean held-out distance (m), by which models are compared."""
        return self.mean_distance(self.held_out)

    def mean_distance(self, errors: Array) -> float:
        return float(np.fmin(lengths(errors)[:, 0], self.error_cap).mean())

    def beaten_by(self, error: float) -> bool:
        """Whether a model with a new part, and this held-out `error`, is better by more than chance."""
        return bool(error < min(WORTHWHILE, 1 - LUCK / np.sqrt(self.folds[-1].rows.stop)) * self.error)


def folds_of(count: int, non_rigid: bool) -> list[slice]:
    """Blocks of consecutive rows; fewer of them where many rows will go into a large readout."""
    edges = np.linspace(0, count, 1 + min(count, 5 if count > (500 if non_rigid else 4_000) else 10)).astype(int)
    return [slice(*ends) for ends in pairwise(edges)]


def lengths(errors: Array) -> Array:
    """(N, 1) distances or (N, 2) distances and angles."""
    parts = errors.reshape(len(errors), -1, 3)
    return np.sqrt(np.einsum("npi,npi->np", parts, parts))


def noise_of(errors: Array, size: float) -> Array:
    """The covariance of `errors`, drawn towards a round one where they are few."""
    floors = (ROUNDING * np.array([size, 1.0])[: errors.shape[1] // 3]) ** 2
    round_part = np.repeat((lengths(errors) ** 2).mean(axis=0) / 3, 3)
    return (errors.T @ errors + ROUND_PRIOR * np.diag(round_part)) / (len(errors) + ROUND_PRIOR) + np.diag(
        floors.repeat(3)
    )


def whitener_of(errors: Array, size: float) -> Array:
    return root_of(noise_of(errors, size), 0.0)


def chain_precisions(kinematics: Kinematics) -> Array:
    """The prior (P,) of the chain's parameters, around where they are: a radian, a few workspaces, or a URDF's."""
    widest = parameter_precisions(kinematics.chain, 3 * kinematics.size, kinematics.space.span / 3)
    return widest if kinematics.link_variances is None else widest + 1 / (kinematics.link_variances + ROUNDING**2)


def posterior_root(normal: Array, precisions: Array) -> Array:
    """The root of the posterior covariance."""
    return root_of(normal + np.diag(precisions + JITTER * np.diagonal(normal)), 0.0)


def stepped(kinematics: Kinematics, step: Array) -> Kinematics:
    return replace(kinematics, chain=kinematics.chain.with_table(moved(kinematics.chain.table, step)))


def refine_links(kinematics: Kinematics, samples: Samples) -> Calibration:
    """Gauss–Newton on the links of a rigid chain, with the errors weighted by their own covariance."""
    precisions, folds = chain_precisions(kinematics), folds_of(len(samples), kinematics.non_rigid)
    for steps_left in reversed(range(MAX_STEPS)):
        errors, sensitivities, _ = kinematics.linearised(samples)
        whitener = whitener_of(errors, kinematics.size)
        rows, targets = whitener @ sensitivities, errors @ whitener.T
        blocks = [rows[fold].reshape(-1, len(precisions)) for fold in folds]
        normals = [block.T @ block for block in blocks]
        moments = [targets[fold].ravel() @ block for fold, block in zip(folds, blocks, strict=True)]
        normal, moment = np.sum(normals, axis=0), np.sum(moments, axis=0)
        root = posterior_root(normal, precisions)
        step = root.T @ (root @ moment)
        if step @ moment < SETTLED or not steps_left:
            break
        trials = (stepped(kinematics, step * share) for share in (1, 0.3, 0.1))
        cost = (targets**2).sum()
        better = next((trial for trial in trials if ((trial.errors(samples) @ whitener.T) ** 2).sum() < cost), None)
        if better is None:
            break
        kinematics = better
    left_out = []
    for fold, block_normal, block_moment in zip(folds, normals, moments, strict=True):
        others = posterior_root(sum_of_others(normals, block_normal), precisions)
        change = others.T @ (others @ (moment - block_moment)) - step
        left_out.append(Fold(fold, errors - sensitivities @ change, replace(kinematics, root=others)))
    return Calibration(replace(kinematics, root=root), left_out, UNDETERMINED * lengths(errors)[:, 0].mean())


def sum_of_others(normals: list[Array], own: Array) -> Array:
    """The sum of the others. Subtracting `own` from the sum of all could leave it indefinite by rounding."""
    return reduce(np.add, (normal for normal in normals if normal is not own))
