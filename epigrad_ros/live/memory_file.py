"""A node's memory file: resuming from it, saving to it, and what happens when either fails.

What cannot be saved goes to a fallback file beside it, from which the next start resumes. A node that has not read one
of the two may not know all that was unlearned, so it is blocked: it answers nothing until a person has acted.
"""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from epigrad_ros.arm import ArmMemory
from epigrad_ros.arm.arm_file import SAMPLE
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.node_store import NodeStore, Stored
from epigrad_ros.live.state import NodeState
from epigrad_ros.saving import losses
from epigrad_ros.writing import numbered


class MemoryFile:
    """Loads `state` from its parameter `memory_file`. `cause_of` words an error that is being handled."""

    def __init__(self, state: NodeState, cause_of: Callable[[Exception], str] = str) -> None:
        self._state, self._cause_of = state, cause_of
        self._main = NodeStore(state.settings.memory_file)
        self.path = self._main.path
        self._fallback = NodeStore(self.path.parent / f"{self.path.stem}.unsaved{self.path.suffix}")
        self._lock = threading.Lock()
        self._unread: dict[NodeStore, str] = {}  # each blocks the node while it is foreign, for this reason
        self._save_problem = ""
        self._resume()
        self._update_blocked()
        # The version of the state that each file holds.
        self._versions = {self._fallback if self._fallback.checksum else self._main: self._version()}
        self._seen = self._look()
        if self._fallback.checksum:
            self.save_changes()

    @property
    def problem(self) -> str:
        """Why the file could not be read or written, if so."""
        return ". ".join(filter(None, [self._state.blocked, self._save_problem]))

    @property
    def saved(self) -> bool:
        """Whether the memory file holds all that the node knows."""
        return not self.problem and self._holds(self._main, self._version())

    def watch(self) -> None:
        """Call this often. If another program has replaced or removed either file, the state is saved again."""
        if self._look() != self._seen:
            self.save_changes()

    def save_changes(self) -> None:
        """Save unless the file is up to date. A failure shows in `problem`."""
        with self._lock, contextlib.suppress(EpigradError):
            self._save(always=False)

    def save(self) -> None:
        with self._lock:
            self._save(always=True)

    def _resume(self) -> None:
        main = self._load(self._main)
        fallback = None if main and self._retire_fallback() else self._load(self._fallback)
        if stored := fallback or main:
            self._state.start_from(stored)
            source = self._fallback if fallback else self._main
            self._state.acknowledge("load", "", True, f"resumed from {source.path}")
        for reason in self._unread.values():
            self._state.acknowledge("load", "", False, reason)

    def _load(self, store: NodeStore) -> Stored | None:
        try:
            return store.load(self._state.unpack_arm, self._state.executor)
        except Exception as error:
            self._unread[store] = (
                f"{self._cause_of(error)}. Nothing is answered or commanded until the node is restarted with a sound"
                " file, or that file is moved away, which gives up all that it held"
            )
            return None

    def _retire_fallback(self) -> bool:
        """Put an earlier run's fallback aside if the memory file has been replaced since, and has all its changes."""
        try:
            earlier = NodeStore(self._fallback.path).load(ArmMemory.unpack)
            if earlier is None or earlier.successor_of == self._main.checksum:
                return False
            main, fallback = self._main.inventory(), self._fallback.inventory()
        except EpigradError:  # loading it will report that
            return False
        if changes := losses({noun: things for noun, things in fallback.items() if noun != SAMPLE}, main):
            self._main.disown(f"it lacks {changes} of {self._fallback.path.name}")
            self._unread[self._main] = (
                f"{self.path} lacks {changes} that the node had accepted and kept in {self._fallback.path.name}."
                " Nothing is answered or commanded until one of the two is moved away: the first at any time, the"
                " second while the node is stopped"
            )
            return False
        with contextlib.suppress(OSError):  # it is then left where it is
            if samples := losses(fallback, main):
                aside = next(path for path in numbered(self._fallback.path) if not path.exists())
                self._fallback.path.rename(aside)
                self._state.acknowledge("load", "", True, f"{samples} that {self.path.name} lacks stay in {aside}")
            else:
                self._fallback.path.unlink()
        self._fallback.disown("it holds an earlier run's samples")
        return True

    def _save(self, always: bool) -> None:
        version = self._version()
        stored = Stored(version[0].arm, version[0].motions)
        self._seen = self._look()  # before the save, so that a file that is replaced during it is noticed
        self._update_blocked()
        try:
            if always or not self._holds(self._main, version):
                self._main.save(stored)
                self._versions[self._main] = version
        except Exception as error:
            self._report(f"{self._cause_of(error)}; {self._fall_back(stored, version)}")
            raise EpigradError(self._save_problem) from error
        else:
            self._save_problem = ""
            if self._fallback.intact:
                with contextlib.suppress(OSError):
                    self._fallback.path.unlink()

    def _fall_back(self, stored: Stored, version: tuple[Any, ...]) -> str:
        """Save beside the memory file, and say how that went."""
        if not self._main.checksum and self._versions.get(self._main) == version:
            return "the node holds nothing yet"
        try:
            if not self._holds(self._fallback, version):
                self._fallback.save(replace(stored, successor_of=self._main.checksum))
                self._versions[self._fallback] = version
        except Exception as error:
            return f"changes are not kept, because: {self._cause_of(error)}"
        return f"changes are kept in {self._fallback.path}"

    def _report(self, problem: str) -> None:
        if problem != self._save_problem:
            self._save_problem = problem
            self._state.acknowledge("save", "", False, problem)

    def _update_blocked(self) -> None:
        blocked = next((reason for store, reason in self._unread.items() if store.foreign), "")
        if blocked != self._state.blocked:
            self._state.blocked = blocked
            self._state.status_due.set()

    def _holds(self, store: NodeStore, version: tuple[Any, ...]) -> bool:
        """Until the first save, no file at all holds the empty state that the node began with."""
        return self._versions.get(store) == version and (store.intact or not (store.checksum or store.foreign))

    def _look(self) -> tuple[bool, ...]:
        """Changes when a file appears, goes or is replaced, but not when the node saves over its own."""
        return self._main.intact, self._main.foreign, self._fallback.intact, self._fallback.foreign

    def _version(self) -> tuple[Any, ...]:
        """Equal as long as nothing stored has changed."""
        known = self._state.known
        motions = known.motions
        return known, known.arm.revision if known.arm else None, motions, [each.revision for each in motions.values()]
