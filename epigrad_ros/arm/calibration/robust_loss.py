"""The Cauchy loss of the search for a chain, whose scale comes from the errors themselves."""

import numpy as np

from epigrad_ros.arm.kinematics.chain import parameter_jacobian
from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel, lean_kernel

OUTLIER_SCALE = 3.0  # a squared error of this many medians has half the weight


@inlined
def _ranked(values: Array, rank: int) -> float:
    """The `rank`th smallest. By counting, which vectorises: for a hundred values it beats sorting."""
    found = np.inf
    for value in values:
        below = 0
        for i in range(len(values)):
            below += values[i] <= value
        if below >= rank:
            found = min(found, value)
    return found


@inlined
def _mean_loss(squares: Array, scale: float) -> float:
    """The logarithm is slow, so it is taken of products."""
    total, product = 0.0, 1.0
    for square in squares:
        product *= square + OUTLIER_SCALE * scale
        if not 1e-100 < product < 1e100:
            total, product = total + np.log(product), 1.0
    return 1.5 * (total + np.log(product)) / len(squares)


@kernel
def weigh(
    errors: Array, parameters: int, neighbours: Array, floors: Array, local: bool, figures: Array
) -> tuple[float, Array]:
    """The mean loss of `errors` (N, outputs) under a model of so many `parameters`, and their weights (N, parts).

    Its scale is the median error or, if `local`, the root mean square of the medians among each row's `neighbours`
    (N, k). `figures` (3, 2) gets both scales and the loss at the first, for the positions and the orientations.
    """
    count, loss = len(errors), 0.0
    squares, nearby, weights = np.empty(count), np.empty(neighbours.shape[1]), np.empty((count, errors.shape[1] // 3))
    # The parameters can meet some rows exactly, so the median is taken of the others.
    rank = min((count + parameters // 3) // 2 + 1, count - count // 8)
    for part in range(errors.shape[1] // 3):
        first, around = 3 * part, 0.0
        for row in range(count):
            squares[row] = errors[row, first] ** 2 + errors[row, first + 1] ** 2 + errors[row, first + 2] ** 2
        for row in range(count):
            for i in range(len(nearby)):
                nearby[i] = squares[neighbours[row, i]]
            around += _ranked(nearby, len(nearby) // 2 + 1) / count
        median = _ranked(squares, rank) + floors[part] ** 2
        scale = max(around, median) if local else median
        for row in range(count):
            weights[row, part] = 1 / np.sqrt(squares[row] + OUTLIER_SCALE * scale)
        loss += _mean_loss(squares, scale)
        figures[0, part], figures[1, part] = np.sqrt(median), np.sqrt(around)
        figures[2, part] = _mean_loss(squares, median)
    return loss, weights


@lean_kernel
def weighted_rows(table: Array, joints: Array, frames: Array, errors: Array, weights: Array, rows: Array) -> None:
    """Write `rows` (N, outputs, P + 1): each sample's Jacobian and then its error, times its `weights` (N, parts).

    The chain's `frames` (N, m + 1, 12) and `errors` (N, outputs) are those at `joints` (N, n).
    """
    for row in range(len(joints)):
        last = parameter_jacobian(table, len(table) - 1, joints[row], joints.shape[1], frames[row], rows[row])
        for output in range(errors.shape[1]):
            rows[row, output, last] = errors[row, output]
    parts = rows.reshape(weights.size, -1)
    for part, weight in enumerate(weights.reshape(-1)):
        for i in range(parts.shape[1]):
            parts[part, i] *= rows.dtype.type(weight)
