"""The Cauchy loss of the search for a chain, whose scale comes from the errors themselves."""

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel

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


@kernel
def weigh(errors: Array, jacobians: Array, neighbours: Array, floors: Array, local: bool, figures: Array) -> float:
    """Scale `errors` (N, outputs) and `jacobians` (N, outputs, P) by their robust weights, and return the mean loss.

    Its scale is the median error or, if `local`, the root mean square of the medians among each row's `neighbours`
    (N, k). `figures` (3, 2) gets both scales and the loss at the first, for the positions and the orientations.
    """
    count, loss = len(errors), 0.0
    squares, nearby = np.empty(count), np.empty(neighbours.shape[1])
    # The parameters can meet some rows exactly, so the median is taken of the others.
    rank = min((count + jacobians.shape[2] // 3) // 2 + 1, count - count // 8)
    for part in range(errors.shape[1] // 3):
        first, around, score = 3 * part, 0.0, 0.0
        for row in range(count):
            squares[row] = errors[row, first] ** 2 + errors[row, first + 1] ** 2 + errors[row, first + 2] ** 2
        for row in range(count):
            for i in range(len(nearby)):
                nearby[i] = squares[neighbours[row, i]]
            around += _ranked(nearby, len(nearby) // 2 + 1) / count
        median = _ranked(squares, rank) + floors[part] ** 2
        scale = max(around, median) if local else median
        for row in range(count):
            softened = squares[row] + OUTLIER_SCALE * scale
            loss += 1.5 * np.log(softened) / count
            score += 1.5 * np.log(squares[row] + OUTLIER_SCALE * median) / count
            weight = 1 / np.sqrt(softened)
            for output in range(first, first + 3):
                errors[row, output] *= weight
                for parameter in range(jacobians.shape[2]):
                    jacobians[row, output, parameter] *= weight
        figures[0, part], figures[1, part], figures[2, part] = np.sqrt(median), np.sqrt(around), score
    return loss
