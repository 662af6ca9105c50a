"""Orientations as tables hold them: quaternions in either order, three angles of some convention, or markers."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.calibration.structure_search import find_chain
from epigrad_ros.arm.calibration.units import ANGLES, LARGEST_RADIANS
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.urdf.registration import best_rotation
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.files.columns import Column
from epigrad_ros.files.options import Options

CLEARLY = 2.0  # one reading of the numbers wins if it leaves this many times less error
PROBES = 200
ROTATION_VECTOR, QUATERNION_ORDERS = "rotvec", ("xyzw", "wxyz")
USUAL_CONVENTIONS = ("xyz", "XYZ", "ZYX", "zyx", "ZYZ", ROTATION_VECTOR)
RIGID, IN_LINE = 0.05, 0.05  # shares of the markers' span: by which they may shift, and must stand off one line

Choice = tuple[str, str]  # a convention, and the unit of its angles


def choices_of(columns: Sequence[Column], values: Array, options: Options) -> list[Choice]:
    """What the `values` of an orientation may be, the likeliest first."""
    if len(columns) == 4:
        letters = "".join(column.key.rstrip("0123456789_")[-1:] for column in columns)
        stated = (
            letters if sorted(letters) == sorted("xyzw") else options.quaternion or "xyzw" * bool(options.orientation)
        )
        return [(order, "") for order in ([stated] if stated else QUATERNION_ORDERS)]
    if columns[0].unit:
        units = [columns[0].unit]
    elif np.nanquantile(np.abs(values), 0.97, axis=0).max() > LARGEST_RADIANS:
        units = ["deg"]
    else:  # some controllers show only the joints in degrees
        units = ["rad"] if options.angle_unit != "deg" else ["deg"] if options.euler else ["deg", "rad"]
    return [(kind, unit) for unit in units for kind in ([options.euler] if options.euler else USUAL_CONVENTIONS)]


def quaternions_of(values: Array, convention: str, unit: str) -> Array:
    """A convention is the order of a quaternion, `rotvec`, or SciPy's: `xyz` about fixed axes, `XYZ` about moving."""
    if values.shape[1] == 4:
        return values[:, [convention.index(part) for part in "xyzw"]]
    if unit not in ANGLES:
        raise EpigradError(f"the orientation is in '{unit}'; expected one of: {', '.join(ANGLES)}")
    if convention == ROTATION_VECTOR:
        return Rotation.from_rotvec(values * ANGLES[unit]).as_quat()
    try:
        if len(convention) == 3:
            return Rotation.from_euler(convention, values * ANGLES[unit]).as_quat()
    except ValueError:
        pass
    raise EpigradError(f"--euler is {convention!r}; expected three axes, such as xyz or ZYX, or {ROTATION_VECTOR}")


def fitting_choice(
    samples: Samples, values: Array, choices: Sequence[Choice], known: Samples | None, seed: int
) -> Choice | None:
    """The one under which `values` clearly turn with a chain that was fitted without them.

    Positions do not show how the tool is mounted, and perhaps not the last axis. What remains between the chain's
    orientation and the true one is then a turn about one axis: some direction is mapped alike in every row.
    """
    rows = slice(None, None, len(values) // PROBES + 1)
    for basis in (known, samples):
        if basis is None or not np.ptp(basis.joints, axis=0).any():
            continue
        positions, turns = find_chain(basis, seed, indirect=True).chain.poses(samples.joints[rows])
        sensor = Rotation.from_matrix(best_rotation(positions, samples.positions[rows]))
        undone, errors = (sensor * Rotation.from_quat(turns)).inv(), {}
        for choice in choices:
            between = (undone * Rotation.from_quat(quaternions_of(values[rows], *choice))).as_matrix()
            left, _, right = np.linalg.svd(between.mean(axis=0))
            errors[choice] = np.median(np.linalg.norm(between @ right[0] - left[:, 0], axis=1)) + 1e-6
        best, second = sorted(errors, key=errors.__getitem__)[:2]
        if CLEARLY * errors[best] < errors[second]:
            return best
    return None


def poses_of_markers(markers: Array) -> tuple[Array, Array]:
    """The poses (N, 3), (N, 4) of a body with `markers` (N, K, 3), which are NaN or zero where they were not seen.

    Its origin is the first marker, its x axis points to the second, and the next that is off that line lies in its xy
    plane. A row in which too few were seen gives NaN.
    """
    seen: Array = np.asarray(np.isfinite(markers).all(axis=2) & markers.any(axis=2))
    if not (whole := markers[seen.all(axis=1)][:2_000]).size:
        raise EpigradError("no row has all markers; name the columns of those to use with --position")
    gaps = np.linalg.norm(whole[:, :, None] - whole[:, None], axis=3)
    usual = np.median(gaps, axis=0)
    if np.median(np.abs(gaps - usual), axis=0).max() > RIGID * usual.max():
        raise EpigradError("its several positions move against each other; name the tool's with --position")
    shape = np.median((whole - whole[:, :1]) @ best_rotation(np.broadcast_to(whole[0], whole.shape), whole), axis=0)
    x = shape[np.argmax(usual[0] > IN_LINE * usual.max())]
    normals = np.cross(x, shape)
    if not (is_off := np.linalg.norm(normals, axis=1) > IN_LINE * usual.max() * np.linalg.norm(x)).any():
        raise EpigradError("its markers lie on one line, so they give no pose; name one with --position")
    axes = np.array([x, np.cross(normals[is_off.argmax()], x), normals[is_off.argmax()]])
    shape = shape @ (axes / np.linalg.norm(axes, axis=1, keepdims=True)).T
    poses = np.full((len(markers), 7), np.nan)
    for pattern in np.unique(seen, axis=0):
        part, rows = shape[pattern], (seen == pattern).all(axis=1)
        if len(part) > 2 and np.linalg.svd(part - part.mean(axis=0), compute_uv=False)[1] > IN_LINE * usual.max() / 2:
            points = markers[rows][:, pattern]
            turns = best_rotation(np.broadcast_to(part, points.shape), points)
            poses[rows] = np.hstack(
                [points.mean(axis=1) - turns @ part.mean(axis=0), Rotation.from_matrix(turns).as_quat()]
            )
    return poses[:, :3], poses[:, 3:]
