"""Pairs a recording that is complete: the joints and the lag are then judged from all of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import kernel
from epigrad_ros.errors import EpigradError
from epigrad_ros.recording.history import MAX_PERIOD, Block, JointHistory
from epigrad_ros.recording.lag import checked_lag, describe_lag, estimate_lag
from epigrad_ros.recording.ledger import Counts, Ledger
from epigrad_ros.recording.poses import Matcher, Poses, samples_of
from epigrad_ros.recording.selection import choose_joints, describe_choice
from epigrad_ros.recording.streams import FARTHEST, JUMP_GAP, REORDERING, Streams

CHUNK = 50_000  # poses paired at a time
MOST_SAMPLES = 100_000  # more are thinned evenly in time: several times what a memory stores
ROWS_PER_STOP = 10  # measurements kept of an arm that stands still
STOP_SIZE = 3e-4  # of the widest joint's range; an arm that stays within this stands still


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
    lag = _lag(history, poses, lag, seed)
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
    has_joints = np.isfinite(joints).all(axis=1)
    ledger.count("dropouts", (~seen).sum())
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
    if len(steps) and 0 < np.median(steps) < MAX_PERIOD:
        back = np.diff(stamps, prepend=stamps[0])
        history, poses, rows = streams(stamps + np.cumsum(np.where(back < -REORDERING, JUMP_GAP - back, 0)))
        lag = _lag(history, poses, lag, seed)
        if lag or (seen & ~has_joints).any():
            ledger.count("time_jumps", (back < -REORDERING).sum())
            ledger.count("out_of_order", seen.sum() - len(rows))
            return _pair(history, poses, lag, ledger, rows)
    elif lag:
        raise EpigradError(f"a lag needs a time column whose rows are less than {MAX_PERIOD:g} s apart")
    history, poses, rows = streams(np.arange(len(joints)) * JUMP_GAP)
    return _pair(history, poses, 0.0, ledger, rows)


def _advancing(timeline: Array, present: Array) -> Array:
    """The rows that are present and later than all such rows before them."""
    rows = np.flatnonzero(present)
    return rows[timeline[rows] > np.r_[-np.inf, np.maximum.accumulate(timeline[rows])][:-1]]


def _lag(history: JointHistory, poses: Poses, stated: float | None, seed: int) -> float:
    if stated is not None or history.missing:
        return checked_lag(stated) or 0.0
    estimate = estimate_lag(history, poses, seed)
    return estimate.seconds if estimate else 0.0


def _pair(history: JointHistory, poses: Poses, lag: float, ledger: Ledger, rows: Array, frame: str = "") -> Recording:
    if lag:
        ledger.notice("lag", 0, describe_lag(lag))
    probes = history.at(poses.times[:: len(poses) // 1000 + 1] - lag)
    stop_size = STOP_SIZE * np.ptp(probes.joints[probes.valid], axis=0).max() if probes.valid.any() else 0.0
    matcher, anchor, stay = Matcher(ledger), np.full(len(history.names), np.inf), np.zeros(1, int)
    kept = [np.zeros(0, int)]
    for start in range(0, len(poses), CHUNK):
        samples, paired = matcher.pair(history, poses[start : start + CHUNK], lag)
        moving = np.empty(len(paired), bool)
        _mark_moving(np.ascontiguousarray(samples.joints), float(stop_size), anchor, stay, moving)
        ledger.count("repeated", (~moving).sum())
        ledger.count("paired", -(~moving).sum())
        kept.append(start + paired[moving])
    chosen = np.concatenate(kept)
    chosen = chosen[:: (len(chosen) - 1) // MOST_SAMPLES + 1 or 1]
    samples = samples_of(history.at(poses.times[chosen] - lag).joints, poses[chosen])
    return Recording(history.names, samples, rows[chosen], frame, lag, ledger.counts, tuple(ledger.notices()))


@kernel
def _mark_moving(joints: Array, stop_size: float, anchor: Array, stay: Array, moving: Array) -> None:
    """Mark all rows but those late in a stop. `anchor` and `stay`, the last stop and its rows so far, carry over."""
    for row in range(len(joints)):
        distance = 0.0
        for joint in range(len(anchor)):
            distance = max(distance, abs(joints[row, joint] - anchor[joint]))
        if distance > stop_size:
            stay[0] = 0
            for joint in range(len(anchor)):
                anchor[joint] = joints[row, joint]
        stay[0] += 1
        moving[row] = stay[0] <= ROWS_PER_STOP
