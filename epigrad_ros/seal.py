"""A seal in a picture or a URDF, which shows that a command of ours wrote it and that nobody has edited it since."""

import hashlib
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
