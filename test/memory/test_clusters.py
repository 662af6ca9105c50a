import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from epigrad_ros import Memory
from examples import tasks


@pytest.mark.parametrize(
    ("weights", "columns"), [(tasks.EVEN, 2), (tasks.UNEVEN, 2), ((1,), 2), ((1,) * 12, 2), (tasks.UNEVEN, 9)]
)
def test_clusters_are_counted_and_fit_as_well_as_a_mixture_told_the_count(weights, columns):
    rng = np.random.default_rng(0)
    truth = tasks.Mixture.scattered(rng, weights, columns)
    samples = truth.sample(rng, 1500)[0]
    found = Memory().learn(samples).clusters()
    np.testing.assert_allclose(found.weights, truth.weights[::-1], atol=0.04)
    peer = GaussianMixture(len(weights), n_init=3, random_state=0).fit(samples)
    fits = tasks.Mixture(**vars(found)), tasks.Mixture(peer.means_, peer.covariances_, peer.weights_)
    ours, theirs = (truth.divergence(fit, np.random.default_rng(1)) for fit in fits)
    assert ours <= 1.1 * theirs


def test_repeated_rows_are_clusters_with_their_shares():
    found = Memory().learn(np.repeat([[0.0, 1], [5, 1], [2, 9]], [50, 30, 20], axis=0)).clusters()
    np.testing.assert_allclose(found.means, [[0, 1], [5, 1], [2, 9]], atol=1e-6)
    np.testing.assert_allclose(found.weights, [0.5, 0.3, 0.2])


def test_an_unlearned_cluster_is_gone_and_the_others_share_its_weight():
    rng = np.random.default_rng(0)
    truth = tasks.Mixture.scattered(rng, (1, 2, 3), gap=8)
    memory, (others, labels) = Memory().learn(truth.sample(rng, 10_000)[0]), truth.sample(rng, 600)
    found = memory.unlearn(others[labels == 2]).clusters()
    np.testing.assert_allclose(found.weights, [2 / 3, 1 / 3], atol=0.03)
    np.testing.assert_allclose(found.means, truth.means[[1, 0]], atol=0.2)
