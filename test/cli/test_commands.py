import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread
from scipy.spatial.transform import Rotation
from support import arms, trust
from support.arms import miss
from support.bags import on_topics, write_bag
from support.scenes import learned_freely, world
from support.streams import messages
from support.tables import write_table
from support.tasks import pivoting, tips

from epigrad_ros import ArmMemory, MotionMemory
from epigrad_ros.cli import main
from epigrad_ros.files.node_store import NodeStore, Stored
from epigrad_ros.simulation import SimulatedArm

POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
NOISE = 2e-4
WRONG_ROWS = [12, 52]  # lines of the file


def epigrad(*arguments, fails=False):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == fails, result.output
    return result


def answer(*arguments, fails=False):
    return json.loads(epigrad(*arguments, "--json", fails=fails).stdout)


def read_csv(path):
    with open(path) as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def learned(xarm6, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("learned"), np.random.default_rng(0)
    for name, count in ("train.csv", 120), ("test.csv", 400):
        joints = xarm6.random_joints(count, rng)
        positions, orientations = xarm6.measure(joints, rng, NOISE, 4 * NOISE)
        positions[np.array(WRONG_ROWS) - 2] += 0.05
        write_table(folder / name, [*xarm6.joint_names, *POSE], joints, positions, orientations)
    return folder, epigrad("learn", folder / "train.csv", "-o", folder / "arm.npz")


@pytest.fixture(autouse=True)
def _in_a_copy(learned, tmp_path, monkeypatch):
    shutil.copytree(learned[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_learn_ends_with_the_error_the_joints_and_the_rejected_rows(xarm6, learned):
    result, memory = learned[1], ArmMemory.load("arm.npz")
    assert f"Held-out error  {1000 * memory.report.error:.3f} mm" in result.stdout
    assert result.stdout.count("revolute") + result.stdout.count("continuous") == 6
    assert "train.csv: 12, 52\n" in result.stdout
    assert "Position: x, y, z" in result.stderr
    assert np.linalg.norm(memory.predict(xarm6.home).position - xarm6.poses(xarm6.home)[0]) < 2 * NOISE


def test_a_table_from_a_spreadsheet_gives_the_same_memory(xarm6, tmp_path):
    text = (tmp_path / "train.csv").read_text().upper().replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n")
    (tmp_path / "saved.csv").write_text(f"\ufeffMessung 4\n{text}", "utf-8")
    epigrad("learn", "saved.csv", "-o", "saved.npz")
    assert answer("predict", "saved.npz", *xarm6.home) == answer("predict", "arm.npz", *xarm6.home)


def test_a_bag_with_a_lag_and_a_table_are_learned_together_within_stated_limits(xarm6, tmp_path):
    write_bag(tmp_path / "bag", on_topics(messages(xarm6, 8, 200, lag=0.01, noise=NOISE, speed=3)))
    report = answer("learn", "bag", "train.csv", "-o", "both.npz", "--limit", "joint2", "-1", "1.5")
    assert report["files"][0]["lag"] == pytest.approx(0.01, abs=3e-4)
    assert report["files"][1]["rejected_rows"] == WRONG_ROWS
    assert (report["frame"], report["joints"][1]["limits"]) == ("tracker", [-1, 1.5])
    assert report["error"] < 2 * NOISE
    write_bag(tmp_path / "other", on_topics(messages(xarm6, 1), frame="camera"))
    assert "'camera'; expected 'tracker'" in epigrad("check", "both.npz", "other", "--lag", 0, fails=True).stderr


def test_jogs_are_refused_with_advice_and_learned_once_the_order_is_stated(tmp_path):
    arm, rng = trust.Arm.of(trust.MARKED), np.random.default_rng(1)
    joints = trust.jogs(arm, rng)
    write_table(tmp_path / "jogs.csv", [*arm.joint_names, *POSE], joints, *trust.record(arm, joints, "none", rng)[:2])
    assert "together, or state their order" in epigrad("learn", "jogs.csv", "-o", "jogs.npz", fails=True).output
    epigrad("learn", "jogs.csv", "-o", "ordered.npz", "--order", ",".join(arm.joint_names))
    memory = ArmMemory.load("ordered.npz")
    verdict = trust.judge(memory, arm.poses, rng.uniform(*memory.limits.T, (200, 6)))
    assert (verdict.honest, verdict.solved > 0.95) == (True, True)


def test_a_camera_that_moved_between_two_files_gives_the_arm_of_the_second(xarm6, tmp_path):
    rng = np.random.default_rng(1)
    joints = xarm6.random_joints(40, rng)
    positions, orientations = xarm6.measure(joints, rng, NOISE, 4 * NOISE)
    write_table(tmp_path / "later.csv", [*xarm6.joint_names, *POSE], joints, positions + 0.02, orientations)
    assert "Changes" in epigrad("learn", "train.csv", "later.csv", "-o", "both.npz").stdout
    predicted = ArmMemory.load("both.npz").predict(xarm6.home).position
    assert np.linalg.norm(predicted - 0.02 - xarm6.poses(xarm6.home)[0]) < 2 * NOISE


def test_check_gives_the_error_the_coverage_the_rejected_rows_and_a_picture():
    result = answer("check", "arm.npz", "test.csv")
    assert result["files"][0]["rejected_rows"] == WRONG_ROWS
    assert result["mean_error_kept"] == pytest.approx(1.6 * NOISE, rel=0.2)
    assert result["max_error"] == pytest.approx(0.05 * 3**0.5, rel=0.02)
    assert 0.9 < result["coverage"] < 0.99
    assert result["learned"] == 0
    first, *_, last = result["learning_curve"]
    assert first["median_error"] > last["median_error"]
    assert imread("check.png").std() > 0.05


def test_check_says_when_the_samples_were_learned_or_are_of_another_arm(xarm6, tmp_path):
    assert "learned 120 of these" in epigrad("check", "arm.npz", "train.csv", "--no-picture").stdout
    joints = xarm6.random_joints(20, np.random.default_rng(1))
    write_table(tmp_path / "moved.csv", [*xarm6.joint_names, *POSE[:3]], joints, xarm6.poses(joints)[0] + 0.02)
    assert "Most samples are rejected" in epigrad("check", "arm.npz", "moved.csv", "--no-picture").stdout
    assert not (tmp_path / "check.png").exists()


def test_a_solved_target_is_where_the_simulated_arm_goes(xarm6):
    goal = xarm6.home + np.array([-2.5, 0.1, -0.2, 0.3, 0.1, -0.3])
    (position,), (orientation,) = xarm6.poses(goal)
    start = ",".join(map(str, np.degrees(goal + 0.05)))
    solved = answer("solve", "arm.npz", *position, *orientation, "--start", start, "--angle-unit", "deg")
    np.testing.assert_allclose(solved["joints"], goal, atol=0.01)
    assert miss(xarm6, solved["joints"], position, orientation)[1] < solved["orientation_uncertainty"] < 20 * NOISE
    lines = epigrad("solve", "arm.npz", ",".join(map(str, 1000 * position)), "--length-unit", "mm").stdout.splitlines()
    assert np.linalg.norm(xarm6.poses([float(line.split()[1]) for line in lines[:6]])[0] - position) < 2 * NOISE


def test_a_target_under_the_floor_that_the_samples_kept_above_is_refused_unless_allowed():
    learned_freely(world("xarm6", "floor"), 1000, np.random.default_rng(0)).save("free.npz")
    assert answer("solve", "free.npz", 0.4, 0, -0.1, fails=True)["status"] == "unfamiliar"
    assert answer("solve", "free.npz", 0.4, 0, -0.1, "--allow-unfamiliar")["status"] == "solved"


def test_a_target_out_of_reach_gets_no_joints_and_fails(tmp_path):
    assert answer("solve", "arm.npz", 3, 0, 0, fails=True)["joints"] is None
    result = epigrad("solve", "arm.npz", 400, 0, 300, fails=True)
    assert (result.stdout, "millimetres" in result.stderr, "unreachable" in result.stderr) == ("", True, True)
    (tmp_path / "targets.csv").write_text("x,y,z\n0.4,0,0.3\n3,0,0\n")
    assert "1 of 2 targets" in epigrad("solve", "arm.npz", "targets.csv", "-o", "out.csv", fails=True).stderr
    reached, missed = read_csv("out.csv")
    assert (reached["status"], missed["status"], missed["joint1"]) == ("solved", "unreachable", "")


def test_the_tables_of_solve_and_predict_feed_each_other(xarm6, tmp_path):
    line = xarm6.home + np.linspace(0, 0.3, 20)[:, None]
    positions, orientations = xarm6.poses(line)
    write_table(tmp_path / "line.csv", POSE, positions, orientations)
    epigrad("solve", "arm.npz", "line.csv", "--path", "--start", ",".join(map(str, xarm6.home)), "-o", "joints.csv")
    joints = [[float(row[name]) for name in xarm6.joint_names] for row in read_csv("joints.csv")]
    np.testing.assert_allclose(joints, line, atol=0.01)
    epigrad("predict", "arm.npz", "joints.csv", "-o", "poses.csv")
    np.testing.assert_allclose([[float(row[c]) for c in "xyz"] for row in read_csv("poses.csv")], positions, atol=1e-4)
    assert len(answer("solve", "arm.npz", "poses.csv")) == len(answer("predict", "arm.npz", "joints.csv")) == 20


def test_a_long_table_is_solved_in_order_or_refused_at_once_for_its_unit(xarm6, tmp_path):
    positions = xarm6.poses(xarm6.home + np.random.default_rng(0).normal(0, 0.2, (2500, 6)))[0]
    write_table(tmp_path / "long.csv", POSE[:3], 1000 * positions)
    assert "--length-unit mm" in epigrad("solve", "arm.npz", "long.csv", fails=True).stderr
    joints = [row["joints"] for row in answer("solve", "arm.npz", "long.csv", "--length-unit", "mm")]
    assert np.linalg.norm(xarm6.poses(joints)[0] - positions, axis=1).max() < 3 * NOISE


def test_a_joint_name_is_never_a_formula_in_a_table(xarm6, tmp_path):
    samples = ArmMemory.load("arm.npz").samples
    ArmMemory(["=1+1", *xarm6.joint_names[1:]]).learn(samples.joints, samples.positions).save("odd.npz")
    epigrad("solve", "odd.npz", 0.4, 0, 0.3, "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text().startswith("'=1+1,")
    assert answer("predict", "odd.npz", "out.csv")[0]["position"] == pytest.approx([0.4, 0, 0.3], abs=1e-4)


def test_info_describes_a_memory_that_is_ready_or_not(xarm6):
    assert answer("info", "arm.npz")["order"] == xarm6.joint_names
    ArmMemory(["a", "b"]).save("empty.npz")
    assert "Not ready" in epigrad("info", "empty.npz").stdout
    assert answer("info", "empty.npz")["error"] is None
    assert "not ready" in epigrad("solve", "empty.npz", 1, 0, 0, fails=True).stderr


def test_export_says_what_the_joint_errors_were_worth(tmp_path):
    assert "no accuracy is lost" in epigrad("export", "arm.npz").stdout
    assert (tmp_path / "arm.urdf").read_text().count("<joint ") == 7
    with SimulatedArm("sagging") as sagging:
        joints = sagging.random_joints(150, np.random.default_rng(0))
        ArmMemory(sagging.joint_names).learn(joints, *sagging.poses(joints)).save("sagging.npz")
    result = answer("export", "sagging.npz")
    assert result["chain_error"] > 2 * result["error"]
    said = epigrad("export", "sagging.npz").stdout
    assert "Without the joint errors," in said
    assert f"to {1000 * result['chain_error']:#.3g} mm" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn few.csv -o arm.npz", "not learned"),
        ("learn bad.csv -o arm.npz", "row 3, column 'joint1' is 'x"),
        ("learn nothing.csv -o arm.npz", "No such file"),
        ("learn . -o arm.npz", "no .mcap or .db3 file"),
        ("learn arm.npz -o test.csv", "neither a table"),
        ("learn train.csv -o train.csv", "one of the inputs"),
        ("learn train.csv -o nowhere/arm.npz", "folder does not exist"),
        ("learn train.csv -o arm.npz --limit elbow 0 1", "no joint 'elbow'"),
        ("check arm.npz test.csv -o train.csv", ".png"),
        ("check arm.npz test.csv --joints joint1,joint2", "2 names; the memory has 6"),
        ("solve train.csv 1 0 0 -o test.csv", "not a saved memory"),
        ("solve arm.npz 1 0 -o test.csv", "2 numbers"),
        ("solve arm.npz 1 0 nan", "NaN"),
        ("solve arm.npz 0.4 0 0.3 0 0 0 0", "zero quaternion"),
        ("predict arm.npz 0 0 0", "3 values; expected 6"),
        ("predict arm.npz 0 -20 -60 0 75 0", "degrees"),
        ("export arm.npz -o arm.npz --overwrite", "one of the inputs"),
    ],
)
def test_a_failed_command_gives_one_line_and_changes_no_file(tmp_path, arguments, message):
    lines = (tmp_path / "train.csv").read_text().splitlines(keepends=True)
    (tmp_path / "few.csv").write_text("".join(lines[:5]))
    (tmp_path / "bad.csv").write_text("".join([*lines[:2], "x", *lines[2:]]))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    last = epigrad(*arguments.split(), fails=True).stderr.splitlines()[-1]
    assert last.startswith("Error: ")
    assert message in last
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


WRITERS = {
    "out.npz": "learn {table} -o out.npz",
    "arm.urdf": "export arm.npz --tool {table}",
    "joints.csv": "solve arm.npz {table} -o joints.csv",
    "poses.csv": "predict arm.npz {table} -o poses.csv",
    "out.png": "check arm.npz {table} -o out.png",
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_command_replaces_its_own_output_but_anothers_file_only_when_told_to(tmp_path, name):
    def run(table, *more, fails=False):
        result = epigrad(*WRITERS[name].format(table=table).split(), *more, fails=fails)
        return result.stderr.splitlines()[-1] if fails else (tmp_path / name).read_bytes()

    for table in ("train.csv", "test.csv"):  # without the rows that are off, which may be out of reach
        lines = (tmp_path / table).read_text().splitlines(keepends=True)
        (tmp_path / table).write_text("".join(lines[:1] + lines[60:110]))
    (tmp_path / name).write_text("<robot>a week's work</robot>")
    assert run("train.csv", fails=True).endswith("pass --overwrite")
    assert (tmp_path / name).read_text() == "<robot>a week's work</robot>"
    assert run("train.csv", "--overwrite") != run("test.csv")


@pytest.mark.parametrize(
    ("command", "name", "old", "new"),
    [
        ("export arm.npz", "arm.urdf", 'effort="100"', 'effort="35"'),
        ("solve arm.npz 0.4 0 0.3 -o out.csv", "out.csv", "solved", "solved,tried on Monday"),
        ("solve arm.npz 0.4 0 0.3 -o out.csv", "out.csv", "solved", "collides"),
        ("predict arm.npz 0 0 0 0 0 0 -o out.csv", "out.csv", "familiarity", "measured"),
        ("predict arm.npz 0 0 0 0 0 0 -o out.csv", "out.csv", "0.", "1."),
    ],
)
def test_an_output_that_was_edited_is_kept(tmp_path, command, name, old, new):
    epigrad(*command.split())
    (tmp_path / name).write_text(edited := (tmp_path / name).read_text().replace(old, new))
    assert "edited" in epigrad(*command.split(), fails=True).stderr
    assert (tmp_path / name).read_text() == edited


def test_export_replaces_a_urdf_without_a_seal_that_it_would_write_again(tmp_path):
    (tmp_path / "arm.urdf").write_text(ArmMemory.load("arm.npz").urdf())
    epigrad("export", "arm.npz")


def test_check_draws_beside_a_users_own_check_png(tmp_path):
    (tmp_path / "check.png").write_text("a photo")
    assert [answer("check", "arm.npz", "test.csv")["picture"] for _ in range(2)] == ["check-2.png"] * 2
    assert (tmp_path / "check.png").read_text() == "a photo"


def test_learn_keeps_a_memory_that_has_gained_something_since_it_wrote_it(tmp_path):
    store = NodeStore("arm.npz")
    arm = store.load(ArmMemory.unpack).arm
    store.save(Stored(arm, {}))
    epigrad("learn", "train.csv", "-o", "arm.npz")  # nothing is lost
    store.load(ArmMemory.unpack)
    arm.unlearn(np.zeros(6))
    store.save(Stored(arm, {"turn": MotionMemory().learn([np.linspace([0], [1], 10)])}))
    assert "1 unlearned place, 1 motion" in epigrad("learn", "train.csv", "-o", "arm.npz", fails=True).stderr
    assert store.intact


def test_a_full_disk_leaves_the_old_memory(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = (tmp_path / "arm.npz").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in epigrad("learn", "test.csv", "-o", "arm.npz", fails=True).stderr
    assert (tmp_path / "arm.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("absent", "commands"),
    [
        (["numpy", "numba", "rclpy", "pybullet"], ["--help", "learn --help"]),
        (
            ["rclpy", "pybullet", "pandas", "sensor_msgs"],
            [
                "learn train.csv -o new.npz",
                "check new.npz bag --lag 0 --no-picture",
                "solve new.npz 0.4 0 0.3",
                "predict new.npz test.csv",
                "info new.npz",
                "export new.npz",
            ],
        ),
    ],
)
def test_help_needs_nothing_heavy_and_the_commands_neither_ros_nor_pybullet(xarm6, tmp_path, absent, commands):
    write_bag(tmp_path / "bag", on_topics(messages(xarm6, 1)))
    script = f"""import sys
sys.modules.update(dict.fromkeys({absent}))
from epigrad_ros.cli import main
for command in {commands}:
    assert not main(command.split(), standalone_mode=False)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_tip_and_a_frame_are_set_found_used_and_removed(xarm6):
    tip, exact, names = np.array([0.01, 0.02, 0.1]), arms.learned(xarm6), xarm6.joint_names
    exact.set_tool("pen", tip)
    write_table(Path("pivot.csv"), names, pivoting(exact, "pen", [0.4, 0, 0.2], 6, np.random.default_rng(0)))
    corners = [[0.3, 0, 0.1], [0.3, 0.2, 0.1], [0.2, 0.1, 0.1]]
    write_table(
        Path("corners.csv"), names, np.degrees(exact.solve_many(corners, [[1, 0, 0, 0]] * 3, tool="pen").joints)
    )

    assert "Uncertainty" in epigrad("tool", "arm.npz", "pen", "--touch", "pivot.csv").stdout
    table = answer("frame", "arm.npz", "table", "--touch", "corners.csv", "--tool", "pen", "--angle-unit", "deg")
    assert table["position"] == pytest.approx(corners[0], abs=5e-4)
    epigrad(
        "frame",
        "arm.npz",
        "tray",
        50,
        -20,
        0,
        0,
        0,
        90,
        "--parent",
        "table",
        "--length-unit",
        "mm",
        "--angle-unit",
        "deg",
    )
    task = "--tool", "pen", "--frame", "tray"
    joints = answer("solve", "arm.npz", -0.01, 0, 0.05, 1, 0, 0, 0, "--free", "z", *task)["joints"]
    assert tips(xarm6, joints, tip)[0] == pytest.approx([0.33, 0.05, 0.15], abs=1e-3)
    assert answer("predict", "arm.npz", *joints, *task)["position"] == pytest.approx([-0.01, 0, 0.05], abs=1e-5)
    assert "learned_base, table, tray" in epigrad("info", "arm.npz").stdout
    assert "1 tool, 2 frames" in epigrad("learn", "train.csv", "-o", "arm.npz", fails=True).stderr
    epigrad("tool", "arm.npz", "pen", "--remove")
    assert "no tool 'pen'" in epigrad("solve", "arm.npz", 0, 0, 0.05, *task, fails=True).stderr
    assert list(answer("info", "arm.npz")["tools"]) == ["learned_wrist"]
    for wrong in ("tool", "pen"), ("frame", "f", 0, 0, 0, "--touch", "corners.csv"), ("tool", "pen", "pivot.csv"):
        epigrad(wrong[0], "arm.npz", *wrong[1:], fails=2)


def test_every_branch_the_nearest_pose_and_tolerances_are_offered(xarm6):
    target = 0.4, 0.1, 0.3, 1, 0, 0, 0
    branches = answer("solve", "arm.npz", *target, "--all")
    assert len(branches) > 1
    assert max(miss(xarm6, each["joints"], target[:3])[0] for each in branches) < 1e-3
    assert len(epigrad("solve", "arm.npz", *target, "--all").stdout.splitlines()[0].split()) == 1 + len(branches)
    write_table(Path("two.csv"), POSE, np.array([target, [2, 0, 0.3, 1, 0, 0, 0]]))
    result = epigrad("solve", "arm.npz", "two.csv", "--all", "-o", "all.csv", fails=True)
    assert [row["target"] for row in read_csv("all.csv")] == ["1"] * len(branches) + ["2"]
    assert "number 2: unreachable" in result.stderr
    result = epigrad("solve", "arm.npz", "two.csv", "--nearest", "--backlash", "-o", "near.csv")
    assert [row["status"] for row in read_csv("near.csv")] == ["solved", "nearest"]
    assert "1 of 2 targets are out of reach" in result.stderr
    edge = xarm6.poses(answer("solve", "arm.npz", 2, 0, 0.3, "--nearest")["joints"])[0][0]
    beyond = *(1000 * edge + [3, 0, 0]), "--length-unit", "mm"
    epigrad("solve", "arm.npz", *beyond, "--tolerance", 5)
    epigrad("solve", "arm.npz", *beyond, "--tolerance", 1, fails=True)
    epigrad("solve", "arm.npz", *(edge - [0.01, 0, 0]), 0, 0, 0, 1, "--position-first")


def test_every_branch_of_a_table_may_be_written_twice_to_one_file(xarm6):
    write_table(Path("targets.csv"), POSE, *xarm6.poses(xarm6.home + np.array([[0], [0.1]])))
    for _ in range(2):
        epigrad("solve", "arm.npz", "targets.csv", "--all", "-o", "all.csv")
    assert {row["target"] for row in read_csv("all.csv")} == {"1", "2"}


def test_large_angles_of_targets_are_in_the_stated_unit_or_refused(xarm6):
    position, orientation = xarm6.poses(xarm6.home + np.eye(6)[0])
    angles = Rotation.from_quat(orientation).as_euler("xyz") + np.array([0, 0, 4 * np.pi])
    write_table(Path("targets.csv"), ["x", "y", "z", "roll", "pitch", "yaw"], position, angles)
    assert "--angle-unit" in epigrad("solve", "arm.npz", "targets.csv", fails=True).stderr
    (found,) = answer("solve", "arm.npz", "targets.csv", "--angle-unit", "rad")
    assert abs(xarm6.poses(found["joints"])[1][0] @ orientation[0]) > 1 - 1e-5


def test_invert_is_refused_where_every_orientation_is_the_default(xarm6):
    joints = xarm6.random_joints(30, np.random.default_rng(0))
    write_table(Path("flat.csv"), [*xarm6.joint_names, *POSE], joints, xarm6.poses(joints)[0], np.eye(4)[[3] * 30])
    assert "--invert needs orientations" in epigrad("learn", "flat.csv", "-o", "x.npz", "--invert", fails=True).stderr
