"""`plan` against OMPL's RRT-Connect with PyBullet's checks, on moves whose straight way is blocked."""

import time
from collections.abc import Iterator

import numpy as np
from ompl import base, geometric, util
from support.arms import swept
from support.scenes import along, blocked_moves, examples, unlearn_boxes, world

from benchmarks.harness import Row, time_calls
from epigrad_ros.arm import compile_kernels
from epigrad_ros.simulation import SimulatedArm

MOVES, PEER_MOVES = 500, 60
RESOLUTION = 0.04  # rad between the peer's checks of a move, as between ours close to examples
TIME_LIMIT = 10.0  # s


def rows() -> Iterator[Row]:
    compile_kernels()
    util.setLogLevel(util.LogLevel.LOG_ERROR)
    for scene in ("pillar", "shelf", "table"):
        arm = world("panda", scene)
        for kind in ("boxes", "examples"):
            rng = np.random.default_rng(1)
            memory = swept(arm, rng)
            unlearn_boxes(memory, scene) if kind == "boxes" else memory.unlearn(examples("panda", scene))
            moves, probes = blocked_moves(arm, memory, MOVES, rng), arm.random_joints(5000, rng)
            seconds, plans = time_calls(memory.plan, list(map(tuple, moves)))
            paths = [plan.joints for plan in plans if plan.success]
            peer = np.array([rrt_connect(arm, *ends) for ends in moves[:PEER_MOVES]])
            both = np.array([plan.success for plan in plans[:PEER_MOVES]]) & np.isfinite(peer[:, 2])
            lengths = np.array([length_of(plan.joints) for plan in plans[:PEER_MOVES]])
            touching = np.mean([arm.collides(along(path)).any() for path in paths])
            ms, name = 1e3 * seconds[:PEER_MOVES], "OMPL"
            for case, *figures in (
                ("free poses allowed", 100 * memory.allows(probes[~arm.collides(probes)]).mean(), "%"),
                ("planned", 100 * len(paths) / MOVES, "%", "", None, "≥ 95%"),
                ("plans that touch", 100 * touching, "%", "", None, "0" if kind == "boxes" else "≤ 1%"),
                ("mean length", lengths[both].mean(), "rad", name, peer[both, 2].mean(), "0.83x"),
                ("mean time", ms.mean(), "ms", name, 1e3 * peer[:, 1].mean(), "10x"),
                ("median time", np.median(ms), "ms", name, 1e3 * np.median(peer[:, 1]), "10x"),
                ("mean time", ms.mean(), "ms", "OMPL, before simplifying", 1e3 * peer[:, 0].mean()),
            ):
                yield Row("plan", "library", f"{scene} as {kind}, {case}", *figures)


def length_of(path: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())


def rrt_connect(arm: SimulatedArm, start: np.ndarray, goal: np.ndarray) -> tuple[float, float, float]:
    """The seconds until a first path and until it is simplified, and its length then."""
    count, client, body = len(start), arm.client, arm.body
    space, bounds = base.RealVectorStateSpace(count), base.RealVectorBounds(count)
    for joint, (lower, upper) in enumerate(arm.limits):
        bounds.setLow(joint, lower)
        bounds.setHigh(joint, upper)
    space.setBounds(bounds)
    space.setLongestValidSegmentFraction(RESOLUTION / space.getMaximumExtent())
    closest_points, place = client.getClosestPoints, client.resetJointStatesMultiDof
    obstacles = [each for each in map(client.getBodyUniqueId, range(client.getNumBodies())) if each != body.id]

    def is_free(state: base.State) -> bool:
        place(body.id, body.indices, [(state[joint],) for joint in range(count)])
        return not any(closest_points(body.id, obstacle, 0.0) for obstacle in obstacles)

    setup, ends = geometric.SimpleSetup(space), (space.allocState(), space.allocState())
    for state, joints in zip(ends, (start, goal), strict=True):
        for joint, value in enumerate(joints):
            state[joint] = value
    setup.setStateValidityChecker(is_free)
    setup.setStartAndGoalStates(*ends)
    setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
    setup.setup()
    began = time.perf_counter()
    setup.solve(TIME_LIMIT)
    found = time.perf_counter() - began
    if not setup.haveExactSolutionPath():
        return found, found, np.inf
    setup.simplifySolution()
    return found, time.perf_counter() - began, setup.getSolutionPath().length()
