"""The arm calibrates itself from a few jogs, in simulated time: with and without limits, and two styles of jogging."""

from collections.abc import Iterator

import numpy as np
from support.calibrating import trial

from benchmarks.harness import Row

RUNS, ACCURACIES = 20, {"panda": 3e-4, "sagging": 5e-4}


def rows() -> Iterator[Row]:
    for model, accuracy in ACCURACIES.items():
        trials = (trial(model, seed, accuracy, limits=seed % 2, returning=seed % 4 < 2) for seed in range(RUNS))
        runs, touched, errors = zip(*trials, strict=True)
        figures = [
            ("confirmed", sum(run.outcome.success for run in runs), "", str(RUNS)),
            ("runs with a contact", sum(touched), "", "0"),
            ("true error, mean", 1e3 * np.mean(errors), "mm", ""),
            ("true error, worst run", 1e3 * max(errors), "mm", f"≤ {1e3 * accuracy:g} mm"),
            ("poses, median", np.median([run.progress.poses for run in runs]), "", ""),
            ("duration, median", np.median([run.seconds for run in runs]), "s", ""),
        ]
        for case, value, unit, target in figures:
            yield Row("calibrate", "library", f"{model}, {RUNS} runs, {case}", value, unit, target=target)
