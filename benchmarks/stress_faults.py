"""What goes wrong around the node, many times over."""

from collections.abc import Iterator

from support.stress import faults

from benchmarks.harness import Row


def rows() -> Iterator[Row]:
    trials = [
        (faults.restart_the_simulator, 10),
        (faults.lose_clients, 20),
        (faults.hold_up_a_client, 10),
        (faults.signal_twice, 10),
        (faults.fill_the_disk, 10 * faults.may_mount()),
    ]
    for trial, times in trials:
        if times:
            trial(times)
            yield Row("faults", "ROS", trial.__name__.replace("_", " "), times, "survived", target=str(times))
