"""What all parts of an `ArmMemory` share: its state, which is swapped whole so that no query waits or sees half."""

import threading
from dataclasses import dataclass, replace
from typing import Any

from epigrad_ros.arm.arguments import check_places
from epigrad_ros.arm.frames.frame import IDENTITY, Frame
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.online.learner import Learner
from epigrad_ros.arm.report import lacks_of
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.errors import EpigradError


@dataclass(frozen=True)
class State:
    history: History
    snapshot: Snapshot
    revision: int

    @property
    def not_ready(self) -> str:
        """The message for a query that comes too early."""
        return f"the memory is not ready: {lacks_of(self.history)}"

    def ready_snapshot(self) -> Snapshot:
        if not self.snapshot.ready:
            raise EpigradError(self.not_ready)
        return self.snapshot


class Stateful:
    """`ArmMemory` sets these attributes."""

    frame: str
    _state: State
    _width: int
    _learner: Learner
    _swapping: threading.Lock

    def _frame_named(self, snapshot: Snapshot, name: str | Frame) -> Frame:
        """The sensor's own name will do for its frame, and a `Frame` in that one stands for itself."""
        if isinstance(name, Frame):
            return name
        is_sensors = isinstance(name, str) and name.lstrip("/") == self.frame.lstrip("/")
        return IDENTITY if is_sensors and name not in snapshot.places.frames else snapshot.frames.usable(name)

    def _swap_places(self, **parts: Any) -> None:
        """Replace parts of the `Places`. The caller holds `_swapping`."""
        state = self._state
        check_places(places := replace(state.snapshot.places, **parts), self._width)
        snapshot = state.snapshot.with_places(places, state.history, self._learner.known.seed)
        self._state = State(state.history, snapshot, state.revision + 1)
