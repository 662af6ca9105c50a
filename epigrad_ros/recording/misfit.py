"""How badly the poses fit the joints at a trial lag.

What a chain leaves over is modelled as a small change of its links, plus a smooth function of the joints (a Gaussian
process: sag, gear error, or most of a soft arm's shape), plus noise. Only what neither can explain speaks of a lag.
"""

import numpy as np

from epigrad_ros.arm.kinematics.chain import Chain, linearised
from epigrad_ros.checks import Array
from epigrad_ros.recording.history import JointHistory
from epigrad_ros.recording.poses import Poses, samples_of

WIDTHS = (0.5, 1.0, 2.0)  # of the smooth function, in typical distances between the probes' joints
STRENGTHS = np.r_[0, np.logspace(0, 6, 7)]  # its variance over that of the noise
FLOOR = 3e-5  # m or rad of noise, at least: a brief, exact movement can be made to fit any lag more closely
OUTLIER = 6.0  # medians


class Misfit:
    """The negative log marginal likelihood of the probes as a function of the lag, near the lag of a chain's fit."""

    def __init__(
        self, history: JointHistory, probes: Poses, chain: Chain, lag: float, inliers: Array | None = None
    ) -> None:
        self._history, self._probes, self._chain = history, probes, chain
        self._values: dict[float, float] = {}
        joints, rows = self._linearised(lag)
        sizes = np.linalg.norm(rows[..., -1].reshape(len(rows), -1, 3), axis=2)
        medians = np.median(sizes, axis=0)
        self.error = float(medians[0])  # m, of the chain alone
        self.inliers = (sizes < OUTLIER * (medians + FLOOR)).all(axis=1) if inliers is None else inliers
        self._probes = probes[self.inliers]
        spread = joints.std(axis=0)
        self._scale = np.maximum(spread, 0.1 * spread.max()) * np.sqrt(2 * (spread > 0.1 * spread.max()).sum())
        self._width = min(WIDTHS, key=lambda width: self._misfit(lag, width))

    def __call__(self, lag: float) -> float:
        if lag not in self._values:
            self._values[lag] = self._misfit(lag, self._width)
        return self._values[lag]

    def _linearised(self, lag: float) -> tuple[Array, Array]:
        """The joints, and for each probe and output the Jacobian by the links with the error as a last column."""
        samples = samples_of(self._history.at(self._probes.times - lag).joints, self._probes)
        errors = np.empty((len(samples), samples.outputs))
        jacobians = np.empty((*errors.shape, self._chain.parameters))
        linearised(self._chain.table, samples.joints, samples.measured, errors, jacobians)
        return samples.joints, np.dstack([jacobians, errors])

    def _misfit(self, lag: float, width: float) -> float:
        joints, rows = self._linearised(lag)
        points = (joints - joints[0]) / (width * self._scale)
        squares = (points**2).sum(axis=1)
        variances, modes = np.linalg.eigh(np.exp(points @ points.T - (squares + squares[:, None]) / 2))
        rows = np.tensordot(modes.T, rows, 1)  # in these modes, the smooth function is independent noise
        weights = 1 / (1 + STRENGTHS[:, None] * variances.clip(0))
        return sum(_least_misfit(rows[:, first : first + 3], weights) for first in range(0, rows.shape[1], 3))


def _least_misfit(rows: Array, weights: Array) -> float:
    """For positions or orientations: the best of the strengths, with the links and the noise fitted."""
    count = 3 * len(rows)
    flat = rows.reshape(count, -1)
    products = (flat.T * weights.repeat(3, axis=1)[:, None]) @ flat
    curvature, slope = products[:, :-1, :-1], products[:, :-1, -1:]
    ridge = 1e-9 * np.trace(curvature, axis1=1, axis2=2)[:, None, None] * np.eye(flat.shape[1] - 1)
    left = products[:, -1, -1] - (slope * np.linalg.solve(curvature + ridge, slope)).sum(axis=(1, 2))
    return float((count / 2 * np.log(left.clip(0) / count + FLOOR**2) - 1.5 * np.log(weights).sum(axis=1)).min())
