"""The arm's memory beyond a plain solve: fitting, predicting, paths, joint errors, unlearned places and refusals."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import toppra
from roboticstoolbox import ET, ETS
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from support.arms import NOISE, learned
from support.ik import WARM_SPREAD, Queries, open_arm
from support.real_data import DATA, learned_real, real_arm

from benchmarks import ik_peers
from benchmarks.accuracy_online import SCENES, Obstacle
from benchmarks.harness import Row, time_calls
from benchmarks.speed_ik import default_solve
from epigrad_ros import ArmMemory
from epigrad_ros.arm import JointBox, ToolSphere, compile_kernels
from epigrad_ros.arm.moves.move import Limits
from epigrad_ros.arm.moves.timing import GRID, timed
from epigrad_ros.simulation import SimulatedArm

ROUNDS = 3
LIMITS = Limits(np.ones(7), np.full(7, 5.0))
STREAM = """
import pathlib, re, time, numpy as np
from epigrad_ros import ArmMemory
from epigrad_ros.arm import compile_kernels
samples = np.load({path!r})
compile_kernels()
memory, began = ArmMemory(list("abcdefg")), time.perf_counter()
if {batches} == 1:
    memory.learn(samples[:, :7], samples[:, 7:10], samples[:, 10:])
else:
    for rows in np.array_split(samples, {batches}):
        memory.observe(rows[:, :7], rows[:, 7:10], rows[:, 10:])
assert memory.ready
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())  # ru_maxrss counts the parent too
print(time.perf_counter() - began, int(peak[1]) / 1024)
"""


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    return time_calls(function, [arguments] * ROUNDS)[0].min()


def microseconds(solver: ik_peers.Solver, queries: Queries) -> np.ndarray:
    """The times of each call in the solver's best round."""
    return 1e6 * min((time_calls(solver.call, solver.arguments(queries))[0] for _ in range(ROUNDS)), key=np.mean)


def rows() -> Iterator[Row]:
    compile_kernels()
    yield from fitting()
    with open_arm("panda") as (arm, urdf):
        chain = ik_peers.toolbox_chain(arm, urdf)
        yield from large_fits(arm)
        yield from querying(arm, chain)
        yield from unlearning(arm, chain)
    for name in ("ur5", "wam", "ur10") if DATA.is_dir() else ():
        yield with_joint_errors(name)


def fitting() -> Iterator[Row]:
    for name, count in (
        ("panda", 50),
        ("iiwa", 50),
        ("xarm6", 50),
        ("2 joints", 50),
        ("12 joints", 100),
        ("panda", 1000),
    ):
        with open_arm(name) as (arm, _):
            times, memories = time_calls(learned, [(arm, count, seed, NOISE) for seed in range(5)])
            theirs = seconds(calibrate, memories[0])
        case, peer = f"{name}, {count:,} noisy samples, slowest of 5", "SciPy least_squares from the nominal model"
        yield Row("learn", "library", case, times.max(), "s", peer, theirs, "" if name == "12 joints" else "≤ 2 s")
    for name in ("sagging", "continuum"):
        with SimulatedArm(name) as arm:
            taken = time_calls(learned, [(arm, 3000, 0, NOISE)])[0][0]
        yield Row("learn", "library", f"{name}, 3,000 noisy samples", taken, "s")


def calibrate(memory: ArmMemory) -> None:
    """A classical calibration: six parameters a link, from a nominal model that is a little off."""
    chain, samples = memory.chain, memory.samples
    measured = Rotation.from_quat(samples.orientations)

    def residuals(values: np.ndarray) -> np.ndarray:
        offsets, values = np.tile(np.eye(4), (len(chain.links), 1, 1)), values.reshape(-1, 6)
        offsets[:, :3, :3], offsets[:, :3, 3] = Rotation.from_rotvec(values[:, :3]).as_matrix(), values[:, 3:]
        positions, turns = replace(chain, links=chain.links @ offsets).poses(samples.joints)
        angles = (Rotation.from_quat(turns) * measured.inv()).as_rotvec()
        return np.r_[(positions - samples.positions).ravel() / NOISE[0], angles.ravel() / NOISE[1]]

    least_squares(residuals, np.full(6 * len(chain.links), 0.005), ftol=1e-6)


def plain_toppra(waypoints: np.ndarray) -> None:
    """On as many grid points as ours, and with no check of the curve."""
    path = toppra.SplineInterpolator(np.linspace(0, 1, len(waypoints)), waypoints)
    speeds = toppra.constraint.JointVelocityConstraint(LIMITS.speeds)
    accelerations = toppra.constraint.JointAccelerationConstraint(LIMITS.accelerations)
    grid = np.linspace(0, 1, min(len(waypoints), GRID))
    toppra.algorithm.TOPPRA([speeds, accelerations], path, grid).compute_trajectory()


def large_fits(arm: SimulatedArm) -> Iterator[Row]:
    """Each in a process of its own, for its peak memory."""
    rng = np.random.default_rng(0)
    joints = arm.random_joints(100_000, rng)
    samples = np.hstack([joints, *arm.measure(joints, rng, *NOISE)])
    for copies, batches in ((1, 1), (10, 1), (1, 10_000)):
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder, "samples.npy"))
            np.save(path, np.tile(samples, (copies, 1)))
            script = STREAM.format(path=path, batches=batches)
            taken, peak = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
        feature, case = "learn" if batches == 1 else "observe", f"panda, {copies * len(samples):,} samples"
        targeted = copies == batches == 1
        yield Row(feature, "library", case + " by tens" * (batches > 1), taken, "s", target="≤ 10 s" * targeted)
        yield Row(feature, "library", f"{case}, peak memory", peak, "MB", target="≤ 1 GB" * targeted)


