"""How far the arm may be from where the best explanation of a change puts it, if the cause was another one.

Seen from one place, a bent link, a load or two slipped joints all look like a simpler cause. Each such family is a
linear model of the new samples. Those that the samples have not ruled out count with their whole disagreement.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from epigrad_ros.arm.calibration.causes import twists
from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.kinematics.transforms import ORIGIN, Z
from epigrad_ros.checks import Array
from epigrad_ros.memory.precision import root_of
from epigrad_ros.memory.projection import draw_weights, features_of

# Log-odds granted to a family that replaces the best cause, and to one that adds to it.
REPLACING, ADDING = 3.0, -1.5
FEATURES, SCALE = 32, 2.5  # of the family in which the size of the change varies smoothly over the joints
WIDTHS = (0.3, 1.0, 3.0)  # of a family's prior, in sizes of the change


def rival_variance(model: Model, joints: Array, errors: Array, effects: Array, whiteners: Array, cost: float) -> float:
    """The variance (m² on each axis) at old configurations that other causes leave.

    `joints` (N + M, n) are those of N new samples and then of M old ones. `errors` (N, outputs) are the new samples'
    under the old `model`, and `whiteners` (N, outputs, outputs) make their noise a unit one. `effects` (N + M, outputs)
    are what the best cause does. `cost` is the Occam factor that it pays for its parameters, as a negative logarithm.
    """
    count, outputs = errors.shape
    size = np.sqrt(
        (effects[:count, :3] ** 2).mean() + (effects[:count, 3:] ** 2).sum() / count / 3 * model.kinematics.size**2
    )
    targets, left = ((whiteners @ each[..., None]).ravel() for each in (errors, errors - effects[:count]))
    best, variance = -left @ left / 2 - cost, 0.0
    for motions, added in _families(model, joints, count, np.pad(effects, ((0, 0), (0, 6 - outputs)))):
        lengths = np.r_[[1.0] * 3, [model.kinematics.size] * 3][:outputs, None]
        usual = np.sqrt(((motions[count:, :outputs] * lengths) ** 2).sum(axis=(1, 2)).mean() / 3) + 1e-12
        rows, old = (whiteners @ motions[:count, :outputs]).reshape(count * outputs, -1), motions[count:, :3]
        data, normal = left if added else targets, rows.T @ rows
        for width in np.multiply(WIDTHS, size / usual):
            root = root_of(normal, width**-2 + 1e-12 * np.trace(normal))
            seen = root @ (data @ rows)
            evidence = (seen @ seen - data @ data) / 2 + np.log(np.diagonal(root) / width).sum() - added * cost
            gaps = old @ (root.T @ seen) - (0 if added else effects[count:, :3])
            spread = (gaps**2).mean() + ((old @ root.T) ** 2).sum(axis=2).mean()
            variance = max(variance, np.exp(min(evidence - best + (ADDING if added else REPLACING), 0)) * spread)
    return float(variance)


def _families(model: Model, joints: Array, count: int, effects: Array) -> Iterator[tuple[Array, bool]]:
    """The motions (N, 6, k) of each family's parameters, and whether they add to the best cause or replace it.

    The first `count` of the `joints` are the new samples'.
    """
    kinematics, space = model.kinematics, model.kinematics.space
    readings = space.wrapped(joints)
    (poses, jacobians), frames = kinematics.jacobians(joints), kinematics.chain.frames_at(readings)
    scale = np.repeat([kinematics.size, 1.0], 3)
    for link in range(1, len(kinematics.chain)):  # bent
        yield twists(frames[:, link], poses[:, ORIGIN:]) * scale, False
    slips = jacobians * model.record[0].unit[kinematics.active]
    offsets = ((readings - space.middle) / (space.span + 1e-12))[:, kinematics.active]
    loads = [slips * (up @ slips[:, :3])[:, None] for up in (frames[0, 0, Z:ORIGIN], np.array([0.0, 0, 1]))]
    for motions in (slips, slips * offsets[:, None], *loads):  # slipped, geared anew, or yielding to a load
        yield motions, False
        for pair in combinations(range(motions.shape[2]), 2 if motions is slips else 1):
            yield motions[:, :, pair], False
    inputs = offsets.shape[1]
    weights = draw_weights(FEATURES, np.zeros(inputs), np.full(inputs, 0.3), SCALE / np.sqrt(inputs), 1.0, 0)
    features = features_of(weights, np.ascontiguousarray(offsets)) - 0.5
    yield effects[:, :, None] * features[:, None], True
    # A change that is largest just where it was seen does not vary there. Only going further rules that out.
    distances = ((offsets - offsets[:count].mean(axis=0)) ** 2).sum(axis=1)
    yield effects[:, :, None] * (distances - distances[:count].mean())[:, None, None], True
