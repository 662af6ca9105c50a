"""From samples to a confirmed model, to a statement of what they lack, or to the point at which the arm changed."""

from dataclasses import replace

import numpy as np

from epigrad_ros.arm.calibration import shortfall
from epigrad_ros.arm.calibration.chain_fit import ChainFit
from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.calibration.model_fit import CLOSE_BASE, ModelFit, Outcome
from epigrad_ros.arm.calibration.nominal_fit import fit_to_urdf
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.calibration.rivals import Rivals, find_rivals
from epigrad_ros.arm.calibration.shortfall import FEWEST, Shortfall
from epigrad_ros.arm.calibration.structure_search import CLOSE, FINE, Structure, find_structure
from epigrad_ros.arm.calibration.time_variation import ChangePoint
from epigrad_ros.arm.calibration.units import in_degrees
from epigrad_ros.arm.calibration.wrapping import unwrapped
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.joint_space import JointSpace
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread

CHAIN_LIKE = 0.06  # a chain within this share of the workspace is the arm's shape, if a bent one
PROBES = 300  # configurations at which rivals are compared


def fit(samples: Samples, known: PriorKnowledge, hint: Model | None = None, start: Chain | None = None) -> Outcome:
    """The model of `samples`. A `hint`'s chain stays if it still fits; else a search begins at it or at `start`."""
    if len(samples) < FEWEST and not (known.robot and len(samples)):
        return Shortfall(f"it has {len(samples)} samples, and needs at least {FEWEST} at different poses")
    shuffled = np.mean(np.diff(samples.times) < 0) > 0.25  # a clock that starts again, as in a second file, is not
    order = np.argsort(samples.times, kind="stable") if shuffled else np.arange(len(samples))
    with one_thread():
        outcome = _fit_in_order(samples[order], known, hint, start if hint is None else hint.rigid)
    if isinstance(outcome, ChangePoint):
        return ChangePoint(outcome.after[np.argsort(order)])
    return outcome if isinstance(outcome, Shortfall) else replace(outcome, rejected=outcome.rejected[np.argsort(order)])


def _fit_in_order(samples: Samples, known: PriorKnowledge, hint: Model | None, start: Chain | None) -> Outcome:
    if known.robot:
        still = np.zeros(len(known.joint_names), bool)
        return fit_to_urdf(ModelFit(samples, known, still, _rigid_within(hint, samples)), known.robot, start)
    joints, wraps = unwrapped(samples.joints, known.limits)
    samples, space = replace(samples, joints=joints), JointSpace.of(joints)
    if (lack := shortfall.before_fit(samples, space, known)) is not None:
        return lack
    refined = _refined(hint, samples, space, known.seed)
    if isinstance(structure := refined or _searched(samples, space, known, start), Shortfall):
        return structure
    model_fit = ModelFit(samples, known, wraps, _rigid_within(hint, samples))
    outcome = _fit_structure(model_fit, space, structure, with_rivals=refined is None)
    if refined is None and _has_missed_an_axis(outcome, structure.fit):
        other = find_structure(samples, known.in_order(space.moving), known.seed + 1)
        if other.fit.position_noise < structure.fit.position_noise / 2:
            outcome = _fit_structure(model_fit, space, other, with_rivals=True)
    return shortfall.after_fit(outcome, samples, known) or outcome if isinstance(outcome, Model) else outcome


def _fit_structure(model_fit: ModelFit, space: JointSpace, structure: Structure, with_rivals: bool) -> Outcome:
    samples, known, found, chain, rivals = model_fit.samples, model_fit.known, structure.fit, structure.fit.chain, None
    is_chain = _within(found, samples, CHAIN_LIKE) and found.errors[1] < shortfall.LOST
    lack = shortfall.of_corners(samples, known, chain)
    if (lack := lack or shortfall.of_single_joints(samples, space, known, chain if is_chain else None)) is not None:
        return lack
    if is_chain and with_rivals:
        chain, rivals = find_rivals(structure, samples, _probes(space, known), known.order)
    return (
        _fit_chain(model_fit, chain, rivals, _within(found, samples, CLOSE_BASE))
        if is_chain
        else model_fit.run(chain, non_rigid=True)
    )


