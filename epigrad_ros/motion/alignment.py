"""Bring demonstrations into step, and group them into branches.

Runs that keep time with one another are only stretched to one length. Otherwise each is reduced to its curve, the
curves are matched, and all are laid out again at the pace that is usual among them.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.motion.branches import extent_of
from epigrad_ros.motion.curves import Curve, jitter_of
from epigrad_ros.motion.demonstrations import Shown, normalise_poses
from epigrad_ros.motion.families import find_ways
from epigrad_ros.motion.pace import Pace
from epigrad_ros.motion.retiming import Timing
from epigrad_ros.motion.warping import PLACES, matched, progress_of, smoothed, states_at, without_ends

# Runs are out of step if they lie this many times further from their mean by the clock than by their length: all of
# them together, or any one. Noise that has nothing to do with time gives up to 1.2 and 2.1.
OUT_OF_STEP, ONE_OUT_OF_STEP = 1.3, 2.3
WARPS = (0.015, 0.04, 0.1)  # of the duration: widths to which the change of a run's pace may be smoothed
SLIP = 1.2  # times the scatter under the narrowest of them, that a wider one may leave
SEAMS = 0.015  # of the duration: deviations are blurred so much, because a run jolts where a pause was cut out


@dataclass(frozen=True)
class Aligned:
    """`runs` (N, steps, d) at even phases, and the `members` of each branch with its duration (s) or NaN.

    There is no `timing` if the phase is each run's own share of its time.
    """

    runs: Array
    members: list[Array]
    durations: Array
    timing: Timing | None


def align(shown: Shown, most: int) -> Aligned:
    by_clock, weights = shown.stack(), shown.weights
    weighted, extent = [run * weights for run in shown.runs], extent_of(by_clock * weights)
    jitter = jitter_of(weighted, extent)
    curves = [Curve.of(run, jitter) for run in weighted]
    by_length = states_at(curves, np.tile(PLACES, (len(curves), 1)))
    groups = find_ways(by_length / weights, most)
    timed, untimed = _scatter(by_clock * weights, groups), _scatter(by_length, groups) + jitter**2 / 4
    worst = np.max(timed / np.maximum(untimed, untimed.mean()))
    if timed.mean() <= OUT_OF_STEP**2 * untimed.mean() and worst <= ONE_OUT_OF_STEP**2:
        members = find_ways(by_clock, most)
        if len(members) <= len(groups) or timed.mean() < untimed.mean():
            return Aligned(by_clock, members, _median_durations(np.array(shown.durations), members), None)
    places = matched(curves, groups, extent)
    if len(groups) > 1 and len(fewer := find_ways(states_at(curves, places) / weights, most)) < len(groups):
        groups, places = fewer, matched(curves, fewer, extent)
    return _at_usual_pace(shown, curves, places, groups, jitter)


def _scatter(runs: Array, groups: list[Array]) -> Array:
    """(N,): the mean square of each run's distance from its group's mean, whatever its start and end."""
    squares = np.zeros(len(runs))
    for own in groups:
        shapes = without_ends(runs[own], progress_of(runs[own].mean(axis=0)))
        squares[own] = np.sum((shapes - shapes.mean(axis=0)) ** 2, axis=2).mean(axis=1)
    return squares


def _at_usual_pace(shown: Shown, curves: list[Curve], places: Array, members: list[Array], jitter: float) -> Aligned:
    """A run without stamps is taken to have the rate of the others."""
    seconds, steps = np.array(shown.durations), np.array([len(run) - 1 for run in shown.runs])
    period = np.nan if np.isnan(seconds).all() else np.nanmedian(seconds / steps)
    lengths = steps if np.isnan(period) else np.where(np.isnan(seconds), steps * period, seconds)
    times = lengths[:, None] * [curve.time_at(own) for curve, own in zip(curves, places, strict=True)]
    common, paces = Pace.of(times), [Pace.of(times[own]) for own in members]
    at_phases = common.places_at(np.linspace(0, 1, shown.steps))
    runs = np.empty((len(curves), shown.steps, len(shown.weights)))
    for own, pace in zip(members, paces, strict=True):
        runs[own] = _gently_warped(pace, [curves[run] for run in own], places[own], at_phases)
        mean = runs[own].mean(axis=0)
        deviations = smoothed((runs[own] - mean).swapaxes(1, 2), SEAMS).swapaxes(1, 2)
        runs[own] = (_smoothest(mean, jitter) + deviations) / shown.weights
    if shown.poses:
        normalise_poses(runs)
    durations, shown_durations = np.array([pace.duration for pace in paces]), _median_durations(lengths, members)
    clocks = smoothed(np.array([common.shares_at(pace.places) for pace in paces]), WARPS[1])
    timing = Timing(clocks, np.array([pace.leads for pace in paces]), np.maximum(shown_durations / durations, 1))
    return Aligned(runs, members, np.where(np.isnan(period), np.nan, durations), timing)


def _gently_warped(pace: Pace, curves: list[Curve], matches: Array, places: Array) -> Array:
    """(N, n, d): one branch's runs at `places` (n,), by the widest of `WARPS` that keeps them in step."""
    tries = (
        np.array([pace.laid_out(row, curve, matches[row], places, width) for row, curve in enumerate(curves)])
        for width in WARPS
    )
    runs = next(tries)
    most = SLIP**2 * runs.var(axis=0).sum()
    for wider in itertools.takewhile(lambda each: each.var(axis=0).sum() <= most, tries):
        runs = wider
    return runs


def _smoothest(path: Array, jitter: float) -> Array:
    """`path` (steps, d), blurred as widely as moves no state further than `jitter`."""
    blurred = (smoothed(path.T, SEAMS / 1.5**narrower).T for narrower in range(10))
    return next((each for each in blurred if np.linalg.norm(each - path, axis=1).max() <= jitter), path)


def _median_durations(durations: Array, members: list[Array]) -> Array:
    """The median of each branch, or of the whole motion for a branch without stamps."""
    known = durations[~np.isnan(durations)]
    if len(known) == 0:
        return np.full(len(members), np.nan)
    return np.array([np.nanmedian(known if np.isnan(durations[own]).all() else durations[own]) for own in members])
