import numpy as np
import pytest
from support import motion_tasks as tasks
from support.motion_tasks import Task

from epigrad_ros import EpigradError, MotionMemory
from epigrad_ros.motion import Demonstration
from epigrad_ros.motion.local import LocalMemories, recent_parts

CROSSING = Task(tasks.crossing, (6, 18), steps=61)
RARE = 1  # the index of the crossing's first path among the branches, which come commonest first


def timed(runs):
    return [Demonstration(run, np.linspace(0, 3, len(run))) for run in runs]


def chance(result, branch):
    return sum(mode.probability for mode in result.modes if mode.branch == branch)


@pytest.fixture(scope="module")
def motion():
    return MotionMemory().learn(timed(CROSSING.demonstrations()))


@pytest.fixture(scope="module")
def run():
    return CROSSING.run(0, np.random.default_rng(11), 601)


def test_the_descent_and_its_gaussian_equal_gaussian_conditioning_on_the_samples():
    ensemble = np.random.default_rng(0).standard_normal((300, 12, 3)).cumsum(axis=1) @ np.triu(np.ones((3, 3)))
    ensemble = np.vstack([ensemble, -ensemble])
    known = recent_parts(ensemble.swapaxes(0, 1)[8::-1], 12)
    slopes = np.linalg.lstsq(known, ensemble[:, 9], rcond=None)[0]
    recalled = LocalMemories.of(ensemble).recall(8, known[5])
    assert np.allclose(recalled.mean, known[5] @ slopes, atol=0.03)
    assert np.allclose(recalled.factor @ recalled.factor.T, np.cov((ensemble[:, 9] - known @ slopes).T), atol=0.03)


def test_before_the_split_the_modes_have_the_shares_shown(motion, run):
    result = motion.next_state(0, run[0], count=4000, seed=0)
    assert [(mode.branch, mode.probability) for mode in result.modes] == [(0, 0.75), (RARE, 0.25)]
    assert result.phase == pytest.approx(1 / 60)
    assert np.allclose(result.samples.mean(axis=0), sum(m.probability * m.mean for m in result.modes), atol=1e-4)


def test_samples_follow_their_mode(motion, run):
    result = motion.next_state(0.25, run[150], count=5000, seed=0)
    (mode,) = result.modes
    assert np.allclose(np.cov(result.samples.T), mode.covariance, atol=0.1 * mode.covariance.max())


@pytest.mark.parametrize("noise", ["smooth", "white", "walk"])
@pytest.mark.parametrize("history", [False, True])
def test_the_true_next_state_lies_within_the_mode_as_often_as_it_should(noise, history):
    task = Task(tasks.crossing, (100,), noise, steps=21)
    motion, inside = MotionMemory().learn(task.demonstrations()), []
    for run in task.demonstrations(seed=1):
        for step in (5, 10, 15):
            mode = motion.next_state(step / 20, run[: step + 1] if history else run[step]).modes[0]
            miss = run[step + 1] - mode.mean
            inside.append(miss @ np.linalg.solve(mode.covariance, miss) < 5.99)
    assert np.mean(inside) > 0.88
    assert noise == "smooth" or np.mean(inside) < 0.99


def test_a_branch_that_was_clearly_taken_is_kept_across_a_crossing(motion, run):
    assert chance(motion.next_state(0.5, run[300]), RARE) == pytest.approx(0.25)
    for row in range(100, 601, 25):
        assert chance(motion.next_state(row / 600, run[: row + 1]), RARE) >= 0.95


def test_after_the_first_of_two_splits_the_second_is_still_open():
    task = Task(tasks.slalom, (12, 4, 6, 8), steps=41)
    result = MotionMemory().learn(task.demonstrations()).next_state(0.5, task.run(0, np.random.default_rng(1))[:21])
    assert [mode.probability for mode in result.modes] == pytest.approx([0.75, 0.25], abs=0.02)


@pytest.mark.parametrize("offset", [0.3, 20.0, 1e90])
def test_a_state_far_from_every_demonstration_is_unfamiliar_and_the_answer_finite(motion, run, offset):
    for observed in (run[300] + offset, run[:301] + offset):
        result = motion.next_state(0.5, observed, count=3)
        assert not result.familiar
        assert np.isfinite(result.samples).all()
    assert not motion.follow().update(run[0] - offset).familiar


def test_the_gap_between_branches_is_unfamiliar_and_new_runs_are_not(motion):
    assert not motion.next_state(0.3, [0.3, 0.0]).familiar
    runs = CROSSING.demonstrations(seed=5)
    assert all(motion.next_state(step / 60, run[step]).familiar for run in runs for step in range(0, 61, 5))


def test_at_the_end_the_motion_holds_its_state(motion, run):
    result = motion.next_state(1, run)
    assert result.phase == 1
    assert np.allclose(result.samples, run[-1])


@pytest.mark.parametrize("rate", [20, 200])
@pytest.mark.parametrize(
    ("times", "phases"),
    [([0, 3], [0, 1]), ([0, 2, 3], [0, 0, 1]), ([0, 3, 5, 8], [0, 0.5, 0.5, 1]), ([0, 2], [0.2, 1])],
    ids=["as shown", "late and fast", "slow with a halt on the crossing", "joined midway"],
)
def test_a_follower_finds_the_phase_and_keeps_the_branch(motion, run, times, phases, rate):
    follower = motion.follow()
    for time in np.arange(0, times[-1], 1 / rate):
        phase = np.interp(time, times, phases)
        result = follower.update(run[round(600 * phase)], time)
        assert abs(follower.phase - phase) < 0.12
        assert phase < 0.15 or chance(result, RARE) >= 0.95


def test_a_follower_forgets_the_branch_when_the_motion_begins_again(motion, run):
    follower, other = motion.follow(), CROSSING.run(1, np.random.default_rng(3), 601)
    states = np.vstack([run, np.tile(other[0], (100, 1)), other])[::4]
    results = [follower.update(state, index / 50) for index, state in enumerate(states)]
    assert chance(results[174], RARE) == pytest.approx(0.25)
    assert chance(results[250], RARE) <= 0.05


def test_a_follower_keeps_its_branch_when_more_is_learned_on_the_crossing(run):
    motion = MotionMemory().learn(timed(CROSSING.demonstrations()))
    follower = motion.follow()
    for state in run[:300:10]:
        follower.update(state)
    motion.learn(Task(tasks.crossing, (20, 0)).demonstrations())
    assert chance(follower.update(run[300]), 0) >= 0.95


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda motion: motion.next_state(1.5, [0, 0]), "phase is 1.5"),
        (lambda motion: motion.next_state(np.nan, [0, 0]), "phase is nan"),
        (lambda motion: motion.next_state(0, [0, 0, 0]), r"expected \(rows, 2\)"),
        (lambda motion: motion.next_state(0, [0, np.nan]), "NaN"),
        (lambda motion: motion.next_state(0, np.empty((0, 2))), "empty"),
        (lambda motion: motion.next_state(0, [0, 0], count=-1), "count"),
        (lambda motion: motion.sample(10**9), "count"),
        (lambda motion: motion.sample(1, phase=0.5), "without a beginning"),
        (lambda motion: motion.sample(1, np.zeros((100, 2))), "give the phase"),
        (lambda motion: motion.sample(1, seed=-1), "seed"),
        (lambda motion: motion.follow().update([0, 0], np.inf), "time"),
        (lambda motion: motion.follow().update([[0, 0], [0, 0]]), "state has shape"),
        (lambda motion: MotionMemory().sample(), "no demonstration yet"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(motion, call, cause):
    with pytest.raises(EpigradError, match=cause):
        call(motion)
