"""From samples to a confirmed model, for an arm that has a URDF."""

from dataclasses import replace

import numpy as np

from epigrad_ros.arm.calibration import shortfall
from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.calibration.model_fit import ModelFit, Outcome
from epigrad_ros.arm.calibration.shortfall import CONTRADICTED, Shortfall
from epigrad_ros.arm.kinematics.chain import Chain
from epigrad_ros.arm.thinning import distinct_poses
from epigrad_ros.arm.urdf.robot import UNSURE, Robot, unsureness

HOPELESS = 8.0  # times a close misfit; the best chain is then not of this arm
SAME_ARM = 0.25  # share of the arm's length by which a link may differ from the URDF's
INVERSE_GAIN = 0.5  # of the misfit, to which inverting the poses must cut it
PLACED = 2.0  # times as unsure as the URDF alone, up to which the samples have placed the sensor and the marker


def fit_to_urdf(model_fit: ModelFit, robot: Robot, start: Chain | None) -> Outcome:
    samples, nominal = model_fit.samples, robot.nominal
    if (count := distinct_poses(samples.joints)) < model_fit.fewest or not samples.spread:
        return Shortfall(f"it has {count} samples at different poses, and needs at least {model_fit.fewest}")
    if (lack := shortfall.millimetres(samples)) is not None:
        return replace(lack, message=f"{CONTRADICTED}: {lack.message}")
    chain, misfit = nominal.search(samples, start)
    if (
        misfit > 1
        and samples.outputs > 3
        and nominal.search(samples.inverted())[1] < INVERSE_GAIN * min(misfit, HOPELESS)
    ):
        return Shortfall("the poses are those that a camera on the arm sees", is_inverted=True)
    stretch = np.linalg.norm((chain.links - nominal.chain.links)[1:-1, :3, 3], axis=1).max(initial=0) / nominal.length
    outcome = model_fit.run(chain, non_rigid=False) if misfit < HOPELESS and stretch < SAME_ARM else None
    if outcome is not None and not isinstance(outcome, Model):
        return outcome
    if outcome is not None:
        unsure = unsureness(outcome.kinematics, robot.layout)
        if misfit < 1 and np.median(unsure) > max(PLACED * robot.model.max_uncertainty, outcome.max_uncertainty):
            return Shortfall(
                "the samples do not yet show where the sensor and the marker are; move more joints further"
            )
        if outcome.error < shortfall.USEFUL * samples.spread or misfit < 1:
            limit = min(UNSURE * unsure.max(), PLACED * robot.model.max_uncertainty)
            return replace(outcome, max_uncertainty=max(outcome.max_uncertainty, limit))
    return Shortfall(
        f"{CONTRADICTED}; check the order of the joints ({', '.join(robot.layout.joint_names)}), that they are in"
        f" radians, and that the marker is fixed to '{robot.tool}' and the sensor to '{robot.layout.root}'"
    )
