"""Kernels that tell how far a straight joint move gets before it enters what was unlearned, or is unfamiliar.

A move that begins in a place may leave it, but goes no deeper than it began and does not come back. Each check skips as
much of the move as cannot reach its place, so that no box, sphere or ball is stepped over.
"""

import math

import numpy as np

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.forward import locate, reading_of
from epigrad_ros.arm.kinematics.record import INT, REAL, workspace
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.arm.scene.body import sphere_at
from epigrad_ros.arm.scene.checks import ball_gap, box_gap, joint_box_gap, joint_gap, likeness
from epigrad_ros.arm.scene.contact import GRAZE, pair_gap
from epigrad_ros.arm.scene.nearness import unfamiliarity
from epigrad_ros.arm.scene.record import MAX_PAIRS, MAX_SPHERES
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, on_stack, record_type, routine

STRIDE = 0.04  # rad between the checks close to examples, which have no exact outline
FAMILIAR_STRIDE = 0.1  # rad between those of familiarity
MAX_CHECKS = 1_000_000  # a move that needs more is not taken
ROUNDING = 1e-9
RETREAT = 1.0  # by which a move's log-ratio must fall for each radian from an end that lies in the margin
SLACK = 0.1  # by which a logarithm of `U` may rise between the two ends of a move

_MOVE = record_type(
    ("start", REAL, (MAX_JOINTS,)),
    ("travel", REAL, (MAX_JOINTS,)),
    ("length", REAL),  # rad
    ("joints", REAL, (MAX_JOINTS,)),  # where the last check was
    ("floors", REAL, (MAX_SPHERES,)),  # the least gap that each sphere may have (m)
    ("speeds", REAL, (MAX_SPHERES,)),  # m that it moves at most, over the whole move
)
_new_move = on_stack(_MOVE)
_new_pairs = on_stack(record_type(("due", REAL, (MAX_PAIRS,)), ("floors", REAL, (MAX_PAIRS,))))
new_rules = on_stack(
    record_type(
        ("level", REAL),  # the most that log U may be, unless it is more at the start
        ("clearances", INT),  # which set of them
        ("caution", REAL),  # a plan keeps this much of a log-ratio more from examples, and a little more from boxes
    )
)


@inlined
def _go_to(model: Record, move: Record, share: float) -> None:
    for joint in range(model.width):
        move.joints[joint] = move.start[joint] + share * move.travel[joint]


@inlined
def _before_joint_box(model: Record, scene: Record, move: Record, box: int, limit: float) -> float:
    share = clear = 0.0
    floor = min(joint_box_gap(model, scene, box, move.start), 0.0) - ROUNDING
    for _ in range(MAX_CHECKS):
        _go_to(model, move, share)
        gap = joint_box_gap(model, scene, box, move.joints)
        if gap <= floor:
            break
        if share == limit:
            return limit
        floor, skip = (0.0 if gap > 0 else floor), 0.0
        for joint in range(model.width):  # the move is safe for as long as any one joint is
            room = joint_gap(model, scene, box, move.joints, joint) - floor
            if room > 0:
                skip = max(skip, room / abs(move.travel[joint]))
        clear, share = share, min(share + skip + ROUNDING, limit)
    return clear


@inlined
def _before_box(
    model: Record, scene: Record, work: Record, move: Record, box: int, limit: float, rules: Record
) -> float:
    share = clear = 0.0
    for check in range(MAX_CHECKS):
        _go_to(model, move, share)
        locate(model, work, move.joints)
        skip = 1.0
        for sphere in range(scene.sphere_count):
            overshoot = scene.overshoots[rules.clearances, box, sphere]
            gap = box_gap(scene, box, sphere_at(scene, work, sphere)) - scene.clearances[rules.clearances, box, sphere]
            floor = min(gap - ROUNDING, (rules.caution > 0) * overshoot) if check == 0 else move.floors[sphere]
            if not gap >= floor:
                return clear
            move.floors[sphere] = floor = max(floor, 0.0) if gap > 0 else floor
            skip = min(skip, (gap - floor + overshoot) / move.speeds[sphere])
        if share == limit:
            return limit
        clear, share = share, min(share + skip, limit)
    return clear


@routine
def _before_contact(model: Record, scene: Record, work: Record, move: Record, limit: float, caution: float) -> float:
    """Each pair of hulls is looked at again only when it could have closed its gap."""
    share, clear, pairs = 0.0, 0.0, _new_pairs()
    for check in range(MAX_CHECKS):
        _go_to(model, move, share)
        locate(model, work, move.joints)
        ahead = limit
        for pair in range(scene.pair_count):
            if check == 0 or pairs.due[pair] <= share:
                gap, speed = pair_gap(scene, work, pair, 0.5), 1e-12
                floor = min(gap - GRAZE / 4, (caution > 0) * GRAZE) if check == 0 else pairs.floors[pair]
                if not gap >= floor:
                    return clear
                for joint in range(model.width):
                    speed += abs(move.travel[joint]) * scene.pair_reach[pair, joint]
                pairs.floors[pair] = floor = max(floor, 0.0) if gap > GRAZE else floor
                pairs.due[pair] = share + (gap - floor + GRAZE) / speed
            ahead = min(ahead, pairs.due[pair])
        if share == limit:
            return limit
        clear, share = share, ahead
    return clear


