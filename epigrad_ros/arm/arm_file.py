"""How an arm's memory is saved and loaded."""

from abc import ABC, abstractmethod
from typing import Any, TypeVar

from epigrad_ros import archive

Arm = TypeVar("Arm", bound="ArmFile")


class ArmFile(ABC):
    """`save` and `load`, for a memory that can `pack` and `unpack` itself."""

    @abstractmethod
    def pack(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def unpack(cls: type[Arm], section: archive.Section, **options: Any) -> Arm: ...

    def save(self, path: archive.FilePath) -> None:
        """Write everything to one file, which takes the place of `path` only once it is whole."""
        archive.save(path, "arm", {"arm": self.pack()})

    @classmethod
    def load(cls: type[Arm], path: archive.FilePath, **options: Any) -> Arm:
        """`options` are the constructor's `limits`, `max_uncertainty`, `time_budget` and `executor`."""
        return archive.load(path, "arm", lambda root: cls.unpack(root.section("arm"), **options))
