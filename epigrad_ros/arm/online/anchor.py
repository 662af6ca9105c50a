"""Find where the world went between two models of one arm, so that places, frames and tools can follow it."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.calibration.refinement import lengths
from epigrad_ros.arm.kinematics.chain import split_poses
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.online.diagnosis import BASE, PRICE, TOOL, Change
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

POSES = 48
SAME = 1.0  # standard deviations of a measurement, within which two models agree at most poses
SURE = 4.0  # times the anchor's variance, within which a model knows its poses as well
EXPLAINED = 0.1  # share of the squared misses that may be left; else the arm was rebuilt, and nothing is known


@dataclass(frozen=True)
class Anchor:
    """Where a model put the tool at a few joints, and the `variances` (N, parts) of a measurement there. Until the arm
    changes or the anchor is saved, it has that `model` too."""

    poses: Samples
    variances: Array
    model: Model | None = None

    @classmethod
    def of(cls, model: Model, joints: Array) -> "Anchor":
        positions, orientations = split_poses(evaluated(model.record, joints).poses)
        poses = Samples(joints, positions, orientations if model.oriented else None, np.zeros(len(joints)))
        return cls(poses, _variances(model, joints), model)

    def following(self, model: Model, samples: Samples) -> "Followed":
        """The anchor for `model`, which was fitted to `samples`, and the changes that lead there.

        An arm that was learned anew may be known in one place only. The models are then compared there too, and the
        old poses stay, so that the changes can be corrected once more is known. They stay during drift, too.
        """
        joints, anchor = samples.thinned(POSES).joints, self
        is_sure = np.median(_variances(model, self.poses.joints)[:, 0] / self.variances[:, 0]) < SURE
        if not is_sure and self.model is not None:
            anchor = Anchor.of(self.model, np.vstack([self.poses.joints[:POSES], joints]))
        changes = anchor._changes_to(model)
        if changes is None:
            misses = lengths(model.kinematics.errors(replace(anchor.poses, orientations=None)))
            return Followed(Anchor.of(model, joints), [], float(np.median(misses)))
        if is_sure and (changes or not model.drift):
            return Followed(Anchor.of(model, joints), changes)
        return Followed(Anchor(_carried(anchor.poses, changes), anchor.variances) if changes else self, changes)

    def _changes_to(self, model: Model) -> list[Change] | None:
        """The few simple changes that turn the anchor's arm into that of `model`: none if they are one arm, and `None`
        if it was rebuilt."""
        parts = min(self.variances.shape[1], 1 + model.oriented)
        poses = self.poses if parts == 2 else replace(self.poses, orientations=None)
        variances = (self.variances[:, :parts] + _variances(model, poses.joints)[:, :parts]) / 2
        deviations = np.sqrt(variances / 3).repeat(3, axis=1)

        def misses(changes: list[Change]) -> Array:
            return model.kinematics.errors(_carried(poses, changes)) / deviations

        def agree(changes: list[Change]) -> bool:
            return bool(np.quantile(lengths(misses(changes)), 0.75, axis=0).max() < SAME * np.sqrt(3))

        def cost(changes: list[Change]) -> float:
            return float((misses(changes) ** 2).sum() + PRICE * sum(len(change.amounts) for change in changes))

        def fitted(changes: list[Change]) -> list[Change]:
            from scipy.optimize import least_squares

            def with_amounts(amounts: Array) -> list[Change]:
                shares = np.split(amounts, np.cumsum([len(change.amounts) for change in changes])[:-1])
                return [replace(change, amounts=share) for change, share in zip(changes, shares, strict=True)]

            start = np.concatenate([change.amounts for change in changes])
            return with_amounts(
                least_squares(lambda x: misses(with_amounts(x)).ravel(), start, ftol=1e-3, max_nfev=20).x
            )

        if agree([]):
            return []
        sizes = {BASE: 6, TOOL: poses.outputs} | {int(joint): 1 for joint in model.kinematics.active}
        best: list[Change] = []
        while len(best) < min(len(sizes), 4) and not agree(best):
            left = sizes.keys() - {change.cause for change in best}
            trial = min((fitted([*best, Change(model, cause, np.zeros(sizes[cause]))]) for cause in left), key=cost)
            if not cost(trial) < 0.8 * cost(best):
                break
            best = trial
        return best if agree(best) or cost(best) < EXPLAINED * cost([]) else None

    def pack(self) -> dict[str, Any]:
        return {"poses": self.poses.pack(), "variances": self.variances}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Anchor":
        poses = Samples.unpack(section.section("poses"), width)
        variances = section.array("variances", (len(poses), poses.outputs // 3))
        if not 0 < len(poses) <= 2 * POSES or variances.min() <= 0:
            raise EpigradError("the anchor of its places and frames has no variance, or a wrong number of poses")
        return cls(poses, variances)


class Followed(NamedTuple):
    """`unexplained` is how far (m) the tool's poses have moved, if no simple changes account for that."""

    anchor: Anchor
    changes: list[Change]
    unexplained: float = 0.0


def _carried(poses: Samples, changes: list[Change]) -> Samples:
    return reduce(lambda rows, change: change.carry(rows), changes, poses)


def _variances(model: Model, joints: Array) -> Array:
    return np.einsum("npii->np", model.spreads(joints))
