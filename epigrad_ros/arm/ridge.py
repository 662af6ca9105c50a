"""Fit the readout by ridge regression, with its size, scale and prior chosen on held-out blocks of rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv

from epigrad_ros.arm.calibration import Calibration, Fold, lengths
from epigrad_ros.arm.layout import MAX_READOUT
from epigrad_ros.arm.readout import Readout
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.memory.precision import root_of
from epigrad_ros.memory.projection import draw_weights, features_of

FIRST_FEATURES = 128
SCALES = (0.35, 0.7, 1.4, 2.8)  # of the projection, from nearly linear to sharp
PRIORS = 10.0 ** np.arange(-7, 4)  # α
WORTHWHILE = 0.97  # more features, or any, must cut the held-out error to this share: they slow every answer
SOFTENING = 0.1  # share of the input's own metric that stays when it is bent towards the directions that matter


@dataclass(frozen=True)
class _Trial:
    weights: Array
    scale: float
    prior: float
    error: float
    features: Array
    grams: list[Array]  # of the rows outside each fold
    held_out: list[Array]


def with_readout(base: Calibration, samples: Samples, seed: int) -> Calibration:
    """`base` with a readout of its errors, or `base` itself where none helps."""
    validation = _Validation(base, samples, seed)
    best = validation.best(FIRST_FEATURES, SCALES, PRIORS)
    if best.error > WORTHWHILE * base.error:
        return base
    for reshape in (True, True, False, False, False):
        count = best.weights.shape[1] * (1 if reshape else 2)
        if count > min(MAX_READOUT, 8 * len(samples)):
            break
        plain = validation.metric
        if reshape:
            validation.reshape(best)
        scales = best.scale * np.array([0.7, 1.0, 1.4] if count < MAX_READOUT else [1.0, 1.4])
        trial = validation.best(count, scales, np.maximum(best.prior * np.array([0.1, 1, 10]), PRIORS[0]))
        if trial.error < WORTHWHILE * best.error:
            best = trial
        elif reshape:
            validation.metric = plain
        else:
            break
    readout, folds = validation.readout(best), []
    for fold, gram, held_out in zip(base.folds, best.grams, best.held_out, strict=True):
        errors = fold.errors.copy()
        errors[fold.rows] = held_out
        unsure = replace(readout, root=root_of(gram, best.prior))
        folds.append(Fold(fold.rows, errors, replace(fold.kinematics, readout=unsure)))
    return Calibration(replace(base.kinematics, readout=readout), folds)


class _Validation:
    def __init__(self, base: Calibration, samples: Samples, seed: int) -> None:
        kinematics, self.seed = base.kinematics, seed
        self.inputs = np.ascontiguousarray(kinematics.space.wrapped(samples.joints)[:, kinematics.active])
        self.targets = _as_turns(kinematics.errors(samples))
        self.folds = [(fold.rows, _as_turns(fold.errors)) for fold in base.folds]
        self.centre, self.spread = self.inputs.mean(axis=0), self.inputs.std(axis=0)
        self.metric = np.eye(self.inputs.shape[1])

    def best(self, count: int, scales: Iterable[float], priors: Array) -> _Trial:
        return min((self._trial(count, scale, priors) for scale in scales), key=lambda trial: trial.error)

    def _trial(self, count: int, scale: float, priors: Array) -> _Trial:
        width = len(self.metric)
        weights = draw_weights(count, np.zeros(width), np.ones(width), scale / np.sqrt(width), max(scale, 1), self.seed)
        weights[:-1] = self.metric @ weights[:-1] / self.spread[:, None]
        weights[-1] -= self.centre @ weights[:-1]
        features = features_of(weights, self.inputs)
        grams = [features[rows].T @ features[rows] for rows, _ in self.folds]
        whole = sum(grams)
        grams = [whole - gram for gram in grams]
        moments = [features.T @ errors - features[rows].T @ errors[rows] for rows, errors in self.folds]
        trials = []
        for prior in priors:
            held_out = [
                errors[rows] - features[rows] @ _ridge(gram, moment, prior)
                for (rows, errors), gram, moment in zip(self.folds, grams, moments, strict=True)
            ]
            error = float(np.nan_to_num(lengths(np.vstack(held_out))[:, 0].mean(), nan=np.inf))
            trials.append(_Trial(weights, scale, prior, error, features, grams, held_out))
        return min(trials, key=lambda trial: trial.error)

    def readout(self, trial: _Trial) -> Readout:
        root = root_of(sum(trial.grams[1:], trial.grams[0]) / (len(trial.grams) - 1), trial.prior)
        coefficients = self.targets.T @ trial.features @ root.T @ root
        return Readout(trial.weights, np.pad(coefficients, ((0, 6 - len(coefficients)), (0, 0))), root)

    def reshape(self, trial: _Trial) -> None:
        """Stretch the inputs along the directions in which the readout of `trial` changes most."""
        features = trial.features[:: 1 + len(self.inputs) // 500]
        whitened = trial.weights[:-1] * self.spread[:, None]
        slopes = np.vstack(
            [(features * (1 - features) * row) @ whitened.T for row in self.readout(trial).coefficients[:3]]
        )
        values, vectors = np.linalg.eigh(slopes.T @ slopes)
        values = np.sqrt(np.maximum(values, 1e-30))
        self.metric = vectors * np.sqrt((1 - SOFTENING) * values / values.mean() + SOFTENING) @ vectors.T


def _ridge(gram: Array, moment: Array, prior: float) -> Array:
    """NaN where the prior is lost in the rounding of `gram`."""
    padded = gram.copy()
    padded[np.diag_indices_from(padded)] += prior
    _, solution, failed = dposv(padded.T, moment, lower=True, overwrite_a=True)
    return np.full_like(moment, np.nan) if failed else solution


def _as_turns(errors: Array) -> Array:
    """Rotation errors go from `2 sin(θ/2)` times their axis to the `4 tan(θ/4)` in which the readout is applied."""
    cosine = np.sqrt(np.maximum(1 - (errors[:, 3:] ** 2).sum(axis=1, keepdims=True) / 4, 0))
    return np.hstack([errors[:, :3], errors[:, 3:] * 2 / (1 + cosine)])
