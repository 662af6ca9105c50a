"""`gmr`, and the ProMP and DMP of `movement_primitives`, set up for the motion tasks. Runs are (count, steps, d)."""

import itertools
from collections.abc import Iterator

import numpy as np
from gmr import GMM
from movement_primitives.dmp import DMP
from movement_primitives.promp import ProMP
from scipy.interpolate import make_interp_spline
from sklearn.mixture import GaussianMixture


def mixture(rows: np.ndarray, components: int, floor: float) -> GMM:
    """Fitted by scikit-learn and handed over, since its own fit has no floor on the variance."""
    fitted = GaussianMixture(n_components=components, reg_covar=floor, max_iter=300, tol=1e-2, random_state=0).fit(rows)
    return GMM(components, fitted.weights_, fitted.means_, fitted.covariances_, random_state=np.random.RandomState(0))


def with_phase(*parts: np.ndarray) -> np.ndarray:
    """Rows of the phase and then each of `parts`."""
    count, steps, _ = parts[-1].shape
    phases = np.broadcast_to(np.linspace(0, 1, steps)[:, None], (count, steps, 1))
    return np.concatenate([phases, *parts], axis=2).reshape(count * steps, -1)


def next_state_mixture(runs: np.ndarray, components: int) -> GMM:
    """Over (phase, state, next state), the paper's samples."""
    return mixture(with_phase(runs[:, :-1], runs[:, 1:]), components, 1e-7)


def gmr_next_state(gmm: GMM, phase: float, state: np.ndarray) -> np.ndarray:
    return gmm.condition(np.arange(len(state) + 1), np.append(phase, state)).sample(1)[0]


def gmr_stepwise(runs: np.ndarray, components: int, count: int) -> np.ndarray:
    """Rollouts that condition and sample at every step."""
    gmm, rollouts = next_state_mixture(runs, components), runs[np.arange(count) % len(runs)].copy()
    for rollout in rollouts:
        for step, phase in enumerate(np.linspace(0, 1, runs.shape[1] - 1)):
            rollout[step + 1] = gmr_next_state(gmm, phase, rollout[step])
    return rollouts


def gmr_whole(runs: np.ndarray, components: int, count: int) -> np.ndarray:
    """Rollouts from a mixture over whole runs, told the number of branches."""
    return mixture(runs.reshape(len(runs), -1), components, 1e-9).sample(count).reshape(count, *runs.shape[1:])


def promp_of(runs: np.ndarray, weights: int, by_em: bool = False) -> ProMP:
    """By the library's EM, or from the mean and covariance of each run's own weights."""
    promp, phases = ProMP(runs.shape[2], weights), np.linspace(0, 1, runs.shape[1])
    if by_em:
        promp.imitate([phases] * len(runs), runs, n_iter=100)
        return promp
    each = np.array([promp.weights(phases, run) for run in runs])
    return promp.from_weight_distribution(each.mean(axis=0), np.cov(each.T))


def promp_rollouts(runs: np.ndarray, count: int) -> np.ndarray:
    return promp_of(runs, 20).sample_trajectories(np.linspace(0, 1, runs.shape[1]), count, np.random.RandomState(0))


def gmr_predictions(runs: np.ndarray, beginning: np.ndarray) -> Iterator[np.ndarray]:
    """The steps after `beginning`, under each of a range of settings."""
    seen, (_, steps, columns) = len(beginning), runs.shape
    rest = runs[:, seen:]
    phases, anchors = np.linspace(0, 1, steps - seen)[:, None], np.broadcast_to(runs[:, [seen - 1]], rest.shape)
    queries = np.hstack([phases, np.tile(beginning[-1], (len(phases), 1))])
    for components in (3, 6, 12):
        yield mixture(with_phase(rest), components, 1e-6).predict(np.array([0]), phases)
        for floor in (1e-5, 1e-4, 1e-3):  # on the phase and the last state seen
            yield mixture(with_phase(anchors, rest), components, floor).predict(np.arange(columns + 1), queries)
    picked = np.arange(seen - 1, 0, -8)
    whole = np.hstack([runs[:, picked].reshape(len(runs), -1), rest.reshape(len(runs), -1)])
    for floor in (1e-5, 1e-4, 1e-3, 1e-2):  # one Gaussian over whole runs
        known = beginning[picked].reshape(1, -1)
        yield mixture(whole, 1, floor).predict(np.arange(known.size), known).reshape(-1, columns)


