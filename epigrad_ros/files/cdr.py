"""Reads the few message types that samples come in straight from their bytes, several times faster than in general.

Successive messages of a topic differ only in their stamps and numbers. So the layout of one is compiled to a
`struct.Struct`, and reused while the names and lengths in it stay the same.
"""

import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

JOINT_STATE = "sensor_msgs/msg/JointState"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
# After the header, each has this many strings and then this many numbers: a position, and perhaps a quaternion.
POSE_TYPES = {
    "geometry_msgs/msg/PoseStamped": (0, 7),
    "geometry_msgs/msg/PointStamped": (0, 3),
    "geometry_msgs/msg/PoseWithCovarianceStamped": (0, 7),
    "geometry_msgs/msg/TransformStamped": (1, 7),
    "nav_msgs/msg/Odometry": (1, 7),
}
MAX_LAYOUTS = 16  # remembered for each length of message
MAX_LENGTHS = 256


@dataclass
class Record:
    """Where one stamped thing is among a message's values: a joint state, a pose, or one transform of several."""

    stamp: int  # the place of its seconds; the nanoseconds follow
    frame: str
    names: tuple[str, ...] = ()  # of the joints, or of the child frame
    numbers: slice = field(default_factory=lambda: slice(0))


class Decoder:
    """Decodes the messages of one type. Bytes that are no such message raise `struct.error`."""

    def __init__(self, message_type: str) -> None:
        self._type = message_type
        self._layouts: dict[int, list[_Layout]] = {}

    def __call__(self, data: bytes) -> list[tuple[float, str, tuple[str, ...], tuple[float, ...]]]:
        """The stamp, the frame, the names and the numbers of each of a message's records."""
        records, values = self._unpacked(data)
        return [(values[r.stamp] + 1e-9 * values[r.stamp + 1], r.frame, r.names, values[r.numbers]) for r in records]

    def _unpacked(self, data: bytes) -> tuple[list[Record], tuple[Any, ...]]:
        for layout in self._layouts.get(len(data), ()):
            values = layout.unpack(data)
            if layout.pick_fixed(values) == layout.fixed:
                return layout.records, values
        if len(self._layouts) > MAX_LENGTHS:
            self._layouts.clear()
        layout = _Layout(self._type, data)
        self._layouts[len(data)] = [layout, *self._layouts.get(len(data), ())][:MAX_LAYOUTS]
        return layout.records, layout.unpack(data)


class _Layout:
    """Walks one message. Fields are aligned to their size, counted from the end of a four-byte preamble."""

    def __init__(self, message_type: str, data: bytes) -> None:
        if data[:2] not in (b"\0\0", b"\0\1"):
            raise struct.error("it is not in plain CDR")
        self._data, self._order = data, "><"[data[1]]
        self._format, self._offset, self._values, self._fixed_places = ["2s2x"], 4, 1, [0]
        self.records: list[Record] = []
        if message_type == JOINT_STATE:
            record = self._header()
            record.names = tuple(self._string() for _ in range(self._length()))
            record.numbers = self._numbers(self._length())
        else:
            strings, numbers = POSE_TYPES.get(message_type, (1, 7))
            for _ in range(self._length() if message_type == TF_MESSAGE else 1):
                record = self._header()
                record.names = tuple(self._string() for _ in range(strings))
                record.numbers = self._numbers(numbers)
        self.unpack: Callable[[bytes], tuple[Any, ...]] = struct.Struct(self._order + "".join(self._format)).unpack_from
        self.pick_fixed = operator.itemgetter(*self._fixed_places)
        self.fixed = self.pick_fixed(self.unpack(data))

    def _field(self, code: str, alignment: int, size: int, values: int = 1) -> int:
        """Add a field, and return where its bytes start."""
        padding = -(self._offset - 4) % alignment
        self._format.append(f"{padding}x{code}")
        self._offset += padding + size
        self._values += values
        if self._offset > len(self._data):
            raise struct.error("it is cut short")
        return self._offset - size

    def _length(self) -> int:
        self._fixed_places.append(self._values)
        return struct.unpack_from(self._order + "I", self._data, self._field("I", 4, 4))[0]

    def _string(self) -> str:
        length = self._length()
        self._fixed_places.append(self._values)
        start = self._field(f"{length}s", 1, length)
        return bytes(self._data[start : start + length - 1]).decode(errors="replace")

    def _numbers(self, count: int) -> slice:
        self._field(f"{count}d", 8 if count else 1, 8 * count, count)
        return slice(self._values - count, self._values)

    def _header(self) -> Record:
        stamp = self._values
        self._field("iI", 4, 8, 2)
        self.records.append(Record(stamp, self._string()))
        return self.records[-1]
