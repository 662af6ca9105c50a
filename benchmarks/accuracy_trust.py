"""Whether answers are as good as they say: arms, crossed with ways of sampling them and with flaws.

`python -m benchmarks.accuracy_trust panda sagging` runs single arms. Each cell that misses a target gets a row.
"""

import itertools
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from support import trust
from support.real_data import DATA, tiago_folds

from benchmarks.harness import Row, table_line

SEED = 9  # none that the fit was developed with
LIMITS = {1: 0.1, 3: 0.005, 10: 0.0}  # shares of the answers that may miss by so many times their uncertainty


@dataclass(frozen=True)
class Outcome:
    name: str
    ready: bool
    determined: bool
    solved: float
    beyond: dict[int, float]
    error_ratio: float
    lacks: str

    def faults(self) -> Iterator[tuple[str, float, str, str]]:
        for times, most in LIMITS.items():
            if self.beyond[times] > most:
                yield f"beyond {times}x", 100 * self.beyond[times], "%", f"≤ {100 * most:g}%"
        if self.ready and not 1 / 1.5 <= self.error_ratio <= 1.5:
            yield "reported over true error", self.error_ratio, "x", "0.67x to 1.5x"
        if self.solved < 0.95 and self.determined:
            yield "solved", 100 * self.solved, "%", "≥ 95%"
        elif self.solved < 0.9 and not self.lacks:
            yield "solved, with no word on what it lacks", 100 * self.solved, "%", "≥ 90%"


def outcome_of(arm: str, sampling: str, oriented: bool, flaw: str) -> Outcome:
    cell = trust.cross(arm, sampling, oriented, flaw, SEED)
    name, report = f"{arm}, {sampling}, {'poses' if oriented else 'positions'}, {flaw}", cell.memory.report
    beyond, determined = (
        {times: cell.verdict.beyond(times) for times in LIMITS},
        trust.is_determined(arm, sampling, flaw),
    )
    return Outcome(name, report.ready, determined, cell.verdict.solved, beyond, cell.error_ratio, report.lacks)


def rows(arms: Sequence[str] = tuple(trust.ARMS)) -> Iterator[Row]:
    with ProcessPoolExecutor() as pool:
        for arm in arms:
            cells = zip(*itertools.product([arm], trust.SAMPLINGS, (True, False), trust.FLAWS), strict=True)
            yield from summary(arm, list(pool.map(outcome_of, *cells)))
    if DATA.is_dir():
        yield from few_real_rows()


def summary(arm: str, outcomes: list[Outcome]) -> Iterator[Row]:
    def row(case: str, value: float, unit: str, target: str = "") -> Row:
        return Row("trust", "library", case, value, unit, target=target)

    passed = sum(not any(outcome.faults()) for outcome in outcomes)
    yield row(f"{arm}, cells that meet every target", passed, "", f"{len(outcomes)}")
    yield row(
        f"{arm}, beyond their uncertainty, worst cell", 100 * max(each.beyond[1] for each in outcomes), "%", "≤ 10%"
    )
    yield row(
        f"{arm}, solved where determined, worst cell",
        100 * min(o.solved for o in outcomes if o.determined),
        "%",
        "≥ 95%",
    )
    for outcome in outcomes:
        for what, value, unit, target in outcome.faults():
            yield row(f"{outcome.name}: {what}", value, unit, target)


def few_real_rows() -> Iterator[Row]:
    _, errors, inside = tiago_folds()
    yield Row("predict", "library", "TIAGo, five folds, mean error", 1e3 * np.mean(errors), "mm")
    yield Row("predict", "library", "TIAGo, five folds, in the 95% region", 100 * inside, "%")


if __name__ == "__main__":
    for result in rows(sys.argv[1:]):
        print(table_line(result.cells()), flush=True)
