"""The default `solve` and `solve_many` of a memory that learned from samples, against solvers given the true chain.

`python -m benchmarks.speed_ik panda "9 joints"` runs single arms.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support.ik import Queries, misses, open_arm, solved
from support.scenes import free_joints, world

from benchmarks import ik_peers
from benchmarks.harness import Row, table_line, time_calls
from benchmarks.ik_peers import Solver
from epigrad_ros import ArmMemory
from epigrad_ros.simulation import SimulatedArm

REAL_ARMS = ("panda", "iiwa", "xarm6")
GENERATED_ARMS = ("industrial", "2 joints", "3 joints", "5 joints", "6 joints", "9 joints", "12 joints")
SAMPLES = 1000
QUERIES = 2000
BATCH = 20_000
ROUNDS = 7  # solvers take turns, and each figure is that of a solver's best round
RELIABLE = 0.95  # a solver that gives up or misses more often does not count as an arm's fastest peer
SPEED_TARGETS = {"warm": "4x", "cold": "8x"}


@dataclass(frozen=True)
class Trial:
    """One solver's answers to the first of the queries, and the time that each took."""

    solver: Solver
    queries: Queries
    microseconds: np.ndarray  # (rounds, queries)
    answers: np.ndarray
    solved: np.ndarray

    def mean(self, count: int | None = None) -> float:
        return self.microseconds[:, :count].mean(axis=1).min()

    def p99(self, count: int | None = None) -> float:
        return np.percentile(self.microseconds[:, :count], 99, axis=1).min()

    def jumps(self) -> float:
        """The percentage of answers that move a joint by more than a radian."""
        return 100 * np.mean(self.solved & (np.abs(self.answers - self.queries.starts).max(axis=1) > 1))


def rows(arms: Sequence[str] = REAL_ARMS + GENERATED_ARMS) -> Iterator[Row]:
    for name in arms:
        rng = np.random.default_rng(0)
        with open_arm(name) as (arm, urdf):
            memory = ArmMemory(arm.joint_names, arm.limits)
            joints = arm.random_joints(SAMPLES, rng)
            memory.learn(joints, *arm.poses(joints))
            solvers = [default_solve(memory), *peers(name, arm, urdf)]
            for start in SPEED_TARGETS:
                trials = race(arm, solvers, Queries.draw(arm, QUERIES, start == "warm", rng))
                yield from compare(name, start, arm, *trials)
                if name in REAL_ARMS:
                    yield compare_batch(name, start, arm, memory, trials[1], rng)
            if name in REAL_ARMS:
                yield from steered(name, solvers[1:3], rng)


def steered(name: str, others: list[Solver], rng: np.random.Generator) -> Iterator[Row]:
    """A memory that has kept clear of itself and of the floor, and so descends U, on targets that are free."""
    arm = world(name, "floor")
    joints = free_joints(arm, 3 * SAMPLES, rng)
    ours = default_solve(ArmMemory(arm.joint_names, arm.limits).learn(joints, *arm.poses(joints)))
    goals = free_joints(arm, QUERIES, rng)
    starts = np.clip(goals + rng.normal(0, 0.1, goals.shape), *arm.limits.T), free_joints(arm, QUERIES, rng)
    for start, rows in zip(SPEED_TARGETS, starts, strict=True):
        own, *trials = race(arm, [ours, *others], Queries(*arm.poses(goals), rows))
        case = f"{name}, {start}, steered ({own.solved.mean():.1%} solved), mean"
        yield from (Row("solve", "library", case, own.mean(), "µs", each.solver.name, each.mean()) for each in trials)


def default_solve(memory: ArmMemory) -> Solver:
    def arguments(queries: Queries) -> list[tuple[np.ndarray, ...]]:
        return list(zip(queries.positions, queries.quaternions, queries.starts, strict=True))

    return Solver("ours", memory.solve, arguments, lambda solution, _: solution.joints)


