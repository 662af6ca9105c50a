"""Targets as tasks give them, arms with play, and what PyBullet says of branches and tips."""

import itertools

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros import ArmMemory
from support.arms import NOISE, distances, wandering
from support.ik import Queries

STRAIGHT_ELBOWS = {"industrial": np.arctan2(0.035, 0.335) - np.pi / 2, "cobot": 0.0}  # rad
ABOVE_THE_TABLE = {"industrial": [0, 0.3, 0.2, 0, 1.07, 0], "cobot": [0, -1.57, 1.57, 1.57, -1.57, 0]}


def branches_of(arm, name, joints):
    """(N, 3): the signs of the elbow's bend, of the wrist's, and of the Jacobian's determinant, which adds the
    shoulder's."""
    joints, step = np.atleast_2d(joints), 1e-3
    (positions, orientations), columns = arm.poses(joints), []
    for along in step * np.eye(6):
        moved, turned = arm.poses(joints + along)
        turns = (Rotation.from_quat(turned) * Rotation.from_quat(orientations).inv()).as_rotvec()
        columns.append(np.hstack([moved - positions, turns]) / step)
    determinants = np.linalg.det(np.stack(columns, axis=2))
    return np.sign(np.column_stack([np.sin(joints[:, 2] - STRAIGHT_ELBOWS[name]), np.sin(joints[:, 4]), determinants]))


def table_top(arm, name, count, rng):
    """Targets on a table, with the tool as it points from above it but turned about the vertical at random."""
    start = np.array(ABOVE_THE_TABLE[name], float)
    (place,), (down,) = arm.poses(start)
    positions = place + rng.uniform([-0.2, -0.35, -0.25], [0.1, 0.35, 0.0], (count, 3))
    turns = Rotation.from_rotvec(np.outer(rng.uniform(-np.pi, np.pi, count), [0, 0, 1])) * Rotation.from_quat(down)
    return Queries(positions, turns.as_quat(), np.tile(start, (count, 1)))


def same_turns(a, b):
    """The largest difference of a joint between rows, but for whole turns."""
    return np.abs((a - b + np.pi) % (2 * np.pi) - np.pi).max(axis=-1)


def tips(arm, joints, offset):
    """Where PyBullet puts a point that lies at `offset` in the tool link."""
    positions, orientations = arm.poses(np.atleast_2d(joints))
    return positions + Rotation.from_quat(orientations).apply(offset)


def pivoting(exact, tool, point, count, rng):
    """Joints at which an `exact` memory puts a tool's tip at one point, from above and tilted at random."""
    turns = Rotation.from_rotvec(rng.normal(0, 0.5, (10 * count, 3))) * Rotation.from_quat([1, 0, 0, 0])
    found = exact.solve_many(np.tile(point, (len(turns), 1)), turns.as_quat(), tool=tool)
    return found.joints[found.success][:count]


def tilts(orientations, others, axis=(0, 0, 1)):
    """The angles between an `axis` of the tool in two orientations."""
    a, b = (Rotation.from_quat(each).apply(axis) for each in (orientations, others))
    return 2 * np.arcsin(np.minimum(distances(a, b) / 2, 1))


def with_backlash(readings, play, first=None):
    """Where the links are after the motors have gone through `readings` (N, n): within `play` (n,) of them."""
    links = np.array(readings, float)
    for row in range(len(links)):
        before = links[row - 1] if row else links[0] if first is None else first
        links[row] = np.clip(before, readings[row] - play, readings[row] + play)
    return links


def learned_with_play(arm, play, rng, smooth, count=600):
    """A memory of an arm with backlash, from separate poses or from a `smooth` recording."""
    readings = wandering(arm, 6 * count, rng) if smooth else arm.random_joints(count, rng)
    poses = arm.measure(with_backlash(readings, play), rng, *np.multiply(NOISE, 0.4))
    return ArmMemory(arm.joint_names, arm.limits).learn(
        readings, *poses, np.arange(len(readings)) / (30 if smooth else 1)
    )


def misses_with_play(arm, memory, play, rng, path, count=300, **task):
    """By how much (m) such an arm misses separate targets, each solved from the answer before, or those of a `path`."""
    middle = arm.limits.mean(axis=1)
    goals = (wandering(arm, count, rng) if path else arm.random_joints(count, rng)) - middle
    goals = middle + 0.2 * np.ptp(arm.limits, axis=1) + 0.35 * goals  # no path leads through a straight elbow
    positions, orientations = arm.poses(goals)
    if path:
        commands = memory.solve_path(positions, orientations, goals[0], **task).joints
    else:
        commands = [middle]
        for target in zip(positions, orientations, strict=True):
            commands.append(memory.solve(*target, commands[-1], **task).joints)
        commands = np.array(commands[1:])
    return distances(arm.poses(with_backlash(commands, play, middle))[0], positions)


def out_and_back(arm, joints, reach=0.6, spacing=0.002):
    """Positions from the tool's at `joints`, straight away from the base, around a quarter turn, and back."""
    (origin,), _ = arm.poses(joints)
    far = origin * (1 + reach / np.linalg.norm(origin))
    corners = [origin, far, Rotation.from_rotvec([0, 0, 0.8]).apply(far), origin]
    legs = (np.linspace(a, b, int(distances(a, b) / spacing)) for a, b in itertools.pairwise(corners))
    return np.vstack(list(legs))
