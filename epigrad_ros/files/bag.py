"""Samples from a ROS 2 bag, MCAP or SQLite. Its messages go through the same pairing as the live node's."""

import heapq
import operator
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epigrad_ros.archive import FilePath
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.bag_files import STORAGES, BagFiles, blamed_on_bag, opened
from epigrad_ros.files.cdr import JOINT_STATE, POSE_TYPES, TF_MESSAGE, Decoder
from epigrad_ros.files.options import Options
from epigrad_ros.files.table import Progress
from epigrad_ros.recording import Recording, pair_streams
from epigrad_ros.recording.streams import Streams
from epigrad_ros.recording.transforms import Tree

if TYPE_CHECKING:
    from rosbags.interfaces import Connection

MAX_MESSAGES = 40_000_000  # on the topics that are read: five hours of joints and poses at 1 kHz each
REPORT_EVERY = 10_000  # messages
TAKE_EVERY = 4.0  # s of a bag after which the tool's poses are taken from its transforms

# Arrival, connection, stamp, frame, the names of the joints or of the child frame, and the numbers.
Message = tuple[float, "Connection", float, str, tuple[str, ...], Sequence[float]]


def is_bag(path: FilePath) -> bool:
    return Path(path).is_dir() or Path(path).name.endswith((*STORAGES, ".bag", "metadata.yaml"))


def read_samples(path: FilePath, options: Options, progress: Progress | None = None) -> Recording:
    """The samples of a bag's folder, or of one of its `.mcap` or `.db3` files."""
    streams = Streams(options.joints, bounded=False)
    with opened(Path(path)) as reader:
        everything = reader.connections
        joints = _choose(everything, [JOINT_STATE], options.joint_topics, ["joint_states"], "--joint-topic")
        has_only_tf = not options.pose_topic and {c.msgtype for c in everything} & {TF_MESSAGE, *POSE_TYPES} == {
            TF_MESSAGE
        }
        if options.tf:
            poses = _transforms(everything, options.pose_topic)
        elif has_only_tf:
            frames = _frames(reader, _transforms(everything, None))
            raise EpigradError(f"it has no pose topic; name two frames with --tf BASE TOOL. Its frames are: {frames}")
        else:
            asked = [options.pose_topic] if options.pose_topic else []
            poses = _choose(everything, list(POSE_TYPES), asked, ["tool_pose", "tool_point"], "--pose-topic")
        messages = _Messages(reader, [*joints, *poses], progress)
        merged: Iterator[Message]
        if options.tf:
            tool = _tool_poses(messages.of(poses), *options.tf)
            merged = heapq.merge(tool, messages.of(joints), key=operator.itemgetter(0))
        else:
            merged = messages.of([*joints, *poses])
        oriented = options.orientation != ()
        for received, connection, stamp, frame, names, numbers in merged:
            if connection.msgtype == JOINT_STATE:
                streams.add_joints(stamp, names, numbers, received)
            else:
                streams.add_pose(stamp, numbers[:3], (oriented and numbers[3:]) or None, received, frame)
    source = f"{poses[0].topic} from {options.tf[0]} to {options.tf[1]}" if options.tf else poses[0].topic
    topics = ", ".join(dict.fromkeys(connection.topic for connection in joints))
    streams.ledger.notice("topics", 0, f"Joints: {topics}. Tool: {source}.")
    for notice in reader.notices:
        streams.ledger.notice(notice, 0, notice)
    return pair_streams(streams, options.lag, options.seed)


