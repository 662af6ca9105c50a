"""Turn what a caller passed into arrays, or say what is wrong with it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epigrad_ros.errors import EpigradError

Array = NDArray[Any]

LARGEST = 1e100  # beyond this, sums of squares overflow
QUATERNION_SLACK = 0.1  # rounding moves a unit quaternion's length far less; more means that it is something else


def numbers(name: str, values: ArrayLike) -> Array:
    """`values` as a C-ordered float64 array of any shape. It may hold NaN, and may be the caller's own array."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("got complex numbers")
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise EpigradError(f"{name} must be an array of real numbers: {error}") from None


def writable(array: Array) -> Array:
    """`array` in the one form that kernels are compiled for, copied only if need be."""
    array = np.ascontiguousarray(array, float)
    return array if array.flags.writeable else array.copy()


def finite(name: str, array: Array, largest: float = LARGEST) -> Array:
    """`array` itself, or an error that names its first NaN, infinite or absurdly large entry."""
    if array.size and not (array.min() > -largest and array.max() < largest):
        index = tuple(np.argwhere(~(np.abs(array) < largest))[0])
        place = "".join(f" {word} {i}," for word, i in zip(("row", "column"), index, strict=False))
        place = f" entry {index[0]}" if array.ndim == 1 else place.rstrip(",")
        shown = "NaN" if np.isnan(array[index]) else array[index]
        raise EpigradError(f"{name}{place} is {shown}; expected a finite number below {largest:g}")
    return array


def vector(name: str, values: ArrayLike, length: int) -> Array:
    """`values` as a finite `(length,)` array."""
    array = numbers(name, values)
    if array.shape != (length,):
        got = f"{len(array)} values" if array.ndim == 1 else f"shape {array.shape}"
        raise EpigradError(f"{name} has {got}; expected {length} values")
    return finite(name, array)


def table(name: str, values: ArrayLike, columns: int | None = None, rows: int | None = None) -> Array:
    """`values` as a finite `(rows, columns)` array. Where `columns` is given, one flat row is accepted too."""
    array = numbers(name, values)
    shape = array.shape
    if shape == (columns,):
        array = array[None]
    if array.ndim != 2 or columns not in (None, array.shape[1]) or rows not in (None, len(array)):
        expected = f"({'rows' if rows is None else rows}, {'columns' if columns is None else columns})"
        raise EpigradError(f"{name} has shape {shape}; expected {expected}")
    return finite(name, array)


def quaternions(name: str, values: ArrayLike, rows: int | None = None) -> Array:
    """`values` as `(rows, 4)` unit quaternions, `x, y, z, w`."""
    array = table(name, values, 4, rows)
    lengths = np.sqrt(np.add.reduce(array * array, axis=1, keepdims=True))
    wrong, _ = (np.abs(lengths - 1) > QUATERNION_SLACK).nonzero()
    if len(wrong):
        place = f" row {wrong[0]}" if len(array) > 1 else ""
        length = lengths[wrong[0], 0]
        what = "is a zero quaternion" if length == 0 else f"has length {length:.3g}"
        raise EpigradError(f"{name}{place} {what}; expected a unit quaternion x, y, z, w")
    return array / lengths


def positive(name: str, value: float) -> float:
    """`value` as a finite number above zero."""
    number = numbers(name, value)
    if number.shape != () or not 0 < number < LARGEST:
        raise EpigradError(f"{name} is {value}; expected a finite number above zero")
    return float(number)


def whole(name: str, value: int, least: int, most: int) -> int:
    """`value` as an integer from `least` to `most`."""
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise EpigradError(f"{name} is {value!r}; expected a whole number from {least:,} to {most:,}")
    return int(value)
