"""How the tool responds to the simple things that happen to an arm: a moved base, a new tool, a slipped joint."""

import numpy as np

from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.transforms import ORIGIN
from epigrad_ros.checks import Array

BASE_SHIFT, BASE, TOOL, JOINTS = slice(0, 3), slice(0, 6), slice(6, 12), slice(12, None)  # columns of `cause_motions`


def twists(frames: Array, tools: Array) -> Array:
    """(N, 6, 6): how the tool at `tools` (N, 3) moves and turns when all beyond `frames` (N, 12) shifts along their
    three axes, or turns about them."""
    axes, levers = frames[:, :ORIGIN].reshape(-1, 3, 3), tools - frames[:, ORIGIN:]
    shifts = np.concatenate([axes, np.zeros_like(axes)], axis=2)
    turns = np.concatenate([np.cross(axes, levers[:, None]), axes], axis=2)
    return np.concatenate([shifts, turns], axis=1).transpose(0, 2, 1)


def cause_motions(kinematics: Kinematics, joints: Array, centre: Array) -> Array:
    """(N, 6, 12 + a): the tool's motion at `joints` (N, n) for a unit of each cause. The base turns about `centre`
    (3,). Shifts are counted in workspace sizes, and slips in what each joint has for a radian."""
    poses, jacobians = kinematics.jacobians(joints)
    world = np.broadcast_to(np.r_[np.eye(3).ravel(), centre], poses.shape)
    units = np.repeat([kinematics.size, 1.0], 3)
    slips = jacobians * kinematics.record[0].unit[kinematics.active]
    return np.concatenate([*(twists(frames, poses[:, ORIGIN:]) * units for frames in (world, poses)), slips], axis=2)