def _choose(
    connections: Sequence["Connection"], types: list[str], asked: Sequence[str], usual: list[str], option: str
) -> list["Connection"]:
    """The connections of the topics that were asked for, or else of the one that has the usual name or is alone."""
    fitting = [connection for connection in connections if connection.msgtype in types and connection.msgcount]
    topics = sorted({connection.topic.strip("/") for connection in fitting})
    wanted = [topic.strip("/") for topic in asked]
    if not wanted:
        wanted = [topic for topic in usual if topic in topics][:1]
        wanted = wanted or [topic for topic in topics if topic.rpartition("/")[2] in usual] or topics
        if len(wanted) > 1:
            raise EpigradError(f"choose one of its topics with {option}: /{', /'.join(topics)}")
    if not wanted or not set(wanted) <= set(topics):
        kinds = " or ".join(name.rpartition("/")[2] for name in types[:2])
        where = "".join(f" on /{topic}" for topic in wanted if topic not in topics)
        listed = ", ".join(f"{c.topic} ({c.msgcount:,} {c.msgtype.rpartition('/')[2]})" for c in connections[:50])
        raise EpigradError(f"it has no {kinds} messages{where}. Its topics are: {listed or 'none'}")
    return [connection for connection in fitting if connection.topic.strip("/") in wanted]


def _transforms(connections: Sequence["Connection"], topic: str | None) -> list["Connection"]:
    """Those of one tf topic, and after them those of its static twin. Each namespace has a tree of its own."""
    moving = _choose(
        [c for c in connections if not _is_static(c)], [TF_MESSAGE], [topic] if topic else [], ["tf"], "--pose-topic"
    )
    twin = f"{moving[0].topic.strip('/')}_static"
    return moving + [c for c in connections if c.msgtype == TF_MESSAGE and c.topic.strip("/") == twin]


def _is_static(connection: "Connection") -> bool:
    return connection.topic.endswith("_static")


def _frames(reader: BagFiles, transforms: Sequence["Connection"]) -> str:
    tree = Tree()
    for received, connection, stamp, parent, (child,), numbers in _Messages(reader, transforms, None).of(transforms):
        tree.add(parent, child, stamp, numbers, received, _is_static(connection))
    return tree.listed()


def _tool_poses(transforms: Iterator[Message], base: str, tool: str) -> Iterator[Message]:
    """What a node would have made of these `transforms` as they came."""
    tree, due, count = Tree(), 0.0, 0

    def take(connection: "Connection") -> list[Message]:
        return [(received, connection, stamp, base, (), pose) for stamp, received, pose in tree.take(base, tool)]

    for received, connection, stamp, parent, (child,), numbers in transforms:
        if received > due or tree.disrupts(child, stamp, _is_static(connection)):
            yield from (poses := take(connection))
            due, count = received + TAKE_EVERY, count + len(poses)
        tree.add(parent, child, stamp, numbers, received, _is_static(connection))
    yield from (poses := take(connection) if due else [])
    if not count + len(poses):
        raise EpigradError(tree.obstacle(base, tool) or f"the transform from '{base}' to '{tool}' never changes")


class _Messages:
    """Decodes messages of an open bag, and reports the share of those on `connections` that is done."""

    def __init__(self, reader: BagFiles, connections: Sequence["Connection"], progress: Progress | None) -> None:
        self._reader, self._progress, self._done = reader, progress, 0
        self._total = sum(connection.msgcount for connection in connections)
        self._check(self._total)

    def of(self, connections: Sequence["Connection"]) -> Iterator[Message]:
        """Each joint state, pose or transform on these connections, in the order of arrival."""
        decoders: dict[Any, Decoder] = {connection.id: Decoder(connection.msgtype) for connection in connections}
        with blamed_on_bag():
            for count, (connection, arrival, data) in enumerate(self._reader.messages(connections), 1):
                try:
                    records = decoders[connection.id](data)
                except struct.error as error:
                    raise EpigradError(f"message {count:,} read, on {connection.topic}, is damaged: {error}") from None
                for stamp, frame, names, numbers in records:
                    yield 1e-9 * arrival, connection, stamp, frame, names, numbers
                if not count % REPORT_EVERY:
                    self._done += REPORT_EVERY
                    self._check(self._done)
                    if self._progress:
                        self._progress(min(self._done / self._total, 1))

    @staticmethod
    def _check(count: int) -> None:
        if count > MAX_MESSAGES:
            raise EpigradError(f"it has {count:,} messages to read, past the limit of {MAX_MESSAGES:,}")
