"""Find the chain that explains a few samples: its geometry, the kind of each joint, and their order.

Levenberg–Marquardt finds the nearest optimum. An iterated local search around it reverses, redraws, reorders,
retypes, drops and adds axes until no neighbour does better.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.kinematics.chain import Chain, linearised, moved
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import kernel, one_thread

SAMPLES_PER_AXIS = 12  # the search looks at no more than this; the rest only refine_links
EXACT = 1e-7  # errors below this share of the workspace, or these radians, are rounding
CLOSE = 0.03  # a chain within this share of the workspace has found the arm's shape
MAX_STEPS = 60
TRIES_IN_ORDER = 150  # descents that trust the given order of the joints
TRIES = 900  # descents in all, before an arm is taken to be no chain
SETTLING_STEPS = 4_000  # steps among the neighbours of a close chain; samples along one short move leave no end of ties
STALE = 12  # descents without gain, after which the search starts afresh
OUTLIER_SCALE = 3.0  # a squared error of this many medians has half the weight
TIE = 10.0  # log-likelihood that a reordered, retyped or extra axis must gain: chance seldom gives as much
_REVERSAL = np.diag([1.0, -1.0, -1.0, 1.0])


@dataclass(frozen=True)
class ChainFit:
    """A chain, its median errors in metres and radians, and its robust negative log-likelihood per sample."""

    chain: Chain
    position_noise: float
    orientation_noise: float
    score: float


def find_chain(samples: Samples, seed: int = 0, hint: Chain | None = None, columns: Array | None = None) -> ChainFit:
    """The best chain over the joints in `columns` (by default, all that moved). A `hint` is only refined."""
    if columns is None:
        columns = np.flatnonzero(np.ptp(samples.joints, axis=0) > 0)
    with one_thread():
        search = _Search(samples.thinned(SAMPLES_PER_AXIS * (len(columns) + 1)), columns, seed)
        fit = search.run() if hint is None else search.descend(hint.zeroed_at(search.middle))
        return replace(fit, chain=fit.chain.zeroed_at(-search.middle))


class _Search:
    """Works on joints measured from their middle, so that a chain's `frames` are those of a typical pose."""

    def __init__(self, samples: Samples, columns: Array, seed: int) -> None:
        self.middle = np.median(samples.joints, axis=0)
        self.joints = samples.joints - self.middle
        self.measured = samples.measured
        self.outputs = samples.outputs
        self.columns = columns
        self.centre = np.median(samples.positions, axis=0)
        self.spread = max(samples.spread, EXACT)
        self.rng = np.random.default_rng(seed)
        self.tries = self.steps = 0

    def run(self) -> ChainFit:
        best = current = self.descend(self.random_chain(self.columns))
        stale = 0
        while not self.close(best) and self.tries < TRIES:
            in_order = self.tries < TRIES_IN_ORDER
            if stale > (STALE if in_order else STALE * len(self.columns)):
                current, stale = self.descend(self.random_chain(self.columns)) if in_order else self.grown(), 0
            else:
                fit = self.descend(self.mutated(current.chain, in_order))
                stale = 0 if fit.score < current.score - 0.03 else stale + 1
                current = min(current, fit, key=self.cost)
            best = min(best, current, key=self.cost)
        return self.settled(best)

    def close(self, fit: ChainFit) -> bool:
        return fit.position_noise < CLOSE * self.spread and fit.orientation_noise < CLOSE

    def cost(self, fit: ChainFit) -> float:
        """Negative log-likelihood, plus a price on all that departs from turning joints in the given order."""
        chain = fit.chain
        departures = 2 * len(chain) + np.count_nonzero(np.diff(chain.columns) < 0) + np.count_nonzero(chain.slides) / 2
        return float(fit.score * len(self.joints) + TIE * departures)

    def settled(self, best: ChainFit) -> ChainFit:
        """Go on to better neighbours until there is none."""
        last = self.steps + SETTLING_STEPS
        while self.steps < last:
            for chain in self.neighbours(best):
                fit = self.descend(chain)
                if self.cost(fit) < self.cost(best) - 1:
                    best = fit
                    break
            else:
                break
        return best

    def neighbours(self, fit: ChainFit) -> Iterator[Chain]:
        chain = fit.chain
        for axis in reversed(range(len(chain))):
            if len(chain) > 1:
                yield self.rearranged(chain, np.delete(np.arange(len(chain)), axis))
        if (np.diff(chain.columns) < 0).any():
            yield self.rearranged(chain, np.argsort(chain.columns))
        if max(fit.position_noise / self.spread, fit.orientation_noise) < 100 * EXACT:
            return
        for axis in reversed(range(len(chain))):
            yield self.reversed_axis(chain, axis)
            yield self.redrawn(chain, axis)
            yield self.retyped(chain, axis)
            for place in range(len(chain)):
                if place not in (axis, axis + 1):
                    yield self.relocated(chain, axis, place)
        for column in np.setdiff1d(self.columns, chain.columns):
            for place in range(len(chain) + 1):
                yield self.extended(chain, column, place)

    def mutated(self, chain: Chain, in_order: bool) -> Chain:
        axis, place = (int(i) for i in self.rng.integers(len(chain), size=2))
        missing = np.setdiff1d(self.columns, chain.columns)
        draw = self.rng.random()
        if not in_order and self.rng.random() < 0.7:
            if draw < 0.15 and len(missing):
                return self.extended(chain, self.rng.choice(missing), place)
            if draw > 0.92 and len(chain) > 1:
                return self.rearranged(chain, np.delete(np.arange(len(chain)), axis))
            return self.relocated(chain, axis, place)
        if draw < 0.15:
            return self.retyped(chain, axis)
        return self.reversed_axis(chain, axis) if draw < 0.6 else self.redrawn(self.redrawn(chain, axis), place)

    def grown(self) -> ChainFit:
        """A chain built up an axis at a time, each put where it explains most."""
        first, *others = self.rng.permutation(self.columns)
        fit = self.descend(self.random_chain(np.array([first])))
        for column in others:
            places = range(len(fit.chain) + 1)
            fit = min((self.descend(self.extended(fit.chain, column, place)) for place in places), key=self.cost)
        return fit

    def random_frames(self, count: int) -> Array:
        frames = np.tile(np.eye(4), (count, 1, 1))
        frames[:, :3, :3] = Rotation.from_quat(self.rng.standard_normal((count, 4))).as_matrix()
        frames[:, :3, 3] = self.centre + 0.3 * self.spread * self.rng.standard_normal((count, 3))
        return frames

    def random_chain(self, columns: Array) -> Chain:
        count = len(columns)
        return Chain.from_frames(self.random_frames(count + 1), columns, np.ones(count), np.zeros(count))

    def reversed_axis(self, chain: Chain, axis: int) -> Chain:
        frames = chain.frames
        frames[axis] = frames[axis] @ _REVERSAL
        if self.outputs == 3:  # through the tool's other side, so that the tool still moves the same way
            frames[axis, :3, 3] = 2 * frames[-1, :3, 3] - frames[axis, :3, 3]
        return Chain.from_frames(frames, chain.columns, chain.turns, chain.slides)

    def redrawn(self, chain: Chain, axis: int) -> Chain:
        frames = chain.frames
        frames[axis] = self.random_frames(1)[0]
        return Chain.from_frames(frames, chain.columns, chain.turns, chain.slides)

    def retyped(self, chain: Chain, axis: int) -> Chain:
        turns = chain.turns.copy()
        turns[axis] = 1 - turns[axis]
        return replace(self.redrawn(chain, axis), turns=turns, slides=1 - turns)

    @staticmethod
    def rearranged(chain: Chain, order: Array) -> Chain:
        return Chain.from_frames(
            chain.frames[[*order, -1]], chain.columns[order], chain.turns[order], chain.slides[order]
        )

    def relocated(self, chain: Chain, axis: int, place: int) -> Chain:
        return self.rearranged(chain, np.insert(np.delete(np.arange(len(chain)), axis), place, axis))

    def extended(self, chain: Chain, column: int, place: int) -> Chain:
        frames = np.insert(chain.frames, place, self.random_frames(1), axis=0)
        turns = np.insert(chain.turns, place, 1)
        return Chain.from_frames(frames, np.insert(chain.columns, place, column), turns, 1 - turns)

    def descend(self, chain: Chain) -> ChainFit:
        """Levenberg–Marquardt on a Cauchy loss, whose scales follow the errors down."""
        self.tries += 1
        table, damping = chain.table, 1e-2
        errors = np.empty((len(self.joints), self.outputs))
        jacobians = np.empty((*errors.shape, chain.parameters))
        floors, noise = EXACT * np.array([self.spread, 1.0]), np.zeros(2)
        units = np.array([*[self.spread**-2] * 2, 1.0, 1.0] * len(chain) + [*[self.spread**-2] * 3, 1.0, 1.0, 1.0])
        best, best_noise, score, slow = table, noise, np.inf, 0
        for _ in range(MAX_STEPS):
            self.steps += 1
            linearised(table, self.joints, self.measured, errors, jacobians)
            new_score = _weigh(errors, jacobians, floors, noise)
            slow = 0 if new_score < score - 0.01 else slow + 1
            if new_score < score:
                best, best_noise, score, damping = table, noise.copy(), new_score, damping / 5
                flat = jacobians.reshape(errors.size, -1)
                curvature, slope = flat.T @ flat, errors.ravel() @ flat
                stiffness = units * (np.diagonal(curvature) / units).mean()
            else:
                damping *= 8
            if slow > 3 or not np.isfinite(score):
                break
            table = moved(best, dposv(curvature + np.diag(max(damping, 1e-12) * stiffness), slope)[1])
        return ChainFit(chain.with_table(best), best_noise[0], best_noise[1], score)


@kernel
def _weigh(errors: Array, jacobians: Array, floors: Array, noise: Array) -> float:
    """Scale errors and Jacobians by their robust weights. Writes the median errors to `noise`; returns the score."""
    count, score = len(errors), 0.0
    squares = np.empty(count)
    for part in range(errors.shape[1] // 3):
        first = 3 * part
        for row in range(count):
            squares[row] = errors[row, first] ** 2 + errors[row, first + 1] ** 2 + errors[row, first + 2] ** 2
        median = _median(squares) + floors[part] ** 2
        noise[part] = np.sqrt(median)
        for row in range(count):
            softened = squares[row] + OUTLIER_SCALE * median
            score += 1.5 * np.log(softened) / count
            weight = 1 / np.sqrt(softened)
            for output in range(first, first + 3):
                errors[row, output] *= weight
                for parameter in range(jacobians.shape[2]):
                    jacobians[row, output, parameter] *= weight
    return score


@kernel
def _median(values: Array) -> float:
    """By counting, which vectorises: for a hundred values it beats sorting, and compiles at once."""
    median = np.inf
    for value in values:
        below = 0
        for i in range(len(values)):
            below += values[i] <= value
        if 2 * below > len(values):
            median = min(median, value)
    return median
