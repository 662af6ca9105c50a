"""Named motions beside an arm, and what their columns mean."""

from collections.abc import Sequence

import numpy as np

from epigrad_ros.arm import ArmMemory, JointKind
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.node_store import MAX_MOTIONS
from epigrad_ros.live.state import Knowledge, NodeState
from epigrad_ros.motion import Demonstration, MotionMemory

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
POSITION = POSE[:3]


def columns_of(motion: MotionMemory) -> tuple[str, ...]:
    """The names of a motion's columns: joints, `POSITION` or `POSE`."""
    return motion.joint_names or POSE


def is_tool_pose(arm: ArmMemory | None, columns: Sequence[str]) -> bool:
    """Whether these are the columns of a tool pose. A gantry whose joints are called x, y and z keeps them."""
    return set(columns) in (set(POSE), set(POSITION)) and not (arm and set(columns) <= set(arm.joint_names))


def demonstration(arm: ArmMemory | None, names: list[str], states: Array, times: list[float]) -> Demonstration:
    """`states` (N, len(names)) at `times` (s) as a motion takes them: a pose in order, continuous joints unwrapped."""
    if is_tool_pose(arm, names):
        states = states[:, [names.index(name) for name in POSE[: len(names)]]]
        return Demonstration(states, np.array(times), POSITION if len(names) == len(POSITION) else None)
    if arm is not None:
        _joint_columns(arm, names)
        states = np.where(_continuous(arm, names), np.unwrap(states, axis=0), states)
    return Demonstration(states, np.array(times), tuple(names))


def learn(state: NodeState, known: Knowledge, name: str, shown: list[Demonstration]) -> MotionMemory:
    """Add demonstrations to the motion `name`, which is made if it is new."""
    motion = known.motions.get(name)
    if motion is None:
        if len(known.motions) >= MAX_MOTIONS:
            raise EpigradError(f"the node holds {MAX_MOTIONS} motions, which is the limit; forget one first")
        motion = MotionMemory(state.settings.seed, executor=state.executor)
    columns = columns_of(motion) if motion.count else shown[0].joint_names or POSE
    for each in shown:
        if set(given := each.joint_names or POSE) != set(columns):
            raise EpigradError(f"joint_names is {', '.join(given)}; the motion '{name}' has: {', '.join(columns)}")
    motion.learn(shown, poses=columns == POSE)
    known.motions = {**known.motions, name: motion}
    return motion


def forget(known: Knowledge, name: str) -> str:
    known.named_motion(name)
    known.motions = {other: motion for other, motion in known.motions.items() if other != name}
    return "forgot the motion"


def current_state(state: NodeState, motion: MotionMemory, expected: Array | None) -> Array:
    """(columns,): where the arm is now, in the motion's terms. Continuous joints are on the turn nearest `expected`."""
    known = state.known
    return state_at(known, motion, state.current_joints(joints_read(known, motion)), expected)


def state_at(known: Knowledge, motion: MotionMemory, joints: Array, expected: Array | None) -> Array:
    """The same for `joints` in the order of `joints_read`."""
    columns = columns_of(motion)
    if is_tool_pose(known.arm, columns):
        tool = known.require_arm().predict(joints)
        if not motion.poses:
            return tool.position
        if tool.orientation is None:
            raise EpigradError("the motion has orientations, but the arm's memory learned positions only")
        return np.concatenate([tool.position, tool.orientation])
    if known.arm is None or not (continuous := _continuous(known.arm, columns)).any():
        return joints
    return joints + _turns(continuous, joints, motion.branches[0].path[0] if expected is None else expected)


def joints_read(known: Knowledge, motion: MotionMemory) -> tuple[str, ...]:
    """The joints that decide a state of this motion."""
    columns = columns_of(motion)
    return known.require_arm().joint_names if is_tool_pose(known.arm, columns) else columns


def joints_moved(known: Knowledge, motion: MotionMemory) -> tuple[str, ...]:
    """The joints of a trajectory of this motion."""
    columns = columns_of(motion)
    return known.require_arm().joint_names if known.arm or is_tool_pose(None, columns) else columns


def joint_path(known: Knowledge, columns: Sequence[str], states: Array, start: Array | None) -> Array | str:
    """The joints that go through a rollout's `states`, or why there are none."""
    if (arm := known.arm) is None:
        return states
    if is_tool_pose(arm, columns):
        if not arm.ready:
            raise EpigradError(f"not ready: {known.lacks}")
        path = arm.solve_path(states[:, :3], states[:, 3:] if len(columns) == len(POSE) else None, start)
        return path.joints if path.stopped_at is None else f"{path.status[path.stopped_at].value}: {path.message}"
    if start is None and len(columns) < len(arm.joint_names):
        raise EpigradError("the motion moves only some joints, and joint_states does not say where the others are now")
    joints = np.zeros((len(states), len(arm.joint_names))) + (0.0 if start is None else start)
    joints[:, _joint_columns(arm, columns)] = states
    return joints if start is None else joints + _turns(_continuous(arm, arm.joint_names), joints[0], start)


def _joint_columns(arm: ArmMemory, names: Sequence[str]) -> list[int]:
    if unknown := [name for name in names if name not in arm.joint_names]:
        raise EpigradError(
            f"the motion has the unknown joint '{unknown[0]}'; the arm has: {', '.join(arm.joint_names)}"
        )
    return [arm.joint_names.index(name) for name in names]


def _continuous(arm: ArmMemory, names: Sequence[str]) -> Array:
    continuous = {joint.name for joint in arm.report.joints if joint.kind is JointKind.CONTINUOUS}
    return np.array([name in continuous for name in names])


def _turns(continuous: Array, joints: Array, near: Array) -> Array:
    """The whole turns that bring the continuous ones of `joints` closest to `near`."""
    return continuous * TURN * np.round((near - joints) / TURN)
