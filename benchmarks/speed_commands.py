"""The file commands as whole processes, beside scripts that only read the same input.

A peer here learns nothing and checks nothing, so it is the floor under any tool built on that library.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from support.arms import NOISE
from support.tables import write_table

from benchmarks.harness import Row
from benchmarks.long_bags import write_bag
from epigrad_ros.arm import compile_kernels
from epigrad_ros.simulation import SimulatedArm

POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
EPIGRAD = ("-m", "epigrad_ros.cli")
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1])"
PANDAS_BOTH_WAYS = f"{PANDAS}.to_csv(sys.argv[2])"
MATPLOTLIB = """import sys, pandas, matplotlib.figure
table, figure = pandas.read_csv(sys.argv[1]), matplotlib.figure.Figure(figsize=(11, 8))
for axes in figure.subplots(2, 2).flat: axes.scatter(table.x[:4000], table.y[:4000], c=table.z[:4000])
figure.savefig(sys.argv[2])"""
ROSBAGS = """import sys, rosbags.rosbag2, rosbags.typesys as types
store = types.get_typestore(types.Stores.ROS2_JAZZY)
with rosbags.rosbag2.Reader(sys.argv[1]) as reader:
    for connection, _, data in reader.messages(): store.deserialize_cdr(data, connection.msgtype)"""
COMPILE = "from epigrad_ros import arm, motion; arm.compile_kernels(); motion.compile_kernels()"
LIBRARIES = "import numba, scipy.spatial.transform"


def run(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of a Python process. A fresh parent keeps this one's size out of the peak."""
    launcher = (
        "import resource, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-S", "-c", launcher, sys.executable, *map(str, arguments)]
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - began, int(done.stdout) / 1024


def compare(case: str, ours: tuple, peer: str, theirs: tuple, targets: tuple[str, str] | None = None) -> Iterator[Row]:
    """A row for the time and, if there are `targets`, one for the memory."""
    (seconds, peak), (peer_seconds, peer_peak) = run(*EPIGRAD, *ours), run("-c", *theirs)
    yield Row(f"epigrad {ours[0]}", "command", case, seconds, "s", peer, peer_seconds, targets[0] if targets else "")
    if targets:
        yield Row(f"epigrad {ours[0]}, peak memory", "command", case, peak, "MB", peer, peer_peak, targets[1])


def bag_rows(minutes: int, storage: str, targets: tuple[str, str]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, SimulatedArm("panda") as arm:
        bag = write_bag(Path(folder, "bag"), arm, minutes, storage, lag=0.04)
        case = f"{minutes}-minute {storage} bag, joints and poses at 500 Hz, 40 ms lag"
        yield from compare(
            case, ("learn", bag, "-o", Path(folder, "arm.npz")), "rosbags, reading", (ROSBAGS, bag), targets
        )


def rows() -> Iterator[Row]:
    compile_kernels()
    yield from compare("start-up", ("--help",), "import click", ("import click",), None)
    with tempfile.TemporaryDirectory() as empty:
        taken, _ = run("-c", f"import os; os.environ['NUMBA_CACHE_DIR'] = {empty!r}; {COMPILE}")
    yield Row("first compile", "library", "every kernel", taken, "s")
    with tempfile.TemporaryDirectory() as name, SimulatedArm("panda") as arm:
        folder, rng = Path(name), np.random.default_rng(0)
        memory, picture = folder / "arm.npz", folder / "check.png"
        joints, middle = arm.random_joints(100_000, rng), arm.limits.mean(axis=1)
        columns = np.hstack([joints, *arm.measure(joints, rng, *NOISE)])
        for count in 300, 100_000:
            table, case = folder / f"{count}.csv", f"{count:,} rows"
            write_table(table, [*arm.joint_names, *POSE], columns[:count])
            learn, large = ("learn", table, "-o", memory), ("", "") if count > 300 else None
            yield from compare(case, learn, "pandas, reading", (PANDAS, table), large)
            drawing = (MATPLOTLIB, table, folder / "peer.png")
            yield from compare(case, ("check", memory, table, "-o", picture), "pandas and matplotlib", drawing, large)
            targets = write_table(folder / "targets.csv", POSE, *arm.poses(middle + 0.9 * (joints[:count] - middle)))
            for command, source in ("predict", table), ("solve", targets):
                copying = (PANDAS_BOTH_WAYS, source, folder / "peer.csv")
                ours = (command, memory, source, "-o", folder / f"{command}.csv")
                yield from compare(case, ours, "pandas, reading and writing", copying, large)
        one = (("solve", memory, 0.4, 0.1, 0.5), ("predict", memory, *arm.home), ("info", memory), ("export", memory))
        one += (("solve", memory, 0.4, 0.1, 0.5, 1, 0, 0, 0, "--all"), ("tool", memory, "pen", 0, 0, 0.1))
        one += (("frame", memory, "table", 0.3, 0, 0),)
        for ours in one:
            yield from compare("one answer", ours, "import numba and SciPy", (LIBRARIES,))
    yield from bag_rows(10, "MCAP", ("30 s", "1 GB"))
