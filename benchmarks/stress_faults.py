"""What goes wrong around the node, many times over."""

from collections.abc import Iterator

from support.stress.faults import fill_the_disk, lose_clients, may_mount, restart_the_simulator, signal_twice

from benchmarks.harness import Row


def rows() -> Iterator[Row]:
    trials = [(restart_the_simulator, 10), (lose_clients, 20), (signal_twice, 10), (fill_the_disk, 10 * may_mount())]
    for trial, times in trials:
        if times:
            trial(times)
            yield Row("faults", "ROS", trial.__name__.replace("_", " "), times, "survived", target=str(times))
