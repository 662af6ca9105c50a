"""What was unlearned, in the form in which the kernels check it against one model of the arm."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.kinematics.chain import DRIVE, SLIDES, TURNS
from epigrad_ros.arm.kinematics.transforms import ORIGIN
from epigrad_ros.arm.scene.body import Body
from epigrad_ros.arm.scene.examples import write_balls, write_classifiers
from epigrad_ros.arm.scene.inspection import inspect, measure_gaps, place_spheres
from epigrad_ros.arm.scene.record import SCENE
from epigrad_ros.arm.scene.regions import Box, Examples, JointBox, Sphere, Unlearned
from epigrad_ros.checks import Array, writable
from epigrad_ros.compiled import blank_record, put

REACH_SAFETY = 1.5  # on the fastest motion of a sphere that is found at the probes
# An arm whose shoulder stands close to a box is that thin there, and widens by this much for each metre along it.
WIDENING = 0.25
JOINED = 0.9  # share of all poses; two hulls that touch in more are meant to
IGNORED = -1e30  # the clearance of a sphere that does not count
OVERSHOOT = 0.02  # share of a sphere's radius by which a move may graze a box between two checks


@dataclass(frozen=True)
class Inspection:
    """For each configuration: whether it is `within_limits`, and `outside` what was unlearned."""

    within_limits: Array
    outside: Array


@dataclass(frozen=True)
class Scene:
    """What is `unlearned`, and its `record` for the arm whose record is `model_record`."""

    unlearned: tuple[Unlearned, ...]
    model_record: Array
    record: Array

    @classmethod
    def of(
        cls, unlearned: tuple[Unlearned, ...], model_record: Array, body: Body, probes: Array, margin: float
    ) -> "Scene":
        """`probes` (N, n) are spread over all that the arm can do. Its `body` keeps `margin` metres from boxes."""
        scene, regions = cls(unlearned, model_record, blank_record(SCENE)), [entry.region for entry in unlearned]
        put(
            record := scene.record[0], has_regions=bool(unlearned), spheres=body.spheres, sphere_count=len(body.spheres)
        )
        if len(body.hulls):
            scene._write_hulls(body, probes)
        if examples := [region.joints for region in regions if isinstance(region, Examples)]:
            write_balls(record, model_record[0], examples)
            write_classifiers(record, [entry.classifier for entry in unlearned if entry.classifier])
        if boxes := [(box.lower, box.upper) for box in regions if isinstance(box, JointBox)]:
            put(record, joint_box_count=len(boxes), joint_boxes=np.array(boxes))
        if shapes := [region for region in regions if isinstance(region, Box | Sphere)]:
            scene._write_shapes(shapes, body, probes, margin)
        return scene

    def inspect(self, joints: Array, as_path: bool = False) -> Inspection:
        """Check each row of `joints` (N, n) or, `as_path`, the straight move that leads to it."""
        found = Inspection(np.ones(len(joints), bool), np.ones(len(joints), bool))
        inspect(self.model_record, self.record, writable(joints), found.within_limits, found.outside, as_path)
        return found

    def allows(self, joints: Array) -> Array:
        """Which rows of `joints` (N, n) are within the limits and outside what was unlearned."""
        inspection = self.inspect(joints)
        return inspection.within_limits & inspection.outside

    def allows_path(self, waypoints: Array) -> bool:
        """The same for the straight moves through `waypoints` (N, n). They may begin in a place that they leave, or
        beyond the limits."""
        if not self.allows(waypoints[-1:])[0]:
            return False
        inspection = self.inspect(waypoints, as_path=True)
        entered = int(inspection.within_limits.argmax())
        is_within = inspection.within_limits[entered:].all() and self._returns(waypoints[:entered])
        return bool(is_within and inspection.outside.all())

    def _returns(self, beyond: Array) -> bool:
        """Whether no joint in these first rows of a path is further beyond its limits than it began."""
        if len(beyond) < 2:
            return True
        lower, upper = self.model_record[0].limits[: beyond.shape[1]].T
        excess = np.maximum(np.maximum(lower - beyond, beyond - upper), 0)
        return bool((excess <= excess[0] + 1e-9).all())

    def _write_hulls(self, body: Body, probes: Array) -> None:
        """Write the hulls, and the pairs to check: all but those that one axis joins or that nearly always touch."""
        record, frames, centres = (
            self.record[0],
            body.hull_frames,
            (body.hulls.min(axis=1) + body.hulls.max(axis=1)) / 2,
        )
        corners = body.hulls - centres[:, None]
        radii, pairs = np.linalg.norm(corners, axis=2).max(axis=1), np.argwhere(frames[:, None] + 1 < frames)
        put(record, hulls=corners.transpose(0, 2, 1), hull_frames=frames, hull_balls=np.column_stack([centres, radii]))
        put(record, pairs=pairs, pair_count=len(pairs))
        measure_gaps(self.model_record, self.record, writable(probes), gaps := np.empty((len(probes), len(pairs))))
        pairs, model = pairs[(gaps < 0).mean(axis=0) < JOINED], self.model_record[0]
        table, axes = model.table[: model.axes + 1], np.arange(model.axes)
        travels = table[:-1, SLIDES] * np.abs(probes @ table[:-1, DRIVE : DRIVE + model.width].T).max(axis=0)
        ways = np.r_[0, (np.linalg.norm(table[1:, ORIGIN:TURNS], axis=1) + travels).cumsum()]  # to each frame
        outer = pairs[:, 1]
        levers = (ways[frames] + np.linalg.norm(body.hulls, axis=2).max(axis=1))[outer, None] - ways[:-1]
        between = (frames[pairs[:, :1]] <= axes) & (axes < frames[outer, None])
        reach = (between * np.where(table[:-1, SLIDES], 1.0, levers)) @ np.abs(table[:-1, DRIVE:])
        put(record, pairs=pairs, pair_count=len(pairs), pair_reach=reach, has_regions=record.has_regions or len(pairs))

    def _write_shapes(self, shapes: list[Box | Sphere], body: Body, probes: Array, margin: float) -> None:
        record, step, width = self.record[0], 1e-6, probes.shape[1]
        put(record, box_count=len(shapes), boxes=np.array([_row_of(shape) for shape in shapes]))
        widest = np.full((len(shapes), len(body.radii)), -np.inf)
        centres = self.spheres_at(probes, widest)
        nudged = (self.spheres_at(probes + step * along) for along in np.eye(width))
        speeds = np.array([np.linalg.norm(each - centres, axis=2).max(axis=0) for each in nudged]) / step

        sizes = np.array([[shape.radius if isinstance(shape, Sphere) else 0.0] for shape in shapes])
        tool_only, is_tool = np.array([[shape.tool_only] for shape in shapes]), body.along == body.along[-1]
        radii = np.minimum(body.radii, np.maximum(widest[:, :1] - sizes, 0) + WIDENING * body.along)
        radii = np.where(is_tool, body.radii, radii)
        whole = sizes + radii + margin
        whole = np.where(is_tool | (widest > whole), whole, IGNORED)  # a part that cannot leave a box may stay in it
        binding = np.where(tool_only, np.where(is_tool, sizes + margin, IGNORED), whole)
        overshoots = margin / 4 + OVERSHOOT * np.stack([radii * ~tool_only, radii])
        put(record, clearances=np.stack([binding, whole]), overshoots=overshoots, has_tool_regions=tool_only.any())
        put(record, reach=REACH_SAFETY * speeds.T)

    def spheres_at(self, joints: Array, widest: Array | None = None) -> Array:
        """The centres (N, S, 3) of the body's spheres. `widest` is that of `place_spheres`."""
        widest = np.empty((0, 0)) if widest is None else widest
        centres = np.empty((len(joints), self.record[0].sphere_count, 3))
        place_spheres(self.model_record, self.record, writable(joints), centres, widest)
        return centres


def _row_of(shape: Box | Sphere) -> Array:
    if isinstance(shape, Sphere):
        return np.r_[np.eye(3).ravel(), shape.centre, shape.centre]
    axes = Rotation.from_quat(shape.orientation).as_matrix().T
    return np.r_[axes.ravel(), shape.lower + axes @ shape.origin, shape.upper + axes @ shape.origin]
