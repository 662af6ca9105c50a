import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters, ListParameters
from support.arms import miss
from support.processes import wait_for
from support.ros.checks import assert_accepted_by_a_controller, assert_reaches, refusal, target_at
from support.ros.driver import Driver
from support.ros.messages import ik_request, joint_state, move_of, path_request

NAN, INF = float("nan"), float("inf")


@pytest.fixture
def target(panda):
    return target_at(panda, panda.home + 0.2)


def test_random_targets_are_reached_within_the_limits(served, panda):
    rng = np.random.default_rng(5)
    for goal in panda.random_joints(100, rng):
        answer = served.solve(*target_at(panda, goal), np.clip(goal + rng.normal(0, 0.1, 7), *panda.limits.T))
        assert (answer.success, answer.status) == (True, answer.SOLVED)
        assert answer.joints.name == list(panda.joint_names)
        assert_reaches(panda, answer.joints.position, *target_at(panda, goal))
        assert np.array_equal(answer.joints.position, np.clip(answer.joints.position, *panda.limits.T))


def test_a_position_alone_is_reached(served, panda, target):
    assert_reaches(panda, served.solve(target[0], None, panda.home).joints.position, target[0])


def test_a_start_is_matched_by_name_among_other_joints(served, panda, target):
    shuffled = joint_state([0.04, *panda.home[::-1]], ["finger", *panda.joint_names[::-1]])
    assert served.solve(*target, shuffled).joints == served.solve(*target, panda.home).joints


def test_an_empty_start_is_the_current_pose(served, panda):
    here = panda.home + np.array([1.0, 0.2, -1.0, 0.2, 0.5, 0.3, 0.1])
    with Driver(served.node, panda, lambda _: here):
        wait_for(lambda: served.call("predict").success, "joint states")
        assert np.allclose(served.solve(*target_at(panda, here)).joints.position, here, atol=1e-3)


def test_a_rounded_quaternion_and_its_negation_are_the_unit_quaternion(served, panda):
    rounded, position = np.array([0, 0.7071, 0, 0.7071]), [0.5, 0.0, 0.5]
    for orientation in (rounded, -rounded):
        answer = served.solve(position, orientation, panda.home)
        assert_reaches(panda, answer.joints.position, position, rounded / np.linalg.norm(rounded))


def test_a_start_just_beyond_a_limit_is_solved(served, panda, target):
    assert served.solve(*target, np.where(np.arange(7) == 0, panda.limits[0, 1] + 1e-7, panda.home)).success


def test_a_target_out_of_reach_fails_and_leaves_the_joints_at_the_start(served, panda, target):
    answer = served.solve([3.0, 0.0, 0.5], target[1], panda.home)
    assert (answer.success, answer.status) == (False, answer.UNREACHABLE)
    assert np.array_equal(answer.joints.position, panda.home)
    assert miss(panda, answer.closest, [3.0, 0.0, 0.5])[0] < miss(panda, panda.home, [3.0, 0.0, 0.5])[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"orientation": [0, 0, 0, 0]}, ["orientation", "zero"]),
        ({"orientation": [NAN, 0, 0, 1]}, ["orientation", "NaN"]),
        ({"position": [0.3, INF, 0.3]}, ["position", "inf"]),
        ({"position": [NAN, 0.0, 0.3]}, ["position", "NaN"]),
        ({"start": [0.0] * 6 + [NAN]}, ["start", "NaN"]),
        ({"start": [0.0] * 9}, ["start", "9", "7"]),
        ({"start": joint_state([0.0], ["elbow"])}, ["start", "elbow", "panda_joint1"]),
        ({"start": joint_state([0.0, 0.0], ["elbow", "elbow"])}, ["start", "twice"]),
        ({"start": joint_state([], ["panda_joint1"])}, ["start", "0 positions"]),
        ({"frame": "camera"}, ["camera", "world"]),
    ],
)
def test_bad_input_is_refused_with_its_cause(served, panda, target, change, words):
    fields = {"position": target[0], "orientation": target[1], "start": panda.home, **change}
    answer = served.solve(**fields)
    assert all(word in refusal(answer) for word in words), answer.message
    assert (answer.status, list(answer.joints.position)) == (answer.REFUSED, [])


