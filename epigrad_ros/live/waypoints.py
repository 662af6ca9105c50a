"""A start, via point or goal as a user gives it, in the terms of a motion."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros.arm import Frame
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.motions import columns_of, is_tool_pose, joint_path, state_at
from epigrad_ros.live.state import Knowledge
from epigrad_ros.motion import MotionMemory

FIRST, ANY, LAST = slice(1), slice(None), slice(-1, None)  # the rows of a path that a waypoint may stand for


@dataclass(frozen=True)
class Waypoint:
    """`joints` in the order of `joints_read`, or the tool's `position` (3,) and any `orientation` (4,) in `frame`."""

    joints: Array | None = None
    position: ArrayLike | None = None
    orientation: ArrayLike | None = None
    frame: str | Frame = ""

    def state(self, label: str, known: Knowledge, motion: MotionMemory, rows: slice) -> Array:
        """Where several joints would do, those closest to what was shown in these `rows` of the motion."""
        columns, shown = columns_of(motion), np.vstack([branch.path[rows] for branch in motion.branches])
        if self.joints is not None:
            return state_at(known, motion, self.joints, np.median(shown, axis=0))
        assert self.position is not None
        arm = known.require_arm()
        pose = arm.in_own_frame(self.position, self.orientation, self.frame)
        orientation = None if self.orientation is None else pose.orientation
        if is_tool_pose(arm, columns):
            if orientation is not None and not motion.poses:
                raise EpigradError(f"{label} has an orientation, but the motion was shown as positions only")
            return pose.position if orientation is None else np.r_[pose.position, orientation]
        if len(columns) < len(arm.joint_names):
            raise EpigradError(f"{label} is a position, but the motion moves only some joints; give those instead")
        if not arm.ready:
            raise EpigradError(f"not ready: {known.lacks}")
        seeds = np.asarray(joint_path(known, columns, shown, None))
        seed = seeds[np.linalg.norm(arm.predict(seeds).position - pose.position, axis=1).argmin()]
        if orientation is None:  # as near to the one shown as the position allows
            found = arm.solve(pose.position, arm.predict(seed).orientation, seed, position_first=True)
        else:
            found = arm.solve(pose.position, orientation, seed)
        if not found.success:
            raise EpigradError(f"{label} is {found.status.value}: {found.message}")
        return found.joints[[arm.joint_names.index(name) for name in columns]]
