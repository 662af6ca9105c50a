"""`epigrad learn` on the other storage format, and on a bag ten times the usual length. It takes some minutes."""

from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.speed_commands import bag_rows


def rows() -> Iterator[Row]:
    yield from bag_rows(10, "SQLITE3", ("30 s", "1 GB"))
    yield from bag_rows(100, "MCAP", ("ten times the 10-minute bag's", ""))
