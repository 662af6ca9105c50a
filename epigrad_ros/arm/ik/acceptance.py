"""Whether joints that reach the goal may be given, and how they are improved along the arm's self-motion."""

import math

import numpy as np

from epigrad_ros.arm.ik.descent import NEAR_ANSWER, descend
from epigrad_ros.arm.ik.goal import longest_move, null_space_dimension
from epigrad_ros.arm.ik.steering import steer
from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.forward import copy
from epigrad_ros.arm.kinematics.record import MAX_AXES, REAL
from epigrad_ros.arm.kinematics.transforms import ORIGIN, vector_at
from epigrad_ros.arm.kinematics.uncertainty import POSITION, epistemic
from epigrad_ros.arm.scene.checks import box_gap, depth_in_unlearned
from epigrad_ros.arm.scene.moves import is_move_clear
from epigrad_ros.arm.scene.nearness import unfamiliarity
from epigrad_ros.arm.scene.record import BINDING, PREFERRED
from epigrad_ros.compiled import Record, inlined, on_stack, record_type, routine

# The codes of `results.Status`, and one for a request with a bad number.
SOLVED, NOT_READY, UNREACHABLE, UNLEARNED, TOO_UNCERTAIN, POSITION_ONLY, DISCONTINUOUS = range(7)
UNFAMILIAR, BLOCKED, NEAREST, INVALID = range(7, 11)

# An answer's penalty is zero if it is all that could be asked, and below these its excess of log U.
MARGIN_PENALTY, JUMP_PENALTY = 100.0, 200.0
# From the first of these on, it may not be given.
BLOCKED_PENALTY, UNFAMILIAR_PENALTY, UNCERTAIN_PENALTY, UNLEARNED_PENALTY, STEP_PENALTY = 1e3, 2e3, 3e3, 1e4, 1e9

SWEEP_PENALTY = 1.0  # within the margin, for a move whose body sweeps through a tool's region

SLIDE_STEPS = 10
SLIDE_LENGTH, PATH_SLIDE_LENGTH = 0.35, 0.05  # rad

_new_slide = on_stack(record_type(("best", REAL, (MAX_JOINTS,)), ("heading", REAL, (MAX_AXES,))))


@inlined
def _note_unfamiliarity(model: Record, goal: Record, work: Record, answer: Record) -> None:
    answer.unfamiliarity = unfamiliarity(model, work) if goal.comfort < np.inf else -np.inf


@inlined
def penalty_of(model: Record, scene: Record, goal: Record, work: Record, answer: Record) -> float:
    """What speaks against the `answer` that `descend` has just left: too long a step, an unlearned place, too much
    uncertainty, an unfamiliar pose, a blocked way, or an unlearned place close by. Leaves its covariance in `work`."""
    _note_unfamiliarity(model, goal, work, answer)
    return _penalty(model, scene, goal, work, answer)


@routine
def _penalty(model: Record, scene: Record, goal: Record, work: Record, answer: Record) -> float:
    joints = answer.joints
    if goal.max_step < np.inf and longest_move(model, goal, joints) > goal.max_step:
        return STEP_PENALTY
    depth, within_margin = depth_in_unlearned(model, scene, work, joints) if scene.has_regions else (0.0, 0.0)
    if not depth <= 0:
        return UNLEARNED_PENALTY + depth
    variance = epistemic(model, work, POSITION)
    if not variance <= model.max_variance:
        return UNCERTAIN_PENALTY + math.log(variance / model.max_variance)
    excess = answer.unfamiliarity - model.refusal_level
    if excess > 0 and not goal.on_path:  # a path may lead out of an unfamiliar pose
        return UNFAMILIAR_PENALTY + excess
    if goal.check_move and not is_move_clear(model, scene, goal.start, joints, model.refusal_level, BINDING):
        return UNFAMILIAR_PENALTY + excess if excess > 0 else BLOCKED_PENALTY
    if goal.on_path:
        return 0.0
    if goal.check_move and scene.has_tool_regions and not within_margin:
        within_margin = 0.0 if is_move_clear(model, scene, goal.start, joints, np.inf, PREFERRED) else SWEEP_PENALTY
    return MARGIN_PENALTY + within_margin if within_margin > 0 else max(answer.unfamiliarity - goal.comfort, 0.0)


