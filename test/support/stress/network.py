"""Two arms in two namespaces, and one arm across two test hosts. Each trial raises if it fails."""

import contextlib
import os
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from epigrad_ros.ros.client import NODE, SIMULATOR
from epigrad_ros.ros.runtime.isolation import Child, node_command, private_domain, start_node
from epigrad_ros.simulation import SimulatedArm
from support.arms import miss
from support.processes import wait_for
from support.ros import caller as ros_caller
from support.ros.client import FIRST_START, Client, check_clean, joined, serving

# Each test host is a network namespace whose only link is the veth pair, so its subnet holds nothing but the other.
ACROSS_THE_LINK = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
LEARNING_TIME = 180.0  # seconds, on a busy machine


def two_namespaces(targets: int) -> None:
    """Two nodes without parameters each learn their own arm, and unlearn only what they are told."""
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        enter(private_domain())
        context = enter(joined())
        arms = {model: (enter(SimulatedArm(model)), enter(Client(context, model))) for model in ("iiwa", "xarm6")}
        for model, (_, client) in arms.items():
            enter(serving(client))
            enter(start_node(SIMULATOR, {"model": model}, model))
        for _, client in arms.values():
            client.until(lambda status: status.ready, LEARNING_TIME)
        assert arms["iiwa"][1].unlearn(name="far", sphere_centre=[3.0, 0.0, 0.0], sphere_radius=0.1).accepted
        for body, client in arms.values():
            assert client.status.joint_names == list(body.joint_names)
            assert _right_answers(body, client, targets) == targets
        assert [len(client.status.unlearned) for _, client in arms.values()] == [1, 0]


def _right_answers(body: SimulatedArm, client: Client, count: int) -> int:
    """How many of the first `count` solved targets are truly reached. The node may refuse those it has not seen."""
    rng, right, deadline = np.random.default_rng(0), [], time.monotonic() + LEARNING_TIME
    while len(right) < count and time.monotonic() < deadline:
        (position,), (orientation,) = body.poses(body.random_joints(1, rng))
        if (answer := client.solve(position, orientation)).success:
            right.append(np.less(miss(body, answer.joints.position, position, orientation), ros_caller.TOLERANCE).all())
    return sum(right)


def may_make_hosts() -> bool:
    probe = ["unshare", "--net", "ip", "link", "add", "one", "type", "veth", "peer", "name", "two"]
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    return tools and subprocess.run(probe, capture_output=True).returncode == 0


@contextlib.contextmanager
def _host() -> Iterator[tuple[int, tuple[str, ...]]]:
    """A new network namespace: the process that holds it, and the words that run a command in it."""
    with Child(["unshare", "--net", "sleep", "infinity"]) as holder:
        pid = holder.process.pid
        wait_for(lambda: os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net"), "a namespace")
        yield pid, ("nsenter", f"--net=/proc/{pid}/ns/net")


def _wire_is_up(host: tuple[str, ...]) -> bool:
    return b"state UP" in subprocess.check_output([*host, "ip", "link", "show", "wire"])


def two_hosts(seconds: float) -> Counter[str]:
    """The simulator and a client run on one host, and the node, without parameters, on the other."""
    with private_domain(), _host() as (_, robot), _host() as (pid, computer):
        subprocess.run([*robot, *f"ip link add wire type veth peer name wire netns {pid}".split()], check=True)
        for number, host in enumerate((robot, computer), 1):
            for line in (f"address add 10.77.0.{number}/24 dev wire", "link set wire up", "link set lo up"):
                subprocess.run([*host, "ip", *line.split()], check=True)
        # Fast DDS looks for interfaces once, at its start, and the kernel takes up to a second to call one running.
        wait_for(lambda: _wire_is_up(robot) and _wire_is_up(computer), "the link")
        with (
            Child([*computer, *node_command(NODE)], ACROSS_THE_LINK) as node,
            Child([*robot, *node_command(SIMULATOR)], ACROSS_THE_LINK),
            ros_caller.start(25, 0, robot, ACROSS_THE_LINK) as caller,
        ):
            wait_for(lambda: "Serving" in node.output or not node.running, "the node", FIRST_START)
            wait_for(lambda: ros_caller.SOLVING in caller.output, lambda: f"an answer: {node.output}", LEARNING_TIME)
            time.sleep(seconds)
            counts = ros_caller.tally(caller)
            wire = next(line for line in Path(f"/proc/{pid}/net/dev").read_text().splitlines() if "wire:" in line)
            counts["packets received by the node's host"] = int(wire.split()[2])
            check_clean(node)
    return counts