def peers(name: str, arm: SimulatedArm, urdf: Path) -> Iterator[Solver]:
    chain = ik_peers.toolbox_chain(arm, urdf)
    yield ik_peers.toolbox(chain)
    yield ik_peers.toolbox_core(chain)
    yield ik_peers.trac_ik(arm, urdf)
    yield ik_peers.opt_ik(arm, urdf)
    yield ik_peers.bullet_ik(arm)
    if name == "industrial":
        yield ik_peers.analytic_ik(arm, urdf)
    if name == "panda":
        yield ik_peers.published_method(arm, np.random.default_rng(1))


def race(arm: SimulatedArm, solvers: Sequence[Solver], queries: Queries) -> list[Trial]:
    """Time every solver on the same queries, and let PyBullet judge the answers."""
    shares = [queries.first(solver.most_queries or len(queries.starts)) for solver in solvers]
    rounds = [
        [time_calls(solver.call, solver.arguments(share)) for solver, share in zip(solvers, shares, strict=True)]
        for _ in range(ROUNDS)
    ]
    trials = []
    for solver, share, runs in zip(solvers, shares, zip(*rounds, strict=True), strict=True):
        seconds, results = zip(*runs, strict=True)
        answers = np.array([solver.joints(*pair) for pair in zip(results[0], share.starts, strict=True)])
        trials.append(Trial(solver, share, 1e6 * np.array(seconds), answers, solved(arm, share, answers)))
    return trials


def compare(name: str, start: str, arm: SimulatedArm, ours: Trial, *others: Trial) -> Iterator[Row]:
    """A real arm gets rows for every peer; a generated one for Robotics Toolbox and the fastest peer."""

    def row(figure: str, value: float, unit: str, peer: str, theirs: float, target: str = "") -> Row:
        return Row("solve", "library", f"{name}, {start}, {figure}", value, unit, peer, theirs, target)

    toolbox, real = others[0], name in REAL_ARMS
    fastest = min((trial for trial in others if trial.solved.mean() >= RELIABLE), key=Trial.mean, default=toolbox)
    shares = 100 * ours.solved.mean(), 100 * toolbox.solved.mean()
    yield row("solved", shares[0], "%", toolbox.solver.name, shares[1], "≥ 99.9%" if real else "")
    if start == "warm" and real:
        yield row("a joint moves over 1 rad", ours.jumps(), "%", toolbox.solver.name, toolbox.jumps(), "≤ 0.2%")
    for trial in others:
        if real or trial is toolbox or trial is fastest:
            peer, count = f"{trial.solver.name} ({trial.solved.mean():.1%} solved)", len(trial.answers)
            target = SPEED_TARGETS[start] if trial is fastest else ""
            yield row("mean", ours.mean(count), "µs", peer, trial.mean(), target)
            yield row("p99", ours.p99(count), "µs", peer, trial.p99(), target)
        if not trial.solved.any():
            errors = [1e3 * np.median(misses(arm, each.queries, each.answers)[0]) for each in (ours, trial)]
            yield row("median miss", errors[0], "mm", trial.solver.name, errors[1])


def compare_batch(
    name: str, start: str, arm: SimulatedArm, memory: ArmMemory, peer: Trial, rng: np.random.Generator
) -> Row:
    """One call of `solve_many` against a loop over the peer."""
    queries = Queries.draw(arm, BATCH, start == "warm", rng)
    seconds, results = time_calls(
        memory.solve_many, [(queries.positions, queries.quaternions, queries.starts)] * ROUNDS
    )
    case = f"{name}, {start}, {BATCH:,} targets ({solved(arm, queries, results[0].joints).mean():.2%} solved), each"
    return Row("solve_many", "library", case, 1e6 * seconds.min() / BATCH, "µs", peer.solver.name, peer.mean(), "10x")


if __name__ == "__main__":
    for result in rows(sys.argv[1:]):
        print(table_line(result.cells()), flush=True)
