"""Named motions beside an arm: what their columns mean, and rollouts that the arm may really make."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from epigrad_ros.arm import ArmMemory, JointKind
from epigrad_ros.arm.moves.move import Move
from epigrad_ros.arm.moves.timing import timed
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.node_store import MAX_MOTIONS
from epigrad_ros.live.state import Knowledge, NodeState
from epigrad_ros.motion import Demonstration, MotionMemory

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
POSITION = POSE[:3]
MAX_ROLLOUTS = 256  # tried for one trajectory: a branch taken 3% of the time is missed once in 2,000 calls
SEARCH_TIME = 2.0  # seconds after which no further rollout is tried
TURN = 2 * np.pi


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
    known, columns = state.known, columns_of(motion)
    if is_tool_pose(known.arm, columns):
        arm = known.require_arm()
        tool = arm.predict(state.current_joints(arm.joint_names))
        if not motion.poses:
            return tool.position
        if tool.orientation is None:
            raise EpigradError("the motion has orientations, but the arm's memory learned positions only")
        return np.concatenate([tool.position, tool.orientation])
    joints = state.current_joints(columns)
    if known.arm is None or not (continuous := _continuous(known.arm, columns)).any():
        return joints
    return joints + _turns(continuous, joints, motion.branches[0].path[0] if expected is None else expected)


def sample_move(state: NodeState, motion: MotionMemory, seed: int | None, start: Array | None) -> Move:
    """A timed rollout that keeps within the limits and out of what is unlearned, also on the way from `start`.

    It and `start` (n,) are in the order of `joints_moved`. Without a start, the first point is given as long as
    half a turn of a joint takes.
    """
    arm, limits = state.known.arm, state.move_limits(joints_moved(state.known, motion))
    allows = arm.allows_path if arm else lambda _: True
    deadline, cause = time.monotonic() + SEARCH_TIME, ""
    seeds, tried = np.random.default_rng(seed), 0
    while tried < MAX_ROLLOUTS and time.monotonic() < deadline:
        rollout = motion.rollouts(seed=int(seeds.integers(2**63)))
        states, tried = rollout.states[0], tried + 1
        joints = _joint_path(state.known, columns_of(motion), states, start)
        if isinstance(joints, str):
            cause = joints
        elif not allows(joints if start is None else np.vstack([start, joints])):
            cause = "it, or the way to its start, leaves the joint limits or enters an unlearned place"
        else:
            times = None if rollout.times is None else rollout.times[0]
            move = timed(np.vstack([joints[0] if start is None else start, joints]), limits, allows, times)
            delay = 1.5 * np.pi / limits.speeds.min() * (start is None)
            return replace(move, times=np.r_[0, move.times[1:] + delay])
    raise EpigradError(f"the arm can make none of {tried} rollouts; the last: {cause}")


def joints_moved(known: Knowledge, motion: MotionMemory) -> tuple[str, ...]:
    """The joints of a trajectory of this motion."""
    columns = columns_of(motion)
    return known.require_arm().joint_names if known.arm or is_tool_pose(None, columns) else columns


def _joint_path(known: Knowledge, columns: Sequence[str], states: Array, start: Array | None) -> Array | str:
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
