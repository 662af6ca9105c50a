"""`Memory`: the paper's associative memory."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import archive, checks
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.clusters import Clusters, clusters_of
from epigrad_ros.memory.contents import Contents
from epigrad_ros.memory.descent import MAX_STEPS
from epigrad_ros.memory.landscape import Landscape
from epigrad_ros.memory.projection import features_of
from epigrad_ros.memory.recall import Query, Recall
from epigrad_ros.memory.shift import Shift, shift_of
from epigrad_ros.memory.tuning import Settings
from epigrad_ros.memory.unlearning import noted, subtracted, without_unlearned, worn_away
from epigrad_ros.saving import Inventory, Saveable
from epigrad_ros.writing import FilePath

PAPER_FACTOR = 10.0  # section 3.3: in distribution means below this many times the least `U`
CACHED_QUERIES = 64  # choices of clamped columns whose calibration is kept


@dataclass(frozen=True)
class Spectrum:
    """Equation 15: the `eigenvalues` of `S⁻¹`, least first, and each one's share of `U` in `terms`.

    The first are the repellers: directions in feature space that no sample has.
    """

    eigenvalues: Array
    terms: Array


@dataclass(frozen=True)
class _Learned:
    """Learning adds to the `contents`. What queries need is worked out at the first one."""

    contents: Contents
    queries: dict[str, Query] = field(default_factory=dict)

    @cached_property
    def landscape(self) -> Landscape:
        with one_thread():
            return without_unlearned(self.contents)


class Memory(Saveable):
    """Stores samples in one matrix, and answers with their epistemic uncertainty `U(z) = φ(z)ᵀSφ(z)`.

    What is left `None` is chosen from the samples, and chosen again as more arrive:

    - `features`: the length of `φ`, rounded up to a multiple of 4.
    - `scale`: how sharp the sigmoids are on whitened samples; 1 is smooth and 8 is sharp.
    - `prior`: `α` of equation 4, with `β = 1`. A larger one smooths `U`.
    - `centre`, `spread`: the whitening, a value for each column.

    Wherever a method takes `points`, it takes one `(d,)` or a batch `(N, d)`, and answers in kind.
    """

    KIND = "memory"

    def __init__(
        self,
        seed: int = 0,
        *,
        features: int | None = None,
        scale: float | None = None,
        prior: float | None = None,
        centre: ArrayLike | None = None,
        spread: ArrayLike | None = None,
    ) -> None:
        self._settings = Settings(seed, features, scale, prior, centre, spread)  # type: ignore[arg-type]
        self._state: _Learned | None = None

    @property
    def count(self) -> int:
        """How many samples are stored."""
        return self._state.contents.digest.count if self._state else 0

    @property
    def scale(self) -> float:
        return self.landscape.tuning.scale

    @property
    def prior(self) -> float:
        return self.landscape.contents.prior

    @property
    def threshold(self) -> float:
        """The `U` up to which a point is familiar."""
        return self.landscape.edge

    @property
    def landscape(self) -> Landscape:
        """`U` in whitened units, with the `weights` and `root` that compiled code needs."""
        return self._learned().landscape

    def learn(self, samples: ArrayLike) -> "Memory":
        """Add `samples`, `(N, d)`, to those stored (Algorithm A1)."""
        contents = self._state.contents if self._state else None
        rows = checks.table("samples", samples, len(contents.tuning.centre) if contents else None)
        if not len(rows):
            return self
        with one_thread():
            return self._store(contents.plus(rows) if contents else Contents.of(rows, self._settings))

    def unlearn(self, samples: ArrayLike, rate: float | None = None) -> "Memory":
        """Make places like `samples` unfamiliar, by Algorithm A3. They need not be samples that were learned.

        With a `rate` up to 1, subtract that share of them once instead (equation 30).
        """
        land, rows = self._whitened("samples", samples)
        if rate is not None and checks.positive("rate", rate) > 1:
            raise EpigradError(f"rate is {rate}; expected at most 1")
        if not len(rows):
            return self
        with one_thread():
            if rate is not None:
                return self._store(subtracted(land, rows, rate))
            return self._store(noted(worn_away(land, rows), checks.table("samples", samples, rows.shape[1])))

    def merge(self, other: "Memory") -> "Memory":
        """Add what `other` has stored, as if its samples had been learned here. `other` stays as it is."""
        if not isinstance(other, Memory):
            raise EpigradError(f"other is a {type(other).__name__}; expected a Memory")
        if not other._state:
            return self
        theirs = other.landscape.contents
        with one_thread():
            if not self._state:
                return self._store(theirs.under(self._settings))
            ours = self.landscape.contents
            if len(ours.tuning.centre) != len(theirs.tuning.centre):
                raise EpigradError(f"other has {len(theirs.tuning.centre)} columns; expected {len(ours.tuning.centre)}")
            return self._store(ours.merged(theirs))

    def blank(self, prior: float | None = None) -> "Memory":
        """An empty memory that is fixed to this one's present projection, and to its prior unless one is given."""
        fixed = self.landscape.contents.fixed_settings
        return Memory(**vars(replace(fixed, prior=self.prior if prior is None else prior)))

    def features(self, points: ArrayLike) -> Array:
        """`φ` (equation 8)."""
        land, rows = self._whitened("points", points)
        return _in_kind(features_of(land.weights, rows), points)

    def uncertainty(self, points: ArrayLike) -> Any:
        """`U` (equation 6)."""
        land, rows = self._whitened("points", points)
        return _in_kind(land.values(rows), points)

    def gradient(self, points: ArrayLike) -> Array:
        """The gradient of `U` (equation 12)."""
        land, rows = self._whitened("points", points)
        return _in_kind(land.derivatives(rows, np.arange(rows.shape[1]), 1) / land.tuning.spread, points)

    def hessian(self, points: ArrayLike) -> Array:
        """The Hessian of `U` (equation 21)."""
        land, rows = self._whitened("points", points)
        units = np.outer(land.tuning.spread, land.tuning.spread)
        return _in_kind(land.derivatives(rows, np.arange(rows.shape[1]), 2) / units, points)

    def familiar(self, points: ArrayLike) -> Any:
        """Whether `U` is as low as it is for about 99% of new samples."""
        land, rows = self._whitened("points", points)
        return _in_kind(land.familiar(rows, land.values(rows)), points)

    def in_distribution(self, points: ArrayLike) -> Any:
        """The paper's own test (section 3.3): whether `U` is below ten times its least value."""
        land, rows = self._whitened("points", points)
        return _in_kind((land.values(rows) < PAPER_FACTOR * land.lowest) & land.nearby(rows), points)

    def spectrum(self, points: ArrayLike) -> Spectrum:
        """`U` split over the eigenvectors of `S⁻¹` (equation 15)."""
        contents = self.landscape.contents
        values, vectors = np.linalg.eigh(contents.gram)
        values = np.maximum(values, 0) + contents.prior
        return Spectrum(values, (self.features(points) @ vectors) ** 2 / values)

    def recall(
        self, start: ArrayLike, clamp: Any = (), bounds: ArrayLike | None = None, *, steps: int | None = None
    ) -> Recall:
        """Descend `U` from `start` while the columns in `clamp` keep their values (Algorithm A2).

        `bounds`, `(d, 2)`, limit the free columns, and may be infinite. A descent that ends somewhere unfamiliar starts
        again from stored samples that match the query. With `steps` there is one plain descent of at most that many.
        """
        query = self._query(clamp)
        array = checks.numbers("start", start)
        rows = checks.table("start", array, query.columns)
        most = MAX_STEPS if steps is None else checks.whole("steps", steps, 0, 100_000)
        return query.recall(rows, _bounds(bounds, query.columns), most, steps is None, array.ndim == 1)

    def answers(self, start: ArrayLike, clamp: Any = (), bounds: ArrayLike | None = None) -> list[Recall]:
        """Every distinct familiar completion of the clamped columns of `start`, the most certain first."""
        query = self._query(clamp)
        return query.answers(checks.vector("start", start, query.columns), _bounds(bounds, query.columns))

    def clusters(self) -> Clusters:
        """The samples as a mixture of Gaussians, found from the minima of `U`."""
        return clusters_of(self.landscape)

    def shift(self, batch: ArrayLike) -> Shift:
        """Test whether `batch`, which has not been learned, comes from the same source as the stored samples."""
        land, rows = self._whitened("batch", batch)
        if not len(rows):
            raise EpigradError("batch has no rows; expected at least one")
        with one_thread():
            return shift_of(land, rows)

    def pack(self) -> dict[str, Any]:
        """The arrays that `unpack` reads, for a file that holds several memories."""
        return {"settings": self._settings.pack(), "contents": self._state.contents.pack() if self._state else None}

    @classmethod
    def unpack(cls, section: archive.Section) -> "Memory":
        memory = cls(**vars(Settings.unpack(section.section("settings"))))
        if "contents" in section:
            memory._store(Contents.unpack(section.section("contents"), memory._settings))
        return memory

    @classmethod
    def load(cls, path: FilePath) -> "Memory":
        return cls._load(path, cls.unpack)

    @classmethod
    def inventory(cls, root: archive.Section) -> Inventory:
        if "contents" not in root:
            return {}
        contents = root.section("contents")
        summed = [] if contents.value("whole", bool) else [contents.array("gram", (None, None))]
        return {
            "sample": {row.tobytes() for row in contents.array("rows", (None, None))},
            "record of further or unlearned rows": {gram.tobytes() for gram in summed},
        }

    def _store(self, contents: Contents) -> "Memory":
        self._state = _Learned(contents)
        return self

    def _learned(self) -> _Learned:
        if not self._state:
            raise EpigradError("the memory is empty; call learn(samples) first")
        return self._state

    def _whitened(self, name: str, points: ArrayLike) -> tuple[Landscape, Array]:
        land = self.landscape
        return land, land.tuning.whiten(checks.table(name, points, len(land.tuning.centre)))

    def _query(self, clamp: Any) -> Query:
        learned = self._learned()
        land, queries = learned.landscape, learned.queries
        key = repr(clamp.tolist() if isinstance(clamp, np.ndarray) else clamp)
        if (query := queries.get(key)) is None:
            if len(queries) >= CACHED_QUERIES:
                queries.clear()
            query = queries[key] = Query(land, () if clamp is None else clamp)
        return query


def _in_kind(answers: Array, points: ArrayLike) -> Any:
    return answers[0] if np.ndim(points) == 1 else answers


def _bounds(bounds: ArrayLike | None, columns: int) -> Array | None:
    if bounds is None:
        return None
    array = checks.numbers("bounds", bounds)
    if array.shape != (columns, 2):
        raise EpigradError(
            f"bounds has shape {array.shape}; expected ({columns}, 2), a lower and upper for each column"
        )
    lower, upper = array.T
    wrong = np.flatnonzero(~((lower <= upper) & (lower < checks.LARGEST) & (upper > -checks.LARGEST)))
    if len(wrong):
        raise EpigradError(f"bounds row {wrong[0]} is {array[wrong[0]]}; expected a lower bound, then an upper one")
    return array.T
