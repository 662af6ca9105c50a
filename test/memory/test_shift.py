import numpy as np
import pytest

from epigrad_ros import Memory
from examples import tasks


@pytest.fixture(scope="module")
def memory():
    return Memory().learn(tasks.ring(np.random.default_rng(0), 400, 0.05))


def test_batches_from_the_same_source_are_seldom_called_shifted(memory):
    rng = np.random.default_rng(1)
    results = [memory.shift(tasks.ring(rng, count, 0.05)) for count in (1, 10, 100, 300) * 10]
    assert sum(result.shifted for result in results) <= 2
    assert np.median([result.p_value for result in results]) > 0.2


def test_a_move_more_noise_and_new_proportions_are_each_a_shift(memory):
    rng = np.random.default_rng(1)
    assert memory.shift(tasks.ring(rng, 100, 0.05) + 0.05).shifted
    assert memory.shift(tasks.ring(rng, 100, 0.1)).shifted
    lopsided = memory.shift(tasks.ring(rng, 100, 0.05, quadrants=(1, 2, 3)))
    assert lopsided.shifted
    assert lopsided.unfamiliar < 0.05
