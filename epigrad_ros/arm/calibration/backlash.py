"""Learn how far each axis lags behind its reading, from the side on which it arrived at each sample."""

import numpy as np

from epigrad_ros.arm.calibration.refinement import whitener_of
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.transforms import ORIGIN, Z
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array

ROWS = 4_000
EVIDENCE = 4.0  # standard deviations from zero at which an axis is taken to have backlash


def backlash_of(kinematics: Kinematics, samples: Samples) -> Array:
    """(m,): by how much each axis is beyond its reading after a move upwards (rad or m).

    Joint errors are fitted together with it. A model without them leaves it in its errors at `samples`.
    """
    chain = kinematics.chain
    if kinematics.joint_errors is not None:
        return kinematics.joint_errors.backlash
    if kinematics.non_rigid:
        return np.zeros(len(chain))
    samples = samples[-ROWS:]
    joints, errors = kinematics.space.wrapped(samples.joints), kinematics.errors(samples)
    frames = chain.frames_at(joints)
    spins = frames[:, :-1, Z:ORIGIN] * chain.turns[:, None]
    velocities = np.cross(spins, frames[:, -1:, ORIGIN:] - frames[:, :-1, ORIGIN:])
    motions = np.dstack([velocities + frames[:, :-1, Z:ORIGIN] * chain.slides[:, None], spins])[..., : samples.outputs]
    sides, whitener = (
        np.sign(chain.values(np.diff(joints, axis=0, prepend=joints[:1]))),
        whitener_of(errors, kinematics.size),
    )
    design = (whitener @ (motions * sides[..., None]).transpose(0, 2, 1)).reshape(errors.size, -1)
    covariance = np.linalg.inv(design.T @ design + np.eye(len(chain)))
    amounts = covariance @ (design.T @ (errors @ whitener.T).ravel())
    return amounts * (np.abs(amounts) > EVIDENCE * np.sqrt(np.diagonal(covariance)))
