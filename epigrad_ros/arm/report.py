"""Describe a history in words and figures."""

import math

import numpy as np

from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.results import JointFacts, JointKind, Report
from epigrad_ros.checks import Array


def lacks_of(history: History) -> str:
    if history.detector.alarmed:
        return (
            f"the arm has changed, and the {len(history.detector.run)} samples since do not yet show how; move it about"
        )
    return "" if history.ready else history.lacks


def report_of(history: History, joints: tuple[JointFacts, ...]) -> Report:
    model = history.model
    kinematics = None if model is None else model.kinematics
    chain = None if kinematics is None or kinematics.non_rigid else kinematics.chain
    return Report(
        ready=history.ready,
        lacks=lacks_of(history),
        samples=len(history.settled) + len(history.fresh),
        earlier_samples=sum(map(len, history.earlier)),
        rejected=int(history.rejected.sum()),
        suspects=history.suspects,
        has_orientation=any(len(part) and part.outputs > 3 for part in (history.settled, history.fresh)),
        error=math.nan if model is None else float(model.error),
        orientation_error=float(model.orientation_error) if model is not None and model.oriented else math.nan,
        chain_error=math.nan if model is None else float(model.chain_error),
        has_joint_errors=kinematics is not None and kinematics.joint_errors is not None,
        has_readout=kinematics is not None and kinematics.readout is not None,
        has_chain=chain is not None,
        joints=joints,
        order=() if chain is None else tuple(joints[column].name for column in chain.columns),
        changed=history.detector.alarmed,
        changes=history.changes,
        change="the cause is not known yet" if history.detector.alarmed else history.change,
    )


def joint_facts(names: tuple[str, ...], kinematics: Kinematics, limits: Array | None) -> tuple[JointFacts, ...]:
    space, chain, active = kinematics.space, kinematics.chain, kinematics.active
    facts = []
    for joint, (name, (lower, upper)) in enumerate(zip(names, space.bounds(limits, active).tolist(), strict=True)):
        axes = np.flatnonzero(chain.columns == joint)
        leaders = tuple((names[i], float(space.coupling[joint, i])) for i in np.flatnonzero(space.coupling[joint]))
        if space.fixed[joint]:
            kind, note = JointKind.FIXED, f"never moved from {space.middle[joint]:.4g}"
        elif space.follows[joint]:
            terms = " ".join(f"{multiplier:+.4g} × {leader}" for leader, multiplier in leaders)
            kind, note = JointKind.MIMIC, f"equals {round(space.offsets[joint], 6) + 0.0:.4g} {terms}"
        elif kinematics.non_rigid:
            kind, note = JointKind.FREE, ""
        elif not len(axes):
            kind, note = (
                JointKind.IDLE,
                "moves the tool only through the joints that mimic it"
                if joint in active
                else "does not move what is measured",
            )
        else:
            turning = (
                JointKind.CONTINUOUS if space.continuous[joint] and math.isinf(upper - lower) else JointKind.REVOLUTE
            )
            kind, note = turning if chain.turns[axes[0]] else JointKind.PRISMATIC, ""
        facts.append(JointFacts(name, kind, lower, upper, note, leaders, float(space.offsets[joint])))
    return tuple(facts)
