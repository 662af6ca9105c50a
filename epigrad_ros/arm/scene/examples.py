"""Unlearning by example.

Each example is kept with a ball around it, and together the examples make a memory of their own: where that memory is
much surer than one of the arm's usual poses, a pose is like them.
"""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.arm.scene.record import CLASSIFIER_FEATURES
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, put
from epigrad_ros.memory.classifier import RatioClassifier
from epigrad_ros.memory.projection import draw_weights

BALL = 0.1  # rad for each joint, as a root mean square
FEWEST_EXAMPLES = 30  # fewer say nothing of the space between them
MOST_EXAMPLES = 4_000  # more do not sharpen the classifier
SCALE = 3.0  # of the projection
PRIOR = 3e-4  # α
REFUSED_SHARE = 0.96  # of new poses like the examples
AVOIDED_SHARE = 0.997  # of them, where another answer can be had
LEAST_SEPARATION = 0.3  # a classifier must catch this much more of the examples than of the usual poses
GOOD_SEPARATION = 0.75  # and with this much, no other choice of inputs is tried
THRESHOLD_ROWS = 1_500  # of each class, from which the levels are read


@dataclass(frozen=True)
class _Candidate:
    classifier: RatioClassifier
    refusal_level: float
    avoidance_margin: float
    separation: float  # the share of the examples caught, less that of the usual poses (Youden's J)


def write_balls(scene: Record, model: Record, examples: Array) -> None:
    """Keep out of a ball around each of `examples` (N, n)."""
    active = model.active[: model.active_count]
    turns = np.rint((examples[:, active] - model.middle[active]) / TURN) * model.wraps[active]
    centres = (examples[:, active] - TURN * turns) / model.unit[active]
    centres -= TURN * np.rint(centres / TURN) * model.periodic[active]
    put(scene, example_count=len(centres), examples=np.clip(centres.T, -1e15, 1e15))
    put(scene, example_radius=BALL * np.sqrt(len(active)))


def write_classifier(scene: Record, usual: Array, examples: Array, joints: int, seed: int) -> None:
    """Learn to tell the `examples` from the `usual` poses. Both have rows of `joints` joints, then points of the body.

    An obstacle shows best in where the body is, and a bad posture in the joints. The sharper view is kept.
    """
    is_joint = np.arange(usual.shape[1]) < joints
    best = _fit(usual, examples, ~is_joint, seed)
    if best.separation < GOOD_SEPARATION:
        best = max(best, _fit(usual, examples, is_joint, seed), key=lambda found: found.separation)
    if best.separation > LEAST_SEPARATION:
        memories = best.classifier.memories
        put(scene, classifier_weights=memories[0].weights, classifier_roots=[memory.root for memory in memories])
        put(scene, has_classifier=1, refusal_level=best.refusal_level, avoidance_margin=best.avoidance_margin)


def _fit(usual: Array, examples: Array, view: Array, seed: int) -> _Candidate:
    spread = np.full(len(view), np.sqrt(usual[:, view].var(axis=0).sum()))
    weights = draw_weights(CLASSIFIER_FEATURES, usual.mean(axis=0), spread, SCALE * view, 0.7 * SCALE, seed)
    classifier = RatioClassifier.of(weights, (usual, examples), (PRIOR, PRIOR))
    unlike, like = (
        classifier.log_ratio(rows[:: 1 + len(rows) // THRESHOLD_ROWS], stored_in=label)
        for label, rows in enumerate((usual, examples))
    )
    # Past the level that best tells the two apart, catching one more example would cost more of the usual poses.
    caught = np.linspace(0.5, REFUSED_SHARE, 24)
    levels = np.quantile(like, 1 - caught)
    separations = caught - (unlike > levels[:, None]).mean(axis=1)
    level = levels[separations.argmax()]
    return _Candidate(classifier, level, level - np.quantile(like, 1 - AVOIDED_SHARE), separations.max())
