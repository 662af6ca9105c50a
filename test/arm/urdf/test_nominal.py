"""A memory that starts from a URDF, judged by PyBullet and by real measurements."""

import copy
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import real_data
from support.arms import angles, distances, miss, wandering
from support.nominal import HAND, MARKER, MEASURED, PANDA, SENSOR, built_panda, in_sockets, scored, seen
from support.scenes import SCENES, along, free_joints, touches, world

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import Box, Samples
from epigrad_ros.arm.urdf.origin_fit import displaced, origin_jacobians
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.models import MODELS
from epigrad_ros.simulation.urdf import serial_urdf

real = pytest.mark.skipif(not real_data.DATA.is_dir(), reason="the measurements of real arms are not here")
GRIPPER = """<robot name="odd"><!-- a remark -->
  <link name="foot"/><link name="a"/><link name="b"/><link name="c"/><link name="d"/><link name="tip"/>
  <joint name="turn" type="continuous"><parent link="foot"/><child link="a"/><axis xyz="0 0 -1"/>
    <limit lower="-1" upper="1" effort="1" velocity="1"/></joint>
  <joint name="slide" type="prismatic"><parent link="a"/><child link="b"/><origin xyz="0.1 0 0.2" rpy="0.3 0 0"/>
    <axis xyz="0 0.6 0.8"/><limit lower="0" upper="0.3" effort="1" velocity="1"/></joint>
  <joint name="lift" type="revolute"><parent link="b"/><child link="c"/><origin xyz="0 0 0.1"/>
    <limit lower="-2" upper="2" effort="1" velocity="1"/></joint>
  <joint name="level" type="revolute"><parent link="c"/><child link="d"/><origin xyz="0 0.3 0"/>
    <limit lower="-1" upper="3" effort="1" velocity="1"/><mimic joint="lift" multiplier="-1" offset="0.2"/></joint>
  <joint name="end" type="fixed"><parent link="d"/><child link="tip"/><origin xyz="0 0.1 0" rpy="0 1 0"/></joint>
</robot>"""


@pytest.fixture(scope="module")
def template():
    return ArmMemory.from_urdf(PANDA, HAND)


@pytest.fixture
def nominal(template):
    return copy.copy(template)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    with built_panda(tmp_path_factory.mktemp("built")) as arm:
        yield arm


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def error_of(memory, arm):
    """The mean miss of the tool link in the root link."""
    joints = arm.random_joints(100, np.random.default_rng(9))
    return distances(memory.predict(joints).position, arm.poses(joints)[0]).mean()


def test_with_no_samples_it_answers_and_says_how_unsure_it_is(nominal, panda, built, rng):
    assert (nominal.joint_names, nominal.root_link) == (tuple(panda.joint_names), "panda_link0")
    np.testing.assert_allclose(nominal.limits, panda.limits)
    assert error_of(nominal, panda) < 1e-6
    positions, orientations = built.poses(free_joints(panda, 100, rng))
    answers = nominal.solve_many(positions, orientations)
    misses = distances(built.poses(answers.joints)[0], positions)[answers.success]
    radii = answers.uncertainty[answers.success]
    assert (answers.success.mean() > 0.9, (misses < radii).mean() > 0.9, radii.max() < 0.05) == (True, True, True)
    report = nominal.report
    assert (report.ready, report.is_registered, np.isnan(report.error)) == (True, False, True)
    assert "only the URDF" in report.lacks
    with pytest.raises(EpigradError, match="do not yet show where the sensor"):
        nominal.predict(panda.home, **MEASURED)


def test_any_axes_slides_and_mimics_are_read_and_written_back(tmp_path, rng):
    (path := tmp_path / "odd.urdf").write_text(GRIPPER)
    memory = ArmMemory.from_urdf(path, "tip")
    assert memory.joint_names == ("turn", "slide", "lift")
    np.testing.assert_allclose(memory.limits, [[-np.inf, np.inf], [0, 0.3], [-2, 1.2]])
    path.write_text(GRIPPER.replace("0 0.3 0", "0.002 0.31 0").replace("0.3 0 0", "0.31 0 0.01"))
    joints = rng.uniform([-3, 0, -2], [3, 0.3, 1.2], (30, 3))
    full = np.column_stack([joints, 0.2 - joints[:, 2]])
    with SimulatedArm(path, "tip") as body:
        assert np.isinf(body.limits[0]).all()
        memory.learn(joints, *seen(body, full)).export_urdf(tmp_path / "new.urdf")
        assert scored(memory, joints, seen(body, full)[0])[0].max() < 1e-5
    with SimulatedArm(tmp_path / "new.urdf", "tip") as new:
        assert distances(new.poses(full)[0], memory.predict(joints).position).max() < 1e-6
    assert "<!-- a remark -->" in (tmp_path / "new.urdf").read_text()


