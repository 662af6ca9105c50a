"""What one solve is asked for, and the answer that it works on."""

import math

import numpy as np

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.forward import joint_distance, reading_of
from epigrad_ros.arm.kinematics.record import INT, MAX_AXES, REAL
from epigrad_ros.arm.kinematics.transforms import (
    ORIGIN,
    compose,
    pose_at,
    pose_of,
    put_pose,
    put_vector,
    vector_at,
)
from epigrad_ros.checks import LARGEST, QUATERNION_SLACK, Array
from epigrad_ros.compiled import Record, inlined, on_stack, record_type

TOLERANCE = (5e-6, 5e-5)  # metres and radians, of the model from the target
AMPLY_WITHIN = 0.05  # share of a tolerance that the user gave, at which a descent has arrived
ATTEMPTS_A_ROUND = 64  # between two looks at the clock
HALF_TURN = 2.0  # the largest miss of an orientation, as `2 sin(θ/2)`

# What all the goals of one call share. Fields default to zero, but for `last_attempt` and `max_step`.
OPTIONS = record_type(
    ("first_attempt", INT),
    ("last_attempt", INT),  # the one after the last
    ("max_step", REAL),  # radians that a joint may move from the start
    ("check_move", INT),  # whether the straight move from the start must be clear too
    ("on_path", INT),  # whether this is one small step of many
    ("every_branch", INT),
    ("tolerances", REAL, (2,)),  # metres, and `2 sin(θ/2)`, in the place of the model's accepted miss
    ("position_first", INT),
    ("nearest", INT),  # whether a target out of reach is met as nearly as can be
    ("backlash", INT),
    ("is_free", INT),
    ("free_axis", REAL, (1, 3)),  # in the measured pose
    ("is_mounted", INT),  # whether the next four count
    ("frame", REAL, (1, 12)),  # the pose, for the sensor, of the frame in which targets are given
    ("tip", REAL, (1, 3)),  # in the measured pose
    ("unturn", REAL, (1, 12)),  # the rotation from the tool's axes back to the measured ones
    ("variances", REAL, (2, 2)),  # on each axis, in m² and rad²: of the tool, of the frame
    ("has_rest", INT),
    ("rest", REAL, (MAX_JOINTS,)),  # in the place of the model's
    ("has_previous", INT),
    ("previous", REAL, (MAX_JOINTS,)),  # the joints from which the arm came to the start
)
GOAL = record_type(
    ("target", REAL, (1, 12)),  # the axes of the measured pose, and the position of the tip
    ("oriented", INT),  # whether the axes count
    ("is_free", INT),
    ("free_axis", REAL, (1, 3)),
    ("has_tip", INT),
    ("tip", REAL, (1, 3)),
    ("position_first", INT),
    ("tolerance", REAL, (2,)),  # metres and radians at which a descent has arrived
    ("close_enough", REAL, (2,)),  # within which it takes only steps that gain much
    ("accepted_miss", REAL, (2,)),  # and within which it counts if it gets no closer
    ("added_variance", REAL, (2,)),  # m² and rad² on each axis, from the tool and the frame
    ("start", REAL, (MAX_JOINTS,)),
    ("rest", REAL, (MAX_JOINTS,)),  # the posture towards which spare joints settle
    ("turns", REAL, (MAX_JOINTS,)),  # rad taken off the start to bring an encoder that wraps within its limits
    ("sides", REAL, (MAX_AXES,)),  # the sign of each axis's last move, or zero if that is unknown
    ("max_step", REAL),
    ("check_move", INT),
    ("on_path", INT),
    ("comfort", REAL),  # the log U with which an answer is familiar enough
)
ANSWER = record_type(
    ("joints", REAL, (MAX_JOINTS,)),
    ("miss", REAL, (2,)),  # squared, in metres and radians
    ("initial_error", REAL),  # squared, of the seed from which it descended
    ("unfamiliarity", REAL),  # log U
)
new_goal, new_answer = on_stack(GOAL), on_stack(ANSWER)


