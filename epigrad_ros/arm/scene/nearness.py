"""`U` over how near the arm's parts are to each other and to the floor, and its gradient in the joints.

A gap `d` between two landmarks enters the memory as about `exp(−(d − least d seen) / scale)`, so that only narrow gaps
count. A floor is a landmark so far away that the distance from it is a height.
"""

import math

import numpy as np

from epigrad_ros.arm.kinematics.chain import DRIVE, SLIDES, axis_motion
from epigrad_ros.arm.kinematics.forward import locate
from epigrad_ros.arm.kinematics.record import GAPS, MAX_AXES, MAX_LANDMARKS, NEARNESS_FEATURES, REAL, SINGLE, workspace
from epigrad_ros.arm.kinematics.transforms import ZERO, dot, plus, put_vector, vector_at
from epigrad_ros.arm.scene.body import LINK, SHARE, landmark_at
from epigrad_ros.checks import Array
from epigrad_ros.compiled import Record, inlined, lean_kernel, on_stack, record_type, routine
from epigrad_ros.memory.projection import project, sigmoid, uncertainty_of

CEILING, KNEE = 8.0, 2.0  # an input levels off at the first, and is half-way there so many scales within the least gap

_new_view = on_stack(
    record_type(
        ("features", SINGLE, (NEARNESS_FEATURES,)),
        ("inputs", SINGLE, (GAPS,)),
        ("gaps", REAL, (GAPS,)),
        ("points", REAL, (MAX_LANDMARKS, 3)),
    )
)
_new_slopes = on_stack(
    record_type(
        ("features", SINGLE, (NEARNESS_FEATURES,)), ("points", REAL, (MAX_LANDMARKS, 3)), ("axes", REAL, (MAX_AXES,))
    )
)


@inlined
def _look(model: Record, work: Record, view: Record) -> None:
    """Write the landmarks, their gaps and the memory's inputs."""
    for landmark in range(model.landmark_count):
        put_vector(view.points, landmark, 0, landmark_at(model, work, landmark))
    for gap in range(model.gap_count):
        between = plus(
            vector_at(view.points, model.gap_ends[0, gap], 0), -1.0, vector_at(view.points, model.gap_ends[1, gap], 0)
        )
        view.gaps[gap] = dot(between, between)
    for gap in range(model.gap_count):
        view.gaps[gap] = math.sqrt(view.gaps[gap])
        view.inputs[gap] = CEILING * sigmoid(SINGLE((model.least_gaps[gap] - view.gaps[gap]) / model.gap_scale - KNEE))


@inlined
def _uncertainty(model: Record, work: Record, view: Record) -> float:
    _look(model, work, view)
    project(model.nearness_weights[: model.gap_count + 1], view.inputs, view.features)
    return uncertainty_of(model.nearness_root[: model.nearness_features], view.features) + 1e-30


@routine
def unfamiliarity(model: Record, work: Record) -> float:
    """`log U` (equation 6), after `locate`; minus infinity for an arm that has no landmarks."""
    return math.log(_uncertainty(model, work, _new_view())) if model.landmark_count else -np.inf


@routine
def unfamiliarity_gradient(model: Record, work: Record, gradient: Array) -> float:
    """The same, with its `gradient` (a,) in the active joints (equation 12). Joint errors count as none."""
    view, slopes = _new_view(), _new_slopes()
    value, root, features = _uncertainty(model, work, view), model.nearness_root, view.features
    for k in range(NEARNESS_FEATURES):
        slopes.features[k] = 0
    for row in range(model.nearness_features):
        whitened = SINGLE(0)
        for k in range(NEARNESS_FEATURES):
            whitened += root[row, k] * features[k]
        for k in range(NEARNESS_FEATURES):
            slopes.features[k] += whitened * root[row, k]
    for k in range(NEARNESS_FEATURES):
        slopes.features[k] *= SINGLE(2 / value) * features[k] * (SINGLE(1) - features[k])
    _pass_to_landmarks(model, view, slopes)
    _pass_to_joints(model, work, view, slopes, gradient)
    return math.log(value)


@inlined
def _pass_to_landmarks(model: Record, view: Record, slopes: Record) -> None:
    for landmark in range(model.landmark_count):
        put_vector(slopes.points, landmark, 0, ZERO)
    for gap in range(model.gap_count):
        by_input, first, second = SINGLE(0), model.gap_ends[0, gap], model.gap_ends[1, gap]
        for k in range(NEARNESS_FEATURES):
            by_input += model.nearness_weights[gap, k] * slopes.features[k]
        by_gap = -by_input * view.inputs[gap] * (1 - view.inputs[gap] / CEILING) / model.gap_scale
        between = plus(vector_at(view.points, first, 0), -1.0, vector_at(view.points, second, 0))
        scale = by_gap / (view.gaps[gap] + 1e-12)
        put_vector(slopes.points, first, 0, plus(vector_at(slopes.points, first, 0), scale, between))
        put_vector(slopes.points, second, 0, plus(vector_at(slopes.points, second, 0), -scale, between))


@inlined
def _pass_to_joints(model: Record, work: Record, view: Record, slopes: Record, gradient: Array) -> None:
    for axis in range(model.axes):
        slopes.axes[axis] = 0.0
    for landmark in range(model.landmark_count):
        link, point = int(model.landmarks[landmark, LINK]), vector_at(view.points, landmark, 0)
        for axis in range(link):
            # A slide stretches its own link, and so carries a point on it only part of the way.
            carried = 1 - model.landmarks[landmark, SHARE] * model.table[axis, SLIDES] * (axis == link - 1)
            velocity = axis_motion(model.table, work.frames, axis, point)[0:3]
            slopes.axes[axis] += carried * dot(velocity, vector_at(slopes.points, landmark, 0))
    for i, joint in enumerate(model.active[: model.active_count]):
        gradient[i] = 0.0
        for axis in range(model.axes):
            ratio = model.table[axis, DRIVE + joint]
            for mimic in model.mimics[: model.mimic_count]:
                ratio += model.table[axis, DRIVE + mimic] * model.coupling[mimic, joint]
            gradient[i] += ratio * slopes.axes[axis]


@lean_kernel
def survey(models: Array, joints: Array, points: Array, inputs: Array, values: Array, gradients: Array) -> None:
    """For `joints` (N, n) write those of these that have rows: the landmarks' `points` (N, L, 3), the memory's `inputs`
    (N, G), the `values` (N,) of `log U`, and their `gradients` (N, a)."""
    model, work, view = models[0], workspace(), _new_view()
    for row in range(len(joints)):
        locate(model, work, joints[row])
        for landmark in range(model.landmark_count if len(points) else 0):
            put_vector(points[row], landmark, 0, landmark_at(model, work, landmark))
        if len(inputs):
            _look(model, work, view)
            for gap in range(model.gap_count):
                inputs[row, gap] = view.inputs[gap]
        if len(values):
            values[row] = unfamiliarity(model, work)
        if len(gradients):
            unfamiliarity_gradient(model, work, gradients[row])
