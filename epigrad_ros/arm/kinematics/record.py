"""The model as the kernels read it: one record, so that a call from Python passes one argument and allocates nothing.

Every field has room for the largest arm.
"""

import numpy as np

from epigrad_ros.arm.kinematics.chain import AXIS_PARAMETERS, MAX_JOINTS, TABLE_WIDTH, TOOL_PARAMETERS
from epigrad_ros.compiled import on_stack, record_type

MAX_AXES = 16  # joints that move: twelve, and room for those that mimic them or work a gripper
TERMS = 15  # smooth terms in the error of one joint
MAX_KNOTS = 132
MAX_ESTIMATED = 48  # entries of the drive
MAX_RIVALS = 8
MAX_PARAMETERS = (AXIS_PARAMETERS + TERMS) * MAX_AXES + TOOL_PARAMETERS + MAX_ESTIMATED + 2  # a whole number of vectors
MAX_READOUT = 1024  # features
FAMILIAR_FEATURES = 128
PERTURBATIONS = 64
MAX_LANDMARKS = 40  # points of the body
POINT_WIDTH = 5
GAPS, NEARNESS_FEATURES = 48, 64

INT, REAL, SINGLE = np.int64, np.float64, np.float32

MODEL = record_type(
    # Matrices come first, each a whole number of cache lines.
    ("familiar_root", SINGLE, (FAMILIAR_FEATURES, FAMILIAR_FEATURES)),
    ("familiar_weights", SINGLE, (MAX_AXES + 4, FAMILIAR_FEATURES)),
    ("nearness_root", SINGLE, (NEARNESS_FEATURES, NEARNESS_FEATURES)),
    ("nearness_weights", SINGLE, (GAPS + 1, NEARNESS_FEATURES)),
    ("readout", REAL, ((MAX_AXES + 1 + 6 + MAX_READOUT) * MAX_READOUT,)),  # weights, coefficients, root
    ("root", REAL, (MAX_PARAMETERS * MAX_PARAMETERS,)),
    # Joints
    ("width", INT),
    ("active_count", INT),
    ("active", INT, (MAX_AXES,)),  # the joints that IK moves
    ("mimic_count", INT),
    ("mimics", INT, (MAX_AXES,)),  # the joints that follow others
    ("coupling", REAL, (MAX_JOINTS, MAX_JOINTS)),
    ("offsets", REAL, (MAX_JOINTS,)),
    ("limits", REAL, (MAX_JOINTS, 2)),
    ("lower", REAL, (MAX_JOINTS,)),  # the limits, narrowed to where an answer may lie
    ("upper", REAL, (MAX_JOINTS,)),
    ("middle", REAL, (MAX_JOINTS,)),
    ("seen_lower", REAL, (MAX_JOINTS,)),
    ("seen_upper", REAL, (MAX_JOINTS,)),
    ("extrapolation_weight", REAL, (MAX_JOINTS,)),  # one over the range seen, for a joint of the model
    ("untried_weight", REAL, (MAX_JOINTS,)),  # metres for each unit that any other joint leaves its range
    ("unit", REAL, (MAX_JOINTS,)),  # what counts as one radian
    ("periodic", INT, (MAX_JOINTS,)),  # a whole turn gives the same pose
    ("wraps", INT, (MAX_JOINTS,)),  # readings a whole turn apart mean the same
    ("continuous", INT, (MAX_JOINTS,)),  # and there is no end stop
    # Chain, joint errors and readout
    ("length_scale", REAL),  # metres that count as one radian
    ("axes", INT),
    ("table", REAL, (MAX_AXES + 1, TABLE_WIDTH)),
    ("parameters", INT),
    ("has_joint_errors", INT),
    ("axis_middle", REAL, (MAX_AXES,)),
    ("axis_is_continuous", INT, (MAX_AXES,)),
    ("terms", REAL, (MAX_AXES, TERMS)),
    ("knot_scale", REAL, (MAX_AXES, 3)),  # first knot, knots a unit, intervals
    ("ripple", REAL, (MAX_AXES, MAX_KNOTS)),
    ("ripple_variance", REAL, (MAX_AXES, MAX_KNOTS)),
    ("features", INT),
    # Uncertainty
    ("noise", REAL, (6, 6)),
    ("change_variance", REAL),
    ("centre", REAL, (3,)),
    ("familiar_edge", REAL),
    ("max_variance", REAL),
    ("own_error", REAL, (2,)),  # metres and radians; no joint moves far to gain less
    ("accepted_miss", REAL, (2, 2)),  # metres and radians by which an answer may miss: a position, a pose
    ("perturbations", REAL, (PERTURBATIONS, MAX_AXES)),  # standard normal, for the solver's side steps
    ("rest", REAL, (MAX_JOINTS,)),  # the posture towards which spare joints settle
    ("backlash", REAL, (MAX_AXES, MAX_JOINTS)),  # how far beyond their readings the joints are after an axis moved up
    # The closed form of a six-joint arm. Its lines and points are those with every axis at zero.
    ("closed_form", INT),
    ("wrist_is_parallel", INT),  # whether the fourth axis is parallel to the second and third
    ("directions", REAL, (6, 3)),
    ("pivots", REAL, (6, 3)),  # a point on each axis
    ("wrist_points", REAL, (3, 3)),  # the wrist's centre, its foot on the last axis, and the end of the forearm
    ("inverse_home", REAL, (1, 12)),
    ("inverse_drive", REAL, (6, 6)),
    ("middle_angles", REAL, (6,)),  # of the axes, with the joints in the middle of their limits
    ("middle_joints", REAL, (6,)),
    ("closed_drive", REAL, (6, 6)),
    # The memory of how near the body's parts have come to each other and to the floor
    ("landmark_count", INT),
    ("landmarks", REAL, (MAX_LANDMARKS, POINT_WIDTH)),
    ("gap_count", INT),
    ("nearness_features", INT),  # always all; a loop of a fixed length would be unrolled, and take minutes to compile
    ("gap_ends", np.uint32, (2, GAPS)),  # the two landmarks of each gap
    ("least_gaps", REAL, (GAPS,)),  # m
    ("gap_scale", REAL),  # m
    ("comfort_level", REAL),  # log U, down to which an answer is steered
    ("edge_level", REAL),  # and one near its start; paths, plans and seeds stay within it if they can
    ("refusal_level", REAL),
    # The best chain, and then others that explain the samples as well
    ("rival_count", INT),
    ("rival_floors", REAL, (2,)),
    ("rival_axes", INT, (1 + MAX_RIVALS,)),
    ("rival_tables", REAL, (1 + MAX_RIVALS, MAX_AXES + 1, TABLE_WIDTH)),
)

