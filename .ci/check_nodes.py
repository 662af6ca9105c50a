"""Start the nodes that colcon installed under the given prefix, and let PyBullet judge an answer of `~/solve_ik`."""

import sys
from pathlib import Path

import numpy as np

import epigrad_ros
from epigrad_ros.ros.demo import lessons
from epigrad_ros.ros.demo.client import Client
from epigrad_ros.ros.runtime.isolation import Child, private_domain
from epigrad_ros.ros.runtime.process import run
from epigrad_ros.simulation import SimulatedArm

PREFIX = Path(sys.argv[1]).resolve()
PROGRAMS, SHARE = PREFIX / "lib/epigrad_ros", PREFIX / "share/epigrad_ros"


def check(node, interrupted):
    with (
        Child([PROGRAMS / "epigrad_node", "--ros-args", "--params-file", SHARE / "config/node.yaml"]) as memory,
        Child([PROGRAMS / "epigrad_simulator", "--ros-args", "-p", "explore_speed:=4"]) as simulator,
        SimulatedArm("panda") as world,
    ):
        client = Client(node, interrupted, {"the node": memory, "the simulator": simulator})
        lessons.let_explore(client)
        (position,), (orientation,) = world.poses(world.home)
        error = np.linalg.norm(world.poses(client.solve(position, orientation))[0] - position)
        print(f"~/solve_ik missed by {1e3 * error:.4f} mm")
        assert error < 1e-4
    for child in (memory, simulator):
        assert child.process.returncode == 0, child.output


assert Path(epigrad_ros.__file__).is_relative_to(PREFIX), epigrad_ros.__file__
for name in ("launch/simulation.launch.yaml", "config/pillar.yaml", "sim/scenes/pillar.yaml"):
    assert (SHARE / name).is_file(), name
with private_domain():
    run("check", check)
