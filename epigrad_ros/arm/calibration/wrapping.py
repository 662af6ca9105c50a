"""Find encoders whose readings jump by a whole turn somewhere between the joint's end stops."""

import numpy as np

from epigrad_ros.arm.kinematics.joint_space import SMOOTH_STEP
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.checks import Array

FEWEST_READINGS = 8  # different ones; among fewer, a gap says nothing
CHANCE = 1e-4  # that evenly drawn readings leave a gap as wide as one that is taken for the end stops
STANDS_OUT = 2.0  # times the next widest gap, so that the steps of a grid are not
BEYOND_LIMITS = 0.1  # rad that a reading may lie outside the limits given
STRAYS = 0.01  # share of the readings that may be wrong


def unwrapped(joints: Array, limits: Array | None) -> tuple[Array, Array]:
    """`joints` (N, n) with whole turns added so that each joint's travel is in one piece, and which (n,) wrap."""
    joints, wraps = joints.copy(), np.zeros(joints.shape[1], bool)
    for joint, readings in enumerate(joints.T):
        middle = _middle_of_travel(readings, None if limits is None else limits[joint])
        if middle is not None:
            readings -= TURN * np.rint((readings - middle) / TURN)
            wraps[joint] = True
    return joints, wraps


def _middle_of_travel(readings: Array, limits: Array | None) -> float | None:
    """`None` unless the readings wrap."""
    if not np.pi < np.ptp(readings) <= TURN + 1e-3 or (limits is not None and not np.isfinite(limits).all()):
        return None
    steps = np.abs(np.diff(readings))
    jumps = np.quantile(steps, 0.8) < SMOOTH_STEP and (steps > TURN - SMOOTH_STEP).any()
    if limits is not None:
        offsets, half = readings - limits.mean(), np.ptp(limits) / 2 + BEYOND_LIMITS
        outside, still_outside = (np.mean(np.abs(each) > half) for each in (offsets, (offsets + np.pi) % TURN - np.pi))
        if half < np.pi and outside > still_outside <= STRAYS:
            return float(limits.mean())
        if not jumps:  # the limits given are believed, unless the joint is seen to pass through them
            return None
    ordered = np.unique(readings.round(3))
    gaps = np.diff(ordered, append=ordered[0] + TURN)
    if len(ordered) < FEWEST_READINGS or (widest := gaps.argmax()) == len(gaps) - 1:
        return None
    by_chance = len(gaps) * (1 - gaps[widest] / TURN) ** (len(gaps) - 1) > CHANCE
    if gaps[widest] < STANDS_OUT * np.sort(gaps)[-2] or by_chance or gaps[widest] < SMOOTH_STEP / 2:
        return None
    opposite = ordered[widest] + gaps[widest] / 2 + np.pi
    return float(opposite if opposite <= ordered[-1] else opposite - TURN)
