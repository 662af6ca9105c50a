"""The node's memory file: an arm file that also holds named motions, and that is never written over unread."""

import contextlib
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from epigrad_ros import archive
from epigrad_ros.arm import ArmMemory
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion import MotionMemory
from epigrad_ros.saving import Inventory
from epigrad_ros.writing import FilePath, Signature, remove_drafts, signature

MAX_MOTIONS = 64
REPLACED = "another program has written it"


@dataclass(frozen=True)
class Stored:
    arm: ArmMemory | None
    motions: Mapping[str, MotionMemory]
    successor_of: str = ""  # the checksum of the file that this one was meant to replace, and could not


class NodeStore:
    """One memory file. `save` replaces only what this store has itself loaded or written.

    That protects a damaged file, another arm's, and one that a second program has written meanwhile.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).expanduser().absolute()
        self.checksum = ""  # of what it last loaded or wrote
        self._cause = REPLACED  # why the file is not its own, if so
        self._looked: tuple[Signature, str] = None, ""  # the file's signature, and its checksum then

    @property
    def intact(self) -> bool:
        """Whether the file is still what this store last loaded or wrote. It is read only if it was touched."""
        if (now := signature(self.path)) != self._looked[0]:
            self._looked = now, self._read_checksum()
        return bool(self.checksum) and self._looked[1] == self.checksum

    @property
    def foreign(self) -> bool:
        """Whether there is a file that this store must leave alone."""
        return not self.intact and os.path.exists(self.path)

    def disown(self, cause: str) -> None:
        """Leave the file alone from now on."""
        self.checksum, self._cause = "", cause

    def load(
        self, build_arm: Callable[[archive.Section], ArmMemory], executor: Executor | None = None
    ) -> Stored | None:
        """What the file holds, or `None` if there is no file. `build_arm` unpacks the arm, and may refuse it."""

        def build(root: archive.Section) -> Stored:
            names = root.array("motion_names", (None,), str).tolist() if "motion_names" in root else []
            if len(names) > MAX_MOTIONS or len(set(names)) < len(names):
                raise EpigradError(f"it names {len(names):,} motions; expected at most {MAX_MOTIONS}, all different")
            motions = {
                name: MotionMemory.unpack(root.section(f"motions/{index}"), executor=executor)
                for index, name in enumerate(names)
            }
            arm = build_arm(root.section("arm")) if "arm" in root else None
            successor_of = root.value("successor_of", str) if "successor_of" in root else ""
            self.checksum = root.value("checksum", str)
            return Stored(arm, motions, successor_of)

        remove_drafts(self.path)  # they may hold samples that are later forgotten
        if not os.path.exists(self.path):
            return None
        try:
            return archive.load(self.path, ArmMemory.KIND, build)
        except EpigradError as error:
            self.disown(str(error))
            raise

    def inventory(self) -> Inventory:
        return archive.load(self.path, ArmMemory.KIND, ArmMemory.inventory)

    def save(self, stored: Stored) -> None:
        content = {
            "arm": stored.arm.pack() if stored.arm else None,
            "motion_names": list(stored.motions) or None,
            "motions": {str(index): motion.pack() for index, motion in enumerate(stored.motions.values())},
            "successor_of": stored.successor_of or None,
        }
        with contextlib.suppress(OSError):  # the save itself then says what is wrong
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self.checksum, self._cause = archive.save(self.path, ArmMemory.KIND, content, self._check_own), REPLACED

    def _check_own(self) -> None:
        if not self.checksum or self._read_checksum() != self.checksum:
            raise EpigradError(f"{self.path} is not overwritten until it is moved away, because: {self._cause}")

    def _read_checksum(self) -> str:
        """Empty if the file is no undamaged memory."""
        with contextlib.suppress(EpigradError):
            return archive.read(self.path, ArmMemory.KIND).value("checksum", str)
        return ""
