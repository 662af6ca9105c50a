"""The simulator node. It stands where a robot's driver and a pose tracker would."""

import functools
import math
import time
from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import Point, PointStamped, PoseStamped, Vector3
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import ColorRGBA, Header
from trajectory_msgs.msg import JointTrajectory
from visualization_msgs.msg import Marker, MarkerArray

from epigrad_ros.errors import EpigradError
from epigrad_ros.msg import Breaches
from epigrad_ros.ros import convert, limits
from epigrad_ros.ros.runtime.parameters import declare
from epigrad_ros.ros.runtime.process import run
from epigrad_ros.ros.simulator_settings import SimulatorSettings
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.arm import OBSTACLE_COLOUR
from epigrad_ros.simulation.drive import Drive
from epigrad_ros.simulation.explorer import Explorer
from epigrad_ros.simulation.sensor import add_noise

PHYSICS_RATE = 240  # Hz at least, the rate that PyBullet's solver is tuned for
LONGEST_CATCH_UP = 0.25  # seconds; after a longer stall the simulation goes on from where it was
CLEARANCE = 0.04  # metres kept from the pillar while exploring: the arm overshoots where it turns
SCENE_RATE = 30  # Hz
WINDOW_SHARE = 0.2  # of the time; a slow window gets fewer frames, and the topics keep their rate


