"""Everything that a fit yields: the forward model, its uncertainty, and the memory of where the arm has been."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.calibration.familiarity import Familiarity
from epigrad_ros.arm.calibration.rivals import Rivals
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.forward_model import Kinematics, evaluated, unpack_chain
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import put
from epigrad_ros.errors import EpigradError

NOISE_FLOOR = (5e-5, 2e-4)  # metres and radians of noise granted to any sensor, so that rounding never surprises
LEAST_MAX_UNCERTAINTY = 1e-3  # m; an epistemic error that is accepted however exact the samples are
MAX_UNCERTAINTY_FACTOR = 2.5  # and this many held-out errors where they are not


@dataclass(frozen=True)
class Model:
    """
    Attributes:
        kinematics: The forward model, with the posterior of its parameters.
        rigid: The best chain without joint errors or a readout.
        noise: (3, 3) or (6, 6), the aleatoric covariance in metres and radians.
        change_variance: What a change or drift of the arm adds to the epistemic variance on each axis (m²).
        error, orientation_error, chain_error: The mean held-out errors, in metres and radians, and that of `rigid`.
        max_uncertainty: The default limit on the epistemic error of an answer (m, root mean square).
        rejected: (N,), the samples left out as wrong.
        backlash: (m,), by how much each axis is beyond its reading after a move upwards (rad or m).
        rivals: Other chains that explain the samples as well.
        drift: How far the tool has drifted since the first sample (m). The model is that of the arm at the last.
    """

    kinematics: Kinematics
    rigid: Chain
    familiarity: Familiarity
    noise: Array
    change_variance: float
    error: float
    orientation_error: float
    chain_error: float
    max_uncertainty: float
    rejected: Array
    backlash: Array
    rivals: Rivals | None = None
    drift: float = 0.0

    @property
    def oriented(self) -> bool:
        return len(self.noise) > 3

    def new_record(self) -> Array:
        models = self.kinematics.new_record()
        put(models[0], noise=self.noise, change_variance=self.change_variance)
        self.familiarity.write(models[0])
        if self.rivals is not None:
            self.rivals.write(models[0])
        # Whatever no rigid chain explains within the samples may grow beyond them, like the noise.
        models[0].extrapolation_weight *= np.sqrt(max(self.chain_error / max(self.error, NOISE_FLOOR[0]), 1.0))
        return models

    @cached_property
    def record(self) -> Array:
        return self.new_record()

    def arrived(self, joints: Array, previous: Array) -> Array:
        """The readings at which an arm without backlash is where this one is, having come from `previous`."""
        return joints + np.sign(self.kinematics.chain.values(joints - previous)) @ self.backlash_shifts

    @cached_property
    def backlash_shifts(self) -> Array:
        """(m, n): the `backlash` of each axis, in the joints."""
        return self.kinematics.joint_shifts(self.backlash)

    def spreads(self, joints: Array) -> Array:
        """The covariance (N, parts, 3, 3) of a new measurement's position and, if learned, orientation."""
        return evaluated(self.record, joints, len(self.noise) // 3).covariances + self._granted_noise

    @cached_property
    def _granted_noise(self) -> Array:
        firsts = range(0, len(self.noise), 3)
        return np.array([self.noise[i : i + 3, i : i + 3] + NOISE_FLOOR[i // 3] ** 2 * np.eye(3) for i in firsts])

    def squared_surprises(self, samples: Samples) -> Array:
        """(N, parts): each sample's squared standard deviations from its prediction, in position and orientation."""
        errors = self.kinematics.errors(samples).reshape(len(samples), -1, 3)
        return squared_distances(errors, self.spreads(samples.joints))

    def surprise(self, samples: Samples) -> Array:
        """(N,): the larger of the two, in standard deviations."""
        return np.sqrt(self.squared_surprises(samples).max(axis=1))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "record"}

    def pack(self) -> dict[str, Any]:
        return {
            "kinematics": self.kinematics.pack(),
            "rigid": self.rigid.pack(),
            "familiarity": self.familiarity.pack(),
            "noise": self.noise,
            "doubt": self.change_variance,
            "error": self.error,
            "orientation_error": self.orientation_error,
            "chain_error": self.chain_error,
            "rejected": self.rejected,
            "backlash": self.backlash,
            "rivals": None if self.rivals is None else self.rivals.pack(),
            "drift": self.drift,
            "max_uncertainty": self.max_uncertainty,
        }

    @classmethod
    def unpack(cls, section: Section, width: int, outputs: int) -> "Model":
        kinematics = Kinematics.unpack(section.section("kinematics"), width)
        noise = section.array("noise", (outputs, outputs))
        figures = {name: section.value(name) for name in ("error", "orientation_error", "chain_error")}
        figures["change_variance"] = section.value("doubt")
        for name, in_version_1 in (("drift", 0.0), ("max_uncertainty", uncertainty_limit(figures["error"]))):
            figures[name] = section.value(name) if name in section else in_version_1
        if min(figures.values()) < 0 or np.linalg.eigvalsh(noise).min() <= 0 or not len(kinematics.active):
            raise EpigradError("its model has a negative variance, or no joint that moves")
        rigid = unpack_chain(section.section("rigid"), width)
        familiarity = Familiarity.unpack(section.section("familiarity"), len(kinematics.active))
        rivals = Rivals.unpack(section.section("rivals"), width) if "rivals" in section else None
        rejected = section.array("rejected", (None,), bool)
        backlash = kinematics.joint_errors.backlash if kinematics.joint_errors else np.zeros(len(kinematics.chain))
        if "backlash" in section:
            backlash = section.array("backlash", backlash.shape)
        return cls(
            kinematics, rigid, familiarity, noise, rejected=rejected, backlash=backlash, rivals=rivals, **figures
        )


def uncertainty_limit(error: float) -> float:
    """The epistemic error (m) up to which answers are given, for a model with this held-out `error` (m)."""
    return max(LEAST_MAX_UNCERTAINTY, MAX_UNCERTAINTY_FACTOR * error)


def squared_distances(errors: Array, covariances: Array) -> Array:
    """`eᵀ C⁻¹ e` over the last axes."""
    return np.abs((errors * np.linalg.solve(covariances, errors[..., None])[..., 0]).sum(axis=-1))
