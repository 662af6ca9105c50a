"""A client of one of the node's actions that also watches the joint states."""

import numpy as np
from epigrad_ros.action import MoveTo
from sensor_msgs.msg import JointState

from support.processes import TIMEOUT, wait_for
from support.ros.checks import heard
from support.ros.messages import joint_state

TURN = 2.5 * np.eye(7)[0]


class Mover:
    def __init__(self, client, kind=MoveTo, name="move_to", watching=True):
        self.client, self.feedback, self._kind = client, [], kind
        self.states = client.listen("joint_states", JointState) if watching else []
        self._action = client.action(kind, f"epigrad/{name}")
        wait_for(self._action.server_is_ready, "the action")

    @property
    def joints(self):
        return np.array(self.states[-1].position)

    def send(self, **fields):
        self.feedback.clear()
        sent = self._action.send_goal_async(self._kind.Goal(**fields), lambda each: self.feedback.append(each.feedback))
        wait_for(sent.done, "the goal's acceptance")
        return sent.result()

    def result(self, handle, timeout=TIMEOUT):
        ended = handle.get_result_async()
        wait_for(ended.done, "the goal's end", timeout)
        self.status = ended.result().status
        return ended.result().result

    def go(self, **fields):
        return wait_for(lambda: heard(self.result(self.send(**fields))), "a subscriber")

    def under_way(self, home):
        """Begin a long, slow turn of the base from `home`."""
        assert self.go(goal=joint_state(home)).success
        handle = self.send(goal=joint_state(home + TURN), speed=0.4)
        wait_for(lambda: self.joints[0] > 0.2, "the arm to move")
        return handle

    def rest(self):
        wait_for(lambda: max(np.abs(each.velocity).max() for each in self.states[-20:]) < 1e-3, "the arm to rest")
        return self.joints