def _has_missed_an_axis(outcome: Outcome, found: ChainFit) -> bool:
    """Whether much had to be added to a chain that is not simply bent. A second search may find what the first did not.

    A soft arm is hardly the cause if the chain has its orientations right, or its positions nearly.
    """
    if not isinstance(outcome, Model) or outcome.chain_error < 2 * outcome.error:
        return False
    if outcome.kinematics.non_rigid:
        return bool(0 < found.errors[1] < FINE[1] or found.position_noise < CLOSE_BASE * outcome.kinematics.size)
    return outcome.kinematics.readout is not None or bool(found.chain.indirect.any())


def _searched(samples: Samples, space: JointSpace, known: PriorKnowledge, start: Chain | None) -> Structure | Shortfall:
    """The best structure, unless it only makes up for joints that were given in degrees."""
    columns = known.in_order(space.moving)
    start = start if start is not None and np.isin(start.joints, columns).all() else None
    structure = find_structure(samples, columns, known.seed, start, trust_hint=False)
    is_odd = structure.fit.chain.indirect.any() or not _within(structure.fit, samples, CLOSE)
    return Shortfall(message, True) if is_odd and (message := in_degrees(samples, known.seed)) else structure


def _fit_chain(model_fit: ModelFit, chain: Chain, rivals: Rivals | None, is_close: bool) -> Outcome:
    """A chain with many couplings that still needs a readout only stands in for a soft arm. One that `is_close` may
    need none once its drift is taken out."""
    soft = model_fit.run(chain, non_rigid=True) if chain.couplings > max(2, len(chain.joints) / 2) else None
    if soft is not None and not (isinstance(soft, Model) and (is_close or soft.kinematics.readout is None)):
        return soft
    outcome = model_fit.run(chain, non_rigid=False)
    if _has_readout(soft) and _has_readout(outcome):
        return soft or outcome
    if not isinstance(outcome, Model) or rivals is None:
        return outcome
    return replace(outcome, rivals=rivals.beside_joint_errors() if outcome.kinematics.flexible else rivals)


def _has_readout(outcome: Outcome | None) -> bool:
    return isinstance(outcome, Model) and outcome.kinematics.readout is not None


def _within(found: ChainFit, samples: Samples, share: float) -> bool:
    return found.position_noise < share * samples.spread


def _refined(hint: Model | None, samples: Samples, space: JointSpace, seed: int) -> Structure | None:
    """The `hint`'s chain, if it had no rival and still explains the samples as well."""
    if hint is None or hint.rivals or not np.array_equal(hint.kinematics.space.moving, space.moving):
        return None
    if hint.chain_error > CHAIN_LIKE * samples.spread or hint.rejected.mean() > 0.1:
        return None
    structure = find_structure(samples, space.moving, seed, hint.rigid)
    still_fits = structure.fit.position_noise < 1.3 * (hint.chain_error + hint.drift / 2) and not structure.fit.uneven
    return structure if still_fits else None


def _rigid_within(hint: Model | None, samples: Samples) -> float:
    """An arm found rigid is not tested for joint errors again until its error passes this, or its samples double."""
    if hint is None or hint.kinematics.flexible or len(samples).bit_length() != len(hint.rejected).bit_length():
        return 0.0
    return 1.05 * hint.error


def _probes(space: JointSpace, known: PriorKnowledge) -> Array:
    """Configurations (PROBES, n), half within the ranges seen and half within the limits."""
    limits = space.seen if known.limits is None else np.where(np.isfinite(known.limits), known.limits, space.seen)
    rng, shape = np.random.default_rng(known.seed), (PROBES // 2, len(limits))
    joints = np.vstack([rng.uniform(low, high, shape) for low, high in (space.seen.T, np.sort(limits).T)])
    return space.completed(np.where(space.fixed, space.middle, joints))
