"""What samples lack before they determine an arm, said so that a person knows what to do."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.calibration.intervals import pose_shortage
from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.calibration.neighbours import step_shares
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.calibration.rivals import swapped_joints
from epigrad_ros.arm.calibration.time_variation import SMOOTH, is_time_told_by
from epigrad_ros.arm.calibration.units import in_millimetres
from epigrad_ros.arm.kinematics.chain import AXIS_PARAMETERS, TOOL_PARAMETERS, Chain
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.kinematics.joint_space import JointSpace
from epigrad_ros.arm.kinematics.record import MAX_AXES
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.thinning import distinct_poses
from epigrad_ros.checks import Array

FEWEST = 12  # samples at different poses, for any arm
FEWEST_WITH_URDF = 5
CONTRADICTED = "the samples do not fit the URDF"  # begins the one shortfall under which a URDF's model is not used
SURPLUS = {3: 2.0, 6: 1.5}  # coordinates of positions for each parameter of the chain, without and with orientations
WHOLE_ARM = (
    4  # moving joints; beside fewer, joints that stand still are more likely the arm's than a hand's or a base's
)
USEFUL = 0.45  # a model whose held-out error is a larger share of the workspace has not learned the arm
LOST = 0.5  # rad; a model that misses the orientations by more has not learned them
APART = 0.05  # joints that move together leave about 1 of their product unexplained, and those that never do nothing
LINKAGE = 2  # couplings of a parallelogram or a differential; a chain with more may only stand in for a soft arm
SHORT_PATH = 1.5  # shortage of separate poses, beyond which such a model fits its path and is wrong beside it
NARROW = 0.7  # share of its limits; a joint that covered less is named as one to move further


@dataclass(frozen=True)
class Shortfall:
    """Why there is no model. With `wrong_unit`, no further samples of this kind will help. With `is_inverted`, there
    will be one once every pose is inverted."""

    message: str
    wrong_unit: bool = False
    is_inverted: bool = False


def millimetres(samples: Samples) -> Shortfall | None:
    return Shortfall(message, True) if (message := in_millimetres(samples)) else None


def before_fit(samples: Samples, space: JointSpace, known: PriorKnowledge) -> Shortfall | None:
    """What is plain from the samples' number and their joints."""
    moving, count = len(space.moving), distinct_poses(samples.joints)
    if not moving or not samples.spread:
        return Shortfall(f"the {'tool' if moving else 'arm'} has not moved; it needs samples at different poses")
    if moving > MAX_AXES:
        return Shortfall(f"{moving} joints move, and the limit is {MAX_AXES}; name the joints of the arm alone")
    still = space.fixed & (known.limits is None or known.limits[:, 0] < known.limits[:, 1])
    if known.order is not None:
        still &= np.isin(np.arange(len(still)), known.order)
    if np.count_nonzero(still) > moving < WHOLE_ARM:
        return Shortfall(
            f"only {known.listed(space.moving)} moved; move {known.listed(np.flatnonzero(still))} too, or state the"
            " order of the joints without those that stay still"
        )
    needed = max(int(np.ceil(SURPLUS[samples.outputs] * (AXIS_PARAMETERS * moving + TOOL_PARAMETERS) / 3)), FEWEST)
    if count < needed:
        return Shortfall(
            f"it has {count} samples at different poses, and {moving} moving joints need at least {needed}"
        )
    if space.follows.any():
        # Over a few straight moves, any joint looks tied to others. Count how many separate poses the samples visit.
        free = samples.joints[:, space.free]
        steps = np.linalg.solve(np.linalg.cholesky(np.atleast_2d(np.cov(free.T))), np.diff(free, axis=0).T)
        # A tie to several joints can also be chance in a smooth movement; then what it leaves over is smooth too.
        left = (samples.joints - space.completed(samples.joints))[:, np.count_nonzero(space.coupling, axis=1) > 1]
        smooth = (np.diff(left, axis=0).std(axis=0) + 1e-6 < 0.5 * left.std(axis=0)).any()
        if smooth or np.minimum(np.linalg.norm(steps, axis=0) / 2, 1).sum() < 3 * (len(space.free) + 1):
            tied = known.listed(np.flatnonzero(space.follows))
            return Shortfall(f"the joints have only moved together so far; move {tied} apart from the others")
    return millimetres(samples)


