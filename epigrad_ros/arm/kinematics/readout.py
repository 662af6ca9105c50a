"""What the chain leaves over, as a weighted sum of random features. For an arm that is no chain it is all of `f`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.record import MAX_READOUT
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, put
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.feature_memory import FeatureMemory
from epigrad_ros.memory.projection import BLOCK


@dataclass(frozen=True)
class Readout:
    """The `memory` of the active joints, whose `U` is the readout's variance in units of the noise, and the
    `coefficients` (6, K) that turn its features into a shift (m) and a turn (rad) of the tool."""

    memory: FeatureMemory
    coefficients: Array

    def write(self, record: Record) -> None:
        weights, root = self.memory.weights, self.memory.root
        put(record, features=len(root), readout=np.vstack([weights, self.coefficients, root]).ravel())

    def with_root(self, root: Array) -> "Readout":
        return Readout(FeatureMemory(self.memory.weights, root), self.coefficients)

    def pack(self) -> dict[str, Any]:
        return {"weights": self.memory.weights, "coefficients": self.coefficients, "root": self.memory.root}

    @classmethod
    def unpack(cls, section: Section, inputs: int) -> "Readout":
        weights = section.array("weights", (inputs + 1, None))
        count = weights.shape[1]
        if count % BLOCK or not 0 < count <= MAX_READOUT:
            raise EpigradError(f"its readout has {count} features; expected a multiple of {BLOCK} up to {MAX_READOUT}")
        return cls(
            FeatureMemory(weights, section.array("root", (count, count))), section.array("coefficients", (6, count))
        )
