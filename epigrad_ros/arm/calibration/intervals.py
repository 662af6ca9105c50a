"""Size the aleatoric and the epistemic covariance so that the 95% region holds 95% of held-out measurements."""

from dataclasses import replace

import numpy as np

from epigrad_ros.arm.calibration.refinement import Calibration, noise_of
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
    whiteners = np.array([root_of(noise[i : i + 3, i : i + 3], 0.0) for i in range(0, 3 * parts, 3)])
    shares, axes = np.linalg.eigh(whiteners @ covariances @ whiteners.transpose(0, 2, 1))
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
    factors *= 1 + 2 * max(fitted.tuned, LEAST_TUNED) / (3 * len(samples))  # Akaike's allowance for what was tuned
    scale = np.sqrt(np.repeat(factors, 3))
    return _rescaled(kinematics, RATIOS[best], factors[0]), noise * np.outer(scale, scale)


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
