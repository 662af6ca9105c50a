"""The scene as the kernels read it. It is a record of its own, so that an edit of it leaves the model's alone."""

from epigrad_ros.arm.kinematics.chain import MAX_JOINTS
from epigrad_ros.arm.kinematics.record import INT, MAX_AXES, REAL, SINGLE
from epigrad_ros.compiled import record_type

MAX_REGIONS = 256
MAX_EXAMPLES = 100_000
CLASSIFIER_FEATURES = 256
CLASSIFIER_INPUTS = 3 * MAX_AXES + MAX_AXES
SEEDS = 1024  # a power of two
SEED_POSE = 7  # position and quaternion

SCENE = record_type(
    # The configurations that the scene allows a cold solve to start from, and their poses
    ("seed_poses", SINGLE, (SEED_POSE, SEEDS)),
    ("seed_joints", SINGLE, (MAX_AXES, SEEDS)),
    # Examples
    ("classifier_roots", SINGLE, (2, CLASSIFIER_FEATURES, CLASSIFIER_FEATURES)),
    ("classifier_weights", SINGLE, (CLASSIFIER_INPUTS + 1, CLASSIFIER_FEATURES)),
    ("examples", SINGLE, (MAX_AXES, MAX_EXAMPLES)),
    ("example_count", INT),
    ("example_radius", REAL),
    ("has_classifier", INT),
    ("refusal_level", REAL),  # of the classifier's log-ratio
    ("avoidance_margin", REAL),  # below that level, within which another answer is preferred
    # Boxes and spheres
    ("has_regions", INT),  # of any kind
    ("joint_box_count", INT),
    ("joint_boxes", REAL, (MAX_REGIONS, 2, MAX_JOINTS)),
    ("tool_region_count", INT),
    ("tool_regions", REAL, (MAX_REGIONS, 7)),  # a box's two corners, and how far it is inflated
    ("margin", REAL),  # m
    ("reach", REAL, (MAX_JOINTS,)),  # no unit of a joint moves the tool further (m)
)