# What one evaluation of the model leaves for the next step to use.
WORK = record_type(
    ("familiar_features", SINGLE, (FAMILIAR_FEATURES,)),
    ("features", REAL, (MAX_READOUT,)),
    ("slopes", REAL, (MAX_READOUT,)),
    ("sensitivity", REAL, (6, MAX_PARAMETERS)),
    ("frames", REAL, (MAX_AXES + 1, 12)),
    ("motions", REAL, (MAX_AXES, 6)),
    ("jacobian", REAL, (MAX_JOINTS, 6)),
    ("terms", REAL, (MAX_AXES, TERMS)),
    ("gains", REAL, (MAX_AXES,)),
    ("residual", REAL, (1, 6)),
    ("rates", REAL, (1, 6)),
    ("lever", REAL, (1, 3)),  # from the measured point to the tip, in the world (m)
    ("free_axis", REAL, (1, 3)),  # in the world
    ("covariance", REAL, (3, 3)),
    ("noise", REAL, (3, 3)),
    ("noise_share", REAL),
    ("untried", REAL),
    ("inputs", REAL, (MAX_AXES,)),
    ("familiar_inputs", SINGLE, (MAX_AXES + 4,)),
    ("readings", REAL, (MAX_JOINTS,)),
    ("values", REAL, (MAX_AXES,)),  # of the axes, as the readings give them
    ("true_values", REAL, (MAX_AXES,)),  # and with the joint errors
    ("tool", REAL, (1, 12)),
)
workspace = on_stack(WORK)
