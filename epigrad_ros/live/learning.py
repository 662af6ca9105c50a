"""What becomes of the samples that the pairer gives."""

from epigrad_ros.arm import Samples
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import Knowledge, NodeState

SCORED = "scored"  # the verdict on every sample while the parameter `learn` is false


def observe(state: NodeState, known: Knowledge, samples: Samples) -> tuple[Array, list[str]]:
    """Learn N samples, or only score them. Returns their surprises (N,) in standard deviations, and their verdicts."""
    learning = state.settings.learn
    if known.arm is None:
        known.arm = state.new_arm(known.pairer.joint_names)
    arm, report = known.arm, known.arm.report
    arm.frame = known.frame
    # A memory of positions goes on with the positions of full poses.
    orientations = samples.orientations if report.has_orientation or not report.samples else None
    if learning:
        observed = arm.observe(samples.joints, samples.positions, orientations, samples.times)
        return observed.surprise, [verdict.name.lower() for verdict in observed.verdicts]
    if not arm.ready:
        raise EpigradError("the parameter learn is false")
    return arm.surprise(samples.joints, samples.positions, orientations), [SCORED] * len(samples)


def take_from_tf(state: NodeState, known: Knowledge) -> list[float]:
    """Give the pairer the new poses of the parameter `tool_frame`, and return their stamps."""
    base, tool, stamps = known.frame, state.settings.tool_frame, []
    for stamp, received, pose in state.transforms.take(base, tool):
        known.pairer.add_pose(stamp, pose[:3], pose[3:], received, base)
        stamps.append(stamp)
    known.tf_problem = "" if stamps else state.transforms.obstacle(base, tool)
    return stamps
