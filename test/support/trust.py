"""Arms, ways of sampling them and flaws, to be crossed, and a judge of whether a memory's answers can be trusted."""

import itertools
import zlib
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros import ArmMemory
from epigrad_ros.simulation.sensor import add_noise
from epigrad_ros.simulation.urdf import Segment, Y, Z
from support.arms import NOISE, angles, distances, simulated
from support.ik import INDUSTRIAL, random_segments

MARKED = (*INDUSTRIAL[:-1], replace(INDUSTRIAL[-1], reach=(0.08, 0.04, 0.03)))  # the marker is off the last axis
PALLETISER = (
    Segment("waist", Z, (0.08, 0, 0.3), 2.5),
    Segment("shoulder", Y, (0, 0, 0.45), 0.9),
    Segment("elbow", Y, (0.5, 0, 0), 0.8),
    Segment("level", Y, (0.1, 0, -0.08)),  # a parallelogram keeps the flange level
    Segment("flange_roll", Z, (0.07, 0, -0.05), 3.0),
)


@dataclass(frozen=True)
class Arm:
    """A simulated `body`, whose joints are `drive` · readings."""

    body: object
    drive: np.ndarray
    ranges: np.ndarray  # of the readings

    @classmethod
    def of(cls, model, drive=None, ranges=None):
        body = simulated(model)
        drive = np.eye(len(body.ranges)) if drive is None else np.array(drive, float)
        return cls(body, drive, body.ranges if ranges is None else np.array(ranges))

    @property
    def joint_names(self):
        return [f"joint{number}" for number in range(1, len(self.ranges) + 1)]

    def draw(self, count, rng):
        return rng.uniform(*self.ranges.T, (count, len(self.ranges)))

    def poses(self, readings):
        return self.body.poses(np.atleast_2d(readings) @ self.drive.T)


def plain(count):
    return Arm.of(tuple(random_segments(count)))


def shuffled(order=(3, 0, 5, 2, 4, 1)):
    order = list(order)
    return Arm.of(MARKED, np.eye(6)[:, order] * [1, -1, 1, 1, -1, 1], simulated(MARKED).ranges[order])


def coupled_elbow():
    """As on a FANUC: the elbow is read against the horizon."""
    return Arm.of(MARKED, np.eye(6) - np.outer(np.eye(6)[2], np.eye(6)[1]))


def differential_wrist():
    drive = np.eye(6)
    drive[4:, 4:] = [[0.5, 0.5], [0.5, -0.5]]
    return Arm.of(MARKED, drive)


def palletiser():
    drive = np.insert(np.eye(4), 3, [0, -1, -1, 0], axis=0)
    return Arm.of(PALLETISER, drive, simulated(PALLETISER).ranges[[0, 1, 2, 4]])


def geared(ratios=(1, 0.4, 1, 1.8, 1)):
    segments = tuple(random_segments(len(ratios)))
    return Arm.of(segments, np.diag(ratios), simulated(segments).ranges / np.array(ratios)[:, None])


ARMS = {
    "2 joints": lambda: plain(2),
    "4 joints": lambda: plain(4),
    "panda": lambda: Arm.of("panda"),
    "12 joints": lambda: plain(12),
    "shuffled": shuffled,
    "coupled elbow": coupled_elbow,
    "differential": differential_wrist,
    "palletiser": palletiser,
    "geared": geared,
    "sagging": lambda: Arm.of("sagging"),
    "continuum": lambda: Arm.of("continuum"),
}


def sweep(arm, rng):
    """One minute at 15 Hz, in which every joint swings through its range at a pace of its own."""
    count = len(arm.ranges)
    rates = rng.permutation(np.linspace(0.35, 1.0, count) + rng.uniform(0, 0.3 / count, count))
    waves = np.sin(np.outer(np.arange(900) / 15, rates) + rng.uniform(0, 2 * np.pi, count))
    return arm.ranges.mean(axis=1) + 0.49 * np.ptp(arm.ranges, axis=1) * waves


def jogs(arm, rng, joints=None):
    """Each of `joints` in turn goes to both sides and back, from one pose."""
    home, half = arm.ranges.mean(axis=1), np.ptp(arm.ranges, axis=1) / 2
    home, wave = home + rng.uniform(-0.35, 0.35, len(home)) * half, 0.6 * np.sin(np.linspace(0, 2 * np.pi, 40))
    axes = np.diag(half)[slice(None) if joints is None else list(joints)]
    return np.vstack([home + np.outer(wave, axis) for axis in axes])


def small_region(arm, rng):
    return 0.85 * (0.5 * arm.draw(1, rng) + 0.5 * arm.ranges.mean(axis=1)) + 0.15 * arm.draw(400, rng)


def grid(arm, _):
    """Nested loops over the joints, the first slowest."""
    levels = min(max(round(700 ** (1 / len(arm.ranges))), 2), 20)
    shares = np.array(list(itertools.product(np.linspace(0.1, 0.9, levels), repeat=len(arm.ranges))))
    return arm.ranges[:, 0] + shares * np.ptp(arm.ranges, axis=1)


SAMPLINGS = {
    "random": lambda arm, rng: arm.draw(400, rng),
    "sweep": sweep,
    "single joints": jogs,
    "small region": small_region,
    "grid": grid,
}


