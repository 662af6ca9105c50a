"""Generated messages, damaged files and oversized requests. A trial raises on a crash, a hang or a wrong answer."""

import random
import resource
import tempfile
import time
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from epigrad_ros.msg import Task, Unlearn
from epigrad_ros.srv import Plan, Predict, RunMotion, SampleTrajectory, SetFrame, SolveAll, SolveMany, Suggest
from geometry_msgs.msg import PointStamped
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros import ArmMemory, EpigradError, MotionMemory, archive
from epigrad_ros.files.node_store import NodeStore, Stored
from epigrad_ros.ros import convert, limits
from epigrad_ros.simulation import SimulatedArm
from support.arms import miss
from support.motion_tasks import swings
from support.ros.caller import TOLERANCE
from support.ros.client import Client, alone, family, saved_arm, serving
from support.ros.driver import Driver, sweep
from support.ros.messages import demonstration, ik_request, joint_state, move_of, path_request, stamped_pose
from support.ros.spoiling import spoiled
from support.stress.faults import check_answer

HEADROOM = 400 << 20  # bytes that the node may take beyond what it has when it starts to serve


def generated_messages(rounds: int, seed: int = 0) -> Counter[str]:
    """Each round sends one spoiled message of every kind. The streams come last, since they may teach nonsense."""
    rng, counts = random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as folder, SimulatedArm("panda") as body, alone() as client:
        file = saved_arm(body, Path(folder) / "arm.npz")
        with serving(client, memory_file=file):
            commands = client.listen("epigrad/joint_trajectory", JointTrajectory)
            with Driver(client.node, body, lambda _: body.home, 50):
                for _ in range(rounds):
                    _requests(client, body, rng, counts)
                    _changes(client, body, rng, counts)
            for command in commands:
                joints = move_of(command).joints
                assert np.allclose(joints, np.clip(joints, *body.limits.T)), command
            _streams(client, body, rng, 20 * rounds, counts)
            assert client.call("save", Trigger.Request()).success
            ArmMemory.load(file)
            assert client.call("reset").success
    return counts


def _requests(client: Client, body: SimulatedArm, rng: random.Random, counts: Counter[str]) -> None:
    positions, orientations = body.poses(body.home + np.linspace(0.1, 0.2, 5)[:, None])
    start = joint_state(body.home, body.joint_names)
    requests = {
        "solve_ik": ik_request(positions[0], orientations[0], start),
        "solve_path": path_request(positions, orientations, body.home),
        "plan": Plan.Request(start=start, goal=joint_state(body.home + 0.5), target=stamped_pose(positions[0])),
        "solve_all": SolveAll.Request(target=stamped_pose(positions[0], orientations[0]), task=Task(free="z")),
        "solve_many": SolveMany.Request(targets=path_request(positions, orientations).targets, start=start),
        "set_frame": SetFrame.Request(name="table", pose=convert.pose_of(positions[0], orientations[0])),
        "predict": Predict.Request(joints=start),
        "suggest": Suggest.Request(),
        "sample_trajectory": SampleTrajectory.Request(execute=True),
        "run_motion": RunMotion.Request(),
    }
    for name, valid in requests.items():
        answer = client.call(name, request := spoiled(valid, rng))
        _count(answer.success, answer.message, request, counts)
        if name == "solve_ik" and answer.success and request.task == Task():
            position, turned = convert.xyz(request.target.pose.position), convert.xyzw(request.target.pose.orientation)
            orientation = None if request.position_only else np.array(turned) / np.linalg.norm(turned)
            assert np.less(miss(body, answer.joints.position, position, orientation), TOLERANCE).all(), request
    client.publish("epigrad/target", spoiled(stamped_pose(positions[0], orientations[0]), rng))
    client.publish("epigrad/target_point", spoiled(PointStamped(point=convert.point_of(positions[0])), rng))
    counts["targets"] += 2


def _changes(client: Client, body: SimulatedArm, rng: random.Random, counts: Counter[str]) -> None:
    (path,) = swings(body.home, [rng.choice([1, -1])], rng.randrange(1000), steps=12)
    shown, rows = demonstration("", body.joint_names, path), convert.configurations_of(path)
    valid = [
        Unlearn(examples=rows, joint_names=list(body.joint_names)),
        Unlearn(current_pose=True),
        Unlearn(joint_lower=[0.5] * 7, joint_upper=[0.6] * 7),
        Unlearn(box_lower=[0.0, 0.1, 0.2], box_upper=[0.1, 0.2, 0.3]),
        Unlearn(sphere_centre=[0.0, 0.1, 0.2], sphere_radius=0.05),
        Unlearn(lift="x"),
        Unlearn(forget_between=[-2.0, -1.0]),
        Unlearn(forget_last=1.0),
        Unlearn(forget_samples=rows),
        Unlearn(branch=shown),
        Unlearn(forget_motion="x"),
    ]
    for topic, message in [("demonstration", shown), *(("unlearn", each) for each in rng.sample(valid, 4))]:
        before = _stored(client.status)
        (outcome,) = client.changes(topic, [message := spoiled(message, rng)])
        _count(outcome.accepted, outcome.message, message, counts)
        assert outcome.accepted or _stored(client.status) == before, message
    client.changes("unlearn", [Unlearn(lift=place.name) for place in client.status.unlearned])


