"""The row that every benchmark yields, how calls are timed, and how the table is written."""

import contextlib
import gc
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

HEADER = ("Feature", "Interface", "Case", "Ours", "Peer", "Theirs", "Theirs / ours", "Target")


@dataclass(frozen=True)
class Row:
    """One figure, beside a peer's from the same run where there is one."""

    feature: str
    interface: str  # "library", "command" or "ROS"
    case: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    target: str = ""

    def cells(self) -> tuple[str, ...]:
        theirs = "" if self.theirs is None else self._amount(self.theirs)
        ratio = f"{self.theirs / self.ours:.2f}x" if self.theirs is not None and self.ours else ""
        return self.feature, self.interface, self.case, self._amount(self.ours), self.peer, theirs, ratio, self.target

    def _amount(self, value: float) -> str:
        digits = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        return f"{digits} {self.unit}".strip()


def table_line(cells: Iterable[str]) -> str:
    """One line of a Markdown table."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


@contextlib.contextmanager
def paused_collector() -> Iterator[None]:
    """A full collection stalls the measuring process for 0.2 s."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def time_calls(function: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]) -> tuple[np.ndarray, list[Any]]:
    """The seconds that each call took and what it returned, with the garbage collector paused, as in `timeit`."""
    seconds, results, clock = [], [], time.perf_counter
    with paused_collector():
        for row in arguments:
            began = clock()
            result = function(*row)
            seconds.append(clock() - began)
            results.append(result)
    return np.array(seconds), results
