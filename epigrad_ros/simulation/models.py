"""The arms that the simulator knows by name: one for each file in `sim/robots`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from epigrad_ros.simulation.assets import robot_descriptions
from epigrad_ros.simulation.flexible import FlexibleArm, geared_arm, tendon_arm


@dataclass(frozen=True)
class RigidArm:
    """An arm described by a URDF file."""

    urdf: str
    tool_link: str | None = None
    home: Sequence[float] | None = None  # where it starts; by default the middle of its limits


_KINDS: dict[str, Callable[..., RigidArm | FlexibleArm]] = {
    "rigid": RigidArm,
    "geared": geared_arm,
    "tendon": tendon_arm,
}

MODELS = {name: _KINDS[fields.pop("kind")](**fields) for name, fields in robot_descriptions().items()}
