"""Each kind of goal against the solvers that offer it and are given the true chain. PyBullet judges the answers."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import mink
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation
from support.arms import angles, distances, learned
from support.ik import ORIENTATION_TOLERANCE, POSITION_TOLERANCE, WARM_SPREAD, Queries, open_arm
from support.tasks import learned_with_play, out_and_back, tilts, tips

from benchmarks import ik_peers
from benchmarks.harness import Row, time_calls
from benchmarks.ik_peers import Solver
from epigrad_ros import ArmMemory
from epigrad_ros.simulation import SimulatedArm

QUERIES, ROUNDS = 1000, 3
TIP, SHIFT = np.array([0.01, 0.02, 0.08]), np.array([0.2, -0.1, 0.05])  # m
LOOSE = {"tolerance": 2e-3, "orientation_tolerance": 0.05}
Judge = Callable[[Queries, np.ndarray], np.ndarray]


def rows() -> Iterator[Row]:
    for name in "hobby", "industrial", "panda":
        with open_arm(name) as (arm, urdf):
            for warm in True, False:
                yield from _goals(f"{name}, {'warm' if warm else 'cold'}", arm, urdf, warm)
            if name != "panda":  # MuJoCo does not read its meshes
                yield _nearest(name, arm, urdf)


def _goals(name: str, arm: SimulatedArm, urdf: Path, warm: bool) -> Iterator[Row]:
    rng, memory, chain = np.random.default_rng(0), learned(arm, 1000), ik_peers.toolbox_chain(arm, urdf)
    has_mink, plain = not name.startswith("panda"), Queries.draw(arm, QUERIES, warm, rng)

    def meets(distance: float, angle: float, between: Any = angles) -> Judge:
        def judge(queries: Queries, answers: np.ndarray) -> np.ndarray:
            positions, orientations = arm.poses(answers)
            is_near = distances(positions, queries.positions) <= distance
            return is_near & (between(orientations, queries.quaternions) <= angle)

        return judge

    # The Toolbox masks an axis of the world, so it offers a free axis of the tool only where that is vertical.
    upright, peers = _upright(arm, memory, warm, rng), [ik_peers.toolbox(chain, [1, 1, 1, 1, 1, 0])]
    peers += [_mink(urdf, [1, 1, 0])] if has_mink else []
    yield _race(
        f"{name}, free axis",
        _ours(memory.solve, free="z"),
        peers,
        upright,
        meets(POSITION_TOLERANCE, ORIENTATION_TOLERANCE, tilts),
    )

    wobble = Rotation.from_rotvec(rng.normal(0, 0.01, (QUERIES, 3))) * Rotation.from_quat(plain.quaternions)
    weights = np.repeat([1.0, (LOOSE["tolerance"] / LOOSE["orientation_tolerance"]) ** 2], 3)
    peer = ik_peers.toolbox(chain, weights, LOOSE["tolerance"] ** 2 / 2)
    loose = replace(plain, quaternions=wobble.as_quat())
    yield _race(f"{name}, tolerances", _ours(memory.solve, **LOOSE), [peer], loose, meets(*LOOSE.values()))

    if has_mink:
        wobble = Rotation.from_rotvec(rng.normal(0, 0.2, (QUERIES, 3))) * Rotation.from_quat(plain.quaternions)
        tilted, ours = replace(plain, quaternions=wobble.as_quat()), _ours(memory.solve, position_first=True)
        yield _race(f"{name}, position first", ours, [_mink(urdf, 0.003)], tilted, meets(POSITION_TOLERANCE, np.pi))

    exact, peer = meets(POSITION_TOLERANCE, ORIENTATION_TOLERANCE), ik_peers.toolbox(chain)
    memory.set_tool("tip", TIP)
    memory.set_frame("table", SHIFT)
    ours = _ours(memory.solve, tool="tip", frame="table")

    def at_tips(queries: Queries) -> list[tuple[Any, ...]]:
        positions = queries.positions + Rotation.from_quat(queries.quaternions).apply(TIP) - SHIFT
        return ours.arguments(replace(queries, positions=positions))

    yield _race(f"{name}, tool and frame", replace(ours, arguments=at_tips), [peer], plain, exact)
    loose_arm = learned_with_play(arm, np.full(len(arm.limits), 0.002), rng, smooth=False)
    yield _race(f"{name}, backlash", _ours(loose_arm.solve, backlash=True), [peer], plain, meets(0.01, 0.05))


def _upright(arm: SimulatedArm, memory: ArmMemory, warm: bool, rng: np.random.Generator) -> Queries:
    """Targets with the tool's z up or down, at any roll. The memory finds joints for them, and PyBullet their poses."""
    positions, _ = arm.poses(arm.random_joints(20 * QUERIES, rng))
    flips = Rotation.from_rotvec(np.outer(rng.choice([0, np.pi], len(positions)), [1, 0, 0])).as_quat()
    found = memory.solve_many(positions, flips, arm.random_joints(len(positions), rng), free="z")
    joints = found.joints[found.success][:QUERIES]
    near = np.clip(joints + rng.normal(0, WARM_SPREAD, joints.shape), *arm.limits.T)
    rolls = Rotation.from_rotvec(np.outer(rng.normal(0, 0.3, len(joints)), [0, 0, 1]))
    turns = (rolls * Rotation.from_quat(arm.poses(joints)[1])).as_quat()
    return Queries(tips(arm, joints, np.zeros(3)), turns, near if warm else arm.random_joints(len(joints), rng))


