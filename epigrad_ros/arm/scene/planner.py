"""The kernel that finds a short path around what was unlearned: RRT-Connect from both ends, and then shortcuts.

Its samples begin close to the straight move and spread out, so the first path that it finds is nearly the shortest.
"""

import numpy as np

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.forward import copy, joint_distance, locate, mimic_position
from epigrad_ros.arm.kinematics.record import INT, REAL, workspace
from epigrad_ros.arm.scene.checks import depth_in_unlearned, within_limits
from epigrad_ros.arm.scene.moves import clear_share, is_move_clear, new_rules
from epigrad_ros.arm.scene.record import BINDING
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, lean_kernel, on_stack, record_type, routine

MAX_NODES, MAX_WAYPOINTS = 512, 64  # of each tree, and of a path
FIRST_SPREAD, SPREAD_GROWTH, WIDEST_SPREAD = 0.4, 1.05, 1.5  # rad on each joint, and its growth with each sample
KEPT_SHARE = 0.7  # of the way to an obstacle, at which a blocked move leaves a node
SHORTEST_EDGE = 0.1  # rad
LEAST_GAIN = 0.02  # share of a path's length; a shortcut that gains less is not tried

_new_trees = on_stack(
    record_type(("nodes", REAL, (2, MAX_NODES, MAX_JOINTS)), ("parents", INT, (2, MAX_NODES)), ("counts", INT, (2,)))
)
_new_path = on_stack(record_type(("waypoints", REAL, (MAX_WAYPOINTS, MAX_JOINTS))))
_new_pair = on_stack(record_type(("first", REAL, (MAX_JOINTS,)), ("second", REAL, (MAX_JOINTS,))))


@inlined
def _length(model: Record, path: Array, count: int) -> float:
    length = 0.0
    for row in range(1, count):
        length += joint_distance(model, path[row - 1], path[row])
    return length


@inlined
def _between(model: Record, a: Array, b: Array, share: float, joints: Array) -> None:
    for joint in range(model.width):
        joints[joint] = a[joint] + share * (b[joint] - a[joint])


@routine
def _is_roomy(model: Record, scene: Record, joints: Array, rules: Record) -> bool:
    work = workspace()
    locate(model, work, joints)
    depth, within_margin = depth_in_unlearned(model, scene, work, joints)
    return within_limits(model, joints) and depth <= 0 and (within_margin <= 0 or rules.clearances == BINDING)


@routine
def _is_clear(model: Record, scene: Record, a: Array, b: Array, rules: Record) -> bool:
    """Either end may be the one that lies close to a place, and from which the move leads away."""
    if _is_roomy(model, scene, b, rules):
        return clear_share(model, scene, a, b, rules) == 1
    return clear_share(model, scene, b, a, rules) == 1 and is_move_clear(model, scene, a, b, np.inf, BINDING)


@routine
def _extend(model: Record, scene: Record, trees: Record, tree: int, target: Array, rules: Record) -> float:
    """Grow a tree from its nearest node towards `target`. Returns the share of the way to its new node, or zero."""
    nodes, count, nearest, least = trees.nodes[tree], trees.counts[tree], 0, np.inf
    for node in range(count):
        distance = joint_distance(model, nodes[node], target)
        if distance < least:
            nearest, least = node, distance
    share = clear_share(model, scene, nodes[nearest], target, rules)
    share = share if share == 1 else KEPT_SHARE * share
    if share < 1 and share * least < SHORTEST_EDGE:
        return 0.0
    _between(model, nodes[nearest], target, share, nodes[count])
    trees.parents[tree, count], trees.counts[tree] = nearest, count + 1
    return share


@inlined
def _draw(model: Record, start: Array, goal: Array, draw: Array, spread: float, joints: Array) -> None:
    """A configuration beside the straight move. `draw` has a share of it, and an offset for each active joint."""
    _between(model, start, goal, draw[0], joints)
    for i, joint in enumerate(model.active[: model.active_count]):
        joints[joint] = min(max(joints[joint] + spread * draw[i + 1], model.lower[joint]), model.upper[joint])
    for mimic in model.mimics[: model.mimic_count]:
        joints[mimic] = mimic_position(model, joints, mimic)


@inlined
def _connect(model: Record, scene: Record, trees: Record, draws: Array, rules: Record) -> bool:
    """Grow both trees until their newest nodes meet."""
    sample, spread = _new_pair().first, FIRST_SPREAD
    for row in range(len(draws)):
        _draw(model, trees.nodes[0, 0], trees.nodes[1, 0], draws[row], spread, sample)
        spread, tree = min(spread * SPREAD_GROWTH, WIDEST_SPREAD), int(trees.counts[1] < trees.counts[0])
        tree = row % 2 if row % 4 < 2 else tree  # the smaller tree is the one that is hemmed in
        if max(trees.counts[0], trees.counts[1]) == MAX_NODES:
            break
        if _is_roomy(model, scene, sample, rules) and _extend(model, scene, trees, tree, sample, rules):
            newest = trees.nodes[tree, trees.counts[tree] - 1]
            if _extend(model, scene, trees, 1 - tree, newest, rules) == 1:
                return True
    return False


