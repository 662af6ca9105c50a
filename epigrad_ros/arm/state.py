"""What all parts of an `ArmMemory` share: its state, which is swapped whole so that no query waits or sees half."""

import threading
from dataclasses import dataclass, replace
from typing import Any

from epigrad_ros.arm.arguments import check_places
from epigrad_ros.arm.frames.frame import IDENTITY, Frame
from epigrad_ros.arm.frames.learned import MEASURED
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
    _learning: threading.Lock
    _swapping: threading.Lock

    @property
    def root_link(self) -> str:
        """The link in which a memory that was made from a URDF speaks; else empty."""
        robot = self._learner.known.robot
        return robot.layout.root if robot else ""

    def _frame_named(self, snapshot: Snapshot, name: str | Frame) -> Frame:
        """As the kernels take it. The sensor's frame and the root link may be named, or a `Frame` given."""
        frames = snapshot.frames
        if isinstance(name, Frame):
            return name if frames.own is IDENTITY else frames.own.holding(name)
        if isinstance(name, str) and name and name not in snapshot.places.frames:
            is_sensors, is_root = (name.lstrip("/") == own.lstrip("/") for own in (self.frame, self.root_link))
            is_sensors &= not (snapshot.robot and snapshot.camera_on_wrist)  # that frame moves with the arm
            name = MEASURED if is_sensors and (frames.is_registered or not is_root) else "" if is_root else name
        return frames.usable(name)

    def _swap_places(self, **parts: Any) -> None:
        """Replace parts of the `Places`. The caller holds `_swapping`."""
        state = self._state
        check_places(places := replace(state.snapshot.places, **parts), self._width)
        snapshot = state.snapshot.with_places(places, state.history, self._learner.known.seed)
        self._state = State(state.history, snapshot, state.revision + 1)
