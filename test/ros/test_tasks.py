"""Tools, frames, tasks, batches and every branch over ROS."""

import numpy as np
import pytest
from epigrad_ros.msg import Task
from geometry_msgs.msg import PointStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from support.arms import distances, learned, reaches
from support.processes import wait_for
from support.ros.checks import refusal
from support.ros.client import serving
from support.ros.driver import Driver
from support.ros.messages import joint_state, move_of, path_request, stamped_pose
from support.tasks import pivoting, tilts, tips
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros import ArmMemory
from epigrad_ros.ros.convert import configurations_of, point_of, pose_of, xyz

TIP, TABLE, DOWN = np.array([0.01, 0.02, 0.1]), np.array([0.4, -0.1, 0.1]), [1.0, 0, 0, 0]


@pytest.fixture(scope="module")
def client(served):
    assert served.call("set_tool", name="pen", pose=pose_of(TIP)).success
    assert served.call("set_frame", name="table", pose=pose_of(TABLE)).success
    return served


def test_every_service_takes_a_task_and_a_frame(client, panda):
    point, task, start = np.array([0.05, 0.1, 0.1]), Task(tool="pen", free="z"), joint_state(panda.home)
    one = {"target": stamped_pose(point, DOWN, "table"), "task": task, "start": start}
    many = {"targets": path_request([point] * 2, [DOWN] * 2).targets, "task": task, "start": start}
    many["targets"].header.frame_id = "table"
    branches, batch = client.call("solve_all", **one), client.call("solve_many", **many)
    assert len(branches.answers) == len(branches.uncertainty) > 1
    assert (batch.success, list(batch.solved), batch.statuses) == (True, [True] * 2, ["solved"] * 2)
    answers = np.vstack(
        [
            client.call("solve_ik", **one).joints.position,
            *(each.positions for each in branches.answers),
            np.reshape(batch.joints, (2, 7)),
            move_of(client.call("solve_path", **many).trajectory).joints,
            move_of(client.call("plan", **one).trajectory).joints[-1],
        ]
    )
    assert distances(tips(panda, answers, TIP), TABLE + point).max() < 1e-4
    assert tilts(panda.poses(answers)[1], DOWN).max() < 1e-3
    seen = client.call("predict", joints=joint_state(answers[0]), previous=start, tool="pen", frame_id="table").pose
    assert (seen.header.frame_id, xyz(seen.pose.position)) == ("table", pytest.approx(point, abs=1e-4))
    assert client.unlearn(name="cup", frame_id="table", sphere_centre=point.tolist(), sphere_radius=0.02).accepted
    assert client.call("solve_all", **one).status == "unlearned"
    assert client.unlearn(lift="cup").accepted


def test_a_target_out_of_reach_fails_in_its_row_or_is_marked_as_the_nearest(client, panda):
    many = {"targets": path_request([[0.4, 0, 0.4], [2.0, 0, 0.4]]).targets, "start": joint_state(panda.home)}
    batch = client.call("solve_many", position_only=True, **many)
    assert (batch.success, batch.status, list(batch.solved)) == (False, "unreachable", [True, False])
    assert reaches(panda, batch.joints[:7], [0.4, 0, 0.4]).all()
    np.testing.assert_array_equal(batch.joints[7:], panda.home)
    for service in "solve_many", "solve_path":
        answer = client.call(service, position_only=True, task=Task(nearest=True), **many)
        assert (answer.success, answer.status) == (True, "nearest")


@pytest.mark.parametrize(
    ("service", "fields", "words"),
    [
        ("solve_ik", {"task": Task(free="q")}, "free is 'q'"),
        ("solve_all", {"task": Task(tolerance=float("nan"))}, "tolerance is nan"),
        ("solve_ik", {"task": Task(tool="nib")}, "learned_wrist, pen"),
        ("solve_ik", {"target": stamped_pose([0, 0, 0], frame="shelf")}, "learned_base, table"),
        ("solve_many", {}, "targets is empty"),
        ("set_tool", {}, "name of a tool"),
        ("set_tool", {"name": "pen", "remove": True, "pose": pose_of(TIP)}, "more than one"),
        ("set_frame", {"name": "f", "touches": configurations_of(np.zeros((3, 2)))}, "2 positions for 7 joints"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(client, service, fields, words):
    assert words in refusal(client.call(service, **fields))


def test_a_tip_follows_targets_in_a_frame_and_the_nearest_pose_is_reported(client, panda):
    def set_parameters(**values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return all(
            each.successful for each in client.call("set_parameters", kind=SetParameters, parameters=parameters).results
        )

    def follow(point, condition):
        target = PointStamped(point=point_of(np.array(point)))
        target.header.frame_id = "table"
        wait_for(lambda: client.publish("epigrad/target_point", target) or condition(), "an effect", period=0.05)

    commands = client.listen("epigrad/joint_trajectory", JointTrajectory)
    assert not set_parameters(follow_free="q")
    assert set_parameters(follow_tool="pen", follow_nearest=True)
    with Driver(client.node, panda, lambda _: panda.home):
        follow([0.0, 0.1, 0.2], lambda: commands)
        assert distances(tips(panda, commands[0].points[-1].positions, TIP), TABLE + np.array([0, 0.1, 0.2])) < 1e-4
        follow([2.0, 0, 0.2], lambda: any("nearest pose" in each.message for each in client.status.acknowledgements))
    assert set_parameters(follow_tool="", follow_nearest=False)


def test_what_is_found_by_touching_is_in_the_status_and_in_the_file(visitor, panda, memory_file):
    exact = learned(panda)
    exact.set_tool("pen", TIP)
    pivot = pivoting(exact, "pen", TABLE, 5, np.random.default_rng(0))[:, ::-1]
    corners = exact.solve_many(TABLE + np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]]), tool="pen").joints
    with serving(visitor, memory_file=memory_file) as node:
        pen = visitor.call(
            "set_tool", name="pen", touches=configurations_of(pivot), joint_names=panda.joint_names[::-1]
        )
        assert xyz(pen.frame.pose.position) == pytest.approx(TIP, abs=1e-4)
        assert visitor.call("set_frame", name="table", touches=configurations_of(corners), tool="pen").success
        assert visitor.call("set_tool", name="pen", remove=True).success
        visitor.until(lambda status: status.saved and len(status.acknowledgements) == 4)
        assert [each.name for each in (*visitor.status.tools, *visitor.status.frames)] == [
            "learned_wrist",
            "learned_base",
            "table",
        ]
        node.process.kill()
    np.testing.assert_allclose(ArmMemory.load(memory_file).frames["table"].position, TABLE, atol=1e-4)
