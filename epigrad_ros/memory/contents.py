"""What a memory stores, and how samples are added to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.precision import CHUNK, gram_of
from epigrad_ros.memory.tuning import Settings, Tuning, tune, whitening_of

KEPT = 4096  # rows kept beside the matrix, to tune and calibrate on
GROWTH = 1.05  # tune again once the samples have grown by this factor, so that single rows are cheap to add
DRIFT = 0.25  # or once their centre has moved by this many spreads, or their spread by this share


@dataclass(frozen=True)
class Digest:
    """A bounded stand-in for `count` samples: a uniform draw of their `rows`, and the `box` around them all."""

    rows: Array
    count: int
    box: Array

    @classmethod
    def of(cls, samples: Array, seed: int) -> "Digest":
        box = np.array([samples.min(axis=0), samples.max(axis=0)])
        return cls(draw(samples, KEPT, np.random.default_rng(seed)).copy(), len(samples), box)

    def __add__(self, other: "Digest") -> "Digest":
        count = self.count + other.count
        box = np.array([np.minimum(self.box[0], other.box[0]), np.maximum(self.box[1], other.box[1])])
        if count == len(self.rows) + len(other.rows) <= KEPT:
            return Digest(np.vstack([self.rows, other.rows]), count, box)
        rng = np.random.default_rng([self.count, other.count])
        share = min(KEPT / count, *(len(part.rows) / part.count for part in (self, other)))
        size = max(round(share * count), 1)
        others = min(int(size * other.count / count + rng.random()), len(other.rows))  # rounded at random: no bias
        if others == 0:
            return Digest(self.rows, count, box)
        return Digest(
            np.vstack(
                [draw(self.rows, KEPT - others if size >= KEPT else size - others, rng), draw(other.rows, others, rng)]
            ),
            count,
            box,
        )


@dataclass(frozen=True)
class Contents:
    """`gram` is `ΦᵀΦ` of the samples. While `whole`, the digest holds every one and nothing was unlearned."""

    settings: Settings
    tuning: Tuning
    gram: Array
    digest: Digest
    whole: bool
    tuned_count: int

    @classmethod
    def of(cls, samples: Array, settings: Settings) -> "Contents":
        digest = Digest.of(samples, settings.seed)
        tuning = tune(digest.rows, settings)
        return cls(settings, tuning, _gram(tuning, samples), digest, len(samples) <= KEPT, len(samples))

    @property
    def prior(self) -> float:
        """`α`, with `β = 1`."""
        return self.settings.prior or self.tuning.smoothing * self.digest.count

    def plus(self, samples: Array) -> "Contents":
        digest = self.digest + Digest.of(samples, self.settings.seed + self.digest.count)
        grown = self.whole and digest.count >= GROWTH * self.tuned_count
        contents = self._retuned(digest) if grown or self._drifted(digest) else self
        gram = contents.gram + _gram(contents.tuning, samples)
        return replace(contents, gram=gram, digest=digest, whole=self.whole and digest.count <= KEPT)

    def merged(self, other: "Contents") -> "Contents":
        if other.whole:
            return (self._untuned() if self.whole else self).plus(other.digest.rows)
        if self.tuning.projects_like(other.tuning):
            return replace(self, gram=self.gram + other.gram, digest=self.digest + other.digest, whole=False)
        if self.whole and self.settings == other.settings:
            return other.plus(self.digest.rows)
        raise EpigradError("the memories have different projections; make one of them with the other's blank()")

    def _untuned(self) -> "Contents":
        return replace(self, tuned_count=0)

    def _drifted(self, digest: Digest) -> bool:
        centre, spread = whitening_of(digest.rows, self.settings)
        moved = np.abs(self.tuning.whiten(centre))
        return bool(max(moved.max(), np.abs(np.log(spread / self.tuning.spread)).max()) > DRIFT)

    def _retuned(self, digest: Digest) -> "Contents":
        """The same samples, tuned for `digest`. Where not all were kept, the kept ones stand in for them."""
        tuning = tune(digest.rows, self.settings)
        gram = self.gram
        if not tuning.projects_like(self.tuning):
            gram = _gram(tuning, self.digest.rows) * (self.digest.count / len(self.digest.rows))
        return replace(self, tuning=tuning, gram=gram, tuned_count=digest.count)

    def pack(self) -> dict[str, Any]:
        own = {"gram": self.gram, "whole": self.whole, "tuned_count": self.tuned_count}
        return {**own, **vars(self.tuning), **vars(self.digest)}

    @classmethod
    def unpack(cls, section: Section, settings: Settings) -> "Contents":
        rows = section.array("rows", (None, None))
        columns, features = rows.shape[1], settings.features
        digest = Digest(rows, section.value("count", int), section.array("box", (2, columns)))
        centre, spread = (section.array(name, (columns,)) for name in ("centre", "spread"))
        weights = section.array("weights", (columns + 1, features))
        tuning = Tuning(centre, spread, section.value("scale"), weights, section.value("smoothing"))
        gram = section.array("gram", (features, features))
        return cls(settings, tuning, gram, digest, section.value("whole", bool), section.value("tuned_count", int))


def draw(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` of `rows`, chosen at random."""
    return rows if len(rows) <= count else rows[rng.choice(len(rows), count, replace=False, shuffle=False)]


def _gram(tuning: Tuning, samples: Array) -> Array:
    chunks = (samples[first : first + CHUNK] for first in range(0, len(samples), CHUNK))
    return sum((gram_of(tuning.weights, tuning.whiten(chunk)) for chunk in chunks), np.zeros(()))
