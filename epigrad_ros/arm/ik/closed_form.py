"""Seeds for every branch of a six-joint arm whose second and third axes are parallel.

The angles follow one after the other from three of Paden and Kahan's subproblems. They are exact for a spherical wrist,
and for three parallel axes before two that meet, as on a UR. A learned chain is only nearly so, and a descent follows.
An angle is held as its cosine and sine.
"""

import math

import numpy as np

from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.transforms import (
    Pose,
    Vector,
    arc_tangent,
    cross,
    dot,
    plus,
    rotated,
    sine_cosine,
    turned,
    vector_at,
)
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, put, routine

NO_CLOSED_FORM, OFFSET_WRIST, EXACT = range(3)
CENTRE, FOOT, FOREARM = range(3)  # the rows of `wrist_points`
BRANCHES = 8  # each has a bit for the shoulder, the elbow and the wrist
PARALLEL = 0.02  # rad between two axes that count as parallel
MEETING, WIDEST_OFFSET = 0.01, 0.25  # shares of the arm's length between two axes: they meet; a seed is still of use
STRAIGHT = 1e-4  # the sine of a wrist's bend below which its first angle is left as it is


def write_closed_form(model: Record, chain: Chain) -> None:
    """Give a `model` that has its limits the geometry of `chain`, if that has a closed form."""
    active = model.active[: model.active_count]
    if not (len(chain) == len(active) == chain.turns.sum() == 6 and np.array_equal(chain.joints, active)):
        return
    frames, drive = chain.frames, chain.drive[:, active]
    directions, pivots = frames[:6, :3, 2], frames[:6, :3, 3]
    sines = np.linalg.norm(np.cross(directions[:-1], directions[1:]), axis=1)
    is_parallel = sines[2] < PARALLEL
    if sines[1] > PARALLEL or sines[[0, 3, 4]].min() < 10 * PARALLEL or np.linalg.cond(drive) > 1e6:
        return

    def foot(point: Array, axis: int) -> Array:
        return pivots[axis] + directions[axis] * (directions[axis] @ (point - pivots[axis]))

    other = 5 if is_parallel else 3
    along = np.linalg.lstsq(np.column_stack([directions[4], -directions[other]]), pivots[other] - pivots[4], rcond=None)
    centre = pivots[4] + along[0][0] * directions[4]
    forearm = foot(centre, 3) if is_parallel else centre
    length = np.linalg.norm(np.diff(frames[:, :3, 3], axis=0), axis=1).sum()
    offset = max(np.linalg.norm(foot(centre, axis) - centre) for axis in (other, 5)) / length
    if offset < WIDEST_OFFSET:
        middle = (model.lower[active] + model.upper[active]) / 2
        put(model, closed_form=EXACT if offset < MEETING else OFFSET_WRIST, wrist_is_parallel=is_parallel)
        put(model, directions=directions, pivots=pivots, wrist_points=[centre, foot(centre, 5), forearm])
        put(model, inverse_home=np.linalg.inv(frames[6])[:3].T.reshape(1, 12), middle_joints=middle)
        put(model, closed_drive=drive, inverse_drive=np.linalg.inv(drive), middle_angles=drive @ middle)


@inlined
def _angle_between(axis: Vector, a: Vector, b: Vector) -> Vector:
    """The turn about `axis` that takes `a` nearest to `b`, and the product of their distances from it."""
    cosine, sine = dot(a, b) - dot(axis, a) * dot(axis, b), dot(axis, cross(a, b))
    size = math.sqrt(cosine * cosine + sine * sine)
    return (cosine / size, sine / size, size) if size > 0 else (1.0, 0.0, 0.0)


@inlined
def _angle_at(axis: Vector, a: Vector, b: Vector, product: float, side: int) -> Vector:
    """One of the two turns about `axis` that give `a` this `product` with `b`, and by what share there is none."""
    cosine, sine, size = _angle_between(axis, a, b)
    wanted = (product - dot(axis, a) * dot(axis, b)) / (size + 1e-300)
    along = min(max(wanted, -1.0), 1.0)
    across = math.sqrt(1 - along * along) * (1.0 if side else -1.0)
    return cosine * along - sine * across, sine * along + cosine * across, abs(wanted) - 1


@inlined
def _ahead(model: Record, axis: int, angle: Vector, a: Vector) -> Vector:
    return turned(vector_at(model.directions, axis, 0), angle[0], angle[1], a)


@inlined
def _back(model: Record, axis: int, angle: Vector, a: Vector) -> Vector:
    return turned(vector_at(model.directions, axis, 0), angle[0], -angle[1], a)


@inlined
def _from_pivot(model: Record, axis: int, point: Vector) -> Vector:
    return plus(point, -1.0, vector_at(model.pivots, axis, 0))


@inlined
def _swung(model: Record, axis: int, angle: Vector, point: Vector) -> Vector:
    return plus(vector_at(model.pivots, axis, 0), 1.0, _ahead(model, axis, angle, _from_pivot(model, axis, point)))


@inlined
def angle_of(value: float) -> Vector:
    sine, cosine = sine_cosine(value)
    return cosine, sine, 0.0


