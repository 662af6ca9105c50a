"""Recognise poses that a camera on the wrist took of a marker that stands still. A chain fits those too, backwards."""

import numpy as np

from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.kinematics.chain import PASSIVE, Chain

FEWEST_AXES = 3
BACKWARDS = 0.75  # share of the pairs of joints that the chain must have in the opposite order to that given
APART = 0.2  # share of the arm's length
ADVICE = (
    "the poses are those that a camera on the wrist sees of a fixed marker, so it predicts and solves for that view;"
    " for the camera's own pose, learn the inverted poses, or give a URDF"
)


def is_backwards(chain: Chain, known: PriorKnowledge) -> bool:
    """Whether `chain` runs against the order of the joints, and ends further from its last axis than a tool would."""
    columns = chain.columns[chain.columns != PASSIVE]
    if len(columns) < FEWEST_AXES:
        return False
    ranks = np.argsort(known.in_order(np.arange(len(known.joint_names))))[columns]
    first, second = np.triu_indices(len(ranks), 1)
    sensor, marker = (np.linalg.norm(link[:2, 3]) for link in (np.linalg.inv(chain.links[0]), chain.links[-1]))
    length = np.linalg.norm(chain.links[1:-1, :3, 3], axis=1).sum()
    return bool((ranks[first] > ranks[second]).mean() >= BACKWARDS and marker > max(sensor, APART * length))
