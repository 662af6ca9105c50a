"""What was unlearned holds: for the whole body, along whole moves, and whatever happens later."""

import copy
import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.arms import NOISE, learned, measured, simulated, swept
from support.scenes import SCENES, along, blocked_moves, chained_moves, examples, unlearn_boxes, world

from epigrad_ros import ArmMemory
from epigrad_ros.archive import Section, flattened
from epigrad_ros.arm import Box, JointBox, Sphere, ToolBox, ToolSphere
from epigrad_ros.simulation.sensor import add_noise

DOWN = [1, 0, 0, 0]
TABLE = Box([-np.inf] * 3, [np.inf, np.inf, 0.05])
CAMERA = Rotation.from_rotvec([0.3, -0.2, 0.9])


@functools.cache
def _furnished():
    arm = simulated("panda")
    memory, posture = learned(arm, 300, noise=NOISE), measured(arm, 2000, 3)[0]
    memory.unlearn(examples("panda", "pillar")[:1000])
    memory.unlearn(posture[posture[:, 1] < -1.3])
    memory.unlearn(JointBox([-np.inf, 1.2] + [-np.inf] * 5, [np.inf] * 7))
    memory.unlearn(Sphere([0.4, -0.3, 0.6], 0.1))
    memory.unlearn(TABLE)
    return memory, measured(arm, 3000, 4)[0]


def furnished():
    """A Panda's memory with a place of each kind, and configurations to probe it with."""
    memory, probes = _furnished()
    return copy.deepcopy(memory), probes


def unlearn_more(memory, rng):
    arm, kind = simulated("panda"), rng.integers(4)
    joints = arm.random_joints(3000, rng)
    (centre,), joint = arm.poses(joints[0])[0], rng.integers(7)
    places = [joints[joints[:, joint] > np.quantile(joints[:, joint], 0.8)], joints[:20], Sphere(centre, 0.05)]
    memory.unlearn([*places, Box(centre - 0.05, centre + 0.05, Rotation.random(rng=rng).as_quat())][kind])
    return memory


def learn_in_the_pillar(memory, rng):
    arm = simulated("panda")
    joints = np.clip(rng.choice(examples("panda", "pillar"), 1000) + rng.normal(0, 0.05, (1000, 7)), *arm.limits.T)
    return memory.learn(joints, *arm.measure(joints, rng, *NOISE))


def forget_some(memory, rng):
    memory.forget(rng.choice(memory.samples.joints, 50))
    return memory


def repack(memory, _):
    return ArmMemory.unpack(Section(dict(flattened(memory.pack()))))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([unlearn_more, learn_in_the_pillar, forget_some, repack]), min_size=2, max_size=4),
    st.integers(0, 99),
)
def test_no_later_call_but_lift_allows_more(calls, seed):
    (memory, probes), rng = furnished(), np.random.default_rng(seed)
    moves = np.stack([probes[:200], probes[:200] + rng.normal(0, 0.3, (200, 7))], axis=1)
    for call in calls:
        before = np.r_[memory.allows(probes), [memory.allows_path(move) for move in moves]]
        memory = call(memory, rng)
        after = np.r_[memory.allows(probes), [memory.allows_path(move) for move in moves]]
        # A new fit moves the body by a fraction of a millimetre, which decides a pose that lies just on a box.
        assert (after & ~before).sum() <= (2 if call in (learn_in_the_pillar, forget_some) else 0)
    assert 0.1 < after.mean() < 0.6


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.floats(-0.04, 0.002), st.booleans())
def test_no_move_takes_the_tool_deeper_into_a_place_than_it_began(seed, gap, is_box):
    arm, rng, memory = simulated("panda"), np.random.default_rng(seed), learned_once()
    start, normal = 0.8 * arm.random_joints(1, rng)[0] + 0.2 * arm.home, Rotation.random(rng=rng)
    centre = arm.poses(start)[0][0] + normal.apply([0, 0, 0.05 + gap])
    box = ToolBox([-np.inf, -np.inf, -0.05], [np.inf, np.inf, 0.05], normal.as_quat(), centre)
    name = memory.unlearn(box if is_box else ToolSphere(centre, 0.05))
    ends = np.clip(start + rng.normal(0, 0.3, (30, 7)), *arm.limits.T)
    allowed = [end for end in ends if memory.allows_path([start, end])]
    memory.lift(name)
    assert allowed
    for end in allowed:
        offsets = normal.inv().apply(arm.poses(np.linspace(start, end, 200))[0] - centre)
        gaps = (np.abs(offsets[:, 2]) if is_box else np.linalg.norm(offsets, axis=1)) - 0.05
        assert gaps.min() > min(gap, 0) - 1e-4


