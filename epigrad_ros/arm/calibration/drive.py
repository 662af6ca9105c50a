"""Find gears, couplings and passive axes: free many entries of a chain's drive, then keep the few that matter."""

from dataclasses import replace

import numpy as np

from epigrad_ros.arm.calibration.chain_fit import ChainFit, ChainFitter, parameter_precisions
from epigrad_ros.arm.calibration.edits import flipped
from epigrad_ros.arm.kinematics.chain import PASSIVE, Chain, moved
from epigrad_ros.checks import Array

SIGNIFICANT = 4.5  # standard deviations by which an entry must differ from a whole number
SMALL = 0.035  # and radians for each radian; less is a gear's error or a cable's stretch, which joint errors take up
WRONG_ROW = 4.0  # medians


def freed(chain: Chain, joints: Array | None = None) -> Chain:
    """`chain` with the entries estimated for each axis's own joint, for those of its neighbours, and for `joints`."""
    estimated = chain.drive != 0
    if joints is not None:
        estimated[:, joints] = True
    estimated[1:] |= chain.drive[:-1] != 0
    own = np.flatnonzero(chain.columns != PASSIVE)
    for step in (-1, 0, 1):
        estimated[np.clip(own + step, 0, len(chain) - 1), chain.columns[own]] = True
    return replace(chain, estimated=estimated)


def frozen(chain: Chain) -> Chain:
    return replace(chain, estimated=np.zeros_like(chain.estimated))


def pruned(fitter: ChainFitter, fit: ChainFit) -> ChainFit:
    """`fit` with every estimated entry that the samples allow set to a whole number, by backward elimination."""
    while (chain := _eliminate_half(fitter, fit.chain)) is not None:
        fit = fitter.fit(chain)
    return replace(fit, chain=with_owners(fit.chain, fitter))


def _eliminate_half(fitter: ChainFitter, chain: Chain) -> Chain | None:
    """Fix up to half of the entries in the linearised fit, the least significant first. `None` if none may be."""
    errors, jacobians = (part.reshape(len(part), -1, 3, *part.shape[2:]) for part in fitter.linearise(chain))
    sizes = np.linalg.norm(errors, axis=2) + fitter.floors[: errors.shape[1]]
    medians, freedom = np.median(sizes, axis=0), max(1 - chain.parameters / errors.size, 0.1)
    weights = (sizes < WRONG_ROW * medians) * 1.5 * np.sqrt(freedom) / medians
    rows = (jacobians * weights[:, :, None, None]).reshape(errors.size, -1)
    precisions = parameter_precisions(chain, fitter.spread, fitter.deviations)
    normal = rows.T @ rows
    covariance = np.linalg.inv(normal + np.diag(precisions + 1e-12 * np.diagonal(normal)))

    first, (axes, joints) = chain.link_parameters, np.nonzero(chain.estimated)
    scales = np.sqrt(precisions[first:])  # radians at the axis for a unit of an entry and a usual move of the joint
    effects = np.abs(chain.drive[axes, joints]) * scales
    largest = np.array(
        [effects[(axes == axis) | (joints == joint)].max() for axis, joint in zip(axes, joints, strict=True)]
    )
    step, left = np.zeros(chain.parameters), np.ones(len(axes), bool)
    for _ in range((len(axes) + 1) // 2):
        values = chain.drive[axes, joints] + step[first:]
        gaps = np.rint(values) - values
        deviations = np.sqrt(np.abs(np.diagonal(covariance)[first:])) + 1e-300
        needs = np.abs(gaps) / np.maximum(SIGNIFICANT * deviations, SMALL * largest / scales)
        if not needs[entry := np.where(left, needs, np.inf).argmin()] < 1:
            break
        gain = covariance[first + entry] / deviations[entry] ** 2
        step, covariance = step + gain * gaps[entry], covariance - np.outer(gain, covariance[first + entry])
        left[entry] = False
    if left.all():
        return None
    chain = chain.with_table(moved(chain.table, step))
    drive, estimated, fixed = chain.drive.copy(), chain.estimated.copy(), (axes[~left], joints[~left])
    drive[fixed], estimated[fixed] = np.rint(drive[fixed]) + 0.0, False
    driven = np.flatnonzero(drive.any(axis=1))
    return replace(chain, drive=drive, estimated=estimated).with_axes(driven) if len(driven) else None


def with_owners(chain: Chain, fitter: ChainFitter) -> Chain:
    """Give each joint the first axis that it alone has left to drive, and let that axis move the way the joint does."""
    from scipy.optimize import linear_sum_assignment

    effects = np.abs(chain.drive[:, : len(fitter.deviations)]) * fitter.deviations
    shares = effects / np.maximum(effects.sum(axis=1, keepdims=True), 1e-300)
    earlier = np.arange(len(chain), 0, -1)[:, None]
    axes, joints = linear_sum_assignment((shares > 0) * (100 + earlier) + shares, maximize=True)
    columns = np.full(len(chain), PASSIVE)
    columns[axes] = np.where(shares[axes, joints] > 0, joints, PASSIVE)
    own = chain.drive[np.arange(len(chain)), columns]
    backwards = np.where(columns == PASSIVE, chain.drive.sum(axis=1) > 0, own < 0)
    return flipped(replace(chain, columns=columns), backwards)
