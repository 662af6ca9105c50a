"""Named tools and frames, judged by PyBullet."""

import copy
import functools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.arms import EXACT, NOISE, angles, distances, explored, learned, measured, simulated, swept
from support.changes import CHANGES
from support.ik import HOBBY, INDUSTRIAL, Queries
from support.tasks import pivoting, tips

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import Box, Sphere
from epigrad_ros.arm.calibration.intervals import CHI_SQUARE_95
from epigrad_ros.arm.calibration.model import squared_distances
from epigrad_ros.simulation.urdf import Segment, Z

TIP, TIP_TURN = np.array([0.02, -0.03, 0.15]), Rotation.from_rotvec([0.4, -0.2, 0.9])
TABLE, TABLE_TURN = np.array([0.3, -0.1, 0.1]), Rotation.from_rotvec([0.1, 0.05, 0.7])
CAMERA, CAMERA_TURN = np.array([0.5, -0.8, 1.1]), Rotation.from_rotvec([2.0, 0.3, -0.6])


@functools.cache
def _memory(noise):
    return learned(simulated("panda"), 150, noise=noise, frame="camera")


def mounted(noise=EXACT):
    memory = copy.deepcopy(_memory(noise))
    memory.set_tool("pen", TIP, TIP_TURN.as_quat())
    memory.set_frame("table", TABLE, TABLE_TURN.as_quat())
    return memory


def pen_on_table(arm, joints):
    turns = TABLE_TURN.inv() * Rotation.from_quat(arm.poses(joints)[1]) * TIP_TURN
    return TABLE_TURN.inv().apply(tips(arm, joints, TIP) - TABLE), turns.as_quat()


def test_predictions_and_every_kind_of_answer_are_for_the_tip_in_the_frame(panda):
    memory, names = mounted(), {"tool": "pen", "frame": "table"}
    goals = panda.home + np.linspace(0.1, 0.4, 30)[:, None]
    positions, orientations = pen_on_table(panda, goals)
    prediction = memory.predict(goals, **names)
    assert distances(prediction.position, positions).max() < 1e-5
    assert angles(prediction.orientation, orientations).max() < 1e-5
    first = positions[0], orientations[0]
    for joints, rows in [
        (memory.solve(*first, panda.home, **names).joints, 0),
        (memory.step(*first, panda.home, **names).joints, 0),
        ([each.joints for each in memory.solve_all(*first, **names)], 0),
        (memory.plan(panda.home, position=first[0], orientation=first[1], **names).joints[-1], 0),
        (memory.solve_many(positions, orientations, -goals, **names).joints, ...),
        (memory.solve_path(positions, orientations, panda.home, **names).joints, ...),
    ]:
        reached, turns = pen_on_table(panda, joints)
        assert distances(reached, positions[rows]).max() < 1e-4
        assert angles(turns, orientations[rows]).max() < 1e-3
    assert distances(pen_on_table(panda, memory.solve_many(positions, **names).joints)[0], positions).max() < 1e-4
    assert memory.predict(goals[:0], **names).position.shape == (0, 3)


def test_the_sensors_own_name_means_its_frame_and_a_parent_is_composed(panda):
    memory = mounted()
    np.testing.assert_array_equal(*(memory.predict(panda.home, frame=name).position for name in ("", "camera")))
    np.testing.assert_allclose(
        memory.set_frame("tray", [0.1, 0, 0], parent="table").position, TABLE + TABLE_TURN.apply([0.1, 0, 0])
    )
    np.testing.assert_allclose(
        memory.set_tool("nib", [0, 0, 0.01], parent="pen").position, TIP + TIP_TURN.apply([0, 0, 0.01])
    )


def test_the_stated_uncertainty_is_that_of_the_tip(panda):
    memory, far, rng = mounted(NOISE), np.array([0, 0.3, 0.5]), np.random.default_rng(5)
    memory.set_tool("pole", far)
    joints, positions, orientations = measured(panda, 1000, rng, NOISE)
    seen = TABLE_TURN.inv().apply(positions + Rotation.from_quat(orientations).apply(far) - TABLE)
    prediction = memory.predict(joints, tool="pole", frame="table")
    assert 0.92 < np.mean(squared_distances(seen - prediction.position, prediction.covariance) < CHI_SQUARE_95) < 0.98
    targets, turns = tips(panda, joints, far), panda.poses(joints)[1]
    found = memory.solve_many(targets, turns, joints, tool="pole")
    inside = (
        distances(tips(panda, found.joints, far) + (TABLE_TURN.apply(seen) + TABLE - targets), targets)
        < found.uncertainty
    )
    assert 0.92 < inside[found.success].mean() < 0.99
    assert found.uncertainty.mean() > 1.8 * memory.solve_many(*panda.poses(joints), joints).uncertainty.mean()


