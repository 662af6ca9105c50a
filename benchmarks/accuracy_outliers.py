"""`OutlierDetector` beside three common detectors on the ADBench sets (Han et al., 2022), by AUC.

Each is fitted on all the rows of a set, without labels, and scores those rows.
"""

import itertools
import warnings
from collections.abc import Iterator

import numpy as np
from pyod.models.ecod import ECOD
from pyod.models.knn import KNN
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from support.real_data import DATA

from benchmarks.harness import Row
from epigrad_ros import OutlierDetector

SEEDS = range(3)
GRID = {"scale": (1.0, 8.0), "smoothing": (1e-5, 1e-2, 1.0), "refits": (0, 3)}


def areas(rows: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    def area(*scores: np.ndarray) -> float:
        return float(np.mean([roc_auc_score(labels, each) for each in scores]))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # ECOD's, on constant columns
        ecod = ECOD().fit(rows).decision_scores_
    ours = area(*(-OutlierDetector(random_state=seed).fit(rows).score_samples(rows) for seed in SEEDS))
    few = np.random.default_rng(0).permutation(len(rows))[:8000]  # the search scores no more, to stay short
    grid = (
        OutlierDetector(random_state=0, **dict(zip(GRID, p, strict=True))) for p in itertools.product(*GRID.values())
    )
    return {
        "ours": ours,
        "tuned": max(ours, *(roc_auc_score(labels[few], -each.fit(rows).score_samples(rows[few])) for each in grid)),
        "IsolationForest": area(*(-IsolationForest(random_state=seed).fit(rows).score_samples(rows) for seed in SEEDS)),
        "KNN": area(KNN().fit(scale(rows)).decision_scores_),  # it does better on standardised columns
        "ECOD": area(ecod),
    }


def rows() -> Iterator[Row]:
    results = []
    for path in sorted((DATA / "outliers").glob("*.npz")):
        with np.load(path) as data:
            results.append(result := areas(data["X"].astype(float), data["y"]))
        others = ", ".join(f"{name} {value:.3f}" for name, value in result.items() if name != "ours")
        yield Row("Outliers: AUC", "library", f"{path.stem.partition('_')[2]} ({others})", result["ours"], "")
    if results:
        means = {name: float(np.mean([result[name] for result in results])) for name in results[0]}
        case = f"mean of {len(results)} sets"
        for peer in ("IsolationForest", "KNN", "ECOD"):
            yield Row("Outliers: AUC", "library", case, means["ours"], "", peer, means[peer], "0.01 above")
        yield Row("Outliers: AUC", "library", f"{case}, each tuned on its labels", means["tuned"], "")