@pytest.mark.parametrize("oriented", [True, False])
def test_twenty_rows_from_any_sensor_of_any_marker_correct_it_and_it_still_speaks_of_its_links(
    nominal, built, rng, oriented
):
    joints, others = built.random_joints(20, rng), built.random_joints(300, rng)
    positions, orientations = seen(built, joints, rng)
    before = error_of(nominal, built)
    nominal.learn(joints, positions, orientations if oriented else None)
    misses, covered = scored(nominal, others, seen(built, others, rng)[0])
    assert (misses.mean() < 7e-4, covered > 0.85) == (True, True)
    assert error_of(nominal, built) < before / 1.5
    np.testing.assert_allclose(nominal.tools["measured"].position, MARKER[0], atol=4e-3)
    np.testing.assert_allclose(nominal.frames["measured"].position, SENSOR[1].inv().apply(-SENSOR[0]), atol=0.02)
    target = nominal.predict(built.home)
    answer = nominal.solve(target.position, target.orientation, built.home + 0.2)
    assert (answer.success, miss(built, answer.joints, target.position)[0] < before) == (True, True)


def test_the_export_is_the_users_file_with_other_origins_and_the_report_explains_it(nominal, built, rng, tmp_path):
    joints = built.random_joints(30, rng)
    nominal.learn(joints, *seen(built, joints, rng)).export_urdf(path := tmp_path / "new.urdf")
    with SimulatedArm(path, HAND) as exported:
        assert error_of(nominal, exported) < 1e-6
    old, new = (list(ElementTree.parse(each).iter()) for each in (PANDA, path))
    changed = [
        (a.tag, a.attrib.keys() == b.attrib.keys()) for a, b in zip(old, new, strict=True) if a.attrib != b.attrib
    ]
    assert changed == [("origin", True)] * 6
    found = nominal.corrections
    assert found.error_before > 5 * found.error_after > 0
    assert (len(found.joints[0].undetermined), found.joints[0].shift < 1e-9 < found.joints[3].shift) == (6, True)
    path.write_text(path.read_text() + "<!-- mine -->")
    with pytest.raises(EpigradError, match="edited"):
        nominal.export_urdf(path)


@pytest.mark.parametrize(
    ("joint", "tag", "name", "value"),
    [(5, "origin", "xyz", "-0.0825 0.46 0"), (4, "axis", "xyz", "0 0 -1"), (2, "origin", "rpy", "-1.5708 1.5708 0")],
)
def test_it_gives_way_where_it_is_grossly_wrong(nominal, rng, tmp_path, joint, tag, name, value):
    with built_panda(tmp_path, edit=lambda joints: joints[f"panda_joint{joint}"].find(tag).set(name, value)) as arm:
        joints = arm.random_joints(30, rng)
        nominal.learn(joints, *seen(arm, joints, rng)).export_urdf(tmp_path / "new.urdf")
        with SimulatedArm(tmp_path / "new.urdf", HAND) as exported:
            assert error_of(nominal, arm) == pytest.approx(error_of(nominal, exported), abs=0.01)
        assert error_of(nominal, arm) < 0.01


def test_samples_of_another_arm_stop_its_answers_and_too_few_do_not(nominal, built, rng):
    joints = built.random_joints(40, rng)
    nominal.learn(joints[:3], *seen(built, joints[:3]))
    assert (nominal.ready, "URDF alone" in nominal.report.lacks) == (True, True)
    nominal.learn(joints[::-1], *seen(built, joints))
    assert (nominal.ready, "do not fit the URDF" in nominal.report.lacks) == (False, True)
    assert nominal.solve([0.4, 0, 0.4]).status == "not ready"


@pytest.mark.parametrize("style", ["sweeps", "small region", "a still joint", "stream"])
def test_it_is_honest_after_samples_that_show_little(nominal, built, rng, style):
    joints = {
        "sweeps": built.home + np.vstack([np.outer(np.linspace(-0.7, 0.7, 8), way) for way in np.eye(7)]),
        "small region": built.home + rng.uniform(-0.15, 0.15, (40, 7)),
        "a still joint": built.random_joints(200, rng) * [1, 1, 0, 1, 1, 1, 1],
        "stream": wandering(built, 600, rng),
    }[style]
    for rows in np.array_split(np.arange(len(joints)), 12 if style == "stream" else 1):
        nominal.observe(joints[rows], *seen(built, joints[rows], rng), 0.06 * rows)
    others = built.random_joints(300, rng)
    assert scored(nominal, others, seen(built, others, rng)[0])[1] > 0.85
    assert nominal.solve_many(built.poses(free_joints(world("panda", "floor"), 50, rng))[0]).success.mean() > 0.9


