"""Movement from which an arm can be learned: every joint sweeps its range at a pace of its own."""

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.simulation.arm import SimulatedArm

MOVE_TIMES = np.linspace(0, 1, 51)[1:]  # seconds
RANGE_USED = 0.98  # stays off the end stops
TRIES = 10  # directions to try for a way past an obstacle, before standing still for one move


class Explorer:
    """Plans one short move after another. Checking a move puts `arm` there, so give it a world of its own."""

    def __init__(self, arm: SimulatedArm, rng: np.random.Generator) -> None:
        self.arm = arm
        self._rng = rng
        self._headings = rng.choice([-1.0, 1.0], len(arm.joint_names))

    def next_move(self, start: Array, speed: float) -> tuple[Array, Array]:
        """Times and waypoints that go on from `start`, with no joint faster than `speed`, clear of the obstacles."""
        lower, upper = self.arm.ranges.T
        middle = (lower + upper) / 2
        amplitude = np.maximum(RANGE_USED * (upper - lower) / 2, np.abs(start - middle))
        phase = np.arcsin(np.divide(start - middle, amplitude, np.zeros_like(start), where=amplitude > 0))
        for _ in range(TRIES):
            # A short range, such as a sliding joint's, is swept no more often than one of ±1 rad.
            rates = self._headings * self._rng.uniform(0.5, 1, len(start)) * speed / np.maximum(amplitude, 1)
            phases = phase + np.outer(MOVE_TIMES, rates)
            waypoints = middle + amplitude * np.sin(phases)
            touching = self.arm.collides(waypoints)
            if not touching[touching.argmin() :].any():  # a move may lead out of an obstacle
                self._headings = np.copysign(1, rates * np.cos(phases[-1]))
                return MOVE_TIMES, waypoints
            self._headings = self._rng.choice([-1.0, 1.0], len(start))
        return MOVE_TIMES[-1:], start[None]
