"""How runs may differ from their branch's mean path: the samples that its memories learn."""

import numpy as np

from epigrad_ros.checks import Array

ENSEMBLE = 96  # runs at least, before mirroring
VARIANTS_WORTH = 2.0  # demonstrations for each column: with fewer than that, the variants outweigh the runs shown
FASTEST_SWELL = 1.5 * np.pi  # radians over the whole motion; faster would make rollouts livelier than the runs shown


def deviations_of(runs: Array) -> Array:
    """Each run less their mean, enlarged by what that mean has absorbed. One run alone has none."""
    if len(runs) == 1:
        return runs[:0]
    return (runs - runs.mean(axis=0)) * np.sqrt(len(runs) / (len(runs) - 1))


def ensemble_of(own: Array, everyone: Array, rng: np.random.Generator) -> Array:
    """A branch's `own` deviations (n, knots, d) with variants of them, each also mirrored.

    A few runs span only a few directions, and a memory of them alone would replay them. A variant is a deviation that
    swells and fades slowly, in all columns together or in each apart, which keeps its size and its smoothness. A branch
    shown once or twice draws on the deviations of `everyone`.
    """
    _, knots, columns = own.shape
    if len(everyone) == 0:
        return np.zeros((2, knots, columns))
    freedom, size = max(len(own) - 1, 0), max(ENSEMBLE, 8 * columns, len(own))
    share = VARIANTS_WORTH * columns / (VARIANTS_WORTH * columns + freedom)
    pairs = int(np.ceil(share * size / 2))
    borrowed = round(pairs / (1 + freedom**2))
    sources = np.vstack([_cycled(everyone, borrowed, rng), _cycled(own, pairs - borrowed, rng)])
    rates, starts = rng.uniform(0, FASTEST_SWELL, (pairs, 1, columns)), rng.uniform(0, 2 * np.pi, (pairs, 1, columns))
    angles = starts + rates * np.linspace(0, 1, knots)[:, None]
    together = rng.random(pairs) < 0.5
    angles[together] = angles[together, :, :1]
    copies = max(round((1 - share) * size / max(len(own), 1)), 1)
    runs = np.vstack([*[own] * copies, *(np.sqrt(2) * sources * wave(angles) for wave in (np.cos, np.sin))])
    return np.vstack([runs, -runs])


def _cycled(runs: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` of `runs`, each about equally often."""
    return runs[np.resize(rng.permutation(len(runs)), count)]
