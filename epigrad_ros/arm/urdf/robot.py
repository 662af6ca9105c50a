"""All that a memory has from the user's URDF, and the model that this gives before any sample is measured."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.calibration.familiarity import Familiarity
from epigrad_ros.arm.calibration.model import Model, uncertainty_limit
from epigrad_ros.arm.calibration.refinement import lengths, noise_of
from epigrad_ros.arm.frames.frame import Frame
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.forward_model import Kinematics, evaluated
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.urdf.document import parsed
from epigrad_ros.arm.urdf.layout import Layout
from epigrad_ros.arm.urdf.origin_fit import USUAL, chain_parameters_of, groups_of, root_in
from epigrad_ros.arm.urdf.registration import PROBES, Nominal
from epigrad_ros.arm.urdf.shapes import Shapes
from epigrad_ros.arm.urdf.sockets import Sockets
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.errors import EpigradError

DRAWS = 300
UNSURE = 1.25  # times the most by which a URDF's model is unsure at the draws: the limit for its answers
UNFAMILIAR = 1e-9  # the edge of familiarity of an arm that has been nowhere


@dataclass(frozen=True)
class Robot:
    """The `text` of a URDF, and what it says of the link `tool`. The `model` speaks of its root and that link. It is
    the URDF's own, or what the `sockets` have made of it."""

    text: str
    tool: str
    layout: Layout
    shapes: Shapes
    sockets: Sockets
    model: Model

    @classmethod
    def of(cls, text: str, tool: str, source: Path) -> "Robot":
        """`source` names the text in messages, and meshes are sought around it."""
        robot = parsed(text, source)
        layout = Layout.of(robot, tool)
        chain = layout.chain
        with one_thread():
            model = _model_of(layout, chain, np.diag(USUAL[groups_of(chain)] ** 2), None, np.zeros((1, 3)))
            shapes = Shapes.of(robot, layout, source.absolute())
        return cls(text, tool, layout, shapes, Sockets.none(len(layout.joint_names)), model)

    def with_sockets(self, sockets: Sockets) -> "Robot":
        with one_thread():
            found = sockets.fit(self.layout, self.nominal.length)
            folds = np.array_split(np.arange(len(sockets.joints)), min(len(sockets.joints), 100))
            held_out = np.vstack([found.without(slice(rows[0], rows[-1] + 1))[0][rows] for rows in folds])
            model = _model_of(self.layout, found.chain, found.covariance + found.doubt, sockets.joints, held_out)
        return replace(self, sockets=sockets, model=model)

    @cached_property
    def nominal(self) -> Nominal:
        return Nominal(self.layout, self.model.rigid)

    def ends(self, model: Model) -> tuple[Frame, Frame]:
        """The root link in the frame of `model`'s samples, and the tool link in the pose that they measured."""
        own, links = self.model.rigid.links, at_origins(model).links
        return Frame.of(links[0] @ np.linalg.inv(own[0])), Frame.of(np.linalg.solve(links[-1], own[-1]))

    def pack(self) -> dict[str, Any]:
        parts = {"shapes": self.shapes.pack(), "sockets": self.sockets.pack(), "model": self.model.pack()}
        return {"text": np.frombuffer(self.text.encode(), np.uint8), "tool": self.tool, **parts}

    @classmethod
    def unpack(cls, section: Section) -> "Robot":
        text, tool = (
            section.array("text", (None,), np.uint8).tobytes().decode(errors="replace"),
            section.value("tool", str),
        )
        layout = Layout.of(parsed(text, "its URDF"), tool)
        width, shapes = len(layout.joint_names), Shapes.unpack(section.section("shapes"), len(layout.chain))
        model = Model.unpack(section.section("model"), width, 3)
        robot = cls(text, tool, layout, shapes, Sockets.unpack(section.section("sockets"), width), model)
        robot.check(model)
        return robot

    def check(self, model: Model | None) -> None:
        if model is not None and {len(model.rigid), len(model.kinematics.chain)} != {len(self.layout.chain)}:
            raise EpigradError("its model and its URDF do not belong together")


def at_origins(model: Model) -> Chain:
    """The chain of `model` with its frames at the URDF's origins. Joint errors have them elsewhere along the axes."""
    chain, slides = model.kinematics.chain, np.tile(np.eye(4), (len(model.rigid) + 1, 1, 1))
    slides[:-1, 2, 3] = np.linalg.solve(chain.frames, model.rigid.frames)[:-1, 2, 3]
    return chain.with_frames(chain.frames @ slides)


def unsureness(kinematics: Kinematics, layout: Layout) -> Array:
    """(DRAWS,): the epistemic error (m, root mean square) all over the joints' limits."""
    return np.sqrt(evaluated(kinematics.record, layout.draws(DRAWS), 1).variances)


def _model_of(layout: Layout, chain: Chain, covariance: Array, seen: Array | None, errors: Array) -> Model:
    """From the `covariance` of the origins, and the held-out `errors` (N, 3) at the joints `seen` (N, n), if any."""
    joints = layout.draws(DRAWS) if seen is None else seen
    everywhere = Samples(layout.draws(DRAWS), chain.poses(layout.draws(DRAWS))[0], None, np.zeros(DRAWS))
    root = root_in(chain_parameters_of(chain, layout.draws(PROBES)), covariance)
    kinematics = Kinematics(layout.space(), max(everywhere.spread, 0.01), chain, root=root)
    familiarity = Familiarity.of(kinematics, Samples(joints, chain.poses(joints)[0], None, np.zeros(len(joints))), 0)
    error = float(lengths(errors).mean())
    return Model(
        kinematics,
        chain,
        replace(familiarity, edge=UNFAMILIAR) if seen is None else familiarity,
        noise_of(errors, kinematics.size),
        change_variance=0.0,
        error=error,
        orientation_error=0.0,
        chain_error=error,
        max_uncertainty=max(uncertainty_limit(error), UNSURE * unsureness(kinematics, layout).max()),
        rejected=np.zeros(0, bool),
        backlash=np.zeros(len(chain)),
    )
