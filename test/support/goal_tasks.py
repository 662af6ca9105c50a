"""Tasks whose path depends on the goal in a curved way, and runs at the uneven pace of a person."""

from collections.abc import Callable

import numpy as np

from epigrad_ros.motion import Demonstration
from support.motion_tasks import bump, ramp

NOISE = 0.002  # m or rad, smooth
GoalPath = Callable[[np.ndarray, float, float], np.ndarray]  # phases and two numbers within ±1 -> (steps, d)


def around(phases: np.ndarray, a: float, b: float) -> np.ndarray:
    """The tool swings about the base to a place on the table, and lifts higher on a longer way."""
    share = ramp(phases, 0, 1)
    angle, radius = 1.5 * a * share, 0.4 + (0.1 + 0.1 * b) * share
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), (0.05 + 0.1 * a * a) * bump(phases, 0, 1)])


def into_a_rack(phases: np.ndarray, a: float, b: float) -> np.ndarray:
    """The tool enters each slot of a wavy rack square to its face."""
    slot = np.array([0.5 + 0.05 * np.cos(3 * a), 0.3 * a, 0.2 + 0.1 * b])
    normal, share = np.array([1, 0.5 * np.sin(3 * a), 0]), ramp(phases, 0, 1)[:, None]
    return share**2 * (3 - 2 * share) * slot - 3 * share**2 * (1 - share) * 0.25 * normal / np.linalg.norm(normal)


def straight_in_joints(phases: np.ndarray, a: float, b: float) -> np.ndarray:
    """The joints of a planar arm with three links, whose level hand goes straight to its goal."""
    x, y = np.outer([0.1 * b - 0.05, 0.45 * a], ramp(phases, 0, 1)) + np.array([[0.35], [0]])
    elbow = 2 * np.arccos(np.hypot(x, y) / 0.7)
    shoulder = np.arctan2(y, x) - elbow / 2
    return np.column_stack([shoulder, elbow, -shoulder - elbow])


CURVED = {"around the base": around, "into a rack": into_a_rack, "straight, in joints": straight_in_joints}


def shown_and_held_out(
    path: GoalPath, count: int, seed: int = 0, noise: float = NOISE
) -> tuple[np.ndarray, np.ndarray]:
    """`count` noisy runs to random goals, and the true paths to 40 others."""
    rng, phases = np.random.default_rng(seed), np.linspace(0, 1, 60)
    runs = np.array([path(phases, *goal) for goal in rng.uniform(-1, 1, (count + 40, 2))])
    waves = np.cos(np.pi * np.outer(phases, np.arange(5))) @ rng.normal(0, 3**-0.5, (count, 5, runs.shape[2]))
    return runs[:count] + noise * waves, runs[count:]


def unsteady(run: np.ndarray, rng: np.random.Generator, rate: float = 50.0, jitter: float = 0.0) -> Demonstration:
    """`run` up to three times as slowly, with two pauses, waits at both ends and a sensor's `jitter`."""
    from scipy.interpolate import CubicSpline

    rows = np.linspace(0, len(run) - 1, int(len(run) * rng.uniform(1, 3)))
    repeats = np.ones(len(rows), int)
    repeats[[0, -1, *rng.integers(len(rows), size=2)]] += rng.integers(len(rows) // 2, size=4)
    states = CubicSpline(np.arange(len(run)), run)(rows.repeat(repeats))
    return Demonstration(states + rng.normal(0, jitter, states.shape), np.arange(len(states)) / rate)


def scribble(seed: int, count: int = 7, steps: int = 200) -> np.ndarray:
    """One handwritten shape (count, steps, 2) with loops and sharp turns. Each run ends at zero."""
    from scipy.interpolate import CubicSpline

    rng, phases = np.random.default_rng(seed), np.linspace(0, 1, steps)
    corners = rng.uniform(-1, 1, (rng.integers(3, 8), 2))
    runs = []
    for _ in range(count):
        own = corners + rng.normal(0, 0.05, corners.shape)
        leads = np.sin(np.pi * np.outer(phases, [1, 2, 3])) @ (rng.uniform(-1, 1, 3) * [0.15, 0.05, 0.02])
        runs.append(CubicSpline(np.linspace(0, 1, len(own)), own - own[-1], bc_type="clamped")(phases + leads))
    return np.array(runs)
