import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from scipy.spatial.transform import Rotation
from support.streams import wander

from epigrad_ros import ArmMemory, EpigradError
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


def angles_as(rows, convention):
    turns = Rotation.from_quat(rows[:, 9:])
    return turns.as_rotvec() if convention == "rotvec" else turns.as_euler(convention, degrees=True)


@pytest.mark.parametrize(
    ("header", "convention"),
    [
        (f"{JOINTS},x,y,z,q1,q2,q3,q4", "wxyz"),
        (f"{JOINTS},x,y,z,Q0,Q1,Q2,Q3", "xyzw"),
        (f"{JOINTS},X,Y,Z,W,P,R", "xyz"),
        ("A1,A2,A3,A4,A5,A6,X,Y,Z,A,B,C", "ZYX"),
        (f"{JOINTS},X,Y,Z,Roll,Pitch,Yaw", "XYZ"),
        ("S,L,U,R,B,T,X,Y,Z,Rx,Ry,Rz", "xyz"),
        (f"{JOINTS},x1,y1,z1,phix1,phiy1,phiz1", "xyz"),
        (",".join(f"actual_{kind}_{n}" for kind in ("q", "TCP_pose") for n in range(6)), "rotvec"),
    ],
)
def test_where_names_leave_doubt_the_numbers_decide(read, rows, header, convention):
    turns = np.roll(rows[:, 9:], convention == "wxyz", axis=1) if len(convention) == 4 else angles_as(rows, convention)
    recording = read(text(header, rows[:, :9], turns))
    assert recording.joint_names == tuple(header.split(",")[:6])
    assert_same(recording, rows)


def test_nameless_columns_that_are_no_orientation_are_not_passed_over(read, rows):
    with pytest.raises(EpigradError, match=r"d, e, f follow no usual convention.*--joints"):
        read(text("a,b,c,x,y,z,d,e,f", rows[:, :3], rows[:, 6:9], rows[:, 3:6]))


def test_markers_give_a_pose_even_if_one_is_hidden(read, rows):
    shape = np.array([[0, 0, 0], [0.05, 0, 0], [0.01, 0.04, 0], [0, 0.02, 0.06]])
    markers = rows[:, None, 6:9] + shape @ Rotation.from_quat(rows[:, 9:]).as_matrix().transpose(0, 2, 1)
    markers[5, 0] = np.nan
    header = ",".join(f"{axis}{number}" for number in range(1, 5) for axis in "xyz") + f",{JOINTS}"
    assert_same(read(text(header, markers.reshape(-1, 12), rows[:, :6])), rows)
    markers[:, 3] = markers[::-1, 3]
    with pytest.raises(EpigradError, match=r"move against each other.*--position"):
        read(text(header, markers.reshape(-1, 12), rows[:, :6]))


@pytest.mark.parametrize(
    ("scales", "offset", "unit"),
    [([651.9] * 6, 2048, ""), ([33, 48, 52, 30, 56, 31], 0, ""), ([40] * 6, 130, " [kPa]")],
)
def test_joints_in_other_units_are_learned_and_answered_as_they_are(read, rows, xarm6, scales, offset, unit):
    joints = np.clip(rows[:, :6], -2.9, 2.9)
    readings, (positions, orientations) = joints * scales + offset, xarm6.poses(joints)
    samples = read(text(HEADER.replace(",", f"{unit},", 6), readings, positions, orientations)).samples
    np.testing.assert_array_equal(samples.joints, readings)
    memory = ArmMemory(JOINTS.split(",")).learn(samples.joints, samples.positions, samples.orientations)
    answer = memory.solve(positions[0], orientations[0], readings[0] + 3)
    np.testing.assert_allclose(xarm6.poses((answer.joints - offset) / scales)[0][0], positions[0], atol=1e-4)


def test_a_table_with_no_header_is_read_by_the_numbers_of_its_columns(read, rows):
    content = text(HEADER, rows).split("\n", 1)[1]
    options = {"joints": tuple("123456"), "position": tuple("789")}
    for form in "clean", "decimal commas", "aligned", "trailing commas", "title":
        assert_same(read(SAVED[form](content), **options), rows)
    with pytest.raises(EpigradError, match="row 1, column '1' is 'abc'"):
        read("abc," + content.split(",", 1)[1], **options)


