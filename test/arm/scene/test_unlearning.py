"""Keeping out of what was unlearned, judged by PyBullet."""

import numpy as np
import pytest
from support.arms import NOISE, distances, learned, measured, reaches, sensitivities, simulated

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import JointBox, Status, ToolBox, ToolSphere
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.urdf import Segment, Y, Z


def slab(width, joint, lower, upper):
    chosen = np.arange(width) == joint
    return JointBox(np.where(chosen, lower, -np.inf), np.where(chosen, upper, np.inf))


def test_after_unlearning_what_touches_a_pillar_answers_avoid_it_even_after_later_samples_there():
    with SimulatedArm("panda") as arm:
        arm.add_pillar((0.1, -0.42), 0.06, 1.1)
        memory = learned(arm, 20_000)
        touching = memory.samples.joints[arm.collides(memory.samples.joints)]
        joints = measured(arm, 2400, 1)[0]
        goals, starts = joints[~arm.collides(joints)][:2000].reshape(2, 1000, 7)
        targets = arm.poses(goals)
        assert arm.collides(memory.solve_many(*targets, starts).joints).mean() > 0.02
        memory.unlearn(touching)
        for _ in range(2):
            answers = memory.solve_many(*targets, starts)
            assert reaches(arm, answers.joints, *targets).mean() >= 0.95
            assert arm.collides(answers.joints[answers.success]).mean() <= 0.01
            memory.learn(touching + 0.01, *arm.poses(touching + 0.01))
        assert not memory.allows(touching).any()


def test_unlearning_the_current_pose_gives_another_way_to_the_same_target_until_it_is_lifted():
    arm = simulated("panda")
    memory, ((position,), (orientation,)) = learned(arm), arm.poses(arm.home)
    name = memory.unlearn(arm.home)
    answer = memory.solve(position, orientation, arm.home)
    assert reaches(arm, answer.joints, position, orientation).all()
    assert 0.25 < distances(answer.joints, arm.home) < 1.5
    assert (memory.predict(arm.home).familiarity, [entry.name for entry in memory.unlearned]) == (0, [name])
    memory.lift(name)
    np.testing.assert_allclose(memory.solve(position, orientation, arm.home).joints, arm.home, atol=1e-4)


def test_examples_of_a_posture_keep_out_others_like_them_and_scattered_ones_block_nothing_else():
    arm = simulated("iiwa")
    memory, joints, probes = learned(arm), measured(arm, 2000, 1)[0], measured(arm, 2000, 2)[0]
    name = memory.unlearn(joints[joints[:, 6] > 1.5])
    assert memory.allows(probes[probes[:, 6] > 1.5]).mean() < 0.08
    assert memory.allows(probes[probes[:, 6] < 1]).mean() > 0.95
    memory.lift(name)
    memory.unlearn(joints[:100])
    assert memory.allows(probes).mean() > 0.99


def test_a_joint_box_is_kept_by_every_answer_and_another_branch_is_used():
    arm = simulated("iiwa")
    memory, (joints, *targets) = learned(arm), measured(arm, 500, 1)
    memory.unlearn(slab(7, 3, 0, np.inf))
    answers = memory.solve_many(*targets, joints)
    assert reaches(arm, answers.joints, *targets).mean() > 0.99
    assert (answers.joints[answers.success, 3] < 0).all()


@pytest.mark.parametrize("region", [ToolSphere([0.5, 0, 0.4], 0.1), ToolBox([0.4, -0.1, -np.inf], [0.6, 0.1, 0.5])])
def test_a_tool_region_refuses_targets_in_it_and_stops_a_path_before_it(region):
    arm = simulated("panda")
    memory = learned(arm)
    memory.unlearn(region)
    answer = memory.solve([0.5, 0.09, 0.4], start=arm.home)
    assert (answer.status, answer.joints.tolist()) == (Status.UNLEARNED, arm.home.tolist())
    start = memory.solve([0.5, 0.205, 0.4], start=arm.home).joints
    path = memory.solve_path(np.linspace([0.5, 0.205, 0.4], [0.5, -0.195, 0.4], 41), start=start)
    assert (path.stopped_at, path.status[11]) == (11, Status.UNLEARNED)


