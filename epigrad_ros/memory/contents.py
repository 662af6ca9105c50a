"""What a memory stores, and how samples are added to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.precision import CHUNK, gram_of
from epigrad_ros.memory.projection import BLOCK
from epigrad_ros.memory.tuning import MAX_FEATURES, MAX_SCALE, Settings, Tuning, tune, whitening_of

KEPT = 4096  # rows kept beside the matrix, to tune and calibrate on
GROWTH = 1.25  # small batches bring a new tuning only once the samples have grown by this factor, so they are cheap
DRIFT = 0.25  # or once the samples' centre has moved by this many spreads, or their spread by this share
LEAST_PRIOR = 1e-14  # of the matrix's trace: a smaller prior is lost in rounding, which may then leave it indefinite
UNMERGEABLE = (
    "the memories have different projections, and the other no longer holds all its rows; "
    "give both the same seed, scale, centre and spread, or make one with the other's blank()"
)


@dataclass(frozen=True)
class Digest:
    """A bounded stand-in for `count` samples: a uniform draw of their `rows`, and the `box` around them all.

    Once everything has been unlearned, `count` is 0 and the last rows stay only to give the shape.
    """

    rows: Array
    count: int
    box: Array

    @classmethod
    def of(cls, samples: Array, seed: int) -> "Digest":
        box = np.array([samples.min(axis=0), samples.max(axis=0)])
        return cls(draw(samples, KEPT, np.random.default_rng(seed)).copy(), len(samples), box)

    def __add__(self, other: "Digest") -> "Digest":
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        box = np.array([np.minimum(self.box[0], other.box[0]), np.maximum(self.box[1], other.box[1])])
        rng = np.random.default_rng([self.count, other.count])
        size = min(KEPT, *(len(part.rows) * count // part.count for part in (self, other)))
        # The other's share is rounded at random, so that rows added one at a time are kept as often as any.
        others = size * other.count // count + int(rng.integers(count) < size * other.count % count)
        return Digest(np.vstack([draw(self.rows, size - others, rng), draw(other.rows, others, rng)]), count, box)

    def pack(self) -> dict[str, Any]:
        return {"rows": self.rows, "count": self.count, "box": self.box}

    @classmethod
    def unpack(cls, section: Section) -> "Digest":
        rows = checks.finite("rows", section.array("rows", (None, None)))
        count = section.value("count", int)
        checks.whole("count", count, len(rows) if count else 0, 2**48)
        checks.whole("the number of rows", len(rows), 1, KEPT)
        box = checks.finite("box", section.array("box", (2, rows.shape[1])))
        if (rows < box[0]).any() or (rows > box[1]).any():
            raise EpigradError("its rows lie outside its box")
        return cls(rows, count, box)


@dataclass(frozen=True)
class Contents:
    """`gram` is `ΦᵀΦ` of the samples. While `whole`, the digest holds every one and nothing was unlearned.

    Unlearning sets `edge_limit`: the rim of each hole would otherwise lift the edge of the familiar over earlier holes.
    It also keeps the rows that were `unlearned`, until their place is learned again.
    """

    settings: Settings
    tuning: Tuning
    gram: Array
    digest: Digest
    whole: bool
    tuned_count: int
    edge_limit: float = np.inf
    unlearned: Array | None = None

    @classmethod
    def of(cls, samples: Array, settings: Settings) -> "Contents":
        settings.check_columns(samples.shape[1])
        digest = Digest.of(samples, settings.seed)
        tuning = tune(digest.rows, settings, len(samples))
        return cls(settings, tuning, _gram(tuning, samples), digest, len(samples) <= KEPT, len(samples))

    @property
    def prior(self) -> float:
        """`α`, with `β = 1`."""
        chosen = self.settings.prior or self.tuning.smoothing * max(self.digest.count, 1)
        return max(chosen, LEAST_PRIOR * float(np.trace(self.gram)), 1 / checks.LARGEST)

    @property
    def smoothing(self) -> float:
        """`α` for each sample."""
        return self.prior / max(self.digest.count, 1)

    @property
    def fixed_settings(self) -> Settings:
        """The settings that give the present projection whatever the samples."""
        return replace(self.settings, scale=self.tuning.scale, centre=self.tuning.centre, spread=self.tuning.spread)

    def plus(self, samples: Array) -> "Contents":
        return replace(self._plus(samples), unlearned=self.unlearned_beside(samples))

    def merged(self, other: "Contents") -> "Contents":
        left = (self.unlearned_beside(other.digest.rows), other.unlearned_beside(self.digest.rows))
        return self._merged(other).noting(*left)

    def noting(self, *unlearned: Array | None) -> "Contents":
        """With these as the unlearned rows. Past `KEPT`, the last stay."""
        parts = [rows for rows in unlearned if rows is not None and len(rows)]
        return replace(self, unlearned=np.vstack(parts)[-KEPT:] if parts else None)

    def unlearned_beside(self, samples: Array) -> Array | None:
        """The unlearned rows whose place `samples` do not learn again, by lying closer than any stored row."""
        if self.unlearned is None or not self.digest.count:
            return None
        rows = self.tuning.whiten(self.unlearned)
        new, stored = (KDTree(self.tuning.whiten(each)).query(rows)[0] for each in (samples, self.digest.rows))
        return self.unlearned[new > stored] if (new > stored).any() else None

    def _plus(self, samples: Array) -> "Contents":
        if not self.digest.count:
            return Contents.of(samples, self.settings)
        digest = self.digest + Digest.of(samples, self.settings.seed + self.digest.count)
        large = len(samples) >= max(10, self.digest.count / 20)
        contents = self
        if (self.whole and (large or digest.count >= GROWTH * self.tuned_count)) or self._drifted(digest):
            if self.whole and digest.count <= KEPT:
                return Contents.of(digest.rows, self.settings)
            contents = self._retuned(digest, self.settings)
        elif digest.count >= 2 * self.tuned_count:  # the matrix does not depend on the prior, so that can still follow
            contents = self._retuned(digest, self.fixed_settings)
        gram = contents.gram + _gram(contents.tuning, samples)
        return replace(contents, gram=gram, digest=digest, whole=self.whole and digest.count <= KEPT)

    def _merged(self, other: "Contents") -> "Contents":
        if self.whole and other.whole:
            return Contents.of(np.vstack([self.digest.rows, other.digest.rows]), self.settings)
        if not self.digest.count:
            return other.under(self.settings)
        if self.tuning.projects_like(other.tuning):
            return replace(self, gram=self.gram + other.gram, digest=self.digest + other.digest, whole=False)
        if other.whole:
            return self.plus(other.digest.rows)
        if self.whole and self.settings == other.settings:
            return other.plus(self.digest.rows)
        raise EpigradError(UNMERGEABLE)

    def under(self, settings: Settings) -> "Contents":
        """The same samples, for an empty memory that has these `settings`."""
        if settings == self.settings:
            return self
        contents = Contents.of(self.digest.rows, settings)
        if self.whole:
            return contents
        if not contents.tuning.projects_like(self.tuning):
            raise EpigradError(UNMERGEABLE)
        return replace(self, settings=settings)

    def _drifted(self, digest: Digest) -> bool:
        if digest.count > KEPT and 16 * digest.count // KEPT == 16 * self.digest.count // KEPT:
            return False  # among so many samples a few more move nothing, and looking costs more than learning them
        centre, spread = whitening_of(digest.rows, self.settings)
        moved = np.abs(self.tuning.whiten(centre))
        return bool(max(moved.max(), np.abs(np.log(spread / self.tuning.spread)).max()) > DRIFT)

    def _retuned(self, digest: Digest, settings: Settings) -> "Contents":
        """The same samples, tuned for `digest`. Where not all were kept, the kept ones stand in for them."""
        tuning = tune(digest.rows, settings, digest.count)
        gram = self.gram
        if not tuning.projects_like(self.tuning):
            gram = _gram(tuning, self.digest.rows) * (self.digest.count / len(self.digest.rows))
        return replace(self, tuning=tuning, gram=gram, tuned_count=digest.count, edge_limit=np.inf)

    def pack(self) -> dict[str, Any]:
        own = {"gram": self.gram, "whole": self.whole, "tuned_count": self.tuned_count, "edge_limit": self.edge_limit}
        return {**own, "unlearned": self.unlearned, **self.tuning.pack(), **self.digest.pack()}

    @classmethod
    def unpack(cls, section: Section, settings: Settings) -> "Contents":
        digest = Digest.unpack(section)
        columns = digest.rows.shape[1]
        settings.check_columns(columns)
        centre, spread = (section.array(name, (columns,)) for name in ("centre", "spread"))
        Settings(scale=section.value("scale"), centre=centre, spread=spread)  # the checks that a user's would get
        weights = section.array("weights", (columns + 1, None))
        if np.abs(weights).max(initial=0) > 100 * MAX_SCALE:
            raise EpigradError("its weights are larger than any scale draws")
        count = checks.whole("the number of features", weights.shape[1], BLOCK, MAX_FEATURES)
        if count % BLOCK:
            raise EpigradError(f"it has {count} features; expected a multiple of {BLOCK}")
        smoothing = checks.positive("smoothing", section.value("smoothing"))
        tuning = Tuning(centre, spread, section.value("scale"), weights, smoothing)
        gram = checks.finite("gram", section.array("gram", (count, count)))
        whole = section.value("whole", bool) and digest.count == len(digest.rows)
        edge_limit = section.value("edge_limit", infinite=True)
        contents = cls(settings, tuning, gram, digest, whole, section.value("tuned_count", int), edge_limit)
        if "unlearned" in section:
            contents = contents.noting(checks.finite("unlearned", section.array("unlearned", (None, columns))))
        if np.linalg.eigvalsh(gram)[0] < -contents.prior / 2:
            raise EpigradError("its matrix is not positive definite")
        return contents


def draw(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` of `rows`, chosen at random."""
    return rows if len(rows) <= count else rows[rng.choice(len(rows), count, replace=False, shuffle=False)]


def _gram(tuning: Tuning, samples: Array) -> Array:
    chunks = (samples[first : first + CHUNK] for first in range(0, len(samples), CHUNK))
    return sum((gram_of(tuning.weights, tuning.whiten(chunk)) for chunk in chunks), np.zeros(()))