@inlined
def _before_balls(model: Record, scene: Record, move: Record, examples: int, limit: float) -> float:
    share = clear = floor = 0.0
    for check in range(MAX_CHECKS):
        _go_to(model, move, share)
        gap = ball_gap(model, scene, examples, move.joints)
        floor = min(gap - 1e-6, 0.0) if check == 0 or gap > 0 else floor  # its distances are in single precision
        if not gap >= floor:
            break
        if share == limit:
            return limit
        clear, share = share, min(share + (gap - floor + STRIDE) / move.length, limit)
    return clear


@inlined
def _before_likeness(
    model: Record, scene: Record, move: Record, classifier: int, limit: float, caution: float
) -> float:
    """A move keeps out of the margin around examples too, but for near an end that lies in it."""
    like = first = likeness(model, scene, classifier, move.start)
    last, margin, slack = -np.inf, -scene.avoidance_margins[classifier] - caution, 0.0
    if not caution:
        _go_to(model, move, 1.0)
        last, slack = likeness(model, scene, classifier, move.joints), SLACK
    share, left_at, level = 0.0, 0.0, like
    for _ in range(MAX_CHECKS):
        skip = max((level - like) / (scene.classifier_slopes[classifier] + RETREAT), STRIDE)
        ahead, inside = min(share + skip / move.length, limit), like > 0
        left_at = ahead if inside else left_at
        leaving, arriving = (
            min(first, 0.0) - RETREAT * (ahead - left_at) * move.length,
            last - RETREAT * (1 - ahead) * move.length,
        )
        level = first if inside else min(max(margin, leaving, arriving) + slack, 0.0)
        _go_to(model, move, ahead)
        like = likeness(model, scene, classifier, move.joints)
        if not like <= level + ROUNDING:
            break
        if ahead == limit:
            return limit
        share, level = ahead, level if like > 0 else min(level, 0.0)
    return share


@inlined
def _before_unfamiliar(model: Record, work: Record, move: Record, level: float, limit: float) -> float:
    share = clear = 0.0
    for check in range(MAX_CHECKS):
        _go_to(model, move, share)
        locate(model, work, move.joints)
        value = unfamiliarity(model, work)
        level = max(level, value + 5e-3) if check == 0 else level
        if not value <= level:
            break
        if share == limit:
            return limit
        clear, share = share, min(share + FAMILIAR_STRIDE / move.length, limit)
    return clear


@routine
def clear_share(model: Record, scene: Record, start: Array, end: Array, rules: Record) -> float:
    """The share of the straight move from `start` to `end` (n,) that keeps the `rules`, and 1 if all of it does."""
    work, move, limit = workspace(), _new_move(), 1.0
    square = 1e-24
    for joint in range(model.width):
        move.start[joint], move.travel[joint] = start[joint], end[joint] - start[joint]
    for joint in model.active[: model.active_count]:
        square += (move.travel[joint] / model.unit[joint]) ** 2
    move.length = math.sqrt(square)
    for sphere in range(scene.sphere_count if scene.box_count else 0):
        move.speeds[sphere] = 1e-12
        for joint in range(model.width):
            move.speeds[sphere] += abs(move.travel[joint]) * scene.reach[sphere, joint]
    for box in range(scene.joint_box_count):
        limit = _before_joint_box(model, scene, move, box, limit)
    for box in range(scene.box_count):
        limit = _before_box(model, scene, work, move, box, limit, rules)
    if scene.pair_count:
        limit = _before_contact(model, scene, work, move, limit, rules.caution)
    for classifier in range(scene.classifier_count):
        limit = _before_likeness(model, scene, move, classifier, limit, rules.caution)
    for examples in range(scene.example_sets):
        limit = _before_balls(model, scene, move, examples, limit)
    return _before_unfamiliar(model, work, move, rules.level, limit) if rules.level < np.inf else limit


@inlined
def is_move_clear(model: Record, scene: Record, start: Array, end: Array, level: float, clearances: int) -> bool:
    """Whether the straight move from `start` to `end` (n,) keeps such rules, with no caution."""
    rules = new_rules()
    rules.level, rules.clearances, rules.caution = level, clearances, 0.0
    return clear_share(model, scene, start, end, rules) == 1


@inlined
def passes_end_stop(model: Record, start: Array, end: Array) -> bool:
    """Whether a straight move takes a joint whose readings wrap the wrong way round."""
    for joint in range(model.width):
        travel = reading_of(model, end, joint) - reading_of(model, start, joint)
        if not model.continuous[joint] and abs(end[joint] - start[joint] - travel) > TURN / 2:
            return True
    return False