@inlined
def _read_path(model: Record, trees: Record, path: Array) -> int:
    """Write the waypoints from one root to the other, and return their number, or zero if they are too many."""
    first, node = 0, trees.counts[0] - 1
    while node:
        first, node = first + 1, trees.parents[0, node]
    for tree in range(2):
        row, node = first, trees.counts[tree] - 1
        while row < len(path):
            copy(trees.nodes[tree, node], path[row], model.width)
            if not node:
                break
            row, node = row + 2 * tree - 1, trees.parents[tree, node]
    return row + 1 if row < len(path) else 0


@routine
def _skip_waypoints(model: Record, scene: Record, path: Array, count: int, rules: Record) -> int:
    kept, row = 1, 0
    while row < count - 1:
        ahead = count - 1
        while ahead > row + 1 and not (
            (row or ahead < count - 1) and _is_clear(model, scene, path[kept - 1], path[ahead], rules)
        ):
            ahead -= 1
        copy(path[ahead], path[kept], model.width)
        kept, row = kept + 1, ahead
    return kept


@inlined
def _straighten(model: Record, scene: Record, path: Array, count: int, joint: int, rules: Record) -> None:
    """Let one joint go evenly from its start to its goal, if the detour does not need it."""
    trial, length, travelled = _new_path().waypoints, _length(model, path, count), 0.0
    copy(path[0], trial[0], model.width)
    for row in range(1, count):
        travelled += joint_distance(model, path[row - 1], path[row])
        copy(path[row], trial[row], model.width)
        trial[row, joint] = path[0, joint] + travelled / length * (path[count - 1, joint] - path[0, joint])
        for mimic in model.mimics[: model.mimic_count]:
            trial[row, mimic] = mimic_position(model, trial[row], mimic)
    copy(path[count - 1], trial[count - 1], model.width)
    if not _length(model, trial, count) < (1 - LEAST_GAIN / 2) * length:
        return
    for row in range(1, count - 1):
        if not _is_roomy(model, scene, trial[row], rules):
            return
    for row in range(1, count):
        if not _is_clear(model, scene, trial[row - 1], trial[row], rules):
            return
    for row in range(1, count - 1):
        copy(trial[row], path[row], model.width)


@inlined
def _pull_tight(model: Record, scene: Record, path: Array, row: int, least: float, rules: Record) -> None:
    """Move a waypoint towards the straight move between its neighbours, by bisection."""
    pair, before, after = _new_pair(), path[row - 1], path[row + 1]
    first, second, share = joint_distance(model, before, path[row]), joint_distance(model, path[row], after), 0.5
    _between(model, before, after, first / (first + second + 1e-12), pair.first)
    while True:
        _between(model, path[row], pair.first, share, pair.second)
        length = joint_distance(model, before, pair.second) + joint_distance(model, pair.second, after)
        if not first + second - length > least:
            return
        if _is_roomy(model, scene, pair.second, rules) and _are_clear(model, scene, before, pair.second, after, rules):
            copy(pair.second, path[row], model.width)
            first, second = length, 0.0
        else:
            share /= 2


@inlined
def _are_clear(model: Record, scene: Record, before: Array, middle: Array, after: Array, rules: Record) -> bool:
    return _is_clear(model, scene, before, middle, rules) and clear_share(model, scene, after, middle, rules) == 1


@lean_kernel
def find_path(
    models: Array, scenes: Array, ends: Array, draws: Array, level: float, clearances: int, caution: float, path: Array
) -> int:
    """Write to `path` (MAX_WAYPOINTS, n) waypoints between the `ends` (2, n), by the rules of `clear_share`.
    Returns their number, or zero if the `draws` (N, 1 + a) run out first."""
    model, scene, trees, rules = models[0], scenes[0], _new_trees(), new_rules()
    rules.level, rules.clearances, rules.caution = level, clearances, caution
    for tree in range(2):
        copy(ends[tree], trees.nodes[tree, 0], model.width)
        copy(ends[tree], path[tree], model.width)
        trees.counts[tree] = 1
    if _is_clear(model, scene, ends[0], ends[1], rules):
        return 2
    count = _read_path(model, trees, path) if _connect(model, scene, trees, draws, rules) else 0
    if not count:
        return 0
    count = _skip_waypoints(model, scene, path, count, rules)
    for joint in model.active[: model.active_count]:
        _straighten(model, scene, path, count, joint, rules)
    count = _skip_waypoints(model, scene, path, count, rules)
    for row in range(1, count - 1):
        _pull_tight(model, scene, path, row, LEAST_GAIN * _length(model, path, count), rules)
    return count
