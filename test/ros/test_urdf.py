"""A node that is given `robot_description`."""

import numpy as np
from epigrad_ros.srv import LearnSockets, Predict
from support.arms import miss
from support.nominal import HAND, PANDA, SENSOR, built_panda, in_sockets, seen
from support.ros.client import serving
from support.ros.driver import Driver, sweep
from support.ros.messages import FRAME, joint_state

from epigrad_ros.ros import convert
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.description import read_urdf

TARGET, DOWN = [0.4, 0.1, 0.3], [1.0, 0, 0, 0]


class Tracked:
    """An arm as a tracker that stands elsewhere sees its marker."""

    def __init__(self, arm):
        self.joint_names, self.measure = arm.joint_names, lambda joints, rng, *noise: seen(arm, joints, rng, noise)


def test_it_answers_at_once_learns_from_sockets_and_a_tracker_and_gives_the_urdf_back(visitor, tmp_path):
    parameters = {"robot_description": read_urdf(PANDA).text, "tool_link": HAND, "memory_file": tmp_path / "arm.npz"}
    with built_panda(tmp_path) as built, serving(visitor, estimate_lag=False, **parameters):
        status, first = visitor.until(lambda status: status.ready), visitor.solve(TARGET, DOWN, built.home)
        assert (status.header.frame_id, "only the URDF" in status.lacks) == ("panda_link0", True)
        assert 1e-3 < miss(built, first.joints.position, TARGET)[0] < first.uncertainty

        pair = in_sockets(built, built.model.urdf, [[0.45, 0, 0.1], [0.45, 0.05, 0.1]], 30, np.random.default_rng(0))
        request = LearnSockets.Request(touches=convert.configurations_of(np.vstack(pair)), counts=[30], spacing=0.05)
        assert "counts add up to 30" in visitor.call("learn_sockets", request).message
        request.counts = [30, 30]
        learned = visitor.call("learn_sockets", request)
        assert learned.error_before > 10 * learned.error_after > 0

        with Driver(visitor.node, Tracked(built), sweep(built, 2.0), pose_rate=50, noise=1e-4):
            visitor.until(
                lambda status: (
                    status.samples > 300 and "measured" in [each.name for each in status.frames] and not status.lacks
                )
            )
        marker = visitor.call(
            "predict", Predict.Request(joints=joint_state(built.home), tool="measured", frame_id=FRAME)
        )
        np.testing.assert_allclose(convert.xyz(marker.pose.pose.position), seen(built, built.home)[0][0], atol=3e-4)
        in_sensor = visitor.solve(SENSOR[0] + SENSOR[1].apply(TARGET), frame=FRAME)
        assert miss(built, in_sensor.joints.position, TARGET)[0] < 3e-3
        (path := tmp_path / "new.urdf").write_text(visitor.call("export_urdf").message)
        with SimulatedArm(path, HAND) as exported:
            assert miss(exported, visitor.solve(TARGET, DOWN).joints.position, TARGET)[0] < 1e-4
