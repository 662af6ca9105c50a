"""Standard messages to arrays, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion
from numpy.typing import ArrayLike
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from epigrad_ros import checks
from epigrad_ros.arm import Frame
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.msg import Configuration, NamedFrame, Task
from epigrad_ros.ros import limits

LONGEST_TIME = 2**31 - 1  # seconds that a time message holds
_TASK_FIELDS = tuple(Task.get_fields_and_field_types())


def seconds(stamp: Any) -> float:
    """A `Time` or a `Duration` in seconds."""
    return stamp.sec + stamp.nanosec * 1e-9


def stamp_of(time: float) -> Time:
    """Seconds as a `Time`."""
    whole, nanoseconds = _split(time)
    return Time(sec=whole, nanosec=nanoseconds)


def _split(time: float) -> tuple[int, int]:
    if not abs(time) <= LONGEST_TIME:
        raise EpigradError(f"{time:.3g} s is longer than a ROS message can hold")
    return divmod(round(time * 1e9), 1_000_000_000)


def xyz(point: Any) -> tuple[float, float, float]:
    return point.x, point.y, point.z


def xyzw(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.x, quaternion.y, quaternion.z, quaternion.w


def point_of(position: Array) -> Point:
    """From (3,), in metres."""
    x, y, z = position.tolist()
    return Point(x=x, y=y, z=z)


def quaternion_of(orientation: Array) -> Quaternion:
    """From (4,), as x, y, z, w."""
    x, y, z, w = orientation.tolist()
    return Quaternion(x=x, y=y, z=z, w=w)


def pose_of(position: ArrayLike, orientation: ArrayLike | None = None) -> Pose:
    """From (3,) in metres and (4,) as x, y, z, w. Without an orientation, the pose is not turned."""
    turned = Quaternion() if orientation is None else quaternion_of(np.asarray(orientation, float))
    return Pose(position=point_of(np.asarray(position, float)), orientation=turned)


def poses_of(field: str, poses: Sequence[Any], position_only: bool) -> tuple[Array, Array | None]:
    """The positions (N, 3) and the orientations (N, 4) of one or more poses."""
    limits.within(field, len(poses), limits.MAX_TARGETS, "poses")
    if not poses:
        raise EpigradError(f"{field} is empty; expected at least one pose")
    positions = np.array([xyz(pose.position) for pose in poses])
    return positions, None if position_only else np.array([xyzw(pose.orientation) for pose in poses])


def target_of(request: Any) -> tuple[tuple[float, ...], tuple[float, ...] | None]:
    """The position of a request's `target` and, unless it is `position_only`, its orientation."""
    pose = request.target.pose
    return xyz(pose.position), None if request.position_only else xyzw(pose.orientation)


def task_of(message: Any, frame: str | Frame) -> dict[str, Any]:
    """The fields of a `Task` that are set, and the `frame` if there is one, as the library takes them."""
    task = {name: value for name in _TASK_FIELDS if (value := getattr(message, name))}
    return {**task, "frame": frame} if frame else task


def named_frame_of(name: str, frame: Frame) -> Any:
    spreads = {"uncertainty": frame.uncertainty, "orientation_uncertainty": frame.orientation_uncertainty}
    return NamedFrame(name=name, pose=pose_of(frame.position, frame.orientation), lost=frame.lost, **spreads)


def columns_of(field: str, names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each of the `wanted` joints stands in `names`, which may hold others too."""
    limits.within(field, len(names), limits.MAX_NAMES, "joints")
    places = {name: column for column, name in enumerate(names)}
    if len(places) < len(names):
        raise EpigradError(f"{field} names a joint twice")
    if missing := [name for name in wanted if name not in places]:
        unknown = [name for name in names if name not in wanted]
        also = f", and has the unknown '{unknown[0][: limits.MAX_NAME_LENGTH]}'" if unknown else ""
        raise EpigradError(f"{field} has no joint '{missing[0]}'{also}; this memory has: {', '.join(wanted)}")
    return [places[name] for name in wanted]


def joints_of(field: str, state: Any, wanted: Sequence[str]) -> Array | None:
    """(len(wanted),): a `JointState`'s positions (rad or m) in the order of `wanted`, or `None` if it is empty."""
    names, count = state.name, len(state.position)
    if not names and not count:
        return None
    if count != len(names or wanted):
        raise EpigradError(f"{field} has {count:,} positions for {len(names or wanted):,} joints")
    values = np.frombuffer(state.position)
    return values if not names or tuple(names) == wanted else values[columns_of(field, names, wanted)]


def rows_of(field: str, points: Sequence[Any], width: int, most: int, part: str = "positions") -> Array:
    """(len(points), width): the positions, or another `part`, of each of at most `most` points, all finite."""
    limits.within(field, len(points), most, "rows")
    rows = [getattr(point, part) for point in points]
    for number, row in enumerate(rows):
        if len(row) != width:
            raise EpigradError(f"{field} row {number} has {len(row):,} {part} for {width} joints")
    return checks.finite(field, np.array(rows).reshape(len(points), width))


def joint_rows_of(field: str, message: Any, wanted: Sequence[str]) -> Array:
    """(N, len(wanted)): the configurations in a `field` of a `message` whose `joint_names` give their order."""
    names = message.joint_names or wanted
    columns = columns_of("joint_names", names, wanted)
    return rows_of(field, getattr(message, field), len(names), limits.MAX_EXAMPLES)[:, columns]


def configurations_of(rows: Array) -> list[Any]:
    """A `Configuration` for each row of joints (N, n)."""
    return [Configuration(positions=row) for row in rows.tolist()]


def trajectory_of(
    names: Sequence[str], times: Array, joints: Array, velocities: Array | None = None, stamp: float | None = None
) -> JointTrajectory:
    """A point for each of `times` (N,), with rows (N, n). Without a `stamp`, the times count from its arrival."""
    _split(float(np.abs(times).max(initial=0)))
    wholes, parts = (each.tolist() for each in np.divmod(np.rint(times * 1e9).astype(np.int64), 1_000_000_000))
    points = [JointTrajectoryPoint() for _ in wholes]
    for point, whole, part in zip(points, wholes, parts, strict=True):
        duration = point.time_from_start
        duration.sec, duration.nanosec = whole, part
    for field, rows in (("positions", joints), ("velocities", velocities)):
        if rows is not None:
            values, size = np.asarray(rows, float).tobytes(), 8 * rows.shape[1]
            for row, point in enumerate(points):
                getattr(point, field).frombytes(values[row * size : (row + 1) * size])
    message = JointTrajectory(joint_names=list(names), points=points)
    message.header.stamp = stamp_of(stamp or 0.0)
    return message
