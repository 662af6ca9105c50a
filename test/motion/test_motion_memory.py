import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import motion_tasks as tasks
from support.motion_tasks import Task

from epigrad_ros import EpigradError, MotionMemory, archive
from epigrad_ros.motion import Demonstration, Unlearned, compile_kernels
from epigrad_ros.motion.corridors import _fit
from epigrad_ros.motion.curves import moved_on
from epigrad_ros.motion.envelope import confine
from epigrad_ros.motion.following import _filter
from epigrad_ros.motion.local import _next_gaussian
from epigrad_ros.motion.retiming import at_phases
from epigrad_ros.motion.warping import _warp

TASK = Task(tasks.seven_joints, (10, 6, 4), steps=30)


@pytest.fixture(scope="module")
def pickled():
    shown = [Demonstration(run, np.linspace(0, 2, 30), list("abcdefg")) for run in TASK.demonstrations()]
    return pickle.dumps(MotionMemory().learn(shown))


@pytest.fixture
def motion(pickled):
    return pickle.loads(pickled)


def example(branch, steps=45):
    return TASK.run(branch, np.random.default_rng(8), steps)


def shares(motion):
    return np.bincount(TASK.nearest(motion.sample(500))[0], minlength=3) / 500


def test_the_other_branches_share_the_probability_of_an_unlearned_one(motion):
    assert motion.unlearn(example(0), "over the top") == "over the top"
    assert motion.unlearned == (Unlearned("over the top", (0,)),)
    assert [branch.unlearned for branch in motion.branches] == [True, False, False]
    assert shares(motion) == pytest.approx([0, 0.6, 0.4], abs=0.01)
    motion.lift("over the top")
    assert shares(motion) == pytest.approx([0.5, 0.3, 0.2], abs=0.01)


def test_a_branch_stays_unlearned_when_it_is_shown_again(motion):
    motion.unlearn(example(2))
    motion.learn(Task(tasks.seven_joints, (0, 4, 20), steps=30).demonstrations(seed=1))
    assert motion.unlearned == (Unlearned("branch 1", (0,)),)
    assert shares(motion) == pytest.approx([0.5, 0.5, 0], abs=0.01)


@pytest.mark.parametrize(("height", "taken"), [(1.1, False), (1.8, True)])
def test_a_later_branch_is_unlearned_too_if_it_runs_within_an_unlearned_one(height, taken):
    upper, lower = tasks.fork(np.linspace(0, 1, 30))
    motion = MotionMemory().learn([upper, lower])
    motion.unlearn(upper)
    motion.learn([height * upper] * 40)
    assert len(motion.branches) == 3
    assert (motion.sample(20)[:, -1] > 0).any() == taken


def test_an_exaggerated_example_counts_for_its_branch(motion):
    paths = tasks.seven_joints(np.linspace(0, 1, 30))
    motion.unlearn(paths[1] + 0.5 * (paths[1] - paths.mean(axis=0)))
    assert motion.unlearned[0].branches == (1,)


@pytest.mark.parametrize("bad", [example(0) + 3, example(0)[::-1], (example(0) + example(1)) / 2])
def test_an_example_of_no_one_branch_unlearns_nothing(motion, bad):
    with pytest.raises(EpigradError, match="like no one branch"):
        motion.unlearn(bad)
    assert motion.unlearned == ()


def test_a_motion_on_an_unlearned_branch_is_unfamiliar_and_not_continued(motion):
    motion.unlearn(example(0))
    result = motion.next_state(18 / 29, example(0, 30)[:19])
    assert not result.familiar
    assert 0 not in [mode.branch for mode in result.modes]
    with pytest.raises(EpigradError, match="was unlearned"):
        motion.sample(1, example(0, 30)[:19])


