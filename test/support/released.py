"""Whether a file of an earlier release gives the answers that it gave then."""

import numpy as np
import pytest

from support.arms import angles


def assert_same_arm(memory, released):
    report, joints = memory.report, released["joints"]
    assert {name: getattr(report, name) for name in released["report"]} == pytest.approx(released["report"])
    assert ([joint.kind for joint in report.joints], list(report.order)) == (released["kinds"], released["order"])
    assert [place.name for place in memory.unlearned] == released["places"]
    assert (memory.limits.tolist(), memory.allows(joints).tolist()) == (released["limits"], released["allowed"])
    if report.ready:
        prediction = memory.predict(joints)
        np.testing.assert_allclose(prediction.position, released["position"], atol=1e-9)
        np.testing.assert_allclose(np.einsum("nii->n", prediction.covariance), released["variance"], rtol=1e-6)
        if report.has_orientation:
            assert angles(prediction.orientation, released["orientation"]).max() < 1e-8
