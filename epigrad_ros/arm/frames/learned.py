"""The two frames that a learned chain offers: one on its first axis, and one on its last."""

import numpy as np

from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.frames.frame import Frame
from epigrad_ros.arm.kinematics.chain import Chain, moved
from epigrad_ros.checks import Array

BASE, WRIST = "learned_base", "learned_wrist"
MEASURED = "measured"  # names both the sensor's frame and the measured pose
ACROSS = 0.2  # the sine of the angle from which two axes are not parallel
APART = 0.02  # share of the arm's length from which a point lies clearly to one side
MISFIT = 0.25  # held-out errors by which the axes may be off, where joint errors or a readout share their work
NUDGE = 1e-3  # standard deviations by which each parameter is moved, to see what the frame does


def learned_frame(model: Model, name: str) -> Frame:
    """`BASE` in the sensor's frame, or `WRIST` in the measured pose, for a model that has a chain.

    The variances come from the posterior of the chain's parameters, and from the rivals.
    """
    chain, root = model.kinematics.chain, model.kinematics.root
    assert root is not None
    pose = _pose(chain, name)

    def squared_gap(other: Chain) -> Array:
        squares = (_pose(other, name) - pose) ** 2
        return np.array([squares[:3, 3].sum(), squares[:3, :3].sum() / 2])

    steps = NUDGE * root[:, : chain.parameters]
    spread = sum(squared_gap(chain.with_table(moved(chain.table, step))) for step in steps) / NUDGE**2
    others = [*(model.rivals.others if model.rivals else ()), *[model.rigid] * (model.kinematics.readout is not None)]
    shift, turn = (spread + np.max([np.zeros(2), *map(squared_gap, others)], axis=0)) / 3
    misfit = (MISFIT * model.error) ** 2 / 3 * model.kinematics.flexible + model.change_variance
    return Frame.of(pose, (float(shift + misfit), float(turn)))


def _pose(chain: Chain, name: str) -> Array:
    """(4, 4), with every joint at zero. Only the lines of the axes count, because a fit leaves the rest arbitrary."""
    frames = chain.frames
    gains = np.take_along_axis(chain.drive, np.abs(chain.drive).argmax(axis=1)[:, None], axis=1)
    directions, points, measured = frames[:-1, :3, 2] * np.sign(gains), frames[:-1, :3, 3], frames[-1, :3, 3]
    clear = APART * np.linalg.norm(np.diff(frames[:, :3, 3], axis=0), axis=1).sum()
    order = slice(None, None, 1 if name == BASE else -1)
    directions, points, turns = directions[order], points[order], chain.turns[order] > 0
    z, origin = directions[0], points[0] if turns[0] else measured
    is_across = np.linalg.norm(np.cross(directions, z), axis=1) > ACROSS
    if (is_across & turns).any():
        other = (is_across & turns).argmax()
        lines = np.column_stack([z, -directions[other]])
        origin = origin + z * np.linalg.lstsq(lines, points[other] - origin, rcond=None)[0][0]
    else:
        origin = origin + z * (z @ (measured - origin))
    if name == WRIST and z @ (measured - origin) < -clear:
        z = -z
    if is_across.any():
        y = directions[is_across.argmax()]
    else:
        sideways = np.cross(z, np.vstack([points[turns], measured]) - origin)
        y = next((each for each in sideways if np.linalg.norm(each) > clear), frames[:-1][order][0, :3, 1])
    x = np.cross(y, z) / np.linalg.norm(np.cross(y, z))
    pose = np.vstack([np.column_stack([x, np.cross(z, x), z, origin]), np.eye(4)[3]])
    return pose if name == BASE else np.linalg.solve(frames[-1], pose)
