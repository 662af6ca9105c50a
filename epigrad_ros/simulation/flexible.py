"""Arms that no rigid chain describes. The files in `sim/robots` give the arguments, with their units."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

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


def geared_arm(
    segments: Sequence[Mapping[str, Any]],
    ratio_error: Sequence[float],
    runout: Sequence[float],
    ripple: Sequence[float],
    phase: Sequence[float],
    compliance: Sequence[float],
) -> FlexibleArm:
    """A serial arm with inexact gears. Each argument has an entry for each joint."""
    servos = tuple(Segment(**{**each, "axis": tuple(each["axis"]), "reach": tuple(each["reach"])}) for each in segments)
    ratio, once, thrice, shift = 1 + np.array(ratio_error), np.array(runout), np.array(ripple), np.array(phase)

    def transmit(motors: Array) -> Array:
        return motors * ratio + once * np.sin(motors + shift) + thrice * np.sin(3 * motors - shift)

    limits = np.array([(-servo.limit, servo.limit) for servo in servos])
    return FlexibleArm(servos, tuple(servo.name for servo in servos), limits, transmit, np.array(compliance))


def tendon_arm(
    tendon_angles: Mapping[str, Sequence[float]],
    discs: int,
    disc_spacing: float,
    disc_radius: float,
    disc_mass: float,
    motor_limit: float,
    spool_radius: float,
    tendon_offset: float,
    coupling: float,
    stiffening: float,
    shortening: float,
    compliance: float,
) -> FlexibleArm:
    """Each section bends into an arc towards its shortest tendon. A disc tilts about x, about y, and slides."""
    sections, directions = len(tendon_angles), np.exp(1j * np.radians(list(tendon_angles.values())))

    def transmit(motors: Array) -> Array:
        pulls = spool_radius * motors.reshape(-1, sections, 3)
        bends = (pulls * directions).sum(axis=2) * 2 / (3 * tendon_offset)  # direction as x + iy
        bends[:, 1:] -= coupling * bends[:, :-1]
        bends /= np.sqrt(1 + (np.abs(bends) / stiffening) ** 2 / 2)
        shapes = np.stack([-bends.imag, bends.real, -shortening * pulls.mean(axis=2)], axis=2)
        return np.repeat(shapes / discs, discs, axis=1).reshape(len(motors), 3 * sections * discs)

    segments = tuple(
        segment
        for disc in range(sections * discs)
        for segment in (
            Segment(f"disc{disc}_x", X, (0, 0, 0), mass=1e-3),
            Segment(f"disc{disc}_y", Y, (0, 0, 0), mass=1e-3),
            Segment(f"disc{disc}_z", Z, (0, 0, disc_spacing), 0.01, "prismatic", disc_mass, disc_radius),
        )
    )
    names = tuple(f"{section}_tendon{tendon}" for section in tendon_angles for tendon in (1, 2, 3))
    limits = np.array([(-motor_limit, motor_limit)] * len(names))
    return FlexibleArm(segments, names, limits, transmit, np.tile([compliance, compliance, 0.0], sections * discs))
