"""The node as a client in another process sees it: round trips, start-up, next states and unlearning."""

import contextlib
import itertools
import queue
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from epigrad_ros.msg import NextState, Task, Unlearn
from epigrad_ros.srv import Plan, Predict, SampleTrajectory, SetFrame, SolveAll, SolveIk, SolveMany, Suggest
from rclpy.executors import SingleThreadedExecutor
from support.motion_tasks import swings
from support.processes import TIMEOUT, wait_for
from support.ros import driver as ros_driver
from support.ros.client import Client, alone, family, saved_arm, serving
from support.ros.messages import demonstration, ik_request, joint_state, path_request, stamped_pose
from trajectory_msgs.msg import JointTrajectory

from benchmarks.harness import Row, time_calls
from epigrad_ros.ros import convert
from epigrad_ros.ros.client import NODE, SERVICES
from epigrad_ros.ros.convert import configurations_of
from epigrad_ros.ros.runtime.isolation import Child, start_node
from epigrad_ros.simulation import SimulatedArm

NOISE = 2e-4
SAMPLES = 2000
BLOCKS, CALLS = 8, 500  # the two services take turns, a block of calls each
BUSY_TIME = 10.0  # seconds


class Stopwatch:
    """A plain rclpy client that times its calls, on a node with nothing else to do."""

    def __init__(self, context: rclpy.Context) -> None:
        self.node = rclpy.create_node("stopwatch", context=context, start_parameter_services=False)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)

    @contextlib.contextmanager
    def service(self, name: str, kind: Any) -> Iterator[Any]:
        """A function from requests to the milliseconds that each took."""
        client = self.node.create_client(kind, name)
        wait_for(client.service_is_ready, name)

        def call(request: Any) -> Any:
            self._executor.spin_until_future_complete(future := client.call_async(request))
            return future.result()

        def times(requests: Sequence[Any]) -> np.ndarray:
            seconds, answers = time_calls(call, [(request,) for request in requests])
            if name.startswith("epigrad") and np.mean([answer.success for answer in answers]) < 0.95:
                raise RuntimeError(f"{name} failed: {next(answer for answer in answers if not answer.success)}")
            return 1e3 * seconds

        yield times
        self.node.destroy_client(client)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, SimulatedArm("panda") as body, alone() as client:
        file, watch = saved_arm(body, Path(folder) / "arm.npz", SAMPLES, NOISE), Stopwatch(client.node.context)
        with serving(client, memory_file=file, estimate_lag=False) as node:
            rng = np.random.default_rng(1)
            goals = body.random_joints(CALLS, rng)
            starts = np.clip(goals + rng.normal(0, 0.1, goals.shape), *body.limits.T)
            poses = zip(*body.poses(goals), starts, strict=True)
            requests = [ik_request(at, turned, joint_state(start, body.joint_names)) for at, turned, start in poses]
            yield from _round_trips(client, watch, node, requests)
            yield from _other_services(client, watch, body)
            yield from _next_states(client, watch, requests)
            yield from _topics(client, body)
        yield _start_up(client, file)


def _round_trips(client: Client, watch: Stopwatch, node: Child, requests: list[Any]) -> Iterator[Row]:
    times: dict[str, list[float]] = {"epigrad": [], "empty": []}
    with start_node("benchmarks.ros_empty"):
        for _, name in itertools.product(range(BLOCKS), times):
            with watch.service(f"{name}/solve_ik", SolveIk) as timed:
                times[name] += timed(requests)[10:].tolist()
    for case, measure in (("mean", np.mean), ("median", np.median)):
        ours, empty = measure(times["epigrad"]), measure(times["empty"])
        yield Row("solve_ik", "ROS", f"round trip, {case}", ours, "ms", "empty rclpy service", empty, "at least 0.8x")

    busy: dict[str, list[float]] = {"epigrad": [], "empty": []}
    with (
        start_node("benchmarks.ros_empty"),
        ros_driver.start(1000, 100, NOISE),
        watch.service("epigrad/solve_ik", SolveIk) as ours,
        watch.service("empty/solve_ik", SolveIk) as empty,
    ):
        client.until(lambda status: status.samples > SAMPLES)
        load = family(node)[0].cpu_percent(interval=BUSY_TIME / 4)
        yield Row("streams", "ROS", "learning from joints at 1 kHz and poses at 100 Hz", load, "% of a core")
        began, worked, firsts = time.monotonic(), family(node)[1].cpu_times().user, itertools.count(1.0)
        turns = list(zip(busy, (ours, empty), strict=True))
        while (elapsed := time.monotonic() - began) < BUSY_TIME:
            turns.reverse()  # so that each goes first as often
            client.publish("epigrad/unlearn", Unlearn(forget_between=[next(firsts)] * 2))  # this forces a refit
            for name, timed in turns:
                busy[name] += timed(requests).tolist()
        share = (family(node)[1].cpu_times().user - worked) / elapsed
    client.unlearn(forget_between=[-2.0, -1.0])  # acknowledged once the refits before it are done
    loaded, case = np.percentile(busy["epigrad"], 99), f"p99 with 1 kHz streams and refits ({share:.0%} of a core)"
    yield Row(
        "solve_ik", "ROS", case, loaded, "ms", "itself, idle", np.percentile(times["epigrad"], 99), "at least 0.5x"
    )
    yield Row("solve_ik", "ROS", case, loaded, "ms", "empty rclpy service, meanwhile", np.percentile(busy["empty"], 99))


