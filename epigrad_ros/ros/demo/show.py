"""Start the simulator and the node in a domain of their own, play the acts, and draw them."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rclpy.node import Node
from tqdm import tqdm

from epigrad_ros.files.outputs import write_picture
from epigrad_ros.ros.client import NODE, SIMULATOR
from epigrad_ros.ros.demo import acts, picture
from epigrad_ros.ros.demo.client import Client
from epigrad_ros.ros.runtime.isolation import private_domain, start_node
from epigrad_ros.ros.runtime.process import run
from epigrad_ros.simulation import SimulatedArm

SIMULATOR_PARAMETERS = {"model": "panda", "position_noise": 5e-4, "orientation_noise": 2e-3, "explore_speed": 3.0}
NODE_PARAMETERS = {"max_joint_speed": 2.5}
COMMANDS_TO_SIMULATOR = ("-r", "~/joint_trajectory:=joint_trajectory")


def show(output: Path, overwrite: bool, gui: bool) -> None:
    """Run the demo and end the process."""
    tqdm.monitor_interval = 0  # its thread would keep the node from being shut down in order
    with private_domain() as domain, SimulatedArm("panda") as world:
        acts.say(f"Starting the simulator and the node on localhost, in ROS domain {domain}.")
        run("demo", functools.partial(_play, world, output, overwrite, gui))


def _play(
    world: SimulatedArm, output: Path, overwrite: bool, gui: bool, node: Node, interrupted: Callable[[], bool]
) -> None:
    rng = np.random.default_rng(0)
    with (
        start_node(NODE, NODE_PARAMETERS, ros_arguments=COMMANDS_TO_SIMULATOR) as memory,
        start_node(SIMULATOR, {**SIMULATOR_PARAMETERS, "gui": gui}) as simulator,
    ):
        client = Client(node, interrupted, {"the node": memory, "the simulator": simulator})
        _wait_for_start(client)
        learning = acts.learn_and_reach(client, world, rng)
        avoiding = acts.unlearn_a_place(client, world, rng)
        branching = acts.take_branches(client, world, rng)
    write_picture(output, picture.draw(learning, avoiding, branching), overwrite)
    acts.say(f"Saved the picture as {output}")


def _wait_for_start(client: Client) -> None:
    layout = "  waiting for the node, which compiles its kernels at its first start: {elapsed}"
    with tqdm(bar_format=layout, leave=False, disable=None, miniters=0) as clock:
        client.wait_for_node(lambda: clock.update(0))
