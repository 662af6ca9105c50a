"""From samples to a confirmed model, or to a statement of what they lack."""

from dataclasses import dataclass, replace

import numpy as np

from epigrad_ros.arm.calibration.familiarity import Familiarity
from epigrad_ros.arm.calibration.intervals import calibrated
from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.calibration.readout_fit import with_readout
from epigrad_ros.arm.calibration.refinement import Calibration, bend, inliers, lengths, refine_links
from epigrad_ros.arm.calibration.structure_search import CLOSE, ChainFit, find_chain
from epigrad_ros.arm.kinematics.chain import AXIS_PARAMETERS, TOOL_PARAMETERS, Chain
from epigrad_ros.arm.kinematics.forward_model import Kinematics, evaluated
from epigrad_ros.arm.kinematics.joint_space import JointSpace
from epigrad_ros.arm.kinematics.record import MAX_AXES
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread

FEWEST = 12  # samples, for any arm
SURPLUS = {3: 2.0, 6: 1.5}  # coordinates of positions for each parameter of the chain, without and with orientations
LARGEST_ARM = 20.0  # m of spread; positions that spread further are in another unit
CHAIN_LIKE = 0.06  # a chain within this share of the workspace is the arm's shape, if a has_joint_errors one
USEFUL = 0.45  # a model whose held-out error is a larger share of the workspace has not learned the arm
LOST = 0.5  # rad; a model that misses the orientations by more has not learned them
SEARCHES = 3  # with joints out of order, one search misses about a third of the time
RIGID = 2e-5  # a chain within this share of the workspace leaves nothing to learn
FLEXIBLE_ROWS = 8_000  # joint_errors and readout gain little from more


@dataclass(frozen=True)
class Shortfall:
    """Why there is no model. With `wrong_unit`, no further samples of this kind will help."""

    message: str
    wrong_unit: bool = False


def fit(samples: Samples, limits: Array | None, seed: int, hint: Model | None = None) -> Model | Shortfall:
    """The model of `samples`. With a `hint`, its chain is tried before a new one is searched for."""
    if len(samples) < FEWEST:
        return Shortfall(f"it has {len(samples)} samples, and needs at least {FEWEST} at different poses")
    space = JointSpace.of(samples.joints)
    if (lack := _lack_before_fit(samples, space)) is not None:
        return lack
    with one_thread():
        found = _search(samples, space, seed, hint)
        if not _within(found, samples, CLOSE) and space.span.max() > TURN:
            in_radians = replace(samples, joints=np.radians(samples.joints))
            if _within(find_chain(in_radians, seed, columns=space.moving), samples, CLOSE):
                return Shortfall(
                    f"the joints span up to {space.span.max():.0f}, and look like degrees; give radians", True
                )
        model = _fit_model(samples, found, limits, seed, _rigid_within(hint, samples))
        return model if isinstance(model, Shortfall) else _lack_after_fit(model, samples, seed) or model


def millimetres(samples: Samples) -> Shortfall | None:
    if samples.spread < LARGEST_ARM:
        return None
    return Shortfall(f"the positions spread over {samples.spread:.0f}, and look like millimetres; give metres", True)


def _lack_before_fit(samples: Samples, space: JointSpace) -> Shortfall | None:
    moving, count = len(space.moving), len(samples)
    if not moving or not samples.spread:
        return Shortfall(f"the {'tool' if moving else 'arm'} has not moved; it needs samples at different poses")
    if moving > MAX_AXES:
        return Shortfall(f"{moving} joints move, and the limit is {MAX_AXES}; name the joints of the arm alone")
    if count < (needed := int(np.ceil(SURPLUS[samples.outputs] * (AXIS_PARAMETERS * moving + TOOL_PARAMETERS) / 3))):
        return Shortfall(f"it has {count} samples, and {moving} moving joints need at least {needed}")
    if space.follows.any():
        # Over a few straight moves, any joint looks tied to others. Count how many separate poses the samples visit.
        free = samples.joints[:, space.free]
        steps = np.linalg.solve(np.linalg.cholesky(np.atleast_2d(np.cov(free.T))), np.diff(free, axis=0).T)
        # A tie to several joints can also be chance in a smooth movement; then what it leaves over is smooth too.
        left = (samples.joints - space.completed(samples.joints))[:, np.count_nonzero(space.coupling, axis=1) > 1]
        smooth = (np.diff(left, axis=0).std(axis=0) + 1e-6 < 0.5 * left.std(axis=0)).any()
        if smooth or np.minimum(np.linalg.norm(steps, axis=0) / 2, 1).sum() < 3 * (len(space.free) + 1):
            return Shortfall("the joints have only moved together so far; it needs more varied poses")
    return millimetres(samples)


def _within(found: ChainFit, samples: Samples, share: float) -> bool:
    return found.position_noise < share * samples.spread


