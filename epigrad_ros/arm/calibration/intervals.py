"""Size the aleatoric and the epistemic covariance so that the 95% region holds 95% of held-out measurements."""

from dataclasses import replace

import numpy as np

from epigrad_ros.arm.calibration.neighbours import separate_poses
from epigrad_ros.arm.calibration.refinement import Calibration, lengths, noise_of
from epigrad_ros.arm.kinematics.forward_model import Kinematics, evaluated
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import put
from epigrad_ros.memory.precision import root_of

CHI_SQUARE_95 = 7.815  # of three degrees of freedom
GAUSSIAN_PRIOR = 60  # samples' worth of belief that the errors' tail is Gaussian
RATIOS = np.geomspace(0.1, 10, 21)  # by which the epistemic part may be scaled against the aleatoric
RATIO_SPREAD = 0.7  # the standard deviation of its logarithm, before the samples speak
ROWS = 1_000  # of each fold
LEAST_TUNED = 7.0  # the noise's six entries and the ratio come from the same samples
TAIL, TAIL_RADII = 0.998, 2.0  # this share of the held-out errors lies within this many radii, however heavy their tail
SHARED_ALLOWANCE = 1.5  # on errors that neighbouring rows share: one path through the joints shows few of them
POSES_FOR_EACH_JOINT = 10  # separate ones, with which a readout's stated variance is twice what its folds show
MOST_LEVERAGE = 0.95
LEAST_FACTOR = 0.5  # exact samples must not shrink the noise below its floor


def calibrated(fitted: Calibration, samples: Samples) -> tuple[Kinematics, Array]:
    """The model with its uncertainty rescaled, and the aleatoric covariance."""
    kinematics, parts = fitted.kinematics, samples.outputs // 3
    noise = noise_of(kinematics.errors(samples), kinematics.size)
    epistemic, held_out = [], []
    for fold in fitted.folds:
        record, stride = fold.kinematics.new_record(), 1 + (fold.rows.stop - fold.rows.start) // ROWS
        put(record[0], noise=noise)
        epistemic.append(evaluated(record, samples.joints[fold.rows][::stride], parts).covariances)
        held_out.append(fold.errors[fold.rows][::stride])
    covariances, errors = np.concatenate(epistemic), np.vstack(held_out).reshape(-1, parts, 3)

    # In the axes of each row's epistemic covariance, with the noise whitened, both covariances are diagonal.
    shares, axes, whiteners = _in_units_of(noise, covariances)
    squares = np.einsum("npji,pjk,npk->npi", axes, whiteners, errors) ** 2 + 1e-12
    variances = 1 + RATIOS[:, None, None, None] * np.maximum(shares, 0)
    distances, count = (squares / variances).sum(axis=3), len(errors)
    misfits = 3 * count * np.log(distances[:, :, 0].mean(axis=1)) + np.log(variances[:, :, 0]).sum(axis=(1, 2))
    best = np.argmin(misfits + (np.log(RATIOS) / RATIO_SPREAD) ** 2)

    tail, body = (
        np.quantile(distances[best], 0.95, axis=0, method="weibull") / CHI_SQUARE_95,
        distances[best].mean(axis=0) / 3,
    )
    factors = np.maximum((count * tail + GAUSSIAN_PRIOR * body) / (count + GAUSSIAN_PRIOR), LEAST_FACTOR)
    factors = np.maximum(factors, np.quantile(distances[best], TAIL, axis=0) / (TAIL_RADII**2 * CHI_SQUARE_95))
    joints = samples.joints[:, kinematics.active]
    smoothness = shared_with_the_next(((joints - joints.mean(axis=0)) / (joints.std(axis=0) + 1e-9))[:, None])
    factors *= 1 + SHARED_ALLOWANCE * np.maximum(2 * smoothness - 1, 0) * shared_with_the_next(errors)
    factors *= 1 + 2 * max(fitted.tuned, LEAST_TUNED) / (3 * len(samples))  # Akaike's allowance for what was tuned
    scale = np.sqrt(np.repeat(factors, 3))
    ratio = RATIOS[best] * (_for_few_poses(kinematics, samples) if kinematics.is_soft else 1)
    if kinematics.link_variances is not None:  # what rests on a URDF is no surer for being tested elsewhere
        ratio = max(ratio, 1 / factors[0])
    return _rescaled(kinematics, ratio, factors[0]), noise * np.outer(scale, scale)