class Simulator:
    def __init__(self, node: Node) -> None:
        self._node = node
        settings = self._settings = declare(node, SimulatorSettings)
        new_world = functools.partial(SimulatedArm, settings.model, settings.tool_link or None)
        self._arm = new_world()
        # Every call to a world with a window waits for another thread, so the window only mirrors the physics.
        self._window = new_world(gui=True) if settings.gui else None
        self._drive = Drive(
            self._arm, 1 / (settings.joint_rate * math.ceil(PHYSICS_RATE / settings.joint_rate)), settings
        )
        self._noise, exploration = np.random.default_rng(settings.seed).spawn(2)
        self._explorer = Explorer(new_world(), exploration)
        self._scene: tuple[tuple[float, ...], bool] = (), True
        self._simulated_until = time.monotonic()
        self._poses_due, self._next_frame = 1.0, 0.0

        self._joint_states = node.create_publisher(JointState, "joint_states", 100)
        kind, topic = (PointStamped, "tool_point") if settings.position_only else (PoseStamped, "tool_pose")
        self._tool = node.create_publisher(kind, topic, 100)
        self._markers = node.create_publisher(MarkerArray, "~/scene", 1)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._breaches, self._published_breaches = node.create_publisher(Breaches, "~/breaches", latched), [-1, -1]
        node.create_subscription(JointTrajectory, "joint_trajectory", self._obey, 10)
        node.create_timer(1 / settings.joint_rate, self._tick)
        node.create_timer(1 / SCENE_RATE, self._show_scene)
        node.get_logger().info(f"simulating {settings.model} up to the link {self._arm.body.tool_link}")

    def _obey(self, command: JointTrajectory) -> None:
        self._advance()
        start, points = convert.seconds(command.header.stamp), command.points  # zero means now
        delay = start - convert.seconds(self._header().stamp) if start else 0.0
        times = [delay + convert.seconds(point.time_from_start) for point in points]
        parts = [
            "positions",
            *(part for part in ("velocities", "accelerations") if any(getattr(each, part) for each in points)),
        ]
        try:
            if start and times and times[-1] < 0:
                raise EpigradError("it ends in the past")
            if any(point.effort for point in points) or parts[1:2] == ["accelerations"]:
                raise EpigradError("it has efforts, or accelerations without velocities")
            states = [
                convert.rows_of("points", points, len(command.joint_names), limits.MAX_POINTS, part) for part in parts
            ]
            self._drive.follow(command.joint_names, times, *states)
        except EpigradError as error:
            self._node.get_logger().error(f"refused a trajectory: {error}", throttle_duration_sec=1.0)
            return
        if self._settings.explore:
            self._node.set_parameters([Parameter("explore", value=False)])

    def _tick(self) -> None:
        self._build_scene()
        self._advance()
        header = self._header()
        joints, velocities = self._drive.joints.tolist(), self._drive.velocities.tolist()
        self._joint_states.publish(
            JointState(header=header, name=self._arm.joint_names, position=joints, velocity=velocities)
        )
        if (counts := self._drive.breaches.tolist()) != self._published_breaches:
            self._published_breaches = counts
            self._breaches.publish(Breaches(speed=counts[0], acceleration=counts[1]))
        self._poses_due += self._settings.pose_rate / self._settings.joint_rate
        if self._poses_due >= 1:
            self._poses_due %= 1
            self._publish_tool(header)

    def _advance(self) -> None:
        """Step the physics up to the present."""
        now, drive = time.monotonic(), self._drive
        self._simulated_until = max(self._simulated_until, now - LONGEST_CATCH_UP - 1 / self._settings.joint_rate)
        while self._simulated_until + drive.time_step / 2 < now:
            if drive.idle and self._settings.explore:
                drive.explore(*self._explorer.next_move(drive.desired, self._settings.explore_speed))
            drive.step()
            self._simulated_until += drive.time_step

    def _publish_tool(self, header: Header) -> None:
        noise = self._settings.position_noise, self._settings.orientation_noise
        positions, quaternions = add_noise(*self._drive.pose(), self._noise, *noise)
        pose = convert.pose_of(positions[0], quaternions[0])
        if self._settings.position_only:
            self._tool.publish(PointStamped(header=header, point=pose.position))
        else:
            self._tool.publish(PoseStamped(header=header, pose=pose))

    def _build_scene(self) -> None:
        """Make every world match the parameters."""
        scene = self._settings.pillar, self._settings.solid_pillar
        if scene == self._scene:
            return
        pillar, solid = self._scene = scene
        for world, margin in ((self._arm, 0.0), (self._explorer.arm, CLEARANCE), (self._window, 0.0)):
            if world:
                world.remove_obstacles()
            if world and pillar:
                world.add_pillar(pillar[:2], pillar[2] + margin, pillar[3] + margin, solid)

    def _show_scene(self) -> None:
        if self._window and (now := time.monotonic()) > self._next_frame:
            if not self._window.client.isConnected():
                raise EpigradError("PyBullet's window was closed")
            self._window.place(self._drive.joints)
            self._next_frame = now + (time.monotonic() - now) / WINDOW_SHARE
        if not self._markers.get_subscription_count():
            return
        body, header = self._arm.body, self._header()
        origins = np.array([body.pose(link)[:3] for link in (*body.indices, body.tool)])
        links = [Point(), *map(convert.point_of, origins)]
        arm = Marker(header=header, ns="arm", type=Marker.LINE_STRIP, points=links, scale=Vector3(x=0.03))
        arm.color = ColorRGBA(r=0.9, g=0.9, b=0.9, a=1.0)
        pillar = Marker(header=header, ns="pillar", type=Marker.CYLINDER, action=Marker.DELETE)
        if self._settings.pillar:
            (x, y, radius, height), (red, green, blue) = self._settings.pillar, OBSTACLE_COLOUR
            pillar.action, pillar.pose.position = Marker.ADD, Point(x=x, y=y, z=height / 2)
            pillar.scale = Vector3(x=2 * radius, y=2 * radius, z=height)
            pillar.color = ColorRGBA(r=red, g=green, b=blue, a=1.0)
        self._markers.publish(MarkerArray(markers=[arm, pillar]))

    def _header(self) -> Header:
        """Stamped with the moment that the physics has reached, which is up to half a step from the present."""
        ahead = Duration(seconds=self._simulated_until - time.monotonic())
        return Header(stamp=(self._node.get_clock().now() + ahead).to_msg(), frame_id=self._settings.frame_id)


def _simulate(node: Node, interrupted: Callable[[], bool]) -> None:
    Simulator(node)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not interrupted():
        executor.spin_once()  # a timer is always due soon


def main() -> None:
    run("simulator", _simulate)


if __name__ == "__main__":
    main()
