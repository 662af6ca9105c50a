"""`Memory` beside SciPy's BFGS on the same `U`, its growth with the samples, and its other calls beside peers."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.ensemble import IsolationForest
from sklearn.mixture import GaussianMixture

from benchmarks.harness import Row, time_calls
from epigrad_ros import Memory, OutlierDetector
from epigrad_ros.compiled import one_thread
from examples import tasks

QUERIES = 300


def rows() -> Iterator[Row]:
    with one_thread():
        yield from recall()
        yield from learning()
        yield from others()


def bfgs(memory: Memory, start: np.ndarray, free: list[int]) -> np.ndarray:
    """As in the paper, with the compiled `U` and gradient, and SciPy's default tolerance."""
    point = start.copy()

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        point[free] = values
        return memory.uncertainty(point), memory.gradient(point)[free]

    point[free] = minimize(cost, start[free], jac=True, method="BFGS").x
    return point


def recall() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    cases = {
        "noisy curve, 1 of 2 columns free": (tasks.noisy_curve(rng, 2000), [1]),
        "two-link arm, 2 of 4 free": (tasks.two_link_arm(rng, 2000), [2, 3]),
        "clusters, 2 of 2 free": (tasks.Mixture.scattered(rng, tasks.EVEN).sample(rng, 2000)[0], [0, 1]),
        "clusters, 8 of 12 free": (tasks.Mixture.scattered(rng, tasks.EVEN, 12).sample(rng, 2000)[0], [*range(8)]),
    }
    for case, (samples, free) in cases.items():
        memory, starts = Memory().learn(samples), samples[:QUERIES].copy()
        starts[:, free] += 0.1 * samples.std(axis=0)[free] * rng.normal(size=(QUERIES, len(free)))
        clamp = [column for column in range(samples.shape[1]) if column not in free]
        memory.recall(starts, clamp), memory.gradient(starts)
        ours, answers = time_calls(memory.recall, [(start, clamp) for start in starts])
        theirs, ends = time_calls(bfgs, [(memory, start, free) for start in starts])
        apart = np.abs(np.array([answer.point for answer in answers]) - ends) / samples.std(axis=0)
        case += f"; the same minimum in {np.mean(apart.max(axis=1) < 0.01):.1%}"
        yield Row("Recall", "library", case, 1e6 * ours.mean(), "µs", "SciPy BFGS", 1e6 * theirs.mean(), "≥ 10x")


def learning() -> Iterator[Row]:
    for count in (100_000, 1_000_000):
        samples = tasks.two_link_arm(np.random.default_rng(0), count)
        tracemalloc.start()
        seconds = _seconds(Memory().learn, samples)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Row("Memory.learn", "library", f"{count:,} rows", seconds, "s", target="linear")
        yield Row("Memory.learn: peak beyond the input", "library", f"{count:,} rows", peak / 1e6, "MB", target="flat")


def others() -> Iterator[Row]:
    OutlierDetector().fit_predict(np.random.default_rng(0).random((5000, 6)))  # compiles its kernels
    rng = np.random.default_rng(0)
    for count in (2000, 200_000):
        samples, case = tasks.Mixture.scattered(rng, tasks.UNEVEN, 6).sample(rng, count)[0], f"{count:,} rows of 6"
        ours, theirs = (
            _seconds(kind(random_state=0).fit_predict, samples) for kind in (OutlierDetector, IsolationForest)
        )
        yield Row("Outliers: fit and predict", "library", case, ours, "s", "IsolationForest", theirs)
        ours = _seconds(lambda rows: Memory().learn(rows).clusters(), samples)
        theirs = _seconds(lambda rows: [GaussianMixture(n).fit(rows).bic(rows) for n in range(1, 9)], samples)
        yield Row("Learn and cluster", "library", case, ours, "s", "GaussianMixture, BIC of 1 to 8", theirs)


def _seconds(function: Callable[[np.ndarray], Any], samples: np.ndarray) -> float:
    began = time.perf_counter()
    function(samples)
    return time.perf_counter() - began
