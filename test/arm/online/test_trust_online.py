"""Answers stay within their stated uncertainty while a stream comes in and the arm changes."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import trust
from support.arms import NOISE, explored
from support.nominal import scored, seen

from epigrad_ros import ArmMemory
from epigrad_ros.simulation.explorer import Explorer
from epigrad_ros.simulation.sensor import add_noise

ARM = trust.Arm.of(trust.MARKED)


def learned(rng, count=200):
    joints = ARM.draw(count, rng)
    return ArmMemory(ARM.joint_names, ARM.ranges).learn(
        joints, *add_noise(*ARM.poses(joints), rng, *NOISE), np.zeros(count)
    )


def stream(memory, truth, joints, rng, batch=15, oriented=True):
    poses = add_noise(*truth(joints), rng, *NOISE)[: 1 + oriented]
    for first in range(0, len(joints), batch):
        rows = np.arange(first, min(first + batch, len(joints)))
        memory.observe(joints[rows], *(part[rows] for part in poses), times=1 + rows / 30)


def loaded(rows):
    return ARM.poses(rows + 0.03 * np.outer(np.linalg.norm(ARM.poses(rows)[0][:, :2], axis=1), np.eye(6)[1]))


UNLISTED = {
    "load": loaded,
    "two slips": lambda rows: ARM.poses(rows + 0.02 * np.array([0, 1, 1, 0, 0, 0])),
    "eccentric gear": lambda rows: ARM.poses(rows + 0.02 * np.outer(np.cos(rows[:, 0] + rows[:, 2]), np.eye(6)[1])),
}


@pytest.mark.parametrize("cause", UNLISTED)
def test_a_change_seen_in_one_place_is_not_trusted_in_the_others(cause):
    rng = np.random.default_rng(0)
    memory, times = learned(rng), np.arange(120)[:, None] / 10
    joints = 0.2 * ARM.draw(1, rng) + 0.1 * np.sin(rng.uniform(0.5, 2, 6) * times + rng.uniform(0, 6, 6))
    stream(memory, UNLISTED[cause], joints, rng, 30)
    assert memory.report.changed or memory.report.changes
    assert trust.judge(memory, UNLISTED[cause], ARM.draw(300, rng)).honest


@pytest.mark.parametrize("what", ["sensor", "joint"])
def test_slow_drift_is_followed(what):
    rng = np.random.default_rng(0)
    memory, verdicts = learned(rng, 500), []
    for share in np.linspace(0, 1, 80):

        def truth(rows, share=share):
            positions, orientations = ARM.poses(rows + (what == "joint") * 0.02 * share * np.eye(6)[1])
            return positions + np.array([0.01 * share * (what == "sensor"), 0, 0]), orientations

        stream(memory, truth, ARM.draw(20, rng), rng, 20)
        verdicts.append(trust.judge(memory, truth, ARM.draw(20, rng)))
    assert np.mean([each.beyond(1) for each in verdicts]) <= 0.1
    assert np.mean([each.solved for each in verdicts]) > 0.95
    assert memory.report.drift > 5e-3 or memory.report.changes


@pytest.mark.parametrize("sampling", ["random", "sweep"])
def test_play_that_shows_only_after_the_first_fit_is_learned_from_the_suspects(sampling):
    def truth(rows):
        return ARM.poses(rows + 0.012 * np.outer(ARM.poses(rows)[0][:, 2] < 0.35, np.eye(6)[1]))

    rng = np.random.default_rng(0)
    joints = ARM.draw(400, rng)
    joints = joints[ARM.poses(joints)[0][:, 2] > 0.36]
    memory = ArmMemory(ARM.joint_names, ARM.ranges).learn(
        joints, *add_noise(*truth(joints), rng, *NOISE), np.zeros(len(joints))
    )
    stream(memory, truth, trust.SAMPLINGS[sampling](ARM, rng), rng)
    verdict = trust.judge(memory, truth, ARM.draw(1000, rng))
    assert (verdict.honest, verdict.solved > 0.95) == (True, True)


def test_a_change_that_a_readout_could_patch_where_it_was_seen_is_not_taken_for_the_old_arm():
    arm, times = trust.Arm.of(trust.MARKED), np.arange(120)[:, None] / 10

    def slipped(joints):
        return arm.poses(joints + np.array([0, 0.02, 0.02, 0, 0, 0]))

    for seed in range(4):
        rng = np.random.default_rng(seed)
        joints = arm.draw(200, rng)
        memory = ArmMemory(arm.joint_names).learn(joints, *add_noise(*arm.poses(joints), rng, *NOISE))
        joints = 0.6 * arm.draw(1, rng) + 0.1 * np.sin(rng.uniform(0.5, 2, 6) * times + rng.uniform(0, 6, 6))
        for rows in np.split(joints, 8):
            memory.observe(rows, *add_noise(*slipped(rows), rng, *NOISE))
        assert trust.judge(memory, slipped, arm.draw(300, rng)).honest


def test_a_soft_arm_learned_live_from_the_simulators_sweep_is_honest():
    arm, rng = trust.ARMS["continuum"](), np.random.default_rng(0)
    memory = ArmMemory(arm.joint_names)
    stream(memory, arm.poses, explored(arm.body, 6000, rng), rng, 2000, oriented=False)
    verdict = trust.judge(memory, arm.poses, 0.95 * arm.draw(500, rng))
    assert (verdict.honest, verdict.solved > 0.9) == (True, True)


@pytest.mark.parametrize(("seed", "rows"), [(3, 600), (5, 450)])
def test_a_soft_arm_gives_no_answers_from_a_path_that_is_too_short_to_show_its_shape(seed, rows):
    body, rng = trust.ARMS["continuum"]().body, np.random.default_rng(seed)
    explorer, path = Explorer(body, rng), [body.home[None]]
    for _ in range(22):
        path.append(explorer.next_move(path[-1][-1], 2.0)[1])
    joints = np.vstack(path)
    memory = ArmMemory(body.joint_names).learn(joints[:rows], body.measure(joints, rng, 5e-4)[0][:rows])
    assert (memory.ready, "too short" in memory.report.lacks) == (False, True)


def test_forgetting_removes_a_suspect_that_was_held_back(tmp_path):
    rng = np.random.default_rng(0)
    memory, joints = learned(rng), ARM.draw(1, rng)
    positions, orientations = ARM.poses(joints)
    memory.observe(joints, positions + 0.1, orientations, [5.0])
    assert memory.forget(between=(4, 6)) == 1
    memory.save(tmp_path / "arm.npz")
    assert joints.tobytes() not in (tmp_path / "arm.npz").read_bytes()


def test_recordings_from_two_placings_of_the_tracker_are_registered(panda):
    rng = np.random.default_rng(0)
    first, second, others = panda.random_joints(300, rng), panda.random_joints(25, rng), panda.random_joints(100, rng)
    here, there = (np.zeros(3), Rotation.identity()), (np.array([-2.0, 1.0, 0.3]), Rotation.from_rotvec([0.2, 0, 2.5]))
    for oriented in True, False:
        poses = [
            np.vstack(each)
            for each in zip(seen(panda, first, rng, sensor=here), seen(panda, second, rng, sensor=there), strict=True)
        ]
        memory = ArmMemory(panda.joint_names).learn(np.vstack([first, second]), *poses[: 1 + oriented])
        assert (memory.report.rejected, "sensor moved" in memory.report.change) == (0, True)
        assert scored(memory, others, seen(panda, others, sensor=there)[0])[0].mean() < 2.5e-4
