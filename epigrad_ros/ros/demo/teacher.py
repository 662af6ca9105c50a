"""The teacher node of the pillar and branching launch files: it waits until the arm is learned, then gives a lesson."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rclpy.node import Node

from epigrad_ros.errors import EpigradError
from epigrad_ros.live.parameter import parameter
from epigrad_ros.ros.demo import lessons
from epigrad_ros.ros.demo.client import Client
from epigrad_ros.ros.runtime.parameters import declare
from epigrad_ros.ros.runtime.process import run
from epigrad_ros.simulation import SimulatedArm


def teach_pillar(client: Client, world: SimulatedArm, rng: np.random.Generator) -> None:
    pillar = client.simulator_parameter("pillar")
    if not pillar:
        raise EpigradError("the simulator has no pillar; set its parameter pillar")
    count = lessons.unlearn_pillar(client, world, pillar, rng)
    client.node.get_logger().info(f"Unlearned {count:,} configurations at the pillar.")


def teach_branches(client: Client, world: SimulatedArm, rng: np.random.Generator) -> None:
    lessons.teach_branches(client, world.home, rng)
    while True:
        side = lessons.side_of(world.poses(client.sample(execute=True))[0])
        client.node.get_logger().info(f"Passed the post on the {'left' if side == lessons.LEFT else 'right'}.")
        client.move(world.home)


LESSONS = {"pillar": teach_pillar, "branches": teach_branches}


@dataclass
class TeacherSettings:
    lesson: str = parameter("pillar", "pillar: unlearn what touches it. branches: show a Panda two ways past a post.")

    def __post_init__(self) -> None:
        if self.lesson not in LESSONS:
            raise EpigradError(f"parameter lesson is {self.lesson!r}; expected one of: {', '.join(LESSONS)}")


def _teach(node: Node, interrupted: Callable[[], bool]) -> None:
    lesson, client = LESSONS[declare(node, TeacherSettings).lesson], Client(node, interrupted)
    with contextlib.suppress(KeyboardInterrupt):
        lessons.let_explore(client)
        model, tool_link = client.simulator_parameter("model"), client.simulator_parameter("tool_link")
        with SimulatedArm(model, tool_link or None) as world:
            lesson(client, world, np.random.default_rng(0))


def main() -> None:
    run("teacher", _teach)


if __name__ == "__main__":
    main()
