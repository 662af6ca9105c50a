"""The linear problem behind a change over time. docs/derivations.md has the formulas.

The rows are cut into consecutive blocks. A way of changing is a weight for each block (a shape), times some of the
simple causes. It is scored on what the model's own parameters cannot take up.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.linalg

from epigrad_ros.arm.calibration.causes import BASE, BASE_SHIFT, JOINTS, TOOL, cause_motions
from epigrad_ros.arm.calibration.intervals import shared_with_the_next
from epigrad_ros.arm.calibration.joint_error_fit import LARGEST_TERM
from epigrad_ros.arm.calibration.refinement import chain_precisions, posterior_root, whitener_of
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.memory.projection import features_of

BLOCKS, BLOCK_ROWS = 40, 4  # the most blocks, and the fewest rows in one
ALL_CAUSES = slice(None)
GROUPS = (BASE_SHIFT, BASE, TOOL, JOINTS, ALL_CAUSES)
PRIOR_WIDTHS = np.geomspace(1e-5, 1, 6)  # rad


@dataclass(frozen=True)
class Variation:
    """The `amounts` (S, K) of the causes in `group` for each of the `shapes` (S, B), and its log-`evidence`.

    `absorbed` is what the model's own parameters had made of it. In units of the errors, `left` is the root mean square
    that remains of them, and `bias` that by which the model misses the arm as it is at the end, to `bias_variance`.
    """

    shapes: Array
    group: slice
    amounts: Array
    absorbed: Array
    evidence: float
    left: float
    bias: float
    bias_variance: float


class TimeBlocks:
    """The `errors` (N, outputs) of a model on samples in the order of time, the `causes` (N, outputs, K) at each, and
    their sums over the blocks between `edges` (B + 1,)."""

    def __init__(self, kinematics: Kinematics, samples: Samples, centre: Array) -> None:
        self._kinematics, count = kinematics, len(samples)
        self.causes = cause_motions(kinematics, samples.joints, centre)[:, : samples.outputs]
        self.errors, self._sensitivities, _ = kinematics.linearised(samples)
        # The readout's coefficients, in units of their posterior; each output has a set of them.
        self._readout = np.empty((count, 0))
        if kinematics.readout is not None:
            memory, inputs = kinematics.readout.memory, kinematics.space.wrapped(samples.joints)[:, kinematics.active]
            self._readout = features_of(memory.weights, np.ascontiguousarray(inputs)) @ memory.root.T
        taken_up = np.tensordot(self._readout, np.tensordot(self._readout, self._sensitivities, (0, 0)), 1)
        self._beyond_readout = self._sensitivities - taken_up
        near_the_end = count - BLOCK_ROWS * 2 ** np.arange(1, 4)
        edges = np.linspace(0, count, min(BLOCKS, count // BLOCK_ROWS) + 1).astype(int)
        edges = np.union1d(edges, near_the_end[near_the_end > edges[-2] + BLOCK_ROWS])
        if kinematics.readout is not None:  # it hides a step from all but the rows next to it
            row = np.clip(self._offset_gains().argmax() + 1, BLOCK_ROWS, count - BLOCK_ROWS)
            edges = np.union1d(edges[np.abs(edges - row) >= BLOCK_ROWS], row)
        self.sum_again(edges, self.errors)

    def _offset_gains(self) -> Array:
        """(N - 1,): the log-likelihood that a readout gains by a constant offset of the rows up to each."""
        scores = np.cumsum(self.errors @ whitener_of(self.errors, self._kinematics.size).T, axis=0)
        information = np.arange(1, len(scores) + 1) - (np.cumsum(self._readout, axis=0) ** 2).sum(axis=1)
        return ((scores**2).sum(axis=1) / np.maximum(2 * information, 1e-9))[:-1]

    def sum_again(self, edges: Array, noise: Array) -> None:
        """Sum over the blocks between `edges`, in units of errors like `noise` (N, outputs)."""
        kinematics, blocks = self._kinematics, [slice(*ends) for ends in pairwise(edges)]
        self.edges, self.whitener = edges, whitener_of(noise, kinematics.size)
        causes, errors = self.whitener @ self.causes, self.errors @ self.whitener.T
        self._own = np.array([np.tensordot(causes[rows], causes[rows], ((0, 1), (0, 1))) for rows in blocks])
        # `_free` holds the other parameters likewise, as far as the readout cannot stand in for them.
        whole, left = (
            (self.whitener @ each).reshape(errors.size, -1) for each in (self._sensitivities, self._beyond_readout)
        )
        terms = [LARGEST_TERM**-2] * (whole.shape[1] - kinematics.chain.parameters)
        root = posterior_root(whole.T @ left, np.r_[chain_precisions(kinematics), terms])
        free = self._free = (left @ root.T).reshape(*errors.shape, -1)
        by_chain = np.array([np.tensordot(causes[rows], free[rows], ((0, 1), (0, 1))) for rows in blocks])
        by_readout = [np.tensordot(causes[rows], self._readout[rows], (0, 0)).transpose(1, 0, 2) for rows in blocks]
        self._shared = np.concatenate([by_chain, np.reshape(by_readout, (*by_chain.shape[:2], -1))], axis=2)
        self._refitted = root @ (errors.ravel() @ whole)
        self._scores = np.array([np.tensordot(errors[rows], causes[rows], 2) for rows in blocks])
        self._scores -= by_chain @ self._refitted
        self._total = ((errors - free @ self._refitted) ** 2).sum()
        # A parameter that the samples determine takes one degree of freedom from the errors.
        self.freedom = errors.size - (free**2).sum() - (self._readout**2).sum() * errors.shape[1]

    @property
    def times(self) -> Array:
        """(B,): the middle of each block, from 0 at the first row to 1 at the last."""
        return (self.edges[:-1] + self.edges[1:] - 1) / 2 / (self.edges[-1] - 1)

    def best_of(self, shapes: Array, beside: Variation | None = None) -> int:
        """Which of `shapes` (M, B) explains most, alone or together with those `beside` it."""
        chosen, group = (shapes[:0], ALL_CAUSES) if beside is None else (beside.shapes, beside.group)
        trials = np.concatenate([np.broadcast_to(chosen, (len(shapes), *chosen.shape)), shapes[:, None]], axis=1)
        information, scores, _ = self._normal_equations(trials, group)
        ridge = (1 + 1e-6 * np.einsum("nii->n", information) / scores.shape[1])[:, None, None] * np.eye(scores.shape[1])
        return int((scores * np.linalg.solve(information + ridge, scores[..., None])[..., 0]).sum(axis=1).argmax())

    def fit(self, shapes: Array, groups: tuple[slice, ...] = GROUPS, widths: Array = PRIOR_WIDTHS) -> Variation:
        """`shapes` (S, B) with that one of the `groups` of causes, and of the prior's `widths`, that make the errors
        most probable."""
        return max((self._fit(shapes, group, widths) for group in groups), key=lambda found: found.evidence)

    def left_over(self, found: Variation) -> Array:
        """The errors (N, outputs) that remain after `found`, in metres and radians."""
        amounts = np.repeat(found.shapes.T @ found.amounts, np.diff(self.edges), axis=0)
        by_chain, by_readout = np.split(found.absorbed, [len(self._refitted)])
        given_back = self._free @ (by_chain - self._refitted)
        given_back += self._readout @ by_readout.reshape(len(self.whitener), -1).T
        return self.errors - (self.causes @ amounts[..., None])[..., 0] + given_back @ np.linalg.inv(self.whitener).T

    def dispersion(self, found: Variation) -> float:
        """By how much the errors that `found` leaves overstate its evidence, because a block's rows share them."""
        shared = shared_with_the_next(self.left_over(found).reshape(len(self.errors), -1, 3)).max()
        return float(1 + shared * len(self.errors) / min(BLOCKS, len(self._own)))

    def _normal_equations(self, shapes: Array, group: slice) -> tuple[Array, Array, Array]:
        """For `shapes` (..., S, B): the information (..., SK, SK), the score (..., SK), and what the model takes up."""
        own, leading = self._own[:, group, group], shapes.shape[:-2]
        size = shapes.shape[-2] * own.shape[1]
        shared = np.tensordot(shapes, self._shared[:, group], 1).reshape(*leading, size, -1)
        information = np.tensordot(shapes[..., None, :] * shapes[..., None, :, :], own, 1).swapaxes(-3, -2)
        information = information.reshape(*leading, size, size) - shared @ shared.swapaxes(-1, -2)
        return information, (shapes @ self._scores[:, group]).reshape(*leading, size), shared

    def _fit(self, shapes: Array, group: slice, widths: Array) -> Variation:
        information, score, shared = self._normal_equations(shapes, group)
        values, vectors = scipy.linalg.eigh(information)
        along, count = score @ vectors, max(self.freedom, 1.0)
        variances = 1 / (np.maximum(values, 0) + widths[:, None] ** -2)
        shares = np.maximum(1 - variances @ along**2 / self._total, 1e-6)
        evidences = np.log(variances / widths[:, None] ** 2).sum(axis=1) / 2 - count / 2 * np.log(shares)
        width = evidences.argmax()
        flat, left = vectors @ (variances[width] * along), shares[width] * self._total / count
        amounts, absorbed = np.zeros((len(shapes), self._scores.shape[1])), flat @ shared
        amounts[:, group] = flat.reshape(len(shapes), -1)
        bias_variance = left * variances[width] @ ((vectors.T @ shared) ** 2).sum(axis=1) / self.errors.size
        bias = np.sqrt(absorbed @ absorbed / self.errors.size)
        return Variation(shapes, group, amounts, absorbed, evidences[width], np.sqrt(left), bias, bias_variance)
