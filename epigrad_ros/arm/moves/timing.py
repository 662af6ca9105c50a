"""Time a path of waypoints from rest to rest, within each joint's limits of speed and acceleration."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from epigrad_ros import checks
from epigrad_ros.arm.moves.move import SHORTEST_GAP, Limits, Move
from epigrad_ros.checks import Array

SHORTEST_LEG = 0.001  # s
SHORTEST_APPROACH = 0.05  # s to the first point: the controller begins at its own state, which may be a little off
SWERVE = 0.005  # rad by which the curve may round a corner; at a sharper or longer one the arm stops
STILL = 1e-7  # rad; a leg this short has no direction
SPACING = 0.04  # rad between the points into which a straight leg is divided
GRID = 500  # points at which a longer run is timed

Check = Callable[[Array], bool]  # whether the straight moves through waypoints (N, n) are allowed


def timed(path: Array, limits: Limits, allows: Check, times: Array | None = None) -> Move:
    """The move through each row of `path` (N + 1, n), from the first. Its straight moves must be allowed.

    Given `times` (N,) for the rows after the first, it keeps their rhythm: it is slowed evenly if a joint would be too
    fast, and further only where one would accelerate too hard. If its curve is not allowed, it stops at every row.
    """
    path = checks.finite("waypoints", path)
    move = _near_its_lines(path, limits) if times is None else _through(path, limits, _approach(path), times)
    if len(path) > 2 and not allows(move.outline()):
        move = _through(path, limits, np.arange(len(path)), times)
    return move


def timed_legs(corners: Array, limits: Limits, allows: Check) -> Move:
    """`timed` for a few long straight legs, with points added so that the arm reaches its speed on them."""
    counts = np.ceil(np.abs(np.diff(corners, axis=0)).max(axis=1, initial=0) / SPACING + 1e-9).astype(int)
    legs = (np.linspace(a, b, count + 1)[1:] for (a, b), count in zip(itertools.pairwise(corners), counts, strict=True))
    path, at_corners = np.vstack([corners[:1], *legs]), np.r_[0, counts.cumsum()]
    move = _near_its_lines(path, limits)
    return move if allows(move.outline()) else _through(path, limits, at_corners, None)


def _approach(path: Array) -> Array:
    """The rows at which a path with a rhythm is at rest: it begins at the second."""
    return np.unique([0, min(1, len(path) - 1), len(path) - 1])


def _near_its_lines(path: Array, limits: Limits) -> Move:
    """With further stops wherever the curve would swing wider than its corners let expect."""
    stops, legs = _stops(path), np.diff(path, axis=0)
    directions = legs / (np.linalg.norm(legs, axis=1, keepdims=True) + 1e-300)
    while True:
        move = _through(path, limits, stops, None)
        tangents = np.diff(move.times)[:, None] * np.array([move.velocities[:-1], move.velocities[1:]])
        across = tangents - np.sum(tangents * directions, axis=2, keepdims=True) * directions
        # A cubic leaves its chord by at most a quarter of that part of its tangents.
        (wide,) = np.nonzero(np.linalg.norm(across, axis=2).max(axis=0) / 4 > 2 * SWERVE)
        if not len(wide):
            return move
        stops = np.union1d(stops, np.r_[wide, wide + 1])


def _stops(path: Array) -> Array:
    """The rows at which the arm is at rest."""
    legs = np.diff(path, axis=0)
    lengths = np.linalg.norm(legs, axis=1)
    turns = np.linalg.norm(np.diff(legs / (lengths[:, None] + 1e-300), axis=0), axis=1)
    longer, shorter = np.maximum(lengths[1:], lengths[:-1]), np.minimum(lengths[1:], lengths[:-1])
    is_stop = (turns * longer / 8 > SWERVE) | (turns > 1) | (shorter < STILL) | (longer > 10 * shorter + SPACING)
    return np.unique(np.r_[0, 1 + np.flatnonzero(is_stop), len(path) - 1])


def _through(path: Array, limits: Limits, stops: Array, times: Array | None) -> Move:
    """At rest at the rows `stops`. A run of one leg is straight, and one of more is smooth."""
    legs, velocities = np.abs(np.diff(path, axis=0)), np.zeros_like(path)
    spans = np.maximum(1.5 * legs / limits.speeds, np.sqrt(6 * legs / limits.accelerations)).max(axis=1, initial=0)
    rhythm = None
    if times is not None and len(times) > 1:
        shown = np.diff(times)
        rhythm = np.r_[0, 0, shown.cumsum()] * max(1.0, (legs[1:] / limits.speeds / shown[:, None]).max())
        spans = np.maximum(spans, np.diff(rhythm))
    spans = np.maximum(spans, SHORTEST_LEG)
    spans[:1] = np.maximum(spans[:1], SHORTEST_APPROACH)
    for first, last in itertools.pairwise(stops):
        if last - first > 1:
            run = _smooth(path[first : last + 1], limits, None if rhythm is None else rhythm[first : last + 1])
            spans[first:last], velocities[first : last + 1] = np.diff(run.times), run.velocities
    return Move(path, velocities, np.r_[0, spans.cumsum()])


def _smooth(points: Array, limits: Limits, rhythm: Array | None) -> Move:
    """The quickest way from rest to rest along a spline through `points`, by TOPP-RA."""
    import toppra

    # The path's parameter is one more joint. It has a speed limit if it is the time of a rhythm.
    lengths = np.linalg.norm(np.diff(points, axis=0) / limits.speeds, axis=1) + STILL
    places = np.r_[0, lengths.cumsum()] if rhythm is None else rhythm - rhythm[0]
    curve = CubicSpline(places, np.column_stack([points, places]))
    bounds = np.r_[limits.speeds, 1e3 if rhythm is None else 1.0], np.r_[limits.accelerations, 1e6]
    constraints = [
        toppra.constraint.JointVelocityConstraint(bounds[0]),
        toppra.constraint.JointAccelerationConstraint(bounds[1]),
    ]
    grid = places[np.unique(np.linspace(0, len(places) - 1, GRID).round().astype(int))]
    _, rates, _ = toppra.algorithm.TOPPRA(constraints, _Path(curve), grid).compute_parameterization(0, 0)
    rates = np.sqrt(np.interp(places, grid, np.nan_to_num(np.ones(len(grid)) if rates is None else rates) ** 2))
    rates[[0, -1]], rates[1:-1] = 0.0, np.maximum(rates[1:-1], 1e-3)
    spans = 2 * np.diff(places) / (rates[1:] + rates[:-1])
    is_still = np.pad(np.diff(points, axis=0) == 0, ((1, 1), (0, 0)))  # as at a limit, which a spline would ring past
    velocities = rates[:, None] * curve(places, 1)[:, :-1] * ~(is_still[1:] | is_still[:-1])
    move = Move(points, velocities, np.r_[0, np.maximum(spans, SHORTEST_GAP).cumsum()])
    return move.stretched(max(move.excess(limits), 1.0))  # the limits were kept only at the grid's points


class _Path:
    """What toppra asks of a geometric path."""

    def __init__(self, curve: CubicSpline) -> None:
        self._curve, self.dof, self.path_interval = curve, curve.c.shape[-1], curve.x[[0, -1]]

    def __call__(self, places: Array, order: int = 0) -> Array:
        return self._curve(places, order)
