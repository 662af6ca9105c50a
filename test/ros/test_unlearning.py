import numpy as np
import pytest
from epigrad_ros.msg import Configuration, Unlearn
from support.processes import wait_for
from support.ros.checks import assert_accepted_by_a_controller, assert_reaches, refusal, target_at
from support.ros.client import Client
from support.ros.driver import Driver
from support.ros.messages import joint_state, move_of, path_request, stamped_pose
from support.scenes import SCENES, along, world
from visualization_msgs.msg import Marker, MarkerArray

from epigrad_ros.ros.convert import configurations_of

NAN = float("nan")
SPHERE = {"sphere_centre": [0.5, 0.2, 0.4], "sphere_radius": 0.1}


@pytest.fixture(autouse=True)
def _lift_all(served):
    yield
    served.changes("unlearn", [Unlearn(lift=place.name) for place in served.status.unlearned])


@pytest.mark.parametrize("region", [SPHERE, {"box_lower": [0.4, 0.1, 0.3], "box_upper": [0.6, 0.3, 0.5]}])
def test_a_place_in_tool_space_is_refused_until_it_is_lifted(served, panda, region):
    assert served.unlearn(name="cup", tool_only=True, **region).accepted
    assert [(place.name, place.tool_only) for place in served.status.unlearned] == [("cup", True)]
    answer = served.solve([0.5, 0.2, 0.4], None, panda.home)
    assert answer.status == answer.UNLEARNED
    line = np.linspace([0.5, -0.2, 0.4], [0.5, 0.4, 0.4], 61)
    assert 25 < served.call("solve_path", path_request(line, None, panda.home)).stopped_at < 32
    assert served.unlearn(lift="cup").accepted
    assert served.solve([0.5, 0.2, 0.4], None, panda.home).success


def test_a_box_keeps_the_whole_arm_out_and_may_be_turned(served):
    arm, rng = world("panda", "table top"), np.random.default_rng(0)
    upside_down = {"box_orientation": [1.0, 0.0, 0.0, 0.0], "box_origin": [0.0, 0.0, 0.05]}
    assert served.unlearn(box_lower=[-1.0, -1.0, 0.0], box_upper=[1.0, 1.0, 1.0], **upside_down).accepted
    assert [(list(place.origin), place.tool_only) for place in served.status.unlearned] == [([0, 0, 0.05], False)]
    targets = rng.uniform([-0.5, -0.5, 0.12], [0.5, 0.5, 0.17], (100, 3))  # just clear of the tool's thickness
    answers = [served.solve(*pair) for pair in zip(targets, [None] * 100, arm.random_joints(100, rng), strict=True)]
    assert all(answer.success for answer in answers)
    assert not arm.collides([answer.joints.position for answer in answers]).any()
    assert served.solve([0.5, 0, 0.0]).status == "unlearned"


def test_a_plan_leads_around_a_box_to_joints_or_to_a_pose(served):
    arm, (lower, upper) = world("panda", "pillar"), SCENES["pillar"][0]
    start, goal = joint_state(arm.home), arm.home + 2.5 * np.eye(7)[0]
    assert served.unlearn(box_lower=list(map(float, lower)), box_upper=list(map(float, upper))).accepted
    assert arm.collides(along([arm.home, goal])).any()
    target = target_at(arm, goal)
    for fields in ({"goal": joint_state(goal[::-1], arm.joint_names[::-1])}, {"target": stamped_pose(*target)}):
        trajectory = served.call("plan", start=start, **fields).trajectory
        assert_accepted_by_a_controller(trajectory, arm.joint_names, arm.home, 1.0)
        assert_reaches(arm, move_of(trajectory).joints[-1], *target)
        assert not arm.collides(along([arm.home, *move_of(trajectory).joints])).any()
    assert served.call("plan", start=start, target=stamped_pose([0.1, 0.35, 0.5])).status == "unlearned"
    assert served.unlearn(joint_names=["panda_joint1"], joint_lower=[2.0], joint_upper=[2.1]).accepted
    blocked = served.call("plan", start=start, goal=joint_state(goal))
    assert (blocked.success, blocked.status, blocked.trajectory.points) == (False, "blocked", [])
    assert "neither" in refusal(served.call("plan", start=start))
    assert "7" in refusal(served.call("plan", start=start, goal=joint_state([0.0])))


def test_a_box_of_one_joint_makes_the_arm_reach_another_way(served, panda):
    assert served.unlearn(joint_names=["panda_joint1"], joint_lower=[-0.3], joint_upper=[0.3]).accepted
    target = target_at(panda, panda.home)
    joints = served.solve(*target, panda.home).joints.position
    assert abs(joints[0]) >= 0.3
    assert_reaches(panda, joints, *target)
    assert all(abs(each.positions[0]) >= 0.3 for each in served.call("suggest", count=10).configurations)


