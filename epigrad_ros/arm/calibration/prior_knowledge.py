"""What the user has said of an arm, as a fit needs it."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.urdf.robot import Robot
from epigrad_ros.checks import Array


@dataclass(frozen=True)
class PriorKnowledge:
    """`limits` (n, 2) and the `order` of the joints from base to tool, as their columns, are `None` if not given."""

    joint_names: tuple[str, ...]
    limits: Array | None = None
    order: Array | None = None
    seed: int = 0
    robot: Robot | None = None  # from a URDF

    def in_order(self, columns: Array) -> Array:
        """`columns` in the order stated, and those that it leaves out after them."""
        stated = columns[:0] if self.order is None else self.order[np.isin(self.order, columns)]
        return np.concatenate([stated, np.setdiff1d(columns, stated)])

    def listed(self, columns: Array | list[int]) -> str:
        """The names of `columns`, as in "shoulder, elbow and wrist"."""
        *first, last = (self.joint_names[column] for column in columns)
        return f"{', '.join(first)} and {last}" if first else last
