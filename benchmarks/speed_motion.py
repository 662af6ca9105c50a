"""The time of a next-state query beside `gmr`, and of learning and rolling out beside a ProMP."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from support.motion_tasks import Task, seven_joints

from benchmarks import motion_peers as peers
from benchmarks.harness import Row, time_calls
from epigrad_ros.motion import MotionMemory, compile_kernels

TASK = Task(seven_joints, (50, 32, 18))
CASE = "seven joints, three branches"


def rows() -> Iterator[Row]:
    compile_kernels()
    yield from _queries()
    yield from _whole("100 runs of 60 steps", TASK)
    yield from _whole("1,000 runs of 60 steps", Task(seven_joints, (500, 320, 180)))
    yield from _whole("100 runs of 600 steps", Task(seven_joints, (50, 32, 18), steps=600))


def _queries() -> Iterator[Row]:
    """Along new runs. gmr has one component for each branch, its fastest, and six for each, as in its rollouts."""
    shown, phases = TASK.demonstrations(), np.linspace(0, 1, TASK.steps)[:-1]
    motion, runs = MotionMemory().learn(shown), TASK.demonstrations(seed=1)[:20]
    states = [(phase, state) for run in runs for phase, state in zip(phases, run, strict=False)]
    histories = [(phase, run[: step + 1]) for run in runs for step, phase in enumerate(phases)]
    ours = {
        "next state": time_calls(motion.next_state, states)[0],
        "next state from a history": time_calls(motion.next_state, histories)[0],
        "next state with the phase estimated": time_calls(motion.follow().update, [row[1:] for row in states])[0],
    }
    for components in (3, 18):
        gmm = peers.next_state_mixture(np.array(shown), components)
        theirs = 1e6 * time_calls(peers.gmr_next_state, [(gmm, *row) for row in states])[0].mean()
        for name, seconds in ours.items():
            peer = f"gmr, {components} components"
            yield Row(f"Motion: {name}", "library", CASE, 1e6 * seconds.mean(), "µs", peer, theirs, "2x")


def _whole(case: str, task: Task) -> Iterator[Row]:
    runs, motion = np.array(task.demonstrations()), MotionMemory()
    ours, (theirs, (promp,)) = time_calls(motion.learn, [(runs,)])[0], time_calls(peers.promp_of, [(runs, 20)])
    yield Row("Motion: learn", "library", case, ours[0], "s", "ProMP, least squares", theirs[0])
    phases, stream = np.linspace(0, 1, task.steps), np.random.RandomState(0)
    for count, repeats in ((1, 20), (2000, 1)):
        ours = time_calls(motion.sample, [(count,)] * repeats)[0].mean()
        theirs = time_calls(promp.sample_trajectories, [(phases, count, stream)] * repeats)[0].mean()
        yield Row(f"Motion: {count:,} rollouts", "library", case, 1e3 * ours, "ms", "ProMP", 1e3 * theirs)
    waypoints = {"start": runs[0, 0] + 0.01, "via": [runs[0, task.steps // 2]], "goal": runs[0, -1] + 0.01}
    first, *later = 1e3 * time_calls(lambda: motion.sample(**waypoints), [()] * 20)[0]
    theirs = (
        1e3 * time_calls(lambda: _conditioned(promp, waypoints).sample_trajectories(phases, 1, stream), [()] * 5)[0]
    )
    yield Row(
        "Motion: a rollout through three waypoints", "library", case, np.mean(later), "ms", "ProMP", theirs.mean()
    )
    yield Row("Motion: the first such rollout", "library", case, first, "ms")


def _conditioned(promp: Any, waypoints: dict[str, Any]) -> Any:
    for phase, state in (0.0, waypoints["start"]), (0.5, waypoints["via"][0]), (1.0, waypoints["goal"]):
        promp = promp.condition_position(state, t=phase)
    return promp
