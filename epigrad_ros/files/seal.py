"""A seal in a picture or a URDF, which shows that a command of ours wrote it and that nobody has edited it since."""

import hashlib
import struct
import zlib

LABEL = b"epigrad sha256"
PNG_START, PDF_START = b"\x89PNG", b"%PDF"
PNG_END_BYTES = 12  # the IEND chunk, which must stay the last


def sealed(content: bytes) -> bytes:
    """A PNG, PDF or XML file with a hash of itself at its end, in a form that every reader skips."""
    end = _end(content)
    return content[:end] + _seal(content) + content[end:]


def is_sealed(content: bytes) -> bool:
    end = _end(content)
    return sealed(content[: max(end - len(_seal(content)), 0)] + content[end:]) == content


def _end(content: bytes) -> int:
    return len(content) - PNG_END_BYTES * content.startswith(PNG_START)


def _seal(content: bytes) -> bytes:
    digest = hashlib.sha256(content).hexdigest().encode()
    if content.startswith(PNG_START):
        chunk = b"tEXt" + LABEL + b"\0" + digest
        return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return (b"%% %s %s\n" if content.startswith(PDF_START) else b"<!-- %s %s -->\n") % (LABEL, digest)
