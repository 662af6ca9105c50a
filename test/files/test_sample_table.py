import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.streams import wander

from epigrad_ros import EpigradError
from epigrad_ros.files import table
from epigrad_ros.files.options import Options
from epigrad_ros.files.samples import read_samples

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
JOINTS = "j1,j2,j3,j4,j5,j6"
HEADER = f"{JOINTS},x,y,z,qx,qy,qz,qw"


@pytest.fixture(scope="module")
def rows(xarm6):
    joints = xarm6.random_joints(90, np.random.default_rng(0))
    return np.hstack([joints, *xarm6.poses(joints)]).round(9)


@pytest.fixture
def read(tmp_path):
    def read(content, known=None, **options):
        path = tmp_path / "samples.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_samples(path, Options(**options), known)

    return read


def text(header, *blocks):
    return "\n".join([header, *(",".join(map(str, row)) for row in np.column_stack(blocks).tolist())]) + "\n"


def assert_same(recording, rows):
    samples = recording.samples
    np.testing.assert_allclose(np.hstack([samples.joints, samples.positions]), rows[:, :9], atol=1e-9)
    if rows.shape[1] > 9:
        np.testing.assert_allclose(np.abs((samples.orientations * rows[:, 9:]).sum(axis=1)), 1, atol=1e-8)


def each_line(change):
    return lambda clean: "".join(change(i, line) + "\n" for i, line in enumerate(clean.splitlines()))