@pytest.mark.parametrize("streamed", [False, True])
def test_a_tip_and_a_frame_are_found_by_touching_and_lie_within_their_uncertainty(panda, streamed):
    rng, within = np.random.default_rng(0), []
    memory = swept(panda, rng) if streamed else mounted(NOISE)
    exact = mounted()
    for _ in range(10):
        pen = memory.find_tool("pen", pivoting(exact, "pen", rng.uniform([0.4, -0.2, 0.2], [0.5, 0.2, 0.4]), 5, rng))
        assert distances(pen.position, TIP) < 1.5e-3
        within.append(distances(pen.position, TIP) < pen.uncertainty < 4e-3)
    assert np.mean(within) >= 0.9
    touches = exact.solve_many([[0, 0, 0], [0.25, 0, 0], [0.1, 0.2, 0]], None, panda.home, tool="pen", frame="table")
    table = memory.find_frame("table", touches.joints, "pen")
    assert distances(table.position, TABLE) < table.uncertainty < 5e-3
    assert angles(table.orientation, TABLE_TURN.as_quat()) < table.orientation_uncertainty < 0.04


def test_touches_that_do_not_determine_it_are_refused(panda):
    memory = mounted()
    touches = pivoting(memory, "pen", [0.45, 0, 0.3], 6, np.random.default_rng(0))
    slipped = touches + 0.03 * np.outer(np.arange(6) == 4, np.eye(7)[0])
    rolls = panda.home + np.outer(np.linspace(-1, 1, 5), np.eye(7)[6])
    for joints, words in (touches[:3], "takes 4 to"), (rolls, "about one axis only"), (slipped, "row 4 is"):
        with pytest.raises(EpigradError, match=words):
            memory.find_tool("nib", joints)
    line = memory.solve_many([[0.4, y, 0.3] for y in (0, 0.1, 0.2)], start=panda.home).joints
    for joints, words in (line, "of one line"), (line[[0, 0, 0]], "of one line"), (touches, "takes three"):
        with pytest.raises(EpigradError, match=words):
            memory.find_frame("tray", joints)
    assert (list(memory.tools), list(memory.frames)) == (["learned_wrist", "pen"], ["learned_base", "table"])


SCARA = (
    Segment("a", Z, (0.3, 0, 0.2)),
    Segment("b", Z, (0.25, 0, 0), 2.5),
    Segment("c", Z, (0, 0, -0.2), 0.1, "prismatic"),
)


@pytest.mark.parametrize(
    ("model", "height"), [("panda", 0.333), (INDUSTRIAL, 0.33), (HOBBY, 0.11), (SCARA, 0.0), ("sagging", 0.11)]
)
@pytest.mark.parametrize("smooth", [False, True])
def test_the_learned_base_lies_on_the_first_axis_wherever_the_camera_is(model, height, smooth):
    arm, rng = simulated(model), np.random.default_rng(0)
    joints = explored(arm, 4500, rng)[::3] if smooth else arm.random_joints(400, rng)
    positions, orientations = arm.measure(joints, rng, *NOISE)
    seen = CAMERA_TURN.apply(positions) + CAMERA, (CAMERA_TURN * Rotation.from_quat(orientations)).as_quat()
    base = ArmMemory(arm.joint_names, arm.limits).learn(joints, *seen).frames["learned_base"]
    assert distances(base.position, CAMERA_TURN.apply([0, 0, height]) + CAMERA) < min(2 * base.uncertainty, 1e-3)
    assert angles(base.orientation, CAMERA_TURN.as_quat()) < min(2 * base.orientation_uncertainty, 3e-3)


def test_the_learned_wrist_points_along_the_last_axis_and_out_of_the_arm():
    wrist = learned(simulated(HOBBY)).tools["learned_wrist"]
    np.testing.assert_allclose(wrist.matrix, np.eye(4) + np.outer([0, 0, -0.16, 0], [0, 0, 0, 1]), atol=1e-5)