def querying(arm: SimulatedArm, chain: ETS) -> Iterator[Row]:
    rng, peer = np.random.default_rng(0), ik_peers.toolbox(chain)
    memory = learned(arm, 20_000, rng, NOISE)
    joints = arm.random_joints(20_000, rng)
    ours, theirs = (
        1e6 * time_calls(call, [(row,) for row in joints[:2000]])[0].mean() for call in (memory.predict, chain.eval)
    )
    yield Row("predict", "library", "one row, with covariance", ours, "µs", "Robotics Toolbox eval, pose alone", theirs)
    each = 1e6 / len(joints)
    ours, theirs = each * seconds(memory.predict, joints), each * seconds(chain.eval, joints)
    yield Row("predict", "library", "20,000 rows, each", ours, "µs", "Robotics Toolbox eval, pose alone", theirs)

    line = np.linspace(arm.home, arm.home + 0.8, 1001)
    path = Queries(*arm.poses(line[1:]), line[:-1])
    ours = 1e3 * seconds(memory.solve_path, path.positions, path.quaternions, arm.home)
    yield Row("solve_path", "library", "1,000 targets, each", ours, "µs", peer.name, microseconds(peer, path).mean())

    for count in 100, 10_000:
        waypoints = arm.home + 0.4 * np.sin(np.outer(np.linspace(0, 3, count), np.arange(1, 8)))
        ours, theirs = seconds(timed, waypoints, LIMITS, memory.allows_path), seconds(plain_toppra, waypoints)
        yield Row("timing a path", "library", f"{count:,} waypoints", 1e3 * ours, "ms", "toppra alone", 1e3 * theirs)

    far = Queries.draw(arm, 50, False, rng)
    far.positions[:] += [2.5, 0, 0]
    ours, theirs = (microseconds(solver, far).max() / 1e3 for solver in (default_solve(memory), peer))
    yield Row("solve", "library", "out of reach, slowest refusal", ours, "ms", peer.name, theirs, "≤ 20 ms")

    yield Row("suggest", "library", "one pose", 1e3 * seconds(memory.suggest), "ms")
    yield Row("suggest", "library", "100 poses", seconds(memory.suggest, 100), "s")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "arm.npz")
        yield Row("save", "library", "20,000 samples", 1e3 * seconds(memory.save, file), "ms")
        yield Row("load", "library", "20,000 samples", 1e3 * seconds(ArmMemory.load, file), "ms")
    yield Row(
        "forget",
        "library",
        "1,000 of 20,000 samples",
        time_calls(memory.forget, [(memory.samples.joints[:1000],)])[0][0],
        "s",
    )


def unlearning(arm: SimulatedArm, chain: ETS) -> Iterator[Row]:
    arm.add_pillar(*SCENES[0][1:])
    scene, peer = Obstacle.around(arm, np.random.default_rng(0)), ik_peers.toolbox(chain)
    memory, theirs = scene.memory, np.percentile(microseconds(peer, scene.queries), 99)
    places = {
        "1,000 examples": [scene.touch[:1000]],
        "10,000 examples": [
            np.resize(scene.touch, (10_000, 7)) + np.random.default_rng(0).normal(0, 0.01, (10_000, 7))
        ],
        "a joint box and a sphere": [JointBox([0, *[-np.inf] * 6], [1, *[np.inf] * 6]), ToolSphere([0.4, 0, 0.5], 0.2)],
    }
    for case, regions in places.items():
        times, names = time_calls(memory.unlearn, [(region,) for region in regions])
        yield Row("unlearn", "library", case, 1e3 * times.sum(), "ms", target="≤ 200 ms")
        ours = np.percentile(microseconds(default_solve(memory), scene.queries), 99)
        yield Row(
            "solve", "library", f"cold, p99, {case} unlearned", ours, "µs", f"{peer.name}, unguarded", theirs, "< 1 ms"
        )
        for name in names:
            memory.lift(name)


def with_joint_errors(name: str) -> Row:
    """The peer is given the learned rigid chain; ours adds the joint errors. Each solves its own model's poses."""
    train, rng = real_arm(name)[0], np.random.default_rng(0)
    memory, goals = learned_real(train), train.joints[rng.integers(len(train), size=2000)]
    starts, chain = np.clip(goals + rng.normal(0, WARM_SPREAD, goals.shape), *memory.limits.T), memory.chain
    predicted, oriented = memory.predict(goals), train.orientations is not None
    turns = predicted.orientation if oriented else [None] * len(goals)
    ours = min(
        time_calls(memory.solve, list(zip(predicted.position, turns, starts, strict=True)))[0].mean()
        for _ in range(ROUNDS)
    )

    elements = ETS(ET.SE3(chain.links[0]))
    for column, link in zip(chain.columns, chain.links[1:], strict=True):
        elements = elements * ET.Rz(qlim=memory.limits[column]) * ET.SE3(link)
    peer = ik_peers.toolbox(elements, np.repeat([1, oriented], 3))
    theirs = microseconds(peer, Queries(*chain.poses(goals), np.ascontiguousarray(starts[:, chain.columns]))).mean()
    return Row(
        "solve", "library", f"{name} with its joint errors, warm, mean", 1e6 * ours, "µs", peer.name, theirs, "1.5x"
    )
