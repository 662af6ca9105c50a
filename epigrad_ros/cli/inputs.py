"""Read the files that a command was given, and tell the user what was made of them."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from epigrad_ros import checks
from epigrad_ros.arm import ArmMemory, JointKind, Samples
from epigrad_ros.arm.calibration.units import ANGLES, LARGEST_RADIANS, LENGTHS
from epigrad_ros.cli.output import progress, say
from epigrad_ros.errors import EpigradError, reading
from epigrad_ros.files.conventions import quaternions_of
from epigrad_ros.files.options import Options
from epigrad_ros.files.sample_table import read_joints
from epigrad_ros.files.samples import read_samples
from epigrad_ros.recording import Recording

SHOWN_ROWS = 12

_FATES = {
    "dropouts": "poses that are empty, NaN or zero",
    "frozen": "frozen poses",
    "repeated": "repeats of a standing arm",
    "unpaired": "poses in gaps of the joint states",
    "unstamped": "messages with a zero stamp",
    "out_of_order": "messages out of order",
    "other_frame": "poses in another frame",
    "malformed": "malformed joint states",
}


def load_ready(path: Path, refuse_unfamiliar: bool = True) -> ArmMemory:
    arm = ArmMemory.load(path, refuse_unfamiliar=refuse_unfamiliar)
    if not arm.ready:
        raise EpigradError(f"{path} is not ready: {arm.report.lacks}")
    return arm


def read_all(paths: Sequence[Path], options: Options, arm: ArmMemory | None = None) -> list[Recording]:
    """The files' samples, all with the joints of `arm` or else of the first file, in that order."""
    recordings: list[Recording] = []
    known, frame = (_like_its_samples(arm), arm.frame) if arm else (None, "")
    if options.poses and len(paths) > 1:
        raise EpigradError("--poses goes with one table of joints")
    if arm and options.joints and len(options.joints) != len(arm.joint_names):
        raise EpigradError(f"--joints has {len(options.joints)} names; the memory has {len(arm.joint_names)} joints")
    if arm:
        orientation = options.orientation if arm.report.has_orientation or not arm.report.samples else ()
        options = replace(options, joints=options.joints or tuple(arm.joint_names), orientation=orientation)
    for path in paths:
        with progress(f"Reading {path}") as advance:
            recording = read_samples(path, options, known, advance)
        counts = asdict(recording.counts)
        dropped = ", ".join(f"{words} ({counts[fate]:,})" for fate, words in _FATES.items() if counts[fate])
        total = f"{len(recording.samples):,} samples." + (f" Left out: {dropped}." if dropped else "")
        say(*(f"  {line}" for line in (*recording.notices, total)), err=True)
        if frame and recording.frame and frame.lstrip("/") != recording.frame.lstrip("/"):
            raise EpigradError(f"the poses of {path} are in the frame '{recording.frame}'; expected '{frame}'")
        if recordings and (recording.samples.orientations is None) != (recordings[0].samples.orientations is None):
            raise EpigradError(f"only one of {paths[0]} and {path} has orientations; pass --orientation none")
        recordings.append(recording)
        known, frame = recording.samples if known is None else known, frame or recording.frame
        options = replace(options, joints=options.joints or recording.joint_names)
    return recordings


def _like_its_samples(arm: ArmMemory) -> Samples:
    """As they were measured or, for a URDF's memory that has none, as the URDF would give them."""
    if len(samples := arm.samples) or arm.robot is None:
        return arm.as_stored(samples)
    poses = arm.predict(joints := arm.robot.layout.draws(200))
    return Samples(joints, poses.position, poses.orientation, np.zeros(len(joints)))


def joined(recordings: Sequence[Recording]) -> Samples:
    return Samples.joined([recording.samples for recording in recordings])


def among(samples: Samples, others: Samples) -> np.ndarray:
    """Whether each of `samples` is one of `others`."""
    return samples.matching(others.joints, positions=others.positions)


def summaries(paths: Sequence[Path], recordings: Sequence[Recording], rejected: np.ndarray) -> list[dict[str, Any]]:
    """For JSON: what was read from each file, and which of its rows are `rejected`, a mask over all samples."""
    masks = np.split(rejected, np.cumsum([len(recording.samples) for recording in recordings])[:-1])
    return [
        {
            "path": str(path),
            "samples": len(recording.samples),
            "lag": recording.lag,
            "counts": asdict(recording.counts),
            "notes": recording.notices,
            "rejected_rows": recording.rows[mask].tolist(),
        }
        for path, recording, mask in zip(paths, recordings, masks, strict=True)
    ]


def describe_rejected(files: Sequence[dict[str, Any]]) -> list[str]:
    """A line for each of `summaries` that has rejected rows."""
    lines = []
    for file in files:
        if rows := file["rejected_rows"]:
            more = f" and {len(rows) - SHOWN_ROWS:,} more" if len(rows) > SHOWN_ROWS else ""
            lines.append(f"Rejected rows of {file['path']}: {', '.join(map(str, rows[:SHOWN_ROWS]))}{more}")
    return lines


def joint_units(arm: ArmMemory, angle_unit: str) -> list[str]:
    """The unit in which the user gives each joint: a sliding one is in metres."""
    return ["m" if facts.kind is JointKind.PRISMATIC else angle_unit or "rad" for facts in arm.report.joints]


def typed_joints(arm: ArmMemory, name: str, values: list[float], angle_unit: str) -> np.ndarray:
    """Joints from the command line, in radians and metres."""
    factors = [ANGLES.get(unit, 1.0) for unit in joint_units(arm, angle_unit)]
    return checks.vector(name, values, len(factors)) * factors


def joint_rows(arm: ArmMemory, given: list[float] | Path, angle_unit: str) -> np.ndarray:
    """Joints (N, n) from the command line or from a table, in radians and metres."""
    if isinstance(given, list):
        rows = typed_joints(arm, "JOINTS", given, angle_unit)[None]
    else:
        with reading(given):
            rows = read_joints(given, arm.joint_names, joint_units(arm, angle_unit))
    wild = np.argwhere(np.abs(rows) > np.abs(arm.limits).max(axis=1) + LARGEST_RADIANS)
    if len(wild) and not angle_unit:
        row, joint = wild[0]
        raise EpigradError(
            f"'{arm.joint_names[joint]}' is {rows[row, joint]:g}, far outside its limits; likely the joints are in"
            " degrees. State the unit with --angle-unit"
        )
    return rows


def typed_pose(name: str, values: list[float], options: Options) -> tuple[np.ndarray, np.ndarray | None]:
    """A position (1, 3) in metres and perhaps a quaternion (1, 4), from the command line."""
    if len(values) not in (3, 6, 7):
        raise EpigradError(f"{name} has {len(values)} numbers; expected 3, or 7 with a quaternion, or 6 with angles")
    position, turn = np.split(checks.vector(name, values, len(values))[None], [3], axis=1)
    position = position * LENGTHS[options.length_unit or "m"]
    if len(values) == 3 or options.orientation == ():
        return position, None
    if len(values) == 6:
        return position, quaternions_of(turn, options.euler or "xyz", options.angle_unit or "rad")
    return position, quaternions_of(turn, options.quaternion or "xyzw", "")
