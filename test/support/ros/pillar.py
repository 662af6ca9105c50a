"""The scene of pillar.launch.yaml, run as that file runs it, and what becomes of moves near its pillar."""

import contextlib

import numpy as np

from epigrad_ros.ros.client import SIMULATOR
from epigrad_ros.ros.runtime.isolation import start_node
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.assets import scene
from support.ros.client import alone, serving
from support.ros.messages import joint_state, move_of, path_request, stamped_pose
from support.scenes import along

TEACHER = "epigrad_ros.ros.demo.teacher"
DOWN = [1.0, 0.0, 0.0, 0.0]


@contextlib.contextmanager
def taught(explore_speed):
    """A client of a node that has learned the simulator's Panda and been taught its pillar, and that world."""
    pillar = scene("pillar")
    noisy = {**pillar, "position_noise": 5e-4, "orientation_noise": 2e-3, "explore_speed": explore_speed}
    with alone() as client, serving(client), start_node(SIMULATOR, noisy), start_node(TEACHER), SimulatedArm() as world:
        client.until(lambda status: status.unlearned, timeout=300)
        world.add_pillar(pillar["pillar"][:2], *pillar["pillar"][2:])
        yield client, world


def moves_near_the_pillar(client, world, service, count):
    """Ask `solve_path` or `plan` for poses around the pillar, each from the last. Returns whether each accepted move
    touched it."""
    joints, touched = world.home, []
    for target in np.random.default_rng(0).uniform([-0.5, -0.1, 0.15], [0.5, 0.6, 0.6], (count, 3)):
        if service == "plan":
            answer = client.call(service, start=joint_state(joints), target=stamped_pose(target, DOWN))
        else:
            answer = client.call(service, path_request([target], [DOWN], joints))
        if answer.success:
            way = [joints, *move_of(answer.trajectory).joints]
            touched.append(world.collides(along(way)).any())
            joints = way[-1]
    return np.array(touched)