def test_no_move_that_is_allowed_crosses_a_thin_region_and_few_others_are_refused():
    arm = simulated("panda")
    memory = learned(arm)
    memory.unlearn(ToolBox([-np.inf, 0.3, 0.2], [np.inf, 0.301, np.inf]))
    memory.unlearn(JointBox([1.0, 0, *[-np.inf] * 5], [1.001, *[np.inf] * 6]))
    verdicts = []
    for ends in measured(arm, 120, 1)[0].reshape(-1, 2, 7):
        joints = np.linspace(*ends, 500)
        positions = arm.poses(joints)[0]
        through_wall = (np.diff(positions[:, 1] > 0.3) & (positions[1:, 2] > 0.2)).any()
        through_box = (np.diff(joints[:, 0] > 1) & (joints[1:, 1] > 0)).any()
        verdicts.append((memory.allows_path(ends), not (through_wall or through_box)))
    allowed, clear = np.array(verdicts).T
    assert 10 < allowed.sum() >= clear.sum() - 2
    assert not (allowed & ~clear).any()


def test_an_arm_inside_a_region_may_leave_it_but_not_come_back():
    arm = simulated("iiwa")
    memory, inside, outside = learned(arm), arm.home, arm.home + np.eye(7)[0]
    memory.unlearn(slab(7, 0, -0.2, 0.2))
    assert memory.allows_path([inside, outside])
    assert not memory.allows_path([inside, outside, -outside])


def test_a_box_on_a_continuous_joint_holds_on_every_turn():
    arm = simulated((Segment("spin", Z, (0.1, 0, 0.2), kind="continuous"), Segment("lift", Y, (0.3, 0, 0), 1.5)))
    memory = learned(arm)
    memory.unlearn(slab(2, 0, 3.0, 3.3))
    assert memory.allows([[3.1, 0], [3.1 - 4 * np.pi, 0], [2.9, 0]]).tolist() == [False, False, True]
    assert not memory.allows_path([[-2.5, 0], [-3.5, 0]])


def test_a_region_unlearned_before_any_sample_holds_once_the_arm_is_learned():
    arm = simulated("panda")
    memory = ArmMemory(arm.joint_names, arm.limits)
    memory.unlearn(ToolSphere([0, 0.5, 0.4], 0.1))
    assert not memory.allows(arm.home)  # with no model, no pose is known to be outside it
    memory.learn(*measured(arm, 40))
    assert memory.allows(arm.home)
    assert memory.solve([0, 0.5, 0.4]).status == Status.UNLEARNED


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        (lambda: [], "empty"),
        (lambda: [0, 1], "2 joints; this memory has 7"),
        (lambda: [np.nan] * 7, "NaN"),
        (lambda: JointBox([0] * 7, [0] * 7), "lower < upper"),
        (lambda: JointBox([-np.inf] * 7, [np.inf] * 7), "everything"),
        (lambda: ToolBox([0, 0], [1, 1]), "expected 3"),
        (lambda: ToolSphere([0, 0, 0], 0), "radius"),
        (lambda: np.zeros((100_001, 7)), "limit"),
    ],
)
def test_a_malformed_place_is_refused_and_unlearns_nothing(place, cause):
    memory = ArmMemory(simulated("panda").joint_names)
    with pytest.raises(EpigradError, match=cause):
        memory.unlearn(place())
    assert memory.unlearned == ()


def test_names_are_unique_and_lifting_an_unknown_one_lists_them():
    memory = ArmMemory(["a", "b"])
    memory.unlearn([0, 0], "table")
    with pytest.raises(EpigradError, match="taken"):
        memory.unlearn([1, 1], "table")
    with pytest.raises(EpigradError, match="there are: table"):
        memory.lift("chair")


@pytest.mark.parametrize("ready", [True, False])
def test_suggestions_are_within_the_limits_and_outside_what_was_unlearned(ready):
    arm = simulated("panda")
    memory = learned(arm, 30 if ready else 3, noise=NOISE)
    memory.unlearn(slab(7, 0, 0, np.inf))
    joints = memory.suggest(10)
    assert ((arm.limits[:, 0] <= joints) & (joints <= arm.limits[:, 1])).all()
    assert (joints[:, 0] < 0).all()
    assert len(np.unique(joints, axis=0)) == 10


def test_suggested_samples_teach_more_than_random_ones():
    """Judged by the variance that they leave in the exact chain, which no single draw of the noise blurs."""
    arm = simulated("panda")
    chain = learned(arm).chain
    probes = sensitivities(arm, chain, measured(arm, 500, 99)[0])[:, :3].reshape(1500, -1)

    def variance(joints):
        rows = (sensitivities(arm, chain, joints) / np.repeat(NOISE, 3)[:, None]).reshape(-1, chain.parameters)
        return np.trace(np.linalg.solve(rows.T @ rows, probes.T @ probes))

    memories = [learned(arm, 20, seed, NOISE) for seed in range(6)]
    asked = [variance(np.vstack([memory.samples.joints, memory.suggest(20)])) for memory in memories]
    assert np.mean(asked) < 0.92 * np.mean([variance(measured(arm, 40, seed)[0]) for seed in range(6)])