SAVED = {
    "clean": lambda clean: clean,
    "semicolons": lambda clean: clean.replace(",", ";"),
    "decimal commas": lambda clean: clean.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_line(lambda _, line: '"' + line.replace(",", '","').replace(".", ",") + '"'),
    "tabs": lambda clean: clean.replace(",", "\t"),
    "aligned": lambda clean: clean.replace(",", "   "),
    "numpy": lambda clean: "# " + clean.replace(",", " "),
    "windows": lambda clean: "\ufeff" + clean.replace("\n", "\r\n"),
    "upper case": str.upper,
    "spaces": lambda clean: clean.replace(",", " , "),
    "blank rows": lambda clean: "\n\n" + clean.replace("\n", "\n\n,,,\n"),
    "title": lambda clean: "Run 3, x y z by tracker\nsep=,\n2024,5,1\n\n" + clean,
    "comments": lambda clean: clean.replace("\n", "\n# moved on, 1, 2\n", 3),
    "header again": each_line(lambda i, line: f"{HEADER}\n{line}" if i == 40 else line),
    "trailing commas": lambda clean: clean.replace("\n", ",,\n"),
    "index and notes": each_line(lambda i, line: f'{i},{line},"a, b"' if i else f",{line},note"),
    "total": lambda clean: each_line(lambda i, line: f"{i or ''},{line}")(clean) + "Total" + ",9" * 13,
    "true minus": lambda clean: clean.replace("-", "−"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_gives_the_same_samples(read, rows, form, monkeypatch):
    monkeypatch.setattr(table, "CHUNK", 2000)
    assert_same(read(SAVED[form](text(HEADER, rows))), rows)


@pytest.mark.parametrize(
    "header",
    [
        "q1,q2,q3,q4,q5,q6,px,py,pz,qx,qy,qz,qw",
        "joint_1_s,joint_2_l,joint_3_u,joint_4_r,joint_5_b,joint_6_t,x,y,z,qx,qy,qz,qw",
        "joint_x,joint_y,joint_z,linear_joint,joint_5,joint_6,x,y,z,qx,qy,qz,qw",
        "base,shoulder,elbow,wrist1,wrist2,wrist3,Tool X,Tool Y,Tool Z,quat_x,quat_y,quat_z,quat_w",
        JOINTS
        + "".join(f",pose.{part}" for part in [f"position.{c}" for c in "xyz"] + [f"orientation.{c}" for c in "xyzw"]),
        JOINTS + "".join(f",pos[{c}]" for c in "xyz") + ",ox,oy,oz,ow",
    ],
)
def test_usual_column_names_need_no_option(read, rows, header):
    recording = read(text(f"id,{header},goal_x,goal_y,goal_z,j1_velocity,gripper", np.arange(90), rows, rows[::-1, :5]))
    assert recording.joint_names == tuple(header.split(",")[:6])
    assert_same(recording, rows)


def test_joints_named_roll_pitch_and_yaw_are_not_taken_for_the_orientation(read, rows):
    recording = read(text("pan,lift,elbow,wrist_roll,wrist_pitch,wrist_yaw,x,y,z", rows[:, :9]))
    assert recording.samples.orientations is None
    assert_same(recording, rows[:, :9])


def test_an_orientation_that_is_left_out_is_not_taken_for_joints(read, rows):
    assert_same(read(text("a,b,c,d,e,f,x,y,z,roll,pitch,yaw", rows[:, :12]), orientation=()), rows[:, :9])


def test_options_name_other_columns_and_the_order_of_a_quaternion(read, rows):
    content = text(f"{JOINTS},north,west,up,e0,e1,e2,e3", rows[:, :9], np.roll(rows[:, 9:], 1, axis=1))
    with pytest.raises(EpigradError, match=r"--position.*north, west, up"):
        read(content)
    assert_same(
        read(content, position=("North", "west", "up"), orientation=("e0", "e1", "e2", "e3"), quaternion="wxyz"), rows
    )


@pytest.mark.parametrize("form", ["{}_{}", "{} [{}]", "{} ({})", "{}/{}", "unit row", "options", "unstated"])
def test_degrees_and_millimetres_give_the_same_samples(read, rows, form):
    names, units = f"{JOINTS},x,y,z".split(","), ["deg"] * 6 + ["mm"] * 3
    header = ",".join(map(form.format, names, units) if "{" in form else names)
    header += "\n" + ",".join(units) if form == "unit row" else ""
    options = {"angle_unit": "deg", "length_unit": "mm"} if form == "options" else {}
    recording = read(text(header, np.degrees(rows[:, :6]), 1000 * rows[:, 6:9]), **options)
    assert_same(recording, rows[:, :9])
    assert recording.joint_names == tuple(names[:6])
    assert ("millimetres" in str(recording.notices)) == ("degrees" in str(recording.notices)) == (form == "unstated")


def test_a_size_that_may_be_centimetres_or_millimetres_is_not_guessed_unless_the_arm_is_known(read, rows):
    content = text(f"{JOINTS},x,y,z", rows[:, :6], 100 * rows[:, 6:9])
    with pytest.raises(EpigradError, match=r"millimetres or centimetres.*--length-unit"):
        read(content)
    assert_same(read(content, known=read(text(HEADER, rows)).samples), rows[:, :9])


@pytest.mark.parametrize(
    ("scales", "options"),
    [((180 / np.pi, 1000), {}), ((180 / np.pi, 1), {}), ((1, 1000), {}), ((180 / np.pi, 1000), {"angle_unit": "deg"})],
)
def test_a_sliding_joint_among_turning_ones_gets_a_unit_of_length(read, scales, options):
    joints = np.random.default_rng(0).uniform([-2, -2, 0], [2, 2, 0.3], (60, 3))
    flat = 0.4 * np.exp(1j * joints[:, 0]) + 0.3 * np.exp(1j * (joints[:, 0] + joints[:, 1]))
    rows = np.column_stack([joints, flat.real, flat.imag, 0.5 - joints[:, 2]])
    content = text("j1,j2,j3,x,y,z", rows * np.repeat(scales, [2, 4]))
    samples = read(content, **options).samples
    np.testing.assert_allclose(samples.joints, joints, atol=1e-9)
    np.testing.assert_allclose(read(content, known=samples[:30], **options).samples.joints, joints, atol=1e-9)


def test_radians_of_many_turns_are_not_taken_for_degrees(read, rows):
    turned = rows + np.eye(13)[0] * 8 * np.pi
    assert_same(read(text(HEADER, turned)), turned)


@pytest.mark.parametrize(
    ("names", "convention", "degrees", "options"),
    [
        ("roll,pitch,yaw", "xyz", False, {}),
        ("roll,pitch,yaw", "xyz", True, {}),
        ("rx,ry,rz", "rotvec", False, {}),
        ("rx,ry,rz", "XYZ", True, {}),
        ("rx,ry,rz", "xyz", False, {}),
        ("a,b,c", "ZYX", True, {"orientation": ("a", "b", "c")}),
        ("a,b,c", "YXZ", False, {"orientation": ("a", "b", "c"), "euler": "YXZ"}),
    ],
)
def test_the_convention_of_three_angles_is_stated_or_found(read, rows, names, convention, degrees, options):
    turns = Rotation.from_quat(rows[:, 9:])
    angles = turns.as_rotvec(degrees) if convention == "rotvec" else turns.as_euler(convention, degrees)
    assert_same(read(text(f"{JOINTS},x,y,z,{names}", rows[:, :9], angles), **options), rows)


def test_angles_of_no_usual_convention_are_refused(read, rows):
    with pytest.raises(EpigradError, match="--euler"):
        read(text(f"{JOINTS},x,y,z,rx,ry,rz", rows[:, :9], rows[::-1, :3] / 3))


@pytest.mark.parametrize("cell", ["abc", "", "NaN", "inf", "1e999", "1_0", "#DIV/0!", '"1,234"'])
@pytest.mark.parametrize("column", [0, 7])
def test_a_bad_cell_is_named_by_row_and_column(read, rows, cell, column, monkeypatch):
    monkeypatch.setattr(table, "CHUNK", 2000)
    lines = [line.split(",") for line in ("Title\n\n" + text(HEADER, rows)).splitlines()]
    lines[56][column] = cell
    with pytest.raises(EpigradError, match=f"samples.csv: row 57, column '{lines[2][column]}'"):
        read("\n".join(map(",".join, lines)))


def test_rows_in_which_the_tracker_saw_nothing_are_left_out_and_counted(read, rows):
    lost = rows.copy()
    lost[3, 6:], lost[4, 6:], lost[5, 6:] = np.nan, 0, rows[2, 6:]
    recording = read(text(HEADER, lost))
    assert (recording.counts.dropouts, recording.counts.frozen) == (2, 1)
    assert_same(recording, np.delete(rows, [3, 4, 5], axis=0))
    assert recording.rows[2:4].tolist() == [4, 8]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda clean: "", "is empty"),
        (lambda clean: HEADER, "no rows"),
        (lambda clean: clean.split("\n", 1)[1], "no header"),
        (lambda clean: clean.replace(".", ","), "row 2 has 26 cells.*decimal commas"),
        (lambda clean: clean[:-60], "row 91, column 'q?[xyz]' is missing"),
        (lambda clean: clean.encode("utf-16"), "UTF-8"),
        (lambda clean: clean.replace("j2", "j1"), "'j1' is there.*more than once"),
        (lambda clean: clean.replace(",x,", ",x [ft],"), "'x' is in 'ft'"),
        (lambda clean: clean.replace("j1,j2,j3", "tcp_x,tcp_y,tcp_z"), "may be tcp_x,tcp_y,tcp_z or x,y,z"),
        (lambda clean: re.sub(r",[-\d.e]+\n", ",5\n", clean), "row 2, column 'qx' starts a quaternion of length"),
    ],
)
def test_a_table_that_cannot_be_read_names_the_cause(read, rows, change, message):
    with pytest.raises(EpigradError, match=message):
        read(change(text(HEADER, rows)))