@inlined
def _wrist(model: Record, last_axis: Vector, side: int, if_straight: float) -> tuple[Vector, Vector]:
    """The fourth and fifth angles that put the last axis along `last_axis`."""
    fourth, sixth = vector_at(model.directions, 3, 0), vector_at(model.directions, 5, 0)
    bend = _angle_at(vector_at(model.directions, 4, 0), sixth, fourth, dot(fourth, last_axis), side)
    roll = _angle_between(fourth, _ahead(model, 4, bend, sixth), last_axis)
    return roll if roll[2] > STRAIGHT**2 else angle_of(if_straight), bend


@inlined
def wrist_centre(model: Record, last_angle: Vector) -> Vector:
    """Where the wrist's centre lies against the tool, if the last axis has this angle."""
    return _swung(model, 5, (last_angle[0], -last_angle[1], 0.0), vector_at(model.wrist_points, CENTRE, 0))


@routine
def solve_branch(model: Record, motion: Pose, centre: Vector, branch: int, start: Array, angles: Array) -> float:
    """Write the `angles` (6, 3) at which the tool has made this `motion` from home, and has carried the wrist's
    `centre` along. `start` (6,) are the angles to keep at a singularity. Returns by what share it falls short."""
    first, second = vector_at(model.directions, 0, 0), vector_at(model.directions, 1, 0)
    home, forearm = vector_at(model.wrist_points, CENTRE, 0), vector_at(model.wrist_points, FOREARM, 0)
    point = _from_pivot(model, 0, plus(motion[9:12], 1.0, rotated(motion, centre)))
    waist = _angle_at(first, second, point, dot(second, _from_pivot(model, 0, home)), branch & 1)
    point = plus(vector_at(model.pivots, 0, 0), 1.0, _back(model, 0, waist, point))
    last_axis = _back(model, 0, waist, rotated(motion, vector_at(model.directions, 5, 0)))
    if_straight = start[3]
    if model.wrist_is_parallel:  # the sum of the three parallel angles comes first, and tells where the forearm ends
        for axis in range(1, 3):
            if_straight += start[axis] * dot(vector_at(model.directions, axis, 0), vector_at(model.directions, 3, 0))
        total = _wrist(model, last_axis, branch & 4, if_straight)[0]
        point = plus(point, -1.0, _ahead(model, 3, total, plus(home, -1.0, forearm)))
    lower, upper = _from_pivot(model, 2, forearm), _from_pivot(model, 2, vector_at(model.pivots, 1, 0))
    reach = _from_pivot(model, 1, point)
    product = (dot(lower, lower) + dot(upper, upper) - dot(reach, reach)) / 2
    elbow = _angle_at(vector_at(model.directions, 2, 0), lower, upper, product, branch & 2)
    shoulder = _angle_between(second, plus(_ahead(model, 2, elbow, lower), -1.0, upper), reach)
    if model.wrist_is_parallel:
        if_straight -= _parallel_part(model, 1, shoulder) + _parallel_part(model, 2, elbow)
    roll, bend = _wrist(model, _back(model, 2, elbow, _back(model, 1, shoulder, last_axis)), branch & 4, if_straight)
    fifth = vector_at(model.directions, 4, 0)
    across = _back(model, 2, elbow, _back(model, 1, shoulder, _back(model, 0, waist, rotated(motion, fifth))))
    twist = _angle_between(
        vector_at(model.directions, 5, 0), fifth, _back(model, 4, bend, _back(model, 3, roll, across))
    )
    for axis, angle in enumerate((waist, shoulder, elbow, roll, bend, twist)):
        angles[axis, 0], angles[axis, 1] = angle[0], angle[1]
    return max(waist[2], elbow[2], bend[2])


@inlined
def _parallel_part(model: Record, axis: int, angle: Vector) -> float:
    return arc_tangent(angle[1], angle[0]) * dot(
        vector_at(model.directions, axis, 0), vector_at(model.directions, 3, 0)
    )


@routine
def sides_of(model: Record, angles: Array) -> Vector:
    """For the shoulder, the elbow and the wrist at `angles` (6, 3), the sine of the bend from the singularity."""
    shoulder, elbow = vector_at(angles, 1, 0), vector_at(angles, 2, 0)
    centre = _swung(model, 3, vector_at(angles, 3, 0), vector_at(model.wrist_points, CENTRE, 0))
    centre = _from_pivot(model, 0, _swung(model, 1, shoulder, _swung(model, 2, elbow, centre)))
    lower = _ahead(model, 2, elbow, _from_pivot(model, 2, vector_at(model.wrist_points, FOREARM, 0)))
    upper = _from_pivot(model, 2, vector_at(model.pivots, 1, 0))
    last_axis = _ahead(model, 4, vector_at(angles, 4, 0), vector_at(model.directions, 5, 0))
    return (
        _angle_between(vector_at(model.directions, 0, 0), vector_at(model.directions, 1, 0), centre)[1],
        _angle_between(vector_at(model.directions, 2, 0), lower, upper)[1],
        _angle_between(vector_at(model.directions, 4, 0), last_axis, vector_at(model.directions, 3, 0))[1],
    )
