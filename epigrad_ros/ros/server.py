"""The parts of the `epigrad` node, and the threads that they run on."""

import gc
import importlib
import sys
import threading
import time
from collections.abc import Callable

from rclpy.node import Node

from epigrad_ros import arm, motion
from epigrad_ros.live.settings import Settings
from epigrad_ros.live.state import NodeState
from epigrad_ros.live.tracking import MotionTracker
from epigrad_ros.ros.interfaces.changes import Changes
from epigrad_ros.ros.interfaces.commands import Commands
from epigrad_ros.ros.interfaces.frames import Frames
from epigrad_ros.ros.interfaces.learning import Learning
from epigrad_ros.ros.interfaces.markers import Markers
from epigrad_ros.ros.interfaces.motions import Motions
from epigrad_ros.ros.interfaces.moving import Moving
from epigrad_ros.ros.interfaces.queries import Queries
from epigrad_ros.ros.interfaces.reporting import LATCHED_QOS, Reporting
from epigrad_ros.ros.interfaces.saving import Saving
from epigrad_ros.ros.interfaces.tf import Tf
from epigrad_ros.ros.interfaces.urdf import Urdf
from epigrad_ros.ros.runtime.threads import CallbackThread, call_logging_errors
from epigrad_ros.ros.runtime.worker import FitWorker

SWITCH_INTERVAL = 1e-4  # seconds that another thread may keep IK waiting for the interpreter; Python's default is 5 ms
JOIN_TIMEOUT = 2.0  # seconds for the threads to finish what they are doing


class Server:
    """Five threads serve the messages: streams and IK, tf, changes, slow requests, and stops and goals."""

    def __init__(self, node: Node, settings: Settings, worker: FitWorker) -> None:
        self._node, self._stop = node, threading.Event()
        self._state, self._worker = NodeState(settings, worker), worker
        self._threads: list[threading.Thread] = []
        self._commands: Commands | None = None
        self._saving: Saving | None = None
        self._reporting: Reporting | None = None

    def start(self) -> None:
        """Listen at once; learn and serve once the kernels are compiled, which takes long the first time."""
        node, state = self._node, self._state
        quick, frames, changing, slow, urgent = (CallbackThread(node) for _ in range(5))
        saving = self._saving = Saving(node, state)
        learning = Learning(node, state, quick)
        Tf(node, state, learning, frames)
        self._spawn(quick.run)
        self._spawn(frames.run)
        arm.compile_kernels()
        motion.compile_kernels()
        if state.known.lacks:  # a fit is sure to come, so the worker loads its kernels while the samples gather
            self._worker.submit(arm.compile_kernels)
        gc.freeze()  # a full collection would otherwise walk through all of numba, while IK waits
        sys.setswitchinterval(SWITCH_INTERVAL)

        commands, markers = Commands(node, state, quick, urgent), Markers(node, state, LATCHED_QOS)
        self._commands = commands
        Moving(node, state, commands, urgent)
        tracker = MotionTracker(state)
        motions = Motions(node, state, tracker, commands, slow)
        changes = Changes(node, state, learning, tracker, saving, commands.commander, changing)
        saving.serve(slow)
        Frames(state, saving, changing)
        Urdf(state, saving, slow)
        self._reporting = Reporting(node, state, saving, tracker, markers)
        Queries(node, state, commands, markers, quick, slow)
        for part in (urgent, commands, changing, slow, learning, changes, motions, saving, self._reporting):
            self._spawn(part.run)
        node.get_logger().info("Serving.")
        importlib.import_module("toppra")  # it takes a second, which the first move need not wait for

    def _spawn(self, run: Callable[[threading.Event], None]) -> None:
        thread = threading.Thread(target=run, args=(self._stop,), name=run.__qualname__, daemon=True)
        thread.start()
        self._threads.append(thread)

    def finish(self) -> None:
        """Brake, stop serving, and save. A fit that outlasts `JOIN_TIMEOUT` is given up."""
        if self._commands and self._commands.commander.is_busy.is_set():  # nobody would watch the rest of the move
            call_logging_errors(self._node, self._commands.commander.stop)
        self._stop.set()
        if self._saving:
            self._saving.soon()  # wakes its thread
        deadline = time.monotonic() + JOIN_TIMEOUT
        for thread in tuple(self._threads):
            thread.join(max(0.0, deadline - time.monotonic()))
        if self._saving:
            self._saving.save_changes()
        if self._reporting:
            self._reporting.report()
