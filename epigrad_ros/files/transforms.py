"""The pose of one frame in another over time, from the transforms of `/tf` and `/tf_static`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.checks import QUATERNION_SLACK, Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.cdr import TF_MESSAGE
from epigrad_ros.recording.history import Block, JointHistory
from epigrad_ros.recording.streams import Streams

# Arrival, type, stamp, frame, the names of the joints or of the child frame, and the numbers.
Message = tuple[float, str, float, str, tuple[str, ...], Sequence[float]]

CHUNK = 50_000  # poses composed at a time
_PARTS = ("x", "y", "z", "qx", "qy", "qz", "qw", "stamp", "received")


class Tree:
    """Which frame hangs on which, and the transforms that never change."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._static: dict[str, Array] = {}

    def add(self, parent: str, child: str, static: Sequence[float] | None = None) -> bool:
        """Note a transform, and say whether its child is new."""
        child = child.lstrip("/")
        new = child not in self._parents
        if new or static is not None:
            self._parents[child] = parent.lstrip("/")
        if static is not None:
            self._static[child] = np.array(static)
        return new

    def listed(self) -> str:
        return ", ".join(sorted({*self._parents, *self._parents.values()})[:100]) or "none"

    def connects(self, base: str, tool: str) -> bool:
        return bool(set(self._ancestry(base)) & set(self._ancestry(tool)))

    def poses(self, base: str, tool: str, transforms: Iterable[Message]) -> Iterator[Message]:
        """The tool in the base's frame, at each stamp of the slowest moving transform between them.

        The faster ones are interpolated like joints, so never across a gap or a jump of the clock.
        """
        if not self.connects(base, tool):
            raise EpigradError(f"no transforms connect '{base}' and '{tool}'; its frames are: {self.listed()}")
        up, down = self._ancestry(base), self._ancestry(tool)
        steps = [(frame, True) for frame in up if frame not in down]
        steps += [(frame, False) for frame in reversed(down) if frame not in up]
        moving, fixed = self._gather([frame for frame, _ in steps], transforms)
        if not moving:
            raise EpigradError(f"the transform from '{base}' to '{tool}' never changes")
        slowest = min(moving.values(), key=lambda block: len(block.times))
        histories = {frame: JointHistory(_PARTS[:7], [block]) for frame, block in moving.items()}
        for start in range(0, len(slowest.times), CHUNK):
            times = slowest.times[start : start + CHUNK]
            position, rotation, valid = (
                np.zeros((len(times), 3)),
                Rotation.identity(len(times)),
                np.ones(len(times), bool),
            )
            for frame, inverted in steps:
                if frame in moving:
                    reading = histories[frame].at(times)
                    valid &= reading.valid
                    values = np.where(reading.valid[:, None], reading.joints, [0, 0, 0, 0, 0, 0, 1])
                else:
                    values = fixed[frame]
                shift, turn = values[..., :3], Rotation.from_quat(values[..., 3:])
                rotation = rotation * turn.inv() if inverted else rotation
                position += rotation.apply(-shift if inverted else shift)
                rotation = rotation if inverted else rotation * turn
            poses = np.where(valid[:, None], np.hstack([position, rotation.as_quat()]), np.nan).tolist()
            for (stamp, received), pose in zip(slowest.values[start : start + CHUNK, 7:].tolist(), poses, strict=True):
                yield received, TF_MESSAGE, stamp, base, (), pose

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame.lstrip("/")]
        while (parent := self._parents.get(frames[-1])) is not None and parent not in frames:
            frames.append(parent)
        return frames

    def _gather(self, frames: list[str], transforms: Iterable[Message]) -> tuple[dict[str, Block], dict[str, Array]]:
        """The readings of those transforms that change, and the one value of each other."""
        streams = Streams(bounded=False)
        names = {frame: tuple(f"{frame} {part}" for part in _PARTS) for frame in frames if frame not in self._static}
        for received, _, stamp, parent, (child,), numbers in transforms:
            child = child.lstrip("/")
            if child in names and parent.lstrip("/") == self._parents[child]:
                streams.add_joints(stamp, names[child], (*numbers, stamp, received), received)
        blocks = {block.names: block for block in streams.blocks()}
        moving, fixed = {}, {}
        for frame in frames:
            if frame in names and not len(blocks[names[frame]].times):
                raise EpigradError(f"the stamps of the transforms to '{frame}' are zero")
            values = blocks[names[frame]].values if frame in names else self._static[frame][None]
            good = np.abs(np.linalg.norm(values[:, 3:7], axis=1) - 1) <= QUATERNION_SLACK
            away = values[:, :3].any(axis=1)
            good &= np.isfinite(values).all(axis=1) & (away | (away.mean() < 0.1))  # a lost marker is put at zero
            if not good.any():
                raise EpigradError(f"no transform to '{frame}' is finite and has a unit quaternion")
            values = values[good]
            if not np.ptp(values[:, :7], axis=0).any():
                fixed[frame] = values[0, :7]
                continue
            flips = np.einsum("ij,ij->i", values[1:, 3:7], values[:-1, 3:7]) < 0  # q and −q are one rotation
            values[1:, 3:7] *= np.cumprod(np.where(flips, -1, 1))[:, None]
            moving[frame] = Block(_PARTS, blocks[names[frame]].times[good], values)
        return moving, fixed
