"""Estimate by how much the stamps of the poses are late: the shift at which the joints explain them best."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.calibration.structure_search import find_chain
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.errors import EpigradError
from epigrad_ros.recording.history import STILL, JointHistory
from epigrad_ros.recording.misfit import Misfit
from epigrad_ros.recording.poses import Poses, samples_of

LONGEST_STATED = 2.0  # s; a user may state more than can be estimated
SPACING = 0.05  # s
GRID = SPACING * np.arange(-5, 6)  # s; wider than ±0.2, so that such a lag is a true minimum
FEWEST_POSES = 30  # of a moving arm; a chain has about as many parameters
PROBES = 160
CANDIDATES = 2000  # poses among which the probes are spread
ROUNDS = 4  # of fitting a chain at the lag, and the lag for the chain
RESOLUTION = 2e-6  # s
EVIDENCE = 12.0  # in log likelihood: five standard deviations
TOLERANCE = 0.003  # s; a lag known this well is known
# In log likelihood for each probe. A lag below the tolerance has to halve the squared errors: on a brief movement the
# chain is seldom the right one, and a slight lag can take up some of its error.
SLIGHT_LAG_EVIDENCE = 1.5
WIDEST_TOLERANCE = 0.015  # s; a lag is known this well too, if the tool moves less than the chain's error in that time
SPIKE = 20.0  # a pose this many times the usual distance from the middle of its neighbours is no measurement


@dataclass(frozen=True)
class Lag:
    """An estimate. It is exactly zero unless the poses speak clearly against that."""

    seconds: float
    certain: bool  # whether the arm has moved enough to pin it down
    chain: Chain


def checked_lag(lag: float | None) -> float | None:
    """A lag that the user states."""
    if lag is not None and not abs(lag) <= LONGEST_STATED:
        raise EpigradError(f"lag is {lag}; expected seconds from {-LONGEST_STATED:g} to {LONGEST_STATED:g}")
    return lag


def describe_lag(seconds: float) -> str:
    """A log line on a lag that is being removed."""
    side = "late" if seconds >= 0 else "early"
    return f"The tool poses are stamped {1000 * abs(seconds):.1f} ms {side}; this lag is removed."


def depends_on_lag(history: JointHistory, times: Array) -> Array:
    """Whether the arm moves around each time. A standing arm, or a list of separate measurements, has no lag."""
    around = history.at((times[:, None] + GRID).ravel())
    joints = around.joints.reshape(len(times), len(GRID), len(history.names))
    with np.errstate(invalid="ignore"):
        moved = np.abs(joints - joints[:, len(GRID) // 2, None]).max(axis=2) > STILL
    return (moved & (around.smooth & ~around.still).reshape(moved.shape)).sum(axis=1) >= 2


def estimate_lag(
    history: JointHistory, poses: Poses, former: float = 0.0, hint: Chain | None = None, seed: int = 0
) -> Lag | None:
    """The lag, or None if too few poses show a moving arm. The `former` lag stays unless the poses speak against it.

    `hint` is the chain of an earlier estimate for the same arm.
    """
    probes, speed, noise = _probes(history, poses)
    if len(probes) < FEWEST_POSES:
        return None
    best, chains, doubted = former, [], True
    with one_thread():
        for _ in range(ROUNDS):
            fitted_at, samples = best, samples_of(history.at(probes.times - best).joints, probes)
            fit = find_chain(samples, seed, hint)
            if hint is not None and doubted and fit.position_noise > noise:
                fit = min(fit, find_chain(samples, seed), key=lambda fit: fit.score)
            chains.append(hint := fit.chain)
            misfit = Misfit(history, probes, hint, best)
            best = _minimum(misfit, fitted_at)
            if misfit(fitted_at) < misfit(best) + EVIDENCE:
                break
            doubted = abs(best - fitted_at) > WIDEST_TOLERANCE  # a chain of badly paired samples may be a wrong one
        least = misfit(best)
        tolerance = float(np.clip(misfit.error / speed, TOLERANCE, WIDEST_TOLERANCE))
        rivals = [best - tolerance, best + tolerance, *GRID[np.abs(GRID - best) > tolerance]]
        certain = all(misfit(rival) > least + EVIDENCE for rival in rivals)
        if misfit(0.0) < least + (SLIGHT_LAG_EVIDENCE * len(probes) if abs(best) < TOLERANCE else EVIDENCE):
            best = 0.0
        elif misfit(former) < least + (1 if certain else EVIDENCE):
            best = former
        else:
            first = Misfit(history, probes, chains[0], former, misfit.inliers)
            if first(former) < min(least, first(best)) + (not former) * EVIDENCE:
                best, certain = former, False  # the first chain, at its own lag, is as good
    return Lag(best, certain, chains[-1])


def _minimum(misfit: Misfit, start: float) -> float:
    from scipy.optimize import minimize_scalar

    coarse = float(min(start, *GRID, key=misfit))
    least = misfit(coarse)

    def variance(lag: float) -> float:
        """Near its minimum this is a parabola, which the search finds at once; its logarithm is a spike."""
        return float(np.exp((misfit(lag) - least) / (3 * PROBES)))

    bounds = max(coarse - SPACING, GRID[0]), min(coarse + SPACING, GRID[-1])
    return min(coarse, float(minimize_scalar(variance, bounds=bounds, options={"xatol": RESOLUTION}).x), key=misfit)


def _probes(history: JointHistory, poses: Poses) -> tuple[Poses, float, float]:
    """Poses of the moving arm that find joints at every lag, the tool's usual speed, and a bound on their noise."""
    fresh = np.flatnonzero(poses.fresh)
    places = _spread(np.arange(1, len(fresh) - 1), 10 * CANDIDATES)
    reading = history.at(poses.times[fresh[places]])
    places = _spread(places[reading.smooth & ~reading.still], CANDIDATES)
    times = poses.times[fresh[places]]
    covered = history.at((times[:, None] - GRID).ravel()).smooth.reshape(-1, len(GRID)).all(axis=1)
    places = places[covered & depends_on_lag(history, times)]
    if not len(places):
        return poses[places], 0.0, 0.0
    before, middle, after = (poses[fresh[places + shift]] for shift in (-1, 0, 1))
    spans, steps = after.times - before.times, after.positions - before.positions
    expected = before.positions + steps * ((middle.times - before.times) / spans)[:, None]
    misses = np.linalg.norm(middle.positions - expected, axis=1)
    probes = middle[_spread(np.flatnonzero(misses <= SPIKE * np.median(misses)), PROBES)]
    return probes, float(np.median(np.linalg.norm(steps, axis=1) / spans)) + 1e-9, float(np.median(misses))


def _spread(rows: Array, count: int) -> Array:
    return rows if len(rows) <= count else rows[np.linspace(0, len(rows) - 1, count).astype(int)]
