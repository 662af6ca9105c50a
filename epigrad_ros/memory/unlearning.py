"""Unlearning (section 3.6.2): taking samples out of the matrix, without ever leaving it indefinite."""

from dataclasses import replace

import numpy as np
import scipy.linalg

from epigrad_ros.checks import Array
from epigrad_ros.memory.classifier import RatioClassifier
from epigrad_ros.memory.contents import KEPT, Contents, draw
from epigrad_ros.memory.feature_memory import FeatureMemory
from epigrad_ros.memory.landscape import Landscape
from epigrad_ros.memory.precision import gram_of, root_of
from epigrad_ros.memory.projection import features_of

RATES = (0.5, 2.0, 8.0, 32.0, 128.0)  # η⁻ of Algorithm A3: the paper's, then more while the samples stay familiar
DECAY = 3.0  # its ρ
ROUNDS = 20
STRAYS = 0.1  # this share of the samples may stay familiar: noise carries some far into what is to be kept
LEAST_SMOOTHING = 1e-5  # so that exact samples cover the gaps between them
CEILING = 2.0  # its `U = 1`, at which a sample is done, in units of the edge of the familiar
COVERED = 0.25  # at the rim of the samples, their density ratio has fallen to about this share of its usual value
NOTED = 256  # rows of one call that are kept in mind
GONE = 3.0  # a kept row whose `U` rises by this factor has been unlearned with the samples


def subtracted(landscape: Landscape, samples: Array, rate: float) -> Contents:
    """Equation 30. What it would take away beyond what was stored is left out."""
    gram = landscape.contents.gram - rate * gram_of(landscape.weights, samples)
    return _with_gram(landscape, _without_negatives(gram))


def worn_away(landscape: Landscape, samples: Array) -> Contents:
    """Take out the stored rows that `samples` cover, then run Algorithm A3 on the samples that are still familiar.

    A3 alone leaves hollows in the unlearned place, where descents end.
    """
    samples = draw(samples, KEPT, np.random.default_rng(0))
    landscape = Landscape(_without(landscape, _covered(landscape, samples)))
    for rate in RATES:
        if landscape.familiar(samples, landscape.values(samples)).mean() <= STRAYS:
            break
        landscape = Landscape(_with_gram(landscape, _algorithm_a3(landscape, samples, rate)))
    return landscape.contents


def noted(contents: Contents, samples: Array) -> Contents:
    """`contents`, keeping in mind those of the `samples` (N, d), in their own units, that are now unfamiliar."""
    landscape, some = Landscape(contents), draw(samples, NOTED, np.random.default_rng(0))
    rows = contents.tuning.whiten(some)
    return contents.noting(contents.unlearned, some[~landscape.familiar(rows, landscape.values(rows))])


def without_unlearned(contents: Contents) -> Landscape:
    """The landscape of `contents`, with all worn away again that later samples elsewhere have made familiar."""
    landscape = Landscape(contents)
    if contents.unlearned is None:
        return landscape
    rows = contents.tuning.whiten(contents.unlearned)
    for _ in range(ROUNDS):
        if not (back := landscape.familiar(rows, landscape.values(rows))).any():
            break
        landscape = Landscape(worn_away(landscape, rows[back]))
    return landscape


def _algorithm_a3(landscape: Landscape, samples: Array, rate: float) -> Array:
    gram, prior, ceiling = landscape.contents.gram, landscape.contents.prior, CEILING * landscape.edge
    features = features_of(landscape.weights, samples)
    for _ in range(ROUNDS):
        whitened = features @ root_of(gram, prior).T
        values = (whitened**2).sum(axis=1) / ceiling
        left = (values < 1) & (values > 0)
        if left.sum() <= STRAYS * len(samples):
            break
        features, whitened, weights = features[left], whitened[left], np.exp(-DECAY * values[left]) ** 2
        # The rate is a share of what is left in the direction that the samples load most, however many they are.
        load = np.linalg.eigvalsh((whitened.T * weights) @ whitened)[-1]
        gram = _without_negatives(gram - rate / load * (features.T * weights) @ features)
    return gram


def _covered(landscape: Landscape, samples: Array) -> Array:
    """`1/U` acts as a density, so a kept row is covered where a memory of the samples is as sure as one of the rows."""
    weights, rows = landscape.weights, landscape.tuning.whiten(landscape.contents.digest.rows)
    samples = samples[landscape.familiar(samples, landscape.values(samples) / CEILING)]
    if not len(samples):
        return np.zeros(len(rows), bool)
    smoothing = max(landscape.contents.smoothing, LEAST_SMOOTHING)
    classifier = RatioClassifier.of(weights, (rows, samples), (len(rows) * smoothing, len(samples) * smoothing))
    return np.exp(classifier.log_ratio(rows)) >= COVERED * np.median(np.exp(classifier.log_ratio(samples)))


def _without(landscape: Landscape, gone: Array) -> Contents:
    """The contents without some kept rows."""
    contents, weights, kept = landscape.contents, landscape.weights, ~gone
    if kept.all():
        return contents
    rows = landscape.tuning.whiten(contents.digest.rows)
    # The kept rows may be only a draw of those stored. So shrink the matrix as theirs shrinks, rather than subtract.
    prior, share = contents.prior, contents.digest.count / len(rows)
    root, identity = root_of(share * gram_of(weights, rows), prior), np.eye(len(contents.gram))
    halves = _halves(root @ (share * gram_of(weights, rows[kept]) + prior * identity) @ root.T)
    shrink = scipy.linalg.solve_triangular(root, halves @ root, lower=True)
    gram = _without_negatives(shrink @ (contents.gram + prior * identity) @ shrink.T - prior * identity)
    return _keeping(landscape, gram, kept)


def _with_gram(before: Landscape, gram: Array) -> Contents:
    contents = before.contents
    rows = before.tuning.whiten(contents.digest.rows)
    after = FeatureMemory(before.weights, root_of(gram, contents.prior)).uncertainty(rows)
    return _keeping(before, gram, after < GONE * before.values(rows))


def _keeping(before: Landscape, gram: Array, kept: Array) -> Contents:
    """The contents with a new matrix. If no row is kept, the old ones stay but count for nothing."""
    digest = before.contents.digest
    count = digest.count * int(kept.sum()) // len(kept)
    digest = replace(digest, rows=digest.rows[kept] if count else digest.rows, count=count)
    return replace(before.contents, gram=gram, digest=digest, whole=False, edge_limit=before.edge)


def _halves(matrix: Array) -> Array:
    """The symmetric square root of `matrix`, with its negative eigenvalues taken as zero."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


def _without_negatives(gram: Array) -> Array:
    halves = _halves(gram)
    return halves @ halves.T
