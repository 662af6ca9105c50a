"""What one solve is asked for, and the answer that it works on."""

import math

import numpy as np

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.forward import reading_of
from epigrad_ros.arm.kinematics.record import INT, REAL
from epigrad_ros.arm.kinematics.transforms import pose_of, put_pose
from epigrad_ros.checks import LARGEST, QUATERNION_SLACK, Array
from epigrad_ros.compiled import Record, inlined, on_stack, record_type

TOLERANCE = (5e-6, 5e-5)  # metres and radians, of the model from the target
ATTEMPTS_A_ROUND = 64  # between two looks at the clock

GOAL = record_type(
    ("target", REAL, (1, 12)),  # a pose
    ("quaternion", REAL, (4,)),  # its rotation again
    ("oriented", INT),  # whether that counts
    ("tolerance", REAL, (2,)),  # metres and radians at which a descent has arrived
    ("accepted_miss", REAL, (2,)),  # and within which one that stalls still counts
    ("start", REAL, (MAX_JOINTS,)),
    ("rest", REAL, (MAX_JOINTS,)),  # the posture towards which spare joints settle
    ("turns", REAL, (MAX_JOINTS,)),  # rad taken off the start to bring an encoder that wraps within its limits
    ("max_step", REAL),  # radians that a joint may move from the start
    ("check_move", INT),  # whether the straight move from the start must be clear too
    ("on_path", INT),  # whether this is one small step of many
    ("comfort", REAL),  # the log U with which an answer is familiar enough
)
ANSWER = record_type(
    ("joints", REAL, (MAX_JOINTS,)),
    ("miss", REAL, (2,)),  # squared, in metres and radians
    ("initial_error", REAL),  # squared, of the seed from which it descended
    ("settling", INT),  # whether the next descent leans towards the rest posture
    ("unfamiliarity", REAL),  # log U
)
new_goal, new_answer = on_stack(GOAL), on_stack(ANSWER)

FIRST_ATTEMPT, LAST_ATTEMPT, MAX_STEP, CHECK_MOVE, ON_PATH, REST = range(6)  # the entries of `options`


def options(
    first: int = 0,
    last: int = ATTEMPTS_A_ROUND,
    max_step: float = math.inf,
    check_move: bool = False,
    on_path: bool = False,
) -> Array:
    """What all the goals of one call share: the attempts to make, and how an answer must connect to its start.

    A rest posture (n,) may be appended, in the place of the model's.
    """
    return np.array([first, last, max_step, check_move, on_path], float)


@inlined
def set_options(model: Record, goal: Record, shared: Array, oriented: bool) -> None:
    """Write the part of `goal` that is the same for each target."""
    goal.oriented, goal.max_step = oriented, shared[MAX_STEP]
    goal.check_move, goal.on_path = shared[CHECK_MOVE], shared[ON_PATH]
    for part in range(2):
        goal.tolerance[part], goal.accepted_miss[part] = TOLERANCE[part], model.accepted_miss[goal.oriented, part]
    for joint in range(model.width):
        goal.rest[joint] = reading_of(model, shared[REST:], joint) if len(shared) > REST else model.rest[joint]


@inlined
def set_target(model: Record, goal: Record, position: Array, orientation: Array, start: Array) -> bool:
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
    length = math.sqrt(x * x + y * y + z * z + w * w)
    for i, value in enumerate((x, y, z, w)):
        goal.quaternion[i] = value / length
    put_pose(goal.target, 0, pose_of((x, y, z, w), (position[0], position[1], position[2])))
    return total < LARGEST and abs(length - 1) <= QUATERNION_SLACK


@inlined
def null_space_dimension(model: Record, goal: Record) -> int:
    """How many more joints the arm has than the goal needs."""
    return model.active_count - 3 - 3 * goal.oriented


@inlined
def longest_move(model: Record, goal: Record, joints: Array) -> float:
    """The furthest that a joint lies from the start (rad)."""
    longest = 0.0
    for joint in model.active[: model.active_count]:
        longest = max(longest, abs(joints[joint] - goal.start[joint]) / model.unit[joint])
    return longest
