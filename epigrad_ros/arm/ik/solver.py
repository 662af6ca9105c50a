"""Inverse kinematics: descend from the start, then along the arm's self-motion, then from other starts."""

import math

import numpy as np

from epigrad_ros.arm.ik.descent import descend, squared_miss
from epigrad_ros.arm.kinematics.forward import copy, epistemic, familiarity
from epigrad_ros.arm.kinematics.record import PERTURBATIONS, SEEDS, Record, workspace
from epigrad_ros.arm.kinematics.transforms import ORIGIN, TURN, pose_of, put_pose
from epigrad_ros.arm.scene.checks import clear_move, depth_in_unlearned, tool_gap
from epigrad_ros.checks import LARGEST, QUATERNION_SLACK, Array
from epigrad_ros.compiled import inlined, lean_kernel, routine

SOLVED, NOT_READY, UNREACHABLE, UNLEARNED, TOO_UNCERTAIN, POSITION_ONLY, DISCONTINUOUS, INVALID = range(8)
FIRST, LAST, MAX_STEP, SWEPT, CHAINED = range(5)  # the entries of a plan
STATUS, FAMILIARITY, UNCERTAINTY, SHIFT, TURNED, FIGURES = range(6)  # and of a row of figures

NEAR_STARTS = 8  # tried around a start that is close to the target, before any recalled one
NEAR_SPREAD = 0.06  # rad for each of them so far
CLOSE = 0.8  # squared error, in radians and workspace sizes, within which a start is close
HOPELESS = 2.0  # and beyond which it says nothing of the branch wanted, so that a recalled start does better
LEAP = 0.9  # rad; a close start seldom needs a joint to move further, so an answer that does is a last resort
PATIENCE, HASTE = 8, 2  # stalled steps that a descent is allowed near the start, and elsewhere
HOMESICKNESS = 0.01  # weight of a recalled start's squared distance from the given one, against its pose's
ENOUGH_ANSWERS = 6  # once one is allowed, the best of this many is taken
MOST_ANSWERS = 24  # if none of this many is allowed, no other will be
SLIDES, SLIDE_STEPS = 3, 10  # answers that are moved along the self-motion, and the steps that each may take
SLIDE_LENGTH, PATH_SLIDE_LENGTH = 0.35, 0.05  # rad
RADIUS_95 = 2.6  # squared radius that holds 95% of a round Gaussian, over the trace of its covariance

# An answer's objection is zero if it is all that could be asked, and at or above these if it may not be given.
LEAPING, UNSURE, BLOCKED, TOO_FAR = 100.0, 1e3, 1e4, 1e9


@inlined
def _longest_move(model: Record, work: Record) -> float:
    longest = 0.0
    for joint in model.active[: model.active_count]:
        longest = max(longest, abs(work.joints[joint] - work.start[joint]) / model.unit[joint])
    return longest


@routine
def _objection(model: Record, work: Record) -> float:
    """The second term of `U` for the answer in `work.joints`: is it unlearned, too uncertain, or nearly unlearned?"""
    if work.max_step < np.inf and _longest_move(model, work) > work.max_step:
        return TOO_FAR
    depth = depth_in_unlearned(model, work, work.joints) if model.guarded else -np.inf
    if not depth <= 0:
        return BLOCKED + depth
    work.variance = epistemic(model, work, work.joints, 0)
    if not work.variance <= model.max_variance:
        return UNSURE + math.log(work.variance / model.max_variance)
    if work.swept and model.guarded:
        if not clear_move(model, work, work.start, work.joints):
            return BLOCKED
        return 0.0 if work.on_path else max(depth + model.contrast_comfort, 0.0)
    return max(depth + model.contrast_comfort, 0.0)


@routine
def _slide(model: Record, work: Record, objection: float) -> float:
    """Lower an answer's objection along the self-motion: step aside, descend back onto the target, keep what gains."""
    active, joints, heading = model.active[: model.active_count], work.joints, work.heading
    length, failures = PATH_SLIDE_LENGTH if work.on_path else SLIDE_LENGTH, 0
    copy(joints, work.kept, model.width)
    copy(model.perturbations[0], heading, len(active))
    for step in range(SLIDE_STEPS):
        square = 1e-30
        for i in range(len(active)):
            square += heading[i] ** 2
        for i, joint in enumerate(active):
            place = work.kept[joint] + heading[i] * model.unit[joint] * length / math.sqrt(square)
            joints[joint] = min(max(place, model.lower[joint]), model.upper[joint])
        trial = _objection(model, work) if descend(model, work, HASTE, False, np.inf) else np.inf
        sign = 1.0 if trial < objection else -1.0
        for i, joint in enumerate(active):
            heading[i] = sign * (joints[joint] - work.kept[joint]) / model.unit[joint]
        failures = 0 if trial < objection else failures + 1
        if trial < objection:
            objection = trial
            copy(joints, work.kept, model.width)
        elif failures % 2 == 0:
            if len(active) == 4 + 3 * work.oriented:  # the self-motion is a curve, and both ways lead uphill
                break
            copy(model.perturbations[step], heading, len(active))
        if objection == 0:
            break
    copy(work.kept, joints, model.width)
    return objection


