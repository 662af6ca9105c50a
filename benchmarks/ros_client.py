"""A user's side of the `epigrad` node, for the ROS benchmarks and tests: a domain, a client and ready-made messages."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import rclpy
from epigrad_ros.msg import Status, Unlearn
from epigrad_ros.srv import Predict, RunMotion, SampleTrajectory, SolveIk, SolvePath, Suggest
from geometry_msgs.msg import Pose, PoseStamped, Quaternion
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros import ArmMemory
from epigrad_ros.arm.ik.following import Move
from epigrad_ros.ros import convert
from epigrad_ros.ros.isolation import Child, private_domain, start_node
from epigrad_ros.simulation import SimulatedArm

NODE, SIMULATOR = "epigrad_ros.ros.node", "epigrad_ros.ros.simulator"
FRAME = "world"
PATIENCE = 60.0  # seconds; generous, for a busy machine
FIRST_START = 600.0  # seconds, which may include compiling
LONGEST_FIT = 300.0  # seconds; on an overloaded machine, the worker gets what the node leaves over
SERVICES = {
    "solve_ik": SolveIk,
    "solve_path": SolvePath,
    "predict": Predict,
    "suggest": Suggest,
    "sample_trajectory": SampleTrajectory,
    "run_motion": RunMotion,
    "save": Trigger,
    "reset": Trigger,
}


def wait_for(condition: Callable[[], Any], what: Any, timeout: float = PATIENCE, period: float = 0.005) -> Any:
    """The first true value of `condition`. `what` names it in the error, and may be a function."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what() if callable(what) else what}")
        time.sleep(period)
    return value


