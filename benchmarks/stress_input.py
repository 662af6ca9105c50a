"""Generated messages, damaged files, and requests of ten times their limit."""

from collections.abc import Iterator

from support.stress.bad_input import damaged_files, generated_messages, past_the_limits

from benchmarks.harness import Row


def rows() -> Iterator[Row]:
    for case, count in generated_messages(500).items():
        yield Row("generated messages", "ROS", case, count, "")
    for case, count in damaged_files(2000).items():
        yield Row("cut or altered files", "library", case, count, "")
    for case, seconds in past_the_limits(10).items():
        yield Row("refusal at ten times a limit", "ROS", case, seconds, "s")