def test_with_many_rows_it_learns_what_a_urdf_cannot_hold_as_well_as_without_one(rng):
    with SimulatedArm("sagging") as arm:
        joints, others = arm.random_joints(600, rng), arm.random_joints(200, rng)
        memories = (
            ArmMemory.from_description(serial_urdf(MODELS["sagging"].segments), "tool"),
            ArmMemory(arm.joint_names),
        )
        poses = seen(arm, joints, rng)
        with_urdf, without = (scored(each.learn(joints, *poses), others, seen(arm, others)[0])[0] for each in memories)
    assert with_urdf.mean() < 1.05 * without.mean()
    assert "sag and gear errors" in memories[0].corrections.not_held


def test_no_answer_or_plan_touches_itself_and_few_free_poses_are_refused(nominal, panda, rng):
    joints = panda.random_joints(800, rng)
    nominal.learn(joints[:20], *seen(panda, joints[:20], rng))
    touching, allowed = touches(panda, joints), nominal.allows(joints)
    assert (touching.sum() > 20, (allowed & touching).sum(), allowed[~touching].mean() > 0.95) == (True, 0, True)
    answers = nominal.solve_many(panda.poses(joints[touching])[0], None, joints[touching])
    assert not touches(panda, answers.joints[answers.success]).any()
    ends = joints[allowed][:300].reshape(-1, 2, 7)
    blocked = [each for each in ends if touches(panda, np.linspace(*each, 15)).any()]
    plans = [nominal.plan(*each) for each in blocked]
    assert np.mean([plan.success for plan in plans]) > 0.9
    assert not any(touches(panda, along(plan.joints)).any() for plan in plans if plan.success)


def test_places_tools_and_frames_stay_on_its_links_while_the_sensor_comes_and_moves(nominal, built, rng, tmp_path):
    nominal.unlearn(Box(*SCENES["pillar"][0]))
    nominal.set_tool("pen", [0, 0, 0.1])
    nominal.set_frame("table", [0.5, 0, 0.1])
    probes = built.random_joints(500, rng)
    allowed, tip = nominal.allows(probes), nominal.predict(built.home, tool="pen", frame="table").position
    for sensor in SENSOR, (np.array([-2.0, 1.0, 0.0]), Rotation.from_rotvec([0, 0, 2.5])):
        joints = built.random_joints(30, rng)
        nominal.learn(joints, *seen(built, joints, rng, sensor=sensor)).save(tmp_path / "arm.npz")
        memory = ArmMemory.load(tmp_path / "arm.npz")
        assert (memory.report.is_registered, (memory.allows(probes) == allowed).mean() > 0.95) == (True, True)
        assert not world("panda", "pillar").collides(probes[memory.allows(probes)]).any()
        np.testing.assert_allclose(memory.predict(built.home, tool="pen", frame="table").position, tip, atol=0.015)
    assert "sensor moved" in memory.report.change


def test_a_camera_on_the_wrist_is_recognised_with_and_without_a_urdf(nominal, built, rng):
    joints = built.random_joints(40, rng)
    view = Samples(joints, *seen(built, joints, rng, (1e-4, 1e-4)), np.zeros(40)).inverted()
    plain = ArmMemory(built.joint_names)
    for memory in nominal, plain:
        assert memory.learn(joints, view.positions, view.orientations).report.camera_on_wrist
    assert error_of(nominal, built) < 0.005
    np.testing.assert_allclose(nominal.hand_eye.position, MARKER[0], atol=4e-3)
    assert angles(nominal.hand_eye.orientation, MARKER[1].as_quat()) < 0.02
    assert np.linalg.norm(plain.hand_eye.position[:2]) == pytest.approx(np.linalg.norm(MARKER[0][:2]), abs=3e-3)
    assert "camera on the wrist" in plain.report.lacks
    assert nominal.surprise(joints, view.positions, view.orientations).max() < 5
    nominal.frame = "camera"
    with pytest.raises(EpigradError, match="no frame 'camera'"):
        nominal.solve([0, 0, 0.3], frame="camera")
    assert nominal.forget(joints[:2], view.positions[:2]) == 2
    backwards = ArmMemory(built.joint_names[::-1]).learn(joints[:, ::-1], *seen(built, joints, rng))
    assert (backwards.ready, backwards.hand_eye) == (True, None)


