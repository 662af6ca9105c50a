"""Reads each launch file and starts its nodes. The ROS wheels have no `ros2 launch`, so a small reader stands in."""

import contextlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import JointState
from support.arms import miss
from support.processes import wait_for
from support.ros.client import FIRST_START, Client, check_clean, joined

from epigrad_ros.ros.runtime.isolation import Child, private_domain
from epigrad_ros.simulation import SimulatedArm

ROOT = Path(__file__).parents[1]
LAUNCH_FILES = sorted(path.name.removesuffix(".launch.yaml") for path in (ROOT / "launch").iterdir())


def nodes_of(path, variables):
    """Every node of a launch file and of those that it includes, with the substitutions made."""

    def filled(value):
        if isinstance(value, dict):
            return {key: filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return [filled(each) for each in value]
        value = value.replace("$(find-pkg-share epigrad_ros)", str(ROOT))
        return re.sub(r"\$\(var (\w+)\)", lambda match: variables[match[1]], value)

    for action in yaml.safe_load(Path(path).read_text())["launch"]:
        ((kind, body),) = filled(action).items()
        if kind == "arg":
            variables.setdefault(body["name"], body["default"])
        elif kind == "include":
            variables.update({argument["name"]: argument["value"] for argument in body.get("arg", [])})
            yield from nodes_of(body["file"], variables)
        else:
            assert kind == "node"
            if body.get("if", "true") == "true":
                yield body


def command_of(node):
    command = [sys.executable, ROOT / "scripts" / node["exec"], "--ros-args", "-r", f"__ns:={node['namespace']}"]
    for entry in node["param"]:
        command += ["--params-file", entry["from"]] if "from" in entry else ["-p", f"{entry['name']}:={entry['value']}"]
    for remap in node.get("remap", []):
        command += ["-r", f"{remap['from']}:={remap['to']}"]
    return command


@contextlib.contextmanager
def launched(name, **variables):
    """A client beside the running nodes, and those by their program's name. They must all end cleanly."""
    variables["rviz"] = "false"
    nodes = list(nodes_of(ROOT / f"launch/{name}.launch.yaml", variables))
    with private_domain(), joined() as context, contextlib.ExitStack() as stack:
        client = stack.enter_context(Client(context, variables["namespace"].strip("/")))
        children = {node["exec"]: stack.enter_context(Child(command_of(node))) for node in nodes}
        client.meet(children["epigrad_node"])
        yield client, children
        for child in reversed(children.values()):
            check_clean(child)


def test_every_launch_file_has_its_test():
    assert LAUNCH_FILES == ["branching", "node", "pillar", "simulation"]


def test_the_node_alone_takes_its_configuration_and_the_robots_topics():
    with launched("node", namespace="/left", joint_states="/driver/joints") as (client, _):
        assert not client.status.ready
        client.publisher("/driver/joints", JointState)
        assert (
            client.call("get_parameters", kind=GetParameters, names=["max_joint_speed"]).values[0].double_value == 0.5
        )


def test_the_simulation_is_learned_and_the_node_commands_it():
    with launched("simulation", model="iiwa") as (client, _), SimulatedArm("iiwa") as arm:
        states = client.listen("joint_states", JointState)
        client.until(lambda status: status.ready and status.samples > 400, FIRST_START)
        position, orientation = (each[0] for each in arm.poses(states[len(states) // 2].position))
        answer = client.solve(position, orientation)
        assert answer.success, answer.message
        assert miss(arm, answer.joints.position, position)[0] < 1e-3
        commands = client.node.get_publishers_info_by_topic("/joint_trajectory")
        assert [publisher.node_name for publisher in commands] == ["epigrad"]


def test_the_pillar_is_unlearned():
    with launched("pillar") as (client, _):
        status = client.until(lambda status: status.unlearned, FIRST_START)
        assert status.unlearned[0].name == "pillar"
        assert status.unlearned[0].examples > 1000


def test_the_branching_motion_is_taught_and_performed():
    with launched("branching") as (client, children):
        teacher = children["epigrad_teacher"]
        wait_for(lambda: "Passed the post" in teacher.output or not teacher.running, "a motion", FIRST_START)
        assert teacher.running, teacher.output
        assert np.sort(client.status.motions[0].branches) == pytest.approx([0.25, 0.75])


def test_rviz_is_given_a_configuration_that_shows_the_markers():
    *_, rviz = nodes_of(ROOT / "launch/pillar.launch.yaml", {})
    displays = yaml.safe_load(Path(rviz["args"].removeprefix("-d ")).read_text())["Visualization Manager"]["Displays"]
    assert {"epigrad/markers", "simulator/scene"} <= {each["Topic"]["Value"] for each in displays if "Topic" in each}
