"""Plans around what was unlearned, judged by PyBullet."""

import numpy as np
import pytest
from support import trust
from support.arms import NOISE, learned, reaches, simulated, swept
from support.scenes import along, blocked_moves, examples, free_joints, learned_freely, touches, unlearn_boxes, world

from epigrad_ros import ArmMemory, EpigradError
from epigrad_ros.arm import JointBox, Sphere, Status, ToolSphere

DOWN = [1, 0, 0, 0]


@pytest.mark.parametrize("scene", ["pillar", "shelf", "table"])
@pytest.mark.parametrize("kind", ["boxes", "examples"])
def test_blocked_moves_are_planned_around_a_scene_by_short_paths(scene, kind):
    arm, rng = world("panda", scene), np.random.default_rng(0)
    memory = swept(arm, rng)
    unlearn_boxes(memory, scene) if kind == "boxes" else memory.unlearn(examples("panda", scene))
    moves = blocked_moves(arm, memory, 200, rng)
    plans = [(ends, plan.joints) for ends in moves if (plan := memory.plan(*ends)).success]
    assert len(plans) >= 0.95 * len(moves)
    for ends, path in plans:
        np.testing.assert_array_equal(path[[0, -1]], ends)
        assert memory.allows_path(path)
    assert np.mean([arm.collides(along(path)).any() for _, path in plans]) <= (0 if kind == "boxes" else 0.01)
    lengths = [np.linalg.norm(np.diff(each, axis=0), axis=1).sum() for pair in plans for each in pair]
    assert sum(lengths[1::2]) < 1.6 * sum(lengths[::2])


def test_targets_behind_the_pillar_are_reached_by_a_plan_where_the_straight_move_is_blocked():
    arm, rng = world("panda", "pillar"), np.random.default_rng(0)
    memory = swept(arm, rng)
    memory.unlearn(examples("panda", "pillar"))
    targets = rng.uniform([-0.55, 0.15, 0.2], [-0.3, 0.4, 0.5], (40, 3))
    plans = [memory.plan(arm.home, position=target, orientation=DOWN) for target in targets]
    assert all(plan.success for plan in plans)
    assert reaches(arm, [plan.joints[-1] for plan in plans], targets, np.tile(DOWN, (40, 1)), 1e-3, 5e-3).all()
    assert not any(arm.collides(along(plan.joints)).any() for plan in plans)
    assert sum(len(plan.joints) > 2 for plan in plans) > 20


def test_a_plan_keeps_to_what_is_familiar_with_nothing_unlearned():
    arm, rng = world("panda", "floor"), np.random.default_rng(0)
    memory, moves = learned_freely(arm, 3000, rng), free_joints(arm, 600, rng).reshape(-1, 2, 7)
    moves = [ends for ends in moves if arm.collides(np.linspace(*ends, 20)).any()]
    plans = [plan for ends in moves if (plan := memory.plan(*ends)).success]
    assert len(plans) > 0.85 * len(moves) > 10
    assert np.mean([arm.collides(along(plan.joints)).any() for plan in plans]) < 0.15
    under = learned(arm).solve([0.45, 0, -0.1], DOWN).joints
    assert (touches(arm, under)[0], memory.plan(arm.home, under).status) == (True, Status.UNFAMILIAR)


def test_a_blocked_way_and_a_forbidden_goal_have_different_statuses():
    arm = simulated("iiwa")
    memory, turn = learned(arm), np.eye(7)[0]
    assert memory.plan(arm.home, arm.home + turn).joints.shape == (2, 7)
    memory.unlearn(JointBox([0.4] + [-np.inf] * 6, [0.6] + [np.inf] * 6))
    for goal, status in ((1, Status.BLOCKED), (0.5, Status.UNLEARNED), (9, Status.UNREACHABLE)):
        plan = memory.plan(arm.home, arm.home + goal * turn)
        assert (plan.success, plan.status, plan.joints.tolist()) == (False, status, [arm.home.tolist()])
        assert plan.message
    memory.unlearn(Sphere([0.4, -0.3, 0.5], 0.05))
    assert memory.plan(arm.home, position=[0.4, -0.3, 0.5]).status == Status.UNLEARNED
    assert ArmMemory(arm.joint_names).plan(arm.home, arm.home).status == Status.NOT_READY


def test_no_plan_passes_a_box_where_the_model_is_only_a_guess():
    arm, rng = simulated("xarm6"), np.random.default_rng(0)
    joints = arm.home + rng.uniform(-0.1, 0.1, (100, 6))
    memory = ArmMemory(arm.joint_names, arm.limits, refuse_unfamiliar=False).learn(
        joints, *arm.measure(joints, rng, *NOISE)
    )
    memory.unlearn(Sphere([0, 0.9, 0.5], 0.1))
    assert [memory.plan(arm.home, arm.home + by * np.eye(6)[0]).status for by in (0.05, 3)] == [
        "solved",
        "too uncertain",
    ]


def test_a_step_across_a_place_is_blocked_and_one_into_it_is_unlearned():
    arm = simulated("xarm6")
    memory, turn = learned(arm), np.eye(6)[0]
    memory.unlearn(JointBox([0.1] + [-np.inf] * 5, [0.2] + [np.inf] * 5))
    statuses = [
        memory.step(*(part[0] for part in arm.poses(arm.home + by * turn)), arm.home).status for by in (0.3, 0.15)
    ]
    assert statuses == [Status.BLOCKED, Status.UNLEARNED]


def test_a_plan_leads_out_of_a_place_that_the_arm_is_in():
    arm = simulated("panda")
    memory = learned(arm)
    memory.unlearn(Sphere(arm.poses(arm.home)[0][0] + [0, 0.1, 0], 0.08))
    plan = memory.plan(arm.home, arm.home + 1.2 * np.eye(7)[0])
    assert (memory.allows(arm.home), plan.success, memory.allows_path(plan.joints)) == (False, True, True)
    assert len(plan.joints) > 2


@pytest.mark.parametrize("name", ["2 joints", "12 joints", "differential", "geared", "continuum"])
def test_other_kinds_of_arm_plan_their_tool_around_a_sphere(name):
    arm, rng = trust.ARMS[name](), np.random.default_rng(0)
    joints = arm.draw(400, rng)
    memory = ArmMemory(arm.joint_names, arm.ranges).learn(joints, *trust.add_noise(*arm.poses(joints), rng, *NOISE))
    planned = 0
    for ends in 0.7 * arm.draw(20, rng).reshape(10, 2, -1):
        way = arm.poses(np.linspace(*ends, 3))[0]
        radius = min(0.02, np.linalg.norm(way[::2] - way[1], axis=1).min() / 3)
        name = memory.unlearn(ToolSphere(way[1], radius))
        if (plan := memory.plan(*ends)).success:
            planned += np.linalg.norm(arm.poses(along(plan.joints))[0] - way[1], axis=1).min() > radius
        memory.lift(name)
    assert planned >= 9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "either"),
        ({"goal": [0] * 7, "position": [0, 0, 1]}, "either"),
        ({"goal": [0] * 7, "orientation": DOWN}, "either"),
        ({"goal": [0, 1]}, "goal"),
        ({"position": [np.nan, 0, 0]}, "NaN"),
    ],
)
def test_a_malformed_plan_is_refused(arguments, cause):
    arm = simulated("panda")
    with pytest.raises(EpigradError, match=cause):
        learned(arm).plan(arm.home, **arguments)
