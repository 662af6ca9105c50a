"""Rigid transforms held in scalars, for use inside kernels.

A pose is a tuple of 12: its x, y and z axes, then its origin. A vector is a tuple of 3.
"""

import math
from typing import Any

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined

Vector = tuple[float, ...]
Pose = tuple[float, ...]
Index = Any  # kernels make an index unsigned where that spares the check for a negative one

ZERO: Vector = (0.0, 0.0, 0.0)
X, Y, Z, ORIGIN = 0, 3, 6, 9  # where each vector of a pose begins
TURN = 2 * math.pi
_OCTANT = math.cos(math.pi / 8), math.sin(math.pi / 8)  # the direction of the first octant's middle
HALF_TURN_MARGIN = 1e-8  # of 1 + trace: closer to half a turn, the skew part of a rotation no longer gives its axis


@inlined
def wrapped(angle: float) -> float:
    """The same angle, within ±π."""
    return angle - TURN * np.rint(angle * (1 / TURN))


@inlined
def sine_cosine(angle: float) -> tuple[float, float]:
    """Both to 1e-13, several times faster than libm: Taylor series of a quarter of the angle, doubled twice."""
    x = wrapped(angle) / 4
    s = x * x
    sine = x + x * s * (
        -1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s * (1 / 362880 + s * (-1 / 39916800 + s * (1 / 6227020800)))))
    )
    tail = 1 / 40320 + s * (-1 / 3628800 + s * (1 / 479001600 - s * (1 / 87178291200)))
    cosine = 1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * tail)))
    sine, cosine = 2 * sine * cosine, 1 - 2 * sine * sine
    return 2 * sine * cosine, 1 - 2 * sine * sine


@inlined
def arc_tangent(sine: float, cosine: float) -> float:
    """The angle of a unit vector to 1e-9, faster than libm: an octant, and the Taylor series for the rest, halved."""
    low, high = min(abs(sine), abs(cosine)), max(abs(sine), abs(cosine))
    x = (low * _OCTANT[0] - high * _OCTANT[1]) / (1 + high * _OCTANT[0] + low * _OCTANT[1])
    s = x * x
    angle = math.pi / 8 + 2 * x * (1 + s * (-1 / 3 + s * (1 / 5 + s * (-1 / 7 + s * (1 / 9 - s * (1 / 11))))))
    angle = math.pi / 2 - angle if abs(sine) > abs(cosine) else angle
    return math.copysign(math.pi - angle if cosine < 0 else angle, sine)


@inlined
def plus(a: Vector, scale: Any, b: Vector) -> Vector:
    """`a + scale · b`."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@inlined
def times(scale: float, a: Vector) -> Vector:
    return scale * a[0], scale * a[1], scale * a[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def vector_at(table: Array, row: Index, first: int) -> Vector:
    return table[row, first], table[row, first + 1], table[row, first + 2]


@inlined
def put_vector(table: Array, row: Index, first: int, a: Vector) -> None:
    table[row, first], table[row, first + 1], table[row, first + 2] = a


@inlined
def pose_at(table: Array, row: Index) -> Pose:
    return (
        vector_at(table, row, X) + vector_at(table, row, Y) + vector_at(table, row, Z) + vector_at(table, row, ORIGIN)
    )


@inlined
def put_pose(table: Array, row: int, pose: Pose) -> None:
    for i in range(12):
        table[row, i] = pose[i]


@inlined
def rotated(pose: Pose, a: Vector) -> Vector:
    """A direction given in the frame `pose`, in the world."""
    return plus(plus(times(a[0], pose[0:3]), a[1], pose[3:6]), a[2], pose[6:9])


@inlined
def compose(a: Pose, b: Pose) -> Pose:
    return rotated(a, b[0:3]) + rotated(a, b[3:6]) + rotated(a, b[6:9]) + plus(a[9:12], 1.0, rotated(a, b[9:12]))


@inlined
def turned(axis: Vector, cosine: float, sine: float, a: Vector) -> Vector:
    """`a`, turned about a unit `axis` (Rodrigues' formula)."""
    return plus(plus(times(cosine, a), sine, cross(axis, a)), (1 - cosine) * dot(axis, a), axis)


@inlined
def screwed(pose: Pose, angle: float, distance: float) -> Pose:
    """`pose · Rz(angle) · Tz(distance)`."""
    sine, cosine = sine_cosine(angle)
    x, y, z = pose[0:3], pose[3:6], pose[6:9]
    return plus(times(cosine, x), sine, y) + plus(times(cosine, y), -sine, x) + z + plus(pose[9:12], distance, z)


@inlined
def pose_of(quaternion: Vector, origin: Vector) -> Pose:
    """The pose of a quaternion `x, y, z, w` of any length but zero."""
    x, y, z, w = quaternion
    s = 2 / (x * x + y * y + z * z + w * w)
    first = 1 - s * (y * y + z * z), s * (x * y + z * w), s * (x * z - y * w)
    second = s * (x * y - z * w), 1 - s * (x * x + z * z), s * (y * z + x * w)
    return first + second + cross(first, second) + origin


@inlined
def quaternion_of(pose: Pose) -> Vector:
    """`x, y, z, w` with `w` ≥ 0, from whichever column of `q qᵀ` is long enough to be accurate."""
    x, y, z = pose[0:3], pose[3:6], pose[6:9]
    column = y[2] - z[1], z[0] - x[2], x[1] - y[0], 1 + x[0] + y[1] + z[2]
    if column[3] < 1:
        if x[0] >= max(y[1], z[2]):
            column = 1 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2], column[0]
        elif y[1] >= z[2]:
            column = x[1] + y[0], 1 - x[0] + y[1] - z[2], y[2] + z[1], column[1]
        else:
            column = z[0] + x[2], y[2] + z[1], 1 - x[0] - y[1] + z[2], column[2]
    scale = math.copysign(1 / math.sqrt(dot(column[0:3], column[0:3]) + column[3] ** 2), column[3])
    return (*times(scale, column[0:3]), scale * column[3])