def test_with_every_branch_unlearned_there_is_no_motion(motion):
    for branch in range(3):
        motion.unlearn(example(branch))
    assert not motion.ready
    for call in (motion.sample, lambda: motion.follow().update(example(0)[0])):
        with pytest.raises(EpigradError, match="lift one of: branch 1, branch 2, branch 3"):
            call()


def test_names_of_unlearned_branches_are_unique_and_listed_in_errors(motion):
    motion.unlearn(example(0), "left")
    with pytest.raises(EpigradError, match="already unlearned"):
        motion.unlearn(example(1), "left")
    with pytest.raises(EpigradError, match="this motion has: left"):
        motion.lift("right")


def test_a_saved_motion_gives_the_same_answers(motion, tmp_path):
    motion.unlearn(example(1), "näher")
    motion.save(tmp_path / "motion.npz")
    loaded = MotionMemory.load(tmp_path / "motion.npz")
    assert (loaded.unlearned, loaded.joint_names, loaded.duration) == (motion.unlearned, motion.joint_names, 2)
    assert np.array_equal(loaded.sample(5, seed=3), motion.sample(5, seed=3))


@pytest.mark.parametrize(
    "shown", [[], [Demonstration([[0, 0, 0, 0, 0, 0, 1], [0, 0, 0, 1, 0, 0, 0]] * 2, [0, 1, 2, 9])]]
)
def test_an_empty_motion_and_one_of_sparse_poses_can_be_saved(shown, tmp_path):
    (MotionMemory().learn(shown) if shown else MotionMemory()).save(tmp_path / "motion.npz")
    assert MotionMemory.load(tmp_path / "motion.npz").count == len(shown)


@pytest.mark.parametrize(
    ("section", "name", "value"),
    [
        ("shown", "lengths", [600]),
        ("shown", "lengths", [1, 59] + [30] * 18),
        ("shown", "rows", np.zeros((600, 0))),
        ("shown", "rows", np.full((600, 7), 1e200)),
        ("shown", "durations", [-1.0] * 20),
        ("shown", "joint_names", ["a"] * 7),
        ("shown", "poses", True),
        ("unlearned", "members", np.ones((1, 20), bool)),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(motion, tmp_path, section, name, value):
    content = motion.pack()
    content[section][name] = value
    archive.save(tmp_path / "motion.npz", "motion", content)
    with pytest.raises(EpigradError, match="cannot load"):
        MotionMemory.load(tmp_path / "motion.npz")


def test_queries_and_unlearning_do_not_wait_for_a_fit_and_neither_change_is_lost():
    gate, submitted = threading.Event(), threading.Event()

    class Watched(ThreadPoolExecutor):
        def submit(self, *arguments):
            submitted.set()
            return super().submit(*arguments)

    with Watched(1) as fits, ThreadPoolExecutor(1) as caller:
        motion = MotionMemory(executor=fits).learn(TASK.demonstrations())
        fits.submit(gate.wait, 60)
        submitted.clear()
        learning = caller.submit(motion.learn, [example(1)])
        assert submitted.wait(60)
        motion.unlearn(example(0))
        assert (motion.count, shares(motion)[0], learning.done()) == (20, 0, False)
        gate.set()
        learning.result()
    assert (motion.count, shares(motion)[0]) == (21, 0)


def test_nothing_is_compiled_after_compile_kernels(motion):
    compile_kernels()
    frozen = np.asfortranarray(example(0, 30))
    frozen.flags.writeable = False
    for observed in (frozen[0], frozen[:9]):
        motion.sample(2, observed)
        motion.next_state(0.25, observed)
    motion.follow().update(frozen[3], 1)
    motion.unlearn(frozen)
    paused = MotionMemory().learn([*TASK.demonstrations()[:4], np.vstack([frozen, frozen[[-1] * 30]])])
    paused.sample(2, frozen[:9], 0.2, goal=frozen[-1])
    paused.sample(2, via=frozen[9], steps=17)
    kernels = (_fit, confine, _filter, _next_gaussian, moved_on, at_phases, _warp)
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 7
