"""Scenes around a simulated arm, and PyBullet's verdict on poses and moves in them."""

import functools
import itertools

import numpy as np

from epigrad_ros.arm import ToolBox
from epigrad_ros.simulation import SimulatedArm

FLOOR = ([-3, -3, -1], [3, 3, 0])
SCENES = {  # boxes, by two corners (m)
    "pillar": [([0.05, 0.3, 0], [0.15, 0.4, 1.0])],
    "shelf": [
        *(([0.5, -0.4, height], [0.8, 0.4, height + 0.02]) for height in (0.25, 0.75)),
        *(([0.5, side, 0], [0.8, side + 0.02, 0.77]) for side in (-0.42, 0.4)),
    ],
    "table": [([0.35, -0.5, 0.2], [1.0, 0.5, 0.25])],
    "floor": [FLOOR],
}
STRIDE = 0.01  # rad between PyBullet's looks at a move


@functools.cache
def world(model, scene, margin=0.0):
    """An arm among the boxes of a scene, each grown by `margin` (m). It is shared between tests."""
    arm = SimulatedArm(model)
    for lower, upper in SCENES[scene]:
        arm.add_box(np.subtract(lower, margin), np.add(upper, margin))
    return arm


def unlearn_boxes(memory, scene):
    for corners in SCENES[scene]:
        memory.unlearn(ToolBox(*corners))


@functools.cache
def examples(model, scene, tried=20_000):
    """The configurations among so many random ones that come within 2 cm of a scene, as the teacher sends them."""
    arm = world(model, scene, 0.02)
    joints = arm.random_joints(tried, np.random.default_rng(7))
    return joints[arm.collides(joints)]


def _touching_links(arm, joints):
    arm.place(joints)
    return {point[3:5] for point in arm.client.getClosestPoints(arm.body.id, arm.body.id, 0.0)}


@functools.cache
def _separate_links(arm):
    """The pairs of links that can touch, but do not at rest as neighbours do."""
    joints = arm.random_joints(1500, np.random.default_rng(0))
    pairs = set.union(*(_touching_links(arm, row) for row in joints)) - _touching_links(arm, arm.home)
    return [pair for pair in pairs if pair[0] < pair[1]]


def touches(arm, joints):
    """(N,): whether the arm touches an obstacle or itself."""
    joints, body, closest_points = np.atleast_2d(joints), arm.body.id, arm.client.getClosestPoints
    touching, pairs = arm.collides(joints), _separate_links(arm)
    for row in np.flatnonzero(~touching):
        arm.place(joints[row])
        touching[row] = any(closest_points(body, body, 0.0, *pair) for pair in pairs)
    return touching


def free_joints(arm, count, rng):
    """Random configurations in which the arm touches nothing."""
    joints = arm.random_joints(2 * count + 20, rng)
    return joints[~touches(arm, joints)][:count]


def along(waypoints):
    """Configurations close together on the straight moves through `waypoints`."""
    steps = [
        np.linspace(a, b, 1 + int(np.abs(b - a).max() / STRIDE), endpoint=False)
        for a, b in itertools.pairwise(waypoints)
    ]
    return np.vstack([*steps, waypoints[-1]])


def blocked_moves(arm, memory, count, rng):
    """Starts and goals (count, 2, n) that are free and that `memory` allows, with an obstacle on the straight way."""
    moves = []
    while len(moves) < count:
        joints = arm.random_joints(400, rng)
        joints = joints[memory.allows(joints) & ~arm.collides(joints)]
        pairs = joints[: len(joints) // 2 * 2].reshape(-1, 2, joints.shape[1])
        moves += [ends for ends in pairs if arm.collides(np.linspace(*ends, 20)).any()]
    return np.array(moves[:count])
