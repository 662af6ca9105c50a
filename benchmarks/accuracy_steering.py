"""Whether answers and whole moves stay clear of the arm itself, of the floor, and of what was unlearned."""

from collections.abc import Iterator

import numpy as np
from support.arms import NOISE, learned, swept
from support.ros.pillar import moves_near_the_pillar, taught
from support.scenes import chained_moves, circle, cycled, free_answers, learned_freely, unlearn_boxes, world

from benchmarks.harness import Row

SEEDS = range(20, 25)  # none that the steering was developed with
TARGETS = 2000
SAMPLES = {"3,000 samples": (3000, False), "300 samples": (300, False), "one smooth sweep": (3000, True)}


def rows() -> Iterator[Row]:
    yield from answers()
    yield from cycles()
    yield from table()
    yield from pillar()


def answers() -> Iterator[Row]:
    """Means over the seeds, beside a memory of the whole range, which has nothing to steer from."""
    for model in ("panda", "xarm6"):
        arm = world(model, "floor")
        unsteered = learned(arm, 3000, noise=NOISE)
        for name, (count, smooth) in SAMPLES.items():
            memories = [learned_freely(arm, count, np.random.default_rng(seed), smooth) for seed in SEEDS]
            for oriented, most in ((True, "≤ 1.5%"), (False, "≤ 1%")):
                rng, case = np.random.default_rng(99), f"{model}, {name}, {'poses' if oriented else 'positions'}"
                answered, touching = (
                    100 * np.array([free_answers(arm, each, TARGETS, oriented, rng) for each in memories]).T
                )
                plain = 100 * free_answers(arm, unsteered, TARGETS, oriented, rng)[1]
                yield Row("solve", "library", f"{case}, answered", answered.mean(), "%", target="≥ 95%")
                yield Row(
                    "solve", "library", f"{case}, answers that touch", touching.mean(), "%", "unsteered", plain, most
                )
                yield Row("solve", "library", f"{case}, answers that touch, worst seed", touching.max(), "%")


def cycles() -> Iterator[Row]:
    arm, down = world("panda", "floor"), [1, 0, 0, 0]
    memory = learned_freely(arm, 3000, np.random.default_rng(SEEDS[0]))
    laps = cycled(memory.step, circle(100), down, memory.solve(circle(100)[-1], down, arm.home).joints, 20)
    yield Row(
        "step", "library", "a circle, from its second lap to its twentieth", np.abs(laps[-1] - laps[1]).max(), "rad"
    )


def table() -> Iterator[Row]:
    for model in ("panda", "iiwa", "xarm6"):
        arm, rng = world(model, "table top"), np.random.default_rng(SEEDS[0])
        unlearn_boxes(memory := swept(arm, rng), "table top")
        touched = chained_moves(arm, memory, rng.uniform([-0.45, -0.45, 0.05], [0.45, 0.45, 0.3], (1500, 3)))
        yield Row(
            "solve_path",
            "library",
            f"{model}, of {len(touched):,} moves, those in the table",
            touched.sum(),
            "",
            target="0",
        )


def pillar() -> Iterator[Row]:
    with taught(explore_speed=1.0) as (client, arm):
        for service in ("solve_path", "plan"):
            touched = moves_near_the_pillar(client, arm, service, TARGETS)
            yield Row(service, "ROS", "poses near the pillar, accepted", 100 * len(touched) / TARGETS, "%")
            yield Row(service, "ROS", "accepted moves that touch the pillar", 100 * touched.mean(), "%", target="< 1%")