def test_examples_in_any_order_of_joints_are_avoided(served, panda):
    examples = panda.home + np.random.default_rng(0).normal(0, 0.1, (200, 7))
    outcome = served.unlearn(examples=configurations_of(examples[:, ::-1]), joint_names=list(panda.joint_names[::-1]))
    assert [(place.name, place.examples) for place in served.status.unlearned] == [(outcome.name, 200)]
    answer = served.solve(*target_at(panda, panda.home), panda.home)
    assert answer.success
    assert np.abs(answer.joints.position - panda.home).max() > 0.2


def test_the_current_pose_is_unlearned_only_while_it_is_known(served, panda):
    assert "joint_states" in refusal(served.unlearn(current_pose=True))
    with Driver(served.node, panda, lambda _: panda.home):
        wait_for(lambda: served.unlearn(current_pose=True).accepted, "joint states")
    answer = served.solve(*target_at(panda, panda.home), panda.home)
    assert np.abs(answer.joints.position - panda.home).max() > 0.02


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, ["empty"]),
        ({"name": "only a name"}, ["empty"]),
        ({"current_pose": True, **SPHERE}, ["current_pose", "sphere"]),
        ({"sphere_centre": [0.0, 0.0, 0.0]}, ["sphere_radius"]),
        ({"sphere_radius": 0.1}, ["sphere_centre", "0", "3"]),
        ({**SPHERE, "sphere_radius": NAN}, ["sphere_radius"]),
        ({**SPHERE, "frame_id": "camera"}, ["camera", "world"]),
        ({"box_lower": [0.0, 0.0, 0.0]}, ["box_upper"]),
        ({"box_lower": [0.0, 0.0, 0.0], "box_upper": [1.0, -1.0, 1.0]}, ["lower"]),
        ({"box_lower": [0.0] * 3, "box_upper": [1.0] * 3, "box_orientation": [1.0]}, ["box_orientation", "4"]),
        ({"box_origin": [0.0] * 3}, ["box_lower"]),
        ({"joint_lower": [0.0] * 9, "joint_upper": [1.0] * 9}, ["9", "7"]),
        ({"joint_lower": [NAN] * 7, "joint_upper": [1.0] * 7}, ["joint_lower", "NaN"]),
        ({"joint_names": ["elbow"], "joint_lower": [0.0], "joint_upper": [1.0]}, ["elbow", "panda_joint1"]),
        ({"examples": [Configuration(positions=[0.0] * 7), Configuration()]}, ["row 1", "0", "7"]),
        ({"examples": [Configuration(positions=[NAN] * 7)]}, ["examples", "NaN"]),
        ({"lift": "nothing"}, ["nothing"]),
        ({"forget_between": [1.0]}, ["forget_between", "1", "2"]),
        ({"forget_between": [-2.0, -1.0]}, ["no"]),
        ({"forget_last": -1.0}, ["forget_last"]),
        ({"forget_motion": "wave"}, ["wave"]),
    ],
)
def test_a_bad_message_is_refused_with_its_cause_and_changes_nothing(served, fields, words):
    samples, message = served.status.samples, refusal(served.unlearn(**fields))
    assert all(word in message for word in words), message
    assert (served.status.unlearned, served.status.samples) == ([], samples)


def test_a_name_is_not_used_twice(served):
    assert served.unlearn(name="cup", **SPHERE).accepted
    assert "cup" in refusal(served.unlearn(name="cup", **SPHERE))


def test_a_late_subscriber_gets_the_last_acknowledgement(served):
    outcome = served.unlearn(**SPHERE)
    with Client(served.node.context) as late:
        assert outcome in late.until(lambda status: status.ready).acknowledgements


def test_the_markers_show_the_workspace_the_places_and_the_last_answer(served, panda):
    served.unlearn(name="<cup>", **SPHERE)
    served.unlearn(examples=configurations_of(panda.home[None]))
    served.unlearn(joint_names=["panda_joint1"], joint_lower=[2.0], joint_upper=[2.5])
    served.unlearn(box_lower=[-np.inf] * 3, box_upper=[np.inf, np.inf, 0.0])
    answer = served.solve([0.4, -0.3, 0.3], None, panda.home)
    arrays = served.listen("epigrad/markers", MarkerArray)
    markers = wait_for(lambda: arrays, "markers")[-1].markers
    shapes = {(marker.ns, marker.type): marker for marker in markers}
    assert len(shapes["workspace", Marker.SPHERE_LIST].points) == served.status.samples
    assert shapes["unlearned", Marker.SPHERE].scale.x == pytest.approx(0.2)
    assert shapes["uncertainty", Marker.SPHERE].scale.x == pytest.approx(2 * answer.uncertainty, abs=1e-6)
    assert [marker.ns for marker in markers].count("unlearned") == 4
    assert "<cup>" in [marker.text for marker in markers]
    assert {marker.header.frame_id for marker in markers} == {"world"}
