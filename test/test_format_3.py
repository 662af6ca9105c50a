"""Files of format version 3 open whole.

Never write the files in `format_3/` again. Its `.json` file holds what they answered when they were saved.
"""

import json
from pathlib import Path

from support.released import assert_same_arm

from epigrad_ros import ArmMemory

FILES = Path(__file__).with_name("format_3")


def test_an_arm_from_a_urdf_with_shapes_sockets_a_camera_on_its_wrist_and_a_place():
    memory, saved = ArmMemory.load(FILES / "urdf.npz"), json.loads((FILES / "urdf.json").read_text("utf-8"))
    assert_same_arm(memory, saved)
    assert (memory.robot.text, memory.robot.tool, len(memory.robot.sockets.joints)) == (saved["text"], "tool", 40)
    assert (memory.report.camera_on_wrist, len(memory.robot.shapes.vertices)) == (True, 5)
