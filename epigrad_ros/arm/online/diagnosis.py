"""Explain a lasting shift as a new tool, a moved base or camera, or a slipped joint, and convert old samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.calibration.neighbours import varied_rows
from epigrad_ros.arm.kinematics.chain import split_poses
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.online.rival_causes import rival_variance
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.urdf.registration import best_rotation
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread

TOOL, BASE = -1, -2  # causes; any other is the index of a joint that slipped
ROWS = 150  # of the new samples, that are enough to size a change
PROBES = 100  # old poses at which the candidates are compared
FITTING = 2.2  # a cause fits if the median sample lies within this many standard deviations; 1.54 is expected
WRONG_ROW = 25.0  # the most, in squared standard deviations, that one row counts against a cause
PRICE = 4.0  # of a parameter, in the same unit
RIVAL = 16.0  # a cause within this of the best has not been ruled out


@dataclass(frozen=True)
class Change:
    """A `cause` and its `amounts`: a shift (m) and a rotation vector, or one joint's offset. `variance` (m² on each
    axis) is how unsure it leaves the tool's position."""

    model: Model
    cause: int
    amounts: Array
    variance: float = 0.0

    def carry(self, samples: Samples) -> Samples:
        """What samples of the old arm would have measured on the new one."""
        if self.cause >= 0:
            return replace(samples, joints=samples.joints - self.slip(samples.joints.shape[1]))
        turn = Rotation.from_rotvec(self.amounts[3:] if len(self.amounts) > 3 else np.zeros(3))
        own = None if samples.orientations is None else Rotation.from_quat(samples.orientations)
        if self.cause == TOOL:
            axes = evaluated(self.model.record, samples.joints).poses[:, :9].reshape(-1, 3, 3)
            positions, rotations = samples.positions + self.amounts[:3] @ axes, None if own is None else own * turn
        else:
            centre = self.model.familiarity.centre
            positions = turn.apply(samples.positions - centre) + centre + self.amounts[:3]
            rotations = None if own is None else turn * own
        return replace(samples, positions=positions, orientations=None if rotations is None else rotations.as_quat())

    def predict(self, samples: Samples) -> Samples:
        """`samples` with the poses that the changed arm has at their joints."""
        joints = samples.joints + self.slip(samples.joints.shape[1])
        positions, orientations = split_poses(evaluated(self.model.record, joints).poses)
        old = Samples(joints, positions, orientations if self.model.oriented else None, samples.times)
        return self.carry(old)

    @property
    def transform(self) -> Array:
        """(4, 4), for a moved base or a new tool: what takes a pose's old numbers to its new ones. They are those in
        the sensor's frame, or those in the measured pose."""
        transform = np.eye(4)
        if len(self.amounts) > 3:
            transform[:3, :3] = Rotation.from_rotvec(self.amounts[3:]).as_matrix()
        centre = self.model.familiarity.centre * (self.cause == BASE)
        transform[:3, 3] = self.amounts[:3] + centre - transform[:3, :3] @ centre
        return transform if self.cause == BASE else np.linalg.inv(transform)

    def slip(self, width: int) -> Array:
        """(width,): how much less each joint reads at any pose than it did."""
        return self.amounts[0] * (np.arange(width) == self.cause)

    def describe(self, joint_names: Sequence[str]) -> str:
        if self.cause >= 0:
            return f"joint '{joint_names[self.cause]}' slipped by {self.amounts[0]:.4f}"
        shift, angle = 1e3 * np.linalg.norm(self.amounts[:3]), np.degrees(np.linalg.norm(self.amounts[3:]))
        what = "the tool changed" if self.cause == TOOL else "the base or the sensor moved"
        return f"{what} by {shift:.1f} mm and {angle:.1f}°"


