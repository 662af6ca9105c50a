"""Pick something up in front of a Panda and put it down behind a pillar, through the node's public interfaces alone.

Start the node and the simulator with the pillar of sim/scenes/pillar.yaml, as docs/moving.md shows, and then this.
"""

import sys

import rclpy
from epigrad_ros.action import MoveTo
from epigrad_ros.msg import Status, Task, Unlearn
from epigrad_ros.srv import SolveIk
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile

PILLAR = Unlearn(name="pillar", box_lower=[0.05, 0.3, 0.0], box_upper=[0.15, 0.4, 1.0])
PICK, PLACE, ABOVE = (0.5, 0.0, 0.15), (-0.35, 0.35, 0.15), 0.12  # m

rclpy.init()
node, statuses = rclpy.create_node("pick_and_place"), [Status()]
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
node.create_subscription(Status, "epigrad/status", statuses.append, latched)
unlearn, move_to = node.create_publisher(Unlearn, "epigrad/unlearn", 10), ActionClient(node, MoveTo, "epigrad/move_to")
solve_ik = node.create_client(SolveIk, "epigrad/solve_ik")


def wait(condition):
    while not condition():
        rclpy.spin_once(node, timeout_sec=1.0)


def target(x, y, z):
    """With the gripper pointing down, at any roll."""
    pose = Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=1.0, w=0.0))
    return {"target": PoseStamped(pose=pose), "task": Task(free="z")}


def is_known(x, y, z):
    """A node that has just begun to learn answers only within the ranges that it has seen."""
    answer = solve_ik.call_async(SolveIk.Request(**target(x, y, z)))
    wait(answer.done)
    return answer.result().success


def go(x, y, z, speed=1.0):
    goal = MoveTo.Goal(**target(x, y, z), speed=speed)
    accepted = move_to.send_goal_async(goal)
    wait(accepted.done)
    ended = accepted.result().get_result_async()
    wait(ended.done)
    if not (result := ended.result().result).success:
        sys.exit(f"{result.status}: {result.message}")


print("Waiting for the node to be ready.")
wait(lambda: statuses[-1].ready and move_to.server_is_ready() and unlearn.get_subscription_count())
while not any(place.name == PILLAR.name for place in statuses[-1].unlearned):
    unlearn.publish(PILLAR)
    count = len(statuses)
    wait(lambda count=count: len(statuses) > count)
wait(solve_ik.service_is_ready)
wait(lambda: all(is_known(x, y, z + up) for x, y, z in (PICK, PLACE) for up in (0, ABOVE)))
for (x, y, z), deed in (PICK, "Picked up"), (PLACE, "Put down"):
    go(x, y, z + ABOVE)
    go(x, y, z, speed=0.3)
    print(f"{deed} at {x}, {y}, {z}.")  # work your gripper here
    go(x, y, z + ABOVE, speed=0.3)
