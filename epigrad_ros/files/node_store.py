"""The node's memory file: an arm file that also holds named motions, and that is never written over unread."""

import contextlib
import glob
import hashlib
import os
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from epigrad_ros import archive
from epigrad_ros.arm import ArmMemory
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion import MotionMemory

MAX_MOTIONS = 64


@dataclass(frozen=True)
class Stored:
    arm: ArmMemory | None
    motions: Mapping[str, MotionMemory]


class NodeStore:
    """One memory file. `save` replaces only what this store has itself loaded or written.

    That protects a damaged file, another arm's, and one that a second program has written meanwhile.
    """

    def __init__(self, path: archive.FilePath) -> None:
        self.path = Path(path).expanduser().absolute()
        self._known: bytes | None = None
        self._foreign = "another program has written it"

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
            return Stored(build_arm(root.section("arm")) if "arm" in root else None, motions)

        self._remove_drafts()
        if not os.path.exists(self.path):
            return None
        digest = self._digest()
        try:
            stored = archive.load(self.path, "arm", build)
        except EpigradError as error:
            self._foreign = str(error)
            raise
        self._known = digest
        return stored

    def save(self, stored: Stored) -> None:
        if os.path.exists(self.path) and (self._known is None or self._digest() != self._known):
            raise EpigradError(f"{self.path} is not overwritten until it is moved away, because: {self._foreign}")
        content = {
            "arm": stored.arm.pack() if stored.arm else None,
            "motion_names": list(stored.motions) or None,
            "motions": {str(index): motion.pack() for index, motion in enumerate(stored.motions.values())},
        }
        with contextlib.suppress(OSError):  # the save itself then says what is wrong
            self.path.parent.mkdir(parents=True, exist_ok=True)
        archive.save(self.path, "arm", content)
        self._known, self._foreign = self._digest(), "another program has written it"

    def _digest(self) -> bytes | None:
        """A hash of the file, or `None` if it cannot be a memory file."""
        with contextlib.suppress(OSError):
            if self.path.is_file() and self.path.stat().st_size <= archive.MAX_BYTES:
                digest = hashlib.sha256()
                with self.path.open("rb") as file:
                    while block := file.read(1 << 20):
                        digest.update(block)
                return digest.digest()
        return None

    def _remove_drafts(self) -> None:
        """Delete what saves left behind when they were killed. It may hold samples that are later forgotten."""
        target = Path(os.path.realpath(self.path))
        with contextlib.suppress(OSError):
            for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.part"):
                draft.unlink()
