"""Starting from a URDF: reading it, correcting it from rows or sockets, solving with its shapes, and writing it."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from epigrad_ros.srv import LearnSockets
from support.ik import Queries
from support.nominal import HAND, PANDA, built_panda, in_sockets, seen
from support.ros.client import alone, serving
from support.tables import write_table

from benchmarks import ik_peers
from benchmarks.harness import Row
from benchmarks.speed_arm import calibrate, microseconds, seconds
from benchmarks.speed_commands import LIBRARIES, PANDAS, POSE, compare
from benchmarks.speed_ik import default_solve
from benchmarks.speed_ros import Stopwatch
from epigrad_ros import ArmMemory
from epigrad_ros.arm import compile_kernels
from epigrad_ros.ros.client import SERVICES
from epigrad_ros.ros.convert import configurations_of
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.description import read_urdf

URDF = "--urdf", PANDA, "--tool", HAND
SOCKETS, SPACING = [[0.45, -0.025, 0.1], [0.45, 0.025, 0.1]], 0.05


def rows() -> Iterator[Row]:
    compile_kernels()
    with tempfile.TemporaryDirectory() as name, built_panda(Path(name), seed=3) as arm:
        yield from _rows_of_poses(arm, Path(name))
        yield from _sockets(arm, Path(name))


def _rows_of_poses(arm: SimulatedArm, folder: Path) -> Iterator[Row]:
    rng, file = np.random.default_rng(3), folder / "arm.npz"
    ours, theirs = seconds(ArmMemory.from_urdf, PANDA, HAND), seconds(lambda: SimulatedArm(PANDA, HAND).close())
    yield Row("from_urdf", "library", "a Panda with its meshes", ours, "s", "PyBullet, loading", theirs)
    for count in 20, 20_000:
        joints, case = arm.random_joints(count, rng), f"from a URDF, {count:,} rows"
        poses = seen(arm, joints, rng)
        memories = [ArmMemory.from_urdf(PANDA, HAND) for _ in range(3)]
        ours = seconds(lambda given, *samples: given.append(given.pop(0).learn(*samples)), memories, joints, *poses)
        yield Row("learn", "library", case, ours, "s", "SciPy least_squares", seconds(calibrate, memories[0]))
        table = write_table(folder / f"{count}.csv", [*arm.joint_names, *POSE], joints, *poses)
        yield from compare(case, ("learn", table, "-o", file, *URDF), "pandas, reading", (PANDAS, table))
    memory, peer = memories[0], ik_peers.toolbox(ik_peers.toolbox_chain(arm, arm.model.urdf))
    goals = joints[memory.allows(joints)][:2000]
    queries = Queries(*arm.poses(goals), np.clip(goals + rng.normal(0, 0.1, goals.shape), *arm.limits.T))
    ours, theirs = (microseconds(solver, queries).mean() for solver in (default_solve(memory), peer))
    yield Row("solve", "library", "warm, clear of a URDF's shapes", ours, "µs", f"{peer.name}, unguarded", theirs)
    yield Row("export_urdf", "library", "corrected", 1e3 * seconds(memory.export_urdf, folder / "arm.urdf"), "ms")
    export = "export", file, "-o", folder / "arm.urdf"
    yield from compare("a corrected URDF", export, "import numba and SciPy", (LIBRARIES,))


def _sockets(arm: SimulatedArm, folder: Path) -> Iterator[Row]:
    node = {"robot_description": read_urdf(PANDA).text, "tool_link": HAND, "memory_file": folder / "node.npz"}
    with alone() as client, serving(client, **node):
        watch = Stopwatch(client.node.context)
        for count in 30, 300:
            pair = in_sockets(arm, arm.model.urdf, SOCKETS, count, np.random.default_rng(3))
            case, memory = f"{2 * count} poses in two sockets", ArmMemory.from_urdf(PANDA, HAND)
            yield Row("learn_sockets", "library", case, seconds(memory.learn_sockets, pair, SPACING), "s")
            tables = [write_table(folder / f"{i}.csv", list(arm.joint_names), each) for i, each in enumerate(pair)]
            command = "sockets", *tables, "--spacing", SPACING, "-o", folder / "sockets.npz", *URDF
            yield from compare(case, command, "pandas, reading", (PANDAS, tables[0]))
            touches, counts = configurations_of(np.vstack(pair)), list(map(len, pair))
            with watch.service("epigrad/learn_sockets", LearnSockets) as timed:
                taken = timed([LearnSockets.Request(touches=touches, counts=counts, spacing=SPACING)])[0]
            yield Row("learn_sockets", "ROS", case, taken, "ms")
        with watch.service("epigrad/export_urdf", SERVICES["export_urdf"]) as timed:
            yield Row(
                "export_urdf", "ROS", "corrected", np.median(timed([SERVICES["export_urdf"].Request()] * 3)), "ms"
            )
