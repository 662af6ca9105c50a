"""Unlearning (section 3.6.2): subtracting samples from the matrix, without ever leaving it indefinite."""

from dataclasses import replace

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.memory.contents import KEPT, Contents, Digest, draw
from epigrad_ros.memory.landscape import Landscape
from epigrad_ros.memory.precision import gram_of, root_of
from epigrad_ros.memory.projection import features_of

RATE = 0.5  # η⁻ of Algorithm A3
DECAY = 3.0  # its ρ
ROUNDS = 40
CEILING = 4.0


def subtracted(landscape: Landscape, samples: Array, rate: float) -> Contents:
    """Equation 30."""
    gram = landscape.contents.gram - rate * gram_of(landscape.weights, samples)
    return _after(landscape, _without_negatives(gram))


def worn_away(landscape: Landscape, samples: Array) -> Contents:
    contents = landscape.contents
    features = features_of(landscape.weights, draw(samples, KEPT, np.random.default_rng(0)))
    gram, prior, ceiling = contents.gram, contents.prior, CEILING * landscape.edge
    for _ in range(ROUNDS):
        root = root_of(gram, prior)
        whitened = features @ root.T
        values = (whitened**2).sum(axis=1) / ceiling
        features, whitened, values = features[values < 1], whitened[values < 1], values[values < 1]
        if not len(features):
            break
        weights = np.exp(-DECAY * values) ** 2
        shares, directions = np.linalg.eigh((whitened.T * weights) @ whitened)
        shares = RATE * shares / shares[-1]
        directions = np.linalg.solve(root, directions)
        gram = _without_negatives(gram - (directions * shares) @ directions.T)
    return _after(landscape, gram)


def _without_negatives(gram: Array) -> Array:
    values, vectors = np.linalg.eigh(gram)
    halves = vectors * np.sqrt(np.maximum(values, 0))
    return halves @ halves.T


def _after(before: Landscape, gram: Array) -> Contents:
    contents = replace(before.contents, gram=gram, whole=False)
    digest = contents.digest
    rows = before.tuning.whiten(digest.rows)
    rise = Landscape(contents).values(rows) / before.values(rows)
    kept = rise < 3
    if not kept.any():
        return contents
    return replace(contents, digest=Digest(digest.rows[kept], digest.count * int(kept.sum()) // len(kept), digest.box))
