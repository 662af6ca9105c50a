"""The lines of docs/ros.md, sent as `ros2 topic pub` would send them."""

import dataclasses
import re
import shlex
import time
from pathlib import Path

import numpy as np
import yaml
from epigrad_ros.msg import Unlearn
from rosidl_parser.definition import NamespacedType
from support.processes import wait_for
from support.ros.client import serving
from support.ros.driver import Driver
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros import ArmMemory
from epigrad_ros.live.settings import Settings
from epigrad_ros.ros.client import SERVICES

MANUAL = (Path(__file__).parents[2] / "docs/ros.md").read_text()
TYPES = {"epigrad_ros/msg/Unlearn": Unlearn, "trajectory_msgs/msg/JointTrajectory": JointTrajectory}


def filled(message, values):
    kinds = dict(zip(message.get_fields_and_field_types(), message.SLOT_TYPES, strict=True))
    for name, value in values.items():
        entry = getattr(kinds[name], "value_type", None)
        if isinstance(entry, NamespacedType):
            kind = getattr(__import__(".".join(entry.namespaces), fromlist=[entry.name]), entry.name)
            value = [filled(kind(), each) for each in value]
        setattr(message, name, filled(getattr(message, name), value) if isinstance(value, dict) else value)
    return message


def lines(beginning):
    return [shlex.split(line)[-3:] for line in MANUAL.splitlines() if line.startswith(beginning)]


def test_every_line_of_the_manual_is_accepted(visitor, panda, memory_file):
    arm, joints = ArmMemory.load(memory_file), np.array([[0.1, 0.2, 0.3, -1.4, 0.5, 1.6, 0.7], panda.home])
    arm.learn(joints, *panda.poses(joints), times=[500.0, time.time()])
    arm.save(memory_file)
    with serving(visitor, memory_file=memory_file), Driver(visitor.node, panda, lambda _: panda.home):
        wait_for(lambda: visitor.call("predict").success, "joint states")
        assert len(lines("ros2 service call")) == 4
        for service, kind, values in lines("ros2 service call"):
            name = service.removeprefix("/epigrad/")
            assert kind == f"epigrad_ros/srv/{SERVICES[name].__name__}"
            answer = visitor.call(name, filled(SERVICES[name].Request(), yaml.safe_load(values)))
            assert answer.success, answer.message
        assert len(lines("ros2 topic pub")) > 10
        for topic, kind, values in lines("ros2 topic pub"):
            values = yaml.safe_load(values)
            if "forget_last" in values:
                values["forget_last"] += 600  # the node may have taken that long to compile
            (outcome,) = visitor.changes(topic.removeprefix("/epigrad/"), [filled(TYPES[kind](), values)])
            assert outcome.accepted, (values, outcome.message)


def test_the_manual_lists_every_parameter():
    table = MANUAL.split("## Parameters")[1].split("##")[0]
    listed = re.findall(r"`(\w+)`", "".join(row.split("|")[1] for row in table.splitlines() if row.startswith("|")))
    assert listed == [field.name for field in dataclasses.fields(Settings)]