def options(base: Array | None = None, **fields: object) -> Array:
    """An array of one `OPTIONS`: `base` or, without one, a first round of attempts, with these `fields` replaced."""
    shared = np.zeros(1, OPTIONS) if base is None else base.copy()
    defaults = {"last_attempt": ATTEMPTS_A_ROUND, "max_step": math.inf} if base is None else {}
    for name, value in (defaults | fields).items():
        shared[name] = value
    return shared


def padded(joints: Array) -> Array:
    """`joints` (n,) as a field of `OPTIONS`."""
    field = np.zeros(MAX_JOINTS)
    field[: len(joints)] = joints
    return field


@inlined
def set_options(model: Record, goal: Record, shared: Record, oriented: bool) -> None:
    """Write the part of `goal` that is the same for each target."""
    goal.oriented, goal.max_step = oriented, shared.max_step
    goal.check_move, goal.on_path = shared.check_move, shared.on_path
    goal.is_free, goal.position_first = shared.is_free * goal.oriented, shared.position_first * goal.oriented
    put_vector(goal.free_axis, 0, 0, vector_at(shared.free_axis, 0, 0))
    put_vector(goal.tip, 0, 0, vector_at(shared.tip, 0, 0))
    goal.has_tip = shared.is_mounted
    must_fit = goal.oriented and not shared.tolerances[1]  # else the orientation takes up what the arm cannot do
    for part in range(2):
        accepted = shared.tolerances[part] or model.accepted_miss[1 if must_fit else 0, part]
        goal.accepted_miss[part], goal.added_variance[part] = accepted, 0.0
        given = 0.0 if goal.position_first else shared.tolerances[part]
        goal.tolerance[part] = min(max(TOLERANCE[part], AMPLY_WITHIN * given), accepted)
        goal.close_enough[part] = given or min(model.own_error[part], accepted)
    for joint in range(model.width):
        goal.rest[joint] = reading_of(model, shared.rest, joint) if shared.has_rest else model.rest[joint]


@inlined
def set_target(model: Record, goal: Record, shared: Record, position: Array, orientation: Array, start: Array) -> bool:
    """Write a `position` (3,) in metres, an `orientation` (4,) and a `start` (n,); false if a number is no good."""
    total = abs(position[0]) + abs(position[1]) + abs(position[2])
    for joint in range(model.width):
        total += abs(start[joint])
        place = start[joint] if model.continuous[joint] else reading_of(model, start, joint)
        goal.turns[joint] = start[joint] - place
        goal.start[joint] = min(max(place, model.lower[joint]), model.upper[joint])
    x, y, z, w = 0.0, 0.0, 0.0, 1.0
    if goal.oriented:
        x, y, z, w = orientation[0], orientation[1], orientation[2], orientation[3]
    target = pose_of((x, y, z, w), (position[0], position[1], position[2]))
    if shared.is_mounted:
        squared_lever = 2 / 3 * (target[ORIGIN] ** 2 + target[ORIGIN + 1] ** 2 + target[ORIGIN + 2] ** 2)
        for part in range(2):
            goal.added_variance[part] = shared.variances[0, part] + shared.variances[1, part]
        goal.added_variance[0] += squared_lever * shared.variances[1, 1]
        target = compose(compose(pose_at(shared.frame, 0), target), pose_at(shared.unturn, 0))
    put_pose(goal.target, 0, target)
    return total < LARGEST and abs(math.sqrt(x * x + y * y + z * z + w * w) - 1) <= QUATERNION_SLACK


@inlined
def null_space_dimension(model: Record, goal: Record) -> int:
    """How many more joints the arm has than the goal needs."""
    return model.active_count - 3 - 3 * goal.oriented + goal.is_free


@inlined
def longest_move(model: Record, goal: Record, joints: Array) -> float:
    """The furthest that a joint lies from the start (rad)."""
    longest = 0.0
    for joint in model.active[: model.active_count]:
        longest = max(longest, abs(joints[joint] - goal.start[joint]) / model.unit[joint])
    return longest


@inlined
def distance_from_start(model: Record, goal: Record, joints: Array) -> float:
    return joint_distance(model, joints, goal.start)
