"""The `save` of every memory, which replaces a file only if nothing in it is lost."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Set
from typing import Any, ClassVar

from epigrad_ros import archive
from epigrad_ros.errors import EpigradError, FileKeptError
from epigrad_ros.writing import FilePath, is_vacant

# What cannot be computed again: for each noun, such as "sample", a fingerprint of each thing of that kind.
Inventory = Mapping[str, Set[bytes | str]]


_SAVING = threading.Lock()  # or a memory that two threads save would take its own file for another's


def losses(old: Inventory, new: Inventory) -> str:
    """What `old` holds and `new` does not, such as "300 samples, 1 motion"."""
    counts = {noun: len(things - new.get(noun, set())) for noun, things in old.items()}
    return ", ".join(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)


class Saveable(ABC):
    """A memory that has a file of the kind `KIND`."""

    KIND: ClassVar[str]
    _files: Mapping[str, str] = {}  # the checksum of each file as this memory last loaded or saved it

    @abstractmethod
    def pack(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def inventory(cls, root: archive.Section) -> Inventory:
        """What a file of this kind holds."""

    def save(self, path: FilePath, *, overwrite: bool = False, writer: str = "") -> None:
        """Write everything to one file, which takes the place of `path` only once it is whole.

        An existing file is replaced if this memory loaded or saved it as it is now, or holds all that it holds.

        Args:
            overwrite: Replace the file whatever it is.
            writer: The name of a program that can make this file again. It may then replace what it saved before.
        """
        with _SAVING:
            content = {**self._file_content(), "writer": writer or None}
            check = None if overwrite else lambda: self._check_replaceable(path, content)
            self._note_file(path, archive.save(path, self.KIND, content, check))

    @classmethod
    def _load[Loaded: Saveable](cls, path: FilePath, unpack: Callable[[archive.Section], Loaded]) -> Loaded:
        """The memory that `unpack` makes of a file. It may then be saved over that file."""

        def build(root: archive.Section) -> Loaded:
            memory = unpack(root)
            memory._note_file(path, root.value("checksum", str))
            return memory

        return archive.load(path, cls.KIND, build)

    def _file_content(self) -> dict[str, Any]:
        return self.pack()

    def _note_file(self, path: FilePath, checksum: str) -> None:
        self._files = {**self._files, os.path.realpath(path): checksum}

    def _check_replaceable(self, path: FilePath, content: Mapping[str, Any]) -> None:
        if is_vacant(path) or not os.path.isfile(path):  # `replacing` refuses a folder
            return
        try:
            old = archive.read(path, self.KIND)
            same_writer = "writer" in old and old.value("writer", str) == content["writer"]
            if same_writer or old.value("checksum", str) == self._files.get(os.path.realpath(path)):
                return
            lost = losses(self.inventory(old), self.inventory(archive.Section(dict(archive.flattened(content)))))
        except EpigradError as error:
            raise FileKeptError(path, str(error)) from error
        if lost:
            raise FileKeptError(path, f"it holds {lost} that would be lost")
