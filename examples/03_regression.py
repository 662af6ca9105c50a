"""Figure 4: regression by clamping `x`, beside Bayesian linear regression on the same features."""

import drawing
import numpy as np
import tasks

from epigrad_ros import Memory

inputs = np.linspace(-5, 5, 201)
figure, planes = drawing.panels(1, 3, size=(3.8, 3.0))
for plane, (name, (features, prior)) in zip(planes, tasks.TABLE_1.items(), strict=True):
    samples = tasks.regression(name, np.random.default_rng(0))
    memory = Memory(seed=0, features=features, scale=2.0, prior=prior).learn(samples)
    drawing.landscape(plane, memory, samples, name, limits=([-5, -5], [5, 5]))
    plane.plot(inputs, tasks.bayesian_regression(memory, samples, inputs), color="red", label="Bayesian regression")
    plane.plot(inputs, tasks.sweep(memory, inputs), color="orange", label="recall")
planes[0].legend(loc="lower right")
drawing.save(figure, "regression.png")
