"""What a memory knows about its arm, in words and for JSON."""

import math
from dataclasses import asdict
from typing import Any

from epigrad_ros.arm import ArmMemory, Corrections, Frame, JointKind, Report
from epigrad_ros.arm.report import sum_of
from epigrad_ros.cli.output import columns, degrees, millimetres, spaced


def facts(arm: ArmMemory) -> dict[str, Any]:
    report = asdict(arm.report)
    for joint, limits in zip(report["joints"], arm.limits, strict=False):  # no joint is described before a fit
        joint.update(kind=joint["kind"].name.lower(), limits=limits)
    for axis in report["axes"]:
        axis["kind"] = axis["kind"].value
    unlearned = [{"name": place.name, "kind": type(place.region).__name__} for place in arm.unlearned]
    tools, frames = ({name: frame_facts(each) for name, each in named.items()} for named in (arm.tools, arm.frames))
    places = {"frame": arm.frame, "unlearned": unlearned, "tools": tools, "frames": frames}
    report["hand_eye"] = arm.hand_eye and frame_facts(arm.hand_eye)
    report["corrections"] = asdict(arm.corrections) if arm.robot and arm.ready else None
    return {**report, "joint_names": arm.joint_names, **places}


def frame_facts(frame: Frame) -> dict[str, Any]:
    names = "position", "orientation", "uncertainty", "orientation_uncertainty", "lost"
    return {name: getattr(frame, name) for name in names}


def describe_frame(frame: Frame) -> list[str]:
    rows = [("Position", f"{spaced(frame.position)} m"), ("Orientation", spaced(frame.orientation))]
    spread = f"{millimetres(frame.uncertainty)}, {degrees(frame.orientation_uncertainty)} (95%)"
    return columns([*rows, *[("Uncertainty", spread)] * any(frame.variances)])


def corrections_of(report: Report) -> str:
    """What the model adds to its rigid chain, in words; empty if nothing."""
    parts = {"joint errors": report.has_joint_errors, "a readout": report.has_readout}
    return " and ".join(name for name, present in parts.items() if present)


def describe(arm: ArmMemory) -> list[str]:
    report = arm.report
    samples = f"{report.samples:,} {'poses' if report.has_orientation else 'positions'}"
    samples += f" in the frame '{arm.frame}'" if arm.frame else ""
    samples += f", {report.rejected:,} of them rejected" if report.rejected else ""
    samples += f"; {report.earlier_samples:,} more from before a change" if report.earlier_samples else ""
    rows = [("Samples", samples)] * bool(report.samples or not arm.robot)
    if robot := arm.robot:
        rows.append(("URDF", f"it speaks of the link '{robot.tool}' in '{arm.root_link}'"))
        if count := len(robot.sockets.joints):
            rows.append(("Sockets", f"{count:,} poses in {robot.sockets.numbers.max() + 1} sockets"))
    if not report.ready:
        return columns([*rows, ("Not ready", report.lacks), ("Joints", ", ".join(arm.joint_names))])
    if not math.isnan(report.error):
        turning = "" if math.isnan(report.orientation_error) else f", {degrees(report.orientation_error)}"
        rows.append(("Held-out error", f"{millimetres(report.error)}{turning} (mean)"))
    if camera := arm.hand_eye:
        mount = f"'{arm.robot.tool}'" if arm.robot else "the last axis"
        rows.append(
            ("Camera on the wrist", f"at {spaced(camera.position)} m, turned {spaced(camera.orientation)}, on {mount}")
        )
    if not report.has_chain:
        rows.append(("Model", "a readout alone: no rigid chain describes this arm"))
    elif corrections := corrections_of(report):
        rows.append(
            ("Model", f"a rigid chain with {corrections}; the chain alone has {millimetres(report.chain_error)}")
        )
    else:
        rows.append(("Model", "a rigid chain"))
    if list(report.order) != [name for name in arm.joint_names if name in report.order]:
        rows.append(("Base to tool", ", ".join(report.order)))
    rows += [
        ("Passive axis", f"number {place}, {sum_of(axis.drive)}")
        for place, axis in enumerate(report.axes, 1)
        if not axis.joint
    ]
    if report.drift:
        rows.append(
            ("Drift", f"{millimetres(report.drift)} while the samples were taken; the model is that of their end")
        )
    if report.lacks:
        rows.append(("Lacks", report.lacks))
    if report.changes:
        rows.append(("Changes", f"{report.changes}; the last: {report.change}"))
    if arm.unlearned:
        rows.append(("Unlearned", ", ".join(place.name for place in arm.unlearned)))
    for title, named in (("Tools", arm.tools), ("Frames", arm.frames)):
        if named:
            rows.append((title, ", ".join(name + " (lost; set it again)" * each.lost for name, each in named.items())))
    joints = [("Joint", "Kind", "Limits", "")]
    for joint, (lower, upper) in zip(report.joints, arm.limits, strict=True):
        unit = {JointKind.PRISMATIC: " m", JointKind.REVOLUTE: " rad"}.get(joint.kind, "")
        limits = f"{lower:7.3f} to {upper:6.3f}{unit}" if math.isfinite(lower) or math.isfinite(upper) else " none"
        joints.append((joint.name, joint.kind.name.lower(), limits, joint.note))
    corrected = ["", *describe_corrections(arm.corrections)] if arm.robot and not math.isnan(report.error) else []
    return [*columns(rows), "", *columns(joints), *corrected]


def describe_corrections(found: Corrections) -> list[str]:
    errors = f"{millimetres(found.error_before)} as it was, {millimetres(found.error_after)} corrected (held out)"
    rows = [("Error of the URDF", errors)]
    if found.not_held:
        better = f"; the memory has {millimetres(found.error_of_memory)}" * (found.error_of_memory < found.error_after)
        rows.append(("A URDF cannot hold", ", ".join(found.not_held) + better))
    joints = [("Origin of", "Shift", "Tilt", "Zero", "Not determined")]
    for joint in found.joints:
        zero = f"{1e3 * joint.zero:+.2f} mm" if joint.slides else f"{math.degrees(joint.zero):+.3f}°"
        moves = (
            f"{1e3 * joint.shift:.2f} mm",
            f"{math.degrees(joint.tilt):.3f}°",
            zero + ", reversed" * joint.is_reversed,
        )
        joints.append((joint.name, *moves, " ".join(joint.undetermined)))
    return [*columns(rows), "", *columns(joints)]
