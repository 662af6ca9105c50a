import numpy as np
import pytest
from support import motion_tasks as tasks
from support.motion_tasks import Task

from epigrad_ros import EpigradError
from epigrad_ros.motion.branches import find_branches


def groups(runs, most=128):
    return sorted(members.tolist() for members in find_branches(np.array(runs), most))


@pytest.mark.parametrize("noise", ["smooth", "white", "timing"])
@pytest.mark.parametrize(
    ("paths", "counts"),
    [
        (tasks.fork, (1, 1)),
        (tasks.fork, (1, 9)),
        (tasks.fork, (2, 500)),
        (tasks.seven_joints, (3, 2, 1)),
        (tasks.crossing, (2, 2)),
        (tasks.slalom, (2, 1, 1, 2)),
        (tasks.tree, (2,) * 8),
        (tasks.one_of_twelve, (20, 10)),
        (tasks.single, (3,)),
        (tasks.single, (200,)),
    ],
)
def test_the_branches_are_found_without_labels(paths, counts, noise):
    task, rng = Task(paths, counts, noise), np.random.default_rng(2)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    expected = sorted(np.flatnonzero(labels == label).tolist() for label in range(len(counts)))
    assert groups([task.run(label, rng) for label in labels]) == expected


def test_an_even_spread_is_one_branch():
    heights = np.random.default_rng(0).uniform(-1, 1, 80)
    assert len(groups(heights[:, None, None] * np.sin(np.linspace(0, np.pi, 30))[:, None])) == 1


def test_a_wide_branch_beside_a_narrow_one_stays_whole():
    rng = np.random.default_rng(0)
    runs = [Task(tasks.fork, (), size=0.005).run(0, rng) for _ in range(30)]
    runs += [Task(tasks.fork, (), size=0.04).run(1, rng) for _ in range(15)]
    assert groups(runs) == [list(range(30)), list(range(30, 45))]


def test_exact_copies_of_two_paths_are_two_branches():
    assert groups(tasks.fork(np.linspace(0, 1, 30))[[0, 1, 1] * 60]) == [
        list(range(0, 180, 3)),
        [index for index in range(180) if index % 3],
    ]


def test_too_many_branches_are_refused_and_not_blended():
    with pytest.raises(EpigradError, match="more than 4 different ways"):
        groups(Task(tasks.tree, (3,) * 8).demonstrations(), most=4)
