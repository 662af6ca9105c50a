"""A seal on a picture, a URDF or a table: a command of ours wrote it, and nobody has edited it since."""

import contextlib
import hashlib
import os
import struct
import zlib
from collections.abc import Callable
from pathlib import Path

from epigrad_ros.errors import FileKeptError
from epigrad_ros.writing import is_vacant, replacing

LABEL = b"epigrad sha256"
PNG_START, PDF_START = b"\x89PNG", b"%PDF"
MAX_SEALED_BYTES = 256 << 20  # no picture of ours is this large, so a larger file need not be read
NOT_OURS = "it is no output of this command, or has been edited since"
PNG_END_BYTES = 12  # the IEND chunk, which must stay the last
TICK, TICKS = 100, 100_000  # nanoseconds that file systems keep of a time, and how many a stamp may be: 10 ms


def sealed(content: bytes) -> bytes:
    """A PNG, PDF or XML file with a hash of itself at its end, in a form that every reader skips."""
    end = _end(content)
    return content[:end] + _seal(content) + content[end:]


def is_sealed(content: bytes) -> bool:
    end = _end(content)
    return sealed(content[: max(end - len(_seal(content)), 0)] + content[end:]) == content


def write_urdf(path: Path, text: str, overwrite: bool) -> None:
    content = text.encode()
    write_ours(path, sealed(content), overwrite, lambda old: has_seal(old) or _head(old, len(content) + 1) == content)


def write_stamped(path: Path, content: bytes, overwrite: bool, header: bytes) -> None:
    """For a format that has no room for a seal: a checksum goes into the last digits of the time of modification.

    Besides a copy of `content`, only a file that begins with `header` and still has its stamp counts as ours.
    """

    def is_ours(old: Path) -> bool:
        time, found = old.stat().st_mtime_ns, _head(old, max(MAX_SEALED_BYTES, 2 * len(content)))
        return found == content or (found.startswith(header) and _stamped(time, found) == time)

    write_ours(path, content, overwrite, is_ours)
    with contextlib.suppress(OSError):
        os.utime(path, ns=(time := _stamped(path.stat().st_mtime_ns, content), time))


def _stamped(time: int, content: bytes) -> int:
    return time - time % (TICK * TICKS) + TICK * (zlib.crc32(content) % TICKS)


def has_seal(path: Path) -> bool:
    return path.is_file() and is_sealed(_head(path, MAX_SEALED_BYTES))


def _head(path: Path, count: int) -> bytes:
    """The first bytes of a file, or none if it cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(min(count, path.stat().st_size))
    except OSError:
        return b""


def write_ours(path: Path, content: bytes, overwrite: bool, is_ours: Callable[[Path], bool]) -> None:
    def check() -> None:
        if path.is_file() and not (is_vacant(path) or is_ours(path)):
            raise FileKeptError(path, NOT_OURS)

    with replacing(path, None if overwrite else check) as file:
        file.write(content)


def _end(content: bytes) -> int:
    return len(content) - PNG_END_BYTES * content.startswith(PNG_START)


def _seal(content: bytes) -> bytes:
    digest = hashlib.sha256(content).hexdigest().encode()
    if content.startswith(PNG_START):
        chunk = b"tEXt" + LABEL + b"\0" + digest
        return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return (b"%% %s %s\n" if content.startswith(PDF_START) else b"<!-- %s %s -->\n") % (LABEL, digest)
