"""Where the joints were at any time, from readings that may come from several publishers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.samples import MAX_VALUE
from epigrad_ros.checks import Array

SAME_TIME = 1e-6  # s; a stamp of this century is rounded to a quarter of it
JITTER = 0.025  # s; an interval this short is never a gap
GAP_PERIODS = 3.5  # a longer interval is a gap once it is this many times the usual one
USUAL_OF = 9  # the usual interval is the median of this many
MAX_PERIOD = 0.125  # s; readings at 10 Hz still describe a moving arm
MAX_STILL_PERIOD = 1.5  # s; and readings at 1 Hz a standing one
MAX_STEP = 0.5  # rad or m; a larger step between readings is a reset or a jump, not a movement
STILL = 1e-3  # rad or m; encoder noise stays below this
TOGETHER = 0.002  # s; a driver that stamps joints and pose in one callback does so within this


@dataclass(frozen=True)
class Block:
    """Readings of the joints that share a message: `times` (N,), increasing, and `values` (N, len(names))."""

    names: tuple[str, ...]
    times: Array
    values: Array


@dataclass(frozen=True)
class Reading:
    """The joints at N given times."""

    joints: Array  # (N, n), a rough guess where they are not known
    valid: Array  # (N,) whether they are known there
    smooth: Array  # (N,) whether they are also known just before and after
    still: Array  # (N,) whether they also stand still


class JointHistory:
    """The named joints over time. Each joint must be in at least one block that has readings."""

    def __init__(self, names: Sequence[str], blocks: Sequence[Block]) -> None:
        self.names = tuple(names)
        sharing: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for name in names:
            sharing[tuple(i for i, block in enumerate(blocks) if name in block.names and len(block.times))].append(name)
        self._parts = [
            (group, _merge(group, [blocks[i] for i in sources])) for sources, group in sharing.items() if sources
        ]
        self.missing = tuple(sharing.get((), ()))

    @property
    def end(self) -> float:
        """The time up to which every joint is known."""
        return -np.inf if self.missing else min(float(block.times[-1]) for _, block in self._parts)

    def at(self, times: Array) -> Reading:
        """Interpolate the joints, but never across a gap or a jump."""
        joints = np.zeros((len(times), len(self.names)))
        flags = np.full((3, len(times)), not self.missing)
        for group, block in self._parts:
            part = _interpolate(block, [block.names.index(name) for name in group], times)
            joints[:, [self.names.index(name) for name in group]] = part.joints
            flags &= (part.valid, part.smooth, part.still)
        return Reading(joints, *flags)


def _merge(names: Sequence[str], blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    times, first = np.unique(np.concatenate([block.times for block in blocks]), return_index=True)
    values = np.concatenate([block.values[:, [block.names.index(name) for name in names]] for block in blocks])
    return Block(tuple(names), times, values[first])


def _interpolate(block: Block, columns: list[int], times: Array) -> Reading:
    stamps = block.times
    after = np.searchsorted(stamps, times).clip(1, len(stamps) - 1) if len(stamps) > 1 else np.zeros(len(times), int)
    before = np.maximum(after - 1, 0)
    first, second = block.values[before][:, columns], block.values[after][:, columns]
    since, until, interval = times - stamps[before], stamps[after] - times, stamps[after] - stamps[before]
    with np.errstate(all="ignore"):
        step = second - first
        step -= 2 * np.pi * np.round(step / (2 * np.pi))  # a reading that wraps at ±π has hardly moved
        size = np.abs(step).max(axis=1)
        regular = _regular(stamps, after, interval)
        inside = regular & (since > -SAME_TIME) & (until > -SAME_TIME) & (interval > 0)
        still = inside & (size < STILL * np.minimum(interval / MAX_PERIOD, 1)) & (interval < MAX_STILL_PERIOD)
        smooth = still | (inside & (size < MAX_STEP) & (interval < MAX_PERIOD))
        distance = np.minimum(np.abs(since), np.abs(until))
        exact = distance < SAME_TIME
        together = regular & (distance < np.minimum(TOGETHER, interval / 10)) & (size >= MAX_STEP)
        nearest = np.where((np.abs(since) <= np.abs(until))[:, None], first, second)
        between = (since > 0) & (until > 0) & (size < MAX_STEP) & ~exact
        joints = np.where(between[:, None], first + (since / interval)[:, None] * step, nearest)
    known = (np.abs(joints) < MAX_VALUE).all(axis=1)
    return Reading(
        np.where(known[:, None], joints, 0), known & (smooth | exact | together), known & smooth, known & still
    )


def _regular(stamps: Array, after: Array, interval: Array) -> Array:
    """Whether each interval is about as long as those before it, so that no reading is missing."""
    regular = interval <= JITTER
    long = np.flatnonzero(~regular)
    ends = after[long, None].clip(USUAL_OF) - np.arange(USUAL_OF)
    ends = ends.clip(1, len(stamps) - 1)
    regular[long] = interval[long] <= GAP_PERIODS * np.median(stamps[ends] - stamps[ends - 1], axis=1)
    return regular
