"""Joint states at 1 kHz, poses at 100 Hz, four IK clients, next states, unlearning, moves and stops at once."""

import contextlib
import itertools
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from epigrad_ros.msg import Breaches, NextState
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.ros.client import SIMULATOR
from epigrad_ros.ros.convert import configurations_of
from epigrad_ros.ros.runtime.isolation import start_node
from epigrad_ros.simulation import SimulatedArm
from support.motion_tasks import swings
from support.processes import wait_for
from support.ros import caller as ros_caller
from support.ros.client import Client, alone, family, saved_arm, serving
from support.ros.messages import demonstration, joint_state
from support.ros.mover import Mover

NOISE = 2e-4  # metres
SIMULATED = {"explore": False, "joint_rate": 1000.0, "pose_rate": 100.0}
SIMULATED |= {"position_noise": NOISE, "orientation_noise": 4 * NOISE}
CALLERS, CALL_RATE = 4, 25
CHANGE_PERIOD = 1.0  # seconds
FORGET_EVERY = 30  # rounds of unlearning and lifting


@dataclass(frozen=True)
class Soak:
    calls: Counter[str]
    changes: int
    refused_changes: list[str]
    longest_change: float  # seconds until it was acknowledged
    moving: Counter[str]
    next_state_rate: float
    megabytes: np.ndarray  # of the node and its worker, at even times
    status: Any


def soak(seconds: float) -> Soak:
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        body, client = enter(SimulatedArm("panda")), enter(alone())
        file = saved_arm(body, Path(enter(tempfile.TemporaryDirectory())) / "arm.npz", noise=NOISE)
        node = enter(serving(client, memory_file=file))
        lower, upper = ros_caller.SHUNNED
        outcomes = [client.unlearn(joint_names=list(body.joint_names[:1]), joint_lower=[lower], joint_upper=[upper])]
        outcomes += client.demonstrate(
            *(demonstration("", body.joint_names, q) for q in swings(body.home, [1, -1] * 5))
        )
        enter(start_node(SIMULATOR, SIMULATED, ros_arguments=["-r", "joint_trajectory:=epigrad/joint_trajectory"]))
        breaches, commands = client.listen("simulator/breaches", Breaches), Counter[str]()
        client.node.create_subscription(
            JointTrajectory, "epigrad/joint_trajectory", lambda each: commands.update(_kinds_of(each)), 100
        )
        callers = [enter(ros_caller.start(CALL_RATE, seed)) for seed in range(CALLERS)]
        states = Counter[str]()
        client.node.create_subscription(NextState, "epigrad/next_state", lambda _: states.update("n"), 1000, raw=True)
        wait_for(lambda: states and all(ros_caller.SOLVING in each.output for each in callers), "the load to begin")

        began, before, sizes = time.monotonic(), states["n"], []
        changes, longest, endings = _changes(client, body), 0.0, Counter[str]()
        moves = _moves(Mover(client, watching=False), body)
        while (elapsed := time.monotonic() - began) < seconds:
            outcomes.append(next(changes))
            longest = max(longest, time.monotonic() - began - elapsed)
            endings.update(next(moves))
            sizes.append(sum(process.memory_info().rss for process in family(node)) / 1e6)
            time.sleep(CHANGE_PERIOD)
        next_state_rate = (states["n"] - before) / elapsed
        calls = sum(map(ros_caller.tally, callers), Counter[str]())
        refused = [outcome.message for outcome in outcomes if not outcome.accepted]
        moving = endings + commands + Counter(breaches=breaches[-1].speed + breaches[-1].acceleration)
        return Soak(calls, len(outcomes), refused, longest, moving, next_state_rate, np.array(sizes), client.status)


def _kinds_of(command: JointTrajectory) -> list[str]:
    is_shunned = any(ros_caller.SHUNNED[0] < point.positions[0] < ros_caller.SHUNNED[1] for point in command.points)
    return ["commands", *["commands into the unlearned box"] * is_shunned]


def _moves(mover: Mover, body: SimulatedArm) -> Iterator[list[str]]:
    """Keeps a goal under way, and stops or cancels some. Gives what has happened since the last look."""
    rng = np.random.default_rng(3)
    for number in itertools.count():
        goal = body.random_joints(1, rng)[0]
        goal[0] = rng.uniform(body.limits[0, 0], 0.0)  # on the arm's side of the unlearned box
        handle = mover.send(goal=joint_state(goal))
        ended = handle.get_result_async()
        yield []
        if number % 3 == 1:
            assert mover.client.call("stop").success
            wait_for(ended.done, "the stopped goal's end")
            assert mover.client.call("resume").success
            yield ["stops"]
        elif number % 6 == 2:
            handle.cancel_goal_async()
        while not ended.done():
            yield []
        yield [f"goals: {ended.result().result.status}"]


def _changes(client: Client, body: SimulatedArm) -> Iterator[Any]:
    rng = np.random.default_rng(2)
    for number in itertools.count(1):
        joints = body.random_joints(1, rng)
        centre = body.poses(joints)[0][0]
        places = [
            {"examples": configurations_of(joints + rng.normal(0, 0.1, (100, joints.shape[1])))},
            {"sphere_centre": centre.tolist(), "sphere_radius": 0.1},
            {"box_lower": (centre - 0.1).tolist(), "box_upper": (centre + 0.1).tolist()},
            {"current_pose": True},
        ]
        yield client.unlearn(name="passing", **places[number % len(places)])
        yield client.unlearn(lift="passing")
        if number % FORGET_EVERY == 0:
            yield client.unlearn(forget_last=10.0)
