"""An operator jogs a simulated arm above a floor, and the node then calibrates it, in simulated time."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.live.calibrating import Progress, calibrate
from epigrad_ros.live.moving import Outcome
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.sensor import add_noise
from support.arms import NOISE
from support.rig import Rig
from support.scenes import along, touches, world

JOG_SPEED = 0.8  # rad/s


def floor(model):
    """The foot of the sagging arm's first rod reaches nearly 1 cm below its base."""
    return world(model, "floor", -0.01 * (model == "sagging"))


def jogs(model, rng, returning=True):
    """Waypoints on which each joint in turn goes both ways, as far as nothing touches. Unless `returning` home, each
    is left somewhere on its way."""
    arm = floor(model)
    waypoints = [arm.home]
    for joint in np.eye(len(arm.home)):
        here = waypoints[-1]
        for way in rng.permutation([-1, 1]):
            goal = np.clip(here + way * rng.uniform(0.6, 1.3) * joint, *(0.97 * arm.ranges.T + 0.03 * arm.home))
            path = along([here, goal])
            waypoints.append(path[int(0.9 * np.r_[touches(arm, path), True].argmax())])
        waypoints.append(here if returning else (here + waypoints[-1]) / 2)
    return np.array(waypoints)


def jogged(body, waypoints, rng, limits=False, **settings):
    """A rig whose node has watched the arm go through `waypoints`."""
    if limits:
        settings |= {"lower_limits": tuple(body.limits[:, 0]), "upper_limits": tuple(body.limits[:, 1])}
    rig = Rig(body, None, joint_names=tuple(body.joint_names), estimate_lag=False, **settings)

    rig.sensor = lambda: [part[0].tolist() for part in add_noise(*rig.drive.pose(), rng, *NOISE)]
    times = 0.1 + np.r_[0, np.abs(np.diff(waypoints, axis=0)).max(axis=1).cumsum()] / JOG_SPEED
    rig.drive.explore(times, waypoints)
    rig.run(times[-1] + 1.0)
    return rig


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    progress: Progress
    seconds: float
    track: np.ndarray


def calibrated(rig, accuracy, speed=0.3, max_poses=200, cancelled=lambda: ""):
    first, began, reports = len(rig.track), rig.time, [Progress()]
    outcome = calibrate(rig.state, rig.commander, accuracy, speed, max_poses, cancelled, reports.append)
    return Run(outcome, reports[-1], rig.time - began, np.array(rig.track[first - 1 :: 25]))


def true_error(model, memory, ranges):
    """The mean miss (m) by PyBullet, over free poses within `ranges` (n, 2)."""
    arm, rng = floor(model), np.random.default_rng(5)
    joints = rng.uniform(*ranges.T, (400, len(ranges)))
    joints = joints[~touches(arm, joints)]
    return np.linalg.norm(memory.predict(joints).position - arm.poses(joints)[0], axis=1).mean()


def trial(model, seed, accuracy, limits=False, returning=True, speed=0.3):
    """The run, whether the arm touched anything, and the true error within any `limits`, or else the range shown."""
    rng = np.random.default_rng(seed)
    waypoints = jogs(model, rng, returning)
    with SimulatedArm(model) as body:
        rig = jogged(body, waypoints, rng, limits)
        run, memory = calibrated(rig, accuracy, speed), rig.state.known.arm
        shown = np.column_stack([waypoints.min(axis=0), waypoints.max(axis=0)])
        error = true_error(model, memory, body.ranges if limits else shown) if memory.ready else np.inf
    return run, touches(floor(model), run.track).any(), error