def promp_predictions(runs: np.ndarray, beginning: np.ndarray) -> Iterator[np.ndarray]:
    """The steps after `beginning`, under each of a range of settings."""
    seen, phases = len(beginning), np.linspace(0, 1, runs.shape[1])
    for promp in (promp_of(runs, 10, by_em=True), *(promp_of(runs, weights) for weights in (10, 20))):
        for points in (1, 4):
            for noise in (1e-6, 1e-5, 1e-4, 1e-3, 1e-2):
                conditioned = promp
                for step in range(seen - 1, 0, -8)[:points]:
                    covariance = noise * np.eye(runs.shape[2])
                    conditioned = conditioned.condition_position(beginning[step], covariance, phases[step])
                yield conditioned.mean_trajectory(phases)[seen:]


def promp_to_goals(runs: np.ndarray, goals: np.ndarray) -> Iterator[np.ndarray]:
    """The mean paths to `goals`, under each of a range of settings."""
    phases = np.linspace(0, 1, runs.shape[1])
    for promp in (promp_of(runs, weights) for weights in (10, 20)):
        for noise in (1e-7, 1e-5, 1e-4, 1e-3):
            conditioned = (promp.condition_position(goal, noise * np.eye(len(goal)), 1.0) for goal in goals)
            yield np.array([each.mean_trajectory(phases) for each in conditioned])


def dmp_to_goals(runs: np.ndarray, goals: np.ndarray) -> Iterator[np.ndarray]:
    """The same, by the DMP of the mean run, of the run with the nearest goal, or of the mean of the nearest three."""
    phases = np.linspace(0, 1, runs.shape[1])
    for smooth, nearest in itertools.product((False, True), (1, 3, len(runs))):
        paths = []
        for goal in goals:
            run = runs[np.argsort(np.linalg.norm(runs[:, -1] - goal, axis=1))[:nearest]].mean(axis=0)
            dmp = DMP(len(goal), dt=phases[1], n_weights_per_dim=30, int_dt=phases[1] / 4, smooth_scaling=smooth)
            dmp.imitate(phases, run)
            dmp.configure(start_y=runs[:, 0].mean(axis=0), goal_y=goal)
            times, path = dmp.open_loop()
            paths.append(make_interp_spline(times, path, k=1)(phases))
        yield np.array(paths)


def gmr_to_goals(runs: np.ndarray, goals: np.ndarray) -> Iterator[np.ndarray]:
    """The same, from a mixture over the goal and the whole run, and from one over phase, goal and state."""
    count, steps, columns = runs.shape
    flat, mean = runs.reshape(count, -1), runs.mean(axis=0).ravel()
    directions = np.linalg.svd(flat - mean, full_matrices=False)[2][:12]
    whole = np.hstack([runs[:, -1], (flat - mean) @ directions.T])
    for components, floor in itertools.product((1, 2, 3, 4, 6, 8, 12), (1e-6, 1e-5, 1e-4, 1e-3)):
        scores = mixture(whole, components, floor).predict(np.arange(columns), goals)
        yield (mean + scores @ directions).reshape(len(goals), steps, columns)
    rows, queries = (np.repeat(ends[:, None], steps, axis=1) for ends in (runs[:, -1], goals))
    for components in (12, 36):
        gmm = mixture(with_phase(rows, runs), components, 1e-4)
        yield gmm.predict(np.arange(columns + 1), with_phase(queries)).reshape(len(goals), steps, columns)