def test_a_workbook_is_read_as_its_table(tmp_path, rows):
    book = openpyxl.Workbook()
    for row in [["Run 3"], [], HEADER.split(","), *rows.tolist()]:
        book.active.append(row)
    book.save(path := tmp_path / "samples.xlsx")
    assert_same(read_samples(path), rows)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(EpigradError, match=r"cannot read .*samples\.xlsx"):
        read_samples(path)


def test_joints_and_poses_may_lie_in_two_tables_such_as_motives(read, rows, xarm6, tmp_path):
    (path := tmp_path / "poses.csv").write_text(text("x,y,z,qx,qy,qz,qw", rows[:, 6:]))
    assert_same(read(text(JOINTS, rows[:, :6]), poses=path), rows)
    with pytest.raises(EpigradError, match="80 rows and the table of the poses 90"):
        read(text(JOINTS, rows[:80, :6]), poses=path)
    own, other = np.arange(0, 6, 0.01), np.arange(0.503, 5, 1 / 30)
    positions, orientations = xarm6.poses(wander(xarm6, other))
    title = "Format Version,1.23,Take Name,a\n\n,,Rigid Body\n,,Rotation,Rotation,Rotation,Rotation,Position\n"
    header = "Frame,Time (Seconds),X,Y,Z,W,X,Y,Z,X,Y,Z"
    path.write_text(title + text(header, np.arange(len(other)), other, orientations, positions, positions + 0.02))
    recording = read(text(f"time,{JOINTS}", own, wander(xarm6, own)), poses=path, lag=0.0)
    samples = recording.samples
    assert recording.counts.dropouts == 0
    np.testing.assert_allclose(xarm6.poses(samples.joints)[0], positions, atol=1e-4)
    np.testing.assert_allclose(samples.orientations, orientations, atol=1e-6)


def test_plotjugglers_export_is_read_with_no_option(read, xarm6):
    times, names = (
        np.arange(0, 4, 0.005),
        ["header/stamp", *(f"{j}/{part}" for j in "abcdef" for part in ("effort", "position"))],
    )
    names = [f"/joint_states/{name}" for name in names] + [f"/tool/pose/position/{part}" for part in "xyz"]
    joints = wander(xarm6, times)
    cells = np.column_stack([times, times, joints.repeat(2, axis=1), xarm6.poses(joints)[0]])
    cells[::2, -3:] = cells[1::2, 1:-3] = np.nan
    recording = read(text(",".join(["__time", *names]), cells).replace("nan", ""), lag=0.0)
    assert recording.joint_names == tuple("abcdef")
    np.testing.assert_allclose(xarm6.poses(recording.samples.joints)[0], recording.samples.positions, atol=1e-4)


@pytest.mark.skipif(not DATA.is_dir(), reason="the tables of real tools are not here")
@pytest.mark.parametrize(
    "name", ["abb", "fanuc", "kuka", "leica", "markers", "qualisys", "ticks", "ur_rtde", "yaskawa"]
)
def test_the_layouts_of_real_tools_need_no_option(name):
    recording = read_samples(next(DATA.parent.glob(f"faults/tables/{name}.*")))
    samples = recording.samples
    report = ArmMemory(recording.joint_names).learn(samples.joints, samples.positions, samples.orientations).report
    assert (len(report.order), report.has_orientation, report.error < 3e-4) == (6, True, True)
    assert report.orientation_error < 0.01


@pytest.mark.skipif(not DATA.is_dir(), reason="the measurements of real arms are not here")
@pytest.mark.parametrize(("name", "joints"), [("ur10", 6), ("tiago_mocap", 8), ("tiago_head_camera", 9)])
def test_figarohs_tables_need_no_option(name, joints):
    samples = read_samples(DATA / "figaroh" / f"{name}.csv").samples
    assert (samples.joints.shape[1], samples.outputs) == (joints, 6)
