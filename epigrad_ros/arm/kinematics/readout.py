"""What the chain leaves over, as a weighted sum of random features. For an arm that is no chain it is all of `f`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.record import MAX_READOUT, Record, put
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.memory.projection import BLOCK


@dataclass(frozen=True)
class Readout:
    """The projection's `weights` (d + 1, K), the `coefficients` (6, K), and the `root` (K, K) of their covariance."""

    weights: Array
    coefficients: Array
    root: Array

    def write(self, record: Record) -> None:
        put(record, features=len(self.root), readout=np.vstack([self.weights, self.coefficients, self.root]).ravel())

    def pack(self) -> dict[str, Any]:
        return {"weights": self.weights, "coefficients": self.coefficients, "root": self.root}

    @classmethod
    def unpack(cls, section: Section, inputs: int) -> "Readout":
        weights = section.array("weights", (inputs + 1, None))
        count = weights.shape[1]
        if count % BLOCK or not 0 < count <= MAX_READOUT:
            raise EpigradError(f"its readout has {count} features; expected a multiple of {BLOCK} up to {MAX_READOUT}")
        return cls(weights, section.array("coefficients", (6, count)), section.array("root", (count, count)))
