"""The scene as the kernels read it. It is a record of its own, so that an edit of it leaves the model's alone."""

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS, TABLE_WIDTH
from epigrad_ros.arm.kinematics.record import INT, MAX_AXES, POINT_WIDTH, REAL, SINGLE
from epigrad_ros.compiled import record_type

MAX_REGIONS = 256
ARM_SPHERES, MAX_TOOLS, SPHERES_A_TOOL = 64, 16, 4
MAX_SPHERES = ARM_SPHERES + (MAX_TOOLS + 1) * SPHERES_A_TOOL  # a URDF's tool link counts as one more tool
MAX_HULLS, HULL_VERTICES = 48, 256
MAX_PAIRS = MAX_HULLS * (MAX_HULLS - 1) // 2
MAX_EXAMPLES = 100_000
CLASSIFIER_FEATURES = 256
CLASSIFIER_INPUTS = MAX_JOINTS + 3 * MAX_AXES
SEEDS = 1024  # a power of two
SEED_POSE = 7  # position and quaternion
BOX_LOWER, BOX_UPPER = 9, 12  # a box's row has its three axes, and then its corners along them
BINDING, PREFERRED = 0, 1  # two sets of clearances; the second keeps the body out of the tool's regions too

SCENE = record_type(
    # The configurations that the scene allows a cold solve to start from, and their poses
    ("seed_poses", SINGLE, (SEED_POSE, SEEDS)),
    ("seed_joints", SINGLE, (MAX_AXES, SEEDS)),
    # The convex hulls of a URDF, each in the frame of the chain that stands still on it, and the pairs that can touch
    ("hulls", SINGLE, (MAX_HULLS, 3, HULL_VERTICES)),
    # Examples
    ("examples", SINGLE, (MAX_AXES, MAX_EXAMPLES)),
    ("classifier_roots", SINGLE, (MAX_REGIONS, 2, CLASSIFIER_FEATURES, CLASSIFIER_FEATURES)),
    ("classifier_weights", SINGLE, (MAX_REGIONS, CLASSIFIER_INPUTS + 1, CLASSIFIER_FEATURES)),
    ("classifier_tables", REAL, (MAX_REGIONS, MAX_AXES + 1, TABLE_WIDTH)),  # of the chain that each was learned on
    ("has_regions", INT),  # of any kind, or pairs of hulls
    ("classifier_count", INT),
    ("classifier_axes", INT, (MAX_REGIONS,)),
    ("refusal_levels", REAL, (MAX_REGIONS,)),  # of a classifier's log-ratio
    ("avoidance_margins", REAL, (MAX_REGIONS,)),  # below that level, within which another answer is preferred
    ("classifier_slopes", REAL, (MAX_REGIONS,)),  # the most that it usually changes in a radian
    ("example_sets", INT),
    ("example_starts", INT, (MAX_REGIONS + 1,)),
    ("example_radius", REAL),
    # The body
    ("sphere_count", INT),
    ("spheres", REAL, (MAX_SPHERES, POINT_WIDTH)),
    ("hull_frames", INT, (MAX_HULLS,)),
    ("hull_balls", REAL, (MAX_HULLS, 4)),  # a centre and a radius that cover each
    ("pair_count", INT),
    ("pairs", INT, (MAX_PAIRS, 2)),
    ("pair_reach", REAL, (MAX_PAIRS, MAX_JOINTS)),  # no unit of a joint moves one against the other further (m)
    # Boxes and spheres
    ("joint_box_count", INT),
    ("joint_boxes", REAL, (MAX_REGIONS, 2, MAX_JOINTS)),
    ("box_count", INT),
    ("boxes", REAL, (MAX_REGIONS, BOX_UPPER + 3)),  # a sphere is a box of no size
    ("has_tool_regions", INT),
    ("clearances", REAL, (2, MAX_REGIONS, MAX_SPHERES)),  # m that the centre of each of the body's spheres keeps
    ("overshoots", REAL, (2, MAX_REGIONS, MAX_SPHERES)),  # m by which a move may graze that, between two checks
    ("reach", REAL, (MAX_SPHERES, MAX_JOINTS)),  # no unit of a joint moves a sphere further (m)
)
