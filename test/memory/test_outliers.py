import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from epigrad_ros import EpigradError, OutlierDetector
from examples import tasks


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_keeps_scikit_learns_conventions():
    check_estimator(OutlierDetector())


def test_points_inside_a_ring_are_abnormal_in_any_unit_and_beside_a_constant_column():
    rng = np.random.default_rng(0)
    rows = np.vstack([tasks.ring(rng, 500, 0.05), rng.uniform(-0.4, 0.4, (10, 2))]) * [1e-6, 1e6]
    rows = np.column_stack([rows, np.ones(510)])
    detector = OutlierDetector(contamination=0.03, random_state=0).fit(rows)
    assert (detector.predict(rows)[500:] == -1).all()
    assert detector.predict(rows[:1] * 1e4) == -1


def test_refits_find_outliers_that_come_in_a_group():
    rng = np.random.default_rng(0)
    rows, labels = np.vstack([rng.normal(size=(900, 8)), rng.normal(1.6, 1, (100, 8))]), np.arange(1000) >= 900
    plain, refitted = (
        roc_auc_score(labels, -OutlierDetector(refits=n, random_state=0).fit(rows).score_samples(rows)) for n in (0, 3)
    )
    assert refitted > max(plain, 0.8)


def test_a_bad_row_is_named_and_the_fit_stays():
    rows = np.random.default_rng(0).normal(size=(50, 2))
    detector = OutlierDetector(random_state=0).fit(rows)
    before = detector.score_samples(rows)
    with pytest.raises(EpigradError, match="row 1, column 2 is NaN"):
        detector.fit([[0, 0, 0], [0, 0, np.nan]])
    np.testing.assert_array_equal(detector.score_samples(rows), before)


@pytest.mark.parametrize("smoothing", [1e-6, 4e-4, 1e-2])
@pytest.mark.parametrize("columns", [1, 6])
def test_a_row_scores_alike_in_a_large_batch_and_in_a_small_one(columns, smoothing):
    rows = np.random.default_rng(0).normal(size=(5000, columns))
    detector = OutlierDetector(smoothing=smoothing, random_state=0).fit(rows[100:])
    rows[:5] *= 1e50
    np.testing.assert_allclose(detector.score_samples(rows)[:100], detector.score_samples(rows[:100]), atol=2e-4)
