"""Kernels that tell whether a configuration, or a straight move, lies in what was unlearned."""

import math

import numpy as np

from epigrad_ros.arm.kinematics.forward import locate
from epigrad_ros.arm.kinematics.record import EXAMPLE_BLOCK, MAX_REGIONS, Record, workspace
from epigrad_ros.arm.kinematics.transforms import ORIGIN, TURN, wrapped
from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, lean_kernel, routine
from epigrad_ros.memory.projection import project, uncertainty_of

STRIDE = 0.03  # rad between the checks of a move against examples, which have no exact outline
MAX_CHECKS = 1_000_000  # a move that needs more is not taken
LIMIT_SLACK = 1e-6  # a reading this far beyond a limit is rounding
EXAMPLES = 2 * MAX_REGIONS  # their place in `work.leaving`


@inlined
def _joint_gap(model: Record, box: int, joints: Array, joint: int) -> float:
    """How far one joint lies outside a box's sides; negative within them."""
    lower, upper, reading = model.joint_boxes[box, 0, joint], model.joint_boxes[box, 1, joint], joints[joint]
    if model.continuous[joint] and upper - lower < np.inf:
        return abs(wrapped(reading - (lower + upper) / 2)) - (upper - lower) / 2
    return max(lower - reading, reading - upper)


@inlined
def tool_gap(model: Record, region: int, pose: Array) -> float:
    """The distance of a pose's origin from a tool region and its margin; negative within."""
    square, deepest = 0.0, -np.inf
    for i in range(3):
        gap = max(
            model.tool_regions[region, i] - pose[0, ORIGIN + i], pose[0, ORIGIN + i] - model.tool_regions[region, 3 + i]
        )
        square, deepest = square + max(gap, 0.0) ** 2, max(deepest, gap)
    return math.sqrt(square) + min(deepest, 0.0) - model.tool_regions[region, 6] - model.margin


@inlined
def lift(model: Record, work: Record, joints: Array) -> int:
    """Write to `work.inputs` what the contrast looks at, and return how many: the active joints, then the origins
    of the axes and of the tool."""
    count = model.active_count
    for i in range(count):
        joint = model.active[i]
        offset = joints[joint] - model.middle[joint]
        work.inputs[i] = (wrapped(offset) if model.continuous[joint] else offset) / model.unit[joint]
    for axis in range(1, model.axes):
        for i in range(3):
            work.inputs[count + i] = work.frames[axis, ORIGIN + i] - model.centre[i]
        count += 3
    for i in range(3):
        work.inputs[count + i] = work.tool[0, ORIGIN + i] - model.centre[i]
    return count + 3


@inlined
def _contrast(model: Record, work: Record, joints: Array) -> float:
    """How much more familiar the examples are with a configuration than the arm is: a log-ratio of two `U`."""
    count = lift(model, work, joints)
    for i in range(count):
        work.single_inputs[i] = work.inputs[i]
    project(model.contrast_weights[: count + 1], work.single_inputs, work.single_features)
    usual = uncertainty_of(model.contrast_roots[0], work.single_features)
    return math.log(usual / uncertainty_of(model.contrast_roots[1], work.single_features))


@inlined
def _overlap(model: Record, work: Record, joints: Array) -> float:
    """How deep a configuration lies in the balls around the examples; zero outside them all."""
    overlap, square = np.float32(0), np.float32(model.example_radius**2)
    for first in range(0, model.example_count, EXAMPLE_BLOCK):
        distances = work.distances[: min(EXAMPLE_BLOCK, model.example_count - first)]
        for k in range(len(distances)):
            distances[k] = 0
        for i in range(model.active_count):
            joint, examples = model.active[i], model.examples[i, first:]
            reading = np.float32(wrapped(joints[joint]) if model.periodic[joint] else joints[joint] / model.unit[joint])
            period = np.float32(TURN if model.periodic[joint] else np.inf)
            for k in range(len(distances)):
                gap = abs(reading - examples[k])
                gap = min(gap, period - gap)
                distances[k] += gap * gap
        for k in range(len(distances)):
            overlap += max(square - distances[k], np.float32(0))
    return float(overlap / square)


