"""From samples to a confirmed model, or to a statement of what they lack."""

from dataclasses import dataclass, replace

import numpy as np

from epigrad_ros.arm.calibration import Calibration, bend, folds_of, inliers, lengths, noise_of, polish
from epigrad_ros.arm.chain import AXIS_PARAMETERS, TOOL_PARAMETERS, Chain
from epigrad_ros.arm.geometry import TURN
from epigrad_ros.arm.joints import JointSpace
from epigrad_ros.arm.kinematics import Kinematics, evaluated
from epigrad_ros.arm.layout import MAX_AXES, put
from epigrad_ros.arm.model import Familiarity, Model, squared_distances
from epigrad_ros.arm.readout import WORTHWHILE, fit_readout
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.search import CLOSE, ChainFit, find_chain
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread

FEWEST = 12  # samples, for any arm
SURPLUS = 2.0  # measured numbers for each parameter of the chain
LARGEST_ARM = 20.0  # m of spread; positions that spread further are in another unit
CHAIN_LIKE = 0.06  # a chain within this share of the workspace is the arm's shape, if a bent one
USEFUL = 0.3  # a model whose held-out error is a larger share of the workspace has not learned the arm
RIGID = 2e-5  # a chain within this share of the workspace leaves nothing to learn
FLEXIBLE_ROWS = 8_000  # bends and readout gain little from more
CHI_SQUARE_95 = 7.815  # of three degrees of freedom
GAUSSIAN_PRIOR = 40  # samples' worth of belief that the errors' tail is Gaussian


@dataclass(frozen=True)
class Lack:
    """Why there is no model. With `wrong_unit`, no further samples of this kind will help."""

    message: str
    wrong_unit: bool = False


def fit(samples: Samples, limits: Array | None, seed: int, hint: Model | None = None) -> Model | Lack:
    """The model of `samples`. With a `hint`, its chain is tried before a new one is searched for."""
    if len(samples) < FEWEST:
        return Lack(f"it has {len(samples)} samples, and needs at least {FEWEST} at different poses")
    space = JointSpace.of(samples.joints)
    if (lack := _lack_before_fit(samples, space)) is not None:
        return lack
    with one_thread():
        found = _search(samples, space, seed, hint)
        if not _within(found, samples, CLOSE) and space.span.max() > TURN:
            in_radians = replace(samples, joints=np.radians(samples.joints))
            if _within(find_chain(in_radians, seed, columns=space.moving), samples, CLOSE):
                return Lack(f"the joints span up to {space.span.max():.0f}, and look like degrees; give radians", True)
        model = _fit_model(samples, found, limits, seed)
        return model if isinstance(model, Lack) else _lack_after_fit(model, samples, seed) or model


def millimetres(samples: Samples) -> Lack | None:
    if samples.spread < LARGEST_ARM:
        return None
    return Lack(f"the positions spread over {samples.spread:.0f}, and look like millimetres; give metres", True)


def _lack_before_fit(samples: Samples, space: JointSpace) -> Lack | None:
    moving, count = len(space.moving), len(samples)
    if not moving or not samples.spread:
        return Lack(f"the {'tool' if moving else 'arm'} has not moved; it needs samples at different poses")
    if moving > MAX_AXES:
        return Lack(f"{moving} joints move, and the limit is {MAX_AXES}; name the joints of the arm alone")
    if count < (needed := int(np.ceil(SURPLUS * (AXIS_PARAMETERS * moving + TOOL_PARAMETERS) / samples.outputs))):
        return Lack(f"it has {count} samples, and {moving} moving joints need at least {needed}")
    if space.follows.any():
        # Over a few straight moves, any joint looks tied to others. Count how many separate poses the samples visit.
        free = samples.joints[:, space.free]
        steps = np.linalg.solve(np.linalg.cholesky(np.atleast_2d(np.cov(free.T))), np.diff(free, axis=0).T)
        if np.minimum(np.linalg.norm(steps, axis=0) / 2, 1).sum() < 3 * (len(space.free) + 1):
            return Lack("the joints have only moved together so far; it needs more varied poses")
    return millimetres(samples)


def _within(found: ChainFit, samples: Samples, share: float) -> bool:
    return found.position_noise < share * samples.spread


def _search(samples: Samples, space: JointSpace, seed: int, hint: Model | None) -> ChainFit:
    if hint is not None and np.array_equal(hint.kinematics.space.moving, space.moving):
        found = find_chain(samples, seed, hint.rigid, space.moving)
        if found.position_noise < 1.3 * hint.chain_error and hint.rejected.mean() < 0.1:
            return found
    return find_chain(samples, seed, columns=space.moving)


