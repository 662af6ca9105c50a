"""Read an `Unlearn` message, and do what it says."""

from collections.abc import Callable
from typing import Any

import numpy as np

from epigrad_ros import checks
from epigrad_ros.arm import ArmMemory, Box, JointBox, Sphere, ToolBox, ToolSphere
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import Knowledge, NodeState
from epigrad_ros.live.unlearning import check_unused
from epigrad_ros.ros import convert, limits

# Each kind of request: the action that its acknowledgement names, and the fields that ask for it.
KINDS = {
    "examples": ("unlearn", ("examples",)),
    "current_pose": ("unlearn", ("current_pose",)),
    "joint box": ("unlearn", ("joint_lower", "joint_upper")),
    "tool box": ("unlearn", ("box_lower", "box_upper", "box_orientation", "box_origin")),
    "tool sphere": ("unlearn", ("sphere_centre", "sphere_radius")),
    "lift": ("lift", ("lift",)),
    "forget_between": ("forget", ("forget_between",)),
    "forget_last": ("forget", ("forget_last",)),
    "forget_samples": ("forget", ("forget_samples",)),
    "branch": ("unlearn", ()),
    "forget_motion": ("forget", ("forget_motion",)),
}


def kind_of(message: Any) -> str:
    kinds = [kind for kind, (_, fields) in KINDS.items() if any(getattr(message, field) for field in fields)]
    if message.branch.points or message.branch.joint_names or message.branch.header.frame_id:
        kinds.append("branch")
    if not kinds:
        raise EpigradError(f"the message is empty; expected one of: {', '.join(KINDS)}")
    if len(kinds) > 1:
        raise EpigradError(f"the message asks for {' and '.join(kinds)} at once; send one message for each")
    limits.short("name", message.name)
    return kinds[0]


def keep_out(state: NodeState, known: Knowledge, kind: str, message: Any) -> str:
    """Unlearn a place, and return its name."""
    arm = known.require_arm()
    frame = state.frame_named(message.frame_id)
    check_unused(known, message.name)
    if kind == "examples":
        return arm.unlearn(convert.joint_rows_of("examples", message, arm.joint_names), message.name)
    if kind == "current_pose":
        return arm.unlearn(state.current_joints(arm.joint_names), message.name)
    if kind == "joint box":
        return arm.unlearn(_joint_box(arm, message), message.name)
    if kind == "tool box":
        corners = [_side(field, getattr(message, field), 3) for field in ("box_lower", "box_upper")]
        orientation = checks.vector("box_orientation", message.box_orientation or [0, 0, 0, 1], 4)
        origin = checks.vector("box_origin", message.box_origin or [0, 0, 0], 3)
        box = (ToolBox if message.tool_only else Box)(corners[0], corners[1], orientation, origin)
        return arm.unlearn(box, message.name, frame)
    centre = checks.vector("sphere_centre", message.sphere_centre, 3)
    radius = checks.positive("sphere_radius", message.sphere_radius)
    return arm.unlearn((ToolSphere if message.tool_only else Sphere)(centre, radius), message.name, frame)


def forgetting(known: Knowledge, kind: str, message: Any, now: float) -> Callable[[], int]:
    """The call that forgets what the message names, and returns how many samples that was."""
    arm = known.require_arm()
    if kind == "forget_samples":
        joints = convert.joint_rows_of("forget_samples", message, arm.joint_names)
        return lambda: arm.forget(joints)
    if kind == "forget_last":
        first, last = now - checks.positive("forget_last", message.forget_last), now
    else:
        first, last = _side("forget_between", message.forget_between, 2)
    return lambda: arm.forget(between=(first, last))


def _joint_box(arm: ArmMemory, message: Any) -> JointBox:
    names = message.joint_names or arm.joint_names
    convert.columns_of("joint_names", names, ())
    if unknown := [name for name in names if name not in arm.joint_names]:
        raise EpigradError(f"joint_names has the unknown '{unknown[0]}'; this memory has: {', '.join(arm.joint_names)}")
    columns = [arm.joint_names.index(name) for name in names]
    lower, upper = np.full(len(arm.joint_names), -np.inf), np.full(len(arm.joint_names), np.inf)
    lower[columns] = _side("joint_lower", message.joint_lower, len(names))
    upper[columns] = _side("joint_upper", message.joint_upper, len(names))
    return JointBox(lower, upper)


def _side(field: str, values: Any, length: int) -> Array:
    """`length` numbers, which may be infinite."""
    array = np.array(values)
    checks.vector(field, np.where(np.isinf(array), 0.0, array), length)
    return array
