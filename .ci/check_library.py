"""Use each kind of memory and each file command, on the given version of Python and without ROS or PyBullet."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from epigrad_ros import ArmMemory, Memory, MotionMemory, OutlierDetector


def tool_positions(joints):
    """A turntable that carries two links."""
    turn, shoulder, elbow = np.transpose(joints)
    reach = 0.4 * np.exp(1j * shoulder) + 0.3 * np.exp(1j * (shoulder + elbow))
    return np.transpose([reach.real * np.cos(turn), reach.real * np.sin(turn), 0.2 + reach.imag])


def epigrad(*arguments):
    return subprocess.run(["epigrad", *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


assert sys.version.startswith(f"{sys.argv[1]}."), sys.version
assert not any(importlib.util.find_spec(name) for name in ("rclpy", "pybullet"))
rng = np.random.default_rng(0)

joints = rng.uniform(-1.5, 1.5, (200, 3))
table = np.hstack([joints, tool_positions(joints)])
np.savetxt("samples.csv", table, delimiter=",", header="turn,shoulder,elbow,x,y,z", comments="")
epigrad("learn", "samples.csv", "-o", "arm.npz")
assert "shoulder" in epigrad("info", "arm.npz")
epigrad("check", "arm.npz", "samples.csv", "-o", "check.png")
epigrad("export", "arm.npz", "-o", "arm.urdf")
assert Path("check.png").stat().st_size > 0
assert "<robot" in Path("arm.urdf").read_text()
target = tool_positions([0.3, 0.5, 1.0])
assert np.allclose(json.loads(epigrad("predict", "arm.npz", 0.3, 0.5, 1.0, "--json"))["position"], target, atol=1e-5)
assert np.allclose(
    tool_positions(json.loads(epigrad("solve", "arm.npz", *target, "--json"))["joints"]), target, atol=1e-4
)
assert np.allclose(tool_positions(ArmMemory.load("arm.npz").solve(target).joints), target, atol=1e-4)

x = rng.uniform(-3, 3, 300)
curve = np.column_stack([x, np.sin(x) + rng.normal(0, 0.02, len(x))])
memory = Memory(seed=0)
memory.learn(curve)
assert abs(memory.recall([1.0, 0.6], clamp=[0]).point[1] - np.sin(1)) < 0.05
on_curve, off_curve = OutlierDetector(random_state=0).fit(curve).score_samples([[1.0, np.sin(1)], [1.0, -3.0]])
assert on_curve > off_curve

phase = np.linspace(0, 1, 30)
motion = MotionMemory(seed=0)
motion.learn([np.column_stack([phase, rng.normal(side, 0.02) * np.sin(np.pi * phase)]) for side in [1, -1, -1, -1] * 4])
assert 0.15 < np.mean(motion.sample(400)[:, 15, 1] > 0) < 0.35
print(f"The library and the file commands work on Python {sys.version.split()[0]}.")
