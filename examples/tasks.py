"""The samples of the paper's experiments, and of two more. The examples, tests and benchmarks share them.

The paper gives the regression tasks in figures and the others in pictures, which these follow by eye.
"""

from dataclasses import dataclass

import numpy as np

TABLE_1 = {  # features, and α / β
    "sine": (80, 1e-2 / 1e1),
    "two peaks": (120, 1e-3 / 1e4),
    "step": (200, 1e-4 / 2e1),
}
EVEN, UNEVEN = (1, 1, 1, 1, 1), (1, 1, 2, 3, 4)


def regression(name, rng):
    """Rows of `x, y` for one of the tasks of Table 1, with zero mean and unit variance."""
    if name == "sine":
        x = np.repeat([-np.pi / 2, np.pi / 2], 10) + np.sqrt(0.5) * rng.normal(size=20)
        y = np.sin(x)
    elif name == "two peaks":
        side, offset = np.repeat([-1, 1], 20), 0.4 * rng.normal(size=40)
        x, y = np.pi * side + offset, side * np.exp(-(offset**2) / (2 * 0.4))
    else:
        x = rng.uniform(-1, 1, 40)
        y = np.sign(x)
    samples = np.column_stack([x, y])
    return (samples - samples.mean(axis=0)) / samples.std(axis=0)


def sweep(memory, inputs):
    """Recall `y` at each `x` in turn, starting from the answer before (section 4.1)."""
    outputs = [0.0]
    for x in inputs:
        outputs.append(memory.recall([x, outputs[-1]], clamp=[0]).point[1])
    return np.array(outputs[1:])


def bayesian_regression(memory, samples, inputs):
    """Equation 3, with the memory's own projection and prior. The features see `x` and a `y` of zero."""
    design, queries = (memory.features(np.column_stack([x, np.zeros_like(x)])) for x in (samples[:, 0], inputs))
    precision = design.T @ design + memory.prior * np.eye(design.shape[1])
    return queries @ np.linalg.solve(precision, design.T @ samples[:, 1])


def ring(rng, count, noise, quadrants=(1, 2, 3, 4)):
    angles = (rng.choice(quadrants, count) - rng.random(count)) * np.pi / 2
    return np.column_stack([np.cos(angles), np.sin(angles)]) + noise * rng.normal(size=(count, 2))


def noise_at(x):
    return 0.05 + 0.06 * (x + 3)


def noisy_curve(rng, count):
    """Rows of `x, y` on a sine, for `x` from −3 to 3. The noise grows eightfold along it."""
    x = rng.uniform(-3, 3, count)
    return np.column_stack([x, np.sin(x) + noise_at(x) * rng.normal(size=count)])


def two_link_tip(joints):
    angles = np.cumsum(joints, axis=-1)
    return np.stack([np.cos(angles).sum(axis=-1), np.sin(angles).sum(axis=-1)], axis=-1)


def two_link_arm(rng, count):
    """Rows of `x, y, shoulder, elbow` for an arm with two links of length 1."""
    joints = rng.uniform([-2.0, -2.6], [2.0, 2.6], (count, 2))
    return np.hstack([two_link_tip(joints), joints])


@dataclass(frozen=True)
class Mixture:
    means: np.ndarray
    covariances: np.ndarray
    weights: np.ndarray

    @classmethod
    def scattered(cls, rng, weights, columns=2, gap=5.0):
        """Tilted clusters at random places at least `gap` apart, with standard deviations from 0.4 to 1."""
        means = []
        while len(means) < len(weights):
            mean = rng.uniform(0, 1.5 * gap * len(weights) ** (1 / columns), columns)
            if all(np.linalg.norm(mean - other) >= gap for other in means):
                means.append(mean)
        axes = np.linalg.qr(rng.normal(size=(len(weights), columns, columns)))[0]
        axes *= rng.uniform(0.4, 1, (len(weights), 1, columns))
        return cls(np.array(means), axes @ axes.swapaxes(1, 2), np.divide(weights, sum(weights)))

    def sample(self, rng, count):
        """Samples, and the cluster of each."""
        labels = rng.choice(len(self.weights), count, p=self.weights)
        noise = np.linalg.cholesky(self.covariances)[labels] @ rng.normal(size=(count, self.means.shape[1], 1))
        return self.means[labels] + noise[..., 0], labels

    def log_densities(self, points):
        """The log of each cluster's weight times its density, `(N, clusters)`."""
        offsets = points[:, None] - self.means
        squares = np.einsum("nci,cij,ncj->nc", offsets, np.linalg.inv(self.covariances), offsets)
        return np.log(self.weights) - (squares + np.linalg.slogdet(2 * np.pi * self.covariances)[1]) / 2

    def divergence(self, other, rng):
        """The KL divergence of `other` from this mixture, by sampling."""
        points = self.sample(rng, 20_000)[0]
        ours, theirs = (np.logaddexp.reduce(m.log_densities(points), axis=1) for m in (self, other))
        return float(np.mean(ours - theirs))
