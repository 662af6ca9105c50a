"""Kernels that tell whether a configuration, or a straight move, lies in what was unlearned."""

import math

import numpy as np

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.forward import locate, reading_of
from epigrad_ros.arm.kinematics.record import INT, REAL, SINGLE, workspace
from epigrad_ros.arm.kinematics.transforms import ORIGIN, TURN, wrapped
from epigrad_ros.arm.scene.record import CLASSIFIER_FEATURES, CLASSIFIER_INPUTS, MAX_REGIONS
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, lean_kernel, on_stack, record_type, routine
from epigrad_ros.memory.projection import project, uncertainty_of

STRIDE = 0.03  # rad between the checks of a move against examples, which have no exact outline
MAX_CHECKS = 1_000_000  # a move that needs more is not taken
LIMIT_SLACK = 1e-6  # a reading this far beyond a limit is rounding
EXAMPLES = 2 * MAX_REGIONS  # their place in `leaving`, after the joint boxes and the tool regions
EXAMPLE_BLOCK = 256  # examples whose distances are summed together

_new_projection = on_stack(
    record_type(("features", SINGLE, (CLASSIFIER_FEATURES,)), ("inputs", SINGLE, (CLASSIFIER_INPUTS,)))
)
_new_block = on_stack(record_type(("distances", SINGLE, (EXAMPLE_BLOCK,))))
_new_sweep = on_stack(record_type(("joints", REAL, (MAX_JOINTS,)), ("leaving", INT, (EXAMPLES + 1,))))


@inlined
def _joint_gap(model: Record, scene: Record, box: int, joints: Array, joint: int) -> float:
    """How far one joint lies outside a box's sides; negative within them."""
    lower, upper, reading = scene.joint_boxes[box, 0, joint], scene.joint_boxes[box, 1, joint], joints[joint]
    if model.wraps[joint] and upper - lower < np.inf:
        return abs(wrapped(reading - (lower + upper) / 2)) - (upper - lower) / 2
    reading = reading if model.continuous[joint] else reading_of(model, joints, joint)
    return max(lower - reading, reading - upper)


@inlined
def tool_gap(scene: Record, region: int, pose: Array) -> float:
    """The distance (m) of the origin of `pose` (1, 12) from a tool region and its margin; negative within."""
    square, deepest = 0.0, -np.inf
    for i in range(3):
        gap = max(
            scene.tool_regions[region, i] - pose[0, ORIGIN + i], pose[0, ORIGIN + i] - scene.tool_regions[region, 3 + i]
        )
        square, deepest = square + max(gap, 0.0) ** 2, max(deepest, gap)
    return math.sqrt(square) + min(deepest, 0.0) - scene.tool_regions[region, 6] - scene.margin


@inlined
def _classifier_inputs(model: Record, work: Record, joints: Array, inputs: Array) -> int:
    """Write to `inputs` what the classifier looks at, and return how many: the active joints, then the origins
    of the axes and of the tool."""
    count = model.active_count
    for i in range(count):
        joint = model.active[i]
        inputs[i] = (reading_of(model, joints, joint) - model.middle[joint]) / model.unit[joint]
    for axis in range(1, model.axes):
        for i in range(3):
            inputs[count + i] = work.frames[axis, ORIGIN + i] - model.centre[i]
        count += 3
    for i in range(3):
        inputs[count + i] = work.tool[0, ORIGIN + i] - model.centre[i]
    return count + 3


@inlined
def _log_ratio(model: Record, scene: Record, work: Record, joints: Array) -> float:
    """How much more familiar the examples are with a configuration than the arm is: a log-ratio of two `U`."""
    projection = _new_projection()
    count = _classifier_inputs(model, work, joints, projection.inputs)
    project(scene.classifier_weights[: count + 1], projection.inputs, projection.features)
    usual = uncertainty_of(scene.classifier_roots[0], projection.features)
    return math.log(usual / uncertainty_of(scene.classifier_roots[1], projection.features))


@inlined
def _overlap(model: Record, scene: Record, joints: Array) -> float:
    """How deep a configuration lies in the balls around the examples; zero outside them all."""
    overlap, square = np.float32(0), np.float32(scene.example_radius**2)
    for first in range(0, scene.example_count, EXAMPLE_BLOCK):
        distances = _new_block().distances[: min(EXAMPLE_BLOCK, scene.example_count - first)]
        for k in range(len(distances)):
            distances[k] = 0
        for i in range(model.active_count):
            joint, examples = model.active[i], scene.examples[i, first:]
            place = reading_of(model, joints, joint)
            reading = np.float32(wrapped(place) if model.periodic[joint] else place / model.unit[joint])
            period = np.float32(TURN if model.periodic[joint] else np.inf)
            for k in range(len(distances)):
                gap = abs(reading - examples[k])
                gap = min(gap, period - gap)
                distances[k] += gap * gap
        for k in range(len(distances)):
            overlap += max(square - distances[k], np.float32(0))
    return float(overlap / square)


