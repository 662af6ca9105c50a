"""How an arm's memory is saved and loaded. The file may also hold a node's motions."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from epigrad_ros import archive
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.scene.regions import Unlearned
from epigrad_ros.checks import Array
from epigrad_ros.saving import Inventory, Saveable
from epigrad_ros.writing import FilePath

SAMPLE, PLACE, MOTION = "sample", "unlearned place", "motion"


class ArmFile(Saveable):
    """`save` and `load`, for a memory that can `pack` and `unpack` itself."""

    KIND = "arm"
    _carried: Mapping[str, Array] = {}  # what the loaded file held beside the arm; it is saved again as it was

    @property
    @abstractmethod
    def samples(self) -> Samples: ...

    @property
    @abstractmethod
    def earlier_samples(self) -> tuple[Samples, ...]: ...

    @property
    @abstractmethod
    def unlearned(self) -> tuple[Unlearned, ...]: ...

    @classmethod
    @abstractmethod
    def unpack(cls, section: archive.Section, **options: Any) -> Self: ...

    @classmethod
    def load(cls, path: FilePath, **options: Any) -> Self:
        """`options` are the constructor's, from `limits` on but for `seed`. They replace those that were saved."""

        def build(root: archive.Section) -> Any:
            arm, own = cls.unpack(root.section("arm"), **options), ("arm", *archive.HEADER)
            arm._carried = {key: array for key, array in root.arrays().items() if key.split("/")[0] not in own}
            return arm

        return cls._load(path, build)

    @classmethod
    def inventory(cls, root: archive.Section) -> Inventory:
        motions = {archive.checksum_of(motion.arrays()) for motion in root.section("motions").numbered()}
        if "arm" not in root:
            return {MOTION: motions}
        arm = cls.unpack(root.section("arm"))
        eras, detector = [*arm.earlier_samples, arm.samples], root.section("arm/history/watch")
        if detector.value("alarmed", bool):  # the samples of a changed arm that has not been learned yet
            eras.append(Samples.unpack(detector.section("run"), eras[-1].joints.shape[1]))
        return {
            SAMPLE: {row.tobytes() for era in eras for row in _measurements(era)},
            PLACE: {archive.checksum_of(dict(archive.flattened(place.pack_region()))) for place in arm.unlearned},
            **{
                noun: {archive.checksum_of(_pose_of(each)) for each in root.section(f"arm/{noun}s").numbered()}
                for noun in ("tool", "frame")
            },
            MOTION: motions,
            "socket pose": {row.tobytes() for row in root.arrays().get("arm/robot/sockets/joints", ())},
        }

    def _file_content(self) -> dict[str, Any]:
        return {**self._carried, "arm": self.pack()}


def _measurements(samples: Samples) -> Array:
    """The rows without their times, which by default are those of the call that learned them."""
    return np.hstack([part for part in (samples.joints, samples.positions, samples.orientations) if part is not None])


def _pose_of(named: archive.Section) -> dict[str, Array]:
    return {key: array for key, array in named.arrays().items() if key in ("name", "position", "orientation")}
