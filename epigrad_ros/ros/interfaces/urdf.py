"""`~/learn_sockets` and `~/export_urdf`."""

from typing import Any

import numpy as np
from std_srvs.srv import Trigger

from epigrad_ros.errors import EpigradError
from epigrad_ros.live.state import NodeState
from epigrad_ros.ros import convert
from epigrad_ros.ros.interfaces.saving import Saving
from epigrad_ros.ros.runtime.threads import CallbackThread
from epigrad_ros.srv import LearnSockets


class Urdf:
    def __init__(self, state: NodeState, saving: Saving, thread: CallbackThread) -> None:
        self._state, self._saving = state, saving
        thread.serve(LearnSockets, "~/learn_sockets", self._learn_sockets)
        thread.serve(Trigger, "~/export_urdf", self._export)

    def _learn_sockets(self, request: Any, response: Any) -> None:
        self._state.check_unblocked()
        arm = self._state.known.require_arm()
        touches = convert.joint_rows_of("touches", request, arm.joint_names)
        if sum(request.counts) != len(touches):
            raise EpigradError(f"counts add up to {sum(request.counts)}, but there are {len(touches)} touches")
        found = arm.learn_sockets(
            np.split(touches, np.cumsum(request.counts, dtype=int)[:-1]), request.spacing or None
        ).corrections
        response.success, response.error_before, response.error_after = True, found.error_before, found.error_after
        self._state.acknowledge("sockets", "", True, f"learned {len(touches):,} poses")
        self._saving.soon()

    def _export(self, _: Any, response: Any) -> None:
        self._state.check_unblocked()
        response.message = self._state.known.require_arm().urdf()
        response.success = True