@pytest.mark.parametrize("frame", ["", "world", "/world"])
def test_the_memorys_frame_may_be_named_or_left_out(served, panda, target, frame):
    assert served.solve(*target, panda.home, frame).success


def test_a_burst_of_requests_is_answered_in_full(served, panda, target):
    futures = [served.service("solve_ik").call_async(ik_request(*target, panda.home)) for _ in range(300)]
    wait_for(lambda: all(future.done() for future in futures), "300 answers")
    assert all(future.result().success for future in futures)


def test_a_line_past_the_wrist_singularity_keeps_its_branch(served, panda):
    start = np.array([0.0, 0.2, 0.0, -1.6, 0.01, 3.0, 0.8])
    position, orientation = target_at(panda, start)
    line = position + np.arange(1, 101)[:, None] * [0.0, 0.0, -0.001]
    answer = served.call("solve_path", path_request(line, [orientation] * 100, start))
    assert (answer.success, answer.stopped_at) == (True, -1), answer.message
    assert_accepted_by_a_controller(answer.trajectory, panda.joint_names, start, 1.0)
    joints = move_of(answer.trajectory).joints
    assert np.abs(np.diff(joints, axis=0)).max() < 0.1
    assert np.linalg.norm(panda.poses(joints)[0] - line, axis=1).max() < 1e-4


def test_a_path_that_leaves_the_reach_says_where_it_stops(served, panda):
    line = target_at(panda, panda.home)[0] + np.arange(200)[:, None] * [0.005, 0.0, 0.0]
    answer = served.call("solve_path", path_request(line, None, panda.home))
    assert refusal(answer)
    assert 50 < answer.stopped_at == len(answer.solved_part.points) < 200
    assert not answer.trajectory.points


def test_a_bad_path_is_refused(served, panda):
    assert "empty" in refusal(served.call("solve_path", path_request([], None, panda.home)))
    request = path_request([[0.3, 0, 0.5], [0.3, NAN, 0.5]], None, panda.home)
    assert "row 1" in refusal(served.call("solve_path", request))
    request.targets.header.frame_id = "camera"
    assert "camera" in refusal(served.call("solve_path", request))


def test_a_prediction_is_where_the_tool_is(served, panda, target):
    answer = served.call("predict", joints=joint_state(panda.home + 0.2))
    position = answer.pose.pose.position
    assert np.allclose([position.x, position.y, position.z], target[0], atol=1e-5)
    assert (answer.pose.header.frame_id, answer.has_orientation) == ("world", True)
    assert answer.covariance[0] > 0
    assert np.allclose(answer.covariance, answer.epistemic + answer.aleatoric, atol=0)


def test_a_prediction_far_from_the_samples_is_finite_and_unfamiliar(served, panda):
    answer = served.call("predict", joints=joint_state(panda.home + 2000))
    assert answer.success
    assert np.isfinite(answer.covariance).all()
    assert answer.familiarity < 0.5


def test_suggestions_are_within_the_limits(served, panda):
    joints = np.array([each.positions for each in served.call("suggest", count=5).configurations])
    assert joints.shape == (5, 7)
    assert np.array_equal(joints, np.clip(joints, *panda.limits.T))
    assert "count" in refusal(served.call("suggest", count=0))


def test_every_parameter_is_described(served):
    names = served.call("list_parameters", kind=ListParameters).result.names
    ours = sorted(set(names) - {"use_sim_time", "start_type_description_service"})
    assert "memory_file" in ours
    described = served.call("describe_parameters", kind=DescribeParameters, names=ours).descriptors
    assert [bool(each.description) for each in described] == [True] * len(ours)
