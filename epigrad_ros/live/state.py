"""What the node knows, and the record of what became of each change."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm import ArmMemory, Frame
from epigrad_ros.arm.frames.learned import BASE, MEASURED
from epigrad_ros.arm.moves.move import Limits
from epigrad_ros.arm.urdf.robot import Robot
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.node_store import Stored
from epigrad_ros.live.settings import Settings
from epigrad_ros.motion import MotionMemory
from epigrad_ros.recording import Pairer
from epigrad_ros.recording.transforms import Tree

MAX_ACKNOWLEDGEMENTS = 100  # acknowledgements in the status
MAX_TEXT_LENGTH = 1000  # characters of one, which may quote what a user sent


@dataclass(frozen=True)
class Acknowledgement:
    """What became of one change. The fields are those of the message of this name."""

    number: int
    action: str
    name: str
    accepted: bool
    message: str


@dataclass(eq=False)
class Knowledge:
    """All that a reset replaces. `arm` is `None` until the joints are known."""

    pairer: Pairer
    arm: ArmMemory | None = None
    motions: Mapping[str, MotionMemory] = field(default_factory=dict)  # replaced on a change, never altered
    stream_problem: str = ""  # why the arm refused the last samples
    refused_samples: int = 0
    tf_problem: str = ""  # why no pose of the tool comes from tf

    @property
    def frame(self) -> str:
        return (self.arm.frame if self.arm else "") or self.pairer.frame

    @property
    def answer_frame(self) -> str:
        """That of answers and of unnamed targets: a URDF's root link, or else the sensor's."""
        return (self.arm.root_link if self.arm else "") or self.frame

    @property
    def lacks(self) -> str:
        """What is missing before IK can be answered."""
        if self.arm and self.arm.ready:
            return ""
        causes = [
            self.arm.report.lacks if self.arm else "no samples yet",
            self.stream_problem,
            self.tf_problem or self.pairer.waiting,
        ]
        return "; ".join(filter(None, causes))

    def require_arm(self) -> ArmMemory:
        """The arm's memory, ready or not, or an error if the joints are still unknown."""
        if self.arm is None:
            raise EpigradError(f"not ready: {self.lacks}")
        return self.arm

    def named_motion(self, name: str) -> tuple[str, MotionMemory]:
        """The motion of this name. An empty name means the only one, or the one that was shown without a name."""
        motions = self.motions
        name = name or (next(iter(motions)) if len(motions) == 1 else "default")
        if name not in motions:
            raise EpigradError(f"there is no motion '{name}'; this node has: {', '.join(motions) or 'none'}")
        return name, motions[name]


