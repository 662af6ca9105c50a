"""A node's state without ROS."""

import time

from epigrad_ros.files.node_store import Stored
from epigrad_ros.live import motions
from epigrad_ros.live.settings import Settings
from epigrad_ros.live.state import NodeState


def state_with(arm, **settings):
    state = NodeState(Settings(**settings))
    state.start_from(Stored(arm, {}))
    return state


def hear(state, names, joints, age=0.0):
    """A joint state that arrived `age` seconds ago."""
    state.known.pairer.add_joints(time.time(), list(names), list(joints), time.monotonic() - age)


def show(state, name, columns, paths, seconds=2.0):
    """Demonstrate a motion."""
    times = [[seconds * row / (len(path) - 1) for row in range(len(path))] for path in paths]
    shown = [motions.demonstration(state.known.arm, list(columns), *each) for each in zip(paths, times, strict=True)]
    return motions.learn(state, state.known, name, shown)