def of_single_joints(
    samples: Samples, space: JointSpace, known: PriorKnowledge, chain: Chain | None
) -> Shortfall | None:
    """Sweeps of one joint at a time fit every order of the axes, and say nothing of how a soft arm's joints interact.

    They are known by their joints alone: the product of any two is then linear in them.
    """
    joints = samples.thinned(2_000).joints[:, space.free]
    joints, (first, second) = (joints - joints.mean(axis=0)) / joints.std(axis=0), np.triu_indices(joints.shape[1], 1)
    linear, products = np.column_stack([joints, np.ones(len(joints))]), joints[:, first] * joints[:, second]
    left = products - linear @ np.linalg.lstsq(linear, products, rcond=None)[0]
    if not left.size or left.std(axis=0).max() > APART:
        return None
    if chain is not None and (known.order is not None or not chain.turns.any()):  # slides commute
        return None
    way_out = "" if chain is None else ", or state their order from base to tool"
    return Shortfall(f"the joints have only moved one at a time; move {known.listed(space.free)} together{way_out}")


def of_corners(samples: Samples, known: PriorKnowledge, chain: Chain) -> Shortfall | None:
    """Two positions give the chord of a joint's arc, and not the arc between them."""
    joints = samples.joints[:, chain.joints]
    shares = (joints - joints.min(axis=0)) / np.ptp(joints, axis=0)
    at_ends = chain.joints[(np.abs(shares - 0.5) > 0.45).all(axis=0)]
    if samples.outputs > 3 or 2 * len(at_ends) <= len(chain.joints):
        return None
    return Shortfall(f"{known.listed(at_ends)} took only two values; measure between those too")


def after_fit(model: Model, samples: Samples, known: PriorKnowledge) -> Shortfall | None:
    """Whether the model explains its `samples`, and is sure next to them."""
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
    path = samples.joints[:, kinematics.active]
    is_soft = kinematics.is_soft or kinematics.chain.couplings > LINKAGE
    if is_soft and np.median(step_shares(path)) < SMOOTH and pose_shortage(path) > SHORT_PATH:
        return Shortfall("no simple chain explains the arm, and its path so far is too short for more; move it on")
    if kinematics.non_rigid and is_time_told_by(path):
        return Shortfall(
            "the samples were taken joint by joint, so drift would pass for the shape of this soft arm; measure a fifth"
            " of the poses again in a random order, and give all rows in the order measured"
        )
    joints, space = samples[~model.rejected].thinned(200).joints, kinematics.space
    offsets = np.random.default_rng(known.seed).standard_normal(joints.shape) * space.span / 12
    nearby = space.completed(np.clip(space.wrapped(joints) + offsets, *space.seen.T))
    unsure = np.sqrt(np.median(evaluated(model.record, nearby, 1).variances))
    if not unsure < model.max_uncertainty:
        return Shortfall(
            f"next to its samples it is unsure by {1e3 * unsure:.3g} mm; {advice(model, known, space.seen)}"
        )
    return None


def hidden_drift(model: Model, samples: Samples) -> str:
    """What to do if a readout may have taken drift for the arm's shape, which no fit can tell; else nothing."""
    if model.kinematics.readout is None or not is_time_told_by(samples.joints):
        return ""
    return "the samples were taken joint by joint, so drift would pass for the arm's shape; measure in a random order"


def advice(model: Model, known: PriorKnowledge, bounds: Array) -> str:
    """What would make `model` sure within the joints' `bounds` (n, 2)."""
    space, active = model.kinematics.space, model.kinematics.active
    spans = np.minimum(bounds[:, 1] - bounds[:, 0], np.where(space.continuous, 2 * np.pi, np.inf))
    if len(narrow := active[space.span[active] < NARROW * spans[active]]):
        return f"move {known.listed(narrow)} through more of {'their ranges' if len(narrow) > 1 else 'its range'}"
    if model.rivals is not None and (swapped := swapped_joints(model.rivals)):
        return f"move {known.listed(swapped)} together, or state the order of the joints: the samples fit several"
    return "measure at more varied poses, with all joints moving together"
