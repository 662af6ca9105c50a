"""Command each joint past its goal by the backlash that its move takes up."""

import math

from epigrad_ros.arm.ik.descent import keeps_mimic_limits
from epigrad_ros.arm.ik.goal import new_answer
from epigrad_ros.arm.kinematics.chain import DRIVE
from epigrad_ros.arm.kinematics.forward import copy, place_mimics
from epigrad_ros.arm.scene.checks import joint_box_gap
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, routine

STILL = 1e-6  # rad or m; an axis that moves less stays on the side on which it was


@inlined
def _note_sides(model: Record, goal: Record, before: Array, after: Array) -> None:
    for axis in range(model.axes):
        move = 0.0
        for joint in range(model.width):
            move += model.table[axis, DRIVE + joint] * (after[joint] - before[joint])
        if abs(move) > STILL:
            goal.sides[axis] = math.copysign(1.0, move)


@inlined
def _shift(model: Record, goal: Record, sign: float, joints: Array) -> None:
    for joint in model.active[: model.active_count]:
        for axis in range(model.axes):
            joints[joint] += sign * goal.sides[axis] * model.backlash[axis, joint]
        joints[joint] = min(max(joints[joint], model.lower[joint]), model.upper[joint])


@routine
def find_true_start(model: Record, goal: Record, shared: Record, start: Array, goes_on: bool) -> None:
    """Move `goal.start` to where the axes are: behind the readings `start` (n,), on the side from which they came.

    That is known if the path `goes_on` from the last goal, or from the `previous` joints.
    """
    if not goes_on:
        for axis in range(model.axes):
            goal.sides[axis] = 0.0
        if shared.has_previous:
            _note_sides(model, goal, shared.previous, start)
    _shift(model, goal, 1.0, goal.start)


@routine
def take_up_backlash(model: Record, scene: Record, goal: Record, joints: Array) -> None:
    """Turn `joints` (n,) into the readings at which an arm that comes from the start is there, if those are allowed."""
    command = new_answer().joints
    copy(joints, command, model.width)
    _note_sides(model, goal, goal.start, joints)
    _shift(model, goal, -1.0, command)
    place_mimics(model, command)
    allowed = keeps_mimic_limits(model, command)
    for box in range(scene.joint_box_count):
        allowed &= joint_box_gap(model, scene, box, command) > 0
    if allowed:
        copy(command, joints, model.width)