@routine
def example_depth(model: Record, work: Record, joints: Array) -> float:
    """Above zero among the examples; below, the further the lower."""
    depth = _contrast(model, work, joints) - model.contrast_edge if model.contrasted else -np.inf
    overlap = _overlap(model, work, joints) if depth <= 0 else 0.0
    return overlap if overlap > 0 else depth


@routine
def depth_in_unlearned(model: Record, work: Record, joints: Array) -> float:
    """Above zero in what was unlearned, the more the deeper. Follows `locate`."""
    for box in range(model.joint_box_count):
        gap = -np.inf
        for joint in range(model.width):
            gap = max(gap, _joint_gap(model, box, joints, joint))
        if gap <= 0:
            return 10 - gap
    for region in range(model.tool_region_count):
        if tool_gap(model, region, work.tool) <= 0:
            return 10.0
    return example_depth(model, work, joints) if model.example_count else -np.inf


@inlined
def _advance(work: Record, place: int, free: float, stride: float) -> float:
    """The share of a move that may be skipped for one place, which is `free` for that share or entered at zero or
    less. Negative if it has been entered; a place that the move began in is being left until then."""
    if free > 0:
        work.leaving[place] = 0
        return free
    return stride if work.leaving[place] else -1.0


@routine
def clear_move(model: Record, work: Record, start: Array, end: Array) -> bool:
    """Whether the straight move from `start` to `end` enters nothing that was unlearned. Overwrites `work.tool`.

    Each check skips as much of the move as cannot reach any stated region, so none is stepped over.
    """
    longest = travel = 1e-12
    for joint in range(model.width):
        longest = max(longest, abs(end[joint] - start[joint]) / model.unit[joint] * (model.reach[joint] > 0))
        travel += abs(end[joint] - start[joint]) * model.reach[joint]
    for place in range(len(work.leaving)):
        work.leaving[place] = 1
    share, stride, joints = 0.0, STRIDE / longest, work.between
    for _ in range(MAX_CHECKS):
        for joint in range(model.width):
            joints[joint] = start[joint] + share * (end[joint] - start[joint])
        locate(model, work, joints)
        skip = 1.0
        for box in range(model.joint_box_count):
            free = -1.0
            for joint in range(model.width):
                gap = _joint_gap(model, box, joints, joint)
                if gap > 0:
                    free = max(free, gap / abs(end[joint] - start[joint]) + 1e-9)
            skip = min(skip, _advance(work, box, free, stride))
        for region in range(model.tool_region_count):
            gap = tool_gap(model, region, work.tool)
            skip = min(
                skip,
                _advance(work, MAX_REGIONS + region, (gap + model.margin / 4) / travel if gap > 0 else gap, stride),
            )
        if model.example_count:
            skip = min(
                skip, _advance(work, EXAMPLES, -1.0 if example_depth(model, work, joints) > 0 else stride, stride)
            )
        if skip < 0 or share == 1:
            return skip > 0
        share = min(share + skip, 1.0)
    return False


@inlined
def within_limits(model: Record, joints: Array) -> bool:
    for joint in range(model.width):
        if not model.limits[joint, 0] - LIMIT_SLACK <= joints[joint] <= model.limits[joint, 1] + LIMIT_SLACK:
            return False
    return True


@lean_kernel
def inspect(models: Array, joints: Array, allowed: Array, outside: Array, inputs: Array, as_path: bool) -> None:
    """For each row write whether it is within the limits (`allowed`) and `outside` what was unlearned or, `as_path`,
    reached from the row before without entering it. Write the contrast's `inputs` too, if they have rows."""
    model, work = models[0], workspace()
    for row in range(len(joints)):
        allowed[row] = within_limits(model, joints[row])
        if as_path:
            outside[row] = not (row and model.guarded) or clear_move(model, work, joints[row - 1], joints[row])
            if not outside[row]:
                return
        elif model.guarded or len(inputs):
            locate(model, work, joints[row])
            outside[row] = depth_in_unlearned(model, work, joints[row]) <= 0
            for i in range(lift(model, work, joints[row]) if len(inputs) else 0):
                inputs[row, i] = work.inputs[i]
