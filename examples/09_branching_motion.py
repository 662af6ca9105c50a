"""Figure 6: a motion that takes an upper or a lower path, and rollouts that do so as often as it was shown."""

import drawing
import numpy as np

from epigrad_ros import MotionMemory

STEPS, SHOWN, TRIALS = 50, 100, 250
rng = np.random.default_rng(0)
phases = np.linspace(0, 1, STEPS)
rise = 0.25 - 0.25 * np.cos(np.pi * np.clip((phases - 0.3) / 0.3, 0, 1))


def demonstrations(probability):
    sides = np.where(np.arange(SHOWN) < probability * SHOWN, 1, -1)
    drift = rng.normal(0, 0.02, (SHOWN, 5)) @ np.cos(np.pi * np.outer(range(5), phases))
    return (np.outer(sides, rise) + drift)[..., None]


def draw(axes, runs, title):
    for run in runs[..., 0]:
        axes.plot(run, color="tab:orange" if run[-1] > 0 else "tab:blue", linewidth=0.5, alpha=0.5)
    axes.set(title=title, xlabel="step", ylim=(-0.7, 0.7))


figure, (shown, produced, shares) = drawing.panels(1, 3, size=(3.6, 3.0))
targets, found = (0.1, 0.25, 0.5, 0.75), []
for target in targets:
    runs = demonstrations(target)
    rollouts = MotionMemory(seed=0).learn(runs).sample(TRIALS)
    found.append(np.mean(rollouts[:, -1] > 0))
    if target == 0.25:
        draw(shown, runs, f"{SHOWN} demonstrations, a quarter up")
        draw(produced, rollouts, f"{TRIALS} rollouts")
shown.set(ylabel="state")
shares.bar_label(shares.bar(list(map(str, targets)), found, color="tab:orange"), fmt="%.3f")
shares.set(title="Share of rollouts that go up", xlabel="share shown", ylim=(0, 0.85))
drawing.save(figure, "branching_motion.png")
