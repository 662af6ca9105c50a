import time

import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped, Vector3
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from support.arms import measured
from support.processes import wait_for
from support.ros.checks import assert_reaches, connect, refusal, target_at
from support.ros.client import serving
from support.ros.driver import Driver
from support.ros.messages import joint_state

from epigrad_ros.ros import convert
from epigrad_ros.ros.interfaces.tf import TFMessage

CAMERA, TURN = np.array([1.0, 0.2, 0.8]), Rotation.from_rotvec([0.3, 2.0, -0.4])
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def transforms(stamp, *links):
    message = TFMessage()
    for parent, child, (x, y, z), orientation in links:
        each = TransformStamped(child_frame_id=child)
        each.header.stamp, each.header.frame_id = convert.stamp_of(stamp), parent
        each.transform.translation = Vector3(x=float(x), y=float(y), z=float(z))
        each.transform.rotation = convert.quaternion_of(np.array(orientation, float))
        message.transforms.append(each)
    return message


def test_the_arm_is_learned_from_tf_takes_targets_and_places_in_its_frames_and_is_broadcast(visitor, panda):
    parameters = {"frame_id": "world", "tool_frame": "marker", "broadcast_tf": True, "estimate_lag": False}
    with serving(visitor, **parameters):
        visitor.until(lambda status: "no transforms connect 'world' and 'marker'" in status.lacks)
        static = transforms(0, ("world", "camera", CAMERA, TURN.as_quat()))
        visitor.publisher("/tf_static", TFMessage, LATCHED).publish(static)
        connect(visitor)
        wait_for(
            lambda: (
                visitor.publish("/tf", transforms(0.5, ("a", "b", CAMERA, [0, 0, 0, 1])))
                or "a, b" in visitor.status.lacks
            ),
            "tf",
            period=0.05,
        )
        for row, (joints, position, orientation) in enumerate(zip(*measured(panda, 60), strict=True)):
            seen = TURN.inv().apply(position - CAMERA), (TURN.inv() * Rotation.from_quat(orientation)).as_quat()
            visitor.publish("joint_states", joint_state(joints, panda.joint_names, 1.0 + row))
            visitor.publish("/tf", transforms(1.0 + row, ("camera", "marker", *seen)))
            time.sleep(0.04)  # tf keeps ten seconds, and each of these stamps is one
        visitor.until(lambda status: status.ready and status.samples > 50)

        position, orientation = target_at(panda, panda.home + 0.1)
        seen = TURN.inv().apply(position - CAMERA), (TURN.inv() * Rotation.from_quat(orientation)).as_quat()
        assert_reaches(panda, visitor.solve(*seen, panda.home, "camera").joints.position, position, orientation)
        predicted = visitor.call("predict", joints=joint_state(panda.home + 0.1), frame_id="camera").pose
        assert (predicted.header.frame_id, convert.xyz(predicted.pose.position)) == (
            "camera",
            pytest.approx(seen[0], abs=1e-4),
        )
        assert "the frames of tf are: a, b, camera" in refusal(visitor.solve(*seen, panda.home, "shelf"))
        assert visitor.unlearn(frame_id="camera", sphere_centre=seen[0].tolist(), sphere_radius=0.05).accepted
        assert list(visitor.status.unlearned[0].centre) == pytest.approx(position)

        heard = visitor.listen("/tf", TFMessage)
        with Driver(visitor.node, panda, lambda _: panda.home):
            wait_for(lambda: visitor.call("predict").success and heard.clear() is None, "joint states")
            both = wait_for(lambda: [each for each in heard if len(each.transforms) == 2][3:], "the broadcast")[-1]
        places = {each.child_frame_id: convert.xyz(each.transform.translation) for each in both.transforms}
        assert places["learned_base"] == pytest.approx([0, 0, 0.333], abs=1e-4)
        assert places["predicted_tool"] == pytest.approx(target_at(panda, panda.home)[0], abs=1e-4)
