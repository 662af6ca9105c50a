"""The memory of where the arm has been."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.record import FAMILIAR_FEATURES
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array, positive
from epigrad_ros.compiled import Record, put
from epigrad_ros.memory.feature_memory import FeatureMemory
from epigrad_ros.memory.projection import draw_weights

SCALE = 2.0  # of the projection
PRIOR = 0.01  # α
FAMILIAR_SHARE = 0.99  # of new samples like the stored ones lie within the edge of the known


@dataclass(frozen=True)
class Familiarity:
    """The paper's `memory` over the active joints, measured from their middle, and the tool position, measured from
    `centre` (3,) in metres. `edge` is the `U` up to which a configuration is familiar."""

    centre: Array
    memory: FeatureMemory
    edge: float

    @classmethod
    def of(cls, kinematics: Kinematics, samples: Samples, seed: int) -> "Familiarity":
        centre, space = samples.positions.mean(axis=0), kinematics.space
        joints = (space.wrapped(samples.joints) - space.middle)[:, kinematics.active]
        points = np.hstack([joints, samples.positions - centre])
        spread = np.r_[
            np.maximum(joints.std(axis=0), space.span[kinematics.active] / 20), [kinematics.size / np.sqrt(3)] * 3
        ]
        weights = draw_weights(
            FAMILIAR_FEATURES, points.mean(axis=0), spread, SCALE / np.sqrt(len(spread)), SCALE, seed
        )
        memory = FeatureMemory.of(weights, points, PRIOR)
        return cls(centre, memory, float(np.quantile(memory.held_out_uncertainty(points), FAMILIAR_SHARE)))

    def write(self, record: Record) -> None:
        put(record, centre=self.centre, familiar_edge=self.edge)
        put(record, familiar_weights=self.memory.weights, familiar_root=self.memory.root)

    def pack(self) -> dict[str, Any]:
        return {"centre": self.centre, "weights": self.memory.weights, "root": self.memory.root, "edge": self.edge}

    @classmethod
    def unpack(cls, section: Section, joints: int) -> "Familiarity":
        weights = section.array("weights", (joints + 4, FAMILIAR_FEATURES))
        memory = FeatureMemory(weights, section.array("root", (FAMILIAR_FEATURES,) * 2))
        return cls(section.array("centre", (3,)), memory, positive("its edge of familiarity", section.value("edge")))
