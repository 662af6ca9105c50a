import numpy as np
import pytest
from scipy.optimize import minimize

from epigrad_ros import Memory
from examples import tasks


@pytest.fixture(scope="module")
def arm():
    return Memory().learn(tasks.two_link_arm(np.random.default_rng(0), 1000))


@pytest.fixture(scope="module")
def curves():
    return {count: Memory().learn(tasks.noisy_curve(np.random.default_rng(0), count)) for count in (400, 4000)}


def test_the_start_picks_the_elbow_and_the_arm_reaches_the_target(arm):
    for elbow in (-1, 1):
        recall = arm.recall([1.2, 0.4, -0.5 * elbow, elbow], clamp=[0, 1])
        np.testing.assert_array_equal(recall.point[:2], [1.2, 0.4])
        np.testing.assert_allclose(tasks.two_link_tip(recall.point[2:]), [1.2, 0.4], atol=2e-3)
        assert recall.familiar
        assert recall.point[3] * elbow > 0


def test_any_columns_can_be_the_known_ones(arm):
    for clamp in ([2, 3], [-1, -2], np.array([False, False, True, True])):
        np.testing.assert_allclose(arm.recall([0, 0, 1, -2], clamp).point[:2], tasks.two_link_tip([1, -2]), atol=2e-3)


def test_with_everything_clamped_recall_only_judges(arm):
    recall = arm.recall([0, 0, 1, -2], clamp=range(4))
    np.testing.assert_array_equal(recall.point, [0, 0, 1, -2])
    assert not recall.familiar
    assert recall.covariance.shape == (0, 0)


def test_answers_are_each_branch_once_and_none_out_of_reach(arm):
    elbows = sorted(answer.point[3] for answer in arm.answers([1.2, 0.4, 0, 0], clamp=[0, 1]))
    np.testing.assert_allclose(elbows, np.array([-1, 1]) * np.arccos((1.2**2 + 0.4**2 - 2) / 2), atol=0.01)
    assert arm.answers([2.5, 0, 0, 0], clamp=[0, 1]) == []


def test_noisy_branches_are_each_one_answer():
    rng = np.random.default_rng(0)
    y = rng.uniform(-2, 2, 2000)
    memory = Memory().learn(np.column_stack([y**3 - 2 * y, y + 0.05 * rng.normal(size=2000)]))
    found = sorted(answer.point[1] for answer in memory.answers([0, 0], clamp=[0]))
    np.testing.assert_allclose(found, [-np.sqrt(2), 0, np.sqrt(2)], atol=0.06)


def test_bounds_hold_and_steer_to_the_other_branch(arm):
    bounds = np.array([[-np.inf, np.inf]] * 3 + [[0.1, np.inf]])
    assert arm.recall([1.2, 0.4, 1.2, -1.8], [0, 1], bounds).point[3] == pytest.approx(1.772, abs=0.01)
    assert len(arm.answers([1.2, 0.4, 0, 0], [0, 1], bounds)) == 1
    bounds[3] = 0.1, 1.5
    stopped = arm.recall([1.2, 0.4, -0.5, 1.4], [0, 1], bounds)
    assert stopped.point[3] == pytest.approx(1.5)
    assert stopped.point[3] <= 1.5
    assert not stopped.familiar


def test_a_batch_gives_the_answers_of_single_calls(arm):
    starts = np.random.default_rng(0).uniform(-2, 2, (40, 4))
    batch = arm.recall(starts, [0, 1])
    for row, start in enumerate(starts):
        single = arm.recall(start, [0, 1])
        np.testing.assert_allclose(single.point, batch.point[row])
        np.testing.assert_allclose(single.covariance, batch.covariance[row], rtol=1e-4)
    assert arm.recall(starts[:0], [0, 1]).covariance.shape == (0, 2, 2)


def test_recall_ends_where_bfgs_does(arm):
    for start in tasks.two_link_arm(np.random.default_rng(1), 20) + np.array([0, 0, 0.02, -0.02]):

        def cost(joints, start=start):
            return arm.uncertainty([*start[:2], *joints]), arm.gradient([*start[:2], *joints])[2:]

        expected = minimize(cost, start[2:], jac=True, method="BFGS").x
        np.testing.assert_allclose(arm.recall(start, [0, 1]).point[2:], expected, atol=1e-4)


def test_a_start_in_the_wrong_hollow_still_finds_the_curve():
    x = np.linspace(-3, 3, 1000)
    memory = Memory().learn(np.column_stack([x, np.sin(4 * x)]))
    for start in (-1e6, 0, 0.9):
        recall = memory.recall(np.column_stack([x[5::10], np.full(100, start)]), clamp=[0])
        np.testing.assert_allclose(recall.point[:, 1], np.sin(4 * x[5::10]), atol=0.1)


@pytest.mark.parametrize("name", tasks.TABLE_1)
def test_recall_overshoots_less_than_bayesian_regression(name):
    inputs, peaks = np.linspace(-5, 5, 41), []
    for seed in range(5):
        samples = tasks.regression(name, np.random.default_rng(seed))
        memory = Memory(seed).learn(samples)
        peaks.append(np.abs([tasks.sweep(memory, inputs), tasks.bayesian_regression(memory, samples, inputs)]).max(1))
    ours, theirs = np.mean(peaks, axis=0)
    assert ours < theirs


def test_intervals_hold_95_percent_where_it_is_quiet_and_where_it_is_noisy(curves):
    new = tasks.noisy_curve(np.random.default_rng(1), 9000)
    lower, upper = curves[4000].recall(new * [1, 0], clamp=[0]).interval
    inside = (lower[:, 0] <= new[:, 1]) & (new[:, 1] <= upper[:, 0])
    assert 0.93 <= inside[new[:, 0] < -1].mean() <= 0.97
    assert 0.93 <= inside[new[:, 0] > 1].mean() <= 0.97


def test_ten_times_the_samples_shrink_the_epistemic_part_alone(curves):
    starts = np.column_stack([np.linspace(-2.5, 2.5, 100), np.zeros(100)])
    few, many = (memory.recall(starts, clamp=[0]) for memory in curves.values())
    assert np.median(many.epistemic / few.epistemic) < 0.25
    assert np.median(many.aleatoric / few.aleatoric) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("columns", [2, 10])
def test_the_local_gaussian_has_each_clusters_size_and_shape_whatever_its_weight(columns):
    rng = np.random.default_rng(0)
    truth = tasks.Mixture.scattered(rng, (1, 4), columns, gap=8)
    recall = Memory().learn(truth.sample(rng, 3000)[0]).recall(truth.means)
    ratios = np.linalg.eigvals(np.linalg.solve(truth.covariances, recall.covariance)).real
    assert ratios.min() > 0.65
    assert ratios.max() < 1.5
