"""How runs may differ from their branch's mean path: the samples that its memories learn."""

import numpy as np

from epigrad_ros.checks import Array

RUNS_PER_COLUMN = 96  # before mirroring; with fewer, the columns of the variants are correlated by chance
MOST_RUNS = 512  # unless more were shown
VARIANTS_WORTH = 5.0  # demonstrations for each column: with fewer than that, the variants outweigh the runs shown
FASTEST_SWELL = 2.0 * np.pi  # radians over the whole motion
LIVELIER = 4.0  # a variant this much rougher than its source in any column does not swell, and is only scaled
PATH_SHARE = 0.01  # of the mean path's roughness: as much is not noticed beside it
VELOCITY_WINDOW = 0.02  # of the motion: averages the noise out of the path's direction
LEAD_WINDOW = 0.08  # a run that is ahead stays so for about this long


def deviations_of(runs: Array) -> Array:
    """Each run less their mean, enlarged by what that mean has absorbed. One run alone has none."""
    if len(runs) == 1:
        return runs[:0]
    return (runs - runs.mean(axis=0)) * np.sqrt(len(runs) / (len(runs) - 1))


def ensemble_of(path: Array, own: Array, everyone: Array, rng: np.random.Generator) -> Array:
    """A branch's `own` deviations (n, knots, d) from its `path`, with variants of them, each also mirrored.

    A few runs span only a few directions, and a memory of them alone would replay them. A variant is a deviation whose
    parts swell and fade slowly, each at its own pace, which keeps its size and its smoothness. The parts are its lead
    along the path and each column of the rest. A branch shown once or twice draws on the deviations of `everyone`.
    """
    knots, columns = path.shape
    if len(everyone) == 0:
        return np.zeros((2, knots, columns))
    freedom, size = max(len(own) - 1, 0), max(min(RUNS_PER_COLUMN * columns, MOST_RUNS), len(own))
    share = VARIANTS_WORTH * columns / (VARIANTS_WORTH * columns + freedom)
    pairs = int(np.ceil(share * size / 2))
    borrowed = round(pairs / (1 + freedom**2))
    sources = np.vstack([_cycled(everyone, borrowed, rng), _cycled(own, pairs - borrowed, rng)])
    ahead = _along(path, sources) if columns > 1 else np.zeros_like(sources)
    rates, starts = (rng.uniform(0, most, (pairs, 1, columns + 1)) for most in (FASTEST_SWELL, 2 * np.pi))
    swells = np.sqrt(2) * np.exp(1j * (starts + rates * np.linspace(0, 1, knots)[:, None]))
    variants = ahead * swells[..., :1] + (sources - ahead) * swells[..., 1:]
    lively = (_roughness(variants) > 2 * LIVELIER * (_roughness(sources) + PATH_SHARE * _roughness(path))).any(axis=1)
    variants[lively] = sources[lively] * swells[lively, :1, 1:]
    copies = max(round((1 - share) * size / max(len(own), 1)), 1)
    runs = np.vstack([*[own] * copies, variants.real, variants.imag])
    return np.vstack([runs, -runs])


def _roughness(runs: Array) -> Array:
    """The sum of squared accelerations in each column."""
    return np.sum(np.abs(np.diff(runs, 2, axis=-2)) ** 2, axis=-2)


def _along(path: Array, deviations: Array) -> Array:
    """The part of `deviations` that is a slowly changing lead or lag along `path`. None where all runs meet."""
    from scipy.ndimage import gaussian_filter1d as blur

    velocities = blur(np.gradient(path, axis=0), max(VELOCITY_WINDOW * len(path), 1), axis=0, mode="nearest")
    squares = blur(np.sum(velocities**2, axis=1), LEAD_WINDOW * len(path))
    leads = blur(np.sum(deviations * velocities, axis=2), LEAD_WINDOW * len(path), axis=1)
    ahead = (leads / np.maximum(squares + 0.01 * squares.max(), 1e-300))[..., None] * velocities
    whole, part = (np.sum(each**2, axis=(0, 2)) for each in (deviations, ahead))
    return ahead * ((whole**2 / (whole**2 + part**2 / 4 + 1e-300)) ** 0.25)[:, None]


def _cycled(runs: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` of `runs`, each about equally often."""
    return runs[np.resize(rng.permutation(len(runs)), count)]
