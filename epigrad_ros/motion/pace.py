"""The pace of a motion apart from its path: how long people usually take for each piece, their pauses left out."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.motion.branches import USUAL_TIMING
from epigrad_ros.motion.curves import Curve, without_waits
from epigrad_ros.motion.warping import PLACES, smoothed

EDGE = 3  # places at each end, in which a wait is cut even if the hand drifts
PAUSE = 2.0  # times the usual time for a piece, at the run's own overall speed
PIECE = 2.0  # places over which times are pooled: a halt that all runs make is not at exactly one place
SMOOTHNESS = 0.015  # of the duration
PARTS = 16  # of each piece, in which a run keeps its own timing
FINE = np.linspace(0, 1, 1001)
WAVES = np.array([1.0, 2.0])  # half periods, over the whole motion, of the ways in which a rollout may lead or lag


@dataclass(frozen=True)
class Pace:
    """The `places` at each of the `FINE` shares of the time, the whole `duration`, and how far runs lead or lag.

    `leads` has a standard deviation, as a share of the duration, for each of `WAVES`. `own` (N, places) are each run's
    shares of its time, in which the pieces where it was not `moving` (N, places − 1) count as long as usual.
    """

    places: Array
    duration: float
    leads: Array
    own: Array
    moving: Array

    @classmethod
    def of(cls, times: Array) -> "Pace":
        """From the `times` (N, places) at which runs passed each of `PLACES`."""
        from scipy.ndimage import gaussian_filter1d

        spans = without_waits(np.diff(times, axis=1) + 1e-9 * times[:, -1:], EDGE)
        pooled = gaussian_filter1d(spans, PIECE)
        slowness = np.median(pooled / np.median(pooled, axis=0), axis=1, keepdims=True)
        spans, pooled = spans / slowness, pooled / slowness
        is_moving = pooled <= PAUSE * np.quantile(pooled, 0.5, axis=0, method="lower")
        usual = np.average(spans, axis=0, weights=is_moving)
        shares, own = _shares(usual), _shares(np.where(is_moving, spans, usual))
        leads = np.linalg.lstsq(waves_at(shares), (own - shares).T, rcond=None)[0].std(axis=1)
        places = smoothed(np.interp(FINE, shares, PLACES), SMOOTHNESS)
        duration = float(usual.sum() * np.median(slowness))
        return cls(places, duration, np.minimum(leads, USUAL_TIMING / WAVES**2), own, is_moving)

    def laid_out(self, run: int, curve: Curve, matches: Array, places: Array, width: float) -> Array:
        """(n, d): a run at about these `places` (n,), if `matches` are where `PLACES` lie on its `curve`.

        The change to its time is blurred by a `width` of the duration, so it still slows just where it turns.
        """
        fine = np.interp(np.linspace(0, 1, PARTS * (len(PLACES) - 1) + 1), PLACES, matches)
        spans = np.where(self.moving[run, :, None], np.diff(curve.time_at(fine)).reshape(-1, PARTS) + 1e-12, 1)
        times = _shares((spans * (np.diff(self.own[run]) / spans.sum(axis=1))[:, None]).ravel())
        warp = smoothed(np.interp(np.interp(places, PLACES, matches), fine, times), width)
        return curve.at(np.interp(warp, times, fine))

    def places_at(self, shares: Array) -> Array:
        return np.interp(shares, FINE, self.places)

    def shares_at(self, places: Array) -> Array:
        return np.interp(places, self.places, FINE)


def waves_at(shares: Array) -> Array:
    """(n, waves)"""
    return np.sin(np.pi * np.outer(shares, WAVES))


def _shares(spans: Array) -> Array:
    return np.insert(spans.cumsum(axis=-1), 0, 0, axis=-1) / spans.sum(axis=-1, keepdims=True)
