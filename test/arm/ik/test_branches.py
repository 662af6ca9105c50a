"""Every branch, the start's branch, singularities, and the size of a step."""

import functools

import numpy as np
import pytest
from support.arms import EXACT, NOISE, angles, distances, learned, reaches, simulated, swept
from support.ik import COBOT, HOBBY, INDUSTRIAL, SEGMENTS, Queries, random_segments
from support.tasks import ABOVE_THE_TABLE, STRAIGHT_ELBOWS, branches_of, same_turns, table_top

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import JointBox

SIX_JOINTS = {"industrial": INDUSTRIAL, "cobot": COBOT, "xarm6": "xarm6", "random": tuple(random_segments(6))}


@functools.cache
def pair(model, noise=EXACT):
    return simulated(model), learned(simulated(model), 200, noise=noise)


@pytest.mark.parametrize("name", SIX_JOINTS)
def test_every_branch_reaches_the_pose_and_one_is_the_one_that_made_it(name):
    (arm, memory), rng = pair(SIX_JOINTS[name]), np.random.default_rng(0)
    goals, starts, found = arm.random_joints(400, rng), arm.random_joints(400, rng), []
    for goal, start, *pose in zip(goals, starts, *arm.poses(goals), strict=True):
        answers = np.array([answer.joints for answer in memory.solve_all(*pose, start)])
        assert reaches(arm, answers, *pose).all()
        assert (np.diff(distances(answers, start)) >= 0).all()
        assert (same_turns(answers[:, None], answers) + np.eye(len(answers)) > 0.009).all()
        found.append(same_turns(answers, goal).min() < 0.02)
    assert np.mean(found) >= 0.995


def test_a_cobot_has_eight_branches_above_the_table_less_those_that_are_unlearned():
    arm, start = simulated(COBOT), ABOVE_THE_TABLE["cobot"]
    memory, ((position,), (orientation,)) = learned(arm), arm.poses(start)
    answers = memory.solve_all(position, orientation, start)
    assert len({tuple(sides) for sides in branches_of(arm, "cobot", [each.joints for each in answers])}) == 8
    assert answers[0].uncertainty == pytest.approx(memory.solve(position, orientation, start).uncertainty, abs=1e-5)
    memory.unlearn(JointBox([-np.inf] * 6, [np.inf, np.inf, 0, np.inf, np.inf, np.inf]))
    assert [each.joints[2] > 0 for each in memory.solve_all(position, orientation, start)] == [True] * 4
    assert memory.solve_all(5 * position, orientation) == []


@pytest.mark.parametrize(("model", "oriented"), [("panda", True), (HOBBY, True), (HOBBY, False)])
def test_other_arms_get_distinct_answers_too(model, oriented):
    arm, memory = pair(model)
    queries, counts = Queries.draw(arm, 30, False, np.random.default_rng(0)), []
    for position, orientation, start in zip(queries.positions, queries.quaternions, queries.starts, strict=True):
        answers = [each.joints for each in memory.solve_all(position, orientation if oriented else None, start)]
        assert reaches(arm, answers, position, orientation if oriented else None).all()
        counts.append(len(answers))
    assert 1.1 < np.mean(counts) < 12


def test_solve_all_names_bad_input_and_a_memory_that_is_not_ready():
    with pytest.raises(EpigradError, match="not ready"):
        ArmMemory(["a", "b"]).solve_all([0, 0, 0])
    for arguments, words in (
        (([0, np.nan, 0],), "position entry 1 is NaN"),
        (([0, 0, 1], None, [0]), "start has 1 values"),
    ):
        with pytest.raises(EpigradError, match=words):
            pair(COBOT)[1].solve_all(*arguments)