@contextlib.contextmanager
def joined() -> Iterator[rclpy.Context]:
    """A context in the domain that the environment names."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    try:
        yield context
    finally:
        context.try_shutdown()


class Client:
    """Talks to the node of one namespace. Its callbacks run on a thread of its own."""

    def __init__(self, context: rclpy.Context, namespace: str = "") -> None:
        self.node = rclpy.create_node("client", namespace=namespace, context=context, start_parameter_services=False)
        self.status = Status()
        self._publishers: dict[str, Any] = {}
        self._clients: dict[str, Any] = {}
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.node.create_subscription(Status, "epigrad/status", lambda status: setattr(self, "status", status), latched)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._executor.wake()
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()

    def _spin(self) -> None:
        while not self._done.is_set():
            self._executor.spin_once(1.0)

    def until(self, condition: Callable[[Any], Any], timeout: float = PATIENCE) -> Any:
        """The first status that meets `condition`."""
        return wait_for(
            lambda: condition(s := self.status) and s, lambda: f"another status than {self.status}", timeout
        )

    def service(self, name: str, kind: Any = None) -> Any:
        if name not in self._clients:
            client = self.node.create_client(
                kind or SERVICES[name], f"epigrad/{name}", qos_profile=QoSProfile(depth=1000)
            )
            self._clients[name] = client
        wait_for(self._clients[name].service_is_ready, f"the service {name}")
        return self._clients[name]

    def call(self, name: str, request: Any = None, kind: Any = None, **fields: Any) -> Any:
        client, answered = self.service(name, kind), threading.Event()
        future = client.call_async(request or client.srv_type.Request(**fields))
        future.add_done_callback(lambda _: answered.set())
        if not future.done() and not answered.wait(PATIENCE) and not future.done():
            raise TimeoutError(f"{name} gave no answer in {PATIENCE:g} s")
        return future.result()

    def solve(self, position: Any, orientation: Any = None, start: Any = None, frame: str = "") -> Any:
        return self.call("solve_ik", ik_request(position, orientation, start, frame))

    def publisher(self, topic: str, kind: Any, qos: Any = 1000) -> Any:
        """A publisher that has found a subscriber."""
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos)
        wait_for(self._publishers[topic].get_subscription_count, f"a subscriber of {topic}")
        return self._publishers[topic]

    def publish(self, topic: str, message: Any) -> None:
        self.publisher(topic, type(message)).publish(message)

    def listen(self, topic: str, kind: Any) -> list[Any]:
        """A list that collects the messages of a topic from now on."""
        messages: list[Any] = []
        subscription = self.node.create_subscription(kind, topic, messages.append, 1000)
        wait_for(subscription.get_publisher_count, f"a publisher of {topic}")
        return messages

    def changes(self, topic: str, messages: Sequence[Any]) -> list[Any]:
        """Send messages to `~/unlearn` or `~/demonstration`, and return their acknowledgements."""
        actions = ("demonstration",) if topic == "demonstration" else ("unlearn", "lift", "forget")
        before = max((entry.number for entry in self.status.acknowledgements), default=0)
        for message in messages:
            self.publish(f"epigrad/{topic}", message)
        found: dict[int, Any] = {}

        def complete() -> bool:
            found.update(
                {a.number: a for a in self.status.acknowledgements if a.number > before and a.action in actions}
            )
            return len(found) >= len(messages)

        wait_for(complete, f"{len(messages)} acknowledgements", LONGEST_FIT, period=0.001)
        return list(found.values())

    def unlearn(self, **fields: Any) -> Any:
        return self.changes("unlearn", [Unlearn(**fields)])[0]

    def demonstrate(self, *trajectories: JointTrajectory) -> list[Any]:
        return self.changes("demonstration", trajectories)

    def meet(self, child: Child) -> None:
        """Wait until a node that has just been started serves."""
        started = time.time()

        def serving() -> bool:
            if not child.running:
                raise RuntimeError(f"the node ended with {child.process.returncode}:\n{child.output}")
            return convert.seconds(self.status.header.stamp) > started

        wait_for(serving, lambda: f"the node, which wrote: {child.output}", FIRST_START)


@contextlib.contextmanager
def alone() -> Iterator[Client]:
    """A client in a domain of its own. Nodes started within join it."""
    with private_domain(), joined() as context, Client(context) as client:
        yield client


@contextlib.contextmanager
def serving(client: Client, **parameters: Any) -> Iterator[Child]:
    """A node that serves `client`. Unless it was killed, it must still run at the end, and then exit cleanly."""
    with start_node(NODE, parameters, client.node.get_namespace().strip("/")) as child:
        client.meet(child)
        yield child
        check_clean(child)


def check_clean(child: Child) -> None:
    code = child.stop()
    if code not in (0, -9) or "Traceback" in child.output:
        first = child.output.find("Traceback") if "Traceback" in child.output else max(len(child.output) - 8000, 0)
        raise RuntimeError(f"the node ended with {code}:\n{child.output[first : first + 8000]}")


def learned(body: SimulatedArm, path: Path, count: int = 300, noise: float = 0.0, oriented: bool = True) -> Path:
    """Save a memory of `body`, with samples stamped 1, 2, 3, ... seconds."""
    rng = np.random.default_rng(0)
    joints = body.random_joints(count, rng)
    positions, orientations = body.measure(joints, rng, noise, 4 * noise)
    arm = ArmMemory(body.joint_names, body.limits, frame=FRAME)
    arm.learn(joints, positions, orientations if oriented else None, times=1.0 + np.arange(count))
    arm.save(path)
    return path


def pose_of(position: Any, orientation: Any = None) -> Pose:
    turned = Quaternion() if orientation is None else convert.quaternion_of(np.asarray(orientation, float))
    place = convert.point_of(np.asarray(position, float))
    return Pose(position=place, orientation=turned)


def stamped_pose(position: Any, orientation: Any = None, frame: str = FRAME, stamp: float = 0.0) -> PoseStamped:
    message = PoseStamped(pose=pose_of(position, orientation))
    message.header.frame_id, message.header.stamp = frame, convert.stamp_of(stamp)
    return message


def joint_state(joints: Any, names: Sequence[str] = (), stamp: float = 0.0) -> JointState:
    message = JointState(name=list(names), position=[] if joints is None else list(joints))
    message.header.stamp = convert.stamp_of(stamp)
    return message


def ik_request(position: Any, orientation: Any = None, start: Any = None, frame: str = "") -> Any:
    start = start if isinstance(start, JointState) else joint_state(start)
    return SolveIk.Request(
        target=stamped_pose(position, orientation, frame), position_only=orientation is None, start=start
    )


def path_request(positions: Any, orientations: Any = None, start: Any = None) -> Any:
    request = SolvePath.Request(position_only=orientations is None, start=joint_state(start))
    turned = [None] * len(positions) if orientations is None else orientations
    request.targets.poses = [pose_of(*pose) for pose in zip(positions, turned, strict=True)]
    return request


def demonstration(name: str, columns: Sequence[str], states: Any, duration: float = 2.0) -> JointTrajectory:
    move = Move(np.asarray(states, float), np.linspace(0, duration, len(states)))
    message = convert.trajectory_of(move, columns, ())
    message.header.frame_id = name
    return message


def swings(home: np.ndarray, sides: Sequence[int], seed: int = 0, steps: int = 40) -> list[np.ndarray]:
    """Joint paths from `home`: the first joint swings to one side (+1 or -1) and back, while the second leans."""
    rng, phase = np.random.default_rng(seed), np.linspace(0, 1, steps)
    paths = [home + rng.normal(0, 0.01, len(home)) * np.ones((steps, 1)) for _ in sides]
    for path, side in zip(paths, sides, strict=True):
        path[:, 0] += side * rng.normal(0.5, 0.02) * np.sin(np.pi * phase) ** 2
        path[:, 1] += 0.4 * phase
    return paths


def move_of(trajectory: JointTrajectory) -> Move:
    times = [convert.seconds(point.time_from_start) for point in trajectory.points]
    return Move(np.array([point.positions for point in trajectory.points]), np.array(times))


def miss(body: SimulatedArm, joints: Any, position: Any, orientation: Any = None) -> tuple[float, float]:
    """How far from a target the tool truly is at `joints`, in metres and radians."""
    positions, orientations = body.poses(np.array([joints]))
    turn = 0.0 if orientation is None else 2 * np.arccos(min(1.0, abs(orientations[0] @ orientation)))
    return float(np.linalg.norm(positions[0] - position)), float(turn)


def family(node: Child) -> list[psutil.Process]:
    """The node's process, and its worker."""
    process = psutil.Process(node.process.pid)
    return [process, *(child for child in process.children() if "fitter" in " ".join(child.cmdline()))]