def _for_few_poses(kinematics: Kinematics, samples: Samples) -> float:
    """The factor on the epistemic variance of a readout whose samples, however many, lie along one short path. Its
    settings were chosen on the same few poses that it is tested on, and it extrapolates far worse than those show."""
    return 1 + pose_shortage(samples.joints[:, kinematics.active]) ** 4


def pose_shortage(joints: Array) -> float:
    """How many times as many separate poses a readout needs as `joints` (N, n) visit."""
    filling = np.random.default_rng(0).random((500, joints.shape[1]))
    needed = separate_poses(filling, 2 * POSES_FOR_EACH_JOINT * joints.shape[1]) / 2
    return needed / separate_poses(joints, int(4 * needed))


def shared_with_the_next(errors: Array) -> Array:
    """(parts,): the correlation of `errors` (N, parts, k) from one row to the next, beyond what chance gives."""
    correlations = (errors[1:] * errors[:-1]).sum(axis=(0, 2)) / ((errors**2).sum(axis=(0, 2)) + 1e-300)
    return np.maximum(correlations - 1 / np.sqrt(len(errors)), 0)


def mean_errors(fitted: Calibration, samples: Samples) -> Array:
    """(2,): the mean distance (m) and angle (rad) by which this very model misses a new measurement among its samples.

    Each row's error is taken as if that row alone had been left out, which is `(I − H)⁻¹ e` for its leverage `H`.
    Where that is too rough, as with a readout that nearly interpolates, the error of whole blocks bounds it.
    """
    kinematics, some = fitted.kinematics, samples.thinned(5 * ROWS)
    errors = kinematics.errors(some)
    record = (kinematics if kinematics.readout is None else replace(kinematics, root=None)).new_record()
    put(record[0], noise=(noise := noise_of(errors, kinematics.size)))
    shares, axes, whiteners = _in_units_of(noise, evaluated(record, some.joints, samples.outputs // 3).covariances)
    whitened = np.einsum("npji,pjk,npk->npi", axes, whiteners, errors.reshape(len(some), -1, 3))
    left_out = np.einsum(
        "pkj,npji,npi->npk", np.linalg.inv(whiteners), axes, whitened / (1 - shares.clip(0, MOST_LEVERAGE))
    )
    alone, blocks = np.linalg.norm(left_out, axis=2).mean(axis=0), lengths(fitted.held_out).mean(axis=0)
    return np.pad(np.maximum(np.minimum(alone, blocks), lengths(errors).mean(axis=0)), (0, 2 - len(alone)))


def _in_units_of(noise: Array, covariances: Array) -> tuple[Array, Array, Array]:
    """The eigenvalues and axes of `covariances` (N, parts, 3, 3) with the `noise` whitened, and the whiteners."""
    whiteners = np.array([root_of(noise[i : i + 3, i : i + 3], 0.0) for i in range(0, len(noise), 3)])
    return *np.linalg.eigh(whiteners @ covariances @ whiteners.transpose(0, 2, 1)), whiteners


def _rescaled(kinematics: Kinematics, ratio: float, factor: float) -> Kinematics:
    """The readout's variance is counted in units of the noise, which takes the `factor` itself."""
    joint_errors, readout = kinematics.joint_errors, kinematics.readout
    assert kinematics.root is not None
    return replace(
        kinematics,
        root=np.sqrt(ratio * factor) * kinematics.root,
        joint_errors=joint_errors
        and replace(joint_errors, ripple_variance=ratio * factor * joint_errors.ripple_variance),
        readout=readout and readout.with_root(np.sqrt(ratio) * readout.memory.root),
    )
