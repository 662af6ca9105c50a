"""Where descents begin: at the start, around it, and at remembered configurations whose pose is near the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.arm.kinematics.chain import split_poses
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.kinematics.record import PERTURBATIONS, SINGLE
from epigrad_ros.arm.kinematics.transforms import (
    ORIGIN,
    TURN,
    Vector,
    cross,
    dot,
    plus,
    pose_at,
    quaternion_of,
    rotated,
    times,
    vector_at,
)
from epigrad_ros.arm.scene.nearness_fit import unfamiliarities
from epigrad_ros.arm.scene.record import SEEDS
from epigrad_ros.arm.scene.scene import Scene
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, on_stack, put, record_type

PERTURBED_STARTS = 8  # tried around a start that is close to the target, before any remembered seed
PERTURBATION = 0.06  # rad for each of them so far
SEED_DISTANCE_WEIGHT = 0.01  # of a seed's squared distance from the start, against its pose's from the target
_TAKEN = 0x7FFFFFFF  # the key of a seed that has been tried

new_ranking = on_stack(record_type(("costs", SINGLE, (SEEDS,)), ("keys", np.int32, (SEEDS,))))


@dataclass(frozen=True)
class SeedPool:
    """Candidate `joints` (N, n), their `poses` (N, 7) for the kernel, and which are `certain` and `familiar`."""

    joints: Array
    poses: Array
    certain: Array
    familiar: Array

    @classmethod
    def of(cls, model_record: Array, joints: Array) -> "SeedPool":
        model, found = model_record[0], evaluated(model_record, joints, parts=1)
        positions, orientations = split_poses(found.poses)
        poses = np.hstack([(positions - model.centre) / model.length_scale, orientations])
        certain = found.variances <= model.max_variance
        return cls(joints, poses, certain, unfamiliarities(model_record, joints) <= model.edge_level)

    def write(self, scene: Scene) -> None:
        """Give `scene` its seeds: first those that it allows and that are certain and familiar, then others."""
        model = scene.model_record[0]
        best = np.lexsort([~self.familiar, ~(scene.allows(self.joints) & self.certain)])[:SEEDS]
        active = self.joints[best][:, model.active[: model.active_count]]
        put(scene.record[0], seed_poses=self.poses[best].T, seed_joints=active.T)


@inlined
def _single(a: Vector) -> tuple[Any, ...]:
    return SINGLE(a[0]), SINGLE(a[1]), SINGLE(a[2])


@inlined
def _seed_turns(poses: Array, seed: int, a: Vector) -> Vector:
    """A direction `a` in the measured pose of a seed, in the world."""
    axis = poses[3, seed], poses[4, seed], poses[5, seed]
    across = cross(axis, plus(cross(axis, a), poses[6, seed], a))
    return plus(across, SINGLE(1), plus(a, SINGLE(1), across))


@inlined
def rank_seeds(model: Record, scene: Record, goal: Record, ranking: Record) -> None:
    """Score each remembered seed by how close its pose is to the target, and its joints to the start."""
    poses, costs, target = scene.seed_poses, ranking.costs, pose_at(goal.target, 0)
    place = plus(vector_at(goal.target, 0, ORIGIN), -1.0, (model.centre[0], model.centre[1], model.centre[2]))
    x, y, z = _single(times(1 / model.length_scale, place))
    quaternion, weight = quaternion_of(target), SINGLE(4 * (goal.oriented - goal.is_free))
    a, b, c, d = SINGLE(quaternion[0]), SINGLE(quaternion[1]), SINGLE(quaternion[2]), SINGLE(quaternion[3])
    for k in range(SEEDS):
        alike = a * poses[3, k] + b * poses[4, k] + c * poses[5, k] + d * poses[6, k]
        dx, dy, dz = poses[0, k] - x, poses[1, k] - y, poses[2, k] - z
        costs[k] = dx * dx + dy * dy + dz * dz + weight * abs(SINGLE(1) - alike * alike)
    if goal.has_tip:
        tip = _single(times(1 / model.length_scale, vector_at(goal.tip, 0, 0)))
        for k in range(SEEDS):
            lever = _seed_turns(poses, k, tip)
            gap = plus(lever, SINGLE(2), (poses[0, k] - x, poses[1, k] - y, poses[2, k] - z))
            costs[k] = abs(costs[k] + dot(lever, gap))
    if goal.is_free:
        axis, wanted = (
            _single(vector_at(goal.free_axis, 0, 0)),
            _single(rotated(target, vector_at(goal.free_axis, 0, 0))),
        )
        for k in range(SEEDS):
            costs[k] += SINGLE(2) * abs(SINGLE(1) - dot(_seed_turns(poses, k, axis), wanted))
    for i in range(model.active_count):
        joint = model.active[i]
        reading = SINGLE(goal.start[joint])
        weight = SINGLE(0.0 if model.continuous[joint] else SEED_DISTANCE_WEIGHT / model.unit[joint] ** 2)
        for k in range(SEEDS):
            gap = scene.seed_joints[i, k] - reading
            costs[k] += weight * gap * gap
    for k in range(SEEDS):  # positive floats order as their bits do, and the last bits can name the seed
        ranking.keys[k] = (SINGLE(costs[k]).view(np.int32) & (_TAKEN - (SEEDS - 1))) | k


@inlined
def take_best_seed(ranking: Record) -> int:
    """The index of the best seed that has not been taken yet."""
    least = np.int32(_TAKEN)
    for k in range(SEEDS):
        least = min(least, ranking.keys[k])
    ranking.keys[least & (SEEDS - 1)] = _TAKEN
    return int(least & (SEEDS - 1))


@inlined
def unwind(model: Record, goal: Record, joints: Array) -> bool:
    """Turn each joint by whole turns to as near its start as its limits allow. Says whether any was turned."""
    turned = False
    for joint in model.active[: model.active_count]:
        place = joints[joint]
        if abs(place - goal.start[joint]) > TURN / 2 and model.periodic[joint]:
            least, most = np.ceil((model.lower[joint] - place) / TURN), np.floor((model.upper[joint] - place) / TURN)
            turns = min(max(np.rint((goal.start[joint] - place) / TURN), least), most)
            joints[joint] = min(max(place + TURN * turns, model.lower[joint]), model.upper[joint])
            turned |= turns != 0
    return turned


@inlined
def seed_near_start(model: Record, goal: Record, attempt: int, joints: Array) -> None:
    """Write to `joints` the start itself (attempt 0), or the start perturbed the more the later the attempt."""
    for i, joint in enumerate(model.active[: model.active_count]):
        offset = PERTURBATION * attempt * model.perturbations[attempt % PERTURBATIONS, i] * model.unit[joint]
        joints[joint] = min(max(goal.start[joint] + offset, model.lower[joint]), model.upper[joint])


@inlined
def seed_from_memory(model: Record, scene: Record, goal: Record, ranking: Record, joints: Array) -> None:
    """Write to `joints` the best remembered seed that is left."""
    seed = take_best_seed(ranking)
    for i, joint in enumerate(model.active[: model.active_count]):
        joints[joint] = min(max(scene.seed_joints[i, seed], model.lower[joint]), model.upper[joint])
    unwind(model, goal, joints)
