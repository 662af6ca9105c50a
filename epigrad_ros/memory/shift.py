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
SMOOTHINGS = (1e-6, 1e-3)  # one sees shifts the size of the noise; one, with fewer directions, needs fewer rows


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
    gram, centred = features.T @ features, features - features.mean(axis=0)
    fine, broad = (root_of(gram, len(features) * smoothing).T for smoothing in SMOOTHINGS)
    members = np.tile(np.arange(len(features)) < len(batch), (SHUFFLES + 1, 1)).astype(float)
    rng.permuted(members[1:], axis=1, out=members[1:])
    sums = members @ centred
    statistics = [
        members @ ((features @ fine) ** 2).sum(axis=1),
        *(((sums @ r) ** 2).sum(axis=1) for r in (fine, broad)),
    ]
    p_value = min(1.0, len(statistics) * min(float(np.mean(s >= s[0] * (1 - 1e-9))) for s in statistics))
    return Shift(p_value <= LEVEL, p_value, float(1 - landscape.familiar(batch, landscape.values(batch)).mean()))
