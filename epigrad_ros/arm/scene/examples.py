"""Unlearning by example.

Each example is kept with a ball around it, and together the examples make a memory of their own: where that memory is
much surer than one of the arm's usual poses, a pose is like them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.forward_model import Kinematics, unpack_chain
from epigrad_ros.arm.kinematics.transforms import ORIGIN, TURN
from epigrad_ros.arm.scene.record import CLASSIFIER_FEATURES
from epigrad_ros.checks import Array, positive
from epigrad_ros.compiled import Record, one_thread, put
from epigrad_ros.memory.classifier import RatioClassifier
from epigrad_ros.memory.projection import draw_weights

BALL = 0.1  # rad for each joint, as a root mean square
FEWEST_EXAMPLES = 30  # fewer say nothing of the space between them
MOST_EXAMPLES = 4_000  # more do not sharpen the classifier
USUAL = 8_000  # poses against which examples are contrasted
DRAWN_SHARE = 0.25  # at least this much of them is drawn evenly
SCALE = 3.0  # of the projection
PRIOR = 3e-4  # α
REFUSED_SHARE = 0.98  # of new poses like the examples
AVOIDED_SHARE = 0.997  # of them, by a move, and by an answer where another can be had
MISS_COST = 3.0  # usual poses that may be refused to catch one more like the examples
LEAST_SEPARATION = 0.3  # a classifier must catch this much more of the examples than of the usual poses
GOOD_SEPARATION = 0.6  # and with this much, no other choice of inputs is tried
THRESHOLD_ROWS = 1_500  # of each class, from which the levels are read
SLOPE_ROWS, SLOPE_STEP = 300, 0.1  # pairs of poses, so many radians apart, from which the slope is read


@dataclass(frozen=True)
class ExampleClassifier:
    """Tells poses like a set of examples. It keeps the `chain` that it was learned on, so no later sample changes it.

    Its inputs are the joints, and then the origins of that chain's frames after the first. `roots` (2, K, K) are those
    of the usual poses and of the examples. The log-ratio of their `U` changes by at most about `slope` in a radian.
    """

    chain: Chain
    weights: Array
    roots: Array
    refusal_level: float
    avoidance_margin: float
    slope: float

    @classmethod
    def of(
        cls, kinematics: Kinematics, examples: Array, samples: Array, draws: Array, seed: int
    ) -> "ExampleClassifier | None":
        """From the joints (N, n) of the examples, of the arm's `samples` and of `USUAL` even `draws`, if they differ.

        An obstacle shows best in where the body is, and a bad posture in the joints. The sharper view is kept.
        """
        if len(examples) < FEWEST_EXAMPLES:
            return None
        examples, width = examples[:: 1 + len(examples) // (MOST_EXAMPLES + 1)], examples.shape[1]
        classes, units = (
            (_usual(kinematics, examples, samples, draws), examples),
            np.zeros(width + 3 * len(kinematics.chain)),
        )
        units[kinematics.active] = 1 / kinematics.record[0].unit[kinematics.active]
        views = [] if kinematics.non_rigid else [np.arange(len(units)) >= width]
        best, most = None, LEAST_SEPARATION
        with one_thread():
            for view in (*views, units):
                found, separation = _fit(kinematics, classes, view, seed)
                best, most = (found, separation) if separation > most else (best, most)
                if most > GOOD_SEPARATION:
                    break
        return best

    def after_slip(self, slip: Array) -> "ExampleClassifier":
        """The same, for joints that now read `slip` (n,) less at every pose."""
        weights = self.weights.copy()
        weights[-1] += slip @ weights[: len(slip)]
        return replace(self, chain=self.chain.zeroed_at(slip), weights=weights)

    def pack(self) -> dict[str, Any]:
        levels = {"refusal_level": self.refusal_level, "avoidance_margin": self.avoidance_margin, "slope": self.slope}
        return {"chain": self.chain.pack(), "weights": self.weights, "roots": self.roots, **levels}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "ExampleClassifier":
        chain = unpack_chain(section.section("chain"), width)
        return cls(
            chain,
            section.array("weights", (width + 3 * len(chain) + 1, CLASSIFIER_FEATURES)),
            section.array("roots", (2, CLASSIFIER_FEATURES, CLASSIFIER_FEATURES)).astype(np.float32),
            section.value("refusal_level"),
            max(section.value("avoidance_margin"), 0.0),
            positive("its slope", section.value("slope")),
        )


def write_balls(scene: Record, model: Record, sets: Sequence[Array]) -> None:
    """Keep out of a ball around each row of each of the `sets` (N, n) of examples."""
    examples, active = np.vstack(sets), model.active[: model.active_count]
    turns = np.rint((examples[:, active] - model.middle[active]) / TURN) * model.wraps[active]
    centres = (examples[:, active] - TURN * turns) / model.unit[active]
    centres -= TURN * np.rint(centres / TURN) * model.periodic[active]
    put(scene, example_sets=len(sets), example_starts=np.cumsum([0, *map(len, sets)]))
    put(scene, examples=np.clip(centres.T, -1e15, 1e15), example_radius=BALL * np.sqrt(len(active)))


def write_classifiers(scene: Record, classifiers: Sequence[ExampleClassifier]) -> None:
    put(scene, classifier_count=len(classifiers))
    for i, each in enumerate(classifiers):
        scene.classifier_roots[i], scene.classifier_axes[i] = each.roots, len(each.chain)
        scene.classifier_weights[i, : len(each.weights)] = each.weights
        scene.classifier_tables[i, : len(each.chain) + 1] = each.chain.table
        scene.refusal_levels[i], scene.avoidance_margins[i] = each.refusal_level, each.avoidance_margin
        scene.classifier_slopes[i] = each.slope


def _usual(kinematics: Kinematics, examples: Array, samples: Array, draws: Array) -> Array:
    """The poses from which the examples seem to have been picked: the arm's own as far as the examples lie among
    them, and else even draws. Against one narrow sweep, examples from all over would leave its surroundings open."""
    units = kinematics.record[0].unit[: samples.shape[1]]
    tree = KDTree(samples[:: 1 + len(samples) // 2_000] / units)
    own, even = (np.median(tree.query(rows[:: 1 + len(rows) // 100] / units)[0]) for rows in (examples, draws))
    count = int(USUAL * (1 - np.clip(own / (even + 1e-12), DRAWN_SHARE, 1)))
    own_rows = samples[np.linspace(0, len(samples) - 1, min(count, 10 * len(samples))).astype(int)]
    return np.vstack([own_rows, draws[len(own_rows) :]])


def _fit(
    kinematics: Kinematics, classes: tuple[Array, Array], view: Array, seed: int
) -> tuple[ExampleClassifier, float]:
    """The classifier that weighs its inputs by `view`, and the share of the examples that it catches less that of the
    usual poses (Youden's J)."""

    def inputs_of(joints: Array) -> Array:
        readings = kinematics.space.wrapped(joints)
        return np.hstack([readings, kinematics.chain.frames_at(readings)[:, 1:, ORIGIN:].reshape(len(joints), -1)])

    usual, examples = map(inputs_of, classes)
    spread = np.full(len(view), np.sqrt((usual * view).var(axis=0).sum()) + 1e-12)
    weights = draw_weights(CLASSIFIER_FEATURES, usual.mean(axis=0), spread, SCALE * view, 0.7 * SCALE, seed)
    classifier = RatioClassifier.of(weights, (usual, examples), (PRIOR, PRIOR))
    unlike, like = (
        classifier.log_ratio(rows[:: 1 + len(rows) // THRESHOLD_ROWS], stored_in=label)
        for label, rows in enumerate((usual, examples))
    )
    # Past some level, catching one more example would cost too many of the usual poses.
    caught = np.linspace(0.5, REFUSED_SHARE, 24)
    levels = np.quantile(like, 1 - caught)
    separations = caught - (unlike > levels[:, None]).mean(axis=1)
    level = levels[(separations + (MISS_COST - 1) * caught).argmax()]
    # A margin that covers a third of the usual poses besides would leave no room to move.
    avoided = max(
        np.quantile(like, 1 - AVOIDED_SHARE),
        np.quantile(unlike[unlike <= level], 2 / 3) if (unlike <= level).any() else level,
    )

    some = classes[0][:: len(classes[0]) // SLOPE_ROWS]
    steps = np.zeros_like(some)
    steps[:, kinematics.active] = np.random.default_rng(seed).standard_normal((len(some), len(kinematics.active)))
    steps *= SLOPE_STEP * kinematics.record[0].unit[: some.shape[1]] / np.linalg.norm(steps, axis=1, keepdims=True)
    rises = np.abs(classifier.log_ratio(inputs_of(some + steps)) - classifier.log_ratio(inputs_of(some)))
    roots = np.array([memory.root for memory in classifier.memories], np.float32)
    slope = float(rises.max() / SLOPE_STEP + 1e-9)
    return ExampleClassifier(kinematics.chain, weights, roots, level, level - avoided, slope), separations.max()
