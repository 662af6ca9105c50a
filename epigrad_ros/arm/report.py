"""Describe a history in words and figures."""

import math

import numpy as np

from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.kinematics.chain import PASSIVE, Chain
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.results import AxisFacts, JointFacts, JointKind, Report
from epigrad_ros.checks import Array


def lacks_of(history: History) -> str:
    if history.detector.alarmed:
        return (
            f"the arm has changed, and the {len(history.detector.run)} samples since do not yet show how; move it about"
        )
    if history.ready:
        return ""
    return f"the arm changed, and since then {history.lacks}" if history.changes else history.lacks


def report_of(
    history: History, model: Model | None, joints: tuple[JointFacts, ...], advice: str, camera_on_wrist: bool
) -> Report:
    """`model` may be a URDF's. `advice` is what a ready memory lacks to answer everywhere within its limits."""
    ready, is_measured = (
        model is not None and not history.detector.alarmed,
        bool(model and (history.model or model.error)),
    )
    kinematics = None if model is None else model.kinematics
    chain = None if kinematics is None or kinematics.non_rigid else kinematics.chain
    return Report(
        ready=ready,
        lacks=advice if ready else lacks_of(history),
        samples=len(history.settled) + len(history.fresh),
        earlier_samples=sum(map(len, history.earlier)),
        rejected=int(history.rejected.sum()),
        suspects=history.suspects,
        has_orientation=any(len(part) and part.outputs > 3 for part in (history.settled, history.fresh)),
        error=float(model.error) if model and is_measured else math.nan,
        orientation_error=float(model.orientation_error) if model is not None and model.oriented else math.nan,
        chain_error=float(model.chain_error) if model and is_measured else math.nan,
        has_joint_errors=kinematics is not None and kinematics.joint_errors is not None,
        has_readout=kinematics is not None and kinematics.readout is not None,
        has_chain=chain is not None,
        joints=joints,
        order=() if chain is None else tuple(joints[column].name for column in chain.columns if column != PASSIVE),
        changed=history.detector.alarmed,
        changes=history.changes,
        change="the cause is not known yet" if history.detector.alarmed else history.change,
        drift=0.0 if model is None else model.drift,
        axes=() if chain is None else axis_facts(tuple(joint.name for joint in joints), chain),
        is_registered=history.ready,
        camera_on_wrist=camera_on_wrist,
    )


def axis_facts(names: tuple[str, ...], chain: Chain) -> tuple[AxisFacts, ...]:
    return tuple(
        AxisFacts(
            "" if column == PASSIVE else names[column],
            JointKind.REVOLUTE if turns else JointKind.PRISMATIC,
            tuple((names[joint], float(row[joint])) for joint in np.flatnonzero(row)),
        )
        for column, turns, row in zip(chain.columns, chain.turns, chain.drive, strict=True)
    )


def sum_of(terms: tuple[tuple[str, float], ...]) -> str:
    """Joints with their multipliers, as in "+1 × elbow -1 × shoulder"."""
    return " ".join(f"{multiplier:+.4g} × {name}" for name, multiplier in terms)


def joint_facts(names: tuple[str, ...], kinematics: Kinematics, limits: Array | None) -> tuple[JointFacts, ...]:
    space, chain, active = kinematics.space, kinematics.chain, kinematics.active
    facts = []
    for joint, (name, (lower, upper)) in enumerate(zip(names, space.bounds(limits, active).tolist(), strict=True)):
        axes = np.r_[np.flatnonzero(chain.columns == joint), np.flatnonzero(chain.drive[:, joint])]  # its own first
        leaders = tuple((names[i], float(space.coupling[joint, i])) for i in np.flatnonzero(space.coupling[joint]))
        if space.fixed[joint]:
            kind, note = JointKind.FIXED, f"never moved from {space.middle[joint]:.4g}"
        elif space.follows[joint]:
            kind, note = JointKind.MIMIC, f"equals {round(space.offsets[joint], 6) + 0.0:.4g} {sum_of(leaders)}"
        elif kinematics.non_rigid:
            kind, note = JointKind.FREE, ""
        elif not len(axes):
            kind = JointKind.IDLE
            note = (
                "moves the tool only through the joints that mimic it"
                if joint in active
                else "does not move what is measured"
            )
        else:
            turning = (
                JointKind.CONTINUOUS if space.continuous[joint] and math.isinf(upper - lower) else JointKind.REVOLUTE
            )
            kind, note = turning if chain.turns[axes[0]] else JointKind.PRISMATIC, ""
            if chain.columns[axes[0]] == joint and chain.indirect[axes[0]].any():
                note = f"its axis moves by {sum_of(axis_facts(names, chain)[axes[0]].drive)}"
        if space.wraps[joint] and not space.continuous[joint]:
            note = "; ".join(filter(None, (note, "its readings wrap between its end stops")))
        facts.append(JointFacts(name, kind, lower, upper, note, leaders, float(space.offsets[joint])))
    return tuple(facts)
