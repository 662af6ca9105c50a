"""Ridge regression, on random features, of what the chain leaves over. For an arm that is no chain it is all of `f`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from epigrad_ros.archive import Section
from epigrad_ros.arm.layout import MAX_READOUT, Record, put
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.precision import root_of
from epigrad_ros.memory.projection import BLOCK, draw_weights, features_of

FIRST_FEATURES = 128
SCALES = (0.35, 0.7, 1.4, 2.8)  # of the projection, from nearly linear to sharp
PRIORS = 10.0 ** np.arange(-7, 4)  # α
WORTHWHILE = 0.97  # more features, or any, must cut the held-out error to this share: they slow every answer
SOFTENING = 0.1  # share of the input's own metric that stays when it is bent towards the directions that matter


@dataclass(frozen=True)
class Readout:
    """The projection's `weights` (d + 1, K), the `coefficients` (6, K), and the `root` (K, K) of their covariance."""

    weights: Array
    coefficients: Array
    root: Array

    def write(self, record: Record) -> None:
        put(record, features=len(self.root), readout=np.vstack([self.weights, self.coefficients, self.root]).ravel())

    def pack(self) -> dict[str, Any]:
        return vars(self).copy()

    @classmethod
    def unpack(cls, section: Section, inputs: int) -> "Readout":
        weights = section.array("weights", (inputs + 1, None))
        count = weights.shape[1]
        if count % BLOCK or not 0 < count <= MAX_READOUT:
            raise EpigradError(f"its readout has {count} features; expected a multiple of {BLOCK} up to {MAX_READOUT}")
        return cls(weights, section.array("coefficients", (6, count)), section.array("root", (count, count)))


@dataclass(frozen=True)
class _Trial:
    weights: Array
    scale: float
    prior: float
    error: float
    held_out: Array
    gram: Array
    coefficients: Array


def fit_readout(
    inputs: Array, errors: Array, held_out: Array, folds: list[slice], seed: int
) -> tuple[Readout, Array] | None:
    """A readout of the chain's `errors`, and the held-out errors with it; `None` where it does not help.

    `held_out` are the chain's own errors on each of the `folds` when it was fitted to the others.
    """
    validation = _Validation(inputs, errors, held_out, folds, seed)
    best = min((validation.trial(FIRST_FEATURES, scale, PRIORS) for scale in SCALES), key=lambda trial: trial.error)
    if best.error > WORTHWHILE * validation.error_of(held_out):
        return None
    for reshape in (True, True, False, False, False):
        count = len(best.gram) * (1 if reshape else 2)
        if count > min(MAX_READOUT, 8 * len(inputs)):
            break
        plain = validation.metric
        if reshape:
            validation.reshape(best)
        priors = best.prior * 10.0 ** np.arange(-1, 2)
        scales = best.scale * np.array([0.7, 1.0, 1.4] if count < MAX_READOUT else [1.0, 1.4])
        trial = min((validation.trial(count, scale, priors) for scale in scales), key=lambda trial: trial.error)
        if trial.error < WORTHWHILE * best.error:
            best = trial
        elif reshape:
            validation.metric = plain
        else:
            break
    coefficients = np.zeros((6, len(best.gram)))
    coefficients[: errors.shape[1]] = best.coefficients.T
    return Readout(best.weights, coefficients, root_of(best.gram, best.prior)), best.held_out


class _Validation:
    """Scores settings of the readout on blocks of consecutive rows, since a log's neighbours resemble each other."""

    def __init__(self, inputs: Array, errors: Array, held_out: Array, folds: list[slice], seed: int) -> None:
        self.inputs, self.folds, self.seed = np.ascontiguousarray(inputs), folds, seed
        self.targets, self.held_out = _as_turns(errors), _as_turns(held_out)
        self.centre, self.spread = inputs.mean(axis=0), inputs.std(axis=0)
        self.metric = np.eye(inputs.shape[1])

    @staticmethod
    def error_of(errors: Array) -> float:
        return float(np.linalg.norm(errors[:, :3], axis=1).mean())

    def trial(self, count: int, scale: float, priors: Iterable[float]) -> _Trial:
        width = len(self.metric)
        weights = draw_weights(count, np.zeros(width), np.ones(width), scale / np.sqrt(width), max(scale, 1), self.seed)
        weights[:-1] = self.metric @ weights[:-1] / self.spread[:, None]
        weights[-1] -= self.centre @ weights[:-1]
        features = features_of(weights, self.inputs)
        grams = [features[fold].T @ features[fold] for fold in self.folds]
        moments = [features[fold].T @ self.targets[fold] for fold in self.folds]
        gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)
        outcomes = []
        for prior in priors:
            errors = self.held_out.copy()
            for fold, own_gram, own_moment in zip(self.folds, grams, moments, strict=True):
                errors[fold] -= features[fold] @ _ridge(gram - own_gram, moment - own_moment, prior)
            outcomes.append((self.error_of(errors), prior, errors))
        error, prior, errors = min(outcomes, key=lambda outcome: outcome[0])
        return _Trial(weights, scale, prior, error, errors, gram, _ridge(gram.copy(), moment, prior))

    def reshape(self, trial: _Trial) -> None:
        """Stretch the inputs along the directions in which the readout of `trial` changes most."""
        features = features_of(trial.weights, self.inputs[:: 1 + len(self.inputs) // 500])
        whitened = trial.weights[:-1] * self.spread[:, None]
        slopes = np.vstack([(features * (1 - features) * row) @ whitened.T for row in trial.coefficients.T[:3]])
        values, vectors = np.linalg.eigh(slopes.T @ slopes)
        values = np.sqrt(np.maximum(values, 0))
        self.metric = vectors * np.sqrt((1 - SOFTENING) * values / values.mean() + SOFTENING) @ vectors.T


def _ridge(gram: Array, moment: Array, prior: float) -> Array:
    """Overwrites `gram`."""
    gram[np.diag_indices_from(gram)] += prior
    _, solution, failed = dposv(gram.T, moment, lower=True, overwrite_a=True)
    return np.zeros_like(moment) if failed else solution


def _as_turns(errors: Array) -> Array:
    """Rotation errors go from `2 sin(θ/2)` times their axis to the `4 tan(θ/4)` in which the readout is applied."""
    cosine = np.sqrt(np.maximum(1 - (errors[:, 3:] ** 2).sum(axis=1, keepdims=True) / 4, 0))
    return np.hstack([errors[:, :3], errors[:, 3:] * 2 / (1 + cosine)])
