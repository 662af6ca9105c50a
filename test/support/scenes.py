"""Scenes around a simulated arm, and PyBullet's verdict on poses and moves in them."""

import functools
import itertools

import numpy as np

from epigrad_ros import ArmMemory
from epigrad_ros.arm import Box
from epigrad_ros.simulation import SimulatedArm
from support.arms import NOISE, wandering

FLOOR = ([-3, -3, -1], [3, 3, 0])
SCENES = {  # boxes, by two corners (m)
    "pillar": [([0.05, 0.3, 0], [0.15, 0.4, 1.0])],
    "shelf": [
        *(([0.5, -0.4, height], [0.8, 0.4, height + 0.02]) for height in (0.25, 0.75)),
        *(([0.5, side, 0], [0.8, side + 0.02, 0.77]) for side in (-0.42, 0.4)),
    ],
    "table": [([0.35, -0.5, 0.2], [1.0, 0.5, 0.25])],
    "floor": [FLOOR],
    "table top": [([-3, -3, -1], [3, 3, 0.05])],  # the manual's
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
        memory.unlearn(Box(*corners))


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


def learned_freely(arm, count, rng, smooth=False, **options):
    """A memory of noisy samples in which the arm touched nothing: random ones, or the free part of a smooth motion."""
    joints = wandering(arm, count, rng) if smooth else free_joints(arm, count, rng)
    joints = joints[~touches(arm, joints)]
    return ArmMemory(arm.joint_names, arm.limits, **options).learn(joints, *arm.measure(joints, rng, *NOISE))


def free_answers(arm, memory, count, oriented, rng):
    """Ask for free targets from free starts. Returns the shares answered, and of those that touch."""
    goals, starts = free_joints(arm, count, rng), free_joints(arm, count, rng)
    positions, orientations = arm.poses(goals)
    answers = memory.solve_many(positions, orientations if oriented else None, starts)
    return answers.success.mean(), touches(arm, answers.joints[answers.success]).mean()


def circle(count):
    """Targets (count, 3) once round a circle in front of a Panda."""
    angles = 2 * np.pi * np.arange(1, count + 1) / count
    return np.array([0.45, 0, 0.4]) + 0.15 * np.column_stack([np.cos(angles), np.sin(angles), np.sin(angles) / 2])


def cycled(solve, targets, orientation, start, laps):
    """The joints (laps, targets, n) of going through `targets` again and again, each from the last answer."""
    rows = [start]
    for target in np.tile(targets, (laps, 1)):
        answer = solve(target, orientation, rows[-1])
        assert answer.success, answer.message
        rows.append(answer.joints)
    return np.reshape(rows[1:], (laps, len(targets), -1))


def chained_moves(arm, memory, targets, orientation=None):
    """Go from home to each of `targets` that `solve_path` accepts. Returns whether each such move touched."""
    joints, touched = arm.home, []
    for target in targets:
        path = memory.solve_path([target], orientation and [orientation], joints)
        if path.success.all():
            touched.append(arm.collides(along([joints, path.joints[0]])).any())
            joints = path.joints[0]
    return np.array(touched)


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