def _fit_model(samples: Samples, found: ChainFit, limits: Array | None, seed: int) -> Model | Lack:
    """Fit, and fit again while that changes which rows look wrong."""
    pliant, chain = not _within(found, samples, CHAIN_LIKE), found.chain
    errors = Kinematics(JointSpace.of(samples.joints), samples.spread, chain).errors(samples)
    kept = inliers(errors, samples.spread)
    for rounds_left in reversed(range(3)):
        good = samples[kept]
        space = JointSpace.of(good.joints)
        if not len(space.active(chain.columns)) or not good.spread:
            return Lack("the tool does not move with the joints; check that the poses are those of this arm's tool")
        space = space if pliant else space.with_continuous(good.joints, chain, limits)
        centred = chain.centred(good.thinned(200).joints)
        rigid = polish(Kinematics(space, good.spread, centred, pliant=pliant), good)
        chain = rigid.kinematics.chain
        best, used = _refine(rigid, good, seed)
        now_kept = inliers(best.kinematics.errors(samples), good.spread)
        if not rounds_left or np.count_nonzero(now_kept != kept) <= 0.005 * len(kept):
            break
        kept = now_kept
    noise, calibration = _calibrate(best, used)
    errors = lengths(best.held_out).mean(axis=0)
    familiarity = Familiarity.of(best.kinematics, good, seed)
    orientation_error = errors[1] if len(errors) > 1 else 0.0
    return Model(
        best.kinematics, chain, familiarity, noise, calibration, 0.0, errors[0], orientation_error, _error(rigid), ~kept
    )


def _error(calibration: Calibration) -> float:
    return float(lengths(calibration.held_out)[:, 0].mean())


def _refine(rigid: Calibration, samples: Samples, seed: int) -> tuple[Calibration, Samples]:
    """Add bends and a readout, each only if it lowers the held-out error. Returns the samples that this is on."""
    kinematics = rigid.kinematics
    if _error(rigid) < RIGID * kinematics.size:
        return rigid, samples
    some = samples.thinned(FLEXIBLE_ROWS)
    best = start = rigid if some is samples else polish(kinematics, some)
    if kinematics.pliant:  # the best chain may be a good start for the readout, or only mislead it
        nothing = Chain(kinematics.chain.frames[-1:], np.empty(0, int), np.empty(0), np.empty(0))
        bases = [best, polish(replace(kinematics, chain=nothing, root=None), some)]
    else:
        bent = bend(kinematics, some)
        bases = [bent if bent is not None and _error(bent) < WORTHWHILE * _error(best) else best]
    best = min((_with_readout(base, some, seed) for base in bases), key=_error)
    return (rigid, samples) if best is start else (best, some)


def _with_readout(base: Calibration, samples: Samples, seed: int) -> Calibration:
    kinematics = base.kinematics
    inputs = kinematics.space.wrapped(samples.joints)[:, kinematics.active]
    found = fit_readout(inputs, kinematics.errors(samples), base.held_out, folds_of(len(samples)), seed)
    return base if found is None else Calibration(replace(kinematics, readout=found[0]), found[1])


def _calibrate(best: Calibration, samples: Samples) -> tuple[Array, float]:
    """The noise, and a factor on the parameters' covariance, with which 95% of held-out errors lie in their region."""
    kinematics, count = best.kinematics, len(samples)
    noise = noise_of(kinematics.errors(samples), kinematics.size)
    record = kinematics.new_record()
    put(record[0], noise=noise)
    epistemic = evaluated(record, samples.joints, len(noise) // 3).covariances
    factors = []
    for part in range(len(noise) // 3):
        rows = slice(3 * part, 3 * part + 3)
        own, errors = noise[rows, rows], best.held_out[:, rows]
        leverage = np.minimum(np.einsum("ij,nji->n", np.linalg.inv(own), epistemic[:, part]) / 3, 0.98)
        squares = squared_distances(errors, own + epistemic[:, part] / (1 - leverage[:, None, None]))
        tail, body = np.quantile(squares, 0.95) / CHI_SQUARE_95, squares.mean() / 3
        factors.append(max((count * tail + GAUSSIAN_PRIOR * body) / (count + GAUSSIAN_PRIOR), 0.5))
    scale = np.sqrt(np.repeat(factors, 3))
    return noise * np.outer(scale, scale), factors[0]


def _lack_after_fit(model: Model, samples: Samples, seed: int) -> Lack | None:
    kinematics = model.kinematics
    if not model.error < USEFUL * kinematics.size:
        return Lack(
            f"held-out samples are missed by {1e3 * model.error:.3g} mm in a workspace of {1e3 * kinematics.size:.3g} mm;"
            " it needs more samples over a wider range, or the joints and poses do not belong together"
        )
    joints = samples[~model.rejected].thinned(200).joints
    nudges = np.random.default_rng(seed).standard_normal(joints.shape) * kinematics.space.span / 8
    nearby = kinematics.space.completed(np.clip(kinematics.space.wrapped(joints) + nudges, *kinematics.space.seen.T))
    unsure = np.sqrt(np.median(np.einsum("nii->n", evaluated(model.record, nearby, 1).covariances[:, 0])))
    if not unsure < model.sure_enough:
        return Lack(f"next to its samples it is unsure by {1e3 * unsure:.3g} mm; it needs more varied poses")
    return None
