"""The file format of every saved memory: named arrays in a `.npz`, with a version and a checksum, and no pickle."""

import hashlib
import itertools
import os
import secrets
import shutil
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

Built = TypeVar("Built")
FilePath = str | os.PathLike[str]

FORMAT_VERSION = 1
MAX_BYTES = 1 << 30  # unpacked; an arm at its largest capacity takes a tenth of this
MAX_ARRAYS = 50_000


class Section:
    """The arrays under one name of a saved file. Each is checked as it is taken out."""

    def __init__(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        self._arrays = arrays
        self._prefix = prefix

    def __contains__(self, name: str) -> bool:
        key = self._prefix + name
        return key in self._arrays or any(other.startswith(key + "/") for other in self._arrays)

    def section(self, name: str) -> "Section":
        return Section(self._arrays, f"{self._prefix}{name}/")

    def numbered(self) -> Iterator["Section"]:
        """The sections named 0, 1, 2 and so on."""
        return (self.section(str(n)) for n in itertools.takewhile(lambda n: str(n) in self, itertools.count()))

    def array(self, name: str, shape: tuple[int | None, ...], dtype: type = float, infinite: bool = False) -> Array:
        """An array of `float`, `int`, `bool` or `str`. `None` in `shape` is any length; NaN is never accepted."""
        key = self._prefix + name
        if key not in self._arrays:
            raise EpigradError(f"it has no '{key}'")
        array = self._arrays[key]
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        if not fits or array.dtype.kind != np.dtype(dtype).kind:
            raise EpigradError(f"'{key}' is {array.dtype} {array.shape}; expected {dtype.__name__} {shape}")
        if dtype is float and (np.isnan(array) if infinite else ~np.isfinite(array)).any():
            raise EpigradError(f"'{key}' holds a value that is not a finite number")
        return np.asarray(array, dtype=dtype, order="C")

    def value(self, name: str, dtype: type = float, infinite: bool = False) -> Any:
        """One `float`, `int`, `bool` or `str`."""
        return self.array(name, (), dtype, infinite).item()


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk. On any failure, `path` stays as it was."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        if target.exists() and not target.is_file():
            raise OSError("it is not a regular file")
        file = draft.open("xb")
        try:
            with file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EpigradError(f"cannot write {path}: {error.strerror or error}") from error


def save(path: FilePath, kind: str, content: Mapping[str, Any]) -> None:
    """Write `content`, whose values are arrays, scalars, or mappings of the same. `None` is left out."""
    arrays = dict(flattened({**content, "kind": kind, "format_version": FORMAT_VERSION}))
    _check_size(len(arrays) + 1, sum(array.nbytes + 1024 for array in arrays.values()))
    with replacing(path) as file:
        np.savez(file, **arrays, checksum=_checksum(arrays))  # type: ignore[arg-type]


def load(path: FilePath, kind: str, build: Callable[[Section], Built]) -> Built:
    """Read a file of this `kind` and hand it to `build`."""
    try:
        arrays = _read(path)
        root = Section(arrays)
        if (version := root.value("format_version", int)) > FORMAT_VERSION:
            raise EpigradError(f"it has format version {version}, newer than {FORMAT_VERSION}; upgrade epigrad_ros")
        if root.value("checksum", str) != _checksum(arrays):
            raise EpigradError("it is damaged: the content does not match its checksum")
        if (found := root.value("kind", str)) != kind:
            raise EpigradError(f"it holds a memory of kind '{found}', not '{kind}'")
        return build(root)
    except EpigradError as error:
        raise EpigradError(f"cannot load {path}: {error}") from error


def _read(path: FilePath) -> dict[str, Array]:
    if not os.path.isfile(path):
        raise EpigradError("there is no such file")
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            _check_size(len(members), sum(member.file_size for member in members))
            return {
                member.filename.removesuffix(".npy"): np.lib.format.read_array(archive.open(member), allow_pickle=False)
                for member in members
            }
    except EpigradError:
        raise
    except PermissionError as error:
        raise EpigradError(str(error.strerror)) from error
    except Exception as error:  # zipfile and numpy raise a dozen unrelated types on a broken file
        raise EpigradError(f"it is damaged, or not a saved memory ({error})") from error


def _check_size(count: int, size: int) -> None:
    if count > MAX_ARRAYS or size > MAX_BYTES:
        raise EpigradError(f"{count:,} arrays of {size:,} bytes are past the limit of {MAX_ARRAYS:,} and {MAX_BYTES:,}")


def flattened(content: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Each array of `content` under its path, as a file holds it."""
    for name, value in content.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}/")
        elif value is not None:
            yield prefix + name, np.asarray(value, order="C")


def _checksum(arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays.keys() - {"checksum"}):
        digest.update(f"{name} {arrays[name].dtype.str} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
