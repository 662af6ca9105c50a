"""`~/markers`, for RViz: where the tool has been, what is unlearned, and how sure the last answer was."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from epigrad_ros.arm import ArmMemory, Box, Examples, JointBox, Sphere
from epigrad_ros.arm.frames.frame import IDENTITY
from epigrad_ros.checks import Array
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert

KNOWN, UNLEARNED, ANSWER = (0.2, 0.5, 0.9, 0.5), (0.9, 0.2, 0.1, 0.4), (0.1, 0.8, 0.2, 0.7)
WORKSPACE_POINTS = 1000
REGION_POINTS = 1000  # shared among the places that have no shape in tool space
DOT = 0.01  # metres across
TEXT = 0.04
FAR = 10.0  # metres; where a box without a side is cut off


class Markers:
    def __init__(self, node: Node, state: NodeState, qos: Any) -> None:
        self._node, self._state = node, state
        self._publisher = node.create_publisher(MarkerArray, "~/markers", qos)
        # The last target that was solved, its frame and its uncertainty.
        self.answer: tuple[Any, Any, float] | None = None

    def publish(self) -> None:
        if not self._publisher.get_subscription_count():
            return
        arm = self._state.known.arm
        markers = [Marker(action=Marker.DELETEALL), *(self._shapes(arm) if arm else ())]
        for number, marker in enumerate(markers):
            marker.id, marker.header.frame_id = number, self._state.known.answer_frame or "world"
        self._publisher.publish(MarkerArray(markers=markers))

    def _shapes(self, arm: ArmMemory) -> Iterator[Marker]:
        if len(samples := arm.samples.thinned(WORKSPACE_POINTS)) and (arm.ready or not arm.robot):
            yield _cloud("workspace", arm.predict(samples.joints).position if arm.robot else samples.positions, KNOWN)
        places = arm.unlearned
        for place in places:
            if shape := _region(arm, place.region, REGION_POINTS // len(places) + 1):
                marker, middle = shape
                label = _shape("names", Marker.TEXT_VIEW_FACING, middle, np.full(3, TEXT), (1.0, 1.0, 1.0, 1.0))
                label.text = place.name
                yield from (marker, label)
        if arm.ready and (answer := self.answer):
            target, frame, radius = answer
            frame = arm.frames.get(frame, IDENTITY) if isinstance(frame, str) else frame
            position = frame.rotation.apply(target) + frame.position
            yield _shape("uncertainty", Marker.SPHERE, position, np.full(3, max(2 * radius, 1e-6)), ANSWER)
            label = _shape(
                "uncertainty", Marker.TEXT_VIEW_FACING, position + np.array([0, 0, TEXT]), np.full(3, TEXT), ANSWER
            )
            label.text = f"±{radius * 1e3:.2g}mm"
            yield label


def _region(arm: ArmMemory, region: Any, count: int) -> tuple[Marker, Array] | None:
    """A region's marker and its middle. One in joint space shows as the tool positions of configurations in it."""
    if isinstance(region, Sphere):
        centre = np.asarray(region.centre)
        return _shape("unlearned", Marker.SPHERE, centre, np.full(3, 2.0 * region.radius), UNLEARNED), centre
    if isinstance(region, Box):
        lower, upper = np.nan_to_num([region.lower, region.upper], neginf=-FAR, posinf=FAR)
        middle = region.origin + Rotation.from_quat(region.orientation.copy()).apply((lower + upper) / 2)
        marker = _shape("unlearned", Marker.CUBE, middle, upper - lower, UNLEARNED)
        marker.pose = convert.pose_of(middle, region.orientation)
        return marker, middle
    if not arm.ready:
        return None
    if isinstance(region, JointBox):
        if not len(seen := arm.samples.joints):
            return None
        joints = np.clip(_thinned(seen, count), region.lower, region.upper)
    else:
        assert isinstance(region, Examples)
        joints = _thinned(region.joints, count)
    positions = arm.predict(joints).position
    return _cloud("unlearned", positions, UNLEARNED), positions.mean(axis=0)


def _thinned(rows: Array, count: int) -> Array:
    return rows[:: -(-len(rows) // count)]


def _cloud(group: str, positions: Array, colour: tuple[float, ...]) -> Marker:
    marker = _shape(group, Marker.SPHERE_LIST, np.zeros(3), np.full(3, DOT), colour)
    marker.points = [convert.point_of(position) for position in positions]
    return marker


def _shape(group: str, kind: int, centre: Array, size: Array, colour: tuple[float, ...]) -> Marker:
    marker = Marker(ns=group, type=kind, color=ColorRGBA(**dict(zip("rgba", colour, strict=True))))
    marker.scale = Vector3(**dict(zip("xyz", size.tolist(), strict=True)))
    marker.pose.position = convert.point_of(centre)
    return marker