@inlined
def rotation_of(turn: Vector) -> Pose:
    """The rotation given as `4 tan(θ/4)` times its axis: θ times it where small, and smooth up to a whole turn."""
    return pose_of((turn[0], turn[1], turn[2], 2 - dot(turn, turn) / 8), ZERO)


@inlined
def spin_of(turn: Vector, rate: Vector) -> Vector:
    """The angular velocity of `rotation_of(turn)` while `turn` changes at `rate`."""
    square = dot(turn, turn) / 16
    spin = plus(plus(times(1 - square, rate), 0.5, cross(turn, rate)), dot(turn, rate) / 8, turn)
    return times(1 / (1 + square) ** 2, spin)


@inlined
def displaced(pose: Pose, shift: Vector, turn: Vector) -> Pose:
    """`pose` moved by `shift`, and rotated about its own origin by `rotation_of(turn)`."""
    rotation = rotation_of(turn)
    axes = rotated(rotation, pose[0:3]) + rotated(rotation, pose[3:6]) + rotated(rotation, pose[6:9])
    return axes + plus(pose[9:12], 1.0, shift)


@inlined
def turn_between(pose: Pose, target: Pose) -> Vector:
    """The rotation from `pose` to `target` in the world, as `2 sin(θ/2)` times its axis: θ times it, where small."""
    x, y, z = pose[0:3], pose[3:6], pose[6:9]
    u, v, w = target[0:3], target[3:6], target[6:9]
    trace = dot(x, u) + dot(y, v) + dot(z, w)
    if 1 + trace > HALF_TURN_MARGIN:
        return times(1 / math.sqrt(1 + trace), plus(plus(cross(x, u), 1.0, cross(y, v)), 1.0, cross(z, w)))
    # At half a turn, each axis plus its image lies along the rotation's axis; at least one such sum is long.
    axis = plus(x, 1.0, u)
    if dot(axis, axis) < 1:
        axis = plus(y, 1.0, v)
    if dot(axis, axis) < 1:
        axis = plus(z, 1.0, w)
    return times(2 / math.sqrt(dot(axis, axis)), axis)


@inlined
def swing_between(a: Vector, b: Vector) -> Vector:
    """The least rotation from the unit vector `a` to `b`, in the form of `turn_between`."""
    if 1 + dot(a, b) > HALF_TURN_MARGIN:
        return times(math.sqrt(2 / (1 + dot(a, b))), cross(a, b))
    axis = cross(a, (1.0, 0.0, 0.0) if abs(a[0]) < 0.5 else (0.0, 1.0, 0.0))
    return times(2 / math.sqrt(dot(axis, axis)), axis)
