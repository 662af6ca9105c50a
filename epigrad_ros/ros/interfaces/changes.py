"""`~/unlearn` and `~/demonstration`. A place is unlearned at once; what needs a fit waits in a bounded queue."""

import functools
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from trajectory_msgs.msg import JointTrajectory

from epigrad_ros.errors import EpigradError
from epigrad_ros.live import motions
from epigrad_ros.live.commander import Commander
from epigrad_ros.live.state import Knowledge, NodeState
from epigrad_ros.live.tracking import MotionTracker
from epigrad_ros.live.unlearning import lift, unlearn_branch
from epigrad_ros.motion import Demonstration
from epigrad_ros.msg import Unlearn
from epigrad_ros.ros import convert, limits
from epigrad_ros.ros.interfaces import unlearning
from epigrad_ros.ros.interfaces.learning import Learning
from epigrad_ros.ros.interfaces.saving import Saving
from epigrad_ros.ros.runtime.threads import STOP_POLL_PERIOD, CallbackThread, cause_of

RELIABLE_QOS = QoSProfile(depth=limits.MAX_WAITING_CHANGES)
MAX_BATCH = 50  # demonstrations learned in one fit; their acknowledgements fit in one status


@dataclass
class _Job:
    known: Knowledge
    size: int
    action: str = "unlearn"
    name: str = ""
    work: Callable[[], str] | None = None  # returns what it did
    demonstration: Demonstration | None = None  # instead of `work`


class Changes:
    def __init__(
        self,
        node: Node,
        state: NodeState,
        learning: Learning,
        tracker: MotionTracker,
        saving: Saving,
        commander: Commander,
        thread: CallbackThread,
    ) -> None:
        self._node, self._state, self._learning, self._tracker, self._saving = node, state, learning, tracker, saving
        self._commander = commander
        self._jobs: deque[_Job] = deque()
        self._arrival = threading.Condition()
        thread.subscribe(Unlearn, "~/unlearn", self._on_unlearn, RELIABLE_QOS, raw=True)
        thread.subscribe(JointTrajectory, "~/demonstration", self._on_demonstration, RELIABLE_QOS, raw=True)

    def _on_demonstration(self, data: bytes) -> None:
        job = _Job(self._state.known, len(data), "demonstration")
        try:
            message = _decoded(data, JointTrajectory)
            job.name = limits.short("header.frame_id", message.header.frame_id) or "default"
            job.demonstration = _demonstration_of(job.known, message)
            self._queue(job)
        except Exception as error:
            self._refuse(job, error)

    def _on_unlearn(self, data: bytes) -> None:
        job = _Job(self._state.known, len(data))
        try:
            message = _decoded(data, Unlearn)
            job.name = message.lift or message.forget_motion or message.name
            self._unlearn(job, unlearning.kind_of(message), message)
        except Exception as error:
            self._refuse(job, error)

    def _unlearn(self, job: _Job, kind: str, message: Any) -> None:
        known, job.action = job.known, unlearning.KINDS[kind][0]
        if kind == "branch":
            example = _demonstration_of(known, message.branch)
            job.work = functools.partial(_drop_branch, job, message.branch.header.frame_id, example)
        elif kind == "forget_motion":
            job.work = functools.partial(motions.forget, known, job.name)
        elif job.action == "forget":
            job.work = functools.partial(
                self._forget, unlearning.forgetting(known, kind, message, self._learning.now())
            )
        elif kind == "lift":
            lift(known, job.name)
            self._accept(job, "allowed again")
        else:
            job.name = unlearning.keep_out(self._state, known, kind, message)
            self._commander.watch()  # a brake need not wait for the next look
            self._accept(job, f"unlearned: {kind}")
        if job.work:
            self._queue(job)

    def _forget(self, forget: Callable[[], int]) -> str:
        self._learning.catch_up()  # or samples on their way would be learned afterwards
        return f"forgot {forget():,} samples"

    def _queue(self, job: _Job) -> None:
        with self._arrival:
            size = job.size + sum(waiting.size for waiting in self._jobs)
            if len(self._jobs) >= limits.MAX_WAITING_CHANGES or size > limits.MAX_WAITING_BYTES:
                raise EpigradError(
                    f"{len(self._jobs):,} changes wait already; send it again once they are acknowledged"
                )
            self._jobs.append(job)
            self._arrival.notify()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with self._arrival:
                if not self._arrival.wait_for(lambda: self._jobs, STOP_POLL_PERIOD):
                    continue
                batch = [self._jobs.popleft()]
                while self._jobs and len(batch) < MAX_BATCH and _same_fit(batch[0], self._jobs[0]):
                    batch.append(self._jobs.popleft())
            self._do(batch)

    def _do(self, batch: list[_Job]) -> None:
        first = batch[0]
        try:
            done = first.work() if first.work else self._learn_motion(batch)
        except Exception as error:
            if len(batch) == 1:
                self._refuse(first, error)
            else:  # one bad demonstration does not cost the others
                self._do(batch[: len(batch) // 2])
                self._do(batch[len(batch) // 2 :])
        else:
            for job in batch:
                self._accept(job, done)

    def _learn_motion(self, batch: list[_Job]) -> str:
        known, name = batch[0].known, batch[0].name
        shown = [job.demonstration for job in batch if job.demonstration]
        motion = motions.learn(self._state, known, name, shown)
        self._tracker.choose(name)
        return f"learned; demonstrations: {motion.count:,}, branches: {len(motion.branches)}"

    def _accept(self, job: _Job, message: str) -> None:
        self._state.acknowledge(job.action, job.name, True, message)
        self._saving.soon()

    def _refuse(self, job: _Job, error: Exception) -> None:
        self._state.acknowledge(job.action, job.name, False, cause_of(self._node, error))


def _same_fit(one: _Job, other: _Job) -> bool:
    return one.action == other.action == "demonstration" and one.name == other.name and one.known is other.known


def _drop_branch(job: _Job, motion_name: str, example: Demonstration) -> str:
    motion_name, job.name = unlearn_branch(job.known, motion_name, example, job.name)
    return f"unlearned: a branch of '{motion_name}'"


def _decoded(data: bytes, kind: Any) -> Any:
    limits.within("the message", len(data), limits.MAX_MESSAGE_BYTES, "bytes")
    return deserialize_message(data, kind)


def _demonstration_of(known: Knowledge, trajectory: Any) -> Demonstration:
    if not trajectory.points or not trajectory.joint_names:
        raise EpigradError("the trajectory is empty; expected joint_names, and points with positions and times")
    convert.columns_of("joint_names", trajectory.joint_names, ())
    names = [limits.short("a joint's name", name) for name in trajectory.joint_names]
    states = convert.rows_of("points", trajectory.points, len(names), limits.MAX_POINTS)
    if (largest := abs(states).max()) > limits.MAX_VALUE:
        raise EpigradError(f"points has a position of size {largest:g}; the limit is {limits.MAX_VALUE:,}")
    times = [convert.seconds(point.time_from_start) for point in trajectory.points]
    return motions.demonstration(known.arm, names, states, times)
