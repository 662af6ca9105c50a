"""`kill -9` in the middle of a save, a hundred times over one memory file."""

from collections.abc import Iterator

from support.stress.kills import FAULTS, kill_while_saving

from benchmarks.harness import Row

KILLS = 100


def rows() -> Iterator[Row]:
    counts = kill_while_saving(KILLS)
    for case in ("kills that left a draft", *FAULTS):
        yield Row(f"{KILLS} kills during saving", "ROS", case, counts[case], "", target="0" if case in FAULTS else "")
