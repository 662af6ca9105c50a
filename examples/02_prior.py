"""Figure 3: the prior `α` lifts the spectrum, and so smooths `U`."""

import drawing
import numpy as np
import tasks

from epigrad_ros import Memory

rng = np.random.default_rng(0)
samples = np.vstack([tasks.ring(rng, 150, 0.04, quadrants=(1, 2, 3)), rng.normal([1.3, -1.1], [0.25, 0.1], (50, 2))])

figure, (spectrum, *planes) = drawing.panels(1, 4, size=(2.9, 2.8))
for plane, prior in zip(planes, (1e1, 1e-2, 1e-6), strict=True):
    memory = Memory(seed=0, features=40, scale=2.0, prior=prior).learn(samples)
    drawing.landscape(plane, memory, samples, f"α = {prior:g}")
    spectrum.semilogy(memory.spectrum(samples[0]).eigenvalues[::-1], label=f"α = {prior:g}")
spectrum.set(title="Eigenvalues of the precision")
spectrum.legend()
drawing.save(figure, "prior.png")
