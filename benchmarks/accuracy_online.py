"""The arm's life online: unlearning an obstacle, noticing a change, and asking where to measure."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from support.arms import EXACT, NOISE, distances, learned, sensitivities, wandering
from support.changes import CHANGES
from support.ik import Queries, solved

from benchmarks.harness import Row
from epigrad_ros import ArmMemory
from epigrad_ros.arm import Verdict
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.sensor import add_noise

SCENES = (  # an arm, and a pillar's centre, radius and height
    ("panda", (0.45, 0.0), 0.06, 1.2),
    ("panda", (0.3, 0.25), 0.04, 1.0),
    ("panda", (-0.35, 0.35), 0.12, 0.7),
    ("iiwa", (0.0, 0.5), 0.1, 1.4),
    ("xarm6", (0.35, -0.1), 0.05, 0.6),
)
SEEDS = 10
GOAL = 0.3  # mm, mean error


@dataclass(frozen=True)
class Obstacle:
    """A memory that learned 20,000 configurations, those of them that `touch` a pillar, and targets that are free."""

    memory: ArmMemory
    touch: np.ndarray
    queries: Queries

    @classmethod
    def around(cls, arm: SimulatedArm, rng: np.random.Generator) -> "Obstacle":
        memory, joints = learned(arm, 20_000, rng, EXACT), arm.random_joints(5000, rng)
        goals, starts = joints[~arm.collides(joints)][:4000].reshape(2, 2000, -1)
        stored = memory.samples.joints
        return cls(memory, stored[arm.collides(stored)], Queries(*arm.poses(goals), starts))


def rows() -> Iterator[Row]:
    yield from pillars()
    with SimulatedArm("panda") as arm:
        yield from changes(arm)
        yield from false_alarms(arm)
        yield asking(arm)
        yield best_design(arm)


def pillars() -> Iterator[Row]:
    for name, *pillar in SCENES:
        with SimulatedArm(name) as arm:
            arm.add_pillar(*pillar)
            scene, outcomes = Obstacle.around(arm, np.random.default_rng(1)), []
            for unlearn in (False, True):
                if unlearn:
                    scene.memory.unlearn(scene.touch)
                answers = scene.memory.solve_many(
                    scene.queries.positions, scene.queries.quaternions, scene.queries.starts
                )
                good = solved(arm, scene.queries, answers.joints)
                outcomes.append((100 * good.mean(), 100 * arm.collides(answers.joints[good]).mean()))
        (_, plain), (answered, colliding) = outcomes
        case = f"{name}, pillar at {pillar[0]}"
        yield Row("unlearn", "library", f"{case}, answered", answered, "%", target="≥ 95%")
        yield Row("unlearn", "library", f"{case}, answers that collide", colliding, "%", "before", plain, "≤ 1%")


def changes(arm: SimulatedArm) -> Iterator[Row]:
    """The worst of several seeds, half with independent samples and half with a smooth motion."""
    for cause, change in CHANGES.items():
        outcomes = []
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            memory, noticed, adapted = learned(arm, 500, rng, NOISE), np.inf, np.inf
            joints = wandering(arm, 100, rng) if seed % 2 else arm.random_joints(100, rng)
            targets = change(arm, 0.9 * arm.random_joints(100, rng))
            for count, sample in enumerate(zip(joints, *add_noise(*change(arm, joints), rng, *NOISE), strict=True), 1):
                if Verdict.CHANGED in memory.observe(*sample).verdicts:
                    noticed = min(noticed, count)
                answers = memory.solve_many(*targets)
                missed = 1e3 * distances(change(arm, answers.joints)[0], targets[0])
                if count >= noticed and answers.success.mean() > 0.9 and missed[answers.success].mean() < 1:
                    adapted = count
                    break
            outcomes.append((noticed, adapted))
        noticed, adapted = np.max(outcomes, axis=0)
        yield Row("observe", "library", f"{cause} change, noticed after", noticed, "samples", target="≤ 20")
        yield Row("observe", "library", f"{cause} change, IK under 1 mm after", adapted, "samples", target="≤ 50")


def false_alarms(arm: SimulatedArm) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for case, joints in (("independent", arm.random_joints(100_000, rng)), ("smooth", wandering(arm, 100_000, rng))):
        memory, alarms = ArmMemory(arm.joint_names, arm.limits), 0
        for batch in np.array_split(joints, 20_000):
            alarms += Verdict.CHANGED in memory.observe(batch, *arm.measure(batch, rng, *NOISE)).verdicts
        yield Row("observe", "library", f"false alarms in 100,000 {case} samples", alarms, "", target="0")


def asking(arm: SimulatedArm) -> Row:
    """Samples until the error, averaged over the seeds, is below the goal; ten are measured between two fits."""
    counts, needed = np.arange(10, 81, 10), []
    probes = arm.random_joints(1000, np.random.default_rng(SEEDS))
    truth = arm.poses(probes)[0]
    for ask in (True, False):
        errors = np.full((3 * SEEDS, len(counts)), 1e3)
        for seed, column in np.ndindex(errors.shape):
            if not column:
                rng, memory = np.random.default_rng(seed), ArmMemory(arm.joint_names, arm.limits, seed)
            joints = memory.suggest(10) if ask else arm.random_joints(10, rng)
            if memory.learn(joints, *arm.measure(joints, rng, *NOISE)).ready:
                errors[seed, column] = 1e3 * distances(memory.predict(probes).position, truth).mean()
        needed.append(np.interp(-GOAL, -errors.mean(axis=0), counts))
    return Row("suggest", "library", f"samples for {GOAL} mm", needed[0], "samples", "random", needed[1], "2x")


def best_design(arm: SimulatedArm) -> Row:
    """The most that choosing can gain in the long run: the I-optimal design of the chain, against an even one."""
    rng, count = np.random.default_rng(0), 10_000
    rows = sensitivities(arm, learned(arm, 100, rng, EXACT).chain, arm.random_joints(count, rng))
    relevance = np.einsum("nip,niq->pq", rows[:, :3], rows[:, :3])
    rows /= np.repeat(NOISE, 3)[:, None]
    informations, weights, variances = rows.transpose(0, 2, 1) @ rows, np.ones(count), []
    for _ in range(100):  # the multiplicative algorithm, from equal weights
        covariance = np.linalg.inv(np.tensordot(weights / weights.sum(), informations, 1))
        gains = np.tensordot(informations, covariance @ relevance @ covariance, 2)
        weights *= gains / gains.max()
        variances.append(np.trace(covariance @ relevance))
    return Row(
        "suggest", "library", "variance left by the best design", 100 * variances[-1] / variances[0], "% of random"
    )
