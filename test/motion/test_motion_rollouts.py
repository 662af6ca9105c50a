import numpy as np
import pytest
from support import motion_tasks as tasks
from support.motion_tasks import Task
from support.real_data import DATA

from epigrad_ros import EpigradError, MotionMemory
from epigrad_ros.motion import Demonstration

TASKS = {
    "fork at 0.1": Task(tasks.fork, (4, 36)),
    "fork at 0.75, white": Task(tasks.fork, (30, 10), "white", 0.05),
    "seven joints": Task(tasks.seven_joints, (25, 16, 9), steps=40),
    "crossing, one shape of noise": Task(tasks.crossing, (12, 8), "bump"),
    "slalom, uneven timing": Task(tasks.slalom, (12, 8, 6, 6), "timing"),
    "tree, random walk": Task(tasks.tree, (6, 5, 5, 7, 6, 8, 5, 6), "walk", 0.01),
    "long, mixed": Task(tasks.crossing, (10, 10), "mixed", steps=400),
}


@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_rollouts_match_the_shares_spread_and_smoothness_shown(task, uneven):
    shown = task.demonstrations(3, uneven)
    rollouts = MotionMemory().learn(shown).sample(1000)
    score = task.score(shown, rollouts)
    assert rollouts.shape == (1000, sorted(map(len, shown))[len(shown) // 2], shown[0].shape[1])
    assert score.share_error <= 0.03
    assert score.on_path >= 0.99
    assert 0.75 < score.variation < 1.25
    assert max(score.speed, score.acceleration) <= 1.5


def test_rollouts_are_not_replays_or_blends_of_a_few_demonstrations():
    shown = np.array(Task(tasks.single, (4,)).demonstrations())
    rollouts = MotionMemory().learn(shown).sample(50).reshape(50, -1)
    flat = shown.reshape(4, -1)
    left_over = rollouts.T - flat.T @ np.linalg.lstsq(flat.T, rollouts.T, rcond=None)[0]
    assert left_over.std(axis=0).min() > 0.2 * flat.std(axis=0).mean()


def test_single_rollouts_take_each_branch_as_often_as_shown():
    motion = MotionMemory().learn(Task(tasks.fork, (5, 15), steps=8).demonstrations())
    assert np.mean([motion.sample()[0, -1, 0] > 0 for _ in range(1000)]) == pytest.approx(0.25, abs=0.04)


def test_a_seed_fixes_the_rollouts_and_successive_calls_differ():
    shown = Task(tasks.fork, (3, 3), steps=20).demonstrations()
    motion, twin = MotionMemory(4).learn(shown), MotionMemory(4).learn(shown[:2]).learn(shown[2:])
    first = motion.sample(5)
    assert np.array_equal(first, twin.sample(5))
    assert not np.array_equal(first, motion.sample(5))
    assert np.array_equal(motion.sample(5, seed=1), twin.sample(5, seed=1))


@pytest.mark.parametrize("steps", [2, 3, 50, 700])
def test_one_demonstration_alone_is_reproduced(steps):
    run = tasks.single(np.linspace(0, 1, steps))[0]
    motion = MotionMemory().learn([run])
    assert np.allclose(motion.sample(3), run)
    assert motion.next_state(0, run[0]).familiar
    assert np.allclose(motion.sample(1, run[:1] + 0.01)[0, [0, -1]], [run[0] + 0.01, run[-1]])


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_offsets_and_constant_columns_do_not_matter(unit):
    task = Task(tasks.crossing, (9, 6))
    shown = task.demonstrations()
    moved = [unit * np.column_stack([run + 100, np.full(len(run), 0.1), np.zeros(len(run))]) for run in shown]
    rollouts = MotionMemory().learn(moved).sample(300) / unit
    score = task.score(shown, rollouts[..., :2] - 100)
    assert np.allclose(rollouts[..., 2:], [0.1, 0])
    assert score.share_error < 0.01
    assert score.on_path >= 0.99
    assert score.variation > 0.75


def test_an_arm_that_stands_still_is_a_motion_too():
    motion = MotionMemory().learn(np.zeros((3, 10, 2)))
    assert np.allclose(motion.sample(2), 0)
    assert motion.follow().update([0, 0]).familiar


def test_rollouts_open_with_the_beginning_and_go_on_smoothly_on_its_branch():
    task = Task(tasks.crossing, (4, 16), steps=61)
    shown, run = task.demonstrations(), task.run(0, np.random.default_rng(9))
    rollouts = MotionMemory().learn(shown).sample(200, run[:31])  # it ends on the crossing
    assert np.allclose(rollouts[:, :31], run[:31])
    assert not task.nearest(rollouts)[0].any()
    assert task.score(shown, rollouts).acceleration <= 1.5
    assert rollouts[:, -1].std(axis=0).min() > 0.003


def test_a_beginning_before_the_split_leaves_the_shares_as_shown():
    task = Task(tasks.fork, (5, 15))
    motion, run = MotionMemory().learn(task.demonstrations()), task.run(0, np.random.default_rng(9))
    assert np.mean(motion.sample(200, run[:15])[:, -1] > 0) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("phase", [0.001, 0.5, 0.995, 1.0])
def test_a_beginning_at_another_rate_is_placed_by_its_phase(phase):
    task = Task(tasks.crossing, (8, 8))
    motion = MotionMemory().learn(task.demonstrations())
    rollouts = motion.sample(20, tasks.crossing(np.linspace(0, phase, 333))[1], phase)
    assert max(np.abs(offset).max() for offset in task.nearest(rollouts)[1]) < 0.1


def test_a_beginning_far_from_every_demonstration_is_refused():
    motion = MotionMemory().learn(Task(tasks.fork, (3, 3), steps=20).demonstrations())
    with pytest.raises(EpigradError, match="far from"):
        motion.sample(1, [5.0])


def test_rollouts_are_timed_by_their_branch_at_any_number_of_steps():
    task = Task(tasks.fork, (3, 5), steps=20)
    shown = [Demonstration(run, 100 + np.linspace(0, 4 if run[-1] > 0 else 2, 20)) for run in task.demonstrations()]
    rollouts = MotionMemory().learn(shown).rollouts(8, steps=77)
    assert rollouts.states.shape == (8, 77, 1)
    assert np.allclose(rollouts.times, np.outer(np.where(rollouts.states[:, -1, 0] > 0, 4, 2), np.linspace(0, 1, 77)))


@pytest.mark.skipif(not (DATA / "panda_demonstrations").exists(), reason="the Panda demonstrations are not here")
def test_a_real_beginning_predicts_the_rest_better_than_the_mean_of_the_others():
    runs = np.load(DATA / "panda_demonstrations/openbox.npy")[:, ::10, :3] / 100
    ours, means = [], []
    for index, run in enumerate(runs):
        others = np.delete(runs, index, axis=0)
        predicted = MotionMemory().learn(others).sample(100, run[:34]).mean(axis=0)
        ours.append(np.linalg.norm(predicted - run, axis=1)[34:].mean())
        means.append(np.linalg.norm(others.mean(axis=0) - run, axis=1)[34:].mean())
    assert np.mean(ours) < 0.8 * np.mean(means)


@pytest.mark.parametrize("seed", range(25))
def test_odd_demonstrations_give_finite_rollouts_and_next_states_near_them(seed):
    rng = np.random.default_rng(seed)
    count, steps, columns = rng.integers(1, 7), rng.choice([2, 3, 5, 30, 130]), rng.choice([1, 2, 3, 9])
    runs = rng.standard_normal((count, steps, columns)) * 10.0 ** rng.integers(-8, 2, columns)
    runs = (runs, runs.cumsum(axis=1), runs.round(), runs[:, :1] * runs[:1], runs * (rng.random((steps, 1)) < 0.3))[
        seed % 5
    ]
    motion, reach = MotionMemory(seed).learn(runs), 4 * np.abs(runs).max() + 1e-12
    assert np.abs(motion.sample(20)).max() < reach
    assert np.abs(motion.sample(20, runs[0, : steps // 2])).max() < reach
    follower = motion.follow()
    for step in range(min(steps, 12)):
        for result in (follower.update(runs[-1, step]), motion.next_state(step / (steps - 1), runs[0, : step + 1])):
            assert np.abs(result.samples).max() < 3 * reach
            assert sum(mode.probability for mode in result.modes) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(3))
def test_one_glitch_among_short_demonstrations_leaves_every_rollout_finite(seed):
    rng, phase = np.random.default_rng(seed), np.linspace(0, 1, 12)
    runs = rng.normal(0, 0.01, (58, 1, 7)) + np.outer(0.4 * phase, np.eye(7)[1])
    runs[:, :, 0] += np.outer(rng.choice([-1, 1], 58) * rng.normal(0.5, 0.02, 58), np.sin(np.pi * phase) ** 2)
    runs[3, 4, 2] = 3
    motion = MotionMemory().learn(list(runs))
    assert all(np.isfinite(motion.rollouts(seed=draw).states).all() for draw in range(40))
