"""The methods by which an `ArmMemory` starts from a URDF, learns from sockets, and gives a URDF back."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.places import Places
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.arm.state import State, Stateful
from epigrad_ros.arm.urdf.corrections import Corrections, corrected_text, corrections_of
from epigrad_ros.arm.urdf.document import text_of
from epigrad_ros.arm.urdf.learned import urdf_of
from epigrad_ros.arm.urdf.robot import Robot
from epigrad_ros.errors import EpigradError
from epigrad_ros.seal import write_urdf
from epigrad_ros.writing import FilePath


class ArmUrdf(Stateful):
    @abstractmethod
    def __init__(self, joint_names: Sequence[str], *arguments: Any, **options: Any) -> None: ...

    @abstractmethod
    def _snapshot(self, history: History, places: Places) -> Snapshot: ...

    @classmethod
    def from_urdf(cls, path: FilePath, tool: str, **options: Any) -> Self:
        """A memory that answers at once, for the link `tool` in the root link. `options` are the constructor's."""
        return cls.from_description(text_of(path), tool, Path(path), **options)

    @classmethod
    def from_description(cls, text: str, tool: str, source: Path = Path("robot_description"), **options: Any) -> Self:
        """The same for the `text` of a URDF, whose meshes are sought around `source` and in the sourced packages."""
        robot = Robot.of(text, tool, source)
        return cls(robot.layout.joint_names, robot=robot, **options)

    @property
    def robot(self) -> Robot | None:
        """What was read from the URDF, if the memory was made from one. Its `tool` is the link of which it speaks."""
        return self._learner.known.robot

    @property
    def corrections(self) -> Corrections:
        """What has been corrected in the URDF from which the memory was made."""
        state = self._state
        state.ready_snapshot()
        return corrections_of(self._robot("corrections"), state.history.model, state.history.trusted)

    def learn_sockets(self, sockets: Sequence[ArrayLike], spacing: float | None = None) -> Self:
        """Learn from joints (N, n) for each socket, at all of which the tool's origin was in one place.

        If they come in pairs that lie `spacing` metres apart, that gives the scale; else the URDF does.
        """
        with self._learning:
            robot, learner = self._robot("learn_sockets"), self._learner
            robot = robot.with_sockets(robot.sockets.adding(sockets, spacing))
            learner = replace(learner, known=replace(learner.known, robot=robot))
            history = learner.refit(self._state.history)
            with self._swapping:
                self._learner, state = learner, self._state
                self._state = State(history, self._snapshot(history, state.snapshot.places), state.revision + 1)
        return self

    def urdf(self, name: str = "arm", base: str = "", tool: str = "") -> str:
        """The user's URDF with its origins corrected or, if there was none, the learned chain: a robot of this `name`,
        from the link `base` (the samples' frame) to the link `tool`."""
        state = self._state
        snapshot = state.ready_snapshot()
        if snapshot.robot:
            if base or tool:
                raise EpigradError("the links of a memory that was made from a URDF keep their names")
            return corrected_text(snapshot.robot, state.history.model)
        if snapshot.chain is None:
            raise EpigradError("no rigid chain describes this arm, so it has no URDF; use the memory itself")
        ends = base or self.frame or "base_link", tool or "tool"
        return urdf_of(snapshot.chain, snapshot.joints, snapshot.limits, state.history.current.joints, name, *ends)

    def export_urdf(self, path: FilePath, *, base: str = "", tool: str = "", overwrite: bool = False) -> None:
        """Write `urdf`. Unless told to `overwrite`, it replaces only an export that nobody has edited."""
        write_urdf(Path(path), self.urdf(Path(path).stem, base, tool), overwrite)

    def _robot(self, wanted: str) -> Robot:
        if (robot := self.robot) is None:
            raise EpigradError(f"{wanted} needs a memory that was made from a URDF")
        return robot
