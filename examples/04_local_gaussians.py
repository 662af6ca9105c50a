"""Figure 5: local Gaussians along a curve and two rings, and five clusters with even and uneven weights."""

import drawing
import numpy as np
import tasks

from epigrad_ros import Memory

rng = np.random.default_rng(1)
figure, planes = drawing.panels(1, 4, size=(2.9, 2.8))

rings = np.vstack([tasks.ring(rng, 500, 0.14) + np.array([-1.3, 1]), tasks.ring(rng, 500, 0.05) + np.array([1.3, -1])])
for plane, title, samples in (
    (planes[0], "Growing noise", tasks.noisy_curve(rng, 1000)),
    (planes[1], "Two rings", rings),
):
    memory = Memory(seed=0).learn(samples)
    drawing.landscape(plane, memory, samples, title, margin=0.1)
    for minimum in memory.answers(samples[0]):
        drawing.ellipse(plane, minimum.point, minimum.covariance, color="red")

for plane, weights in zip(planes[2:], (tasks.EVEN, tasks.UNEVEN), strict=True):
    truth = tasks.Mixture.scattered(rng, weights)
    samples = truth.sample(rng, 1000)[0]
    memory = Memory(seed=0).learn(samples)
    found = memory.clusters()
    drawing.landscape(plane, memory, samples, "Clusters of " + ":".join(map(str, weights)), margin=0.1)
    for mean, covariance, weight in zip(found.means, found.covariances, found.weights, strict=True):
        drawing.ellipse(plane, mean, covariance, color="red")
        plane.text(*mean, f"{weight:.2f}", ha="center", va="center", weight="bold")
    print(f"weights {truth.weights.round(2)}: found {found.weights[::-1].round(2)}")
drawing.save(figure, "local_gaussians.png")
