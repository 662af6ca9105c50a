"""Rollouts that the arm may really make, and the branches of a motion that are blocked."""

import bisect
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from epigrad_ros.arm import Status
from epigrad_ros.arm.moves.move import Move
from epigrad_ros.arm.moves.timing import timed
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.motions import columns_of, joint_path, joints_moved
from epigrad_ros.live.state import Knowledge, NodeState
from epigrad_ros.live.waypoints import ANY, FIRST, LAST, Waypoint
from epigrad_ros.motion import MotionMemory

MAX_ROLLOUTS = 256  # tried for one trajectory
TRIES = 4  # failed rollouts of a branch, after which the others have their turn
SEARCH_TIME = 2.0  # seconds after which no further rollout is tried


def sample_move(
    state: NodeState,
    motion: MotionMemory,
    seed: int | None,
    here: Array | None,
    *,
    start: Waypoint | None = None,
    via: Sequence[Waypoint] = (),
    goal: Waypoint | None = None,
) -> tuple[Move, bool]:
    """A timed rollout that keeps within the limits and out of what is unlearned, also on the way from `here`, and
    whether its waypoints are familiar.

    It and `here` (n,) are in the order of `joints_moved`. Without `here`, the first point is given as long as half a
    turn of a joint takes.
    """
    known, limits = state.known, state.move_limits(joints_moved(state.known, motion))
    allows = known.arm.allows_path if known.arm else lambda _: True
    passed: dict[str, Any] = {
        "start": start and start.state("start", known, motion, FIRST),
        "via": [each.state(f"via point {index}", known, motion, ANY) for index, each in enumerate(via)],
        "goal": goal and goal.state("goal", known, motion, LAST),
    }
    deadline, seeds, cause = time.monotonic() + SEARCH_TIME, np.random.default_rng(seed), ""
    failures = Counter({index: 0 for index, branch in enumerate(motion.branches) if not branch.unlearned})
    while failures.total() < MAX_ROLLOUTS and (not cause or time.monotonic() < deadline):
        turn = min(failures.values(), default=0) // TRIES
        avoid = [branch for branch, count in failures.items() if count // TRIES > turn]
        rollout = motion.rollouts(seed=int(seeds.integers(2**63)), avoid=avoid, **passed)
        joints = joint_path(known, columns_of(motion), rollout.states[0], here)
        if isinstance(joints, str):
            cause = joints
        elif not allows(joints if here is None else np.vstack([here, joints])):
            cause = "it, or the way to its start, leaves the joint limits or enters an unlearned place"
        else:
            times = None if rollout.times is None else rollout.times[0]
            move = timed(np.vstack([joints[0] if here is None else here, joints]), limits, allows, times)
            delay = 1.5 * np.pi / limits.speeds.min() * (here is None)
            return replace(move, times=np.r_[0, move.times[1:] + delay]), bool(rollout.familiar[0])
        failures[int(rollout.branches[0])] += 1
    raise EpigradError(f"the arm can make none of {failures.total()} rollouts; the last: {cause}")


def free_from(known: Knowledge, motion: MotionMemory, here: Array) -> Array:
    """(branches,): the phase from which the rest of each mean path keeps out of what is unlearned, or more than 1."""
    arm, columns = known.require_arm(), columns_of(motion)

    def is_free(path: Array) -> bool:
        joints = joint_path(known, columns, path, here)
        if isinstance(joints, str):
            return not joints.startswith((Status.UNLEARNED.value, Status.BLOCKED.value))
        joints = joints.clip(*arm.limits.T)
        return arm.allows(joints[0]) and arm.allows_path(joints)

    def first_free(path: Array) -> int:
        return 0 if is_free(path) else bisect.bisect(range(len(path)), False, key=lambda row: is_free(path[row:]))

    return np.array([first_free(branch.path) / (len(branch.path) - 1) for branch in motion.branches])