@routine
def slide(model: Record, scene: Record, goal: Record, work: Record, answer: Record, penalty: float) -> float:
    """Lower an answer's `penalty` along the self-motion: step aside, descend back onto the goal, keep what gains."""
    scratch = _new_slide()
    active, joints, best, heading = model.active[: model.active_count], answer.joints, scratch.best, scratch.heading
    length, failures = PATH_SLIDE_LENGTH if goal.on_path else SLIDE_LENGTH, 0
    copy(joints, best, model.width)
    copy(model.perturbations[0], heading, len(active))
    for step in range(SLIDE_STEPS):
        square = 1e-30
        for i in range(len(active)):
            square += heading[i] ** 2
        for i, joint in enumerate(active):
            place = best[joint] + heading[i] * model.unit[joint] * length / math.sqrt(square)
            joints[joint] = min(max(place, model.lower[joint]), model.upper[joint])
        reached = descend(model, goal, work, answer, NEAR_ANSWER)
        trial = penalty_of(model, scene, goal, work, answer) if reached else np.inf
        sign = 1.0 if trial < penalty else -1.0
        for i, joint in enumerate(active):
            heading[i] = sign * (joints[joint] - best[joint]) / model.unit[joint]
        failures = 0 if trial < penalty else failures + 1
        if trial < penalty:
            penalty = trial
            copy(joints, best, model.width)
        elif failures % 2 == 0:
            if null_space_dimension(model, goal) == 1:  # the self-motion is a curve, and both ways lead uphill
                break
            copy(model.perturbations[step], heading, len(active))
        if penalty < MARGIN_PENALTY:  # the last trial, so `work` is its own
            break
    copy(best, joints, model.width)
    return penalty


@routine
def improve(model: Record, scene: Record, goal: Record, work: Record, answer: Record, to_beat: float) -> float:
    """The penalty of an answer that has reached the goal, after what the spare joints can do for it."""
    has_spare_joints = null_space_dimension(model, goal) > 0
    _note_unfamiliarity(model, goal, work, answer)
    if has_spare_joints and answer.unfamiliarity > goal.comfort and not goal.on_path:
        steer(model, goal, work, answer)
    penalty = _penalty(model, scene, goal, work, answer)
    if penalty >= STEP_PENALTY or not has_spare_joints:
        return penalty
    is_steered = penalty < MARGIN_PENALTY or (UNFAMILIAR_PENALTY <= penalty < UNCERTAIN_PENALTY and not goal.on_path)
    if not is_steered and penalty < to_beat:
        penalty = slide(model, scene, goal, work, answer, penalty)
    return penalty


@inlined
def is_target_unlearned(scene: Record, goal: Record) -> bool:
    for box in range(scene.box_count):
        if (
            box_gap(scene, box, vector_at(goal.target, 0, ORIGIN))
            <= scene.clearances[BINDING, box, scene.sphere_count - 1]
        ):
            return True
    return False


@inlined
def status_of(penalty: float) -> int:
    """The code for the least penalty found, which is infinite if no attempt reached the goal."""
    if penalty < UNFAMILIAR_PENALTY:
        return SOLVED if penalty < BLOCKED_PENALTY else BLOCKED
    if penalty < UNLEARNED_PENALTY:
        return UNFAMILIAR if penalty < UNCERTAIN_PENALTY else TOO_UNCERTAIN
    if penalty < STEP_PENALTY:
        return UNLEARNED
    return DISCONTINUOUS if penalty == STEP_PENALTY else UNREACHABLE
