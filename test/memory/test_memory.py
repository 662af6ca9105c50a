import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

from epigrad_ros import EpigradError, Memory
from examples import tasks

SAMPLES = tasks.noisy_curve(np.random.default_rng(0), 500)


@pytest.fixture(scope="module")
def memory():
    return Memory().learn(SAMPLES)


def differences(function, point, steps):
    return np.array([(function(point + step) - function(point - step)) / (2 * step.sum()) for step in np.diag(steps)])


@pytest.mark.parametrize("features", [None, 6, 40])
def test_the_gradient_and_hessian_match_finite_differences(features):
    rng, units = np.random.default_rng(0), np.array([1, 1000, 0.01])
    memory = Memory(features=features).learn(tasks.two_link_arm(rng, 200)[:, :3] * units)
    for point in rng.normal(size=(5, 3)) * units:
        for exact, function in ((memory.gradient, memory.uncertainty), (memory.hessian, memory.gradient)):
            np.testing.assert_allclose(exact(point), differences(function, point, 1e-5 * units), rtol=1e-4)


def test_uncertainty_is_equation_6():
    memory = Memory(features=40, prior=0.01).learn(SAMPLES)
    features = memory.features(SAMPLES)
    covariance = np.linalg.inv(0.01 * np.eye(40) + features.T @ features)
    expected = np.einsum("ni,ij,nj->n", features, covariance, features)
    np.testing.assert_allclose(memory.uncertainty(SAMPLES), expected, rtol=1e-7)
    assert memory.uncertainty(SAMPLES[3]) == pytest.approx(expected[3], rel=1e-7)


def test_the_spectrum_sums_to_the_uncertainty_and_repellers_carry_it_off_the_samples(memory):
    spectrum = memory.spectrum([SAMPLES[0], [-2, 1]])
    np.testing.assert_allclose(spectrum.terms.sum(axis=1), memory.uncertainty([SAMPLES[0], [-2, 1]]), rtol=1e-5)
    on, off = spectrum.terms[:, spectrum.eigenvalues < 10 * memory.prior].sum(axis=1) / spectrum.terms.sum(axis=1)
    assert off > 0.8
    assert on < 0.5


def test_a_larger_prior_smooths_the_uncertainty(memory):
    grid = np.random.default_rng(0).uniform(-2, 2, (500, 2))
    relief = [np.log(memory.blank(prior).learn(SAMPLES).uncertainty(grid)).std() for prior in (1e-5, 1e-1, 1e3)]
    assert relief[0] > relief[1] > relief[2]


def test_new_samples_are_familiar_and_points_off_them_are_not(memory):
    assert memory.familiar(tasks.noisy_curve(np.random.default_rng(1), 1000)).mean() > 0.97
    assert not memory.familiar([[-2, 0], [-1.5, -1.6], [4, 0]]).any()


def test_the_papers_test_is_ten_times_the_least_uncertainty(memory):
    grid = np.random.default_rng(0).uniform([-3, -1.5], [3, 1.5], (50_000, 2))
    values = memory.uncertainty(grid)
    assert np.mean(memory.in_distribution(grid) == (values < 10 * values.min())) > 0.99


@pytest.mark.parametrize("far", [1e3, -1e3, 1e99])
def test_a_far_query_is_finite_and_unfamiliar(memory, far):
    for point in ([far, 0], [far, far], [far, -far]):
        recall = memory.recall(point, clamp=[0])
        for value in (memory.uncertainty(point), memory.gradient(point), memory.hessian(point), recall.covariance):
            assert np.isfinite(value).all()
        assert not any([recall.familiar, memory.familiar(point), memory.in_distribution(point)])


def test_columns_in_other_units_give_the_same_answers(memory):
    units, origin = np.array([1e-9, 1e7]), np.array([5e-7, -3e9])
    other = Memory().learn(SAMPLES * units + origin)
    ours, theirs = memory.recall([1, 0], [0]), other.recall([1, 0] * units + origin, [0])
    np.testing.assert_allclose((theirs.point - origin) / units, ours.point, rtol=1e-5)
    np.testing.assert_allclose(theirs.covariance / units[1] ** 2, ours.covariance, rtol=1e-3)


