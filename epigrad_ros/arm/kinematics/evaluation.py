"""The kernels that evaluate the forward model at many configurations."""

from epigrad_ros.arm.kinematics.chain import measured_pose, pose_error
from epigrad_ros.arm.kinematics.forward import differentiate, locate, locate_tip
from epigrad_ros.arm.kinematics.joint_errors import spline_at
from epigrad_ros.arm.kinematics.record import workspace
from epigrad_ros.arm.kinematics.transforms import ORIGIN, Vector, pose_at, put_pose, put_vector, vector_at
from epigrad_ros.arm.kinematics.uncertainty import epistemic, familiarity, sensitivity
from epigrad_ros.checks import Array
from epigrad_ros.compiled import lean_kernel


@lean_kernel
def evaluate(models: Array, joints: Array, tip: Vector, poses: Array, covariances: Array, familiarities: Array) -> None:
    """For each row of `joints` write the pose (12) of the point that lies at `tip` in the measured one, and as many
    epistemic `covariances` (0 to 2, 3, 3) as asked."""
    model, work = models[0], workspace()
    for row in range(len(joints)):
        locate(model, work, joints[row])
        put_pose(poses, row, pose_at(work.tool, 0))
        put_vector(poses, row, ORIGIN, locate_tip(work, tip))
        for part in range(covariances.shape[1]):
            epistemic(model, work, 3 * part)
            for i in range(3):
                put_vector(covariances[row, part], i, 0, vector_at(work.covariance, i, 0))
        if len(familiarities):
            familiarities[row] = familiarity(model, work)


@lean_kernel
def differentiate_rows(models: Array, joints: Array, poses: Array, jacobians: Array) -> None:
    """For each row of `joints` write its pose (12) and its Jacobian (6, a) in the active joints."""
    model, work = models[0], workspace()
    for row in range(len(joints)):
        locate(model, work, joints[row])
        differentiate(model, work)
        put_pose(poses, row, pose_at(work.tool, 0))
        for i in range(model.active_count):
            for output in range(6):
                jacobians[row, output, i] = work.jacobian[model.active[i], output]


@lean_kernel
def compare(models: Array, joints: Array, measured: Array, errors: Array, sensitivities: Array, splines: Array) -> None:
    """Write each sample's error (N, outputs). Where they have rows, write also the `sensitivities` (N, outputs, P)
    and, for each axis, `splines` (N, m, 11): the motion, the first knot and the four weights."""
    model, work = models[0], workspace()
    for row in range(len(joints)):
        locate(model, work, joints[row])
        error = pose_error(pose_at(work.tool, 0), measured_pose(measured, row), errors.shape[1] > 3)
        count = sensitivity(model, work) if len(sensitivities) else 0
        for output in range(errors.shape[1]):
            errors[row, output] = error[output]
            for parameter in range(count):
                sensitivities[row, output, parameter] = work.sensitivity[output, parameter]
        for axis in range(model.axes if len(splines) else 0):
            first, values, _ = spline_at(model, axis, work.values[axis])
            motion = vector_at(work.motions, axis, 0) + vector_at(work.motions, axis, 3)
            for i, value in enumerate((*motion, float(first), *values)):
                splines[row, axis, i] = value
