"""The commands that start from a URDF, and give it back."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from support.arms import distances
from support.nominal import HAND, PANDA, built_panda, in_sockets, seen

from epigrad_ros.arm import Samples
from epigrad_ros.cli import main
from epigrad_ros.simulation import SimulatedArm

URDF = "--urdf", PANDA, "--tool", HAND


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with built_panda(tmp_path) as arm:
        yield arm


def run(*words, code=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def write(name, joints, *poses):
    header = ",".join([*(f"j{number}" for number in range(1, 8)), "x,y,z,qx,qy,qz,qw"])
    np.savetxt(name, np.hstack([np.degrees(joints), *poses]), delimiter=",", header=header, comments="")


@pytest.mark.parametrize("on_wrist", [False, True])
def test_a_urdf_and_a_dozen_rows_are_learned_checked_and_exported(built, on_wrist):
    rng = np.random.default_rng(0)
    for name in "train.csv", "test.csv":
        joints = built.random_joints(12, rng)
        samples = Samples(joints, *seen(built, joints, rng, (1e-4, 2e-4)), np.zeros(12))
        write(name, joints, (samples.inverted() if on_wrist else samples).measured)
    said = run("learn", "train.csv", "-o", "arm.npz", *URDF).output
    assert ("read as degrees" in said, "Not determined" in said, "Camera on the wrist" in said) == (
        True,
        True,
        on_wrist,
    )
    assert json.loads(run("check", "arm.npz", "test.csv", "--json").stdout)["mean_error"] < 1e-3
    found = json.loads(run("export", "arm.npz", "--json").stdout)["corrections"]
    assert found["error_before"] > 3 * found["error_after"]
    answer = json.loads(run("solve", "arm.npz", 0.4, 0.1, 0.3, 1, 0, 0, 0, "--json").stdout)
    with SimulatedArm("arm.urdf", HAND) as exported:
        assert distances(exported.poses(answer["joints"])[0], [0.4, 0.1, 0.3]) < 1e-4


def test_a_urdf_alone_makes_a_memory_and_samples_of_another_arm_do_not(built):
    assert "only the URDF" in run("learn", "-o", "arm.npz", *URDF).output
    assert "as it was" in run("export", "arm.npz").output
    assert json.loads(run("solve", "arm.npz", 0.4, 0.1, 0.3, "--json").stdout)["status"] == "solved"
    joints = built.random_joints(30, np.random.default_rng(0))
    write("train.csv", joints[::-1], *seen(built, joints))
    assert "do not fit the URDF" in run("learn", "train.csv", "-o", "other.npz", *URDF, code=1).output
    run("learn", "train.csv", "-o", "other.npz", *URDF[:2], code=2)


def test_tables_of_sockets_with_no_header_give_a_corrected_urdf(built):
    points = [[0.45, -0.025, 0.1], [0.45, 0.025, 0.1], [0.1, 0.5, 0.2]]
    *pair, other = in_sockets(built, built.model.urdf, points, 30, np.random.default_rng(0))
    for name, joints in zip("ab", pair, strict=True):
        np.savetxt(f"{name}.csv", joints, delimiter=",")
    assert "60 poses in 2 sockets" in run("sockets", "a.csv", "b.csv", "--spacing", 0.05, "-o", "arm.npz", *URDF).output
    run("export", "arm.npz")
    with SimulatedArm("arm.urdf", HAND) as exported:
        assert np.ptp(exported.poses(other)[0], axis=0).max() < 3e-4
