import numpy as np
import pytest
from scipy.spatial import KDTree
from support import motion_tasks as tasks
from support.goal_tasks import scribble, unsteady
from support.motion_tasks import Task
from support.real_data import DATA

from epigrad_ros import MotionMemory
from epigrad_ros.motion import Demonstration
from epigrad_ros.motion.demonstrations import resample

TASKS = {
    "single": Task(tasks.single, (10,)),
    "seven joints": Task(tasks.seven_joints, (10, 6, 4)),
    "crossing": Task(tasks.crossing, (12, 8)),
    "slalom": Task(tasks.slalom, (8, 6, 5, 4), size=0.01),
    "fork": Task(tasks.fork, (3, 9)),
}


def apart(states, path):
    return KDTree(resample(path, 3000)).query(states)[0].max()


@pytest.mark.parametrize("jitter", [0, 5e-4])
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_pauses_waits_and_threefold_speeds_change_neither_the_branches_nor_the_path(task, jitter):
    rng, shown = np.random.default_rng(2), task.demonstrations()
    steady, paused = MotionMemory().learn(shown), MotionMemory().learn(unsteady(run, rng, 50, jitter) for run in shown)
    assert [each.demonstrations for each in paused.branches] == [each.demonstrations for each in steady.branches]
    spread = max(np.linalg.norm(offset, axis=1).max() for offset in task.nearest(shown)[1])
    rollouts = paused.rollouts(100)
    for index, (ours, theirs) in enumerate(zip(paused.branches, steady.branches, strict=True)):
        assert apart(ours.path, theirs.path) < 0.4 * spread
        assert apart(rollouts.states[rollouts.branches == index], theirs.path) < 1.5 * spread


def test_rollouts_keep_the_usual_pace_without_the_pauses():
    rng, shown = np.random.default_rng(0), Task(tasks.single, (12,), size=0.005, steps=100).demonstrations()
    rollouts = MotionMemory().learn(unsteady(run, rng) for run in shown).rollouts(50, steps=100)
    assert np.all((rollouts.times[:, -1] > 2) & (rollouts.times[:, -1] < 6))
    for order, most in ((1, 1.3), (2, 1.5)):
        assert np.abs(np.diff(rollouts.states, order, axis=1)).max() < most * np.abs(np.diff(shown, order, 1)).max()
    speeds, usual = (np.linalg.norm(np.diff(runs, axis=1), axis=2).mean(axis=0) for runs in (rollouts.states, shown))
    assert np.abs(speeds - usual).max() < 0.2 * usual.max()


@pytest.mark.parametrize("seed", range(3))
def test_rollouts_keep_to_loops_that_were_shown_at_a_wavering_pace_with_gentle_halts(seed):
    def loops(shares):
        return np.column_stack([0.3 * shares + 0.06 * np.cos(6 * np.pi * shares), 0.06 * np.sin(6 * np.pi * shares)])

    rng, shown = np.random.default_rng(seed), []
    for steps in rng.integers(150, 450, 10):
        phases = np.linspace(0, 1, steps)
        speeds = np.exp(np.cos(np.pi * np.outer(phases, range(8))) @ rng.normal(0, 0.2, 8)) * np.sin(np.pi * phases)
        speeds *= 1 - np.exp(-(((phases - rng.uniform(0.2, 0.8)) / rng.uniform(0.02, 0.1)) ** 4))
        shown.append(loops(speeds.cumsum() / speeds.sum()) + rng.normal(0, 0.002, 2))
    motion, path = MotionMemory().learn(shown), loops(np.linspace(0, 1, 500))
    assert len(motion.branches) == 1
    assert apart(motion.sample(100), path) < 2 * apart(np.vstack(shown), path)


@pytest.mark.parametrize("seed", range(13))
def test_a_handwritten_shape_is_one_branch_and_every_rollout_ends_where_all_runs_did(seed):
    motion = MotionMemory().learn(scribble(seed))
    assert len(motion.branches) == 1
    assert np.abs(motion.sample(50)[:, -1]).max() < 1e-9
    assert np.abs(motion.sample(50, scribble(seed, 8)[-1, :60], 0.3)[:, -1]).max() < 1e-9


def test_the_follower_waits_with_a_run_that_pauses_and_keeps_its_branch():
    task, rng = Task(tasks.crossing, (12, 8)), np.random.default_rng(4)
    motion = MotionMemory().learn(unsteady(run, rng) for run in task.demonstrations())
    follower, rows = motion.follow(), np.arange(120).repeat(np.where(np.isin(np.arange(120), [0, 35, 60]), 150, 1))
    run, phases = task.run(1, rng, 120), []
    for step, row in enumerate(rows):
        ahead = follower.update(run[row], step / 50)
        phases.append(follower.phase)
        assert ahead.familiar
        assert row < 30 or row > 100 or sum(mode.branch * mode.probability for mode in ahead.modes) > 0.95
    assert np.abs(phases - rows / 119)[np.isin(rows, [35, 60])].max() < 0.05
    assert np.ptp(np.array(phases)[rows == 0][50:]) < 0.01


def test_an_example_with_pauses_unlearns_its_branch():
    task, rng = Task(tasks.crossing, (12, 8)), np.random.default_rng(5)
    motion = MotionMemory().learn(task.demonstrations())
    motion.unlearn(unsteady(task.run(0, rng), rng))
    assert [branch.probability for branch in motion.branches] == [0, 1]


def test_a_halt_that_every_run_makes_is_kept():
    rng, shown = np.random.default_rng(6), []
    for _ in range(8):
        phases = np.linspace(0, 1, rng.integers(100, 250))
        shares = (tasks.ramp(phases, 0, 0.35) + tasks.ramp(phases, 0.65, 1)) / 2
        run = np.column_stack([shares, np.sin(np.pi * shares)]) + rng.normal(0, 0.003, 2)
        run = np.vstack([run[[0] * rng.integers(100)], run])
        shown.append(Demonstration(run, np.arange(len(run)) / 50))
    rollouts = MotionMemory().learn(shown).sample(20)
    assert np.mean(np.abs(rollouts[..., 0] - 0.5) < 0.02, axis=1).min() > 0.25


@pytest.mark.skipif(not (DATA / "panda_demonstrations").exists(), reason="the Panda demonstrations are not here")
@pytest.mark.parametrize("name", ["openbox", "pouring"])
def test_waits_added_to_real_runs_make_no_branch(name):
    rng, runs = np.random.default_rng(0), np.load(DATA / f"panda_demonstrations/{name}.npy")[:, ::4, :3] / 100
    plain, waiting = MotionMemory().learn(runs), MotionMemory().learn(unsteady(run, rng) for run in runs)
    assert len(plain.branches) == len(waiting.branches) == 1
    assert apart(waiting.branches[0].path, plain.branches[0].path) < 0.005
