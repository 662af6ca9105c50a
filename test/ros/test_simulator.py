import numpy as np
import pytest
from geometry_msgs.msg import PointStamped, PoseStamped
from sensor_msgs.msg import JointState
from support.processes import wait_for
from support.ros.client import alone, check_clean
from visualization_msgs.msg import MarkerArray

from epigrad_ros.ros import convert
from epigrad_ros.ros.client import SIMULATOR
from epigrad_ros.ros.runtime.isolation import start_node
from epigrad_ros.simulation import SimulatedArm


@pytest.fixture
def client():
    with alone() as client:
        yield client


def paired(states, messages):
    """Each message with the joints of the same stamp."""
    joints = {convert.seconds(state.header.stamp): state.position for state in list(states)}
    stamped = [(convert.seconds(message.header.stamp), message) for message in list(messages)]
    return zip(*[(joints[stamp], message) for stamp, message in stamped if stamp in joints], strict=True)


def command(names, goal):
    return convert.trajectory_of(names, np.array([1.0]), np.array([goal], float))


def test_it_explores_until_commanded_and_publishes_the_true_pose_of_its_joints(client):
    with (
        start_node(SIMULATOR, {"model": "xarm6", "pillar": [0.0, 0.6, 0.05, 1.0]}) as child,
        SimulatedArm("xarm6") as arm,
    ):
        states, poses = client.listen("joint_states", JointState), client.listen("tool_pose", PoseStamped)
        scenes = client.listen("simulator/scene", MarkerArray)
        wait_for(lambda: len(poses) > 50 and scenes, "poses")
        joints, messages = paired(states, poses)
        assert np.ptp(joints, axis=0).min() > 0.01
        assert [convert.xyz(each.pose.position) for each in messages] == pytest.approx(arm.poses(joints)[0], abs=1e-6)
        assert (states[0].name, poses[0].header.frame_id) == (arm.joint_names, "world")
        assert convert.xyz(scenes[-1].markers[1].pose.position) == (0, 0.6, 0.5)

        client.publish("joint_trajectory", command(["elbow"], [0]))
        wait_for(lambda: "no joint 'elbow'" in child.output, "the refusal")
        client.publish("joint_trajectory", command(arm.joint_names[::-1], arm.home[::-1]))
        wait_for(lambda: np.abs(np.array([each.position for each in states[-150:]]) - arm.home).max() < 1e-3, "rest")

        late = command(arm.joint_names, arm.home)
        late.header.stamp.sec = 5
        client.publish("joint_trajectory", late)
        wait_for(lambda: "ends in the past" in child.output, "the refusal")
        check_clean(child)


def test_a_noisy_tracker_of_positions_has_the_asked_deviation(client):
    parameters = {"model": "continuum", "position_only": True, "position_noise": 0.002, "pose_rate": 100}
    with start_node(SIMULATOR, parameters) as child, SimulatedArm("continuum") as arm:
        states, points = client.listen("joint_states", JointState), client.listen("tool_point", PointStamped)
        wait_for(lambda: min(len(points), len(states)) > 200, "points")
        joints, messages = paired(states, points)
        errors = [convert.xyz(each.point) for each in messages] - arm.poses(joints)[0]
        assert errors.std() == pytest.approx(0.002, rel=0.2)
        check_clean(child)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({"model": "pando"}, "no arm 'pando'"), ({"pillar": [0.3, 0.0]}, "pillar has 2 values; expected 4")],
)
def test_a_bad_parameter_ends_it_with_the_cause(client, parameters, cause):
    with start_node(SIMULATOR, parameters) as child:
        assert child.process.wait(60) == 2
    assert cause in child.output
    assert "Traceback" not in child.output