def changed(memory, arm, change, count=120):
    joints = arm.random_joints(count, np.random.default_rng(3))
    for rows in np.array_split(joints, count // 10):
        memory.observe(rows, *change(arm, rows))
    assert (memory.ready, memory.report.changes) == (True, 1)


@pytest.mark.parametrize("change", ["camera", "slip"])
def test_tools_and_frames_stay_in_the_world_through_a_change_and_a_file(panda, change, tmp_path):
    mounted().save(tmp_path / "arm.npz")
    memory = ArmMemory.load(tmp_path / "arm.npz")
    changed(memory, panda, CHANGES[change])
    queries = Queries.draw(panda, 50, True, np.random.default_rng(0))
    goals = panda.home + 0.3 * (queries.starts - panda.home)
    positions, orientations = pen_on_table(panda, goals)
    found = memory.solve_many(positions, orientations, goals, tool="pen", frame="table")
    slip = 0.03 * np.eye(7)[2] * (change == "slip")
    assert found.success.all()
    assert distances(pen_on_table(panda, found.joints + slip)[0], positions).max() < 2e-4


def test_a_tool_must_be_set_again_once_the_measured_point_has_moved(panda):
    memory = mounted()
    changed(memory, panda, CHANGES["tool"])
    assert (memory.tools["pen"].lost, memory.frames["table"].lost) == (True, False)
    with pytest.raises(EpigradError, match="'pen' must be set again: the measured point has moved"):
        memory.solve([0.4, 0, 0.3], tool="pen")
    memory.set_tool("pen", TIP)
    assert memory.solve([0.4, 0, 0.3], tool="pen").success


def test_a_frame_must_be_set_again_once_the_arm_is_rebuilt(panda):
    memory = mounted()
    changed(memory, panda, lambda arm, joints: arm.poses(joints * [1, 1, -1, 1, -1, 1, 1]), 200)
    with pytest.raises(EpigradError, match="'table' must be set again"):
        memory.predict(panda.home, frame="table")


def test_tools_and_frames_outlast_the_growth_of_a_streamed_memory():
    arm, rng = simulated("sagging"), np.random.default_rng(0)
    memory, joints = ArmMemory(arm.joint_names, arm.limits), explored(arm, 6000, rng)[::3]
    memory.set_tool("pen", TIP)
    memory.set_frame("table", TABLE)
    for rows in np.array_split(np.arange(len(joints)), 40):
        memory.observe(joints[rows], *arm.measure(joints[rows], rng, *NOISE), 0.06 * rows)
    for frame, truth in (memory.tools["pen"], TIP), (memory.frames["table"], TABLE):
        assert not frame.lost
        assert distances(frame.position, truth) < 5e-4


def test_a_tip_keeps_out_of_a_place_that_is_given_in_a_frame(panda):
    memory, bare = mounted(), copy.deepcopy(_memory(EXACT))
    memory.set_tool("pole", [0, 0, 0.4])
    (end,) = tips(panda, panda.home, [0, 0, 0.4])
    for region in (
        Sphere(TABLE_TURN.inv().apply(end - TABLE), 0.01),
        Box([-0.01] * 3, [0.01] * 3, origin=TABLE_TURN.inv().apply(end - TABLE)),
    ):
        name = memory.unlearn(region, frame="table")
        assert not memory.allows(panda.home)
        memory.lift(name)
    bare.unlearn(Sphere(end, 0.01))
    assert bare.allows(panda.home)


def test_a_file_with_a_tool_is_not_replaced_by_one_without(tmp_path):
    memory = mounted()
    memory.save(tmp_path / "arm.npz")
    with pytest.raises(EpigradError, match="1 tool, 1 frame"):
        copy.deepcopy(_memory(EXACT)).save(tmp_path / "arm.npz")
    memory.remove_tool("pen")
    memory.remove_frame("table")
    memory.save(tmp_path / "arm.npz")
    assert list(ArmMemory.load(tmp_path / "arm.npz").tools) == ["learned_wrist"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda memory: memory.set_tool("", TIP), "1 to 256 characters"),
        (lambda memory: memory.set_tool("learned_wrist", TIP), "the memory's own"),
        (lambda memory: memory.set_frame("camera", TABLE), "the sensor's frame"),
        (lambda memory: memory.set_frame("tray", [0, np.nan, 0]), "position entry 1 is NaN"),
        (lambda memory: memory.set_frame("tray", TABLE, [0, 0, 0, 0]), "zero quaternion"),
        (lambda memory: memory.set_frame("tray", TABLE, parent="pen"), "no frame 'pen'; this memory has: learned_base"),
        (lambda memory: memory.remove_tool("table"), "no tool 'table' to remove; there are: pen"),
        (lambda memory: [memory.set_tool(f"tip {i}", TIP) for i in range(16)], "limit of 16"),
    ],
)
def test_bad_names_and_poses_are_refused(call, words):
    with pytest.raises(EpigradError, match=words):
        call(mounted())


def test_a_memory_of_positions_has_frames_but_no_tools(panda):
    memory = learned(panda, oriented=False)
    memory.set_frame("table", TABLE, TABLE_TURN.as_quat())
    answer = memory.solve([0.1, 0, 0.3], frame="table")
    assert distances(panda.poses(answer.joints)[0], TABLE + TABLE_TURN.apply([0.1, 0, 0.3])) < 1e-4
    assert memory.predict(answer.joints, frame="table").position == pytest.approx([0.1, 0, 0.3], abs=1e-4)
    with pytest.raises(EpigradError, match="positions only"):
        memory.set_tool("pen", TIP)
