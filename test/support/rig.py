"""The node's commander, the controller's model and PyBullet together, in simulated time and without ROS."""

import numpy as np

from epigrad_ros.files.node_store import Stored
from epigrad_ros.live.commander import Commander
from epigrad_ros.live.learning import observe
from epigrad_ros.live.settings import Settings
from epigrad_ros.live.state import NodeState
from epigrad_ros.simulation.drive import Drive, DriveSettings
from support.streams import EPOCH

STEP = 1 / 500  # s
JOINT_PERIOD, POSE_PERIOD, LEARNING_PERIOD = 5, 10, 250  # steps
LATENCIES = (0.0005, 0.004)  # s, of each message either way


class Rig:
    """`track` has the arm's joints after each step. Without `stamped`, the joint states have zero stamps."""

    def __init__(self, body, memory, from_desired=False, stamped=True, **settings):
        self.body, self.time, self.track, self.sent = body, 0.0, [], []
        self.drive = Drive(body, STEP, DriveSettings(interpolate_from_desired_state=from_desired))
        self.state = NodeState(Settings(**settings), clock=lambda: self.time, sleep=self.run)
        self.state.start_from(Stored(memory, {}))
        self.commander = Commander(self.state, self._send, lambda: EPOCH + self.time)
        self._rng, self._stamped, self._mail = np.random.default_rng(0), stamped, []
        self.late = 0.0  # s by which the joint states' stamps trail the controller's clock
        self.read = lambda joints: joints  # what the encoders make of them
        self.sensor = None  # gives a measured position and orientation, or nothing
        self.run(0.1)

    def run(self, seconds):
        for _ in range(round(seconds / STEP)):
            while self._mail and self._mail[0][0] <= self.time + STEP / 2:
                self._mail.pop(0)[1]()
            self.drive.step()
            self.time += STEP
            self.track.append(self.drive.joints)
            if not len(self.track) % JOINT_PERIOD:
                reading = (
                    (EPOCH + self.time - self.late) * self._stamped,
                    self.body.joint_names,
                    self.read(self.drive.joints).tolist(),
                )
                self._post(lambda reading=reading: self.state.known.pairer.add_joints(*reading, self.time))
                if self.commander.is_busy.is_set():
                    self.commander.watch()
            if self.sensor and not len(self.track) % POSE_PERIOD:
                self._sense()
        return self.drive.joints

    def _sense(self):
        known = self.state.known
        if pose := self.sensor():
            known.pairer.add_pose(EPOCH + self.time, *pose, self.time, "world")
        if not len(self.track) % LEARNING_PERIOD and (samples := known.pairer.take(self.time)):
            observe(self.state, known, samples)

    def _send(self, move, names, stamp):
        def deliver():
            delay = 0.0 if stamp is None else stamp - EPOCH - self.time
            self.drive.follow(names, move.times + delay, move.joints, move.velocities)

        self.sent.append(move)
        self._post(deliver)

    def _post(self, delivery):
        """No message overtakes another."""
        self._mail.append((self.time + self._rng.uniform(*LATENCIES), delivery))


def circle_at(centre, times, radius=0.1, speed=0.1):
    """A level circle that begins at `centre`."""
    angles = speed / radius * np.asarray(times)
    return centre + radius * np.stack([np.sin(angles), 1 - np.cos(angles), 0 * angles], axis=-1)


def follow_a_circle(rig, rate, seconds=6.0, jitter=0.02):
    """How far (s) the tool was behind at worst, how far (m) off the circle, and its least speed (m/s), from 1 s on."""
    (centre,), (orientation,) = rig.body.poses(rig.drive.joints)
    began, first, rng = rig.time, len(rig.track), np.random.default_rng(1)
    for tick in range(1, round(seconds * rate)):
        rig.run(began + (tick + rng.uniform(-jitter, jitter)) / rate - rig.time)
        rig.commander.follow(circle_at(centre, rig.time - began), orientation, {})
    tool = rig.body.poses(rig.track[first + 500 :: 5])[0]
    times = 1.0 + STEP + 5 * STEP * np.arange(len(tool))
    behind = np.linalg.norm(tool - circle_at(centre, times), axis=1).max() / 0.1
    across = tool - centre - [0, 0.1, 0]
    off = np.hypot(np.linalg.norm(across[:, :2], axis=1) - 0.1, across[:, 2]).max()
    return behind, off, np.linalg.norm(np.diff(tool, axis=0), axis=1).min() / (5 * STEP)
