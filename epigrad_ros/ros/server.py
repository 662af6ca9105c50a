"""The parts of the `epigrad` node, and the threads that they run on."""

import gc
import sys
import threading
import time
from collections.abc import Callable

from rclpy.node import Node

from epigrad_ros import arm, motion
from epigrad_ros.ros.changes import Changes
from epigrad_ros.ros.commands import Commands
from epigrad_ros.ros.fitter import Fitter
from epigrad_ros.ros.keeper import Keeper
from epigrad_ros.ros.lane import Lane
from epigrad_ros.ros.learning import Learning
from epigrad_ros.ros.markers import Markers
from epigrad_ros.ros.motions import Motions
from epigrad_ros.ros.queries import Queries
from epigrad_ros.ros.reporting import LATCHED, Reporting
from epigrad_ros.ros.saving import Saving
from epigrad_ros.ros.settings import Settings

SWITCH_INTERVAL = 1e-4  # seconds that another thread may keep IK waiting for the interpreter; Python's default is 5 ms
GRACE = 2.0  # seconds for the threads to finish what they are doing


class Server:
    """Three lanes serve the messages: one for streams and IK, one for changes, and one for slow requests."""

    def __init__(self, node: Node, settings: Settings, fitter: Fitter) -> None:
        self._node, self._stop = node, threading.Event()
        self._keeper = Keeper(settings, fitter)
        self._threads: list[threading.Thread] = []
        self._saving: Saving | None = None
        self._reporting: Reporting | None = None

    def start(self) -> None:
        """Listen at once; learn and serve once the kernels are compiled, which takes long the first time."""
        node, keeper = self._node, self._keeper
        quick, changing, slow = Lane(node), Lane(node, warns=True), Lane(node)
        saving = self._saving = Saving(node, keeper)
        learning = Learning(node, keeper, quick)
        self._spawn(quick.run)
        arm.compile_kernels()
        motion.compile_kernels()
        if keeper.known.lacks:  # a fit is sure to come, so the worker loads its kernels while the samples gather
            keeper.executor.submit(arm.compile_kernels)
        gc.freeze()  # a full collection would otherwise walk through all of numba, while IK waits
        sys.setswitchinterval(SWITCH_INTERVAL)

        commands, markers = Commands(node, keeper, quick), Markers(node, keeper, LATCHED)
        motions = Motions(node, keeper, commands, slow)
        changes = Changes(node, keeper, learning, motions, saving, changing)
        saving.serve(slow)
        self._reporting = Reporting(node, keeper, saving, motions, markers)
        Queries(node, keeper, commands, markers, quick, slow)
        for part in (changing, slow, learning, changes, motions, saving, self._reporting):
            self._spawn(part.run)
        node.get_logger().info("Serving.")

    def _spawn(self, run: Callable[[threading.Event], None]) -> None:
        thread = threading.Thread(target=run, args=(self._stop,), name=run.__qualname__, daemon=True)
        thread.start()
        self._threads.append(thread)

    def finish(self) -> None:
        """Stop serving, and save. A fit that outlasts the grace is given up."""
        self._stop.set()
        if self._saving:
            self._saving.soon()  # wakes its thread
        deadline = time.monotonic() + GRACE
        for thread in tuple(self._threads):
            thread.join(max(0.0, deadline - time.monotonic()))
        if self._saving:
            self._saving.save_changes()
        if self._reporting:
            self._reporting.report()
