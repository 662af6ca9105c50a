"""Two arms that no rigid chain describes: a sagging low-cost arm and a tendon-driven continuum arm."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.simulation.urdf import Segment, X, Y, Z


@dataclass(frozen=True)
class FlexibleArm:
    """An arm whose motors, which are all that it reports, are not the joints of its body."""

    segments: tuple[Segment, ...]
    motor_names: tuple[str, ...]
    motor_limits: Array  # (motors, 2)
    transmit: Callable[[Array], Array]  # motor angles (N, motors) to the body's joints without load (N, segments)
    compliance: Array  # how far each joint of the body yields to gravity (rad per N m)


_SERVOS = (
    Segment("shoulder_pan", Z, (0.03, 0, 0.11), 1.9, mass=0.12),
    Segment("shoulder_lift", Y, (0.028, 0, 0.14), 1.6, mass=0.12),
    Segment("elbow", Y, (0, 0.005, 0.135), 1.6, mass=0.11),
    Segment("wrist_flex", Y, (0, 0, 0.06), 1.6, mass=0.08),
    Segment("wrist_roll", Z, (0.015, 0, 0.1), 2.7, mass=0.15),
)
_RATIO_ERROR = np.array([0.012, -0.008, 0.01, -0.015, 0.006])
_RUNOUT = np.array([0.008, 0.006, 0.009, 0.01, 0.007])  # rad, once a turn: the output gear is off centre
_RIPPLE = np.array([0.002, 0.003, 0.002, 0.003, 0.002])  # rad, three times a turn: so is the gear before it
_PHASE = np.array([0.4, 2.1, -1.3, 0.9, -2.6])


def _through_gears(motors: Array) -> Array:
    return motors * (1 + _RATIO_ERROR) + _RUNOUT * np.sin(motors + _PHASE) + _RIPPLE * np.sin(3 * motors - _PHASE)


SAGGING = FlexibleArm(
    _SERVOS,
    tuple(servo.name for servo in _SERVOS),
    np.array([(-servo.limit, servo.limit) for servo in _SERVOS]),
    _through_gears,
    np.array([0.0, 0.03, 0.045, 0.06, 0.06]),
)

_SECTIONS, _DISCS = 2, 5  # discs in each section
_DISC_SPACING = 0.04  # m
_SPOOL_RADIUS = 0.008  # m
_TENDON_OFFSET = 0.012  # m from the spine
_TENDON_ANGLES = np.radians([[0, 120, 240], [60, 180, 300]])  # where each section's tendons run around the spine
_COUPLING = 0.6  # share of the base section's bend that its passing tendons take back from the tip section
_STIFFENING = 1.6  # rad; the spine resists more as a section's bend nears this
_SHORTENING = 0.5  # share of the tendons' common pull by which a section shortens


def _through_tendons(motors: Array) -> Array:
    """Each section bends into an arc towards its shortest tendon. A disc tilts about x, about y, and slides."""
    pulls = _SPOOL_RADIUS * motors.reshape(-1, _SECTIONS, 3)
    bends = (pulls * np.exp(1j * _TENDON_ANGLES)).sum(axis=2) * 2 / (3 * _TENDON_OFFSET)  # direction as x + iy
    bends[:, 1] -= _COUPLING * bends[:, 0]
    bends /= np.sqrt(1 + (np.abs(bends) / _STIFFENING) ** 2 / 2)
    sections = np.stack([-bends.imag, bends.real, -_SHORTENING * pulls.mean(axis=2)], axis=2)
    return np.repeat(sections / _DISCS, _DISCS, axis=1).reshape(len(motors), 3 * _SECTIONS * _DISCS)


CONTINUUM = FlexibleArm(
    tuple(
        segment
        for disc in range(_SECTIONS * _DISCS)
        for segment in (
            Segment(f"disc{disc}_x", X, (0, 0, 0), mass=1e-3),
            Segment(f"disc{disc}_y", Y, (0, 0, 0), mass=1e-3),
            Segment(f"disc{disc}_z", Z, (0, 0, _DISC_SPACING), 0.01, "prismatic", mass=0.015, radius=0.015),
        )
    ),
    tuple(f"{section}_tendon{tendon}" for section in ("base", "tip") for tendon in (1, 2, 3)),
    np.array([(-1.5, 1.5)] * 6),
    _through_tendons,
    np.tile([0.15, 0.15, 0.0], _SECTIONS * _DISCS),
)
