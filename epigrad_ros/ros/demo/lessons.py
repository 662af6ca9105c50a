"""What the demo and the teacher show the node: a pillar to keep out of, and two ways past a post."""

from collections.abc import Callable, Sequence

import numpy as np
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.ros import convert
from epigrad_ros.ros.demo.client import Client
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.assets import scene

SWEEP = 25.0  # seconds in which a joint with a range of ±3 rad sweeps to and fro, exploring at 1 rad/s
CONFIGURATIONS = 20_000  # tried against the pillar
MARGIN = 0.02  # m; a boundary learned from examples is not exact
PILLAR_NAME = "pillar"

POST_SCENE = scene("post")
DOWNWARDS = np.array([1.0, 0.0, 0.0, 0.0])
START, END, SWERVE = np.array([0.3, 0.0, 0.2]), np.array([0.66, 0.0, 0.2]), 0.22  # m
DURATION = 2.0  # seconds
LEFT, RIGHT = 1, -1  # the sign of y
SHOWN = (LEFT,) * 4 + (RIGHT,) * 12


def let_explore(client: Client, report: Callable[[float], object] = lambda share: None) -> None:
    """Wait until the node has watched every joint sweep its range and is ready. `report` hears how far that is."""
    client.wait_for_node()
    samples = SWEEP / client.simulator_parameter("explore_speed") * client.simulator_parameter("pose_rate")

    def learned() -> bool:
        share = min(client.status.samples / samples, 1.0)
        report(share)
        return share == 1 and client.status.ready and bool(client.state.name)

    client.wait("the node to learn the arm", learned)


def unlearn_pillar(client: Client, world: SimulatedArm, pillar: Sequence[float], rng: np.random.Generator) -> int:
    """Send the node random configurations that come within `MARGIN` of `pillar`, and return their number."""
    world.add_pillar(pillar[:2], pillar[2] + MARGIN, pillar[3] + MARGIN)
    tried = world.random_joints(CONFIGURATIONS, rng)
    touching = tried[world.collides(tried)]
    world.remove_obstacles()
    client.unlearn(name=PILLAR_NAME, joint_names=world.joint_names, examples=convert.configurations_of(touching))
    return len(touching)


def demonstration(side: int, rng: np.random.Generator) -> JointTrajectory:
    """Tool poses that pass the post on one side, a little differently each time, as a person's would."""
    phases = np.linspace(0, 1, 50)
    progress = phases**2 * (3 - 2 * phases)
    swerve = rng.normal([0, side * SWERVE, 0], 0.015)
    positions = rng.normal(START, 0.003) + np.outer(progress, END - START) + np.outer(np.sin(np.pi * progress), swerve)
    poses = np.hstack([positions, np.tile(DOWNWARDS, (len(phases), 1))])
    return convert.trajectory_of(["x", "y", "z", "qx", "qy", "qz", "qw"], DURATION * phases, poses)


def teach_branches(client: Client, home: np.ndarray, rng: np.random.Generator) -> None:
    """Move the arm out of the way, put up the post, and send the demonstrations, unlabelled and in no order."""
    client.move(home)
    client.set_simulator(**POST_SCENE)
    client.demonstrate(*(demonstration(side, rng) for side in rng.permutation(SHOWN)))


def side_of(tool_path: np.ndarray) -> int:
    """`LEFT` or `RIGHT`: where the tool is when it is farthest from the line through the post."""
    return LEFT if tool_path[np.abs(tool_path[:, 1]).argmax(), 1] > 0 else RIGHT
