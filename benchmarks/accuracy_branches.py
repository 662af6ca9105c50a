"""Whether `solve_all` finds the branches that analytic solvers find, and whether `solve` keeps to the start's."""

import functools
import importlib
from collections.abc import Iterator

import numpy as np
import ssik
from eaik.IK_URDF import UrdfRobot
from scipy.spatial.transform import Rotation
from support.arms import EXACT, NOISE, learned, swept
from support.ik import Queries, open_arm
from support.tasks import STRAIGHT_ELBOWS, branches_of, same_turns, table_top

from benchmarks.harness import Row, time_calls
from epigrad_ros import ArmMemory
from epigrad_ros.simulation.sensor import add_noise

# ssik's own descriptions of arms: a spherical wrist, three parallel axes, and three offset wrists.
SSIK_ARMS = ("abb.irb120", "universal_robots.ur5", "ufactory.xarm6", "fanuc.crx10ia", "kinova.jaco2")
SAMPLES, TARGETS, ROUNDS = 1000, 500, 3
SAME = {EXACT: 0.02, NOISE: 0.1}  # rad within which an answer is the peer's; near a singularity, noise moves it far


def rows() -> Iterator[Row]:
    for name in SSIK_ARMS:
        yield from against_ssik(name)
    for name in STRAIGHT_ELBOWS:
        yield from against_eaik(name)


def found_share(ours: list[list], theirs: list[np.ndarray], same: float) -> float:
    found = [
        any(same_turns(answer.joints, wanted) < same for answer in answers)
        for answers, wanted_rows in zip(ours, theirs, strict=True)
        for wanted in wanted_rows
    ]
    return 100 * np.mean(found)


def against_ssik(name: str) -> Iterator[Row]:
    """ssik gives the truth too. Both sort by the distance from a start, and give one turn of each joint."""
    peer, rng = importlib.import_module(f"ssik.prebuilt.{name}_ik"), np.random.default_rng(0)
    stated = ssik.Manipulator.from_prebuilt(name.split(".")[1]).joint_limits
    limits = np.array([each or (-np.inf, np.inf) for each in stated])

    def draw(count: int) -> tuple[np.ndarray, ...]:
        joints = rng.uniform(*np.where(np.isfinite(limits), limits, [-np.pi, np.pi]).T, (count, 6))
        poses = np.array([peer.fk(row) for row in joints])
        return joints, poses[:, :3, 3].copy(), Rotation.from_matrix(poses[:, :3, :3]).as_quat()

    queries, (joints, *poses) = Queries(*draw(TARGETS)[1:], draw(TARGETS)[0]), draw(SAMPLES)
    solve = functools.partial(peer.solve, enumerate_windings=False)
    peer_rows = list(zip(queries.matrices(), queries.starts, strict=True))
    own_rows = list(zip(queries.positions, queries.quaternions, queries.starts, strict=True))
    for noise in EXACT, NOISE:
        memory = ArmMemory([f"j{i}" for i in range(6)], limits).learn(joints, *add_noise(*poses, rng, *noise))
        rounds = [
            (
                time_calls(memory.solve_all, own_rows),
                time_calls(lambda pose, start: solve(pose, q_seed=start), peer_rows),
            )
            for _ in range(ROUNDS)
        ]
        (_, ours), (_, theirs) = rounds[0]
        share = found_share(ours, [[each.q for each in answers] for answers in theirs], SAME[noise])
        case = f"{name}, {'noisy' if any(noise) else 'exact'} samples, {np.mean([*map(len, theirs)]):.1f} branches"
        yield Row("solve_all", "library", f"{case}, found of ssik's", share, "%", target="≥ 99.5%")
        if not any(noise):
            own, other = 1e6 * np.min([[seconds.mean() for seconds, _ in pair] for pair in rounds], axis=0)
            yield Row("solve_all", "library", f"{name}, mean", own, "µs", "ssik", other, "2x")


def against_eaik(name: str) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    with open_arm(name) as (arm, urdf):
        robot, home = UrdfRobot(str(urdf)), np.eye(4)
        home[:3, 3] = arm.poses(np.zeros(6))[0][0] - robot.fwdKin(np.zeros(6))[:3, 3]  # it ends at the last joint

        def solutions(pose: np.ndarray) -> np.ndarray:
            result = robot.IK(pose @ np.linalg.inv(home))
            answers = (result.Q[~np.array(result.is_LS)] + np.pi) % (2 * np.pi) - np.pi
            return answers[(answers == np.clip(answers, *arm.limits.T)).all(axis=1)]

        memories = {"noisy samples": learned(arm, 300, noise=NOISE), "a streamed sweep": swept(arm, rng, 6000)}
        tasks = {
            "table top": table_top(arm, name, TARGETS, rng),
            "anywhere": Queries.draw(arm, 4 * TARGETS, False, rng),
        }
        for task, queries in tasks.items():
            theirs = [solutions(pose) for pose in queries.matrices()]
            own = branches_of(arm, name, queries.starts)
            wanted = [
                each[(branches_of(arm, name, each) == sides).all(axis=1)] if len(each) else each
                for each, sides in zip(theirs, own, strict=True)
            ]
            possible = np.array([len(each) > 0 for each in wanted])
            for samples, memory in memories.items():
                answers = memory.solve_many(queries.positions, queries.quaternions, queries.starts)
                kept = answers.success & (branches_of(arm, name, answers.joints) == own).all(axis=1)
                is_near = [(same_turns(*pair) < SAME[NOISE]).any() for pair in zip(wanted, answers.joints, strict=True)]
                case = f"{name}, {samples}, {task}"
                for words, given, target in (
                    ("on the start's side of each singularity", kept, ""),
                    ("on that side, or within 0.1 rad of EAIK's answer there", kept | is_near, "≥ 99.5%"),
                ):
                    share = 100 * given[possible].mean()
                    yield Row("solve", "library", f"{case}, {words}, of {possible.sum()}", share, "%", target=target)
                ours = [*map(memory.solve_all, queries.positions, queries.quaternions, queries.starts)]
                share = found_share(ours, theirs, SAME[NOISE])
                yield Row("solve_all", "library", f"{case}, found of EAIK's", share, "%", target="≥ 99.5%")
