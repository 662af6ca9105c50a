"""Whether a batch has shifted from the stored samples."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.memory.contents import draw
from epigrad_ros.memory.landscape import Landscape
from epigrad_ros.memory.precision import root_of
from epigrad_ros.memory.projection import features_of

ROWS = 1024  # compared from each side
SHUFFLES = 1999
LEVEL = 0.01  # the share of unshifted batches that are called shifted
BROAD = 1e-3  # a smoothing that leaves only the broad shape of the samples


@dataclass(frozen=True)
class Shift:
    """`p_value` is the chance of so large a difference without a shift; `unfamiliar` is a share of the batch."""

    shifted: bool
    p_value: float
    unfamiliar: float


def shift_of(landscape: Landscape, batch: Array) -> Shift:
    """A permutation test in a memory of both sets, so that it holds its level for any samples.

    The batch's mean `U` shows rows in new places. Its mean features show the old places in new proportions.
    """
    rng = np.random.default_rng(landscape.contents.settings.seed)
    batch, stored = draw(batch, ROWS, rng), landscape.rows[:ROWS]
    features = features_of(landscape.weights, np.vstack([batch, stored]))
    gram, smoothing = features.T @ features, landscape.contents.smoothing
    fine, broad = (features @ root_of(gram, len(features) * max(smoothing, least)).T for least in (1e-10, BROAD))
    members = np.tile(np.arange(len(features)) < len(batch), (SHUFFLES + 1, 1))
    members[1:] = rng.permuted(members[1:], axis=1)
    sums = members.astype(float) @ np.column_stack([(fine**2).sum(axis=1), broad - broad.mean(axis=0)])
    statistics = (sums[:, 0], (sums[:, 1:] ** 2).sum(axis=1))
    p_value = min(1.0, len(statistics) * min(float(np.mean(s >= s[0] * (1 - 1e-9))) for s in statistics))
    return Shift(p_value <= LEVEL, p_value, float(1 - landscape.familiar(batch, landscape.values(batch)).mean()))
