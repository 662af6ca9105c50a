"""An IK client in a process of its own, which judges each answer by PyBullet's Panda.

`python -m support.ros.caller RATE SEED` calls until SIGINT, then prints its tally. At rate 0 it never waits for
an answer.
"""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from epigrad_ros.srv import SolveIk
from rclpy.executors import SingleThreadedExecutor

from epigrad_ros.ros.client import CLIENT_QOS
from epigrad_ros.ros.runtime.isolation import Child
from epigrad_ros.ros.runtime.process import run
from epigrad_ros.simulation import SimulatedArm
from support.arms import miss
from support.processes import TIMEOUT, start_program
from support.ros.messages import ik_request

TOLERANCE = (1e-3, 5e-3)  # metres and radians
SHUNNED = (0.5, 0.7)  # of the first joint; the soak unlearns it
CALLING, SOLVING = "calling", "solving"  # printed at the first call, and at the first solved one


def start(rate: float, seed: int, prefix: tuple[str, ...] = (), environment: Any = None) -> Child:
    return start_program(__name__, rate, seed, prefix=prefix, environment=environment)


def tally(caller: Child) -> Counter[str]:
    """Stop a caller. It counts `sent`, `lost`, `wrong`, `shunned` and each status."""
    caller.stop(timeout=TIMEOUT)
    return Counter(json.loads(next(line for line in caller.output.splitlines() if line.startswith("{"))))


def _call(node: Any, interrupted: Callable[[], bool]) -> None:
    rate, rng, counts = float(sys.argv[1]), np.random.default_rng(int(sys.argv[2])), Counter[str]()
    client = node.create_client(SolveIk, "epigrad/solve_ik", qos_profile=CLIENT_QOS)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not interrupted() and not client.wait_for_service(0.2):
        pass
    print(CALLING, flush=True)
    with SimulatedArm("panda") as body:
        while not interrupted():
            began, (goal, start) = time.monotonic(), body.random_joints(2, rng)
            (position,), (orientation,) = body.poses(goal[None])
            future = client.call_async(ik_request(position, orientation, start if counts["sent"] % 2 else None))
            counts["sent"] += 1
            if not rate:
                time.sleep(0.001)
                continue
            executor.spin_until_future_complete(future, TIMEOUT)
            answer = future.result()
            counts[answer.status if answer else "lost"] += 1
            if answer and answer.success:
                order = [answer.joints.name.index(name) for name in body.joint_names]
                joints = np.array(answer.joints.position)[order]
                outside = (np.abs(joints - np.clip(joints, *body.limits.T)) > 1e-3).any()
                counts["wrong"] += bool(
                    outside or np.greater(miss(body, joints, position, orientation), TOLERANCE).any()
                )
                counts["shunned"] += bool(SHUNNED[0] < joints[0] < SHUNNED[1])
                if counts["solved"] == 1:
                    print(SOLVING, flush=True)
            time.sleep(max(0.0, began + 1 / rate - time.monotonic()))
    print(json.dumps(counts), flush=True)


if __name__ == "__main__":
    run(f"caller_{sys.argv[2]}", _call)
