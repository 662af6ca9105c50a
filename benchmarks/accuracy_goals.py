"""Paths to held-out goals where they depend on the goal in a curved way, beside a ProMP, a DMP and `gmr`."""

from collections.abc import Iterator
from unittest import mock

import numpy as np
from support.goal_tasks import CURVED, shown_and_held_out

from benchmarks import motion_peers as peers
from benchmarks.harness import Row
from epigrad_ros import MotionMemory
from epigrad_ros.motion import goals

SEEDS = range(10, 15)
PEERS = {"ProMP": peers.promp_to_goals, "DMP": peers.dmp_to_goals, "gmr": peers.gmr_to_goals}


def rows() -> Iterator[Row]:
    """Each peer gets, on each draw, the settings with its lowest error on the held-out goals themselves."""
    for name, path in CURVED.items():
        for count, noise in ((40, 0.0005), (40, 0.002), (15, 0.002)):
            draws = [shown_and_held_out(path, count, seed, noise) for seed in SEEDS]
            ours, case = np.mean([_ours(*draw) for draw in draws]), f"{name}, {count} runs, noise {noise}"
            with mock.patch.object(goals, "SCALES", goals.SCALES[:1]):
                theirs = {"ours with linear features": np.mean([_ours(*draw) for draw in draws])}
            for peer, predict in PEERS.items():
                best = [min(_error(each, true) for each in predict(shown, true[:, -1])) for shown, true in draws]
                theirs[peer] = np.mean(best)
            for peer, error in theirs.items():
                yield Row("Motion: path to a new goal", "library", case, ours, "mm or mrad", peer, error, "2x")


def _ours(shown: np.ndarray, true: np.ndarray) -> float:
    motion = MotionMemory().learn(shown)
    return _error(np.array([motion.sample(100, goal=run[-1]).mean(axis=0) for run in true]), true)


def _error(predicted: np.ndarray, true: np.ndarray) -> float:
    return 1000 * np.linalg.norm(predicted - true, axis=2).mean()
