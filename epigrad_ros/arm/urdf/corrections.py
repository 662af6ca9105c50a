"""What calibration has changed in the user's URDF: in figures, and in the file itself."""

from dataclasses import dataclass, replace
from xml.dom import minidom

import numpy as np

from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.calibration.refinement import lengths
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.urdf.document import FIXED, PRISMATIC, Joint
from epigrad_ros.arm.urdf.layout import onto
from epigrad_ros.arm.urdf.learned import angles_of, spaced
from epigrad_ros.arm.urdf.origin_fit import MAX_STEPS, ZERO, groups_of, offsets_between
from epigrad_ros.arm.urdf.registration import Nominal, aligned
from epigrad_ros.arm.urdf.robot import Robot
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread

ROWS = 2_000
UNDETERMINED = 0.5  # share of its prior variance; a parameter that keeps more rests on the URDF
_MOTIONS = ("x", "y", "z", "roll", "pitch", "yaw")


@dataclass(frozen=True)
class JointCorrection:
    """By how much a joint's origin has moved: its `zero` (rad, or m if it `slides`), the `shift` (m) beside that, and
    the `tilt` (rad) of its axis. `undetermined` names the motions, in its own frame, that rest mostly on the URDF."""

    name: str
    shift: float
    tilt: float
    zero: float
    slides: bool
    is_reversed: bool
    undetermined: tuple[str, ...]


@dataclass(frozen=True)
class Corrections:
    """The mean errors (m) of the URDF as it was, of the corrected one and of the memory, the last two held out; they
    are NaN before anything is measured. `not_held` names what the memory has and a URDF cannot hold."""

    error_before: float
    error_after: float
    error_of_memory: float
    joints: tuple[JointCorrection, ...]
    not_held: tuple[str, ...]


def corrected_chain(robot: Robot, model: Model | None) -> Chain:
    """From the root to the tool link. Samples cannot tell its two ends from the sensor's and the marker's places."""
    own = robot.model.rigid
    if model is None:
        return own
    return replace(model.rigid, links=np.array([own.links[0], *model.rigid.links[1:-1], own.links[-1]]))


def corrections_of(robot: Robot, model: Model | None, samples: Samples) -> Corrections:
    """`model` is that of the `samples`, if they have given one."""
    layout, chain, best = robot.layout, corrected_chain(robot, model), model or robot.model
    kept, before = np.ones((len(chain) + 1, 6)), np.nan
    with one_thread():
        if len(robot.sockets.joints):
            found = robot.sockets.fit(layout, robot.nominal.length)
            kept = (np.diagonal(found.covariance) / found.variances).reshape(-1, 6)
            before = lengths(robot.sockets.linearised(layout.chain).errors).mean()
        if model is not None:
            some = samples.thinned(ROWS)
            found = robot.nominal.fit(some, model.rigid)
            kept[1:-1] *= (np.diagonal(found.covariance) / found.variances).reshape(-1, 6)[1:-1]
            as_it_was = Nominal(layout, layout.chain).loose_fit(
                some, aligned(layout.chain, some), MAX_STEPS, rigid=True
            )
            before = lengths(as_it_was.problem.errors)[:, 0].mean()
    offsets, is_zero = offsets_between(layout.chain, chain).reshape(-1, 6), groups_of(chain).reshape(-1, 6) == ZERO
    joints = []
    for link, joint in _corrected_joints(robot):
        shift, tilt = lengths(np.where(is_zero[link], 0.0, offsets[link])[None])[0].tolist()
        open_ = np.kron(np.eye(2), onto(joint.axis)[:3, :3] ** 2) @ kept[link] > UNDETERMINED
        motions = tuple(motion for motion, is_open in zip(_MOTIONS, open_, strict=True) if is_open)
        zero = float(offsets[link] @ is_zero[link])
        joints.append(
            JointCorrection(
                joint.name, shift, tilt, zero, joint.kind == PRISMATIC, _is_reversed(robot, chain, link), motions
            )
        )
    parts = {
        "sag and gear errors": best.kinematics.joint_errors is not None,
        "a readout": best.kinematics.readout is not None,
        "backlash": best.backlash.any(),
    }
    errors = (np.nan, np.nan) if np.isnan(before) else (float(best.chain_error), float(best.error))
    return Corrections(float(before), *errors, tuple(joints), tuple(name for name, has in parts.items() if has))


def corrected_text(robot: Robot, model: Model | None) -> str:
    """The user's file, with the origins that have changed and the axes that run the other way."""
    chain, document = corrected_chain(robot, model), minidom.parseString(robot.text.strip())
    assert document.documentElement is not None
    elements = {each.getAttribute("name"): each for each in _children(document.documentElement, "joint")}

    def put(joint: Joint, tag: str, **values: Array) -> None:
        parent = elements[joint.name]
        element = next(iter(_children(parent, tag)), None) or parent.appendChild(document.createElement(tag))
        for name, numbers in values.items():
            element.setAttribute(name, spaced(numbers.round(12) + 0.0))

    moves = np.linalg.solve(robot.layout.chain.links, chain.links)
    for link, joint in _corrected_joints(robot):
        if not np.allclose(moves[link], np.eye(4), rtol=0, atol=1e-8):
            origin = joint.origin @ onto(joint.axis) @ moves[link] @ onto(joint.axis).T
            put(joint, "origin", xyz=origin[:3, 3], rpy=angles_of(origin))
        if _is_reversed(robot, chain, link):
            put(joint, "axis", xyz=-joint.axis)
    return "\n".join(['<?xml version="1.0" encoding="utf-8"?>', *(node.toxml() for node in document.childNodes), ""])


def _corrected_joints(robot: Robot) -> list[tuple[int, Joint]]:
    """Each link of the chain with the joint whose origin takes its correction."""
    last = robot.layout.path[-1]
    return list(enumerate([*robot.layout.axes, *[last] * (last.kind == FIXED)]))


def _is_reversed(robot: Robot, chain: Chain, axis: int) -> bool:
    return axis < len(chain) and bool(chain.drive[axis] @ robot.layout.chain.drive[axis] < 0)


def _children(element: minidom.Element, tag: str) -> list[minidom.Element]:
    return [node for node in element.childNodes if isinstance(node, minidom.Element) and node.tagName == tag]
