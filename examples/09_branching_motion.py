"""Figure 6: a motion that takes an upper or a lower path, and rollouts that do so as often as it was shown."""

import drawing
import numpy as np

from epigrad_ros import Memory, MotionMemory

STEPS, SHOWN, TRIALS = 50, 100, 250
rng = np.random.default_rng(0)
phases = np.linspace(0, 1, STEPS)
rise = 0.25 - 0.25 * np.cos(np.pi * np.clip((phases - 0.3) / 0.3, 0, 1))


def demonstrations(probability):
    sides = np.where(np.arange(SHOWN) < probability * SHOWN, 1, -1)
    drift = rng.normal(0, 0.02, (SHOWN, 5)) @ np.cos(np.pi * np.outer(range(5), phases))
    return (np.outer(sides, rise) + drift)[..., None]


def papers_way(runs):
    """One `Memory` of (time, state, next state). Each step descends, and draws from the Gaussian at the minimum."""
    times = np.broadcast_to(phases[1:, None], runs[:, 1:].shape)
    memory = Memory(seed=0).learn(np.dstack([times, runs[:, :-1], runs[:, 1:]]).reshape(-1, 3))
    states = [rng.choice(runs[:, 0, 0], TRIALS)]
    for time in phases[1:]:
        recall = memory.recall(np.column_stack([np.full(TRIALS, time), states[-1], states[-1]]), clamp=[0, 1])
        states.append(rng.normal(recall.point[:, 2], np.sqrt(recall.covariance.ravel())))
    return np.transpose(states)[..., None]


def draw(axes, runs, title):
    for run in runs[..., 0]:
        axes.plot(run, color="tab:orange" if run[-1] > 0 else "tab:blue", linewidth=0.5, alpha=0.5)
    axes.set(title=title, xlabel="step", ylim=(-0.7, 0.7))


figure, (shown, single, produced, shares) = drawing.panels(1, 4, size=(3.3, 3.0))
targets, found = (0.1, 0.25, 0.5, 0.75), []
for target in targets:
    runs = demonstrations(target)
    papers, ours = papers_way(runs), MotionMemory(seed=0).learn(runs).sample(TRIALS)
    found.append([np.mean(rollouts[:, -1] > 0) for rollouts in (papers, ours)])
    print(f"Shown {target}: one Memory goes up in {found[-1][0]:.3f}, MotionMemory in {found[-1][1]:.3f}")
    if target == 0.25:
        draw(shown, runs, f"{SHOWN} demonstrations, a quarter up")
        draw(single, papers, "The paper's way: one Memory")
        draw(produced, ours, "MotionMemory")
shown.set(ylabel="state")
shares.plot([0, 1], [0, 1], ":", color="gray")
shares.set_prop_cycle(marker=["x", "o"], color=["crimson", "black"])
shares.plot(targets, found, linestyle="", label=["one Memory", "MotionMemory"])
shares.set(title=f"Share of {TRIALS} that go up", xlabel="share shown")
shares.legend()
drawing.save(figure, "branching_motion.png")