def test_a_table_past_the_limit_is_refused(read, rows, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 50)
    with pytest.raises(EpigradError, match="limit of 50"):
        read(text(HEADER, rows))


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("time", lambda t: t),
        ("Time (ms)", lambda t: 1000 * t),
        ("stamp", lambda t: 1_700_000_000 * 10**9 + round(t * 1e9)),
        ("timestamp", lambda t: (datetime(2025, 1, 1) + timedelta(seconds=t)).isoformat() + "Z"),
    ],
)
def test_a_time_column_in_any_usual_form_reveals_the_lag(read, xarm6, name, spell):
    times = np.arange(0, 8, 0.02)
    values = np.hstack([wander(xarm6, times, speed=3), *xarm6.poses(wander(xarm6, times - 0.012, speed=3))])
    stamps = np.array([spell(time) for time in times.tolist()], object)
    assert read(text(f"{name},{HEADER}", stamps, values)).lag == pytest.approx(0.012, abs=1e-4)


@pytest.mark.skipif(not DATA.is_dir(), reason="the measurements of real arms are not here")
@pytest.mark.parametrize(
    ("file", "shape", "joint", "x", "oriented"),
    [
        ("ur5/train.csv", (1000, 6), np.radians(-22.933297), -0.428183719, False),
        ("wam/train.csv", (216, 7), np.radians(111.071833), 0.554067959, False),
        ("ur10/measurements_random_poses.csv", (2773, 6), -3.14159, 0.38397123, True),
    ],
)
def test_real_measurements_are_read_with_no_option(file, shape, joint, x, oriented):
    recording = read_samples(DATA / file)
    samples = recording.samples
    assert samples.joints.shape == shape
    assert (samples.joints[0, 0], samples.positions[0, 0]) == pytest.approx((joint, x))
    assert ("read as XYZ, in degrees" in str(recording.notices)) == oriented
