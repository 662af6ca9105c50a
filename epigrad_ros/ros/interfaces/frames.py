"""`~/set_tool` and `~/set_frame`."""

import functools
from typing import Any

from geometry_msgs.msg import Point, Pose

from epigrad_ros.arm import ArmMemory, Frame
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert, limits
from epigrad_ros.ros.interfaces.saving import Saving
from epigrad_ros.ros.runtime.threads import CallbackThread
from epigrad_ros.srv import SetFrame


class Frames:
    def __init__(self, state: NodeState, saving: Saving, thread: CallbackThread) -> None:
        self._state, self._saving = state, saving
        for noun in ("tool", "frame"):
            thread.serve(SetFrame, f"~/set_{noun}", functools.partial(self._set, noun))

    def _set(self, noun: str, request: Any, response: Any) -> None:
        self._state.check_unblocked()
        arm, name = self._state.known.require_arm(), limits.short("name", request.name)
        if request.remove + bool(request.touches) + (request.pose.position != Point()) > 1:
            raise EpigradError("the request has more than one of a position, touches and remove")
        if request.remove:
            (arm.remove_tool if noun == "tool" else arm.remove_frame)(name)
        else:
            response.frame = convert.named_frame_of(
                name, _tool(arm, request) if noun == "tool" else _frame(self._state, arm, request)
            )
        response.success = True
        self._state.acknowledge(noun, name, True, "removed" if request.remove else "set")
        self._saving.soon()


def _tool(arm: ArmMemory, request: Any) -> Frame:
    if request.tool:
        raise EpigradError("the field tool is for the touches of a frame; a tool's own name goes in name")
    orientation = convert.xyzw(request.pose.orientation)
    if request.touches:
        touches = convert.joint_rows_of("touches", request, arm.joint_names)
        return arm.find_tool(request.name, touches, orientation, request.parent)
    return arm.set_tool(request.name, convert.xyz(request.pose.position), orientation, request.parent)


def _frame(state: NodeState, arm: ArmMemory, request: Any) -> Frame:
    if not request.touches:
        pose = convert.xyz(request.pose.position), convert.xyzw(request.pose.orientation)
        return arm.set_frame(request.name, *pose, state.frame_named(request.parent))
    if request.parent or request.pose != Pose():
        raise EpigradError("a frame that is found by touches takes neither a pose nor a parent")
    return arm.find_frame(request.name, convert.joint_rows_of("touches", request, arm.joint_names), request.tool)
