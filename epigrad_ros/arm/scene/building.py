"""Turn what was unlearned into the form in which the kernels check it.

A stated region is kept as it is. Each example is kept with a ball around it, and together the examples make a
memory of their own: where that memory is much surer than one of the arm's usual poses, a pose is like them.
"""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.kinematics.record import CONTRAST_FEATURES, Record, put
from epigrad_ros.arm.kinematics.transforms import ORIGIN, TURN
from epigrad_ros.arm.scene.checks import inspect
from epigrad_ros.arm.scene.regions import Examples, JointBox, ToolBox, ToolSphere, Unlearned
from epigrad_ros.checks import Array, writable
from epigrad_ros.compiled import one_thread
from epigrad_ros.memory.precision import gram_of, left_out, root_of, uncertainties
from epigrad_ros.memory.projection import draw_weights

BALL = 0.1  # rad for each joint, as a root mean square
FEWEST_EXAMPLES = 30  # fewer say nothing of the space between them
MOST_EXAMPLES = 4_000  # more do not sharpen the contrast
CONTRAST_SCALE = 3.0
CONTRAST_PRIOR = 3e-4  # α
CAUGHT = 0.96  # share of new poses like the examples that are refused
SHUNNED = 0.997  # and that are avoided where another answer can be had
TELLING = 0.3  # a contrast must catch this much more of the examples than of the usual poses, or it is chance
SHARP = 0.75  # and one that catches this much more is not worth a second look
JUDGED = 1_500  # rows of each kind from which the thresholds are read
REACH_SAFETY = 2.0  # on the fastest tool motion found in the usual poses


@dataclass(frozen=True)
class Inspection:
    within_limits: Array
    outside: Array
    inputs: Array


def inspected(models: Array, joints: Array, as_path: bool = False, lifted: bool = False) -> Inspection:
    """See `guard.inspect`."""
    record, count = models[0], len(joints)
    inputs = np.empty((count if lifted else 0, record.active_count + 3 * max(record.axes, 1)))
    result = Inspection(np.ones(count, bool), np.ones(count, bool), inputs)
    inspect(models, writable(joints), result.within_limits, result.outside, inputs, as_path)
    return result


def write_unlearned(
    models: Array, unlearned: tuple[Unlearned, ...], usual: Array | None, margin: float, seed: int
) -> None:
    """`usual` are poses that the arm takes, or `None` with no model. The tool keeps `margin` from its regions."""
    record, regions = models[0], [entry.region for entry in unlearned]
    put(record, reach=np.ones(record.width), margin=margin)
    if usual is not None:
        put(record, reach=REACH_SAFETY * _tool_speeds(models, usual[:: 1 + len(usual) // 500]))
    if examples := [region.joints for region in regions if isinstance(region, Examples)]:
        rows = np.vstack(examples)
        if usual is not None and len(rows) >= FEWEST_EXAMPLES:
            with one_thread():
                _write_contrast(models, rows[:: 1 + len(rows) // (MOST_EXAMPLES + 1)], usual, seed)
        _write_balls(record, rows)
    if boxes := [(box.lower, box.upper) for box in regions if isinstance(box, JointBox)]:
        put(record, joint_box_count=len(boxes), joint_boxes=np.array(boxes))
    shapes = [(*box.lower, *box.upper, 0.0) for box in regions if isinstance(box, ToolBox)]
    shapes += [(*ball.centre, *ball.centre, ball.radius) for ball in regions if isinstance(ball, ToolSphere)]
    if shapes:
        put(record, tool_region_count=len(shapes), tool_regions=np.array(shapes))
    put(record, guarded=1)


def _tool_speeds(models: Array, joints: Array) -> Array:
    """The most that a unit of each joint moves the tool, over the poses `joints`."""
    step, width = 1e-6, joints.shape[1]
    nudged = joints + step * np.eye(width + 1, width)[:, None]
    positions = evaluated(models, nudged.reshape(-1, width)).poses[:, ORIGIN:].reshape(width + 1, -1, 3)
    return np.linalg.norm(positions[:-1] - positions[-1], axis=2).max(axis=1) / step


def _write_balls(record: Record, examples: Array) -> None:
    active = record.active[: record.active_count]
    centres = examples[:, active] / record.unit[active]
    centres -= TURN * np.rint(centres / TURN) * record.periodic[active]
    put(
        record,
        example_count=len(centres),
        examples=np.clip(centres.T, -1e15, 1e15),
        example_radius=BALL * np.sqrt(len(active)),
    )


@dataclass(frozen=True)
class _Contrast:
    weights: Array
    roots: Array
    edge: float
    comfort: float
    merit: float


def _write_contrast(models: Array, examples: Array, usual: Array, seed: int) -> None:
    """An obstacle shows best in where the arm's body is, and a bad posture in its joints. Keep the sharper view."""
    record = models[0]
    examples, usual = (inspected(models, rows, lifted=True).inputs for rows in (examples, usual))
    is_joint = np.arange(usual.shape[1]) < record.active_count
    best = _contrast(examples, usual, ~is_joint, seed)
    if best.merit < SHARP:
        best = max(best, _contrast(examples, usual, is_joint, seed), key=lambda found: found.merit)
    if best.merit > TELLING:
        put(record, contrasted=1, contrast_weights=best.weights, contrast_roots=best.roots)
        put(record, contrast_edge=best.edge, contrast_comfort=best.comfort)


def _contrast(examples: Array, usual: Array, view: Array, seed: int) -> _Contrast:
    spread = np.full(len(view), np.sqrt(usual[:, view].var(axis=0).sum()))
    weights = draw_weights(
        CONTRAST_FEATURES, usual.mean(axis=0), spread, CONTRAST_SCALE * view, 0.7 * CONTRAST_SCALE, seed
    )
    roots = np.array([root_of(gram_of(weights, rows), CONTRAST_PRIOR) for rows in (usual, examples)])
    examples, usual = (rows[:: 1 + len(rows) // JUDGED] for rows in (examples, usual))
    like = np.log(uncertainties(weights, roots[0], examples) / left_out(uncertainties(weights, roots[1], examples)))
    unlike = np.log(left_out(uncertainties(weights, roots[0], usual)) / uncertainties(weights, roots[1], usual))
    # Past the edge that best tells the two apart, catching one more example would cost more of the usual poses.
    caught = np.linspace(0.5, CAUGHT, 24)
    edges = np.quantile(like, 1 - caught)
    merits = caught - (unlike > edges[:, None]).mean(axis=1)
    edge = edges[merits.argmax()]
    return _Contrast(weights, roots, edge, edge - np.quantile(like, 1 - SHUNNED), merits.max())
