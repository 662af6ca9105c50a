"""The simulator node's parameters."""

from dataclasses import dataclass

from epigrad_ros import checks
from epigrad_ros.errors import EpigradError
from epigrad_ros.live.parameter import parameter
from epigrad_ros.simulation.drive import DriveSettings


@dataclass
class SimulatorSettings(DriveSettings):
    model: str = parameter("panda", "panda, iiwa, xarm6, sagging, continuum, or the path of a URDF file.")
    tool_link: str = parameter("", "The link whose frame is the tool. By default, the end of the longest chain.")
    frame_id: str = parameter("world", "The name of the frame of the tool poses, which is that of the arm's base.")
    gui: bool = parameter(False, "Whether to open PyBullet's window.")
    seed: int = parameter(0, "The seed of the noise and of the exploration.", (0, 2**31 - 1))
    joint_rate: float = parameter(100.0, "Messages a second on joint_states.", (1.0, 2000.0))
    pose_rate: float = parameter(50.0, "Messages a second on tool_pose; at most joint_rate are sent.", (0.1, 2000.0))
    position_only: bool = parameter(False, "Whether to publish tool_point in place of tool_pose.")
    position_noise: float = parameter(0.0, "The standard deviation along each axis, in metres.", (0, 1), live=True)
    orientation_noise: float = parameter(0.0, "The standard deviation about each axis, in radians.", (0, 1), live=True)
    explore: bool = parameter(True, "Whether the arm moves about by itself. A command turns this off.", live=True)
    explore_speed: float = parameter(2.0, "The top joint speed while exploring, in rad/s.", (0.01, 10.0), live=True)
    interpolate_from_desired_state: bool = parameter(
        False, "Whether a trajectory begins at the last commanded state, and not at the measured one.", live=True
    )
    allow_partial_joints_goal: bool = parameter(False, "Whether a trajectory may leave joints out.", live=True)
    servo_lag: float = parameter(0.05, "The time constant by which the servos trail, in seconds.", (0, 10), live=True)
    speed_limit: float = parameter(1.0, "Of each joint; ~/breaches counts what exceeds it.", (1e-3, 1e3), live=True)
    acceleration_limit: float = parameter(5.0, "The same for acceleration.", (1e-3, 1e6), live=True)
    pillar: tuple[float, ...] = parameter((), "x, y, radius and height of a pillar, in metres.", of=float, live=True)
    solid_pillar: bool = parameter(True, "Whether the pillar stops the arm, or only marks a place.", live=True)

    def __post_init__(self) -> None:
        if self.pillar and (checks.vector("parameter pillar", self.pillar, 4)[2:] <= 0).any():
            raise EpigradError(f"parameter pillar is {list(self.pillar)}; expected a radius and a height above zero")
