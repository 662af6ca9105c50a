"""How far each joint really is from its reading: gear error, cable coupling and sag under load.

The error of a joint is a sum of smooth terms, and a fine cubic spline for the ripple of its gears.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.chain import axis_motion
from epigrad_ros.arm.kinematics.record import MAX_KNOTS, TERMS
from epigrad_ros.arm.kinematics.transforms import (
    ORIGIN,
    ZERO,
    Pose,
    Vector,
    Z,
    displaced,
    dot,
    plus,
    sine_cosine,
    times,
    vector_at,
)
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, put
from epigrad_ros.errors import EpigradError

# The terms of an axis: its own reading, those of its two neighbours, three harmonics, its lever on a load at the tool
# in any direction, and on the weight of the next three joints if gravity acts along the first axis.
GAIN, BEFORE, AFTER, HARMONICS, LEVER, WEIGHT = 0, 1, 2, 3, 9, 12
TERM_GROUPS = np.array([0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 5, 6, 6, 6])  # terms of a group are expected to be of one size
KNOT_SPACING = 0.05  # rad; resolves the 30 waves a radian that industrial gears show


@dataclass(frozen=True)
class JointErrors:
    """For each of m axes, in radians or metres: the weights of the `terms` (m, TERMS); the coefficients of the `ripple`
    spline (m, MAX_KNOTS) with their variance, on `knot_scale` (m, 3); and the `backlash` (m,), by which the axis is
    beyond its reading after a move upwards."""

    terms: Array
    knot_scale: Array
    ripple: Array
    ripple_variance: Array
    backlash: Array

    @classmethod
    def zero(cls, seen: Array, count: int) -> "JointErrors":
        """No error yet, for axes whose `count` readings cover `seen` (m, 2). Three intervals lie beyond each end."""
        span = np.maximum(seen[:, 1] - seen[:, 0], KNOT_SPACING)
        intervals = np.minimum(np.ceil(span / KNOT_SPACING), min(1 + count // 3, MAX_KNOTS - 9))
        scale = np.column_stack([seen[:, 0] - 3 * span / intervals, intervals / span, intervals + 6])
        flat = np.zeros((len(seen), MAX_KNOTS))
        return cls(np.zeros((len(seen), TERMS)), scale, flat, flat, np.zeros(len(seen)))

    def write(self, record: Record) -> None:
        put(record, has_joint_errors=1, terms=self.terms, knot_scale=self.knot_scale)
        put(record, ripple=self.ripple, ripple_variance=self.ripple_variance)

    def pack(self) -> dict[str, Any]:
        return {
            "terms": self.terms,
            "knot_scale": self.knot_scale,
            "ripple": self.ripple,
            "ripple_variance": self.ripple_variance,
            "backlash": self.backlash,
        }

    @classmethod
    def unpack(cls, section: Section, axes: int) -> "JointErrors":
        scale = section.array("knot_scale", (axes, 3))
        if not ((scale[:, 2] >= 1) & (scale[:, 2] <= MAX_KNOTS - 3)).all():
            raise EpigradError(f"its splines have {scale[:, 2]} intervals; expected 1 to {MAX_KNOTS - 3}")
        ripple, variance = (section.array(name, (axes, MAX_KNOTS)) for name in ("ripple", "ripple_variance"))
        return cls(section.array("terms", (axes, TERMS)), scale, ripple, variance, section.array("backlash", (axes,)))


@inlined
def spline_at(model: Record, axis: int, reading: float) -> tuple[int, Vector, Vector]:
    """The first of the four B-splines that cover `reading`, their values and their slopes."""
    rate, last = model.knot_scale[axis, 1], model.knot_scale[axis, 2] - 1e-9
    place = (reading - model.knot_scale[axis, 0]) * rate
    if not 0 < place < last:
        place, rate = (last if place > 0 else 0.0), 0.0
    first = int(place)
    t = place - first
    u = 1 - t
    values = u * u * u / 6, (4 + t * t * (3 * t - 6)) / 6, (4 + u * u * (3 * u - 6)) / 6, t * t * t / 6
    return first, values, (-rate * u * u / 2, rate * t * (1.5 * t - 2), rate * u * (2 - 1.5 * u), rate * t * t / 2)


@inlined
def has_linear_term(model: Record, axis: int) -> bool:
    """Whether there is such an axis, and an error may grow in step with it, as none can with a continuous one."""
    return 0 <= axis < model.axes and not model.axis_is_continuous[axis]


@inlined
def apply_joint_errors(model: Record, work: Record) -> None:
    """From `work.values`, write the `true_values`, their slopes (`gains`), and the `terms` but for the levers."""
    terms, weights = work.terms, model.terms
    for axis in range(model.axes):
        reading = work.values[axis]
        for term, other in ((GAIN, axis), (BEFORE, axis - 1), (AFTER, axis + 1)):
            terms[axis, term] = work.values[other] - model.axis_middle[other] if has_linear_term(model, other) else 0.0
        gain = 1 + (weights[axis, GAIN] if has_linear_term(model, axis) else 0.0)
        first_sine, first_cosine = sine, cosine = sine_cosine(reading)
        for order in range(3):
            term = HARMONICS + 2 * order
            terms[axis, term], terms[axis, term + 1] = sine, cosine
            gain += (order + 1) * (weights[axis, term] * cosine - weights[axis, term + 1] * sine)
            sine, cosine = sine * first_cosine + cosine * first_sine, cosine * first_cosine - sine * first_sine
        angle = reading
        for term in range(LEVER):
            angle += weights[axis, term] * terms[axis, term]
        first, values, slopes = spline_at(model, axis, reading)
        for knot in range(4):
            angle += model.ripple[axis, first + knot] * values[knot]
            gain += model.ripple[axis, first + knot] * slopes[knot]
        work.true_values[axis], work.gains[axis] = angle, gain


@inlined
def sagged(model: Record, work: Record, pose: Pose) -> Pose:
    """`pose` after each joint has yielded in proportion to its levers. Writes the `motions` and levers."""
    shift = turn = ZERO
    up = times(1 / model.length_scale, vector_at(work.frames, 0, Z))
    for axis in range(model.axes):
        motion = axis_motion(model.table, work.frames, axis, pose[9:12])
        for output in range(6):
            work.motions[axis, output] = motion[output]
        sag = 0.0
        for i in range(3):
            work.terms[axis, LEVER + i] = motion[i] / model.length_scale
            mass = vector_at(work.frames, min(axis + 1 + i, model.axes), ORIGIN)
            work.terms[axis, WEIGHT + i] = dot(up, axis_motion(model.table, work.frames, axis, mass)[0:3])
        for term in range(LEVER, TERMS):
            sag += model.terms[axis, term] * work.terms[axis, term]
        shift, turn = plus(shift, sag, motion[0:3]), plus(turn, sag, motion[3:6])
    return displaced(pose, shift, turn)
