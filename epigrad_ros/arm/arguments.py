"""Check what callers pass to an arm's memory."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.arm.frames.learned import BASE, WRIST
from epigrad_ros.arm.ik.batches import Batch
from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.places import Places
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.scene.record import MAX_EXAMPLES, MAX_REGIONS, MAX_TOOLS
from epigrad_ros.arm.scene.regions import Examples, Unlearned
from epigrad_ros.arm.snapshot import Snapshot
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

MAX_NAME = 256  # characters
MAX_FRAMES = 256


def checked_names(joint_names: Sequence[str]) -> tuple[str, ...]:
    names = () if isinstance(joint_names, str) or not np.iterable(joint_names) else tuple(joint_names)
    if not 0 < len(names) <= MAX_JOINTS or not all(
        isinstance(name, str) and 0 < len(name) <= MAX_NAME for name in names
    ):
        raise EpigradError(f"joint_names must be a list of 1 to {MAX_JOINTS} names, each of 1 to {MAX_NAME} characters")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise EpigradError(f"joint_names has {repeated[0]!r} more than once")
    return tuple(map(str, names))


def checked_limits(limits: ArrayLike, names: tuple[str, ...]) -> Array:
    array = checks.numbers("limits", limits)
    if array.shape != (len(names), 2):
        raise EpigradError(f"limits has shape {array.shape} for {len(names)} joints; expected ({len(names)}, 2)")
    for name, (lower, upper) in zip(names, array, strict=True):
        if not lower <= upper or lower == np.inf or upper == -np.inf:
            raise EpigradError(f"the limits of {name!r} run from {lower} to {upper}; expected lower ≤ upper")
    return array.copy()


def checked_order(order: Sequence[str], names: tuple[str, ...]) -> Array:
    """The columns of the joints named in `order`."""
    stated = [] if isinstance(order, str) or not np.iterable(order) else list(order)
    if not stated:
        raise EpigradError(
            f"order must be a list of joint names, from base to tool; this memory has: {', '.join(names)}"
        )
    for name in stated:
        if not isinstance(name, str) or name not in names:
            raise EpigradError(f"order has the unknown joint {name!r}; this memory has: {', '.join(names)}")
        if stated.count(name) > 1:
            raise EpigradError(f"order has {name!r} more than once")
    return np.array([names.index(name) for name in stated])


def check_places(places: Places, width: int) -> None:
    _check_unlearned(places.entries, width)
    for noun, named, most in (("tool", places.tools, MAX_TOOLS), ("frame", places.frames, MAX_FRAMES)):
        if len(named) > most:
            raise EpigradError(f"{len(named):,} {noun}s are past the limit of {most:,}; remove one first")
        for name in named:
            check_frame_name(noun, name)


def check_frame_name(noun: str, name: str) -> None:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise EpigradError(f"the name of a {noun} must be printable text of 1 to {MAX_NAME} characters")
    if name in (BASE, WRIST):
        raise EpigradError(f"the name {name!r} is the memory's own; choose another")


def _check_unlearned(unlearned: tuple[Unlearned, ...], width: int) -> None:
    names = [entry.name for entry in unlearned]
    for entry in unlearned:
        entry.check_width(width)
        if not isinstance(entry.name, str) or len(entry.name) > MAX_NAME:
            raise EpigradError(f"the name of a place to unlearn must be text of at most {MAX_NAME} characters")
        if names.count(entry.name) > 1:
            raise EpigradError(f"the name {entry.name!r} is taken; lift it first, or choose another")
    examples = sum(len(entry.region.joints) for entry in unlearned if isinstance(entry.region, Examples))
    for count, most, what in ((len(unlearned), MAX_REGIONS, "places"), (examples, MAX_EXAMPLES, "examples")):
        if count > most:
            raise EpigradError(f"{count:,} unlearned {what} are past the limit of {most:,}; lift some first")


def rows_to_forget(
    width: int,
    joints: ArrayLike | None,
    positions: ArrayLike | None,
    orientations: ArrayLike | None,
    between: ArrayLike | None,
) -> Callable[[Samples], Array]:
    """A function that marks the rows meant by the arguments of `forget`."""
    if joints is None and between is not None:
        window = checks.numbers("between", between)
        if window.shape != (2,) or not window[0] <= window[1]:
            raise EpigradError(f"between is {window}; expected a first time and a last time, in that order")
        return lambda samples: (window[0] <= samples.times) & (samples.times <= window[1])
    if joints is None or between is not None:
        raise EpigradError("forget takes either samples or between=(first time, last time)")
    rows = checks.table("joints", joints, width)
    places = None if positions is None else checks.table("positions", positions, 3, len(rows))
    turns = None if orientations is None else checks.quaternions("orientations", orientations, len(rows))
    return lambda samples: samples.matching(rows, positions=places, orientations=turns if samples.outputs > 3 else None)


def checked_batch(
    snapshot: Snapshot,
    task: Array,
    positions: ArrayLike,
    orientations: ArrayLike | None,
    start: ArrayLike | None,
    many_starts: bool = False,
) -> Batch:
    places, width = checks.table("positions", positions, 3), len(snapshot.limits)
    turns = None
    if orientations is not None:
        checks.quaternions("orientations" if len(places) > 1 else "orientation", orientations, len(places))
        turns = checks.table("orientations", orientations, 4)  # unscaled: the kernel does that, alike for one or many
        if snapshot.ready and not snapshot.oriented:
            raise EpigradError("this memory learned positions only, so it cannot solve for an orientation")
    if start is None:
        starts = snapshot.start
    elif many_starts and checks.numbers("start", start).ndim > 1:
        starts = checks.table("start", start, width, len(places))
    else:
        starts = checks.vector("start", start, width)
    return Batch.of(snapshot, task, places, turns, starts)
