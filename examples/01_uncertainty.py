"""Figures 1 and 2c: `U` of an odd shape, three descents, and the repellers that drive them."""

import drawing
import numpy as np
import tasks

from epigrad_ros import Memory

rng = np.random.default_rng(0)
samples = np.vstack([tasks.ring(rng, 300, 0.07, quadrants=(1, 2, 3)), rng.normal([1.3, -1.1], [0.25, 0.1], (100, 2))])
memory = Memory(seed=0).learn(samples)

figure, (plane, spectrum) = drawing.panels(1, 2, size=(4.6, 3.8))
drawing.landscape(plane, memory, samples, "Descents: red until familiar")
for start in ([-1.7, 1.5], [0.1, 0.2], [2.4, -0.2]):
    path = np.array([memory.recall(start, steps=steps).point for steps in range(25)])
    plane.plot(*path.T, ".-", color="red")
    plane.plot(*path[memory.familiar(path)].T, ".-", color="violet")
    end = memory.recall(start)
    drawing.ellipse(plane, end.point, end.covariance, color="orange")
    print(
        f"from {start} to {end.point.round(2)}: U falls from {memory.uncertainty(start):.3g} to {end.uncertainty:.3g}"
    )

terms = memory.spectrum(path[:10]).terms
image = spectrum.imshow(np.log10(terms[:, -60:].T + 1e-12), aspect="auto", origin="lower", vmin=-5, cmap="magma")
spectrum.set(
    title="Terms of U on the last descent", xlabel="step", ylabel="repellers  →  directions of the samples", yticks=[]
)
figure.colorbar(image, label="log₁₀")
drawing.save(figure, "uncertainty.png")
