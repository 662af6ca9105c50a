"""Each derivative that the kernels use, against finite differences."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.arms import measured, simulated

from epigrad_ros.arm.calibration.causes import cause_motions
from epigrad_ros.arm.calibration.readout_fit import negative_log_evidence
from epigrad_ros.arm.calibration.structure_search import find_chain
from epigrad_ros.arm.ik.goal import ANSWER, GOAL
from epigrad_ros.arm.ik.residual import differentiate_residual, residual
from epigrad_ros.arm.kinematics.chain import Chain, moved, split_poses
from epigrad_ros.arm.kinematics.forward_model import Kinematics, evaluated
from epigrad_ros.arm.kinematics.joint_errors import LEVER, JointErrors
from epigrad_ros.arm.kinematics.joint_space import JointSpace
from epigrad_ros.arm.kinematics.readout import Readout
from epigrad_ros.arm.kinematics.record import WORK
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.scene.body import Body
from epigrad_ros.arm.scene.nearness import survey
from epigrad_ros.arm.scene.nearness_fit import unfamiliarities, write_nearness
from epigrad_ros.compiled import blank_record, put
from epigrad_ros.memory.feature_memory import FeatureMemory

STEP = 1e-6
WIDTH = 5


def random_arm(seed, has_joint_errors=False, readout=False, sag=0.0):
    """Joint 2 slides, joint 4 mimics joint 1, and the chain takes them out of order. The odd seeds have a geared and a
    coupled axis."""
    rng = np.random.default_rng(seed)
    links = np.tile(np.eye(4), (WIDTH + 1, 1, 1))
    links[:, :3, :3] = Rotation.from_quat(rng.normal(size=(WIDTH + 1, 4))).as_matrix()
    links[:, :3, 3] = rng.normal(0, 0.2, (WIDTH + 1, 3))
    columns = np.array([0, 2, 1, 4, 3])
    joints = rng.uniform(-2, 2, (50, WIDTH))
    joints[:, 4] = 0.3 - 0.5 * joints[:, 1]
    space = JointSpace.of(joints)
    chain = Chain.direct(links, columns, 1.0 * (columns != 2))
    if seed % 2:
        chain.drive[[0, 2, 4], [0, 0, 1]], chain.estimated[[0, 4], [0, 1]] = (1.7, -1, 0.4), True
    arm = Kinematics(space, 0.5, chain)
    if has_joint_errors:
        joint_errors = JointErrors.zero(np.quantile(chain.values(joints), [0, 1], axis=0).T, len(joints))
        terms = rng.normal(size=joint_errors.terms.shape) * np.where(
            np.arange(joint_errors.terms.shape[1]) < LEVER, 0.03, sag
        )
        arm = replace(
            arm, joint_errors=replace(joint_errors, terms=terms, ripple=rng.normal(0, 1e-3, joint_errors.ripple.shape))
        )
    if readout:
        arm = replace(
            arm, readout=Readout(FeatureMemory(rng.normal(size=(5, 16)), np.eye(16)), rng.normal(0, 0.3, (6, 16)))
        )
    return arm, joints[0]


def motion(before, after):
    """The velocity and the spin that take one pose to another, `2 * STEP` later."""
    (start, end), (first, second) = split_poses(np.vstack([before, after]))
    return np.r_[end - start, (Rotation.from_quat(second) * Rotation.from_quat(first).inv()).as_rotvec()] / (2 * STEP)


def joint_jacobians(arm, joints):
    ends = [arm.space.completed(joints + np.outer([-STEP, STEP], np.eye(WIDTH)[joint])) for joint in arm.active]
    return arm.jacobians(joints[None])[1][0].T, np.array([motion(*evaluated(arm.record, pair).poses) for pair in ends])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("has_joint_errors", "readout"), [(False, False), (True, False), (False, True), (True, True)])
def test_the_jacobian_in_the_joints_is_exact(seed, has_joint_errors, readout):
    np.testing.assert_allclose(*joint_jacobians(*random_arm(seed, has_joint_errors, readout)), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_gradient_of_unfamiliarity_matches_finite_differences(seed):
    """The memory is in single precision, so the steps are long and the match is to a few percent."""
    (arm, _), rng, step = random_arm(seed), np.random.default_rng(seed), 2e-3
    samples, draws = (arm.space.completed(rng.uniform(-size, size, (300, WIDTH))) for size in (0.7, 1.0))
    record, gradients = arm.new_record(), np.empty((len(draws), len(arm.active)))
    write_nearness(record, Body.of(arm.chain, draws, None, None), samples, draws, 0.99, seed)
    survey(record, draws, np.empty((0, 0, 0)), np.empty((0, 0)), np.empty(0), gradients)
    ends = [[arm.space.completed(draws + by * np.eye(WIDTH)[joint]) for joint in arm.active] for by in (step, -step)]
    ahead, behind = (np.column_stack([unfamiliarities(record, rows) for rows in side]) for side in ends)
    assert np.linalg.norm((ahead - behind) / (2 * step) - gradients) < 0.02 * np.linalg.norm(gradients)


def test_leaving_out_the_change_of_the_sag_costs_the_jacobian_no_more_than_the_sag_is():
    np.testing.assert_allclose(*joint_jacobians(*random_arm(0, has_joint_errors=True, sag=1e-4)), atol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_the_sensitivity_to_links_terms_and_ripple_is_exact(seed):
    arm, joints = random_arm(seed, has_joint_errors=True)
    sample = Samples(joints[None], np.zeros((1, 3)), np.array([[0.0, 0, 0, 1]]), np.zeros(1))
    _, (sensitivity,), (splines,) = arm.linearised(sample)

    def numeric(varied):
        return motion(*(evaluated(varied(step).record, joints[None]).poses for step in (-STEP, STEP)))

    links = arm.chain.parameters
    for index, unit in enumerate(np.eye(arm.parameters)):

        def varied(step, unit=unit):
            chain = arm.chain.with_table(moved(arm.chain.table, step * unit[:links]))
            terms = arm.joint_errors.terms + step * unit[links:].reshape(WIDTH, -1)
            return replace(arm, chain=chain, joint_errors=replace(arm.joint_errors, terms=terms))

        if not arm.chain.link_parameters <= index < links:
            np.testing.assert_allclose(sensitivity[:, index], numeric(varied), atol=1e-6)
    for axis, spline in enumerate(splines):
        unit = np.zeros_like(arm.joint_errors.ripple)
        unit[axis, int(spline[6]) + 1] = 1

        def rippled(step, unit=unit):
            return replace(arm, joint_errors=replace(arm.joint_errors, ripple=arm.joint_errors.ripple + step * unit))

        np.testing.assert_allclose(spline[:6] * spline[8], numeric(rippled), atol=1e-6)


def test_the_sensitivity_of_a_rigid_chain_to_its_estimated_ratios_is_exact():
    arm, joints = random_arm(1)
    sample = Samples(joints[None], np.zeros((1, 3)), np.array([[0.0, 0, 0, 1]]), np.zeros(1))
    (sensitivity,) = arm.linearised(sample)[1]
    assert arm.parameters == arm.chain.link_parameters + 2
    for index in (-2, -1):
        chains = (
            arm.chain.with_table(moved(arm.chain.table, step * np.eye(arm.parameters)[index])) for step in (-STEP, STEP)
        )
        np.testing.assert_allclose(
            sensitivity[:, index], motion(*(chain.frames_at(joints)[:, -1] for chain in chains)), atol=1e-6
        )


def test_the_causes_of_a_change_move_the_tool_as_the_changes_themselves_do():
    arm, joints = random_arm(0)
    centre, (pose,) = np.array([0.1, 0.2, 0.3]), evaluated(arm.record, joints[None]).poses
    (motions,), rows = cause_motions(arm, joints[None], centre), pose.reshape(4, 3)
    for index, unit in enumerate(np.eye(12)):
        ends = []
        for base_shift, base_turn, tool_shift, tool_turn in (step * unit.reshape(4, 3) for step in (-STEP, STEP)):
            base, tool = (Rotation.from_rotvec(turn).as_matrix() for turn in (base_turn, tool_turn))
            origin = base @ (rows[3] + arm.size * tool_shift @ rows[:3] - centre) + centre + arm.size * base_shift
            ends.append(np.r_[(base @ rows[:3].T @ tool).T.ravel(), origin])
        np.testing.assert_allclose(motions[:, index], motion(*ends), atol=1e-6)


def test_the_gradient_of_the_readouts_evidence_is_exact():
    rng = np.random.default_rng(0)
    settings, arguments = rng.normal(0, 0.5, 10), [rng.normal(size=shape) for shape in ((40, 3), (40, 3), (4, 16))]
    ends = [
        [negative_log_evidence(settings + step * unit, *arguments)[0] for step in (-STEP, STEP)] for unit in np.eye(10)
    ]
    np.testing.assert_allclose(
        negative_log_evidence(settings, *arguments)[1], np.diff(ends)[:, 0] / (2 * STEP), atol=1e-7
    )


def test_the_chain_found_has_pybullets_poses_many_turns_from_its_samples():
    arm = simulated("xarm6")
    chain = find_chain(Samples(*measured(arm, 40), np.zeros(40))).chain
    joints = np.random.default_rng(1).uniform(-50, 50, (100, 6))
    np.testing.assert_allclose(chain.poses(joints)[0], arm.poses(joints)[0], atol=1e-5)


@numba.njit
def _linearise_residual(models, goals, works, answers):
    error = residual(models[0], goals[0], works[0], answers[0])
    differentiate_residual(models[0], goals[0], works[0])
    return error


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("is_free", [False, True])
def test_the_jacobian_of_a_tip_with_a_free_axis_is_exact(seed, is_free):
    (arm, joints), (goals, works, answers) = random_arm(seed, True, True), map(blank_record, (GOAL, WORK, ANSWER))
    put(goals[0], oriented=True, has_tip=True, tip=[[0.1, -0.2, 0.05]], is_free=is_free, free_axis=[[0.6, 0.0, 0.8]])
    put(goals[0], target=evaluated(arm.record, joints[None]).poses)

    def error_at(place):
        put(answers[0], joints=place)
        return np.array(_linearise_residual(arm.record, goals, works, answers))

    nudges = STEP * np.eye(WIDTH)[arm.active]
    slopes = [(error_at(joints - nudge) - error_at(joints + nudge)) / (2 * STEP) for nudge in nudges]
    error_at(joints)
    np.testing.assert_allclose(works[0].jacobian[arm.active], slopes, atol=1e-6)