def _search(samples: Samples, space: JointSpace, seed: int, hint: Model | None) -> ChainFit:
    """An arm is taken to be no chain only after several searches, and is searched for again at each fit."""
    if (
        hint is not None
        and not hint.kinematics.non_rigid
        and np.array_equal(hint.kinematics.space.moving, space.moving)
    ):
        found = find_chain(samples, seed, hint.rigid, space.moving)
        if found.position_noise < 1.3 * hint.chain_error and hint.rejected.mean() < 0.1:
            return found
    columns, misses = space.moving, []
    for retry in range(SEARCHES):
        found = find_chain(samples, seed + retry, columns=columns)
        if _within(found, samples, CHAIN_LIKE):
            if found.orientation_noise < LOST:
                return found
            # The positions have shown the order; a joint that only turns the tool comes last.
            columns = np.r_[found.chain.columns, np.setdiff1d(space.moving, found.chain.columns)]
        misses.append(found)
    return misses[0]


def _rigid_within(hint: Model | None, samples: Samples) -> float:
    """An arm found rigid is not tested for joint_errors again until its error passes this, or its samples double."""
    if hint is None or hint.kinematics.flexible or len(samples).bit_length() != len(hint.rejected).bit_length():
        return 0.0
    return 1.05 * hint.error


def _fit_model(samples: Samples, found: ChainFit, limits: Array | None, seed: int, enough: float) -> Model | Shortfall:
    """Fit, and fit again while that changes which rows look wrong."""
    non_rigid, chain = not _within(found, samples, CHAIN_LIKE), found.chain
    errors = Kinematics(JointSpace.of(samples.joints), samples.spread, chain).errors(samples)
    kept = inliers(errors, samples.spread, chain.parameters)
    for rounds_left in reversed(range(3)):
        good = samples[kept]
        space = JointSpace.of(good.joints if len(good) else samples.joints)
        if len(good) < FEWEST or not len(space.active(chain.columns)) or not good.spread:
            return Shortfall(
                "the tool does not move with the joints; check that the poses are those of this arm's tool"
            )
        space = space if non_rigid else space.with_continuous(good.joints, chain, limits)
        centred = chain.centred(good.thinned(200).joints)
        rigid = refine_links(Kinematics(space, good.spread, centred, non_rigid=non_rigid), good)
        chain = rigid.kinematics.chain
        best, used = (rigid, good) if rigid.error < max(enough, RIGID * good.spread) else _refine(rigid, good, seed)
        now_kept = inliers(best.kinematics.errors(samples), good.spread, chain.parameters)
        if not rounds_left or np.count_nonzero(now_kept != kept) <= 0.005 * len(kept):
            break
        kept = now_kept
    kinematics, noise = calibrated(best, used)
    errors = lengths(best.held_out).mean(axis=0)
    familiarity = Familiarity.of(kinematics, good, seed)
    orientation_error = errors[1] if len(errors) > 1 else 0.0
    return Model(kinematics, chain, familiarity, noise, 0.0, errors[0], orientation_error, rigid.error, ~kept)


def _refine(rigid: Calibration, samples: Samples, seed: int) -> tuple[Calibration, Samples]:
    """Add joint errors and a readout, each only if it lowers the held-out error. Returns also the samples used."""
    kinematics = rigid.kinematics
    some = samples.thinned(FLEXIBLE_ROWS)
    best = start = rigid if some is samples else refine_links(kinematics, some)
    if kinematics.non_rigid:  # the best chain may be a good start for the readout, or only mislead it
        nothing = Chain(kinematics.chain.frames[-1:], np.empty(0, int), np.empty(0), np.empty(0))
        bases = [best, refine_links(replace(kinematics, chain=nothing, root=None), some)]
    else:
        has_joint_errors = bend(kinematics, some)
        bases = [has_joint_errors if has_joint_errors is not None and best.beaten_by(has_joint_errors.error) else best]
    best = min((with_readout(base, some, seed) for base in bases), key=lambda fitted: fitted.error)
    return (rigid, samples) if best is start else (best, some)


def _lack_after_fit(model: Model, samples: Samples, seed: int) -> Shortfall | None:
    kinematics = model.kinematics
    if not model.error < USEFUL * kinematics.size:
        error, spread = 1e3 * model.error, 1e3 * kinematics.size
        return Shortfall(
            f"held-out samples are missed by {error:.3g} mm, where the positions spread over {spread:.3g} mm;"
            " it needs more samples over a wider range, or the joints and poses do not belong together"
        )
    if model.orientation_error > LOST:
        return Shortfall(
            f"held-out orientations are missed by {np.degrees(model.orientation_error):.0f}°; it needs more samples,"
            " or they are not quaternions x, y, z, w of this arm's tool"
        )
    joints = samples[~model.rejected].thinned(200).joints
    perturbations = np.random.default_rng(seed).standard_normal(joints.shape) * kinematics.space.span / 12
    nearby = kinematics.space.completed(
        np.clip(kinematics.space.wrapped(joints) + perturbations, *kinematics.space.seen.T)
    )
    unsure = np.sqrt(np.median(np.einsum("nii->n", evaluated(model.record, nearby, 1).covariances[:, 0])))
    if not unsure < model.max_uncertainty:
        return Shortfall(f"next to its samples it is unsure by {1e3 * unsure:.3g} mm; it needs more varied poses")
    return None