def _nearest(name: str, arm: SimulatedArm, urdf: Path) -> Row:
    """Steps along a line that leaves the workspace, each from our answer for the target before."""
    memory, start = learned(arm, 1000), 0.3 * arm.limits[:, 1]
    positions = out_and_back(arm, start)
    joints = memory.solve_path(positions, None, start, nearest=True).joints
    queries = Queries(positions[1:], np.tile([0.0, 0, 0, 1], (len(positions) - 1, 1)), joints[:-1])
    least = distances(arm.poses(joints[1:])[0], positions[1:])

    def judge(queries: Queries, answers: np.ndarray) -> np.ndarray:
        return distances(arm.poses(answers)[0], queries.positions) < least[: len(answers)] + 0.005

    ours = _ours(lambda position, _, start: memory.step(position, None, start, nearest=True))
    return _race(f"{name}, nearest pose, a step", ours, [_mink(urdf, 0.0, steps=1, damping=1.0)], queries, judge)


def _ours(method: Callable[..., Any], **task: Any) -> Solver:
    def arguments(queries: Queries) -> list[tuple[np.ndarray, ...]]:
        return list(zip(queries.positions, queries.quaternions, queries.starts, strict=True))

    return Solver("ours", functools.partial(method, **task), arguments, lambda solution, _: solution.joints)


def _mink(urdf: Path, orientation_cost: Any, steps: int = 50, damping: float = 0.1) -> Solver:
    """mink's differential IK within the limits, repeated until it stands still."""
    spec = mujoco.MjSpec.from_file(str(urdf))
    spec.compiler.fusestatic = False
    configuration = mink.Configuration(model := spec.compile())
    task, limits = (
        mink.FrameTask("tool", "body", 1.0, orientation_cost, lm_damping=damping),
        [mink.ConfigurationLimit(model)],
    )

    def call(target: mink.SE3, start: np.ndarray) -> np.ndarray:
        configuration.update(start)
        task.set_target(target)
        for _ in range(steps):
            velocity = mink.solve_ik(configuration, [task], 1.0, "daqp", limits=limits)
            configuration.integrate_inplace(velocity, 1.0)
            if np.abs(velocity).max() < 3e-3:
                break
        return configuration.q

    def arguments(queries: Queries) -> list[tuple[Any, ...]]:
        return list(zip(map(mink.SE3.from_matrix, queries.matrices()), queries.starts, strict=True))

    return Solver("mink", call, arguments, lambda result, _: result, 200 if steps > 1 else None)


def _race(case: str, ours: Solver, peers: list[Solver], queries: Queries, judge: Judge) -> Row:
    """Against the fastest of `peers`."""
    solvers, times, shares = [ours, *peers], np.full(1 + len(peers), np.inf), {}
    for _ in range(ROUNDS):
        for place, solver in enumerate(solvers):
            own = queries.first(solver.most_queries or len(queries.starts))
            seconds, results = time_calls(solver.call, solver.arguments(own))
            times[place] = min(times[place], 1e6 * seconds.mean())
            shares[place] = judge(own, np.array([*map(solver.joints, results, own.starts)])).mean()
    best = 1 + times[1:].argmin()
    peer = f"{solvers[best].name} ({shares[best]:.1%} met)"
    return Row("solve", "library", f"{case} ({shares[0]:.1%} met)", times[0], "µs", peer, times[best], "4x")
