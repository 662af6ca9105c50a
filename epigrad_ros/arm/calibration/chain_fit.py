"""Fit a chain of a given structure to a few samples, from any start: Levenberg–Marquardt on a robust loss."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv

from epigrad_ros.arm.calibration.neighbours import nearest_rows
from epigrad_ros.arm.calibration.robust_loss import weigh, weighted_rows
from epigrad_ros.arm.kinematics.chain import Chain, linearised, moved, placed
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array

EXACT = 1e-7  # errors below this share of the workspace, or these radians, are rounding
MAX_STEPS = 60
FAR_OFF = 0.01  # share of the workspace; a chain that misses by more takes its steps in single precision
SINGLE, DOUBLE = (np.float32, 2e-6), (np.float64, 1e-12)  # each with the least damping that outweighs its rounding
NEIGHBOURHOOD = 5  # rows; a misfit counts as local if most of them share it
UNEVEN_PRICE = 1.5  # on the logarithm of the local error over the median; half what the same would cost in all rows
DIRECT = 0.05  # a ratio this close to 0 or ±1 is taken for that
UNEVEN = 3.0  # a local error of this many medians means that a part of the samples is not explained


@dataclass(frozen=True, eq=False)
class ChainFit:
    """A chain and its robust negative log-likelihood for each sample (`score`).

    `errors` (2,) are its median errors in metres and radians. `local_errors` (2,) are root mean squares that ignore
    a lone wrong row, but not a group of neighbours, such as the sweep of one joint.
    """

    chain: Chain
    errors: Array
    local_errors: Array
    score: float

    @property
    def position_noise(self) -> float:
        return float(self.errors[0])

    @property
    def uneven(self) -> bool:
        return bool((self.local_errors > UNEVEN * self.errors).any())


class ChainFitter:
    """Works on `joints` (N, n) measured from their `middle`, so that a chain's frames are those of a typical pose."""

    def __init__(self, samples: Samples, middle: Array) -> None:
        self.middle, self.joints = middle, samples.joints - middle
        self.measured, self.outputs = samples.measured, samples.outputs
        self.spread = max(samples.spread, EXACT)
        self.deviations = np.maximum(self.joints.std(axis=0), 1e-12)
        self.neighbours = nearest_rows(self.joints, NEIGHBOURHOOD)
        self.floors = EXACT * np.array([self.spread, 1.0])
        self.grid_steps = np.array([_grid_step(readings) for readings in self.joints.T])
        self.steps, self._poolings = 0, dict[bytes, Array]()

    def fit(self, chain: Chain) -> ChainFit:
        """The nearest optimum. Every group of rows is heard first; only then may a minority be left unexplained."""
        found = self._descend(chain, True)
        found = self._descend(found.chain, False) if found.uneven else found
        return replace(found, chain=self._without_aliases(found.chain)) if self.grid_steps.any() else found

    def _without_aliases(self, chain: Chain) -> Chain:
        """On a grid, ratios that differ by a whole turn for each step fit alike. Take a direct one, or the smallest."""
        entries = chain.estimated[:, : len(self.grid_steps)] & (self.grid_steps > 0) & (chain.turns > 0)[:, None]
        if not entries.any():
            return chain
        chain, (axes, joints) = chain.zeroed_at(self.joints[0]), np.nonzero(entries)
        drive, periods = chain.drive.copy(), TURN / self.grid_steps[joints]
        aims = np.array([[0.0], [1.0], [-1.0]])
        aliases = drive[axes, joints] - periods * np.rint((drive[axes, joints] - aims) / periods)
        gaps = np.abs(aliases - aims)
        drive[axes, joints] = aliases[gaps.argmin(axis=0) * (gaps.min(axis=0) < DIRECT), np.arange(len(axes))]
        return replace(chain, drive=drive).zeroed_at(-self.joints[0])

    def linearise(self, chain: Chain) -> tuple[Array, Array]:
        """The errors (N, outputs) and their Jacobians (N, outputs, P)."""
        errors = np.empty((len(self.joints), self.outputs))
        jacobians = np.empty((*errors.shape, chain.parameters))
        linearised(chain.table, self.joints, self.measured, errors, jacobians)
        return errors, jacobians

    def _pooling(self, chain: Chain) -> Array:
        """(P, P): takes the curvatures of the parameters to the mean of their kind, by which they are damped.

        Shifts are damped apart from turns, or they would stall once the orientations are met and weigh far more.
        """
        if (kind := chain.slides.tobytes() + chain.estimated.tobytes()) not in self._poolings:
            units = parameter_precisions(chain, self.spread, self.deviations)
            is_shift = parameter_precisions(chain, np.inf, self.deviations) == 0
            alike = is_shift[:, None] == is_shift
            self._poolings[kind] = units[:, None] * alike / alike.sum(axis=0) / units
        return self._poolings[kind]

    def _descend(self, chain: Chain, local: bool) -> ChainFit:
        """The scale of the loss follows the `local` errors down, or else the median ones."""
        table, damping, scales, count = chain.table, 1e-2, np.zeros((3, 2)), chain.parameters
        errors, frames = np.empty((len(self.joints), self.outputs)), np.empty((len(self.joints), len(table), 12))
        pooling = self._pooling(chain)
        best, best_scales, least, slow = table, scales, np.inf, 0
        for _ in range(MAX_STEPS):
            self.steps += 1
            placed(table, self.joints, self.measured, errors, frames)
            loss, weights = weigh(errors, count, self.neighbours, self.floors, local, scales)
            slow, gains = 0 if loss < least - 0.01 else slow + 1, loss < least
            if gains:
                best, best_scales, least = table, scales.copy(), loss
            if slow > 3 or not math.isfinite(least):
                break
            if gains:
                precision, least_damping = SINGLE if scales[0, 0] > FAR_OFF * self.spread else DOUBLE
                rows = np.empty((*errors.shape, count + 1), precision)
                weighted_rows(table, self.joints, frames, errors, weights, rows)
                flat = rows.reshape(errors.size, -1)
                products = flat.T @ flat
                curvature, slope = products[:-1, :-1], products[-1, :-1]
                stiffness = pooling @ curvature.diagonal()
            damping = max(damping / 5 if gains else damping * 8, least_damping)
            damped = curvature.astype(float)
            damped.ravel()[:: count + 1] += damping * stiffness
            table = moved(best, dposv(damped.T, slope, lower=True, overwrite_a=True)[1])
        unevenness = np.log(np.maximum(best_scales[1] / np.maximum(1.5 * best_scales[0], 1e-300), 1)).sum()
        score = float(best_scales[2].sum() + UNEVEN_PRICE * unevenness) if np.isfinite(least) else np.inf
        return ChainFit(chain.with_table(best), best_scales[0], best_scales[1], score)


def _grid_step(readings: Array) -> float:
    """The spacing of `readings` (N,) that keep to a few evenly spaced levels, or else zero."""
    gaps = np.diff(np.sort(readings))
    if not (gaps := gaps[gaps > 0.01 * np.ptp(readings)]).size:
        return 0.0
    levels = (readings - readings.min()) / gaps.min()
    return float(np.ptp(readings) / np.rint(levels.max())) if np.abs(levels - np.rint(levels)).max() < 0.05 else 0.0


def parameter_precisions(chain: Chain, length: float, deviations: Array) -> Array:
    """(P,): one over the square of what changes each parameter by a radian, or by `length` metres. `deviations` (n,)
    are the joints' standard deviations."""
    shift, (axes, joints) = length**-2, np.nonzero(chain.estimated)
    links = [shift, shift, 1, 1] * len(chain) + [shift, shift, shift, 1, 1, 1]
    return np.concatenate([links, deviations[joints] ** 2 * np.where(chain.slides[axes], shift, 1)])