@functools.cache
def learned_once():
    return learned(simulated("panda"))


@pytest.mark.parametrize("start", [-0.15, 0.19])
def test_a_move_out_of_a_joint_box_may_not_pass_through_its_middle(start):
    arm = simulated("iiwa")
    memory, turn = learned(arm), np.eye(7)[0]
    memory.unlearn(JointBox([-0.2] + [-np.inf] * 6, [0.2] + [np.inf] * 6))
    verdicts = [
        memory.allows_path([arm.home + start * turn, arm.home + end * np.sign(start) * turn]) for end in (1, -1)
    ]
    assert verdicts == [True, False]


def moved_camera(arm, joints):
    positions, orientations = arm.poses(joints)
    return CAMERA.apply(positions) + np.array([0.3, -0.1, 0.05]), (CAMERA * Rotation.from_quat(orientations)).as_quat()


CHANGES = {  # what is measured at the readings, and by how much the true joints now exceed those
    "camera": (moved_camera, np.zeros(7)),
    "slip": (lambda arm, joints: arm.poses(joints), 0.2 * np.eye(7)[1]),
    "both": (moved_camera, -0.15 * np.eye(7)[3]),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("call", ["observe", "learn"])
def test_places_stay_where_they_are_when_the_camera_moves_or_a_joint_slips(change, call):
    (memory, probes), arm, rng, (sense, slip) = (
        furnished(),
        simulated("panda"),
        np.random.default_rng(0),
        CHANGES[change],
    )
    probes = probes[(np.abs(probes - arm.limits.mean(axis=1)) < np.ptp(arm.limits, axis=1) / 2 - 0.2).all(axis=1)]
    before, joints = memory.allows(probes), 0.9 * arm.random_joints(150, rng) + 0.1 * arm.home
    getattr(memory, call)(joints, *add_noise(*sense(arm, joints + slip), rng, *NOISE), 1000 + np.arange(150))
    assert (memory.ready, memory.report.changes) == (True, 1)
    assert np.mean(repack(memory, rng).allows(probes - slip) != before) < 0.003
    memory.forget(between=(1000, 2000))
    assert np.mean(memory.allows(probes) != before) < 0.003


@pytest.mark.parametrize("seed", range(3))
def test_a_table_follows_the_camera_though_the_arm_is_learned_anew_in_one_place(seed):
    arm, rng, times = simulated("panda"), np.random.default_rng(seed), np.arange(240)[:, None] / 10
    memory = learned(arm, 300, seed, NOISE)
    memory.unlearn(Box([-2, -2, -1], [2, 2, 0.05]))

    def observe(joints):
        positions, orientations = arm.measure(joints, rng, *NOISE)
        memory.observe(joints, positions + np.array([0, 0, 0.05]), orientations)
        table = memory.unlearned[0].region
        return (table.origin + Rotation.from_quat(table.orientation.copy()).apply([0.4, 0, table.upper[2]]))[2]

    near_home = arm.home + 0.06 * np.sin(rng.uniform(0.5, 2, 7) * times + rng.uniform(0, 6, 7))
    heights = [(observe(rows), memory.ready) for rows in np.split(near_home, 12)]
    assert "sensor" not in memory.report.change
    assert [height for height, ready in heights if ready] == pytest.approx(
        [0.1] * sum(r for _, r in heights), abs=0.003
    )
    assert heights[-1][1]
    assert observe(arm.random_joints(100, rng)) == pytest.approx(0.1, abs=0.001)


def test_a_box_that_is_given_while_the_memory_adapts_is_in_the_new_frame():
    arm, rng = simulated("panda"), np.random.default_rng(0)
    memory, joints = learned(arm, 300, noise=NOISE), arm.home + np.cumsum(rng.normal(0, 0.02, (10, 7)), axis=0)
    memory.unlearn(TABLE)

    def raised(rows):
        positions, orientations = arm.measure(rows, rng, *NOISE)
        return positions + np.array([0, 0, 0.05]), orientations

    memory.observe(joints, *raised(joints))
    assert not memory.ready
    memory.unlearn(TABLE)
    memory.observe(joints := arm.random_joints(60, rng), *raised(joints))
    assert [place.region.upper[2] for place in memory.unlearned] == pytest.approx([0.1, 0.05], abs=1e-3)


def test_whole_moves_keep_out_of_a_pillar_that_a_swept_memory_knows_from_examples():
    arm, rng = world("panda", "pillar"), np.random.default_rng(0)
    memory = swept(arm, rng)
    targets = rng.uniform([-0.5, -0.1, 0.15], [0.5, 0.6, 0.6], (800, 3))
    assert chained_moves(arm, memory, targets[:100], DOWN).mean() > 0.3
    memory.unlearn(examples("panda", "pillar"))
    touched = chained_moves(arm, memory, targets, DOWN)
    assert len(touched) > 100
    assert touched.mean() < 0.01


@pytest.mark.parametrize("model", ["panda", "xarm6"])
def test_no_link_enters_the_manuals_table_in_a_thousand_chained_moves(model):
    arm, rng = world(model, "table top"), np.random.default_rng(0)
    memory, targets = swept(arm, rng), rng.uniform([-0.45, -0.45, 0.05], [0.45, 0.45, 0.3], (1500, 3))
    name = memory.unlearn(ToolBox(TABLE.lower, TABLE.upper))
    assert memory.allows(joints := arm.random_joints(1000, rng))[arm.collides(joints)].any()
    memory.lift(name)
    memory.unlearn(TABLE)
    touched = chained_moves(arm, memory, targets)
    assert (len(touched) >= 1000, touched.sum()) == (True, 0)


def test_a_tools_region_binds_the_tool_alone_and_the_body_stays_out_where_there_is_a_choice():
    arm, rng = world("panda", "pillar"), np.random.default_rng(0)
    memory, joints = learned(arm), arm.random_joints(2000, rng)
    memory.unlearn(ToolBox(*SCENES["pillar"][0]))
    touching = arm.collides(joints)
    answers = memory.solve_many(arm.poses(joints[~touching])[0], None, arm.home)
    plans = [memory.plan(*ends) for ends in blocked_moves(arm, memory, 100, rng)]
    assert memory.allows(joints[touching]).mean() > 0.9
    assert (answers.success.all(), all(plan.success for plan in plans)) == (True, True)
    assert arm.collides(answers.joints).mean() < 0.01
    assert np.mean([arm.collides(along(plan.joints)).any() for plan in plans]) <= 0.03


def test_a_thinner_body_comes_closer_and_its_thickness_is_saved(tmp_path):
    arm, probes = world("panda", "pillar"), measured(simulated("panda"), 2000, 1)[0]
    usual, thin = learned(arm), learned(arm, thickness=0.05, tool_thickness=0.005)
    for memory in (usual, thin):
        unlearn_boxes(memory, "pillar")
        memory.unlearn(TABLE)
    thin.save(tmp_path / "arm.npz")
    thin = ArmMemory.load(tmp_path / "arm.npz")
    assert not arm.collides(probes[usual.allows(probes)]).any()
    assert thin.allows(probes).mean() > usual.allows(probes).mean() + 0.1
    assert [memory.solve([0.5, 0, 0.06], DOWN).success for memory in (usual, thin)] == [False, True]


def test_the_parts_that_cannot_leave_a_box_do_not_shut_the_arm_in():
    arm = simulated("panda")
    memory = learned(arm)
    memory.unlearn(Box([-np.inf] * 3, [np.inf, np.inf, 0.36]))  # the shoulder is at 0.333
    assert [memory.solve([0.4, 0, height]).success for height in (0.6, 0.3)] == [True, False]


def test_a_turned_box_is_where_its_frame_puts_it():
    arm, turn = simulated("iiwa"), Rotation.from_rotvec([0.4, 0.2, -0.7])
    memory, (joints, positions, _) = learned(arm), measured(arm, 3000, 1)
    memory.unlearn(ToolBox([-0.1, -0.4, 0], [0.3, 0.4, np.inf], turn.as_quat(), [0.3, 0.1, 0.5]))
    x, y, z = turn.inv().apply(positions - [0.3, 0.1, 0.5]).T
    inside = (np.abs(x - 0.1) < 0.2) & (np.abs(y) < 0.4) & (z > 0)
    assert inside.sum() > 100
    assert np.count_nonzero(memory.allows(joints) == inside) <= 1
