"""How every file is written: whole or not at all, and never over something that its writer has not looked at."""

import contextlib
import glob
import itertools
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from epigrad_ros.errors import EpigradError

FilePath = str | os.PathLike[str]
Signature = tuple[int, int, int] | None

WRITE_PERMISSIONS = 0o222


def signature(path: FilePath) -> Signature:
    """Changes whenever the file is written or replaced. `None` if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def is_vacant(path: FilePath) -> bool:
    """Whether there is no file, or an empty one such as `tempfile` makes."""
    return not os.path.exists(path) or not os.path.getsize(path)


def numbered(path: Path) -> Iterator[Path]:
    """`name-2.ext`, `name-3.ext` and so on, beside `name.ext`."""
    return (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))


@contextlib.contextmanager
def replacing(path: FilePath, check: Callable[[], None] | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk. On any failure, `path` stays as it was.

    `check` is called if `path` exists, and raises to keep it. What is written to `path` after that is kept too.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        if checked := signature(target):
            if check:
                check()
            if not target.is_file():
                raise OSError("it is not a regular file")
            if not target.stat().st_mode & WRITE_PERMISSIONS:
                raise OSError("it is read-only")
        file = draft.open("xb")
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            if check and signature(target) != checked:
                raise OSError("another program has just written it")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EpigradError(f"cannot write {path}: {error.strerror or error}") from error


def remove_drafts(path: FilePath) -> None:
    """Delete what writers of `path` left behind when they were killed."""
    target = Path(os.path.realpath(path))
    with contextlib.suppress(OSError):
        for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.part"):
            draft.unlink()
