import numpy as np
import pytest

from epigrad_ros import EpigradError
from epigrad_ros.memory import LabelledMemory
from examples import tasks


def test_probabilities_are_close_to_the_true_ones():
    rng = np.random.default_rng(0)
    truth = tasks.Mixture.scattered(rng, (1, 2, 5), gap=1)
    memory, points = LabelledMemory().learn(*truth.sample(rng, 2000)), truth.sample(rng, 1000)[0]
    exact = np.exp(truth.log_densities(points))
    assert np.abs(memory.probabilities(points) - exact / exact.sum(axis=1, keepdims=True)).mean() < 0.03


def test_where_classes_look_alike_the_probabilities_are_their_shares_however_many_rows_there_are():
    rng = np.random.default_rng(0)
    memory = LabelledMemory().learn(rng.normal(size=(20_000, 2)), np.arange(20_000) % 10 == 0)
    np.testing.assert_allclose(memory.probabilities([0, 0]), [0.9, 0.1], atol=0.03)


def test_classes_can_be_added_later_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    memory = LabelledMemory().learn(tasks.ring(rng, 200, 0.05), ["ring"] * 200)
    assert memory.classify([0, 0]) == "ring"
    memory.learn(0.1 * rng.normal(size=(20, 2)), ["middle"] * 20).save(tmp_path / "classes.npz")
    loaded = LabelledMemory.load(tmp_path / "classes.npz")
    assert loaded.classify([[0, 0], [1, 0]]).tolist() == ["middle", "ring"]
    np.testing.assert_array_equal(loaded.probabilities([0.5, 0]), memory.probabilities([0.5, 0]))
    assert loaded.probabilities([1e50, 0]).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("labels", "message"), [([0], r"expected \(2,\)"), ([0, np.nan], "entry 1 is nan"), (["a", "b"], "entry 0 is 'a'")]
)
def test_bad_labels_are_named_and_nothing_is_learned(labels, message):
    memory = LabelledMemory().learn(np.eye(2), [3.0, 4.0])
    with pytest.raises(EpigradError, match=message):
        memory.learn(np.eye(2), labels)
    assert memory.classes.tolist() == [3, 4]
