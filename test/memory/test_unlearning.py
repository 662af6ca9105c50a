import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epigrad_ros import Memory
from epigrad_ros.archive import Section, flattened
from examples import tasks


def ring_without_two_quadrants(count, noise, rate=None):
    rng = np.random.default_rng(0)
    return Memory().learn(tasks.ring(rng, count, 0.05)).unlearn(tasks.ring(rng, 200, noise, quadrants=(2, 4)), rate)


def share_on_kept_quadrants(memory):
    ends = memory.recall(np.random.default_rng(1).uniform(-1.5, 1.5, (500, 2)), steps=200).point
    return np.mean((ends.prod(axis=1) > 0) & (np.abs(np.linalg.norm(ends, axis=1) - 1) < 0.15))


@pytest.mark.parametrize(("count", "noise"), [(400, 0.05), (400, 0.1), (20_000, 0.1)])
def test_descents_end_on_the_quadrants_that_were_kept(count, noise):
    memory = ring_without_two_quadrants(count, noise)
    assert share_on_kept_quadrants(memory) >= 0.99
    assert memory.familiar(np.sqrt(0.5) * np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])).tolist() == [1, 1, 0, 0]


def test_what_was_unlearned_stays_so_through_more_learning_until_it_is_learned_again():
    rng, memory = np.random.default_rng(2), ring_without_two_quadrants(400, 0.1)
    assert share_on_kept_quadrants(memory.learn(tasks.ring(rng, 1000, 0.05, quadrants=(1, 3)))) >= 0.99
    assert memory.learn(tasks.ring(rng, 500, 0.05, quadrants=(2,))).familiar([-0.7, 0.7])
    assert memory.familiar(tasks.ring(rng, 500, 0.05, quadrants=(2,))).mean() > 0.9


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.lists(st.sampled_from([1, 100, 1000, 6000]), min_size=1, max_size=3), st.booleans())
def test_an_unlearned_row_does_not_come_back_with_samples_elsewhere(seed, batches, merging):
    rng, row = np.random.default_rng(seed), np.array([0.0, 1.0])
    memory = Memory().learn(tasks.ring(rng, 1000, 0.05)).unlearn(row)
    for count in batches:
        samples = tasks.ring(rng, count, 0.05, quadrants=(3, 4))
        memory = memory.merge(memory.blank().learn(samples)) if merging else memory.learn(samples)
        memory = Memory.unpack(Section(dict(flattened(memory.pack()))))
        assert memory.familiar([row, -row]).tolist() == [False, True]
    samples = tasks.ring(rng, 3000, 0.05, quadrants=(1, 2))
    assert memory.learn(samples).familiar(row)


def test_equation_30_at_the_full_rate_undoes_learning():
    samples = tasks.ring(np.random.default_rng(0), 400, 0.05)
    pattern = Memory().learn(samples)
    undone, never = pattern.blank().learn(samples).unlearn(samples[:150], rate=1), pattern.blank().learn(samples[150:])
    np.testing.assert_allclose(undone.uncertainty(samples), never.uncertainty(samples), rtol=1e-6)


@pytest.mark.parametrize("columns", [2, 8])
def test_one_example_makes_its_place_unfamiliar_and_spares_the_rest(columns):
    rng = np.random.default_rng(0)
    truth = tasks.Mixture.scattered(rng, (1, 1, 1), columns, gap=8)
    memory = Memory().learn(truth.sample(rng, 900)[0]).unlearn(truth.means[0])
    assert memory.familiar(truth.means).tolist() == [False, True, True]


def test_unlearning_a_place_that_was_never_known_changes_nothing():
    samples = tasks.ring(np.random.default_rng(0), 400, 0.05)
    memory = Memory().learn(samples)
    before = memory.uncertainty(samples)
    np.testing.assert_array_equal(memory.unlearn(samples + 50).uncertainty(samples), before)


def test_with_everything_unlearned_nothing_is_familiar():
    samples = tasks.ring(np.random.default_rng(0), 400, 0.05)
    memory = Memory().learn(samples).unlearn(samples)
    assert (memory.count, len(memory.clusters()), memory.answers([0, 0])) == (0, 0, [])
    assert not memory.familiar(samples).any()
    assert not memory.in_distribution(samples).any()
    assert memory.learn(samples).familiar(samples).mean() > 0.95


STEP = st.tuples(
    st.sampled_from(["learn", "merge", None, 0.5, 1.0]),
    st.sampled_from([1, 3, 40, 300]),
    st.sampled_from([0, 0.5, 1e4]),
    st.sampled_from([0, 1e-6, 1, 30]),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(STEP, min_size=1, max_size=6), st.sampled_from([None, 1e-30, 1e6]))
def test_no_sequence_of_learning_and_unlearning_leaves_the_matrix_indefinite_or_an_answer_nan(steps, prior):
    rng = np.random.default_rng(0)
    stored, probes = rng.normal(size=(40, 2)), rng.normal(size=(5, 2))
    memory = Memory(features=32, prior=prior).learn(stored)
    for action, count, offset, spread in steps:
        samples = offset + spread * np.resize(stored, (count, 2))
        if action == "learn":
            memory.learn(samples)
        elif action == "merge":
            memory.merge(Memory(features=32, prior=prior).learn(samples))
        else:
            memory.unlearn(samples, rate=action)
        assert np.linalg.eigvalsh(memory.pack()["contents"]["gram"])[0] + memory.prior > 0
        recall = memory.recall(probes, clamp=[0])
        assert np.isfinite([recall.point, memory.gradient(probes)]).all()
        for positive in (recall.uncertainty, recall.covariance):
            assert ((positive > 0) & (positive < np.inf)).all()
    assert np.isfinite(memory.clusters().covariances).all()
    assert 0 < memory.shift(probes).p_value <= 1
