"""Inverse kinematics from plain (target, joints) samples: the start picks elbow-up or elbow-down."""

import drawing
import numpy as np
import tasks

from epigrad_ros import Memory

memory = Memory(seed=0).learn(tasks.two_link_arm(np.random.default_rng(0), 1000))  # x, y, shoulder, elbow
for answer in memory.answers([1.2, 0.4, 0, 0], clamp=[0, 1]):
    print(f"(1.2, 0.4) is reached by the joints {answer.point[2:].round(3)}")

targets = np.linspace([1.2, -0.7], [1.2, 1.1], 7)
figure, planes = drawing.panels(1, 2, size=(3.4, 3.6))
for plane, title, joints in zip(planes, ("Started elbow-up", "Started elbow-down"), ([0.5, -1], [-1, 1]), strict=True):
    for target in targets:
        joints = memory.recall([*target, *joints], clamp=[0, 1]).point[2:]
        elbow = np.cos(joints[0]), np.sin(joints[0])
        plane.plot(*np.transpose([(0, 0), elbow, tasks.two_link_tip(joints)]), "o-", color="steelblue")
    plane.plot(*targets.T, "x", color="red", markersize=10)
    plane.set(title=title, aspect="equal", xlim=(-0.3, 1.6), ylim=(-1.2, 1.3))
drawing.save(figure, "two_link_arm.png")
