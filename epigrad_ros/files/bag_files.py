"""The messages in a bag's storage files, whatever its metadata says and however its recording ended."""

import contextlib
import re
import shutil
import struct
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from epigrad_ros.errors import EpigradError

if TYPE_CHECKING:
    from rosbags.interfaces import Connection
    from rosbags.rosbag2 import Reader

STORAGES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
ZSTD_MAGIC, MCAP_MAGIC = b"\x28\xb5\x2f\xfd", b"\x89MCAP0\r\n"
# Each record of an MCAP file begins with its opcode and its length. These two end one that has no summary.
RECORD, DATA_END, FOOTER = struct.Struct("<BQ"), 0x0F, 0x02
ENDING = RECORD.pack(DATA_END, 4) + bytes(4) + RECORD.pack(FOOTER, 20) + bytes(20) + MCAP_MAGIC
LAST_OF_DATA = 0x0C  # records with a higher opcode come only after the data


class BagFiles:
    """`connections` has one for each topic and type, and `notices` what had to be mended."""

    def __init__(self, readers: list["Reader"], notices: list[str]) -> None:
        self._readers, self.notices = readers, notices
        merged: dict[tuple[str, str], Connection] = {}
        for each in (connection for reader in readers for connection in reader.connections):
            first = merged.get(key := (each.topic, each.msgtype), each._replace(id=len(merged), msgcount=0))
            merged[key] = first._replace(msgcount=first.msgcount + each.msgcount)
        self.connections = list(merged.values())

    def messages(self, connections: Collection["Connection"]) -> Iterator[tuple["Connection", int, bytes]]:
        """Each with its connection and its arrival in nanoseconds, file by file."""
        import zstandard

        wanted, inflate = {(each.topic, each.msgtype): each for each in connections}, zstandard.ZstdDecompressor()
        for reader in self._readers:
            own = {each.id: found for each in reader.connections if (found := wanted.get((each.topic, each.msgtype)))}
            for each, arrival, data in reader.messages([c for c in reader.connections if c.id in own]) if own else ():
                yield (
                    own[each.id],
                    arrival,
                    inflate.decompressobj().decompress(data) if data[:4] == ZSTD_MAGIC else data,
                )


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BagFiles]:
    """A bag's folder, its `metadata.yaml`, or one of its files."""
    from rosbags.rosbag2 import Reader

    path = path.parent if path.name == "metadata.yaml" else path
    if not path.exists():
        raise EpigradError("No such file or directory")
    if path.suffix == ".bag" and path.is_file():
        raise EpigradError("it is a ROS 1 bag; convert it with rosbags-convert")
    with contextlib.ExitStack() as stack:
        scratch, readers, notices = Path(stack.enter_context(tempfile.TemporaryDirectory())), [], list[str]()
        with blamed_on_bag():
            for number, file in enumerate(_files_in(path) if path.is_dir() else [path]):
                readers.append(stack.enter_context(Reader(_readable(file, scratch / str(number), notices))))
        yield BagFiles(readers, notices)


@contextlib.contextmanager
def blamed_on_bag() -> Iterator[None]:
    try:
        yield
    except EpigradError:
        raise
    except Exception as error:  # SQLite, the decompressors and rosbags raise unrelated types on a broken file
        raise EpigradError(f"it is damaged, unfinished or not a ROS 2 bag ({error})") from error


def _files_in(folder: Path) -> list[Path]:
    """In the order of their numbers. One that is being compressed is there twice."""
    files = {
        file.name.removesuffix(".zstd"): file for file in sorted(folder.iterdir())[::-1] if file.name.endswith(STORAGES)
    }
    if not files:
        raise EpigradError("the folder has no .mcap or .db3 file")
    return [files[name] for name in sorted(files, key=lambda name: [*map(int, re.findall(r"\d+", name))])]


def _readable(file: Path, stem: Path, notices: list[str]) -> Path:
    """`file` at `stem`, decompressed and mended. SQLite would take a `#` or a `?` in its own path for a URI's."""
    import zstandard

    plain = stem.with_suffix(Path(file.name.removesuffix(".zstd")).suffix)
    if file.suffix == ".zstd":
        with zstandard.open(file, "rb") as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
    else:
        plain.symlink_to(file.resolve())
    with plain.open("rb") as source:
        size = source.seek(0, 2)
        source.seek(max(size - len(MCAP_MAGIC), 0))
        if plain.suffix != ".mcap" or (source.read() == MCAP_MAGIC and size > len(MCAP_MAGIC)):
            return plain
        notices.append(f"The recording of {file.name} was cut short; what is whole in it is read.")
        with (mended := stem.with_suffix(".mended.mcap")).open("wb") as target:
            _copy_whole_records(source, size, target)
    return mended


def _copy_whole_records(source: BinaryIO, size: int, target: BinaryIO) -> None:
    source.seek(0)
    target.write(source.read(len(MCAP_MAGIC)))
    while len(head := source.read(RECORD.size)) == RECORD.size:
        opcode, length = RECORD.unpack(head)
        if not 0 < opcode <= LAST_OF_DATA or opcode == FOOTER or source.tell() + length > size:
            break
        target.write(head + source.read(length))
    target.write(ENDING)
