"""Keep rollouts as close, as slow and as smooth as the demonstrations were. A Gaussian's tails know no such bound."""

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import inlined, kernel

DEVIATION, SPEED, ACCELERATION = range(3)
ALLOWED = np.array([[1.2], [1.3], [1.3]])  # times the demonstrations' peak of each


def limits_of(runs: Array, deviations: Array, quantile: float) -> Array:
    """The greatest deviation, step and change of step that a rollout may have: in each column, and in length.

    The last two go by this `quantile` of the runs' peaks.
    """
    peaks = np.zeros((3, runs.shape[2] + 1))
    for order, values in enumerate((deviations, np.diff(runs, axis=1), np.diff(runs, 2, axis=1))):
        lengths = np.sqrt(np.einsum("nti,nti->nt", values, values).max(axis=1, initial=0))
        own = np.column_stack([np.abs(values).max(axis=1, initial=0), lengths])
        peaks[order] = np.quantile(own, 1 if order == DEVIATION else quantile, axis=0)
    return ALLOWED * peaks


@inlined
def _difference(rows: Array, step: int, column: int, order: int) -> float:
    if order == DEVIATION:
        return rows[step, column]
    if order == SPEED:
        return rows[step, column] - rows[step - 1, column]
    return rows[step, column] - 2 * rows[step - 1, column] + rows[step - 2, column]


@inlined
def _share(base: float, product: float, added: float, limit: float, share: float) -> float:
    """The largest `s` up to `share` with `|b + s·a| ≤ limit`, given `b·b`, `b·a` and `a·a`.

    Where `b` is itself near or past the limit, as after an unusual beginning, there is room for a tenth more.
    """
    bound = max(limit * limit, 1.21 * base)
    if base + share * (2 * product + share * added) <= bound:
        return share
    return (np.sqrt(product * product + added * (bound - base)) - product) / added


@kernel
def confine(expected: Array, deviation: Array, variations: Array, limits: Array) -> None:
    """Turn each of `variations` (count, steps, d) into `expected` plus as much of it as stays within `limits`.

    `deviation` is that of `expected` from the branch's path.
    """
    steps, columns = expected.shape
    for variation in variations:
        share = 1.0
        for order in range(3):
            rows = deviation if order == DEVIATION else expected
            for step in range(order, steps):
                bases = products = addeds = 0.0
                for column in range(columns):
                    base, added = _difference(rows, step, column, order), _difference(variation, step, column, order)
                    if order != DEVIATION and limits[order, column] > 1e-9 * limits[order, columns]:
                        share = _share(base * base, base * added, added * added, limits[order, column], share)
                    bases, products, addeds = bases + base * base, products + base * added, addeds + added * added
                share = _share(bases, products, addeds, limits[order, columns], share)
        for step in range(steps):
            for column in range(columns):
                variation[step, column] = expected[step, column] + share * variation[step, column]
