"""The derivatives of `U` (equations 12 and 21) and the descent to its minima (equation 16), in whitened units."""

import math

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel
from epigrad_ros.memory.projection import BLOCK, project

MAX_STEPS = 200  # a descent takes about six; one along a curved valley can take dozens
SETTLED = 1e-3  # of the stride; Newton's error after a step this short is about its square, and a damped step's is not
MIN_DAMPING = 1e-6  # of the curvature along the diagonal


@inlined
def _times_root(root: Array, vector: Array, product: Array) -> None:
    """`product = R · vector`."""
    count = root.shape[0]
    for row in range(0, count, BLOCK):
        a = b = c = d = 0.0
        for k in range(min((row + 16) // 16 * 16, count)):  # whole vectors; the root is zero past its diagonal
            a += root[row, k] * vector[k]
            b += root[row + 1, k] * vector[k]
            c += root[row + 2, k] * vector[k]
            d += root[row + 3, k] * vector[k]
        product[row], product[row + 1], product[row + 2], product[row + 3] = a, b, c, d


@inlined
def _times_transposed_root(root: Array, vector: Array, product: Array) -> None:
    """`product = Rᵀ · vector`."""
    count = root.shape[0]
    for k in range(count):
        product[k] = 0.0
    for row in range(0, count, BLOCK):
        a, b, c, d = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        for k in range(min((row + 16) // 16 * 16, count)):
            product[k] += a * root[row, k] + b * root[row + 1, k] + c * root[row + 2, k] + d * root[row + 3, k]


@inlined
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@inlined
def _value(weights: Array, root: Array, point: Array, work: Array) -> float:
    """`U`. It leaves `φ` and `Rφ` in the first two rows of `work`."""
    project(weights, point, work[0])
    _times_root(root, work[0], work[1])
    return _dot(work[1], work[1])


@inlined
def _gradient(weights: Array, root: Array, free: Array, work: Array, gradient: Array) -> None:
    """Equation 12, after `_value`. It leaves `Sφ ∘ φ'` in the third row of `work`."""
    features, pull = work[0], work[2]
    _times_transposed_root(root, work[1], pull)
    for k in range(len(pull)):
        pull[k] *= features[k] * (1 - features[k])
    for i in range(len(free)):
        gradient[i] = 2 * _dot(weights[free[i]], pull)


@inlined
def _hessian(weights: Array, root: Array, free: Array, work: Array, hessian: Array) -> None:
    """Equation 21, after `_gradient`, as `2 (RJ)ᵀ(RJ) + 2 Wᵀ diag(Sφ ∘ φ'') W` with `J` of equation 24."""
    features, pull, column = work[0], work[2], work[3]
    for i in range(len(free)):
        slopes = weights[free[i]]
        for k in range(len(column)):
            column[k] = slopes[k] * features[k] * (1 - features[k])
        _times_root(root, column, work[4 + i])
        for k in range(len(column)):
            column[k] = slopes[k] * pull[k] * (1 - 2 * features[k])
        for j in range(i + 1):
            hessian[i, j] = hessian[j, i] = 2 * (_dot(work[4 + i], work[4 + j]) + _dot(column, weights[free[j]]))


@inlined
def _newton_step(hessian: Array, gradient: Array, held: Array, damping: float, factor: Array, step: Array) -> bool:
    """Solve `(H + damping · I) step = −gradient` for the coordinates not `held`. False if that is not convex."""
    size = len(step)
    for i in range(size):
        total = 0.0 if held[i] else -gradient[i]
        for j in range(i + 1):
            entry = 0.0 if held[i] or held[j] else hessian[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry / factor[j, j]
                total -= factor[i, j] * step[j]
            elif held[i]:
                factor[i, i] = 1.0
            elif entry + damping > 0:
                factor[i, i] = math.sqrt(entry + damping)
            else:
                return False
        step[i] = total / factor[i, i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            step[i] -= factor[j, i] * step[j]
        step[i] /= factor[i, i]
    return True


@kernel
def derivatives(weights: Array, root: Array, points: Array, free: Array, order: int) -> tuple[Array, Array, Array]:
    """`U` at each of `points` and, up to `order`, its gradient and Hessian in the `free` coordinates."""
    rows, size = len(points), len(free)
    values, gradients = np.empty(rows), np.empty((rows, size))
    hessians = np.empty((rows if order > 1 else 0, size, size))
    work = np.empty((4 + size, len(root)))
    for row in range(rows):
        values[row] = _value(weights, root, points[row], work)
        if order > 0:
            _gradient(weights, root, free, work, gradients[row])
        if order > 1:
            _hessian(weights, root, free, work, hessians[row])
    return values, gradients, hessians


@kernel
def descend(weights: Array, root: Array, points: Array, free: Array, box: Array, stride: float, steps: int) -> Array:
    """Move the `free` coordinates of each of `points`, in place, down to a minimum of `U`, and return `U` there.

    Damped Newton steps, at most `steps` of them and none longer than `stride`, so that a point stays in its basin.
    The points start and stay between `box[0]` and `box[1]`.
    """
    size = len(free)
    values, work = np.empty(len(points)), np.empty((4 + size, len(root)))
    gradient, step, origin, held = np.empty(size), np.empty(size), np.empty(size), np.empty(size, np.bool_)
    hessian, factor = np.empty((size, size)), np.empty((size, size))
    for row in range(len(points)):
        point = points[row]
        value, radius, damping = _value(weights, root, point, work), stride, 0.0
        for _ in range(steps if size else 0):
            _gradient(weights, root, free, work, gradient)
            _hessian(weights, root, free, work, hessian)
            curvature = 1e-300
            for i in range(size):
                origin[i] = point[free[i]]
                held[i] = origin[i] <= box[0, free[i]] if gradient[i] > 0 else origin[i] >= box[1, free[i]]
                curvature = max(curvature, abs(hessian[i, i]), abs(gradient[i]))
            least, lower, settled = max(damping / 10, MIN_DAMPING * curvature), False, False
            damping = 0.0
            while damping < math.inf and not lower:
                solved = _newton_step(hessian, gradient, held, damping, factor, step)
                length = math.sqrt(_dot(step, step))
                if not solved or not length <= 2 * radius:
                    damping = max(3 * damping, least)
                    continue
                shrink = min(1.0, radius / max(length, 1e-300))
                for i in range(size):
                    point[free[i]] = min(max(origin[i] + shrink * step[i], box[0, free[i]]), box[1, free[i]])
                tried = _value(weights, root, point, work)
                settled = length < stride * (SETTLED**2 if damping else SETTLED)
                lower = tried < value or settled
                radius = min(stride, 2 * radius) if lower else min(radius, length) / 4
            value = tried if lower else value
            if settled or not lower:
                break
        values[row] = value
    return values
