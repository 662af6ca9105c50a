"""Units and angle conventions that a table does not state: worked out where the numbers allow it, else refused."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.calibration.structure_search import ChainFit, find_chain
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.kinematics.transforms import ORIGIN, Z
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.columns import ANGLES, LENGTHS

WIDEST_IN_METRES = 12.0  # no arm's workspace is wider
WIDEST_IN_CENTIMETRES = 350.0  # nor is one that is logged in centimetres wider than this
LARGEST_RADIANS = 7.0  # a full turn and a little
RIGID = 0.025  # a chain that misses by less than this share of the workspace confirms the units
CHAIN_LIKE = 0.25  # and one that misses by more than this has explained nothing
CLEARLY = 2.0  # one reading of the numbers wins if it leaves this many times less error
PROBES = 200

ROTATION_VECTOR = "rotvec"
USUAL_CONVENTIONS = ("xyz", "XYZ", "ZYX", "zyx", "ZYZ", ROTATION_VECTOR)


def length_unit(positions: Array, known: Samples | None) -> str:
    """The unit of positions, by their size or by that of `known` samples of the same arm."""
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


def joint_units(
    samples: Samples, unstated: Array, angle_unit: str, length_unit: str, known: Samples | None, seed: int
) -> list[str]:
    """A unit for each `unstated` joint column: all angles in one unit, but perhaps one sliding joint.

    Values beyond a turn are read in whichever way a rigid chain fits clearly best: that of the `known` samples, if any.
    """
    readings, count = samples.joints[:, unstated], int(unstated.sum())
    largest = np.quantile(np.abs(readings), 0.97, axis=0)
    if (largest.max() <= LARGEST_RADIANS and angle_unit != "deg") or not np.ptp(samples.joints, axis=0).any():
        return [angle_unit or "rad"] * count
    angles = [angle_unit] if angle_unit else ["deg", "rad"] if np.median(largest) > LARGEST_RADIANS else ["rad", "deg"]
    turning = [[angle] * count for angle in angles]
    lengths = ["m" if size < WIDEST_IN_METRES else "mm" if length_unit == "m" else length_unit for size in largest]
    sliding = [(i, [*units[:i], lengths[i], *units[i + 1 :]]) for units in turning for i in range(count)]
    sliding = [(i, units) for i, units in sliding if np.ptp(readings[:, i]) and {*units} != {"rad", "m"}]

    def converted(units: list[str]) -> Array:
        joints = samples.joints.copy()
        joints[:, unstated] *= [(ANGLES | LENGTHS)[unit] for unit in units]
        return joints

    def slides(chain: Chain, i: int) -> bool:
        return bool(chain.slides[chain.columns == np.flatnonzero(unstated)[i]].any())

    if known is not None and np.ptp(known.joints, axis=0).any():
        chain = find_chain(known, seed).chain
        return min(
            turning + [units for i, units in sliding if slides(chain, i)],
            key=lambda units: np.median(np.linalg.norm(chain.poses(converted(units))[0] - samples.positions, axis=1)),
        )

    def fit(units: list[str]) -> ChainFit:
        return find_chain(Samples(converted(units), samples.positions, None, samples.times), seed)

    errors = []
    for units in turning:
        found = fit(units)
        frames = found.chain.frames_at(converted(units)[:1])[0]
        levers = np.linalg.norm(np.cross(frames[-1, ORIGIN:] - frames[:-1, ORIGIN:], frames[:-1, Z:ORIGIN]), axis=1)
        is_slide = (levers * found.chain.turns > WIDEST_IN_METRES).any()  # read as a tiny turn about a distant axis
        errors.append(1.0 if is_slide else found.position_noise / max(samples.spread, 1e-12))
        if errors[-1] < RIGID:
            return units
    for i, units in sliding:
        found = fit(units)
        if slides(found.chain, i) and found.position_noise < min(min(errors) / CLEARLY, RIGID) * samples.spread:
            return units
    if angle_unit or min(errors) < min(CHAIN_LIKE, max(errors) / CLEARLY):
        return turning[int(np.argmin(errors))]
    raise EpigradError(
        f"the joints reach {largest.max():.4g}, likely degrees or millimetres, but no rigid arm confirms a unit."
        " State it with --angle-unit, and that of a sliding joint in its header, as in 'lift [mm]'"
    )


def quaternions_of(angles: Array, convention: str, unit: str) -> Array:
    """Rows of three angles as quaternions. A convention is `rotvec` or SciPy's: `xyz` fixed axes, `XYZ` moving ones."""
    radians = angles * ANGLES[unit]
    if convention == ROTATION_VECTOR:
        return Rotation.from_rotvec(radians).as_quat()
    try:
        if len(convention) == 3:
            return Rotation.from_euler(convention, radians).as_quat()
    except ValueError:
        pass
    raise EpigradError(f"--euler is {convention!r}; expected three axes, such as xyz or ZYX, or {ROTATION_VECTOR}")


def angle_convention(
    samples: Samples, angles: Array, choices: Sequence[tuple[str, str]], known: Samples | None, seed: int
) -> tuple[str, str]:
    """The convention and unit in which `angles` turn with a chain that was fitted without them.

    Positions do not show how the tool is mounted, and perhaps not the last axis. What remains between the chain's
    orientation and the true one is then a turn about one axis: some direction is mapped alike in every row.
    """
    basis = Samples(samples.joints, samples.positions, None, samples.times) if known is None else known
    rows = slice(None, None, len(angles) // PROBES + 1)
    errors = {}
    if np.ptp(basis.joints, axis=0).any():
        chain = find_chain(basis, seed, indirect=True).chain
        undone = Rotation.from_quat(chain.poses(samples.joints[rows])[1]).inv()
        for choice in choices:
            between = (undone * Rotation.from_quat(quaternions_of(angles[rows], *choice))).as_matrix()
            left, _, right = np.linalg.svd(between.mean(axis=0))
            errors[choice] = np.median(np.linalg.norm(between @ right[0] - left[:, 0], axis=1)) + 1e-6
        best, second = sorted(errors, key=errors.__getitem__)[:2]
        if CLEARLY * errors[best] < errors[second]:
            return best
    raise EpigradError(
        "the orientation's three angles follow no usual convention clearly. State it with --euler and --angle-unit,"
        " or leave them out with --orientation none"
    )


def _size(rows: Array) -> float:
    return float(np.median(np.linalg.norm(rows, axis=1))) + 1e-12
