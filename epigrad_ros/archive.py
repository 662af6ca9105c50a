"""The file format of every saved memory: named arrays in a `.npz`, with a version and a checksum, and no pickle."""

import hashlib
import itertools
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.writing import FilePath, replacing

FORMAT_VERSION = 3
MAX_BYTES = 1 << 30  # unpacked; an arm at its largest capacity takes a tenth of this
MAX_ARRAYS = 50_000
HEADER = ("kind", "format_version", "checksum", "writer")  # the arrays that describe a file, beside its content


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

    def arrays(self) -> dict[str, Array]:
        """All of them by their paths within this section, unchecked."""
        inside = (key for key in self._arrays if key.startswith(self._prefix))
        return {key.removeprefix(self._prefix): self._arrays[key] for key in inside}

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


def save(path: FilePath, kind: str, content: Mapping[str, Any], check: Callable[[], None] | None = None) -> str:
    """Write `content`, whose values are arrays, scalars, or mappings of the same, and return the file's checksum.

    `None` is left out. `check` guards an existing file, as in `replacing`.
    """
    arrays = dict(flattened({**content, "kind": kind, "format_version": FORMAT_VERSION}))
    _check_size(len(arrays) + 1, sum(array.nbytes + 1024 for array in arrays.values()))
    checksum = checksum_of(arrays)
    with replacing(path, check) as file:
        np.savez(file, **arrays, checksum=checksum)  # type: ignore[arg-type]
    return checksum


def load[Built](path: FilePath, kind: str, build: Callable[[Section], Built]) -> Built:
    """Read a file of this `kind` and hand it to `build`."""
    try:
        return build(read(path, kind))
    except EpigradError as error:
        raise EpigradError(f"cannot load {path}: {error}") from error


def read(path: FilePath, kind: str) -> Section:
    """The arrays of an undamaged file of this `kind`. An error speaks of the file as "it"."""
    arrays = _read(path)
    root = Section(arrays)
    if (version := root.value("format_version", int)) > FORMAT_VERSION:
        raise EpigradError(f"it has format version {version}, newer than {FORMAT_VERSION}; upgrade epigrad_ros")
    if root.value("checksum", str) != checksum_of(arrays):
        raise EpigradError("it is damaged: the content does not match its checksum")
    if (found := root.value("kind", str)) != kind:
        raise EpigradError(f"it holds a memory of kind '{found}', not '{kind}'")
    return root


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


def checksum_of(arrays: Mapping[str, Array]) -> str:
    """A SHA-256 of named arrays, but for one named `checksum`."""
    digest = hashlib.sha256()
    for name in sorted(arrays.keys() - {"checksum"}):
        digest.update(f"{name} {arrays[name].dtype.str} {arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
