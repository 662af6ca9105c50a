"""Thirty minutes of every load at once."""

from collections.abc import Iterator

import numpy as np
from support.stress.soak import soak

from benchmarks.harness import Row

MINUTES = 30
FAULTS = ("commands into the unlearned box", "breaches", "goals: not following")


def rows() -> Iterator[Row]:
    result = soak(60 * MINUTES)
    _, middle, last = (float(np.median(third)) for third in np.array_split(result.megabytes, 3))
    dropped = {count.reason: count.count for count in result.status.dropped}
    figures = [
        ("next states a second", result.next_state_rate, "Hz", "100"),
        *((f"IK requests: {fate}", count, "", "") for fate, count in result.calls.items() if fate != "shunned"),
        ("IK requests lost", result.calls["lost"], "", "0"),
        ("wrong answers", result.calls["wrong"], "", "0"),
        ("answers in the unlearned box", result.calls["shunned"], "", "0"),
        *((kind, count, "", "") for kind, count in sorted(result.moving.items()) if kind not in FAULTS),
        *((kind, result.moving[kind], "", "0") for kind in FAULTS),
        ("changes sent", result.changes, "", ""),
        ("changes refused", len(result.refused_changes), "", "0"),
        ("longest wait for an acknowledgement", result.longest_change, "s", ""),
        ("false alarms of a changed arm", result.status.changes, "", "0"),
        ("poses left unpaired", dropped["unpaired"], "", ""),
        ("samples stored", result.status.samples, "", ""),
        ("memory of node and worker, middle third", middle, "MB", ""),
        ("memory of node and worker, last third", last, "MB", "flat"),
    ]
    for case, value, unit, target in figures:
        yield Row(f"soak, {MINUTES} minutes", "ROS", case, value, unit, target=target)
