"""The arms that the simulator knows by name."""

from dataclasses import dataclass

from epigrad_ros.simulation.flexible import CONTINUUM, SAGGING, FlexibleArm


@dataclass(frozen=True)
class RigidArm:
    """An arm described by a URDF file."""

    urdf: str
    tool_link: str | None = None
    home: tuple[float, ...] | None = None  # where it starts; by default the middle of its limits


MODELS: dict[str, RigidArm | FlexibleArm] = {
    "panda": RigidArm("franka_panda/panda.urdf", "panda_grasptarget", (0, -0.4, 0, -2.2, 0, 1.8, 0.8)),
    "iiwa": RigidArm("kuka_iiwa/model.urdf", "lbr_iiwa_link_7", (0, 0.4, 0, -1.4, 0, 1.2, 0)),
    "xarm6": RigidArm("xarm/xarm6_robot.urdf", "link6", (0, -0.3, -1.0, 0, 1.3, 0)),
    "sagging": SAGGING,
    "continuum": CONTINUUM,
}
