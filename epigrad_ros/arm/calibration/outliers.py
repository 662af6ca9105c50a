"""Tell wrong measurements from rows that the model has wrong.

A sensor's faults come at any pose, and have nothing to do with the arm's joints. Gross errors that gather in one part
of the joint space, or that all lie along one joint's motion, are the arm's own: they stay, and widen the intervals.
"""

import numpy as np

from epigrad_ros.arm.calibration.neighbours import nearest_rows, step_shares
from epigrad_ros.arm.calibration.refinement import lengths
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.thinning import arrivals
from epigrad_ros.checks import Array

GROSS = 5.0  # an error of this many medians is gross: 7.7 standard deviations of Gaussian noise
HARMLESS = 2e-4  # but none below this, in radians or as a share of the workspace
FEWEST = 3  # gross rows that can show a pattern
NEIGHBOURS = 6  # rows, a row itself among them
CLUSTERED = 5.0  # standard deviations by which gross rows must have more gross neighbours than by chance
MOST_PLAY = 0.1  # rad
ALONG = 0.15  # share of an error that may be left after a joint has taken it up, beside the noise
ALIKE = 0.4  # share by which the offsets of one joint's play may differ
SLIGHT = 0.02  # share of the workspace; a sensor that locks onto something else misses by more
SAME_SIZE = 1.5  # times the largest error that is the arm's own, up to which others are taken to be so too
MOST_ROWS = 5_000  # among which neighbours are looked for


def gross_rows(errors: Array, size: float, parameters: int) -> Array:
    """Which rows of `errors` (N, outputs) are gross, in a workspace of this `size` (m).

    Where rows are few, a fit meets most of them too well and so the rest too badly. The limit therefore widens with
    the share of the positions that its `parameters` can absorb.
    """
    sizes, absorbed = lengths(errors), min(parameters / (2 * len(errors)), 0.9)
    limits = GROSS * np.median(sizes, axis=0) / (1 - absorbed)
    return ~(sizes <= np.maximum(limits, HARMLESS * np.array([size, 1.0])[: len(limits)])).all(axis=1)


def misfit_rows(kinematics: Kinematics, samples: Samples, errors: Array, gross: Array) -> Array:
    """Which of the `gross` rows (N,) are no fault of the sensor."""
    if np.count_nonzero(gross) < FEWEST:
        return np.zeros_like(gross)
    runs = np.where(gross, np.cumsum(gross & ~np.r_[False, gross[:-1]]), 0)
    clustered = _clustered(samples.joints, gross)
    play = _play(kinematics, samples, errors, gross)
    if len(np.unique(runs[play])) < 2 and not clustered[play].any():  # once only, and anywhere: that was an event
        play[:] = False
    sizes = (lengths(errors) / np.array([kinematics.size, 1.0])[: samples.outputs // 3]).max(axis=1)
    misfit = play | (clustered & ((sizes < SLIGHT) | ~_glitches(samples, errors, runs)))
    return gross & (sizes <= SAME_SIZE * sizes[misfit].max(initial=0))


def _clustered(joints: Array, gross: Array) -> Array:
    """The gross rows whose neighbours are mostly gross, if there are more of those than chance gives."""
    rows, clustered = arrivals(joints), np.zeros_like(gross)  # the repeats of a pose are no company for each other
    rows = rows[:: 1 + len(rows) // MOST_ROWS]
    some = gross[rows]
    company = some[nearest_rows(joints[rows], NEIGHBOURS)[:, 1:]].sum(axis=1) * some
    expected = (NEIGHBOURS - 1) * some.sum() * some.mean()
    if company.sum() > expected + CLUSTERED * np.sqrt(2 * expected + 1):
        clustered[rows] = company >= max(2, 1.5 * (NEIGHBOURS - 1) * some.mean())
    return clustered


def _play(kinematics: Kinematics, samples: Samples, errors: Array, gross: Array) -> Array:
    """The gross rows that one joint explains by being off by about the same small angle each time."""
    noise = np.repeat(np.median(lengths(errors), axis=0), 3) + 1e-12
    motions = kinematics.jacobians(samples.joints[gross])[1][:, : samples.outputs] / noise[:, None]
    misses = errors[gross] / noise
    offsets = np.einsum("noj,no->nj", motions, misses) / ((motions**2).sum(axis=1) + 1e-300)
    left = np.linalg.norm(misses[:, :, None] - motions * offsets[:, None], axis=1)
    explained = left < np.hypot(ALONG * np.linalg.norm(misses, axis=1, keepdims=True), 2.5)
    explained &= np.abs(offsets) < MOST_PLAY * kinematics.record[0].unit[kinematics.active]
    play = np.zeros_like(gross)
    for sizes, fitting in zip(np.abs(offsets.T), explained.T, strict=True):
        if fitting.any():
            alike = fitting & (np.abs(sizes / np.median(sizes[fitting]) - 1) < ALIKE)
            if alike.sum() >= FEWEST + 0.1 * (len(alike) - alike.sum()):
                play[gross] |= alike
    return play


def _glitches(samples: Samples, errors: Array, runs: Array) -> Array:
    """The rows of each run whose error came at a stroke while the joints hardly moved, as the arm's own cannot."""
    steps = step_shares(samples.joints)
    jumps, sizes = lengths(np.diff(errors, axis=0)), lengths(errors)
    sudden = (steps < 0.1) & (jumps > 0.75 * np.maximum(sizes[1:], sizes[:-1])).any(axis=1) & (runs[1:] != runs[:-1])
    sudden &= (jumps > 2 * GROSS * np.median(sizes, axis=0)).any(axis=1)
    return np.isin(runs, np.maximum(runs[1:], runs[:-1])[sudden]) & (runs > 0)