@pytest.mark.parametrize("name", STRAIGHT_ELBOWS)
@pytest.mark.parametrize("streamed", [False, True])
def test_a_target_on_the_starts_branch_is_answered_on_it(name, streamed):
    arm, rng = simulated(SEGMENTS[name]), np.random.default_rng(0)
    memory = swept(arm, rng) if streamed else pair(SEGMENTS[name], NOISE)[1]
    start, goals = np.array(ABOVE_THE_TABLE[name], float), arm.random_joints(8000, rng)
    own = branches_of(arm, name, start)
    goals = goals[(branches_of(arm, name, goals) == own).all(axis=1)]
    table = table_top(arm, name, 500, rng)
    found = memory.solve_many(*arm.poses(goals), start)
    is_own = (branches_of(arm, name, found.joints) == own).all(axis=1)
    is_own |= same_turns(found.joints, goals) < 0.1  # at a singularity, where the noise decides the side
    assert (found.success & is_own).mean() >= 0.995
    found = memory.solve_many(table.positions, table.quaternions, start)
    assert found.success.mean() > 0.97
    assert (branches_of(arm, name, found.joints[found.success]) == own).all()


@pytest.mark.parametrize("model", [COBOT, "xarm6"])
def test_turning_only_the_tool_turns_only_the_last_joint(model):
    arm, memory = pair(model, NOISE)
    start = np.array(ABOVE_THE_TABLE["cobot"] if model is COBOT else arm.home, float)
    for angle in np.radians([60, 90, -90, 120, 150, -170]):
        goal = start + angle * np.eye(6)[5]
        (position,), (orientation,) = arm.poses(goal)
        np.testing.assert_allclose(memory.solve(position, orientation, start).joints, goal, atol=0.02)


@pytest.mark.parametrize("model", [COBOT, INDUSTRIAL])
@pytest.mark.parametrize("seed", range(3))
def test_an_arm_with_a_straight_wrist_stays_where_it_is_and_follows_a_line_through_there(model, seed):
    arm, straight = simulated(model), np.array([0.2, -1.0, 1.2, -0.7, 0.0, 0.3])
    memory, ((position,), (orientation,)) = learned(arm, 150, seed, NOISE), arm.poses(straight)
    for call in memory.solve, memory.step:
        answer = call(position, orientation, straight)
        assert answer.success
        assert np.abs(answer.joints - straight).max() < 0.1
    way = straight + np.outer(np.linspace(-0.2, 0.2, 201), [0.3, 0, 0.2, 0, 1, 0])
    positions, orientations = arm.poses(way)
    path = memory.solve_path(positions, orientations, way[0])
    assert path.success.all()
    assert np.abs(np.diff(path.joints, axis=0)).max() < 0.15
    assert np.abs(path.joints[-1] - way[-1]).max() < 0.05
    assert reaches(arm, path.joints, positions, orientations, 3e-3, 1e-2).all()


def test_a_step_is_no_longer_than_its_limit_and_jumps_to_no_other_branch():
    (arm, memory), rng = pair(COBOT, NOISE), np.random.default_rng(0)
    starts = arm.random_joints(600, rng)
    positions, orientations = arm.poses(starts)
    targets = list(zip(positions + rng.normal(0, 0.03, positions.shape), orientations, starts, strict=True))
    for limit in 0.1, 0.5, 5.0:
        steps = [memory.step(*target, max_step=limit) for target in targets]
        joints = np.array([step.joints for step in steps])
        moves = np.abs(joints - starts).max(axis=1)
        assert moves.max() <= limit
        assert "discontinuous" in {step.status for step in steps}
        assert (branches_of(arm, "cobot", joints) == branches_of(arm, "cobot", starts))[moves > 0.9].all()
    with pytest.raises(EpigradError, match="max_step is nan"):
        memory.step(*targets[0], max_step=np.nan)


def test_five_joints_reach_rounded_poses_and_do_not_call_a_reachable_position_out_of_reach():
    arm, memory = pair(HOBBY)
    positions, orientations = arm.poses(0.9 * arm.random_joints(300, np.random.default_rng(0)))
    found = memory.solve_many(positions.round(4), orientations.round(4))
    assert found.success.all()
    assert angles(arm.poses(found.joints)[1], orientations).max() < 1e-3
    start = np.array([0, 0.4, 0.8, 0.5, 0])
    (position,), (orientation,) = arm.poses(start)
    assert memory.step(position + np.array([0, 0.03, 0]), orientation, start).status == "position only"
