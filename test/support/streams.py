"""An arm that moves smoothly, and the messages that a driver and a tracker would send about it."""

import numpy as np

from epigrad_ros.simulation import SimulatedArm

EPOCH = 1.7e9  # stamps as large as real ones, so that their rounding shows


def wander(arm: SimulatedArm, times: np.ndarray, seed: int = 0, speed: float = 1.0) -> np.ndarray:
    """Joints (N, n) on a smooth path through most of the limits. At speed 1, no joint passes about 2 rad/s."""
    rng = np.random.default_rng(seed)
    limits = np.where(np.isfinite(arm.limits), arm.limits, [-3, 3])
    rates, phases = rng.uniform(0.2, 0.9, (2, len(limits))), rng.uniform(0, 7, (2, len(limits)))
    waves = np.sin(speed * np.asarray(times)[:, None, None] * rates + phases).mean(axis=1)
    return limits.mean(axis=1) + 0.45 * np.ptp(limits, axis=1) * waves


def messages(arm, seconds, joint_rate=500, pose_rate=30, lag=0.0, noise=0.0, seed=0, speed=1.0, oriented=True):
    """`(arrival, kind, stamp, first, second)` by arrival: "joints" with names and positions, or "pose"."""
    joint_times, pose_times = np.arange(0, seconds, 1 / joint_rate), np.arange(0.0003, seconds, 1 / pose_rate)
    joints = wander(arm, joint_times, seed, speed)
    rng = np.random.default_rng(seed)
    positions, orientations = arm.measure(wander(arm, pose_times, seed, speed), rng, noise, 4 * noise)
    sent = [(t, "joints", EPOCH + t, arm.joint_names, q) for t, q in zip(joint_times, joints.tolist(), strict=True)]
    for t, position, orientation in zip(pose_times, positions.tolist(), orientations.tolist(), strict=True):
        sent.append((t + max(lag, 0) + 0.01, "pose", EPOCH + t + lag, position, orientation if oriented else None))
    return sorted(sent, key=lambda message: message[0])


def send(streams, message):
    arrival, kind, *content = message
    (streams.add_joints if kind == "joints" else streams.add_pose)(*content, arrival)


def play(pairer, sent, period=0.05):
    """Feed a live pairer as a node would, and return the batches that it gave."""
    batches, due = [], 0.0
    for message in sent:
        send(pairer, message)
        if message[0] >= due:
            batches.append(pairer.take(message[0]))
            due = message[0] + period
    batches += [pairer.take(sent[-1][0] + wait) for wait in (2, 4, 6)]
    return [batch for batch in batches if batch is not None]


def errors(arm, samples):
    """How far each sample's position is from where the simulated arm has its tool at the sample's joints."""
    return np.linalg.norm(arm.poses(samples.joints)[0] - samples.positions, axis=1)