class NodeState:
    """Shared by every part and thread of the node. Fits run in `executor`. Messages are received by `clock`, and
    `sleep` waits for it."""

    def __init__(
        self,
        settings: Settings,
        executor: Executor | None = None,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], Any] = time.sleep,
    ) -> None:
        self.settings, self.clock, self.sleep = settings, clock, sleep
        self.executor = executor
        self.status_due = threading.Event()  # the status is out of date
        self.blocked = ""  # why nothing may be answered or commanded, if so
        self.transforms = Tree()
        self.stopped = False  # by a user, until they resume
        self._lock = threading.Lock()
        self._acknowledgements: deque[Acknowledgement] = deque(maxlen=MAX_ACKNOWLEDGEMENTS)
        self._robot = None
        if settings.robot_description:
            self._robot = Robot.of(settings.robot_description, settings.tool_link, Path("robot_description"))
        self.start_from(Stored(None, {}))

    @property
    def lacks(self) -> str:
        """Why IK is not answered, if so."""
        return self.blocked or self.known.lacks

    def check_unblocked(self) -> None:
        """To be called before every answer and command."""
        if blocked := self.blocked:
            raise EpigradError(f"not ready: {blocked}")

    def start_from(self, stored: Stored) -> None:
        """Replace all that is known, at once."""
        settings, arm = self.settings, stored.arm
        if arm is None and (names := self._robot.layout.joint_names if self._robot else settings.joint_names):
            arm = self.new_arm(names)
        lag = None if settings.estimate_lag else 0.0
        frame = (arm.frame if arm else "") or settings.frame_id
        pairer = Pairer(
            arm.joint_names if arm else None, lag=lag, frame=frame, seed=settings.seed, executor=self.executor
        )
        self.known = Knowledge(pairer, arm, stored.motions)

    def new_arm(self, names: Sequence[str]) -> ArmMemory:
        settings = self.settings
        return ArmMemory(
            names,
            self._limits(names),
            settings.seed,
            robot=self._robot,
            frame=settings.frame_id,
            capacity=settings.capacity,
            **self._options(names),
        )

    def unpack_arm(self, section: Section) -> ArmMemory:
        """The saved arm, unless the parameters describe another."""
        settings = self.settings
        names = section.array("joint_names", (None,), str).tolist()
        arm = ArmMemory.unpack(section, limits=self._limits(names), **self._options(names))
        if self._robot and (arm.robot is None or arm.robot.tool != self._robot.tool):
            raise EpigradError(f"it was not made from a URDF for the link '{self._robot.tool}', as tool_link asks")
        if settings.frame_id and arm.frame and arm.frame != settings.frame_id:
            raise EpigradError(f"its samples are in '{arm.frame}', but frame_id is '{settings.frame_id}'")
        return arm

    def _limits(self, names: Sequence[str]) -> Array | None:
        """Those of the parameters, for these joints. They must be those that the parameters name."""
        stated, limits = self.settings.joint_names, self.settings.limits
        if stated and sorted(names) != sorted(stated):
            raise EpigradError(f"its joints are {', '.join(names)}, but joint_names is {', '.join(stated)}")
        return None if limits is None else limits[[stated.index(name) for name in names]]

    def _options(self, names: Sequence[str]) -> dict[str, Any]:
        settings = self.settings
        rest = dict(zip(settings.joint_names, settings.rest_posture, strict=False))
        return {
            "order": settings.joint_order or None,
            "max_uncertainty": settings.max_uncertainty or None,
            "thickness": settings.thickness or None,
            "tool_thickness": settings.tool_thickness or None,
            "rest": [rest[name] for name in names] if rest else None,
            "refuse_unfamiliar": settings.refuse_unfamiliar,
            "time_budget": settings.time_budget,
            "executor": self.executor,
        }

    def current_joints(self, names: Sequence[str]) -> Array:
        """(len(names),): the present joints in rad or m, or an error if they are too old to move from."""
        latest = self.known.pairer.latest(names)
        if latest is None:
            raise EpigradError(f"the current pose is unknown: joint_states has not given all of {', '.join(names)}")
        if (age := self.clock() - latest[1]) > self.settings.joint_timeout:
            raise EpigradError(
                f"the joint states are stale: {age:.1f} s old; joint_timeout is {self.settings.joint_timeout}"
            )
        return latest[0]

    def frame_named(self, frame: str, stamp: float = 0.0) -> str | Frame:
        """A message's `frame_id` as the memory takes it: empty for its own, the name of a stored frame, or else
        its pose in tf at `stamp`."""
        arm, own, sensor = self.known.arm, self.known.answer_frame, self.known.frame
        if not frame or frame.lstrip("/") == own.lstrip("/"):
            return ""
        named = arm.frames if arm else {}
        if arm and arm.robot and arm.hand_eye:  # it rides on the arm, so only tf knows where it was
            sensor = own
        if frame in named or frame == BASE or frame.lstrip("/") == sensor.lstrip("/"):
            return frame
        if not own and not named.keys() - {BASE}:
            return ""
        lookup = stamp, self.settings.target_timeout, self.clock()
        if not (obstacle := self.transforms.obstacle(own, frame)):
            return Frame.checked(*self.transforms.pose(own, frame, *lookup))
        if MEASURED in named and sensor != own and not self.transforms.obstacle(sensor, frame):
            return named[MEASURED].holding(Frame.checked(*self.transforms.pose(sensor, frame, *lookup)))
        stored = f"; the memory's are: {', '.join(named)}" if named else ""
        raise EpigradError(f"frame_id is '{frame}', but the samples are in '{own}', and {obstacle}{stored}")

    def move_limits(self, names: Sequence[str]) -> Limits:
        """Of these joints: the least of the limit for all, and each one's own."""
        settings = self.settings

        def least(common: float, own: Sequence[float]) -> Array:
            by_name = dict(zip(settings.joint_names, own, strict=False))
            return np.array([min(common, by_name.get(name, common)) for name in names])

        speeds = least(settings.max_joint_speed, settings.speed_limits)
        return Limits(speeds, least(settings.max_joint_acceleration, settings.acceleration_limits))

    def acknowledge(self, action: str, name: str, accepted: bool, message: str) -> None:
        with self._lock:
            number = self._acknowledgements[-1].number + 1 if self._acknowledgements else 1
            self._acknowledgements.append(
                Acknowledgement(number, action, name[:MAX_TEXT_LENGTH], accepted, message[:MAX_TEXT_LENGTH])
            )
        self.status_due.set()

    @property
    def acknowledgements(self) -> list[Acknowledgement]:
        with self._lock:
            return list(self._acknowledgements)
