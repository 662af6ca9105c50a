"""What was unlearned, in the form in which the kernels check it against one model of the arm."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.kinematics.transforms import ORIGIN
from epigrad_ros.arm.scene.checks import inspect
from epigrad_ros.arm.scene.examples import FEWEST_EXAMPLES, MOST_EXAMPLES, write_balls, write_classifier
from epigrad_ros.arm.scene.record import SCENE
from epigrad_ros.arm.scene.regions import Examples, JointBox, ToolBox, ToolSphere, Unlearned
from epigrad_ros.checks import Array, writable
from epigrad_ros.compiled import blank_record, one_thread, put

REACH_SAFETY = 2.0  # on the fastest tool motion found in the usual poses


@dataclass(frozen=True)
class Inspection:
    """For each configuration: whether it is `within_limits` and `outside` what was unlearned, and, on request, the
    `inputs` of the classifier."""

    within_limits: Array
    outside: Array
    inputs: Array


@dataclass(frozen=True)
class Scene:
    """What is `unlearned`, and its `record` for the arm whose record is `model_record`."""

    unlearned: tuple[Unlearned, ...]
    model_record: Array
    record: Array

    @classmethod
    def of(
        cls, unlearned: tuple[Unlearned, ...], model_record: Array, usual: Array | None, margin: float, seed: int
    ) -> "Scene":
        """`usual` (N, n) are configurations that the arm takes, or `None` with no model. The tool keeps `margin`
        metres from its regions."""
        scene = cls(unlearned, model_record, blank_record(SCENE))
        if unlearned:
            scene._write(usual, margin, seed)
        return scene

    def inspect(self, joints: Array, as_path: bool = False, with_inputs: bool = False) -> Inspection:
        """Check each row of `joints` (N, n) or, `as_path`, the straight move that leads to it."""
        model, count = self.model_record[0], len(joints)
        inputs = np.empty((count if with_inputs else 0, model.active_count + 3 * max(model.axes, 1)))
        found = Inspection(np.ones(count, bool), np.ones(count, bool), inputs)
        inspect(self.model_record, self.record, writable(joints), found.within_limits, found.outside, inputs, as_path)
        return found

    def allows(self, joints: Array) -> Array:
        """Which rows of `joints` (N, n) are within the limits and outside what was unlearned."""
        inspection = self.inspect(joints)
        return inspection.within_limits & inspection.outside

    def allows_path(self, waypoints: Array) -> bool:
        """The same for the straight moves through `waypoints` (N, n). They may begin in a place that they leave."""
        inspection = self.inspect(waypoints, as_path=True)
        return bool(inspection.within_limits[1:].all() and inspection.outside.all() and self.allows(waypoints[-1:])[0])

    def _write(self, usual: Array | None, margin: float, seed: int) -> None:
        model, record, regions = self.model_record[0], self.record[0], [entry.region for entry in self.unlearned]
        put(record, reach=np.ones(model.width), margin=margin)
        if usual is not None:
            put(record, reach=REACH_SAFETY * self._tool_speeds(usual[:: 1 + len(usual) // 500]))
        if examples := [region.joints for region in regions if isinstance(region, Examples)]:
            rows = np.vstack(examples)
            if usual is not None and len(rows) >= FEWEST_EXAMPLES:
                classes = usual, rows[:: 1 + len(rows) // (MOST_EXAMPLES + 1)]
                usual_inputs, example_inputs = (self.inspect(each, with_inputs=True).inputs for each in classes)
                with one_thread():
                    write_classifier(record, usual_inputs, example_inputs, model.active_count, seed)
            write_balls(record, model, rows)
        if boxes := [(box.lower, box.upper) for box in regions if isinstance(box, JointBox)]:
            put(record, joint_box_count=len(boxes), joint_boxes=np.array(boxes))
        shapes = [(*box.lower, *box.upper, 0.0) for box in regions if isinstance(box, ToolBox)]
        shapes += [(*ball.centre, *ball.centre, ball.radius) for ball in regions if isinstance(ball, ToolSphere)]
        if shapes:
            put(record, tool_region_count=len(shapes), tool_regions=np.array(shapes))
        put(record, has_regions=1)

    def _tool_speeds(self, joints: Array) -> Array:
        """The most (n,) that a unit of each joint moves the tool (m), over the configurations `joints`."""
        step, width = 1e-6, joints.shape[1]
        nudged = (joints + step * np.eye(width + 1, width)[:, None]).reshape(-1, width)
        positions = evaluated(self.model_record, nudged).poses[:, ORIGIN:].reshape(width + 1, -1, 3)
        return np.linalg.norm(positions[:-1] - positions[-1], axis=2).max(axis=1) / step
