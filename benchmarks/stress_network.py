"""Two arms in two namespaces, and one arm across two test hosts for a minute."""

from collections.abc import Iterator

from support.stress.network import may_make_hosts, two_hosts, two_namespaces

from benchmarks.harness import Row


def rows() -> Iterator[Row]:
    two_namespaces(500)
    yield Row("two namespaces", "ROS", "right answers from each arm's own node", 500, "", target="500")
    if may_make_hosts():
        counts = two_hosts(60)
        for case in dict.fromkeys(["lost", "wrong", *counts]):
            if case != "shunned":
                yield Row("two hosts", "ROS", case, counts[case], "", target="0" if case in ("lost", "wrong") else "")
