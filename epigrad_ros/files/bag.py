"""Samples from a ROS 2 bag, MCAP or SQLite. Its messages go through the same pairing as the live node's."""

import heapq
import operator
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epigrad_ros.archive import FilePath
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.cdr import JOINT_STATE, POSE_TYPES, TF_MESSAGE, Decoder
from epigrad_ros.files.options import Options
from epigrad_ros.files.table import Progress
from epigrad_ros.files.transforms import Message, Tree
from epigrad_ros.recording import Recording, pair_streams
from epigrad_ros.recording.streams import Streams

if TYPE_CHECKING:
    from rosbags.interfaces import Connection
    from rosbags.rosbag2 import Reader

MAX_MESSAGES = 40_000_000  # on the topics that are read: five hours of joints and poses at 1 kHz each
REPORT_EVERY = 10_000  # messages


def is_bag(path: FilePath) -> bool:
    return Path(path).is_dir() or Path(path).suffix in (".mcap", ".db3", ".bag") or Path(path).name == "metadata.yaml"


def read_samples(path: FilePath, options: Options, progress: Progress | None = None) -> Recording:
    """The samples of a bag's folder, or of one of its `.mcap` or `.db3` files."""
    streams = Streams(options.joints, bounded=False)
    with _opened(Path(path)) as reader:
        everything = reader.connections
        joints = _choose(everything, [JOINT_STATE], options.joint_topics, ["joint_states"], "--joint-topic")
        transforms = [connection for connection in everything if connection.msgtype == TF_MESSAGE]
        if options.tf:
            poses = transforms
        elif transforms and not options.pose_topic and not any(c.msgtype in POSE_TYPES for c in everything):
            frames = _tree(_Messages(reader, transforms, None), transforms).listed()
            raise EpigradError(f"it has no pose topic; name two frames with --tf BASE TOOL. Its frames are: {frames}")
        else:
            asked = [options.pose_topic] if options.pose_topic else []
            poses = _choose(everything, list(POSE_TYPES), asked, ["tool_pose", "tool_point"], "--pose-topic")
        messages = _Messages(reader, [*joints, *poses], progress)
        merged: Iterator[Message]
        if options.tf:
            tool = _tree(messages, transforms, options.tf).poses(*options.tf, messages.of(transforms))
            merged = heapq.merge(tool, messages.of(joints), key=operator.itemgetter(0))
        else:
            merged = messages.of([*joints, *poses])
        oriented = options.orientation != ()
        for received, kind, stamp, frame, names, numbers in merged:
            if kind == JOINT_STATE:
                streams.add_joints(stamp, names, numbers, received)
            else:
                streams.add_pose(stamp, numbers[:3], (oriented and numbers[3:]) or None, received, frame)
    source = f"/tf from {options.tf[0]} to {options.tf[1]}" if options.tf else poses[0].topic
    topics = ", ".join(dict.fromkeys(connection.topic for connection in joints))
    streams.ledger.notice("topics", 0, f"Joints: {topics}. Tool: {source}.")
    return pair_streams(streams, options.lag, options.seed)


@contextmanager
def _opened(path: Path) -> Iterator["Reader"]:
    from rosbags.rosbag2 import Reader

    path = path.parent if path.name == "metadata.yaml" else path
    if not path.exists():
        raise EpigradError("No such file or directory")
    if path.suffix == ".bag" and path.is_file():
        raise EpigradError("it is a ROS 1 bag; convert it with rosbags-convert")
    if path.is_dir() and not (path / "metadata.yaml").exists():
        raise EpigradError("the folder has no metadata.yaml; name its .mcap or .db3 files, or run `ros2 bag reindex`")
    with _blamed_on_bag():
        reader = Reader(path)
        reader.open()
    try:
        yield reader
    finally:
        reader.close()


@contextmanager
def _blamed_on_bag() -> Iterator[None]:
    try:
        yield
    except EpigradError:
        raise
    except Exception as error:  # SQLite, the decompressors and rosbags raise unrelated types on a broken file
        raise EpigradError(f"it is damaged, unfinished or not a ROS 2 bag ({error})") from error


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


def _tree(messages: "_Messages", transforms: Sequence["Connection"], ends: tuple[str, str] | None = None) -> Tree:
    """The frames of a bag, read until `ends` are connected."""
    tree = Tree()
    static = [connection for connection in transforms if connection.topic.endswith("tf_static")]
    for _, _, _, parent, (child,), numbers in messages.of(static, counted=False):
        tree.add(parent, child, numbers)
    for _, _, _, parent, (child,), _ in messages.of([c for c in transforms if c not in static], counted=False):
        if tree.add(parent, child) and ends and tree.connects(*ends):
            break
    return tree


class _Messages:
    """Decodes messages of an open bag, and reports the share of those on `connections` that is done."""

    def __init__(self, reader: "Reader", connections: Sequence["Connection"], progress: Progress | None) -> None:
        self._reader, self._progress, self._done = reader, progress, 0
        self._total = sum(connection.msgcount for connection in connections)
        self._check(self._total)

    def of(self, connections: Sequence["Connection"], counted: bool = True) -> Iterator[Message]:
        """Each joint state, pose or transform on these connections, in the order of arrival."""
        if not connections:
            return  # rosbags would take that for all of them
        decoders: dict[Any, Decoder] = {connection.id: Decoder(connection.msgtype) for connection in connections}
        with _blamed_on_bag():
            for count, (connection, arrival, data) in enumerate(self._reader.messages(connections), 1):
                try:
                    records, values = decoders[connection.id](data)
                except struct.error as error:
                    raise EpigradError(f"message {count:,} read, on {connection.topic}, is damaged: {error}") from None
                for record in records:
                    stamp = values[record.stamp] + 1e-9 * values[record.stamp + 1]
                    yield 1e-9 * arrival, connection.msgtype, stamp, record.frame, record.names, values[record.numbers]
                if counted and not count % REPORT_EVERY:
                    self._done += REPORT_EVERY
                    self._check(self._done)
                    if self._progress:
                        self._progress(min(self._done / self._total, 1))

    @staticmethod
    def _check(count: int) -> None:
        if count > MAX_MESSAGES:
            raise EpigradError(f"it has {count:,} messages to read, past the limit of {MAX_MESSAGES:,}")
