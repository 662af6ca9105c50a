"""The memory file: resuming, saving now and then and after each change, `~/save` and `~/reset`."""

import contextlib
import threading
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from epigrad_ros.errors import EpigradError
from epigrad_ros.files.node_store import NodeStore, Stored
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros.runtime.threads import CallbackThread, cause_of

MIN_SAVE_INTERVAL = 0.25  # seconds after a save, so that a burst of changes is not saved one by one


class Saving:
    def __init__(self, node: Node, state: NodeState) -> None:
        self._node, self._state = node, state
        self._store = NodeStore(state.settings.memory_file) if state.settings.memory_file else None
        self._lock = threading.Lock()
        self._urgent = threading.Event()
        self.problem = ""
        try:
            if self._store and (stored := self._store.load(state.unpack_arm, state.executor)):
                state.start_from(stored)
                state.acknowledge("load", "", True, f"resumed from {self._store.path}")
        except Exception as error:
            self.problem = f"{cause_of(node, error)}. The node starts empty, and leaves that file as it is"
            state.acknowledge("load", "", False, self.problem)
        self._saved = self._version()

    def serve(self, thread: CallbackThread) -> None:
        thread.serve(Trigger, "~/save", self._on_save)
        thread.serve(Trigger, "~/reset", self._on_reset)

    @property
    def saved(self) -> bool:
        return bool(self._store) and not self.problem and self._saved == self._version()

    def soon(self) -> None:
        """Save without waiting for the period: a kill must not undo what a user asked for."""
        self._urgent.set()

    def run(self, stop: threading.Event) -> None:
        period = self._state.settings.autosave_period
        while not stop.is_set():
            self._urgent.wait(period)
            self._urgent.clear()
            if not stop.is_set():
                self.save_changes()
                stop.wait(min(MIN_SAVE_INTERVAL, period))

    def save_changes(self) -> None:
        with self._lock, contextlib.suppress(EpigradError):  # it is in the status
            if self._store and self._saved != self._version():
                self._save(self._store)

    def _version(self) -> tuple[Any, ...]:
        """Equal as long as nothing stored has changed."""
        known = self._state.known
        motions = known.motions
        return known, known.arm.revision if known.arm else None, motions, [each.revision for each in motions.values()]

    def _save(self, store: NodeStore) -> None:
        version = self._version()
        known = version[0]
        try:
            store.save(Stored(known.arm, known.motions))
        except Exception as error:
            cause = cause_of(self._node, error)
            if cause != self.problem:
                self.problem = cause
                self._state.acknowledge("save", "", False, cause)
            raise EpigradError(cause) from error
        self._saved, self.problem = version, ""

    def _on_save(self, _: Any, response: Any) -> None:
        if self._store is None:
            raise EpigradError("there is nowhere to save: start the node with the parameter memory_file")
        with self._lock:
            self._save(self._store)
        response.success, response.message = True, f"saved to {self._store.path}"
        self._state.acknowledge("save", "", True, response.message)

    def _on_reset(self, _: Any, response: Any) -> None:
        self._state.start_from(Stored(None, {}))
        response.success, response.message = True, "dropped all samples, unlearned places and motions"
        self._state.acknowledge("reset", "", True, response.message)
        self.soon()
