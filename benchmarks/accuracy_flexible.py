"""Arms that are not rigid, against a tuned Gaussian process and a tuned MLP that learn from the same samples."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.arms import NOISE, coverage, distances, learned

from benchmarks.harness import Row
from epigrad_ros.simulation import SimulatedArm

TUNING_ROWS = 1000  # the Gaussian process finds its length scales on these, and then learns from all


def gaussian_process(joints: np.ndarray, positions: np.ndarray) -> GaussianProcessRegressor:
    kernel = ConstantKernel(1, (1e-2, 1e4)) * RBF(np.full(joints.shape[1], 2.0)) + WhiteKernel(1e-4, (1e-8, 1))
    tuned = GaussianProcessRegressor(kernel, normalize_y=True).fit(joints[:TUNING_ROWS], positions[:TUNING_ROWS])
    return GaussianProcessRegressor(tuned.kernel_, normalize_y=True, optimizer=None).fit(joints, positions)


def perceptron(joints: np.ndarray, positions: np.ndarray) -> GridSearchCV:
    network = MLPRegressor(activation="tanh", solver="lbfgs", max_iter=2000, tol=1e-9, random_state=0)
    scaled = TransformedTargetRegressor(make_pipeline(StandardScaler(), network), transformer=StandardScaler())
    grid = {
        "regressor__mlpregressor__hidden_layer_sizes": [(64,), (48, 48)],
        "regressor__mlpregressor__alpha": [1e-4, 1e-2],
    }
    return GridSearchCV(scaled, grid, cv=ShuffleSplit(1, test_size=0.2, random_state=0)).fit(joints, positions)


def held(arm: SimulatedArm, count: int) -> float:
    """The mean over several seeds: with a hundred samples, one seed's share is itself uncertain by a few points."""
    rng = np.random.default_rng(0)
    probes = arm.random_joints(2000, rng)
    measured = arm.measure(probes, rng, *NOISE)[0]
    memories = (learned(arm, count, rng, NOISE, oriented=False) for _ in range(12 if count < 1000 else 3))
    return np.mean([100 * coverage(memory, probes, measured) for memory in memories])


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in ("sagging", "continuum"):
        with SimulatedArm(name) as arm:
            for count in (100, 3000):
                rng, case = np.random.default_rng(count), f"{name}, {count:,} samples"
                memory, probes = learned(arm, count, rng, NOISE, oriented=False), arm.random_joints(2000, rng)
                truth, samples = arm.poses(probes)[0], memory.samples
                ours = 1e3 * distances(memory.predict(probes).position, truth).mean()
                for peer, fit in (("Gaussian process", gaussian_process), ("MLP", perceptron)):
                    theirs = 1e3 * distances(fit(samples.joints, samples.positions).predict(probes), truth).mean()
                    yield Row("predict", "library", f"{case}, mean error", ours, "mm", peer, theirs, "≥ 1x")
                yield Row("predict", "library", f"{case}, in the 95% region", held(arm, count), "%", target="93 to 97%")
                answers = memory.solve_many(truth, start=arm.random_joints(len(truth), rng))
                reached = 1e3 * distances(arm.poses(answers.joints)[0], truth)[answers.success]
                yield Row(
                    "solve", "library", f"{case}, {answers.success.mean():.1%} solved, miss", reached.mean(), "mm"
                )
