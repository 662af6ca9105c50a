"""Pairs a recording that is complete: the joints and the lag are then judged from all of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.thinning import moves, standing_limit
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.recording.history import MAX_PERIOD, Block, JointHistory
from epigrad_ros.recording.lag import checked_lag, describe_lag, estimate_lag
from epigrad_ros.recording.ledger import Counts, Ledger
from epigrad_ros.recording.poses import Matcher, Poses, samples_of
from epigrad_ros.recording.selection import choose_joints, describe_choice
from epigrad_ros.recording.streams import FARTHEST, JUMP_GAP, REORDERING, Streams

CHUNK = 50_000  # poses paired at a time
MOST_SAMPLES = 100_000  # more are thinned evenly in time: several times what a memory stores
ROWS_PER_STOP = 10  # of a log in which the arm stands still; a table of separate measurements keeps them all


@dataclass(frozen=True)
class Recording:
    """The samples of one bag or table."""

    joint_names: tuple[str, ...]
    samples: Samples
    rows: Array  # for each sample, its place among the poses or rows that were given
    frame: str
    lag: float  # s that were removed
    counts: Counts
    notices: tuple[str, ...]


def pair_streams(streams: Streams, lag: float | None = None, seed: int = 0) -> Recording:
    """Pair everything in unbounded `streams`."""
    blocks, (poses, _) = streams.blocks(), streams.poses()
    names = streams.joint_names or choose_joints(blocks, poses.times[poses.fresh])
    if not names:
        raise EpigradError(streams.obstacle() or "no joint of an arm moves while there are tool poses")
    if not streams.joint_names and any(set(block.names) - set(names) for block in blocks):
        streams.ledger.notice("joints", 0, describe_choice(names, blocks))
    history = JointHistory(names, blocks)
    lag = _lag(history, poses, lag, seed, streams.ledger)
    recording = _pair(history, poses, lag, streams.ledger, np.arange(len(poses)), streams.frame)
    if not len(recording.rows):
        raise EpigradError(streams.obstacle() or "every tool pose falls in a gap of the joint states")
    return recording


def pair_rows(
    joint_names: Sequence[str],
    joints: Array,
    positions: Array,
    orientations: Array | None,
    times: Array | None,
    lag: float | None = None,
    seed: int = 0,
) -> Recording:
    """Pair the rows of a table, in which NaN marks joints or a pose that a row lacks.

    Rows close in time are a log, whose lag is removed. Otherwise each row is a measurement of its own.
    """
    ledger = Ledger()
    distances = np.linalg.norm(positions, axis=1)
    seen = (distances > 0) & (distances < FARTHEST)
    if orientations is not None:
        seen &= np.linalg.norm(orientations, axis=1) > 0
    has_joints = np.isfinite(joints.sum(axis=1))
    is_interleaved = not (seen & has_joints).any()  # two logs in one table, where a row of joints lacks no pose
    ledger.count("dropouts", (~seen & ~(has_joints & is_interleaved)).sum())
    stamps = np.zeros(len(joints)) if times is None else times

    def streams(timeline: Array) -> tuple[JointHistory, Poses, Array]:
        readings, rows = _advancing(timeline, has_joints), _advancing(timeline, seen)
        history = JointHistory(joint_names, [Block(tuple(joint_names), timeline[readings], joints[readings])])
        values = positions[rows] if orientations is None else np.hstack([positions[rows], orientations[rows]])
        fresh = np.r_[True, (values[1:] != values[:-1]).any(axis=1)][: len(rows)]
        since = np.maximum.accumulate(np.where(fresh, timeline[rows], -np.inf))
        turns = None if orientations is None else values[:, 3:]
        return history, Poses(timeline[rows], stamps[rows], since, values[:, :3], turns), rows

    steps = np.diff(stamps[has_joints])
    is_log = bool(len(steps) and 0 < np.median(steps) < MAX_PERIOD)
    if is_log:
        back = np.diff(stamps, prepend=stamps[0])
        history, poses, rows = streams(stamps + np.cumsum(np.where(back < -REORDERING, JUMP_GAP - back, 0)))
        lag = _lag(history, poses, lag, seed, ledger)
        if lag or (seen & ~has_joints).any():
            ledger.count("time_jumps", (back < -REORDERING).sum())
            ledger.count("out_of_order", seen.sum() - len(rows))
            return _pair(history, poses, lag, ledger, rows)
    elif lag:
        raise EpigradError(f"a lag needs a time column whose rows are less than {MAX_PERIOD:g} s apart")
    history, poses, rows = streams(np.arange(len(joints)) * JUMP_GAP)
    return _pair(history, poses, 0.0, ledger, rows, per_stop=ROWS_PER_STOP if is_log else len(rows))


def _advancing(timeline: Array, present: Array) -> Array:
    """The rows that are present and later than all such rows before them."""
    rows = np.flatnonzero(present)
    return rows[timeline[rows] > np.r_[-np.inf, np.maximum.accumulate(timeline[rows])][:-1]]


def _lag(history: JointHistory, poses: Poses, stated: float | None, seed: int, ledger: Ledger) -> float:
    estimate = None if stated is not None or history.missing else estimate_lag(history, poses, seed=seed)
    if estimate and not estimate.certain:
        ledger.notice("doubt", 0, "The movement is too short or too slow to pin down the lag; --lag can state it.")
    return estimate.seconds if estimate else checked_lag(stated) or 0.0


def _pair(
    history: JointHistory,
    poses: Poses,
    lag: float,
    ledger: Ledger,
    rows: Array,
    frame: str = "",
    per_stop: int = ROWS_PER_STOP,
) -> Recording:
    if lag:
        ledger.notice("lag", 0, describe_lag(lag))
    probes = history.at(poses.times[:: len(poses) // 1000 + 1] - lag)
    limit = standing_limit(probes.joints[probes.valid]) if probes.valid.any() else 0.0
    matcher, anchor = Matcher(ledger), np.full(len(history.names), np.inf)
    paired, moved = [np.zeros(0, int)], [np.zeros(0, bool)]
    for start in range(0, len(poses), CHUNK):
        samples, places = matcher.pair(history, poses[start : start + CHUNK], lag)
        paired.append(start + places)
        moved.append(moves(samples.joints, anchor, limit) > limit)
        anchor = samples.joints[moved[-1]][-1] if moved[-1].any() else anchor
    places = np.concatenate(paired)
    order = np.arange(len(places))
    chosen = places[order - np.maximum.accumulate(order * np.concatenate(moved)) < per_stop]
    ledger.count("repeated", len(places) - len(chosen))
    ledger.count("paired", len(chosen) - len(places))
    if len(chosen) > MOST_SAMPLES:
        ledger.notice("thinned", 0, f"Of {len(chosen):,} samples, {MOST_SAMPLES:,} are taken, evenly spaced.")
        chosen = chosen[np.linspace(0, len(chosen) - 1, MOST_SAMPLES).astype(int)]
    samples = samples_of(history.at(poses.times[chosen] - lag).joints, poses[chosen])
    return Recording(history.names, samples, rows[chosen], frame, lag, ledger.counts, tuple(ledger.notices()))