def with_play(arm, joints, threshold):
    """Gravity pulls the second joint to one side of its play or the other, by the lever of the tool."""
    along = np.linalg.pinv(arm.drive)[:, 1]
    lever = (arm.poses(joints + 1e-3 * along)[0] - arm.poses(joints)[0])[:, 2] / 1e-3
    return arm.poses(joints + 0.004 * np.outer(np.where(lever > threshold, 1, -1), along))


def changed(arm, joints, cause):
    if cause == "slip":
        return arm.poses(joints + 0.04 * np.eye(joints.shape[1])[1])
    positions, orientations = arm.poses(joints)
    if cause == "tool":
        return positions + Rotation.from_quat(orientations).apply([0.005, 0, 0.02]), orientations
    turn = Rotation.from_rotvec([0.02, -0.03, 0.01])
    return turn.apply(positions) + np.array([0.01, 0, -0.02]), (turn * Rotation.from_quat(orientations)).as_quat()


FLAWS = ("none", "play", "drift", "outliers", "change")


def record(arm, joints, flaw, rng):
    """Measurements at `joints`, and a function that gives the true poses of the arm as it is at their end."""
    truth, poses, share = arm.poses, None, np.linspace(0, 1, len(joints))[:, None]
    if flaw == "play":
        threshold = rng.uniform(0.1, 0.3)
        truth = lambda rows: with_play(arm, rows, threshold)  # noqa: E731
    elif flaw == "drift":  # of the sensor, by 10 mm
        drift, (positions, orientations) = Rotation.random(rng=rng).apply([0.01, 0, 0]), arm.poses(joints)
        poses = positions + (share - 1) * drift, orientations
    elif flaw == "change":
        cause = rng.choice(["slip", "tool", "camera"])
        truth = lambda rows: changed(arm, rows, cause)  # noqa: E731
        after = share > rng.uniform(0.35, 0.65)
        poses = [np.where(after, new, old) for new, old in zip(truth(joints), arm.poses(joints), strict=True)]
    positions, orientations = add_noise(*(truth(joints) if poses is None else poses), rng, *NOISE)
    if flaw == "outliers":
        wrong = rng.random(len(joints)) < 0.05
        positions[wrong] += rng.normal(0, 0.1, (wrong.sum(), 3))
    return positions, orientations, truth


@dataclass(frozen=True)
class Verdict:
    """The share of the targets `solved`, and each solved answer's true miss over its stated uncertainty."""

    solved: float
    ratios: np.ndarray
    angle_ratios: np.ndarray

    def beyond(self, times):
        """The share of the answers that miss by more than `times` their uncertainty, in position or in orientation."""
        return max(np.mean(ratios > times) if len(ratios) else 0.0 for ratios in (self.ratios, self.angle_ratios))

    @property
    def honest(self):
        return self.beyond(1) <= 0.1 and self.beyond(3) <= 0.005 and self.beyond(10) == 0


def judge(memory, truth, goals, starts=None):
    """Ask for the `truth`'s poses at the joints `goals`, by default starting from those."""
    positions, orientations = truth(goals)
    oriented = memory.report.has_orientation
    answers = memory.solve_many(positions, orientations if oriented else None, goals if starts is None else starts)
    if not (solved := answers.success).any():
        return Verdict(0.0, np.empty(0), np.empty(0))
    places, turns = truth(answers.joints[solved])
    turned = angles(turns, orientations[solved]) / answers.orientation_uncertainty[solved] if oriented else np.empty(0)
    return Verdict(solved.mean(), distances(places, positions[solved]) / answers.uncertainty[solved], turned)


@dataclass(frozen=True)
class Cell:
    """What became of one crossing. `error_ratio` is the reported error over the true one at the stored samples."""

    memory: ArmMemory
    verdict: Verdict
    error_ratio: float

    @property
    def honest(self):
        return self.verdict.honest and (not self.memory.ready or 1 / 1.5 <= self.error_ratio <= 1.5)


def cross(arm_name, sampling, oriented, flaw, seed=0, targets=400):
    """Learn one recording, and ask for poses across the whole limits: half from nearby, half from anywhere."""
    arm, rng = ARMS[arm_name](), np.random.default_rng([seed, zlib.crc32(f"{arm_name} {sampling} {flaw}".encode())])
    joints = SAMPLINGS[sampling](arm, rng)
    positions, orientations, truth = record(arm, joints, flaw, rng)
    memory = ArmMemory(arm.joint_names, arm.ranges, time_budget=1e-4)
    memory.learn(joints, positions, orientations if oriented else None)
    error_ratio = np.nan
    if memory.ready:
        stored = memory.samples.joints
        again = add_noise(*truth(stored), rng, *NOISE)[0]
        error_ratio = memory.report.error / distances(memory.predict(stored).position, again).mean()

    def asked(count):
        goals = arm.draw(count, rng)
        return judge(memory, truth, goals, np.where(np.arange(count)[:, None] % 2, goals, arm.draw(count, rng)))

    verdict = asked(targets)
    if 0 < len(verdict.ratios) < targets / 4:  # too few answers to show a share
        verdict = asked(5 * targets)
    return Cell(memory, verdict, error_ratio)


def is_determined(arm_name, sampling, flaw):
    """Whether such samples pin the arm down across its limits. A soft arm is known only near its samples, two levels
    of each joint say little of what lies between, and after a change a grid has seen only a part of its first joint."""
    if sampling == "random":
        return True
    if sampling == "grid":
        return arm_name not in ("continuum", "12 joints") and flaw != "change"
    return sampling == "sweep" and arm_name != "continuum"