def _other_services(client: Client, watch: Stopwatch, body: SimulatedArm) -> Iterator[Row]:
    shown = [demonstration("", body.joint_names, path) for path in swings(body.home, [1, -1] * 10, steps=100)]
    seconds, _ = time_calls(client.demonstrate, [tuple(shown)])
    yield Row("demonstration", "ROS", "20 of 100 points, until acknowledged", 1e3 * seconds[0], "ms")
    cases = [("predict", "one pose", Predict.Request(joints=joint_state(body.home)), 200)]
    for count in (100, 10_000):
        line = body.poses(body.home + np.linspace(0, 0.3, count)[:, None])
        cases.append(("solve_path", f"{count:,} targets", path_request(*line, body.home), 5 + 2000 // count))
        many = SolveMany.Request(targets=cases[-1][2].targets, start=joint_state(body.home))
        cases.append(("solve_many", f"{count:,} targets", many, 5 + 2000 // count))
    one = {"target": stamped_pose(line[0][-1], line[1][-1], "learned_base"), "start": joint_state(body.home)}
    one["target"].pose.position.z -= 0.333  # the height of the Panda's shoulder
    cases.append(("solve_ik", "a free axis and a frame", SolveIk.Request(task=Task(free="z"), **one), 200))
    cases.append(("solve_all", "seven joints", SolveAll.Request(**one), 50))
    cases.append(("set_tool", "an offset", SetFrame.Request(name="pen", pose=convert.pose_of([0, 0, 0.01])), 20))
    detour = Plan.Request(start=joint_state(body.home), goal=joint_state(body.home + 2.5 * np.eye(len(body.home))[0]))
    client.unlearn(name="pillar", box_lower=[0.05, 0.3, 0.0], box_upper=[0.15, 0.4, 1.0])
    with watch.service("epigrad/plan", Plan) as timed:
        yield Row("plan", "ROS", "round trip, around a pillar", np.median(timed([detour] * 50)), "ms")
    client.unlearn(lift="pillar")
    cases += [("suggest", f"{count}", Suggest.Request(count=count), 3) for count in (1, 100)]
    cases += [
        ("sample_trajectory", "7 joints", SampleTrajectory.Request(), 20),
        ("save", "", SERVICES["save"].Request(), 5),
    ]
    for name, case, request, repeats in cases:
        with watch.service(f"epigrad/{name}", SERVICES[name]) as timed:
            row = Row(name, "ROS", f"round trip, {case}".strip(", "), np.median(timed([request] * repeats)), "ms")
        if name == "solve_path":
            with start_node("benchmarks.ros_empty"), watch.service("empty/solve_path", SERVICES[name]) as timed:
                row = replace(row, peer="a ready-made answer", theirs=np.median(timed([request] * repeats)))
        yield row


def _next_states(client: Client, watch: Stopwatch, requests: list[Any]) -> Iterator[Row]:
    arrivals: list[float] = []
    arrive = lambda _: arrivals.append(time.monotonic())  # noqa: E731
    subscription = client.node.create_subscription(NextState, "epigrad/next_state", arrive, 1000, raw=True)
    with ros_driver.start(500, 0, 0), watch.service("epigrad/solve_ik", SolveIk) as timed:
        wait_for(lambda: arrivals, "next states")
        began, calls = time.monotonic(), []
        while (elapsed := time.monotonic() - began) < BUSY_TIME / 2:
            calls += timed(requests).tolist()
        count = np.greater(arrivals, began).sum()
    client.node.destroy_subscription(subscription)
    yield Row(
        "next_state",
        "ROS",
        f"beside {len(calls) / elapsed:,.0f} IK calls a second",
        count / elapsed,
        "Hz",
        target="100 Hz",
    )


def _topics(client: Client, body: SimulatedArm) -> Iterator[Row]:
    rng = np.random.default_rng(3)
    places = {
        f"{count:,} examples": {"examples": configurations_of(body.home + rng.normal(0, 0.2, (count, 7)))}
        for count in (1000, 10_000)
    }
    for case, fields in {**places, "a sphere": {"sphere_centre": [0.3, 0.3, 0.3], "sphere_radius": 0.1}}.items():
        seconds = []
        for _ in range(5):
            taken, ((outcome,),) = time_calls(client.changes, [("unlearn", [Unlearn(name="timed", **fields)])])
            if not outcome.accepted:
                raise RuntimeError(outcome.message)
            seconds.append(taken[0])
            client.unlearn(lift="timed")
        target = "200 ms" if case == "1,000 examples" else ""
        yield Row("unlearn", "ROS", f"{case}, until acknowledged", 1e3 * np.median(seconds), "ms", target=target)

    commands: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    client.node.create_subscription(JointTrajectory, "epigrad/joint_trajectory", commands.put, 10, raw=True)
    target = stamped_pose(*(rows[0] for rows in body.poses(body.home[None] + 0.01)))

    def follow() -> None:
        client.publish("epigrad/target", target)
        commands.get(timeout=TIMEOUT)

    with ros_driver.Driver(client.node, body, lambda _: body.home, 20):
        wait_for(lambda: client.publish("epigrad/target", target) or commands.qsize(), "a command", period=0.2)
        time.sleep(0.2)
        while commands.qsize():
            commands.get()
        yield Row(
            "follow", "ROS", "from a target to its command", 1e3 * np.median(time_calls(follow, [()] * 200)[0]), "ms"
        )


def _start_up(client: Client, file: Path) -> Row:
    seconds = []
    for namespace in ("one", "two", "three"):
        with Client(client.node.context, namespace) as waiting:
            began = time.monotonic()
            with start_node(NODE, {"memory_file": file}, namespace):
                if not waiting.solve([0.3, 0.0, 0.5]).success:
                    raise RuntimeError("the node did not resume")
                seconds.append(time.monotonic() - began)
    return Row("start-up", "ROS", "from a memory file to the first IK answer", np.median(seconds), "s", target="3 s")
