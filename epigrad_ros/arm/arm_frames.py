"""The methods by which an `ArmMemory` keeps named tools and frames."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.arm.arguments import check_frame_name
from epigrad_ros.arm.frames.frame import IDENTITY, Frame
from epigrad_ros.arm.frames.learned import BASE, MEASURED
from epigrad_ros.arm.frames.touching import pivot, through
from epigrad_ros.arm.state import Stateful
from epigrad_ros.errors import EpigradError


class ArmFrames(Stateful):
    """Setting or finding one replaces any of the same name, and returns it."""

    @property
    def tools(self) -> dict[str, Frame]:
        """The pose of each tool in the measured pose, or a URDF's tool link. A ready chain offers "learned_wrist"."""
        return self._state.snapshot.tools.all()

    @property
    def tips(self) -> list[list[float]]:
        """Of the stored tools, which are part of the body."""
        return [tool.position.tolist() for tool in self._state.snapshot.tools.stored.values()]

    @property
    def frames(self) -> dict[str, Frame]:
        """The pose of each frame in that of the sensor, or a URDF's root link. A ready chain offers "learned_base"."""
        return self._state.snapshot.frames.all()

    @property
    def hand_eye(self) -> Frame | None:
        """The pose of a wrist camera in the URDF's tool link, or else on the last axis. `None` if there is none."""
        snapshot = self._state.snapshot
        if not (snapshot.ready and snapshot.camera_on_wrist):
            return None
        if snapshot.robot:
            return snapshot.tools.in_own(IDENTITY)
        wrist = snapshot.frames.usable(BASE)
        return Frame.of(np.linalg.inv(wrist.matrix), wrist.variances)

    def in_own_frame(self, position: ArrayLike, orientation: ArrayLike | None, frame: str | Frame) -> Frame:
        """A pose that is given in `frame`, in that of the answers."""
        snapshot, given = self._state.snapshot, Frame.checked(position, orientation)
        return snapshot.frames.in_own(self._frame_named(snapshot, frame).holding(given))

    def set_tool(self, name: str, position: ArrayLike, orientation: ArrayLike | None = None, parent: str = "") -> Frame:
        """Name a tip at `position` (3,), with axes turned by `orientation` (4,), in the measured pose or in the tool
        `parent`."""
        with self._swapping:
            given = Frame.checked(position, orientation)
            return self._keep("tool", name, self._state.snapshot.tools.usable(parent).holding(given))

    def find_tool(self, name: str, joints: ArrayLike, orientation: ArrayLike | None = None, parent: str = "") -> Frame:
        """Name the tip that was at one point at each of four or more rows of `joints`. Its axes are as above."""
        with self._swapping:
            snapshot, rows = self._state.ready_snapshot(), checks.table("joints", joints, self._width)
            snapshot.tools.check_possible()
            assert snapshot.model is not None
            axes = snapshot.tools.usable(parent).holding(Frame.checked(np.zeros(3), orientation))
            offset, variance = pivot(snapshot.predict(rows), snapshot.model.error)
            return self._keep("tool", name, replace(axes, position=offset, variances=(variance, axes.variances[1])))

    def set_frame(
        self, name: str, position: ArrayLike, orientation: ArrayLike | None = None, parent: str | Frame = ""
    ) -> Frame:
        """Name a frame at `position` (3,), turned by `orientation` (4,), in the sensor's frame or in `parent`."""
        with self._swapping:
            given = Frame.checked(position, orientation)
            return self._keep("frame", name, self._frame_named(self._state.snapshot, parent).holding(given))

    def find_frame(self, name: str, joints: ArrayLike, tool: str = "") -> Frame:
        """Name the frame that the tip of `tool` touched at three rows of `joints`: at its origin, on its x axis, and in
        its xy plane on the side of y."""
        with self._swapping:
            snapshot, rows = self._state.ready_snapshot(), checks.table("joints", joints, self._width)
            return self._keep("frame", name, through(snapshot.predict(rows, snapshot.tools.usable(tool))))

    def remove_tool(self, name: str) -> None:
        with self._swapping:
            self._remove("tool", name)

    def remove_frame(self, name: str) -> None:
        with self._swapping:
            self._remove("frame", name)

    def _keep(self, noun: str, name: str, frame: Frame) -> Frame:
        check_frame_name(noun, name)
        snapshot = self._state.snapshot
        if name == MEASURED and name not in getattr(snapshot.places, f"{noun}s"):
            raise EpigradError(f"the name {name!r} is the memory's own; choose another")
        if noun == "tool":
            snapshot.tools.check_possible()
        elif name.lstrip("/") in (self.frame.lstrip("/"), self.root_link):
            raise EpigradError(f"the name {name!r} is that of the sensor's frame or the root link; choose another")
        frame = getattr(snapshot, f"{noun}s").in_own(frame)
        Frame.checked(frame.position, frame.orientation)  # as loading does
        self._swap_places(**{f"{noun}s": {**getattr(snapshot.places, f"{noun}s"), name: frame}})
        return frame.copy()

    def _remove(self, noun: str, name: str) -> None:
        check_frame_name(noun, name)
        stored = dict(getattr(self._state.snapshot.places, f"{noun}s"))
        if stored.pop(name, None) is None:
            raise EpigradError(f"there is no {noun} {name!r} to remove; there are: {', '.join(stored) or 'none'}")
        self._swap_places(**{f"{noun}s": stored})