def test_a_tracker_may_follow_a_forgotten_wrist_camera_and_sixteen_tools_fit(nominal, built, rng):
    joints = built.random_joints(20, rng)
    samples = Samples(joints, *seen(built, joints, rng, (1e-4, 2e-4)), np.zeros(20))
    nominal.learn(joints, samples.inverted().positions, samples.inverted().orientations)
    nominal.forget(joints)
    nominal.learn(joints, samples.positions, samples.orientations)
    assert (nominal.ready, nominal.hand_eye) == (True, None)
    for number in range(16):
        nominal.set_tool(f"tool {number}", [0, 0.01 * number, 0.5])
    assert nominal.solve([0.4, 0, 0.5]).success


def test_sockets_correct_it_with_no_tracker(nominal, built, rng, tmp_path):
    points = [[0.45, -0.025, 0.1], [0.45, 0.025, 0.1], [0.1, 0.5, 0.2]]
    *pair, other = in_sockets(built, built.model.urdf, points, 30, rng)
    pair[0][3] += 0.02  # the tool was lifted
    before = np.ptp(nominal.predict(other).position, axis=0).max()
    nominal.learn_sockets(pair, spacing=0.05).save(tmp_path / "arm.npz")
    ArmMemory.load(tmp_path / "arm.npz").export_urdf(tmp_path / "new.urdf")
    with SimulatedArm(tmp_path / "new.urdf", HAND) as exported:
        assert np.ptp(exported.poses(other)[0], axis=0).max() < 3e-4 < before / 10
    with pytest.raises(EpigradError, match="socket poses that would be lost"):
        ArmMemory.from_urdf(PANDA, HAND).save(tmp_path / "arm.npz")
    for sockets, spacing, words in [
        (pair, 50.0, "spacing is 50 m"),
        (pair, 0.052, "spacing is 0.052 m"),
        (pair[:1], 0.05, "in pairs"),
        ([pair[0][:2]], None, "fewer than 4"),
        ([built.random_joints(200, rng)], None, "keeps its tool in the sockets"),
    ]:
        with pytest.raises(EpigradError, match=words):
            nominal.learn_sockets(sockets, spacing)
    with pytest.raises(EpigradError, match="made from a URDF"):
        ArmMemory(built.joint_names).learn_sockets(pair)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("</robot>", "", "as a URDF"),
        ('"tip"', '"top"', "expected one of the URDF's links: a, b"),
        ("0.1 0 0.2", "${x} 0 0", "xacro"),
        ("0.1 0 0.2", "0,1 0 0,2", "expected numbers"),
        ('mimic joint="lift"', 'mimic joint="level"', "mimics"),
        ('"prismatic"', '"floating"', "'slide' is not revolute"),
        ('parent link="foot"', 'parent link="tip"', "loop"),
    ],
)
def test_a_bad_urdf_is_refused_with_its_cause(old, new, words):
    with pytest.raises(EpigradError, match=words):
        ArmMemory.from_description(GRIPPER.replace(old, new).replace('joint="level"', 'joint="end"'), "tip")


def test_the_jacobian_of_the_origins_matches_finite_differences(rng):
    chain, joints = ArmMemory.from_description(GRIPPER, "tip").chain, rng.uniform(0, 0.3, (3, 3))
    jacobians, (positions, turns) = origin_jacobians(chain, joints), chain.poses(joints)
    for column, step in enumerate(1e-7 * np.eye(jacobians.shape[2])):
        moved, turned = displaced(chain, step).poses(joints)
        spins = (Rotation.from_quat(turned) * Rotation.from_quat(turns).inv()).as_rotvec()
        np.testing.assert_allclose(np.hstack([moved - positions, spins]) / 1e-7, jacobians[:, :, column], atol=1e-5)


@real
@pytest.mark.parametrize(("name", "target"), [("ur10", 3.98e-3), ("tiago", 3.0e-3)])
def test_real_arms_are_calibrated_from_a_few_dozen_rows(name, target):
    error, covered = real_data.figaroh_folds(name)
    assert (error < target, covered > 0.85) == (True, True)


@real
def test_fifteen_rows_of_a_real_ur5_beat_the_published_figure_from_a_thousand():
    error, covered = real_data.ur5_draws(15, 10)
    assert (error < 0.155e-3, covered > 0.85) == (True, True)


@real
@pytest.mark.parametrize(("arm", "target"), [("panda_6", 0.25e-3), ("panda_7", 0.30e-3)])
def test_real_sockets_give_a_urdf_that_holds_at_other_places(arm, target, tmp_path):
    before, after = real_data.socket_strays(arm, tmp_path)
    assert after < target < before / 10
