"""What the node knows, as a `Status` and as diagnostics."""

import dataclasses
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from epigrad_ros.arm import Box, Examples, Sphere
from epigrad_ros.live.motions import columns_of
from epigrad_ros.live.state import NodeState
from epigrad_ros.motion import MotionMemory
from epigrad_ros.msg import Acknowledgement, Count, Motion, Region, Status
from epigrad_ros.ros import convert


def status_of(state: NodeState) -> Any:
    # Read first, so that the rest is never older than what they acknowledge.
    status = Status(acknowledgements=[Acknowledgement(**vars(outcome)) for outcome in state.acknowledgements])
    known = state.known
    status.header.frame_id, status.lag = known.answer_frame, float(known.pairer.lag or 0.0)
    dropped = {**dataclasses.asdict(known.pairer.counts), "refused": known.refused_samples}
    status.dropped = [Count(reason=reason, count=count) for reason, count in dropped.items() if reason != "paired"]
    if arm := known.arm:
        report = arm.report
        status.joint_names = list(arm.joint_names)
        status.joint_kinds = [joint.kind.name.lower() for joint in report.joints]
        status.command_joints = list(state.settings.command_joints or arm.joint_names)
        status.ready, status.has_orientation = bool(report.ready) and not state.blocked, bool(report.has_orientation)
        status.error, status.orientation_error = float(report.error), float(report.orientation_error)
        status.samples, status.earlier_samples = int(report.samples), int(report.earlier_samples)
        status.rejected, status.suspects = int(report.rejected), int(report.suspects)
        status.changed, status.changes, status.change = bool(report.changed), int(report.changes), report.change
        status.drift, status.camera_on_wrist = float(report.drift), report.camera_on_wrist
        status.tools, status.frames = (
            [convert.named_frame_of(*each) for each in named.items()] for named in (arm.tools, arm.frames)
        )
        status.unlearned = [_region(place.name, place.region) for place in arm.unlearned]
    status.stopped = state.stopped
    status.lacks = report.lacks if status.ready else state.lacks
    for name, motion in known.motions.items():
        status.motions.append(_motion(name, motion))
        status.unlearned += [Region(name=entry.name, kind=Region.BRANCH, motion=name) for entry in motion.unlearned]
    return status


def _region(name: str, region: Any) -> Any:
    if isinstance(region, Examples):
        return Region(name=name, kind=Region.EXAMPLES, examples=len(region.joints))
    if isinstance(region, Sphere):
        centre, radius = list(region.centre), float(region.radius)
        return Region(name=name, kind=Region.TOOL_SPHERE, centre=centre, radius=radius, tool_only=region.tool_only)
    box = Region(name=name, kind=Region.JOINT_BOX, lower=list(region.lower), upper=list(region.upper))
    if isinstance(region, Box):
        box.kind, box.tool_only = Region.TOOL_BOX, region.tool_only
        box.orientation, box.origin = region.orientation.tolist(), region.origin.tolist()
    return box


def _motion(name: str, motion: MotionMemory) -> Any:
    return Motion(
        name=name,
        columns=list(columns_of(motion)),
        demonstrations=motion.count,
        duration=float(motion.duration or 0.0),
        branches=[branch.probability for branch in motion.branches],
    )


def diagnose(node_name: str, status: Any, stream_problem: str, recently_changed: bool) -> list[Any]:
    """One entry each for the memory, the samples and the file."""
    ok, warn, error = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
    if status.changed:
        memory = error, f"the arm has changed, and IK is refused until the memory has adapted: {status.change}"
    elif not status.ready:
        memory = warn, f"not ready: {status.lacks}"
    elif recently_changed:
        memory = warn, f"the arm has changed, and the memory has adapted: {status.change}"
    else:
        memory = ok, "ready"
    figures = {name: getattr(status, name) for name in ("samples", "suspects", "error", "orientation_error", "changes")}
    entries = {
        "memory": (*memory, figures),
        "samples": (
            warn if stream_problem else ok,
            stream_problem or "arriving",
            {c.reason: c.count for c in status.dropped},
        ),
        "file": (error if status.file_problem else ok, status.file_problem or "no problem", {"saved": status.saved}),
    }
    return [
        DiagnosticStatus(
            level=level,
            name=f"{node_name}: {part}",
            hardware_id=node_name,
            message=message,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        for part, (level, message, values) in entries.items()
    ]
