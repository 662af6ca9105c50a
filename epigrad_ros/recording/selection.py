"""Which of the published joints make up the arm, when nobody says."""

import re
from collections.abc import Sequence

import numpy as np

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.checks import Array
from epigrad_ros.recording.history import STILL, Block, JointHistory

STEADY = 0.5  # a joint of the arm is known at this share, at least, of the poses at which the best-known joint is
PROBES = 2000

_ACCESSORY = re.compile("finger|gripper|knuckle|jaw|thumb|robotiq|suction|vacuum|wheel|caster", re.IGNORECASE)


def is_accessory(name: str) -> bool:
    """Whether a joint's name says that it belongs to a gripper or a wheel."""
    return bool(_ACCESSORY.search(name))


def choose_joints(blocks: Sequence[Block], pose_times: Array) -> tuple[str, ...]:
    """The joints that are published steadily, in a message in which something moves, but for grippers and wheels.

    A joint that never moves is kept if its message has one that does, because its controller expects it in commands.
    The result is empty while nothing has moved.
    """
    blocks = sorted((block for block in blocks if len(block.times)), key=lambda block: block.names)
    names = list(dict.fromkeys(name for block in blocks for name in block.names))
    probes = pose_times[:: len(pose_times) // PROBES + 1]
    readings = {name: JointHistory([name], blocks).at(probes) for name in names}
    known = {name: reading.joints[reading.valid, 0] for name, reading in readings.items()}
    moving = {name for name, values in known.items() if len(values) and np.ptp(values) > 2 * STILL}
    if not all(map(is_accessory, moving)) or all(map(is_accessory, names)):
        names = [name for name in names if not is_accessory(name)] or names
    else:
        return ()
    best = max((len(known[name]) for name in moving.intersection(names)), default=0)
    names = [name for name in names if len(known[name]) >= STEADY * best]
    moving.intersection_update(names)
    beside_moving = {name for block in blocks if moving.intersection(block.names) for name in block.names}
    names = [name for name in names if name in beside_moving]
    return tuple(names if len(names) <= MAX_JOINTS else (name for name in names if name in moving))


def describe_choice(chosen: Sequence[str], blocks: Sequence[Block]) -> str:
    """A log line on the joints that were chosen and those that were not."""
    others = dict.fromkeys(name for block in blocks for name in block.names if name not in chosen)
    line = f"The arm's joints are taken to be: {', '.join(chosen)}."
    if others:
        line += f" Left out as a gripper, a wheel, at rest or rarely published: {', '.join(others)}."
    return line
