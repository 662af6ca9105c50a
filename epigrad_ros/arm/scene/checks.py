"""Kernels that tell how deep a configuration lies in what was unlearned. Each place is judged by itself."""

import math

import numpy as np

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS, axis_values, walk
from epigrad_ros.arm.kinematics.forward import reading_of
from epigrad_ros.arm.kinematics.record import MAX_AXES, REAL, SINGLE
from epigrad_ros.arm.kinematics.transforms import ORIGIN, TURN, Vector, dot, vector_at, wrapped
from epigrad_ros.arm.scene.body import sphere_at
from epigrad_ros.arm.scene.contact import pair_gap
from epigrad_ros.arm.scene.record import (
    BINDING,
    BOX_LOWER,
    BOX_UPPER,
    CLASSIFIER_FEATURES,
    CLASSIFIER_INPUTS,
    PREFERRED,
)
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, on_stack, record_type, routine
from epigrad_ros.memory.projection import project, uncertainty_of

LIMIT_SLACK = 1e-6  # a reading this far beyond a limit is rounding
EXAMPLE_BLOCK = 256  # examples whose distances are summed together
STATED_DEPTH = 10.0  # a box or a sphere counts as deeper than examples do

_new_projection = on_stack(
    record_type(
        ("features", SINGLE, (CLASSIFIER_FEATURES,)),
        ("inputs", SINGLE, (CLASSIFIER_INPUTS,)),
        ("frames", REAL, (MAX_AXES + 1, 12)),
        ("readings", REAL, (MAX_JOINTS,)),
        ("values", REAL, (MAX_AXES,)),
    )
)
_new_block = on_stack(record_type(("distances", SINGLE, (EXAMPLE_BLOCK,))))


@inlined
def joint_gap(model: Record, scene: Record, box: int, joints: Array, joint: int) -> float:
    """How far one joint lies outside a joint box's sides; negative within them."""
    lower, upper, reading = scene.joint_boxes[box, 0, joint], scene.joint_boxes[box, 1, joint], joints[joint]
    if model.wraps[joint] and upper - lower < np.inf:
        return abs(wrapped(reading - (lower + upper) / 2)) - (upper - lower) / 2
    reading = reading if model.continuous[joint] else reading_of(model, joints, joint)
    return max(lower - reading, reading - upper)


@inlined
def joint_box_gap(model: Record, scene: Record, box: int, joints: Array) -> float:
    """The same for the joint that lies furthest outside."""
    gap = -np.inf
    for joint in range(model.width):
        gap = max(gap, joint_gap(model, scene, box, joints, joint))
    return gap


@inlined
def box_gap(scene: Record, box: int, point: Vector) -> float:
    """The distance (m) of `point` from a box; negative within."""
    square, deepest = 0.0, -np.inf
    for i in range(3):
        along = dot(vector_at(scene.boxes, box, 3 * i), point)
        gap = max(scene.boxes[box, BOX_LOWER + i] - along, along - scene.boxes[box, BOX_UPPER + i])
        square, deepest = square + max(gap, 0.0) ** 2, max(deepest, gap)
    return math.sqrt(square) + min(deepest, 0.0)


@routine
def likeness(model: Record, scene: Record, classifier: int, joints: Array) -> float:
    """How much more familiar a set of examples is with `joints` than the arm is: a log-ratio of two `U`, measured from
    the level of refusal."""
    scratch, table, axes = _new_projection(), scene.classifier_tables[classifier], scene.classifier_axes[classifier]
    readings, width = scratch.readings, model.width
    for joint in range(width):
        readings[joint] = reading_of(model, joints, joint)
        scratch.inputs[joint] = readings[joint]
    axis_values(table, axes, readings, width, scratch.values)
    walk(table, axes, scratch.values, scratch.frames)
    for axis in range(axes):
        for i in range(3):
            scratch.inputs[width + 3 * axis + i] = scratch.frames[axis + 1, ORIGIN + i]
    project(scene.classifier_weights[classifier, : width + 3 * axes + 1], scratch.inputs, scratch.features)
    usual = uncertainty_of(scene.classifier_roots[classifier, 0], scratch.features)
    ratio = usual / uncertainty_of(scene.classifier_roots[classifier, 1], scratch.features)
    return math.log(ratio) - scene.refusal_levels[classifier]


@routine
def ball_gap(model: Record, scene: Record, examples: int, joints: Array) -> float:
    """The distance (rad) of `joints` from the nearest ball around one set of `examples`; negative within."""
    least, last = SINGLE(1e30).view(np.int32), scene.example_starts[examples + 1]
    for first in range(scene.example_starts[examples], last, EXAMPLE_BLOCK):
        distances = _new_block().distances[: min(EXAMPLE_BLOCK, last - first)]
        for k in range(len(distances)):
            distances[k] = 0
        for i in range(model.active_count):
            joint, centres = model.active[i], scene.examples[i, first:]
            place = reading_of(model, joints, joint)
            reading = SINGLE(wrapped(place) if model.periodic[joint] else place / model.unit[joint])
            period = SINGLE(TURN if model.periodic[joint] else np.inf)
            for k in range(len(distances)):
                gap = abs(reading - centres[k])
                gap = min(gap, period - gap)
                distances[k] += gap * gap
        for k in range(len(distances)):  # positive floats order as their bits do, and these can be compared in vectors
            least = min(least, SINGLE(distances[k]).view(np.int32))
    return math.sqrt(np.int32(least).view(SINGLE)) - scene.example_radius


@routine
def depth_in_unlearned(model: Record, scene: Record, work: Record, joints: Array) -> tuple[float, float]:
    """Above zero in what was unlearned or where the arm touches itself, the more the deeper; and else how far within
    the margins in which another answer is preferred: around examples, and with the body in a tool's region.

    Follows `locate`.
    """
    for box in range(scene.joint_box_count):
        gap = joint_box_gap(model, scene, box, joints)
        if gap <= 0:
            return STATED_DEPTH - gap, 0.0
    depth = within_margin = 0.0
    for sphere in range(scene.sphere_count if scene.box_count else 0):
        centre = sphere_at(scene, work, sphere)
        for box in range(scene.box_count):
            gap = box_gap(scene, box, centre)
            depth += max(scene.clearances[BINDING, box, sphere] - gap, 0.0)
            within_margin += max(scene.clearances[PREFERRED, box, sphere] - gap, 0.0) / model.length_scale
    for pair in range(scene.pair_count):
        depth += max(-pair_gap(scene, work, pair, 0.0), 0.0)
    if not depth <= 0:
        return STATED_DEPTH + depth / model.length_scale, 0.0
    for classifier in range(scene.classifier_count):
        like = likeness(model, scene, classifier, joints)
        if not like <= 0:
            return like, 0.0
        within_margin = max(within_margin, like + scene.avoidance_margins[classifier])
    for examples in range(scene.example_sets):
        depth += max(-ball_gap(model, scene, examples, joints), 0.0)
    return depth, within_margin


@inlined
def within_limits(model: Record, joints: Array) -> bool:
    for joint in range(model.width):
        place = joints[joint] if model.continuous[joint] else reading_of(model, joints, joint)
        if not model.limits[joint, 0] - LIMIT_SLACK <= place <= model.limits[joint, 1] + LIMIT_SLACK:
            return False
    return True
