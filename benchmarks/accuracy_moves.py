"""Following a circle and stopping: in simulated time, and then over ROS with the simulator in a process of its own."""

import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from epigrad_ros.msg import Breaches, Unlearn
from geometry_msgs.msg import PoseStamped
from support.arms import simulated, swept
from support.processes import wait_for
from support.rig import Rig, circle_at, follow_a_circle
from support.ros.client import Client, alone, saved_arm, serving
from support.ros.messages import joint_state, stamped_pose
from support.ros.mover import Mover
from trajectory_msgs.msg import JointTrajectory

from benchmarks.harness import Row, paused_collector
from epigrad_ros.ros import convert
from epigrad_ros.ros.client import SIMULATOR
from epigrad_ros.ros.runtime.isolation import start_node
from epigrad_ros.simulation import SimulatedArm

RATES, SETTINGS = (10, 100), {False: "from the measured state", True: "from the desired state"}
LAP, STOPS = 2 * np.pi, 20  # s
REMAP = ["-r", "joint_trajectory:=epigrad/joint_trajectory"]


def rows() -> Iterator[Row]:
    for name in "panda", "xarm6":
        memory = swept(simulated(name), np.random.default_rng(0))
        for rate, from_desired in itertools.product(RATES, SETTINGS):
            with SimulatedArm(name) as body:
                rig, case = Rig(body, memory, from_desired), f"{name}, {rate} Hz, {SETTINGS[from_desired]}"
                behind, off, slowest = follow_a_circle(rig, rate, 1 + LAP)
                yield Row("follow", "library", f"{case}, off the circle", 1e3 * off, "mm")
                yield from _circle_rows("library", case, rate, behind, slowest, rig.drive.breaches.sum())
    body = simulated("panda")
    with tempfile.TemporaryDirectory() as folder, alone() as client:
        file = saved_arm(body, Path(folder, "arm.npz"), 3000)
        with serving(client, memory_file=file, estimate_lag=False), paused_collector():
            for from_desired in SETTINGS:
                parameters = {"explore": False, "interpolate_from_desired_state": from_desired}
                with start_node(SIMULATOR, parameters, ros_arguments=REMAP):
                    mover, breaches = Mover(client), client.listen("simulator/breaches", Breaches)
                    wait_for(lambda: client.call("predict").success, "joint states")
                    for rate in RATES:
                        assert mover.go(goal=joint_state(body.home)).success
                        before = len(breaches)
                        figures = _follow(client, mover, body, rate)
                        case = f"panda, {rate} Hz, {SETTINGS[from_desired]}"
                        yield from _circle_rows("ROS", case, rate, *figures, len(breaches) - before)
                    if from_desired:
                        yield from _stops(client, mover, body)
                time.sleep(1.0)  # for its joint states to go stale


def _circle_rows(interface: str, case: str, rate: int, behind: float, slowest: float, breaches: int) -> Iterator[Row]:
    yield Row("follow", interface, f"{case}, behind", 1e3 * behind, "ms", target=f"≤ {1000 / rate + 100:.0f} ms")
    yield Row("follow", interface, f"{case}, least speed", slowest, "m/s", target="> 0")
    yield Row("follow", interface, f"{case}, breaches", breaches, "", target="0")


def _follow(client: Client, mover: Mover, body: SimulatedArm, rate: int) -> tuple[float, float]:
    (centre,), (orientation,) = body.poses(body.home)
    publisher, began = client.publisher("epigrad/target", PoseStamped), time.time()
    for tick in range(1, int((1 + LAP) * rate)):
        time.sleep(max(began + tick / rate - time.time(), 0))
        publisher.publish(stamped_pose(circle_at(centre, time.time() - began), orientation, stamp=time.time()))
    states = [state for state in list(mover.states) if convert.seconds(state.header.stamp) > began + 1]
    times = np.array([convert.seconds(state.header.stamp) for state in states]) - began
    tool = body.poses([state.position for state in states])[0]
    speeds = np.linalg.norm(tool[2:] - tool[:-2], axis=1) / (times[2:] - times[:-2])
    mover.rest()
    return np.linalg.norm(tool - circle_at(centre, times), axis=1).max() / 0.1, speeds.min()


def _stops(client: Client, mover: Mover, body: SimulatedArm) -> Iterator[Row]:
    """From the client's call or message until the brake reaches a subscriber. The node is made to fit meanwhile."""
    arrivals: list[float] = []
    client.node.create_subscription(
        JointTrajectory, "epigrad/joint_trajectory", lambda _: arrivals.append(time.monotonic()), 10, raw=True
    )
    wall = Unlearn(name="wall", joint_names=body.joint_names[:1], joint_lower=[2.0], joint_upper=[2.1])
    delays: dict[str, list[float]] = {"~/stop": [], "a place ahead": []}
    for number, cause in zip(range(STOPS), itertools.cycle(delays)):
        handle = mover.under_way(body.home)
        client.publish("epigrad/unlearn", Unlearn(forget_between=[number + 1.0] * 2))
        time.sleep(0.05)
        arrivals.clear()
        began = time.monotonic()
        if cause == "~/stop":
            client.call("stop")
        else:
            client.publish("epigrad/unlearn", wall)
        delays[cause].append(wait_for(lambda: arrivals, "the brake")[0] - began)
        mover.result(handle)
        client.call("resume")
        client.unlearn(lift="wall")
    for cause, seconds in delays.items():
        for figure, value in ("median", np.median(seconds)), (f"worst of {len(seconds)}", max(seconds)):
            yield Row("brake", "ROS", f"after {cause}, during a fit, {figure}", 1e3 * value, "ms", target="≤ 20 ms")
