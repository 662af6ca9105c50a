"""Fit the origin of each joint of a URDF, under a prior whose widths the evidence sets.

Each link has six parameters, a shift and a turn along its own axes, so that a prior can say which correction is the
smallest. Its groups are the shifts, the tilts of the axes and the joints' zeros. The prior and the noise have heavy
tails, so that one wrong dimension or one wrong row costs the others nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.calibration.causes import twists
from epigrad_ros.arm.calibration.outliers import GROSS
from epigrad_ros.arm.calibration.refinement import ROUNDING, lengths, posterior_root
from epigrad_ros.arm.kinematics.chain import Chain, linearised
from epigrad_ros.arm.kinematics.transforms import ORIGIN
from epigrad_ros.checks import Array

SHIFT, TILT, ZERO, FREE, HELD = range(5)  # the groups of parameters; the last two have no prior to learn
USUAL = np.array([1e-3, 5e-3, 1e-2, 3.0, 1e-9])  # m and rad by which a URDF is off, before any sample speaks
USUAL_NOISE = np.array([5e-4, 5e-3])  # m and rad
BELIEF, NOISE_BELIEF = 1.0, 1.0  # in those figures, in parameters' and in measurements' worth
WIDTH_TAILS, NOISE_TAILS = 1.0, 4.0  # degrees of freedom of Student's t
FIRST_WIDENING = 30.0  # of the prior, so that a gross error is found before the evidence narrows it
MAX_STEPS, SETTLED = 60, 1e-3
LONGEST_TURN = 0.5  # rad in one step


@dataclass(frozen=True)
class Linearised:
    """`errors` (N, outputs), their `jacobians` (N, outputs, P), and `absorbed`: how many of the errors other unknowns
    have taken up. `known` (K, P + 1) are further rows and their errors, each in standard deviations."""

    errors: Array
    jacobians: Array
    absorbed: int = 0
    known: Array | None = None
    tails: float = NOISE_TAILS


@dataclass(frozen=True)
class OriginFit:
    """A `chain` with the prior `variances` (P,) and the posterior `covariance` (P, P) of its parameters, which lie
    `offsets` (P,) from the URDF's. `weights` (N, outputs) whiten the errors of the `problem`.

    Heavy tails leave most variances small. `doubt` (P, P) is what the covariance lacks if the parameters that the
    samples do not determine are as far off as those that they do.
    """

    chain: Chain
    offsets: Array
    variances: Array
    covariance: Array
    doubt: Array
    weights: Array
    problem: Linearised

    @property
    def error(self) -> float:
        """The median distance (m) by which a row is missed."""
        return float(np.median(lengths(self.problem.errors)[:, 0]))

    def without(self, rows: slice) -> tuple[Array, Array]:
        """The errors (N, outputs) of the fit without some `rows`, and its covariance."""
        errors, jacobians = self.problem.errors, self.problem.jacobians
        own = (jacobians[rows] * self.weights[rows, :, None]).reshape(-1, len(self.offsets))
        lost = own.T @ own @ self.covariance
        covariance = self.covariance @ np.linalg.inv(np.eye(len(lost)) - (1 - 1e-9) * lost)
        return errors + jacobians @ (covariance @ ((errors * self.weights)[rows].ravel() @ own)), covariance


def groups_of(chain: Chain, first: int | None = None, tip: tuple[int, int] = (SHIFT, TILT)) -> Array:
    """(P,). The `first` link may be all of one group, and the last has one for its shift and one for its turn."""
    groups = np.tile([SHIFT] * 3 + [TILT] * 3, (len(chain) + 1, 1))
    groups[:-1, 5][chain.turns > 0] = groups[:-1, 2][chain.slides > 0] = ZERO
    groups[0], groups[-1] = groups[0] if first is None else first, np.repeat(tip, 3)
    return groups.ravel()


def origin_jacobians(chain: Chain, joints: Array) -> Array:
    """(N, 6, P): how the tool moves and turns with each parameter, at `joints` (N, n)."""
    frames = chain.frames_at(joints)
    count, links = frames.shape[:2]
    motions = twists(frames.reshape(-1, 12), frames[:, -1, ORIGIN:].repeat(links, axis=0))
    return motions.reshape(count, links, 6, 6).transpose(0, 2, 1, 3).reshape(count, 6, -1)


def displaced(chain: Chain, step: Array) -> Chain:
    """`chain` after a `step` (P,)."""
    moves, step = np.tile(np.eye(4), (len(chain.links), 1, 1)), step.reshape(-1, 6)
    moves[:, :3, :3], moves[:, :3, 3] = Rotation.from_rotvec(step[:, 3:]).as_matrix(), step[:, :3]
    return replace(chain, links=chain.links @ moves)


def offsets_between(nominal: Chain, chain: Chain) -> Array:
    """(P,): the step from `nominal` to `chain`. A joint's zero, which may be far off, is turned first."""
    moves = np.linalg.solve(nominal.links, chain.links)
    zeros = np.outer(np.arctan2(moves[:, 1, 0] - moves[:, 0, 1], moves[:, 0, 0] + moves[:, 1, 1]), [0, 0, 1])
    rest = Rotation.from_rotvec(-zeros).as_matrix() @ moves[:, :3]
    return np.hstack([rest[:, :, 3], Rotation.from_matrix(rest[:, :, :3]).as_rotvec() + zeros]).ravel()


