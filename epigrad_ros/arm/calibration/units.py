"""What the numbers say of their own units. File readers convert by it; the library, which takes metres, refuses."""

import math
from dataclasses import replace

import numpy as np

from epigrad_ros.arm.calibration.model import NOISE_FLOOR, Model
from epigrad_ros.arm.calibration.structure_search import CLOSE, find_chain
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "um": 1e-6, "in": 0.0254}
ANGLES = {"rad": 1.0, "deg": math.pi / 180}
FACTORS = ANGLES | LENGTHS
AS_IT_IS = "rad"  # radians, and any unit of a joint that is none of these, are not converted

LARGEST_RADIANS = 7.0  # a full turn and a little
WIDEST_IN_METRES = 12.0  # no arm's workspace is wider
WIDEST_IN_CENTIMETRES = 350.0  # nor is one that is logged in centimetres wider than this
LARGEST_SPREAD = 20.0  # m; the library refuses positions that spread further
SAME_UNIT = 0.04  # share by which a gear's ratio may be off
MET = 5.5  # held-out errors, within which a model meets a sample


def length_unit(positions: Array, known: Samples | None) -> str:
    """The unit of `positions` (N, 3), by their size or by that of `known` samples of the same arm."""
    if known is not None:
        ratio = _size(known.positions) / _size(positions)
        unit = min(("m", "cm", "mm"), key=lambda unit: abs(math.log(ratio / LENGTHS[unit])))
        if 0.5 < ratio / LENGTHS[unit] < 2:
            return unit
    width = np.ptp(np.quantile(positions, [0.03, 0.97], axis=0), axis=0).max()
    if width < WIDEST_IN_METRES and _size(positions) < WIDEST_IN_CENTIMETRES / 3:
        return "m"
    if WIDEST_IN_CENTIMETRES < width < WIDEST_IN_METRES / LENGTHS["mm"]:
        return "mm"
    raise EpigradError(
        f"the positions span {width:.4g} and reach {_size(positions):.4g}, too much for metres; they are likely"
        " millimetres or centimetres. State the unit with --length-unit"
    )


def joint_units(samples: Samples, unstated: Array, angle_unit: str, known: Samples | None, seed: int) -> list[str]:
    """A unit for each joint; those that are not `unstated` (n,) are converted already. All angles share one unit.

    Readings beyond a turn are converted only if a rigid chain confirms a unit, or if that gives them the size of the
    `known` ones. So ticks, percentages and pressures stay as they are.
    """
    sizes = _sizes(samples.joints)
    is_large = unstated & (sizes > LARGEST_RADIANS)
    slides = np.full(len(sizes), "", object)  # the unit of each sliding joint
    if not is_large.any() and angle_unit != "deg":
        return [AS_IT_IS] * len(sizes)
    if known is not None:
        usual = _sizes(known.joints)
        gains, is_short = usual / sizes, (usual > 1e-3) & (usual < LARGEST_RADIANS)
        slides[is_large & is_short & (gains < math.sqrt(LENGTHS["mm"] * ANGLES["deg"]))] = "mm"
        slides[~is_large & (usual < 1) & (gains > 0.5)] = "m"
        turning = gains[is_large & (slides == "")]
        is_degrees = len(turning) > 0 and np.median(turning) < math.sqrt(ANGLES["deg"])
    else:
        guess = np.where(is_large, ANGLES["deg"], 1.0)
        found = find_chain(Samples(samples.joints * guess, samples.positions, None, samples.times), seed, indirect=True)
        chain, is_degrees = found.chain, False
        if found.position_noise < CLOSE * samples.spread:
            ratios = np.abs(chain.drive[:, : len(sizes)]) * guess
            gains, is_slide = ratios.max(axis=0), chain.slides[ratios.argmax(axis=0)] > 0
            for unit in ("m", "cm", "mm"):
                slides[is_slide & (np.abs(gains / LENGTHS[unit] - 1) < SAME_UNIT)] = unit
            turning = gains[is_large & ~is_slide & (gains > 0)]
            is_degrees = len(turning) > 0 and (np.abs(turning / ANGLES["deg"] - 1) < SAME_UNIT).all()
    angles = angle_unit or ("deg" if is_degrees else AS_IT_IS)
    return [(slide or angles) if is_open else AS_IT_IS for slide, is_open in zip(slides, unstated, strict=True)]


def in_millimetres(samples: Samples) -> str:
    """A message, if the positions of `samples` cannot be in metres."""
    spread = samples.spread
    return f"the positions spread over {spread:.0f}, and look like millimetres; give metres" * (
        spread >= LARGEST_SPREAD
    )


def in_degrees(samples: Samples, seed: int, model: Model | None = None) -> str:
    """A message, if a chain fits the joints of `samples` as degrees or, with a `model`, if only that meets them."""
    some, largest = samples.thinned(100 if model else 2_000), _sizes(samples.joints).max()
    if largest <= LARGEST_RADIANS:
        return ""
    if model is None:
        is_so = "deg" in joint_units(some, np.ones(some.joints.shape[1], bool), "", None, seed)
    else:
        given, converted = (
            _size(model.kinematics.errors(replace(some, joints=joints))[:, :3])
            for joints in (some.joints, np.radians(some.joints))
        )
        is_so = converted < MET * (model.error + NOISE_FLOOR[0]) < given / 5
    return f"the joints reach {largest:.0f}, and look like degrees; give radians" if is_so else ""


def _sizes(joints: Array) -> Array:
    return np.quantile(np.abs(joints), 0.97, axis=0) + 1e-9


def _size(rows: Array) -> float:
    return float(np.median(np.linalg.norm(rows, axis=1))) + 1e-12
