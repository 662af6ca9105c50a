"""Branching tasks whose true paths are known, and how rollouts are scored on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

Paths = Callable[[np.ndarray], np.ndarray]  # phases -> (branches, steps, d)
NOISES = ("smooth", "white", "mixed", "offset", "bump", "walk", "timing")


def ramp(phases: np.ndarray, start: float, end: float) -> np.ndarray:
    share = np.clip((phases - start) / (end - start), 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def bump(phases: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.sin(np.pi * np.clip((phases - start) / (end - start), 0, 1)) ** 2


def fork(phases: np.ndarray) -> np.ndarray:
    """The paper's task: one state that takes an upper or a lower path."""
    return np.array([side * 0.5 * ramp(phases, 0.3, 0.6) for side in (1, -1)])[..., None]


def seven_joints(phases: np.ndarray) -> np.ndarray:
    """Three detours from one reach."""
    rng = np.random.default_rng(7)
    reach = rng.uniform(-1, 1, 7) + np.outer(ramp(phases, 0, 1), rng.uniform(-1, 1, 7))
    return np.array([reach + np.outer(bump(phases, 0.2, 1), rng.normal(0, 0.35, 7)) for _ in range(3)])


def crossing(phases: np.ndarray) -> np.ndarray:
    """Two paths that part, cross in the middle and meet at the end."""
    wave = 0.4 * np.sin(2 * np.pi * phases) * np.sin(np.pi * phases)
    return np.array([np.column_stack([phases, side * wave]) for side in (1, -1)])


def slalom(phases: np.ndarray) -> np.ndarray:
    """Left or right of one obstacle, together again, then left or right of another."""
    sides = [a * bump(phases, 0.05, 0.45) + b * bump(phases, 0.55, 0.95) for a in (1, -1) for b in (1, -1)]
    return np.array([np.column_stack([phases, 0.3 * side, 0.2 * np.sin(3 * phases)]) for side in sides])


def tree(phases: np.ndarray) -> np.ndarray:
    """One state that splits three times, into eight."""
    sides = [(a, b, c) for a in (1, -1) for b in (1, -1) for c in (1, -1)]
    splits = [size * ramp(phases, start, start + 0.25) for size, start in ((0.8, 0.1), (0.4, 0.35), (0.2, 0.6))]
    return (np.array(sides) @ np.array(splits))[..., None]


def one_of_twelve(phases: np.ndarray) -> np.ndarray:
    """Twelve joints, of which one alone differs, and briefly."""
    reach = np.sin(np.outer(phases, np.linspace(1, 4, 12)) + np.arange(12))
    return np.array([reach + np.outer(side * bump(phases, 0.4, 0.7), np.eye(12)[5]) for side in (0.3, -0.3)])


def single(phases: np.ndarray) -> np.ndarray:
    """No branch at all."""
    return seven_joints(phases)[:1]


@dataclass(frozen=True)
class Score:
    """Rollouts against the demonstrations. The last three are ratios, rollouts over demonstrations."""

    share_error: float
    on_path: float
    variation: float
    speed: float
    acceleration: float


@dataclass(frozen=True)
class Task:
    """`counts` demonstrations of each of `paths`, with noise of this kind and standard deviation."""

    paths: Paths
    counts: Sequence[int]
    noise: str = "smooth"
    size: float = 0.02
    steps: int = 60

    def run(self, branch: int, rng: np.random.Generator, steps: int | None = None) -> np.ndarray:
        phases = np.linspace(0, 1, steps or self.steps)
        lead = rng.normal(0, 0.03) * np.sin(np.pi * phases) if self.noise == "timing" else 0
        path = self.paths(phases + lead)[branch]
        waves = np.cos(np.pi * np.outer(phases, np.arange(5))) @ rng.normal(0, 3**-0.5, (5, path.shape[1]))
        white = rng.standard_normal(path.shape)
        kinds = {
            "white": white,
            "mixed": waves + 0.1 * white,
            "offset": white[0],
            "bump": np.outer(np.sin(np.pi * phases), white[0]),
            "walk": white.cumsum(axis=0) / np.sqrt(len(path) / 2),
        }
        return path + self.size * kinds.get(self.noise, waves)

    def demonstrations(self, seed: int = 0, uneven: bool = False) -> list[np.ndarray]:
        """In random order. If `uneven`, each has a length of its own."""
        rng = np.random.default_rng(seed)
        branches = rng.permutation(np.repeat(np.arange(len(self.counts)), self.counts))
        lengths = rng.integers(self.steps * 2 // 3, self.steps * 3 // 2, len(branches))
        return [self.run(b, rng, n if uneven else None) for b, n in zip(branches, lengths, strict=True)]

    def nearest(self, runs: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The true path nearest to each run, and the run's offsets from it."""
        paths = {steps: self.paths(np.linspace(0, 1, steps)) for steps in {len(run) for run in runs}}
        branches = np.array([np.square(run - paths[len(run)]).sum(axis=(1, 2)).argmin() for run in runs])
        return branches, [run - paths[len(run)][branch] for run, branch in zip(runs, branches, strict=True)]

    def score(self, demonstrations: list[np.ndarray], rollouts: np.ndarray) -> Score:
        """A run's spread is its greatest distance from its true path; on a path means within 1.5 times the widest."""
        (_, shown), (taken, offsets) = self.nearest(demonstrations), self.nearest(rollouts)
        shares = np.bincount(taken, minlength=len(self.counts)) / len(taken)
        spread = max(np.linalg.norm(offset, axis=1).max() for offset in shown)
        about_mean = np.concatenate([rollouts[taken == b] - rollouts[taken == b].mean(axis=0) for b in set(taken)])
        return Score(
            np.abs(shares - np.array(self.counts) / sum(self.counts)).max(),
            np.mean(np.linalg.norm(offsets, axis=2).max(axis=1) <= 1.5 * spread),
            np.sqrt(np.mean(about_mean**2) / np.mean(np.concatenate(shown) ** 2)),
            _peak(rollouts, 1) / _peak(demonstrations, 1),
            _peak(rollouts, 2) / _peak(demonstrations, 2),
        )


def _peak(runs: Sequence[np.ndarray] | np.ndarray, order: int) -> float:
    """The largest derivative by phase of any column."""
    return max(np.abs(np.diff(run, order, axis=0)).max() * (len(run) - 1) ** order for run in runs)


def swings(home: np.ndarray, sides: Sequence[int], seed: int = 0, steps: int = 40) -> list[np.ndarray]:
    """Joint paths from `home`: the first joint swings to one side (+1 or -1) and back, while the second leans."""
    rng, phase = np.random.default_rng(seed), np.linspace(0, 1, steps)
    paths = [home + rng.normal(0, 0.01, len(home)) * np.ones((steps, 1)) for _ in sides]
    for path, side in zip(paths, sides, strict=True):
        path[:, 0] += side * rng.normal(0.5, 0.02) * np.sin(np.pi * phase) ** 2
        path[:, 1] += 0.4 * phase
    return paths
