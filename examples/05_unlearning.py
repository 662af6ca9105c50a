"""Figure 7: two quadrants of a ring are unlearned, from samples as noisy as the ring and twice as noisy."""

import drawing
import numpy as np
import tasks

from epigrad_ros import Memory

rng = np.random.default_rng(0)
samples, starts = tasks.ring(rng, 400, 0.05), rng.uniform(-1.5, 1.5, (200, 2))

figure, rows = drawing.panels(2, 3, size=(3.0, 2.8))
for planes, noise in zip(rows, (0.05, 0.1), strict=True):
    unwanted = tasks.ring(rng, 200, noise, quadrants=(2, 4))
    drawing.landscape(planes[0], Memory(seed=0).learn(samples), samples, f"To unlearn: noise {noise}")
    planes[0].plot(*unwanted.T, ".", color="red", markersize=2.5)
    for plane, title, rate in ((planes[1], "Equation 30", 0.9), (planes[2], "Default", None)):
        memory = Memory(seed=0).learn(samples).unlearn(unwanted, rate)
        ends = memory.recall(starts, steps=200).point
        drawing.landscape(plane, memory, samples, f"{title}: {np.mean(ends.prod(axis=1) > 0):.0%} on the rest")
        plane.plot(*ends.T, "x", color="orange", markeredgewidth=2)
drawing.save(figure, "unlearning.png")