def _stored(status: Any) -> tuple[Any, ...]:
    return status.samples, status.unlearned, status.motions


def _streams(client: Client, body: SimulatedArm, rng: random.Random, rounds: int, counts: Counter[str]) -> None:
    path = sweep(body)
    for stamp in 1000 + 0.02 * np.arange(rounds):
        (position,), (orientation,) = body.poses(path(stamp)[None])
        pose = stamped_pose(position, orientation, stamp=stamp)
        messages = {
            "joint_states": joint_state(path(stamp), body.joint_names, stamp),
            "tool_pose": pose,
            "tool_point": PointStamped(header=pose.header, point=pose.pose.position),
        }
        for topic, message in messages.items():
            client.publish(topic, spoiled(message, rng) if rng.random() < 0.2 else message)
        counts["stream messages"] += len(messages)
        time.sleep(0.002)
    time.sleep(1.5)


def _count(accepted: bool, message: str, sent: Any, counts: Counter[str]) -> None:
    assert accepted or message, sent
    assert "internal error" not in message, (message, sent)
    counts["accepted" if accepted else "refused with a cause"] += 1


def damaged_files(count: int, seed: int = 0) -> Counter[str]:
    """Cut or altered files are refused and never overwritten, unless the change left all their content as it was."""
    rng, counts = random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as folder, SimulatedArm("panda") as body:
        arm, motion = ArmMemory.load(saved_arm(body, Path(folder) / "arm.npz")), MotionMemory()
        arm.unlearn(body.home)
        motion.learn(swings(body.home, [1, -1] * 3))
        NodeStore(file := Path(folder) / "node.npz").save(Stored(arm, {"swing": motion}))
        whole = file.read_bytes()
        for _ in range(count):
            at, length = rng.randrange(len(whole)), rng.choice([1, 4, 512])
            ends = [b"", whole[at + length :], rng.randbytes(length) + whole[at + length :], bytes(len(whole) - at)]
            file.write_bytes(damaged := whole[:at] + rng.choice(ends))
            store = NodeStore(file)
            try:
                stored = store.load(ArmMemory.unpack)
            except EpigradError:
                counts["refused"] += 1
                _check_kept(store, damaged)
            else:
                counts["harmless"] += 1
                assert np.array_equal(stored.arm.predict(body.home).position, arm.predict(body.home).position)
                assert np.array_equal(stored.motions["swing"].sample(2, seed=0), motion.sample(2, seed=0))
    return counts


def _check_kept(store: NodeStore, content: bytes) -> None:
    try:
        store.save(Stored(None, {}))
    except EpigradError:
        assert store.path.read_bytes() == content
    else:
        raise AssertionError("a damaged file was overwritten")


def past_the_limits(factor: float) -> dict[str, float]:
    """The seconds until each request of `factor` times its limit is refused, by a node whose memory is capped."""
    with tempfile.TemporaryDirectory() as folder, SimulatedArm("panda") as body, alone() as client:
        file, seconds = saved_arm(body, Path(folder) / "arm.npz"), {}
        with serving(client, memory_file=file) as node:
            pid = node.process.pid
            resource.prlimit(pid, resource.RLIMIT_DATA, (family(node)[0].memory_info().data + HEADROOM,) * 2)
            for name, topic, message in _oversized(body, factor):
                began = time.monotonic()
                published = topic in ("unlearn", "demonstration")
                answer = client.changes(topic, [message])[0] if published else client.call(topic, message)
                seconds[name] = time.monotonic() - began
                assert not (answer.accepted if published else answer.success), name
                assert "limit" in answer.message or "expected" in answer.message, answer.message
            check_answer(client, body)
        seconds["a file that unpacks past its limit"] = _refuse_swollen(file)
    return seconds


def _oversized(body: SimulatedArm, factor: float) -> Iterator[tuple[str, str, Any]]:
    path = path_request([[0.3, 0.0, 0.5]], None, body.home)
    path.targets.poses *= int(factor * limits.MAX_TARGETS)
    yield "targets", "solve_path", path
    names = [f"joint {number}" for number in range(int(factor * limits.MAX_NAMES))]
    yield "joint names", "solve_ik", ik_request([0.3, 0.0, 0.5], None, joint_state([0.0] * len(names), names))
    yield "suggestions", "suggest", Suggest.Request(count=2**32 - 1)
    rows = convert.configurations_of(body.home[None]) * int(factor * limits.MAX_EXAMPLES)
    yield "examples", "unlearn", Unlearn(examples=rows)
    yield "bytes", "unlearn", Unlearn(current_pose=True, name="n" * int(factor * limits.MAX_MESSAGE_BYTES))
    shown = demonstration("", body.joint_names, body.home[None])
    shown.points *= int(factor * limits.MAX_POINTS)
    yield "points", "demonstration", shown


def _refuse_swollen(file: Path) -> float:
    with zipfile.ZipFile(file, "w") as packed:
        packed.writestr("samples.npy", bytes(100))
        packed.filelist[0].file_size = 4 * archive.MAX_BYTES
    began = time.monotonic()
    try:
        NodeStore(file).load(ArmMemory.unpack)
    except EpigradError as error:
        if "limit" in str(error):
            return time.monotonic() - began
    raise AssertionError("a file past the limit was not refused for its size")
