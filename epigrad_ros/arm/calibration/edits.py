"""The small changes by which the search goes from one structure of a chain to another."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.kinematics.chain import PASSIVE, Chain, links_between
from epigrad_ros.checks import Array

PARALLEL = 0.999  # the cosine between axes that are
_REVERSAL = np.diag([1.0, -1.0, -1.0, 1.0])


class Editor:
    """Draws new axes around the `centre` (3,) of a workspace of this `spread` (m). Edits take and give chains whose
    zero is a typical pose. `oriented` says whether the samples show the tool's orientation."""

    def __init__(self, centre: Array, spread: float, oriented: bool, rng: np.random.Generator) -> None:
        self.centre, self.spread, self.oriented, self.rng = centre, spread, oriented, rng

    def random_chain(self, columns: Array) -> Chain:
        return Chain.direct(links_between(self._random_frames(len(columns) + 1)), columns, np.ones(len(columns)))

    def reversed(self, chain: Chain, axis: int) -> Chain:
        frames = chain.frames
        frames[axis] = frames[axis] @ _REVERSAL
        if not self.oriented:  # through the tool's other side, so that the tool still moves the same way
            frames[axis, :3, 3] = 2 * frames[-1, :3, 3] - frames[axis, :3, 3]
        return chain.with_frames(frames)

    def redrawn(self, chain: Chain, axis: int) -> Chain:
        frames = chain.frames
        frames[axis] = self._random_frames(1)[0]
        return chain.with_frames(frames)

    def retyped(self, chain: Chain, axis: int) -> Chain:
        """A turning axis made a sliding one, or the reverse."""
        turns = chain.turns.copy()
        turns[axis] = 1 - turns[axis]
        return replace(self.redrawn(chain, axis), turns=turns, slides=1 - turns)

    def extended(self, chain: Chain, column: int, place: int) -> Chain:
        """With a turning axis for the joint `column` before the one at `place`."""
        return _inserted(
            chain, place, self._random_frames(1)[0], Chain.direct(chain.links[:2], np.array([column]), np.ones(1))
        )

    def with_passive(self, chain: Chain, place: int) -> Chain:
        """`levelled` at `place`, in a way drawn at random."""
        undone, share, toward = int(self.rng.integers(1, 3)), self.rng.uniform(0.3, 1), self.rng.choice([place, -1])
        return levelled(chain, place, undone, share, int(toward), float(self.rng.choice([1, 1, 0.3])))

    def _random_frames(self, count: int) -> Array:
        frames = np.tile(np.eye(4), (count, 1, 1))
        frames[:, :3, :3] = Rotation.from_quat(self.rng.standard_normal((count, 4))).as_matrix()
        frames[:, :3, 3] = self.centre + 0.3 * self.spread * self.rng.standard_normal((count, 3))
        return frames


def levelled(chain: Chain, place: int, undone: int, share: float, toward: int, ratio: float = 1.0) -> Chain:
    """With a passive axis at `place` that turns back, by `ratio`, what the `undone` axes before it turn, as a
    parallelogram does. It lies a `share` of the way from the axis before it to the frame `toward`."""
    frames, first = chain.frames, max(place - undone, 0)
    frame = frames[place - 1].copy()
    frame[:3, 3] += share * (frames[toward, :3, 3] - frame[:3, 3])
    alike = frames[first:place, :3, 2] @ frame[:3, 2] * chain.turns[first:place]
    axis = Chain.direct(chain.links[:2], np.array([PASSIVE]), np.ones(1))
    return _inserted(chain, place, frame, replace(axis, drive=-ratio * alike[None] @ chain.drive[first:place]))


def without(chain: Chain, axis: int) -> Chain:
    return chain.with_axes(np.delete(np.arange(len(chain)), axis))


def with_direct(chain: Chain, joints: Array) -> Chain:
    """With each of `joints` moving its own axis as it reads, and no other. An axis left without a drive goes."""
    drive, estimated = chain.drive.copy(), chain.estimated.copy()
    drive[:, joints], estimated[:, joints] = chain.columns[:, None] == joints, False
    return replace(chain, drive=drive, estimated=estimated).with_axes(np.flatnonzero(drive.any(axis=1)))


def merged(chain: Chain, axis: int, into: int) -> Chain:
    """Without `axis`, whose drive the axis `into` takes on, as far as the two are parallel."""
    frames, drive, estimated = chain.frames, chain.drive.copy(), chain.estimated.copy()
    drive[into] += np.sign(frames[axis, :3, 2] @ frames[into, :3, 2]) * drive[axis]
    estimated[into] |= estimated[axis]
    return without(replace(chain, drive=drive, estimated=estimated), axis)


def commuted(chain: Chain, axis: int) -> Chain | None:
    """If `axis` and its neighbours turn in one plane: the same poses, by the other sides of the parallelogram."""
    frames, near = chain.frames, slice(axis - 1, axis + 2)
    signs = frames[near, :3, 2] @ frames[axis, :3, 2] * chain.turns[near]
    if (np.abs(signs) < PARALLEL).any():
        return None
    drive, estimated = chain.drive.copy(), chain.estimated.copy()
    drive[[axis - 1, axis + 1]] += np.sign(signs[[0, 2], None]) * drive[axis]
    estimated[near] |= estimated[axis]
    frames[axis] = frames[axis] @ _REVERSAL
    frames[axis, :3, 3] = frames[axis - 1, :3, 3] + frames[axis + 1, :3, 3] - frames[axis, :3, 3]
    other = replace(chain.with_frames(frames), drive=drive, estimated=estimated)
    return other if drive.any(axis=1).all() else None


def relocated(chain: Chain, axis: int, place: int) -> Chain:
    return chain.with_axes(np.insert(np.delete(np.arange(len(chain)), axis), place, axis))


def flipped(chain: Chain, axes: Array) -> Chain:
    """The same arm, with the `axes` (a mask) pointing the other way and their drive negated."""
    frames = chain.frames
    frames[:-1][axes] = frames[:-1][axes] @ _REVERSAL
    return replace(chain.with_frames(frames), drive=np.where(axes[:, None], 0.0 - chain.drive, chain.drive))


def _inserted(chain: Chain, place: int, frame: Array, axis: Chain) -> Chain:
    names = "columns", "turns", "slides", "drive", "estimated"
    parts = (np.insert(getattr(chain, name), place, getattr(axis, name)[0], axis=0) for name in names)
    return Chain(links_between(np.insert(chain.frames, place, frame, axis=0)), *parts)


def backwards(chain: Chain) -> Chain:
    """The chain whose poses are the inverses of those of `chain`."""
    turned = replace(chain.with_axes(np.arange(len(chain))[::-1]), links=np.linalg.inv(chain.links[::-1]))
    return flipped(replace(turned, drive=-turned.drive + 0.0), np.ones(len(chain), bool))
