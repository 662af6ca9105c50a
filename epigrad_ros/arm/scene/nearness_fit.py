"""Learn how near an arm's parts have come to each other and to the floor, and whether it kept clear of anything.

The samples are compared with draws in which each joint moves as it did, but without regard to the others. Where many
draws are less familiar than all but a few samples, the arm has avoided something, and answers are refused there.
"""

import numpy as np

from epigrad_ros.arm.calibration.neighbours import step_shares
from epigrad_ros.arm.calibration.refinement import folds_of
from epigrad_ros.arm.kinematics.record import GAPS, NEARNESS_FEATURES
from epigrad_ros.arm.kinematics.transforms import ORIGIN, Z
from epigrad_ros.arm.scene.body import LANDMARK_SPACING, Body, fixed_points
from epigrad_ros.arm.scene.nearness import survey
from epigrad_ros.checks import Array, writable
from epigrad_ros.compiled import Record, put
from epigrad_ros.memory.precision import root_of
from epigrad_ros.memory.projection import draw_weights, features_of

ROWS, DRAWS = 4_000, 2_000
SCALE, BIAS, PRIOR = 0.5, 1.0, 0.01  # of the projection, and α
# Shares of the arm's length
GAP_SCALE = 0.05
TOUCHING = 0.3  # landmarks further apart belong to parts that are clear of each other
LOW = 0.15  # and one this far above the lowest point seen is clear of the floor
FAR = 1e3  # the distance of a floor's landmark
# Shares of new samples that are at most as unfamiliar as each level
COMFORTABLE, EDGE, SPARED = 0.6, 0.9, 0.985
STEERED = 3.0  # times the share of the poses that may be avoided, and no more than leaves the comfortable ones
SEPARATE = 0.3  # share of a joint's range over which a smooth recording gives one independent pose
AVOIDED = 3.0  # draws must pass a level this many times as often as samples do
CHANCE = 6.0  # and as so many more samples would: the gaps are chosen on the same samples, which flatters those
FLOOR_EVIDENCE = 9.0  # samples that should have gone further in a direction, of which none did
NEGLIGIBLE = 0.06  # an arm that may go to all but this share of its poses, and shows no sign of a limit, is not steered


def write_nearness(models: Array, body: Body, samples: Array, draws: Array, spared: float | None, seed: int) -> None:
    """Complete the record `models` from the joints of the `samples` (N, n), in their order, and of `draws` (M, n).

    If the arm has avoided something, answers less familiar than the share `spared` of new samples are refused.
    """
    model, length = models[0], body.length
    put(model, landmarks=body.landmarks, landmark_count=len(body.landmarks), gap_scale=GAP_SCALE * length)
    separate = 1 + np.minimum(step_shares(samples) / SEPARATE, 1).sum()
    seen, drawn = landmarks_at(models, samples), landmarks_at(models, draws)
    base = model.table[0]
    downs = _downs(base[Z:ORIGIN], base[ORIGIN : ORIGIN + 3], seen, drawn, separate) @ base[:ORIGIN].reshape(3, 3).T
    stand = np.outer(LANDMARK_SPACING * np.array([1, 2]), downs[0])
    landmarks = np.vstack([body.landmarks, fixed_points(length * np.vstack([stand, FAR * downs]))])
    put(model, landmarks=landmarks, landmark_count=len(landmarks))
    ends, least = _narrow_gaps(landmarks_at(models, samples), landmarks_at(models, draws), len(downs), length)
    if not len(least):
        put(model, landmark_count=0)
        return
    weights = draw_weights(NEARNESS_FEATURES, np.zeros(len(least)), np.ones(len(least)), SCALE, BIAS, seed)
    put(model, gap_count=len(least), gap_ends=ends, least_gaps=least)
    put(model, nearness_features=NEARNESS_FEATURES, nearness_weights=weights)

    features = features_of(weights, _surveyed(models, samples, inputs=(len(samples), len(least))))
    gram, held_out = features.T @ features, np.empty(len(samples))
    for rows in folds_of(len(samples), non_rigid=False):
        root = root_of(gram - features[rows].T @ features[rows], PRIOR)
        held_out[rows] = np.log(((features[rows] @ root.T) ** 2).sum(axis=1))
    put(model, nearness_root=root_of(gram, PRIOR))
    _write_levels(model, held_out, unfamiliarities(models, draws), separate, spared or 1.0)
    if spared is None:
        put(model, refusal_level=np.inf)