def explanation(model: Model, old: Samples, new: Samples) -> Change | None:
    """The simple change to `model` that fits the `new` samples best, if any fits.

    Its `variance` covers its own uncertainty and that of other causes, at the configurations of the `old` samples.
    """
    with one_thread():
        new, probes = new[varied_rows(new.joints, ROWS)], old.thinned(PROBES)
        whiteners = np.linalg.inv(np.linalg.cholesky(model.spreads(new.joints)))
        causes = [(TOOL, new.outputs), (BASE, 6), *((int(joint), 1) for joint in model.kinematics.active)]
        fits = filter(None, (_fit(model, cause, size, new, whiteners) for cause, size in causes))
        if not (ranked := sorted(fits, key=lambda fit: fit[0])):
            return None
        least, best, deviations = ranked[0]
        expected = best.predict(probes).positions

        def disagreement(change: Change) -> float:
            return float(((change.predict(probes).positions - expected) ** 2).mean())

        own = sum(disagreement(replace(best, amounts=best.amounts + row)) for row in deviations)
        listed = max(disagreement(change) for cost, change, _ in ranked if cost < least + RIVAL)
        return replace(best, variance=own + max(listed, _unlisted(best, deviations, new, probes, whiteners)))


def _unlisted(change: Change, deviations: Array, new: Samples, probes: Samples, whiteners: Array) -> float:
    """The variance that causes beyond the three simple ones leave, judged by the rows that `change` explains."""
    kinematics = change.model.kinematics
    kept = (_residuals(change, new, whiteners).reshape(len(new), -1, 3) ** 2).sum(axis=2).max(axis=1) < 2 * WRONG_ROW
    new, both = new[kept], Samples.joined([new[kept], probes])
    effects = kinematics.errors(replace(change.predict(both), joints=both.joints))
    parts = np.eye(new.outputs // 3)
    blocks = np.einsum("npij,pq->npiqj", whiteners[kept], parts).reshape(len(new), new.outputs, new.outputs)
    size = np.linalg.norm(change.amounts) + 1e-12
    occam = np.log1p(size**2 / len(deviations) / (deviations**2).sum(axis=1)).sum() / 2
    errors = effects[: len(new)] + _errors(change, new).reshape(len(new), -1)
    return rival_variance(change.model, both.joints, errors, effects, blocks, occam)


def is_settled(change: Change) -> bool:
    """Whether the change is known well enough that answers stay clear of the limit on their uncertainty."""
    return bool(3 * change.variance < change.model.max_uncertainty**2 / 2)


def _errors(change: Change, new: Samples) -> Array:
    """(N, parts, 3): measured less predicted, in metres and radians."""
    predicted = change.predict(new)
    errors = [new.positions - predicted.positions]
    if new.orientations is not None:
        errors.append(
            (Rotation.from_quat(new.orientations) * Rotation.from_quat(predicted.orientations).inv()).as_rotvec()
        )
    return np.stack(errors, axis=1)


def _residuals(change: Change, new: Samples, whiteners: Array) -> Array:
    return (whiteners @ _errors(change, new)[..., None]).ravel()


def _fit(model: Model, cause: int, size: int, new: Samples, whiteners: Array) -> tuple[float, Change, Array] | None:
    """The cost of one cause, the cause at its best amounts, and rows whose outer products sum to their covariance."""
    from scipy.optimize import least_squares

    def residuals(amounts: Array) -> Array:
        return _residuals(Change(model, cause, amounts), new, whiteners)

    start = np.zeros(size)
    if cause == BASE:  # a tracker may have been set up anew, far beyond the reach of small steps
        expected, centre = Change(model, cause, start).predict(new).positions, model.familiarity.centre
        turn = Rotation.from_matrix(best_rotation(expected, new.positions))
        moved = np.r_[(new.positions - turn.apply(expected - centre) - centre).mean(axis=0), turn.as_rotvec()]
        start = min(start, moved, key=lambda amounts: np.median(np.abs(residuals(amounts))))
    rough = least_squares(residuals, start, loss="soft_l1", max_nfev=40, ftol=1e-3)
    squares = (rough.fun.reshape(len(new), -1, 3) ** 2).sum(axis=2)
    if not np.median(squares, axis=0).max() < FITTING**2:
        return None
    found = least_squares(residuals, rough.x, loss="cauchy", f_scale=4.0, max_nfev=20, ftol=1e-4)
    cost = np.minimum((found.fun.reshape(len(new), -1) ** 2).sum(axis=1), WRONG_ROW).sum() + PRICE * size
    _, strengths, directions = np.linalg.svd(found.jac, full_matrices=False)
    return cost, Change(model, cause, found.x), directions / np.maximum(strengths, 1.0)[:, None]
