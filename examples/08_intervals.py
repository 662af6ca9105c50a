"""95% intervals on a curve whose noise grows, and their two parts with ten times the samples."""

import drawing
import numpy as np
import tasks

from epigrad_ros import Memory

x = np.linspace(-3.4, 3.4, 200)
figure, (curve, parts) = drawing.panels(1, 2, size=(4.6, 3.3))
for count, style in ((4000, "-"), (400, "--")):
    samples = tasks.noisy_curve(np.random.default_rng(0), count)
    recall = Memory(seed=0).learn(samples).recall(np.column_stack([x, np.zeros_like(x)]), clamp=[0])
    parts.semilogy(x, np.sqrt(recall.aleatoric.ravel()), style, color="tab:orange", label=f"aleatoric, {count:,}")
    parts.semilogy(x, np.sqrt(recall.epistemic.ravel()), style, color="tab:blue", label=f"epistemic, {count:,}")
parts.semilogy(x[np.abs(x) < 3], tasks.noise_at(x[np.abs(x) < 3]), ":", color="black", label="true noise")
parts.set(title="Standard deviations")
figure.legend(loc="outside right center")

curve.fill_between(x, *(end.ravel() for end in recall.interval), color="lightsteelblue")
curve.plot(*samples.T, ".", color="green", markersize=2.5)
curve.plot(*recall.point.T, color="navy")
curve.set(title="95% interval from 400 samples", ylim=(-2, 2.5))
drawing.save(figure, "intervals.png")