@routine
def example_depth(model: Record, scene: Record, work: Record, joints: Array) -> float:
    """Above zero among the examples; below, the further the lower."""
    depth = _log_ratio(model, scene, work, joints) - scene.refusal_level if scene.has_classifier else -np.inf
    overlap = _overlap(model, scene, joints) if depth <= 0 else 0.0
    return overlap if overlap > 0 else depth


@routine
def depth_in_unlearned(model: Record, scene: Record, work: Record, joints: Array) -> float:
    """Above zero in what was unlearned, the more the deeper. Follows `locate`."""
    for box in range(scene.joint_box_count):
        gap = -np.inf
        for joint in range(model.width):
            gap = max(gap, _joint_gap(model, scene, box, joints, joint))
        if gap <= 0:
            return 10 - gap
    for region in range(scene.tool_region_count):
        if tool_gap(scene, region, work.tool) <= 0:
            return 10.0
    return example_depth(model, scene, work, joints) if scene.example_count else -np.inf


@inlined
def _advance(leaving: Array, place: int, free: float, stride: float) -> float:
    """The share of a move that may be skipped for one place, which is `free` for that share or entered at zero or
    less. Negative if it has been entered; a place that the move began in is being left until then."""
    if free > 0:
        leaving[place] = 0
        return free
    return stride if leaving[place] else -1.0


@routine
def is_move_clear(model: Record, scene: Record, work: Record, start: Array, end: Array) -> bool:
    """Whether the straight move from `start` to `end` enters nothing that was unlearned. Overwrites `work.tool`.

    Each check skips as much of the move as cannot reach any stated region, so none is stepped over.
    """
    longest = travel = 1e-12
    for joint in range(model.width):
        longest = max(longest, abs(end[joint] - start[joint]) / model.unit[joint] * (scene.reach[joint] > 0))
        travel += abs(end[joint] - start[joint]) * scene.reach[joint]
    sweep = _new_sweep()
    joints, leaving = sweep.joints, sweep.leaving
    for place in range(len(leaving)):
        leaving[place] = 1
    share, stride = 0.0, STRIDE / longest
    for _ in range(MAX_CHECKS):
        for joint in range(model.width):
            joints[joint] = start[joint] + share * (end[joint] - start[joint])
        locate(model, work, joints)
        skip = 1.0
        for box in range(scene.joint_box_count):
            free = -1.0
            for joint in range(model.width):
                gap = _joint_gap(model, scene, box, joints, joint)
                if gap > 0:
                    free = max(free, gap / abs(end[joint] - start[joint]) + 1e-9)
            skip = min(skip, _advance(leaving, box, free, stride))
        for region in range(scene.tool_region_count):
            gap = tool_gap(scene, region, work.tool)
            skip = min(
                skip,
                _advance(leaving, MAX_REGIONS + region, (gap + scene.margin / 4) / travel if gap > 0 else gap, stride),
            )
        if scene.example_count:
            skip = min(
                skip,
                _advance(leaving, EXAMPLES, -1.0 if example_depth(model, scene, work, joints) > 0 else stride, stride),
            )
        if skip < 0 or share == 1:
            return skip > 0
        share = min(share + skip, 1.0)
    return False


@inlined
def within_limits(model: Record, joints: Array) -> bool:
    for joint in range(model.width):
        place = joints[joint] if model.continuous[joint] else reading_of(model, joints, joint)
        if not model.limits[joint, 0] - LIMIT_SLACK <= place <= model.limits[joint, 1] + LIMIT_SLACK:
            return False
    return True


@inlined
def _passes_end_stop(model: Record, start: Array, end: Array) -> bool:
    """Whether a straight move takes a joint whose readings wrap the wrong way round."""
    for joint in range(model.width):
        travel = reading_of(model, end, joint) - reading_of(model, start, joint)
        if not model.continuous[joint] and abs(end[joint] - start[joint] - travel) > TURN / 2:
            return True
    return False


@lean_kernel
def inspect(
    models: Array, scenes: Array, joints: Array, allowed: Array, outside: Array, inputs: Array, as_path: bool
) -> None:
    """For each row of `joints` (N, n) write whether it is within the limits (`allowed`) and `outside` what was
    unlearned or, `as_path`, reached from the row before without entering it. Write the classifier's `inputs` too,
    if they have rows."""
    model, scene, work = models[0], scenes[0], workspace()
    for row in range(len(joints)):
        allowed[row] = within_limits(model, joints[row])
        if as_path:
            allowed[row] &= not (row and _passes_end_stop(model, joints[row - 1], joints[row]))
            outside[row] = not (row and scene.has_regions) or is_move_clear(
                model, scene, work, joints[row - 1], joints[row]
            )
            if not outside[row]:
                return
        elif scene.has_regions or len(inputs):
            locate(model, work, joints[row])
            outside[row] = depth_in_unlearned(model, scene, work, joints[row]) <= 0
            if len(inputs):
                _classifier_inputs(model, work, joints[row], inputs[row])
