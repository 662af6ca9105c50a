"""The kernels by which Python asks about many configurations."""

import numpy as np

from epigrad_ros.arm.kinematics.forward import locate
from epigrad_ros.arm.kinematics.record import workspace
from epigrad_ros.arm.kinematics.transforms import put_vector
from epigrad_ros.arm.scene.body import sphere_at
from epigrad_ros.arm.scene.checks import box_gap, depth_in_unlearned, within_limits
from epigrad_ros.arm.scene.contact import pair_gap
from epigrad_ros.arm.scene.moves import is_move_clear, passes_end_stop
from epigrad_ros.arm.scene.record import BINDING
from epigrad_ros.checks import Array
from epigrad_ros.compiled import lean_kernel


@lean_kernel
def inspect(models: Array, scenes: Array, joints: Array, allowed: Array, outside: Array, as_path: bool) -> None:
    """For each row of `joints` (N, n) write whether it is within the limits (`allowed`) and `outside` what was
    unlearned or, `as_path`, reached from the row before without entering it."""
    model, scene, work = models[0], scenes[0], workspace()
    for row in range(len(joints)):
        allowed[row] = within_limits(model, joints[row])
        if as_path and row:
            allowed[row] &= not passes_end_stop(model, joints[row - 1], joints[row])
            outside[row] = is_move_clear(model, scene, joints[row - 1], joints[row], np.inf, BINDING)
            if not outside[row]:
                return
        elif scene.has_regions and not as_path:
            locate(model, work, joints[row])
            outside[row] = depth_in_unlearned(model, scene, work, joints[row])[0] <= 0


@lean_kernel
def place_spheres(models: Array, scenes: Array, joints: Array, centres: Array, widest: Array) -> None:
    """Write the `centres` (N, S, 3) of the body's spheres at `joints` (N, n), and raise `widest` (B, S) to the furthest
    that each lies from each of the first B boxes."""
    model, scene, work = models[0], scenes[0], workspace()
    for row in range(len(joints)):
        locate(model, work, joints[row])
        for sphere in range(scene.sphere_count):
            centre = sphere_at(scene, work, sphere)
            put_vector(centres[row], sphere, 0, centre)
            for box in range(len(widest)):
                widest[box, sphere] = max(widest[box, sphere], box_gap(scene, box, centre))


@lean_kernel
def measure_gaps(models: Array, scenes: Array, joints: Array, gaps: Array) -> None:
    """Write the `gaps` (N, pairs) between the hulls at `joints` (N, n). They are negative where two touch."""
    model, scene, work = models[0], scenes[0], workspace()
    for row in range(len(joints)):
        locate(model, work, joints[row])
        for pair in range(scene.pair_count):
            gaps[row, pair] = pair_gap(scene, work, pair, 0.0)
