"""Fit the readout by ridge regression, with its size, scale and prior chosen on held-out blocks of rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv

from epigrad_ros.arm.calibration.refinement import WORTHWHILE, Calibration, Fold
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.readout import Readout
from epigrad_ros.arm.kinematics.record import MAX_READOUT
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.memory.feature_memory import FeatureMemory
from epigrad_ros.memory.precision import root_of
from epigrad_ros.memory.projection import draw_weights, features_of

FIRST_FEATURES = 128
SCALES = (0.4, 0.8, 1.6, 3.2)  # of the projection, from nearly linear to sharp
PRIORS = 10.0 ** np.arange(-7, 4, 2)  # α
PLENTY = 4  # rows for each feature, with which a size that gains nothing was not just unlucky
LEARNED_METRIC = (256, 800, 60)  # features, rows and steps with which the metric of the inputs is learned
_LOG_UNIT = 5.0  # of the log-prior, so that the optimiser finds it about as sensitive as the metric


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
    if not base.beaten_by(best.error):
        return base
    plain, tuned = validation.metric, base.tuned + len(SCALES) * len(PRIORS)
    validation.metric, prior = validation.learned_metric(best)
    trial = validation.best(FIRST_FEATURES, (0.7, 1.0), _around(prior))
    if trial.error < WORTHWHILE * best.error:
        best, tuned = trial, tuned + plain.size
    else:
        validation.metric = plain
    count = FIRST_FEATURES
    while (count := 2 * count) <= min(MAX_READOUT, 8 * len(samples), 4 * best.weights.shape[1]):  # allows one miss
        trial = validation.best(count, best.scale * np.array([1.0, 1.3]), _around(2 * best.prior))
        if trial.error < WORTHWHILE * best.error:
            best = trial
        elif len(samples) >= PLENTY * count:
            break
    readout, folds = validation.readout(best), []

    def completed(kinematics: Kinematics, readout: Readout) -> Kinematics:
        """The chain was as unsure as its errors were large, but the readout now takes up most of them."""
        assert kinematics.root is not None
        return replace(kinematics, readout=readout, root=kinematics.root * best.error / base.error)

    for fold, gram, held_out in zip(base.folds, best.grams, best.held_out, strict=True):
        errors = fold.errors.copy()
        errors[fold.rows] = held_out
        unsure = readout.with_root(root_of(gram, best.prior))
        folds.append(Fold(fold.rows, errors, completed(fold.kinematics, unsure)))
    return Calibration(completed(base.kinematics, readout), folds, base.error_cap, tuned)


def _around(prior: float) -> Array:
    return np.maximum(prior * np.array([0.1, 1, 10]), PRIORS[0])


class _Validation:
    def __init__(self, base: Calibration, samples: Samples, seed: int) -> None:
        kinematics, self.seed = base.kinematics, seed
        self.inputs = np.ascontiguousarray(kinematics.space.wrapped(samples.joints)[:, kinematics.active])
        self.targets = _as_turns(kinematics.errors(samples))
        self.folds = [(fold.rows, _as_turns(fold.errors)) for fold in base.folds]
        taught = np.array([errors.T for _, errors in self.folds])  # each fold's errors, but for its own rows
        for errors, (rows, _) in zip(taught, self.folds, strict=True):
            errors[:, rows] = 0
        self.taught = taught.reshape(-1, len(samples))
        self.centre, self.spread = self.inputs.mean(axis=0), self.inputs.std(axis=0)
        self.spread = np.maximum(
            self.spread, kinematics.space.span[kinematics.active] / 20
        )  # a URDF's joint may be still
        self.mean_distance = base.mean_distance
        self.metric = np.eye(self.inputs.shape[1])

    def best(self, count: int, scales: Iterable[float], priors: Array) -> _Trial:
        return min((self._trial(count, scale, priors) for scale in scales), key=lambda trial: trial.error)

    def _directions(self, count: int) -> Array:
        """Weights of unit length, with their biases: the metric alone sets how sharp the features are."""
        width = len(self.metric)
        weights = draw_weights(MAX_READOUT, np.zeros(width), np.ones(width), 1.0, 1.0, self.seed)[:, :count].copy()
        weights[:-1] /= np.linalg.norm(weights[:-1], axis=0)
        return weights

    def _trial(self, count: int, scale: float, priors: Array) -> _Trial:
        weights = self._directions(count)
        weights[:-1] = scale * self.metric @ weights[:-1] / self.spread[:, None]
        weights[-1] -= self.centre @ weights[:-1]
        features = features_of(weights, self.inputs)
        grams = [features[rows].T @ features[rows] for rows, _ in self.folds]
        whole = sum(grams)
        grams = [whole - gram for gram in grams]
        moments = np.split((self.taught @ features).T, len(self.folds), axis=1)
        trials = []
        for prior in priors:
            held_out = [
                errors[rows] - features[rows] @ _ridge(gram, moment, prior)
                for (rows, errors), gram, moment in zip(self.folds, grams, moments, strict=True)
            ]
            error = self.mean_distance(np.vstack(held_out))
            trials.append(_Trial(weights, scale, prior, error, features, grams, held_out))
        return min(trials, key=lambda trial: trial.error)

    def readout(self, trial: _Trial) -> Readout:
        root = root_of(sum(trial.grams[1:], trial.grams[0]) / (len(trial.grams) - 1), trial.prior)
        coefficients = self.targets.T @ trial.features @ root.T @ root
        return Readout(FeatureMemory(trial.weights, root), np.pad(coefficients, ((0, 6 - len(coefficients)), (0, 0))))

    def learned_metric(self, trial: _Trial) -> tuple[Array, float]:
        """The linear map of the inputs, and the prior, that make the errors most probable, starting from `trial`.

        It finds the few mixtures of joints, such as tendons pulling together, in which the arm really bends.
        """
        from scipy.optimize import minimize

        count, most_rows, steps = LEARNED_METRIC
        rows = slice(None, None, 1 + len(self.inputs) // (most_rows + 1))
        points, targets = (self.inputs[rows] - self.centre) / self.spread, self.targets[rows, :3]
        width, start = len(self.metric), np.r_[trial.scale * self.metric.ravel(), np.log(trial.prior) / _LOG_UNIT]
        bounds = [(-10, 10)] * width**2 + [tuple(np.log(PRIORS[[0, -1]]) / _LOG_UNIT)]
        arguments = points, targets, self._directions(count)
        found = minimize(
            negative_log_evidence, start, arguments, "L-BFGS-B", True, bounds=bounds, options={"maxfun": steps}
        ).x
        return found[:-1].reshape(width, width), float(np.exp(_LOG_UNIT * found[-1]))


def negative_log_evidence(settings: Array, points: Array, targets: Array, directions: Array) -> tuple[float, Array]:
    """The negative log-evidence for each target value, and its gradient in the flattened metric and the log-prior."""
    width, outputs, prior = points.shape[1], targets.shape[1], np.exp(_LOG_UNIT * settings[-1])
    features = features_of(directions, points @ settings[:-1].reshape(width, width))
    root = root_of(features.T @ features, prior)
    covariance = root.T @ root
    coefficients = covariance @ (targets.T @ features).T
    left, penalty = targets - features @ coefficients, prior * (coefficients**2).sum()
    misfit, share = (left**2).sum() + penalty, outputs / targets.size
    value = np.log(misfit) / 2 - share * np.log(np.sqrt(prior) * np.diagonal(root)).sum()
    by_inputs = np.hstack([features, left]) @ np.vstack([share * covariance, coefficients.T / -misfit])
    by_inputs *= features
    by_inputs *= np.subtract(1, features, out=features)
    by_metric = points.T @ by_inputs @ directions[:-1].T
    by_prior = (penalty / misfit + share * (prior * np.trace(covariance) - len(root))) / 2
    return value, np.r_[by_metric.ravel(), _LOG_UNIT * by_prior]


def _ridge(gram: Array, moment: Array, prior: float) -> Array:
    """NaN where the prior is lost in the rounding of `gram`."""
    padded = gram.copy()
    padded.ravel()[:: len(gram) + 1] += prior
    _, solution, failed = dposv(padded.T, moment, lower=True, overwrite_a=True)
    return np.full_like(moment, np.nan) if failed else solution


def _as_turns(errors: Array) -> Array:
    """Rotation errors go from `2 sin(θ/2)` times their axis to the `4 tan(θ/4)` in which the readout is applied."""
    cosine = np.sqrt(np.maximum(1 - (errors[:, 3:] ** 2).sum(axis=1, keepdims=True) / 4, 0))
    return np.hstack([errors[:, :3], errors[:, 3:] * 2 / (1 + cosine)])