@inlined
def _rank_seeds(model: Record, work: Record) -> None:
    """Score each remembered start by how close its pose is to the target, and its joints to the given start."""
    poses, costs, single = model.seed_poses, work.seed_costs, np.float32
    x = single((work.target[0, ORIGIN] - model.centre[0]) / model.size)
    y = single((work.target[0, ORIGIN + 1] - model.centre[1]) / model.size)
    z = single((work.target[0, ORIGIN + 2] - model.centre[2]) / model.size)
    a, b, c, d = (
        single(work.quaternion[0]),
        single(work.quaternion[1]),
        single(work.quaternion[2]),
        single(work.quaternion[3]),
    )
    weight = single(4 * work.oriented)
    for k in range(SEEDS):
        alike = a * poses[3, k] + b * poses[4, k] + c * poses[5, k] + d * poses[6, k]
        dx, dy, dz = poses[0, k] - x, poses[1, k] - y, poses[2, k] - z
        costs[k] = dx * dx + dy * dy + dz * dz + weight * abs(single(1) - alike * alike)
    for i in range(model.active_count):
        joint = model.active[i]
        reading = single(work.start[joint])
        weight = single(0.0 if model.continuous[joint] else HOMESICKNESS / model.unit[joint] ** 2)
        for k in range(SEEDS):
            gap = model.seed_joints[i, k] - reading
            costs[k] += weight * gap * gap
    for k in range(SEEDS):  # positive floats order as their bits do, and the last bits can name the seed
        work.seed_keys[k] = (single(costs[k]).view(np.int32) & (0x7FFFFFFF - (SEEDS - 1))) | k


@inlined
def _next_seed(work: Record) -> int:
    least = np.int32(0x7FFFFFFF)
    for k in range(SEEDS):
        least = min(least, work.seed_keys[k])
    work.seed_keys[least & (SEEDS - 1)] = 0x7FFFFFFF
    return int(least & (SEEDS - 1))


@inlined
def _unwind(model: Record, work: Record) -> bool:
    """Turn each joint by whole turns to as near its start as its limits allow. Says whether any was turned."""
    turned = False
    for joint in model.active[: model.active_count]:
        place = work.joints[joint]
        if abs(place - work.start[joint]) > TURN / 2 and model.periodic[joint]:
            least, most = np.ceil((model.lower[joint] - place) / TURN), np.floor((model.upper[joint] - place) / TURN)
            turns = min(max(np.rint((work.start[joint] - place) / TURN), least), most)
            work.joints[joint] = min(max(place + TURN * turns, model.lower[joint]), model.upper[joint])
            turned |= turns != 0
    return turned


@routine
def _attempt(model: Record, work: Record, attempt: int) -> bool:
    """Descend from the start (attempt 0), from near it, or from the next best start that the memory recalls."""
    active = model.active[: model.active_count]
    if attempt <= NEAR_STARTS:
        for i, joint in enumerate(active):
            place = (
                work.start[joint]
                + NEAR_SPREAD * attempt * model.perturbations[attempt % PERTURBATIONS, i] * model.unit[joint]
            )
            work.joints[joint] = min(max(place, model.lower[joint]), model.upper[joint])
        hopeless = HOPELESS if work.oriented and not (attempt or work.on_path) else np.inf
        reached = descend(model, work, PATIENCE, False, hopeless)
    else:
        seed = _next_seed(work)
        for i, joint in enumerate(active):
            work.joints[joint] = min(max(model.seed_joints[i, seed], model.lower[joint]), model.upper[joint])
        _unwind(model, work)
        reached = descend(model, work, HASTE, True, np.inf)
    if reached and _unwind(model, work):
        first_cost = work.first_cost
        reached = descend(model, work, PATIENCE, False, np.inf)
        work.first_cost = first_cost
    return reached


