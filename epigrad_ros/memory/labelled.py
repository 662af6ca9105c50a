"""`LabelledMemory`: a memory for each class, and probabilities from comparing their `U`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import archive, checks
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.classifier import RatioClassifier
from epigrad_ros.memory.contents import Digest
from epigrad_ros.memory.precision import gram_of
from epigrad_ros.memory.tuning import Settings, Tuning, unit_weights, whitening_of
from epigrad_ros.saving import Inventory, Saveable
from epigrad_ros.writing import FilePath

MAX_CLASSES = 256
SCALES = (1.0, 2.0, 4.0)
SMOOTHINGS = (1e-7, 1e-5, 1e-3, 1e-1)
SCORED_ROWS = 2048
LABEL_TYPES = {"i": int, "U": str, "b": bool}


@dataclass(frozen=True)
class _Model:
    """`p(class | z) ∝ U^−power · exp(offset)`, with a memory and an offset for each class."""

    tuning: Tuning
    classifier: RatioClassifier
    power: float
    offsets: Array


class LabelledMemory(Saveable):
    """Class probabilities for labelled samples. Labels are whole numbers, text or booleans.

    `1/U` behaves like a power of the density. That power, the scale and the prior are the ones under which held-out
    samples get their own labels with the highest likelihood.
    """

    KIND = "labelled memory"

    def __init__(self, seed: int = 0) -> None:
        self._settings = Settings(seed)
        self._digests: dict[Any, Digest] = {}
        self._model: _Model | None = None

    @property
    def classes(self) -> Array:
        """The labels in rising order, which is that of the columns of `probabilities`."""
        return np.array(sorted(self._digests))

    def learn(self, samples: ArrayLike, labels: ArrayLike) -> "LabelledMemory":
        """Add `samples`, `(N, d)`, each with its label. New classes may appear at any time."""
        rows = checks.table("samples", samples, self._columns)
        self._settings.check_columns(rows.shape[1])
        names, indices = np.unique(self._labels(labels, len(rows)), return_inverse=True)
        checks.whole("the number of classes", len({*self._digests, *names.tolist()}), 0, MAX_CLASSES)
        digests = dict(self._digests)
        for index, name in enumerate(names.tolist()):
            added = Digest.of(rows[indices == index], self._settings.seed)
            digests[name] = digests[name] + added if name in digests else added
        self._digests, self._model = digests, None
        return self

    def probabilities(self, points: ArrayLike) -> Array:
        """The probability of each of `classes`, at one point or at each of a batch."""
        if not self._digests:
            raise EpigradError("the memory is empty; call learn(samples, labels) first")
        rows = checks.table("points", points, self._columns)
        if (model := self._model) is None:
            with one_thread():
                model = self._model = _fitted([self._digests[name] for name in sorted(self._digests)], self._settings)
        evidence = model.classifier.evidence(model.tuning.whiten(rows))
        probabilities = np.exp(_log_shares(model.offsets + model.power * evidence))
        return probabilities[0] if np.ndim(points) == 1 else probabilities

    def classify(self, points: ArrayLike) -> Any:
        """The likeliest label."""
        return self.classes[self.probabilities(points).argmax(axis=-1)]

    def pack(self) -> dict[str, Any]:
        digests = {str(index): self._digests[name].pack() for index, name in enumerate(sorted(self._digests))}
        labels = {self.classes.dtype.kind: self.classes} if digests else None
        return {"seed": self._settings.seed, "labels": labels, "classes": digests}

    @classmethod
    def unpack(cls, section: archive.Section) -> "LabelledMemory":
        memory = cls(section.value("seed", int))
        kind = next((kind for kind in LABEL_TYPES if f"labels/{kind}" in section), None)
        names = section.array(f"labels/{kind}", (None,), LABEL_TYPES[kind]).tolist() if kind else []
        checks.whole("the number of classes", len(names), 0, MAX_CLASSES)
        for index, name in enumerate(names):
            digest = Digest.unpack(section.section(f"classes/{index}"))
            checks.table("rows", digest.rows, memory._columns)
            checks.whole("count", digest.count, 1, 2**48)
            memory._digests[name] = digest
        return memory

    @classmethod
    def load(cls, path: FilePath) -> "LabelledMemory":
        return cls._load(path, cls.unpack)

    @classmethod
    def inventory(cls, root: archive.Section) -> Inventory:
        digests = cls.unpack(root)._digests
        return {"sample": {repr(label).encode() + row.tobytes() for label in digests for row in digests[label].rows}}

    @property
    def _columns(self) -> int | None:
        return next((digest.rows.shape[1] for digest in self._digests.values()), None)

    def _labels(self, labels: ArrayLike, rows: int) -> Array:
        array = np.atleast_1d(np.asarray(labels, dtype=object))
        if array.shape != (rows,):
            raise EpigradError(f"labels has shape {array.shape}; expected ({rows},), one for each sample")
        plain = [_plain(label) for label in array]
        expected = type(next(iter(self._digests), plain[0] if plain else 0))
        for row, label in enumerate(plain):
            if label is None or type(label) is not expected:
                raise EpigradError(f"labels entry {row} is {array[row]!r}; expected all whole numbers, or all text")
        return np.array(plain)


def _plain(label: Any) -> int | str | None:
    label = label.item() if isinstance(label, np.generic) else label
    label = int(label) if isinstance(label, float) and label.is_integer() else label
    return label if isinstance(label, str) or (isinstance(label, int) and abs(label) < 2**63) else None


def _fitted(digests: list[Digest], settings: Settings) -> _Model:
    counts, kept = np.array([[digest.count, len(digest.rows)] for digest in digests]).T
    pooled, labels = np.vstack([digest.rows for digest in digests]), np.repeat(np.arange(len(digests)), kept)
    centre, spread = whitening_of(pooled, settings)
    pooled = (pooled - centre) / spread
    scored = np.random.default_rng(settings.seed).permutation(len(pooled))[:SCORED_ROWS]
    best, lowest = None, np.inf
    for scale in SCALES:
        weights = unit_weights(pooled.shape[1], scale, settings)
        grams = [gram_of(weights, pooled[labels == index]) for index in range(len(digests))]
        for smoothing in SMOOTHINGS:
            priors = [smoothing * len(pooled) / len(digests)] * len(digests)
            classifier = RatioClassifier.of_grams(weights, grams, priors)
            cost, power, offsets = _calibrated(classifier.evidence(pooled[scored], labels[scored]), labels[scored])
            if best is None or cost < lowest:
                offsets += np.log(counts / kept)  # a class too large to keep whole is commoner than its rows suggest
                tuning = Tuning(centre, spread, scale, weights, smoothing)
                best, lowest = _Model(tuning, classifier, power, offsets), cost
    assert best is not None
    return best


def _calibrated(evidence: Array, labels: Array) -> tuple[float, float, Array]:
    """The negative log-likelihood of `labels` at the best power and offsets, and those. A weak prior bounds them."""
    from scipy.optimize import minimize

    truth = labels[:, None] == np.arange(evidence.shape[1])
    usual = np.r_[1.0, np.zeros(evidence.shape[1])]

    def cost(parameters: Array) -> tuple[float, Array]:
        logs, apart = _log_shares(parameters[0] * evidence + parameters[1:]), parameters - usual
        excess = np.exp(logs) - truth
        return apart @ apart / 2 - logs[truth].sum(), apart + np.r_[(excess * evidence).sum(), excess.sum(axis=0)]

    bounds = [(0.25, None), *[(None, None)] * evidence.shape[1]]
    result = minimize(cost, usual, jac=True, method="L-BFGS-B", bounds=bounds)
    return float(result.fun), float(result.x[0]), result.x[1:]


def _log_shares(logits: Array) -> Array:
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