@pytest.mark.parametrize("constant", [0.0, 0.1, -7e8])
def test_constant_and_duplicated_columns_are_recalled(constant):
    memory = Memory().learn(np.column_stack([SAMPLES, np.full(500, constant), SAMPLES[:, 0]]))
    recall = memory.recall([-1, 0, 5, 2], clamp=[0])
    assert recall.familiar
    np.testing.assert_allclose(recall.point[[1, 3]], [np.sin(-1), -1], atol=0.15)
    assert recall.point[2] == pytest.approx(constant, rel=1e-6, abs=1e-6)
    assert np.sqrt(recall.covariance[0, 0]) == pytest.approx(tasks.noise_at(-1), rel=0.4)
    assert not memory.familiar([-1, np.sin(-1), 2 * constant + 1, -1])
    assert len(memory.clusters()) >= 1


def test_one_wild_row_does_not_blur_the_rest():
    memory = Memory().learn(np.vstack([SAMPLES, [1e6, -1e6]]))
    assert memory.recall([-1, 0], clamp=[0]).point[1] == pytest.approx(np.sin(-1), abs=0.15)


@pytest.mark.parametrize("rows", [1, 2, 8])
def test_fewer_rows_than_columns_are_each_completed_from_half(rows):
    patterns = np.random.default_rng(0).normal(size=(rows, 30))
    memory = Memory().learn(patterns)
    recall = memory.recall(patterns * (np.arange(30) < 15), clamp=range(15))
    np.testing.assert_allclose(recall.point, patterns, atol=0.01)
    assert recall.familiar.all()
    assert np.isfinite(recall.covariance).all()
    assert not memory.familiar(np.random.default_rng(1).normal(size=30))
    assert memory.clusters().weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.learn([[0, 0], [1, np.nan]]), "samples row 1, column 1 is NaN"),
        (lambda m: m.learn(np.zeros((4, 3))), r"shape \(4, 3\); expected \(rows, 2\)"),
        (lambda m: m.learn([["a", "b"]]), "real numbers"),
        (lambda m: m.unlearn([[np.inf, 0]]), "row 0, column 0 is inf"),
        (lambda m: m.unlearn(SAMPLES, rate=2), "at most 1"),
        (lambda m: m.uncertainty([1, 2, 3]), r"shape \(3,\)"),
        (lambda m: m.recall([0, np.nan]), "NaN"),
        (lambda m: m.recall([0, 0], clamp=[2]), "indices below 2"),
        (lambda m: m.recall([0, 0], clamp=[0.5]), "indices below 2"),
        (lambda m: m.recall([0, 0], bounds=[0, 1]), r"expected \(2, 2\)"),
        (lambda m: m.recall([0, 0], bounds=[[0, 1], [1, 0]]), "bounds row 1"),
        (lambda m: m.recall([0, 0], bounds=[[np.nan, 1], [0, 1]]), "bounds row 0"),
        (lambda m: m.merge(Memory().learn(np.eye(3))), "3 columns; expected 2"),
        (lambda m: m.merge(SAMPLES), "expected a Memory"),
        (lambda m: m.shift(np.empty((0, 2))), "no rows"),
        (lambda m: Memory().recall([0, 0]), "empty"),
        (lambda m: Memory().learn(np.empty((3, 0))), "number of columns"),
        (lambda m: Memory(centre=[0]).learn(SAMPLES), "centre has 1 values"),
        (lambda m: Memory(spread=[1, 0]), "above zero"),
        (lambda m: Memory(prior=-1), "above zero"),
        (lambda m: Memory(scale=1e9), "at most"),
        (lambda m: Memory(features=10**6), "whole number"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(memory, call, message):
    before = memory.uncertainty(SAMPLES)
    with pytest.raises(EpigradError, match=message):
        call(memory)
    np.testing.assert_array_equal(memory.uncertainty(SAMPLES), before)


def test_the_callers_arrays_are_neither_kept_nor_changed(memory):
    samples, start = SAMPLES.copy(), np.array([1.0, 0.0])
    other = Memory().learn(samples)
    samples[:] = 0
    np.testing.assert_array_equal(other.recall(start, [0]).covariance, memory.recall(start, [0]).covariance)
    np.testing.assert_array_equal(start, [1, 0])


def test_a_memory_can_be_copied_and_pickled(memory):
    before = memory.uncertainty(SAMPLES)
    copy.copy(memory).unlearn(SAMPLES[:50])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(memory)).uncertainty(SAMPLES), before)


def test_recall_does_not_load_scikit_learn():
    code = "import sys, epigrad_ros as e; e.Memory().learn([[0, 1]]).recall([0, 0]); sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