@routine
def _search(model: Record, work: Record, first: int, last: int) -> float:
    """Try the attempts from `first` to before `last`, leave the best in `work.joints`, and return its objection."""
    best, least_miss, answers, close, ranked = np.inf, np.inf, 0, False, False
    redundant = model.active_count > 3 + 3 * work.oriented
    copy(work.start, work.joints, model.width)
    copy(work.start, work.best, model.width)
    for attempt in range(first, last):
        if 0 < attempt <= NEAR_STARTS and not (close and (not answers or LEAPING <= best < UNSURE)):
            continue
        if attempt > NEAR_STARTS and not ranked:
            if close and best < UNSURE:  # the start's own branch will do
                break
            _rank_seeds(model, work)
            ranked = True
            for _ in range(NEAR_STARTS + 1, first):
                _next_seed(work)
        reached = _attempt(model, work, attempt)
        close = close if attempt else work.first_cost < (CLOSE if work.oriented else CLOSE / 5)
        if not reached:
            if not answers and squared_miss(model, work) < least_miss:
                least_miss = squared_miss(model, work)
                copy(work.joints, work.best, model.width)
            continue
        answers += 1
        objection = _objection(model, work)
        if objection == 0 and close and not ranked and not work.on_path and _longest_move(model, work) > LEAP:
            objection = LEAPING + _longest_move(model, work)
        elif objection == 0:
            return 0.0
        elif redundant and objection < TOO_FAR and (answers <= SLIDES or objection < best):
            objection = _slide(model, work, objection)
        if objection < best:
            best = objection
            copy(work.joints, work.best, model.width)
        if best == 0 or answers >= (ENOUGH_ANSWERS if best < UNSURE else MOST_ANSWERS):
            break
    copy(work.best, work.joints, model.width)
    descend(model, work, 1, False, -1.0)  # takes no step; puts the best attempt's pose and miss into `work`
    work.variance = epistemic(model, work, work.joints, 0)
    return best


@inlined
def _take_request(model: Record, work: Record, position: Array, orientation: Array, start: Array) -> bool:
    """Put a target and a start into `work`; false if a number in them is not acceptable."""
    total = abs(position[0]) + abs(position[1]) + abs(position[2])
    for joint in range(model.width):
        total += abs(start[joint])
        work.start[joint] = min(max(start[joint], model.lower[joint]), model.upper[joint])
    x, y, z, w = (
        (orientation[0], orientation[1], orientation[2], orientation[3]) if work.oriented else (0.0, 0.0, 0.0, 1.0)
    )
    length = math.sqrt(x * x + y * y + z * z + w * w)
    work.quaternion[0], work.quaternion[1], work.quaternion[2], work.quaternion[3] = (
        x / length,
        y / length,
        z / length,
        w / length,
    )
    put_pose(work.target, 0, pose_of((x, y, z, w), (position[0], position[1], position[2])))
    return total < LARGEST and abs(length - 1) <= QUATERNION_SLACK


@inlined
def _status(model: Record, work: Record, objection: float) -> int:
    for region in range(model.tool_region_count):
        if tool_gap(model, region, work.target) <= 0:
            return UNLEARNED
    if objection < UNSURE:
        return SOLVED
    if objection < TOO_FAR:
        return TOO_UNCERTAIN if objection < BLOCKED else UNLEARNED
    return DISCONTINUOUS if objection == TOO_FAR else UNREACHABLE


@lean_kernel
def solve_rows(
    models: Array, plan: Array, positions: Array, orientations: Array, starts: Array, answers: Array, figures: Array
) -> tuple[int, float, float, float, float]:
    """Solve each row of the flattened targets. `orientations` and `figures` may be empty, and `starts` one row.

    A CHAINED plan starts each row from the answer before, and stops at a failure. Returns the last row's figures.
    """
    model, work = models[0], workspace()
    width, status, familiar, uncertainty = model.width, INVALID, 0.0, 0.0
    work.oriented, work.max_step, work.swept, work.on_path = (
        len(orientations) > 0,
        plan[MAX_STEP],
        plan[SWEPT],
        plan[CHAINED],
    )
    for row in range(len(positions) // 3):
        start = answers[(row - 1) * width :] if row and plan[CHAINED] else starts[row * width % len(starts) :]
        if not _take_request(model, work, positions[3 * row :], orientations[4 * row :], start):
            return INVALID, 0.0, 0.0, 0.0, 0.0
        doomed = _status(model, work, 0.0) != SOLVED
        status = _status(model, work, _search(model, work, int(plan[FIRST]), 0 if doomed else int(plan[LAST])))
        familiar = familiarity(model, work, work.joints)
        spread = work.variance + model.noise[0, 0] + model.noise[1, 1] + model.noise[2, 2]
        uncertainty = math.sqrt(RADIUS_95 * spread) + math.sqrt(work.miss[0])
        copy(work.joints, answers[row * width :], width)
        if len(figures):
            for i, figure in enumerate((float(status), familiar, uncertainty, work.miss[0], work.miss[1])):
                figures[FIGURES * row + i] = figure
        if status != SOLVED and plan[CHAINED]:
            break
    return status, familiar, uncertainty, work.miss[0], work.miss[1]
