"""`~/save` and `~/reset`, and the thread that saves now and then and after each change."""

import functools
import threading
import time
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from epigrad_ros.errors import EpigradError
from epigrad_ros.files.node_store import Stored
from epigrad_ros.live.memory_file import MemoryFile
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros.runtime.threads import CallbackThread, call_logging_errors, cause_of

MIN_SAVE_INTERVAL = 0.25  # seconds, so that a burst of changes is not saved one by one
WATCH_PERIOD = 0.25  # seconds between looks at whether another program has touched the file


class Saving:
    def __init__(self, node: Node, state: NodeState) -> None:
        self._node, self._state = node, state
        self._file = MemoryFile(state, functools.partial(cause_of, node)) if state.settings.memory_file else None
        self._urgent = threading.Event()

    def serve(self, thread: CallbackThread) -> None:
        thread.serve(Trigger, "~/save", self._on_save)
        thread.serve(Trigger, "~/reset", self._on_reset)

    @property
    def saved(self) -> bool:
        return self._file is not None and self._file.saved

    @property
    def problem(self) -> str:
        return self._file.problem if self._file else ""

    def soon(self) -> None:
        """Save without waiting for the period: a kill must not undo what a user asked for."""
        self._urgent.set()

    def run(self, stop: threading.Event) -> None:
        period, saved_at = self._state.settings.autosave_period, time.monotonic()
        while self._file and not stop.is_set():
            if not self._urgent.wait(min(WATCH_PERIOD, period)) and time.monotonic() - saved_at < period:
                call_logging_errors(self._node, self._file.watch)
            elif not stop.is_set():
                self._urgent.clear()
                call_logging_errors(self._node, self._file.save_changes)
                saved_at = time.monotonic()
                stop.wait(min(MIN_SAVE_INTERVAL, period))

    def save_changes(self) -> None:
        if self._file:
            self._file.save_changes()

    def _on_save(self, _: Any, response: Any) -> None:
        if self._file is None:
            raise EpigradError("there is nowhere to save: start the node with the parameter memory_file")
        self._file.save()
        response.success, response.message = True, f"saved to {self._file.path}"
        self._state.acknowledge("save", "", True, response.message)

    def _on_reset(self, _: Any, response: Any) -> None:
        self._state.start_from(Stored(None, {}))
        response.success, response.message = True, "dropped all samples, unlearned places, tools, frames and motions"
        self._state.acknowledge("reset", "", True, response.message)
        self.soon()
