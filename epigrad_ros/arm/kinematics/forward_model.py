"""The parts of the forward model, put together for the kernels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.evaluation import compare, differentiate_rows, evaluate
from epigrad_ros.arm.kinematics.joint_errors import JointErrors
from epigrad_ros.arm.kinematics.joint_space import JointSpace
from epigrad_ros.arm.kinematics.readout import Readout
from epigrad_ros.arm.kinematics.record import MAX_AXES, MAX_ESTIMATED, MODEL, TERMS
from epigrad_ros.arm.kinematics.transforms import ZERO, Vector
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array, positive, writable
from epigrad_ros.compiled import blank_record, put
from epigrad_ros.errors import EpigradError

_VECTOR = 8  # the kernels take the posterior's root in rows of whole vectors


@dataclass(frozen=True)
class Evaluation:
    """`poses` (N, 12), epistemic `covariances` (N, parts, 3, 3) of position and orientation, and `familiarity`."""

    poses: Array
    covariances: Array
    familiarity: Array

    @property
    def variances(self) -> Array:
        """(N,): the trace of the position's epistemic covariance (m²)."""
        return np.einsum("nii->n", self.covariances[:, 0])


def evaluated(record: Array, joints: Array, parts: int = 0, familiar: bool = False, tip: Vector = ZERO) -> Evaluation:
    count = len(joints)
    result = Evaluation(np.empty((count, 12)), np.empty((count, parts, 3, 3)), np.empty(count if familiar else 0))
    evaluate(record, writable(joints), tip, result.poses, result.covariances, result.familiarity)
    return result


@dataclass(frozen=True)
class Kinematics:
    """`f(q)`. `size` is the spread of the workspace; `root` is the `R` of the parameters' covariance `RᵀR`."""

    space: JointSpace
    size: float
    chain: Chain
    joint_errors: JointErrors | None = None
    readout: Readout | None = None
    root: Array | None = None
    non_rigid: bool = False  # no chain explains the arm, so every free joint may matter
    link_variances: Array | None = None  # while it is fitted: the prior (P,) that a URDF gives the chain's parameters

    @property
    def active(self) -> Array:
        """The joints that move the tool, and that IK may choose."""
        return self.space.free if self.non_rigid else self.space.active(self.chain.joints)

    @property
    def flexible(self) -> bool:
        return self.joint_errors is not None or self.readout is not None

    @property
    def is_soft(self) -> bool:
        return self.non_rigid or self.readout is not None

    @property
    def parameters(self) -> int:
        return self.chain.parameters + (0 if self.joint_errors is None else TERMS * len(self.chain))

    def new_record(self) -> Array:
        models = blank_record(MODEL)
        record = models[0]
        self.space.write(record, self.active, self.chain, self.size, self.non_rigid)
        put(record, axes=len(self.chain), table=self.chain.table, axis_middle=self.chain.values(self.space.middle))
        put(record, axis_is_continuous=np.abs(self.chain.drive[:, : len(self.space.seen)]) @ self.space.continuous > 0)
        for part in (self.joint_errors, self.readout):
            if part is not None:
                part.write(record)
        if self.root is not None:
            root = np.pad(self.root, (0, -len(self.root) % _VECTOR))
            put(record, parameters=len(root), root=root.ravel())
        return models

    @cached_property
    def record(self) -> Array:
        return self.new_record()

    def joint_shifts(self, amounts: Array) -> Array:
        """(m, n): for each axis, the change of the joints that moves it alone by its entry of `amounts` (m,)."""
        tied = (np.eye(len(self.space.seen)) + self.space.coupling)[:, self.active]
        return amounts[:, None] * (tied @ np.linalg.pinv(self.chain.drive[:, : len(tied)] @ tied)).T

    def jacobians(self, joints: Array) -> tuple[Array, Array]:
        """The poses (N, 12) at `joints` (N, n), and how the tool moves and turns with each active joint (N, 6, a)."""
        poses, jacobians = np.empty((len(joints), 12)), np.empty((len(joints), 6, len(self.active)))
        differentiate_rows(self.record, writable(joints), poses, jacobians)
        return poses, jacobians

    def errors(self, samples: Samples) -> Array:
        """Measured less predicted: (N, 3) in metres or, with orientations, (N, 6) in metres and radians."""
        return self._compare(samples, np.empty((0, 0, 0)), np.empty((0, 0, 0)))

    def linearised(self, samples: Samples) -> tuple[Array, Array, Array]:
        """`errors`, and the sensitivities and splines that `evaluation.compare` describes."""
        sensitivities = np.empty((len(samples), samples.outputs, self.parameters))
        splines = np.empty((0 if self.joint_errors is None else len(samples), len(self.chain), 11))
        return self._compare(samples, sensitivities, splines), sensitivities, splines

    def _compare(self, samples: Samples, sensitivities: Array, splines: Array) -> Array:
        errors = np.empty((len(samples), samples.outputs))
        compare(self.record, writable(samples.joints), samples.measured, errors, sensitivities, splines)
        return errors

    def __getstate__(self) -> dict[str, Any]:
        """The record is large and quickly rebuilt, so it does not travel between processes."""
        return {name: value for name, value in vars(self).items() if name != "record"}

    def pack(self) -> dict[str, Any]:
        return {
            "space": self.space.pack(),
            "size": self.size,
            "chain": self.chain.pack(),
            "bends": None if self.joint_errors is None else self.joint_errors.pack(),
            "readout": None if self.readout is None else self.readout.pack(),
            "root": self.root,
            "pliant": self.non_rigid,
        }

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Kinematics":
        space, chain = JointSpace.unpack(section.section("space"), width), unpack_chain(section.section("chain"), width)
        if np.count_nonzero(chain.estimated) > MAX_ESTIMATED:
            raise EpigradError(f"its chain has more than {MAX_ESTIMATED} estimated ratios")
        size, non_rigid = positive("its size", section.value("size")), section.value("pliant", bool)
        joint_errors = JointErrors.unpack(section.section("bends"), len(chain)) if "bends" in section else None
        bare = cls(space, size, chain, joint_errors, non_rigid=non_rigid)
        readout = Readout.unpack(section.section("readout"), len(bare.active)) if "readout" in section else None
        return cls(space, size, chain, joint_errors, readout, section.array("root", (bare.parameters,) * 2), non_rigid)


def unpack_chain(section: Section, width: int) -> Chain:
    """A saved chain for `width` joints, if the kernels have room for it."""
    chain = Chain.unpack(section, width)
    if len(chain) > MAX_AXES:
        raise EpigradError(f"its chain has {len(chain)} axes; the limit is {MAX_AXES}")
    return chain