def fit_origins(
    nominal: Chain,
    chain: Chain,
    groups: Array,
    linearise: Callable[[Chain], Linearised],
    steps: int = MAX_STEPS,
    widest: Array | float = np.inf,
) -> OriginFit:
    """Gauss–Newton from `chain`, with one of MacKay's evidence updates of the widths and the noise at each step.

    No parameter's prior grows past `widest` (P,).
    """
    has_prior = groups < FREE
    widths = np.where(np.arange(len(USUAL)) < FREE, FIRST_WIDENING, 1.0) ** 2 * USUAL**2
    variances, problem = np.minimum(widths[groups], widest**2), linearise(chain)
    noise = np.median(lengths(problem.errors) ** 2, axis=0) / 3 + ROUNDING**2
    for steps_left in reversed(range(steps)):
        offsets, sizes = offsets_between(nominal, chain) * has_prior, lengths(problem.errors) ** 2
        trust = (
            (problem.tails + 3)
            / (problem.tails + sizes / noise)
            * (sizes < GROSS**2 * np.maximum(np.median(sizes, axis=0), 3 * noise))
        )
        weights = np.sqrt(trust / noise).repeat(3, axis=1)
        rows, targets = problem.jacobians * weights[..., None], (problem.errors * weights).ravel()
        parts = [part.reshape(-1, len(groups)) for part in np.split(rows, len(noise), axis=1)]
        normals = [part.T @ part for part in parts]
        known = np.zeros((0, len(groups) + 1)) if problem.known is None else problem.known
        normal = np.sum(normals, axis=0) + known[:, :-1].T @ known[:, :-1]
        moment = targets @ rows.reshape(len(targets), -1) + known[:, -1] @ known[:, :-1] - offsets / variances
        root = posterior_root(normal, 1 / variances)
        covariance, step = root.T @ root, root.T @ (root @ moment)
        if step @ moment < SETTLED * (steps - steps_left > 8) or not steps_left:
            break
        step *= min(1.0, LONGEST_TURN / (np.abs(step.reshape(-1, 2, 3)[:, 1]).max() + 1e-300))
        problem = linearise(chain := displaced(chain, step))
        offsets, determined = offsets + step, np.clip(1 - np.diagonal(covariance) / variances, 0, 1)
        free = 3 * len(sizes) - problem.absorbed - np.array([(each * covariance).sum() for each in normals])
        squares = (trust * lengths(problem.errors) ** 2).sum(axis=0)
        noise = _drawn_towards(USUAL_NOISE[: len(noise)] ** 2, NOISE_BELIEF, squares, np.maximum(free, 1e-3))
        counts = np.bincount(groups, determined, len(USUAL))[:FREE] + 1e-9
        squares = np.bincount(groups, offsets**2 * widths[groups] / variances, len(USUAL))[:FREE]
        widths[:FREE] = _drawn_towards(USUAL[:FREE] ** 2, BELIEF, squares, counts)
        own = (offsets**2 + WIDTH_TAILS * widths[groups]) / (determined + WIDTH_TAILS)
        variances = np.where(has_prior, np.minimum(own, widest**2), variances)
    usual = np.minimum(offsets**2, (GROSS * USUAL[groups]) ** 2)
    shown = np.bincount(groups, 1 - np.diagonal(covariance) / variances, len(USUAL))
    usual = (np.bincount(groups, usual, len(USUAL)) + BELIEF * USUAL**2) / (np.maximum(shown, 0) + BELIEF)
    kept = covariance / variances * np.sqrt(has_prior * np.maximum(usual[groups] - variances, 0))
    return OriginFit(chain, offsets, variances, covariance, kept @ kept.T, weights, problem)


def _drawn_towards(usual: Array, belief: float, squares: Array, counts: Array) -> Array:
    """Variances from sums of `squares` over `counts`, moved towards the `usual` ones on a logarithmic scale."""
    share = counts / (counts + belief)
    return (squares / counts + ROUNDING**2) ** share * usual ** (1 - share)


def chain_parameters_of(chain: Chain, probes: Array) -> Array:
    """The matrix that takes a step of the origins to the same step in the chain's own, fewer parameters."""
    errors, own = np.empty((len(probes), 6)), np.empty((len(probes), 6, chain.parameters))
    linearised(chain.table, np.ascontiguousarray(probes), np.hstack(chain.poses(probes)), errors, own)
    full = origin_jacobians(chain, probes)
    return np.linalg.lstsq(own.reshape(errors.size, -1), full.reshape(errors.size, -1), rcond=1e-9)[0]


def root_in(mapping: Array, covariance: Array) -> Array:
    """The lower triangular `R` whose `RᵀR` is `covariance` after the `mapping`."""
    spreads, axes = np.linalg.eigh(mapping @ covariance @ mapping.T)
    upper = np.linalg.qr((axes * np.sqrt(np.maximum(spreads, 0))).T[:, ::-1])[1]
    return np.ascontiguousarray(upper[::-1, ::-1])