def landmarks_at(models: Array, joints: Array) -> Array:
    """(N, L, 3): where the landmarks are at `joints` (N, n), in metres."""
    return _surveyed(models, joints, points=(len(joints), models[0].landmark_count, 3))


def unfamiliarities(models: Array, joints: Array) -> Array:
    """(N,): `log U` at `joints` (N, n)."""
    return _surveyed(models, joints, values=(len(joints),))


def _surveyed(models: Array, joints: Array, **wanted: tuple[int, ...]) -> Array:
    """The one output of `survey` that is `wanted`, with that shape."""
    shapes = {"points": (0, 0, 0), "inputs": (0, 0), "values": (0,), "gradients": (0, 0)} | wanted
    outputs = {name: np.empty(shape) for name, shape in shapes.items()}
    survey(models, writable(joints), *outputs.values())
    return outputs[next(iter(wanted))]


def _downs(axis: Array, base: Array, seen: Array, drawn: Array, separate: float) -> Array:
    """Directions (K, 3) in which a floor may lie. The first is the side of the first `axis` on which the arm stands.
    Its other side and the sensor's −z follow if the landmarks `seen` (N, L, 3) stop short of those `drawn` there."""

    def shortfall(down: Array) -> float:
        return float(((drawn @ down).max(axis=1) > (seen @ down).max()).mean() * separate)

    stand = axis if (seen.mean(axis=(0, 1)) - base) @ axis < 0 else -axis
    others = [-stand, *([np.array([0.0, 0.0, -1.0])] if abs(axis[2]) < 0.99 else [])]
    if shortfall(-stand) > max(shortfall(stand), FLOOR_EVIDENCE) and stand[2] > 0.5:  # it works below its shoulder
        stand, others[0] = -stand, stand
    return np.array([stand, *(down for down in others if shortfall(down) > FLOOR_EVIDENCE)])


def _narrow_gaps(seen: Array, drawn: Array, floors: int, length: float) -> tuple[Array, Array]:
    """The ends (2, G) and the least width (G,) of the gaps that the landmarks `drawn` (M, L, 3) narrow most, beside
    those `seen` (N, L, 3). The last landmarks are `floors`."""
    count = seen.shape[1]
    ends = np.array(np.triu_indices(count - floors, 1, count))

    def widths(points: Array) -> Array:
        by_axis = np.ascontiguousarray(points.T)
        return np.sqrt(((by_axis[:, ends[0]] - by_axis[:, ends[1]]) ** 2).sum(axis=0))

    first_look, lowest = (
        widths(drawn[: DRAWS // 4]),
        np.linalg.norm(seen[:, :-floors, None] - seen[:1, None, -floors:], axis=3).min(axis=(0, 1)),
    )
    clear = np.r_[np.full(count - floors, TOUCHING * length), lowest + LOW * length][ends[1]]
    matters = (np.ptp(first_look, axis=1) > GAP_SCALE * length) & (first_look.min(axis=1) < clear)
    ends, clear = ends[:, matters], clear[matters]
    own, others = widths(seen), widths(drawn)
    least = np.minimum(own.min(axis=1), clear)
    narrow = (least + GAP_SCALE * length / 2)[:, None]
    chosen = np.argsort((own < narrow).mean(axis=1) - 2 * (others < narrow).mean(axis=1), kind="stable")[:GAPS]
    return ends[:, chosen], least[chosen]


def _write_levels(model: Record, held_out: Array, drawn: Array, separate: float, spared: float) -> None:
    """From `log U` of the samples and of the draws. An arm that may go anywhere needs no landmarks."""
    shares = np.r_[EDGE, np.linspace(spared, 1, 11)]
    levels = np.quantile(held_out, shares)
    samples, draws = 1 - shares, (drawn > levels[:, None]).mean(axis=1)
    avoided = ((draws > AVOIDED * (samples + CHANCE / separate)) & (shares >= spared)).nonzero()[0]
    surplus, deviation = max(draws[0] - samples[0], 0.0), np.sqrt(samples[0] * (1 / separate + 1 / len(drawn)))
    at_most = surplus + 2 * deviation  # the share of all poses that the arm may have been avoiding
    if len(avoided) or at_most > NEGLIGIBLE:
        put(model, comfort_level=np.quantile(held_out, max(1 - STEERED * at_most, COMFORTABLE)))
    else:
        put(model, landmark_count=0)
    if len(avoided) or (at_most > NEGLIGIBLE and surplus > 3 * deviation):
        put(model, edge_level=max(levels[0], model.comfort_level), refusal_level=levels[avoided].min(initial=np.inf))
