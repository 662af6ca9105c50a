import numpy as np
import pytest

from epigrad_ros.arm.kinematics.radius import radii_95


@pytest.mark.parametrize("deviations", [(1, 1, 1), (3, 1, 1), (1, 1, 0), (1e-4, 0, 0)])
def test_the_radius_holds_95_percent_of_a_gaussian_of_any_shape(deviations):
    rng = np.random.default_rng(0)
    factor = np.linalg.qr(rng.normal(size=(3, 3)))[0] * deviations
    lengths = np.linalg.norm(rng.normal(size=(200_000, 3)) @ factor.T, axis=1)
    assert radii_95((factor @ factor.T)[None])[0] == pytest.approx(np.quantile(lengths, 0.95), rel=0.02)
