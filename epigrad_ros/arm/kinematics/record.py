"""The arm as the kernels read it: one record, so that a call from Python passes one argument and allocates nothing.

Every field has room for the largest arm. The pages that a smaller one leaves untouched cost no memory.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from epigrad_ros.arm.kinematics.chain import AXIS_PARAMETERS, TABLE_WIDTH, TOOL_PARAMETERS
from epigrad_ros.checks import Array

Record = Any  # one element of an array of MODEL or WORK

MAX_JOINTS = 32
MAX_AXES = 16  # joints that move: twelve, and room for those that mimic them or work a gripper
TERMS = 15  # smooth terms in the error of one joint
MAX_KNOTS = 132
MAX_PARAMETERS = (AXIS_PARAMETERS + TERMS) * MAX_AXES + TOOL_PARAMETERS + 2  # a whole number of vectors
MAX_READOUT = 1024  # features
FAMILIAR_FEATURES = 128
CONTRAST_FEATURES = 256
CONTRAST_INPUTS = 3 * MAX_AXES + MAX_AXES
SEEDS = 1024  # a power of two
SEED_POSE = 7  # position and quaternion
MAX_REGIONS = 256
MAX_EXAMPLES = 100_000
EXAMPLE_BLOCK = 256
PERTURBATIONS = 64

_INT, _REAL, _SINGLE = np.int64, np.float64, np.float32

MODEL = np.dtype(
    (
        np.record,
        [
            # Matrices come first, each a whole number of cache lines.
            ("familiar_root", _SINGLE, (FAMILIAR_FEATURES, FAMILIAR_FEATURES)),
            ("familiar_weights", _SINGLE, (MAX_AXES + 4, FAMILIAR_FEATURES)),
            ("seed_poses", _SINGLE, (SEED_POSE, SEEDS)),
            ("seed_joints", _SINGLE, (MAX_AXES, SEEDS)),
            ("contrast_roots", _SINGLE, (2, CONTRAST_FEATURES, CONTRAST_FEATURES)),
            ("contrast_weights", _SINGLE, (CONTRAST_INPUTS + 1, CONTRAST_FEATURES)),
            ("examples", _SINGLE, (MAX_AXES, MAX_EXAMPLES)),
            ("readout", _REAL, ((MAX_AXES + 1 + 6 + MAX_READOUT) * MAX_READOUT,)),  # weights, coefficients, root
            ("root", _REAL, (MAX_PARAMETERS * MAX_PARAMETERS,)),
            # Joints
            ("width", _INT),
            ("active_count", _INT),
            ("active", _INT, (MAX_AXES,)),  # the joints that IK moves
            ("mimic_count", _INT),
            ("mimics", _INT, (MAX_AXES,)),  # the joints that mimic others
            ("coupling", _REAL, (MAX_JOINTS, MAX_JOINTS)),
            ("offsets", _REAL, (MAX_JOINTS,)),
            ("limits", _REAL, (MAX_JOINTS, 2)),
            ("lower", _REAL, (MAX_JOINTS,)),  # the limits, narrowed to where an answer may lie
            ("upper", _REAL, (MAX_JOINTS,)),
            ("middle", _REAL, (MAX_JOINTS,)),
            ("seen_lower", _REAL, (MAX_JOINTS,)),
            ("seen_upper", _REAL, (MAX_JOINTS,)),
            ("extrapolation_weight", _REAL, (MAX_JOINTS,)),  # one over the range seen, for a joint of the model
            ("untried_weight", _REAL, (MAX_JOINTS,)),  # metres for each unit that any other joint leaves its range
            ("unit", _REAL, (MAX_JOINTS,)),  # what counts as one radian
            ("periodic", _INT, (MAX_JOINTS,)),  # a whole turn gives the same pose
            ("continuous", _INT, (MAX_JOINTS,)),
            # Chain, joint_errors and readout
            ("size", _REAL),  # metres that count as one radian
            ("axes", _INT),
            ("table", _REAL, (MAX_AXES + 1, TABLE_WIDTH)),
            ("parameters", _INT),
            ("has_joint_errors", _INT),
            ("terms", _REAL, (MAX_AXES, TERMS)),
            ("knot_scale", _REAL, (MAX_AXES, 3)),  # first knot, knots a unit, intervals
            ("ripple", _REAL, (MAX_AXES, MAX_KNOTS)),
            ("ripple_variance", _REAL, (MAX_AXES, MAX_KNOTS)),
            ("features", _INT),
            # Uncertainty
            ("noise", _REAL, (6, 6)),
            ("change_variance", _REAL),
            ("centre", _REAL, (3,)),
            ("familiar_edge", _REAL),
            ("max_variance", _REAL),
            ("slack", _REAL, (2, 2)),  # metres and radians that an answer may miss by: to a position, to a pose
            ("perturbations", _REAL, (PERTURBATIONS, MAX_AXES)),
            # What was unlearned
            ("guarded", _INT),
            ("joint_box_count", _INT),
            ("joint_boxes", _REAL, (MAX_REGIONS, 2, MAX_JOINTS)),
            ("tool_region_count", _INT),
            ("tool_regions", _REAL, (MAX_REGIONS, 7)),  # a box's two corners, and how far it is inflated
            ("margin", _REAL),
            ("reach", _REAL, (MAX_JOINTS,)),  # no unit of a joint moves the tool further
            ("example_count", _INT),
            ("example_radius", _REAL),
            ("contrasted", _INT),
            ("contrast_edge", _REAL),
            ("contrast_comfort", _REAL),
        ],
    )
)

WORK = np.dtype(
    (
        np.record,
        [
            ("single_features", _SINGLE, (CONTRAST_FEATURES,)),
            ("seed_costs", _SINGLE, (SEEDS,)),
            ("seed_keys", np.int32, (SEEDS,)),
            ("distances", _SINGLE, (EXAMPLE_BLOCK,)),
            ("features", _REAL, (MAX_READOUT,)),
            ("slopes", _REAL, (MAX_READOUT,)),
            ("sensitivity", _REAL, (6, MAX_PARAMETERS)),
            ("frames", _REAL, (MAX_AXES + 1, 12)),
            ("motions", _REAL, (MAX_AXES, 6)),
            ("jacobian", _REAL, (MAX_JOINTS, 6)),
            ("terms", _REAL, (MAX_AXES, TERMS)),
            ("gains", _REAL, (MAX_AXES,)),
            ("residual", _REAL, (1, 6)),
            ("rates", _REAL, (1, 6)),
            ("covariance", _REAL, (3, 3)),
            ("inputs", _REAL, (CONTRAST_INPUTS,)),
            ("single_inputs", _SINGLE, (CONTRAST_INPUTS,)),
            *[
                (name, _REAL, (MAX_JOINTS,))
                for name in ("joints", "readings", "angles", "start", "best", "kept", "heading", "step", "between")
            ],
            ("tool", _REAL, (1, 12)),
            ("target", _REAL, (1, 12)),
            ("quaternion", _REAL, (4,)),
            ("oriented", _INT),
            ("max_step", _REAL),
            ("swept", _INT),
            ("on_path", _INT),
            ("first_cost", _REAL),
            ("mobility", _REAL, (MAX_AXES,)),
            ("leaving", _INT, (2 * MAX_REGIONS + 1,)),
            ("miss", _REAL, (2,)),
            ("variance", _REAL),
        ],
    )
)

_CACHE_LINE = 64


def blank_model() -> Array:
    """An array of one zeroed MODEL that starts on a cache line."""
    room = np.zeros(MODEL.itemsize + _CACHE_LINE, np.uint8)
    first = -room.ctypes.data % _CACHE_LINE
    return room[first : first + MODEL.itemsize].view(MODEL)


def put(record: Record, **fields: Any) -> None:
    """Write scalars, and arrays into the leading corner of their fields."""
    for name, value in fields.items():
        if np.ndim(value):
            record[name][tuple(slice(length) for length in np.shape(value))] = value
        else:
            record[name] = value


def _stack_work(typing_context: Any) -> Any:
    record = numba.from_dtype(WORK)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(context.get_data_type(record))
        room.align = _CACHE_LINE
        return room

    return record(), generate


workspace: Any = intrinsic(_stack_work)  # in a kernel, `workspace()` is an uninitialised WORK on its stack
