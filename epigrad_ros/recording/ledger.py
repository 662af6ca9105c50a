"""What became of the messages: a count for each fate, and a log line for each cause."""

import math
import threading
from collections import Counter, deque
from dataclasses import dataclass
from typing import SupportsInt

QUIET = 60.0  # s without a cause before it earns another log line
MAX_NOTICES = 32  # kept for a reader that never comes


@dataclass(frozen=True)
class Counts:
    """Messages by their fate."""

    paired: int = 0  # poses that became samples
    dropouts: int = 0  # poses with NaN, a position of all zeros or no unit quaternion
    frozen: int = 0  # poses that stayed the same to the last bit while the joints moved
    repeated: int = 0  # poses of an arm that stands still
    unpaired: int = 0  # poses in a gap of the joint states
    unstamped: int = 0  # messages with a zero stamp
    out_of_order: int = 0  # messages stamped no later than the one before
    other_frame: int = 0  # poses in another frame than the first
    malformed: int = 0  # joint states whose names and positions do not match
    time_jumps: int = 0  # times that the clock went back


class Ledger:
    """Counts and log lines, from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._last_seen: dict[str, float] = {}
        self._lines: deque[str] = deque(maxlen=MAX_NOTICES)

    @property
    def counts(self) -> Counts:
        with self._lock:
            return Counts(**self._counts)

    def count(self, fate: str, number: SupportsInt = 1) -> int:
        """Add to one field of `Counts`, and return its total."""
        with self._lock:
            self._counts[fate] += int(number)
            return self._counts[fate]

    def notice(self, cause: str, now: float, line: str) -> None:
        """Log `line`, unless its cause is still going on since the last time."""
        with self._lock:
            if now - self._last_seen.get(cause, -math.inf) > QUIET:
                self._lines.append(line)
            self._last_seen[cause] = now

    def notices(self) -> list[str]:
        """The lines logged since the last call."""
        with self._lock:
            lines = list(self._lines)
            self._lines.clear()
        return lines
