"""The paper's experiments with `Memory` at its defaults, and the calibration of its intervals and probabilities."""

from collections.abc import Iterator

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.harness import Row
from epigrad_ros.memory import LabelledMemory, Memory
from epigrad_ros.memory.landscape import ROAM
from examples import tasks

SEEDS = range(20)


def rows() -> Iterator[Row]:
    for part in (regression, clusters, unlearning, intervals, two_link_arm, classes, shift):
        yield from part()


def overshoots(name: str, seed: int, as_published: bool) -> tuple[float, float, float]:
    """How far recall and Bayesian linear regression leave the range of `y`, for `x` outside the data and in ±5.

    Recall never goes further than `ROAM`, so the third figure is the peer's under the same cap.
    """
    samples = tasks.regression(name, np.random.default_rng(seed))
    features, prior = tasks.TABLE_1[name]
    memory = Memory(seed, features=features, prior=prior, scale=2.0) if as_published else Memory(seed)
    memory.learn(samples)
    inputs = np.linspace(-5, 5, 101)
    low, high = samples.min(axis=0), samples.max(axis=0)
    outside = (inputs < low[0]) | (inputs > high[0])
    curves = np.array([tasks.sweep(memory, inputs), tasks.bayesian_regression(memory, samples, inputs)])
    ours, theirs = np.abs(curves - np.clip(curves, low[1], high[1]))[:, outside].max(axis=1)
    return ours, theirs, min(theirs, ROAM)


def regression() -> Iterator[Row]:
    for as_published, settings in ((False, "defaults"), (True, "Table 1")):
        for name in tasks.TABLE_1:
            ours, theirs, capped = np.mean([overshoots(name, seed, as_published) for seed in SEEDS], axis=0)
            case = f"{name}, {settings}"
            yield Row("Overshoot", "library", case, ours, "σ", "Bayesian linear regression", theirs, "> 1x")
            yield Row("Overshoot", "library", case, ours, "σ", "the same, capped as recall is", capped)


def clusters() -> Iterator[Row]:
    for weights, columns in ((tasks.EVEN, 2), (tasks.UNEVEN, 2), (tasks.UNEVEN, 7)):
        right, divergences = 0, []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            truth = tasks.Mixture.scattered(rng, weights, columns)
            samples = truth.sample(rng, 1000)[0]
            found = Memory(seed).learn(samples).clusters()
            peer = GaussianMixture(len(weights), n_init=5, random_state=seed).fit(samples)
            fits = tasks.Mixture(**vars(found)), tasks.Mixture(peer.means_, peer.covariances_, peer.weights_)
            right += len(found) == len(weights)
            divergences.append([truth.divergence(fit, np.random.default_rng(seed)) for fit in fits])
        case = f"{':'.join(map(str, weights))}, {columns} columns"
        ours, theirs = np.mean(divergences, axis=0)
        yield Row("Clusters: right count", "library", case, right, "of 20", target="≥ 19")
        yield Row("Clusters: KL", "library", case, ours, "", "GaussianMixture, told the count", theirs, "≥ 0.91x")


def unlearning() -> Iterator[Row]:
    for noisier in (1, 2):
        for method, rate in (("default", None), ("equation 30", 0.9)):
            kept = []
            for seed in SEEDS:
                rng = np.random.default_rng(seed)
                memory = Memory(seed).learn(tasks.ring(rng, 400, 0.05))
                memory.unlearn(tasks.ring(rng, 200, 0.05 * noisier, quadrants=(2, 4)), rate)
                ends = memory.recall(rng.uniform(-1.5, 1.5, (200, 2)), steps=200).point  # plain descents
                kept.append((ends.prod(axis=1) > 0) & (np.abs(np.linalg.norm(ends, axis=1) - 1) < 0.15))
            case, target = f"{method}, {noisier}x the noise", "≥ 99" if rate is None else ""
            yield Row("Ring: descents to kept quadrants", "library", case, 100 * np.mean(kept), "%", target=target)


def intervals() -> Iterator[Row]:
    for count in (400, 4000):
        held, parts = [], []
        for seed in SEEDS:
            rng = np.random.default_rng(seed)
            memory, new = Memory(seed).learn(tasks.noisy_curve(rng, count)), tasks.noisy_curve(rng, 3000)
            recall = memory.recall(new * [1, 0], clamp=[0])
            inside = (recall.interval[0][:, 0] <= new[:, 1]) & (new[:, 1] <= recall.interval[1][:, 0])
            held.append([inside[new[:, 0] < -1].mean(), inside[new[:, 0] > 1].mean()])
            true = tasks.noise_at(new[:, 0]) ** 2
            parts.append([np.median(part[:, 0, 0] / true) for part in (recall.epistemic, recall.aleatoric)])
        for third, shares in zip(("quiet", "noisy"), 100 * np.transpose(held), strict=True):
            case = f"{third} third, {count:,} samples (seeds: {shares.min():.1f} to {shares.max():.1f})"
            yield Row("95% interval holds", "library", case, shares.mean(), "%", target="93 to 97")
        for part, size in zip(("Epistemic", "Aleatoric"), np.mean(parts, axis=0), strict=True):
            yield Row(f"{part} variance", "library", f"{count:,} samples", size, "of the true noise")


def two_link_arm() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    memory = Memory().learn(tasks.two_link_arm(rng, 1000))
    joints = rng.uniform([-1.5, 0.6], [1.5, 2.3], (1000, 2))
    joints[::2, 1] *= -1
    targets = tasks.two_link_tip(joints)
    found = memory.recall(np.hstack([targets, joints + 0.2 * rng.normal(size=joints.shape)]), [0, 1]).point[:, 2:]
    misses = np.linalg.norm(tasks.two_link_tip(found) - targets, axis=1)
    yield Row("Two-link arm: miss", "library", "mean; links of 1 m", 1000 * misses.mean(), "mm")
    same = 100 * np.mean(found[:, 1] * joints[:, 1] > 0)
    yield Row("Two-link arm: start's branch", "library", "start within σ = 0.2 rad", same, "%")


def classes() -> Iterator[Row]:
    losses = []
    for seed in SEEDS[:5]:
        rng = np.random.default_rng(seed)
        truth = tasks.Mixture.scattered(rng, tasks.UNEVEN, gap=1.5)
        memory, (points, labels) = LabelledMemory(seed).learn(*truth.sample(rng, 1000)), truth.sample(rng, 5000)
        exact = truth.log_densities(points)
        logs = np.log(memory.probabilities(points)), exact - np.logaddexp.reduce(exact, axis=1, keepdims=True)
        losses.append([-log[np.arange(len(labels)), labels].mean() for log in logs])
    ours, theirs = np.mean(losses, axis=0)
    yield Row("Classes: log loss", "library", "five overlapping classes", ours, "", "the true probabilities", theirs)


def shift() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for case, offset, trials in (("no shift", 0.0, 200), ("y moved by 0.15", 0.15, 40)):
        alarms = 0
        for _ in range(trials // 10):
            memory = Memory().learn(tasks.noisy_curve(rng, 500))
            alarms += sum(memory.shift(np.add(tasks.noisy_curve(rng, 100), [0, offset])).shifted for _ in range(10))
        yield Row("Shift: alarms", "library", f"{case}; batches of 100", 100 * alarms / trials, "%")
