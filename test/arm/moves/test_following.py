"""Following, against the controller's model with servos that lag by 50 ms."""

import functools

import numpy as np
import pytest
from support.arms import NOISE, distances, learned, simulated, swept
from support.rig import Rig, follow_a_circle

from epigrad_ros import EpigradError
from epigrad_ros.arm import ToolSphere
from epigrad_ros.simulation import SimulatedArm


@functools.cache
def memory_of(name, streamed=False):
    return swept(simulated(name), np.random.default_rng(0)) if streamed else learned(simulated(name), 300)


@pytest.fixture(params=["panda", "xarm6"])
def rig(request):
    with SimulatedArm(request.param) as body:
        yield Rig(body, memory_of(request.param))


@pytest.mark.parametrize(("name", "streamed"), [("panda", True), ("xarm6", False)])
@pytest.mark.parametrize("rate", [10, 100])
@pytest.mark.parametrize("from_desired", [False, True])
def test_a_circle_is_followed_closely_without_a_pause_or_a_breach_and_the_arm_then_rests(
    name, streamed, rate, from_desired
):
    with SimulatedArm(name) as body:
        rig = Rig(body, memory_of(name, streamed), from_desired)
        behind, off, slowest = follow_a_circle(rig, rate, 3.0)
        assert behind < 1 / rate + 0.1
        assert off < 0.002
        assert slowest > 0.08
        np.testing.assert_allclose(rig.run(0.7), rig.sent[-1].joints[-1], atol=1e-4)
        assert rig.drive.breaches.tolist() == [0, 0]


def test_without_stamps_on_the_joint_states_a_circle_is_still_followed():
    with SimulatedArm("panda") as body:
        rig = Rig(body, learned(simulated("panda"), 300, noise=NOISE), stamped=False)
        behind, off, _ = follow_a_circle(rig, 100, 2.0)
        assert (behind < 0.15, off < 0.002, rig.drive.breaches[0]) == (True, True, 0)


def test_a_target_that_jumps_to_and_fro_keeps_the_limits(rig):
    (position,), (orientation,) = rig.body.poses(rig.body.home)
    for jump in np.repeat(np.random.default_rng(0).uniform(-0.15, 0.15, (8, 3)), 25, axis=0):
        rig.commander.follow(position + jump, orientation, {})
        rig.run(0.01)
    assert np.abs(np.diff(rig.track, axis=0)).max() * 500 > 0.9
    assert rig.drive.breaches.tolist() == [0, 0]


def test_a_line_past_the_wrist_singularity_flips_no_branch():
    with SimulatedArm("xarm6") as body:
        rig, start = Rig(body, memory_of("xarm6")), np.array([0.0, -0.3, -1.0, 0.0, 0.15, 0.0])
        rig.drive.explore(np.array([0.5]), start[None])
        rig.run(1.2)
        (position,), (orientation,) = body.poses(start)
        line = position + np.linspace(0, 1, 300)[:, None] * [0.0, 0.0, -0.15]
        for point in line:
            rig.commander.follow(point, orientation, {})
            rig.run(0.01)
        goals = np.array([move.joints[-1] for move in rig.sent])
        assert distances(body.poses(goals)[0], line).max() < 1e-4
        assert goals[-1, 4] < -0.05  # the wrist has passed through its straight position
        assert np.abs(np.diff(goals, axis=0)).max() < 0.05


def test_a_target_out_of_reach_or_behind_an_unlearned_place_gives_no_command(rig):
    body, arm = rig.body, rig.state.known.arm
    (position, middle, beyond), (*_, orientation) = body.poses(
        body.home + np.outer([0, 0.3, 0.6], np.eye(len(body.home))[0])
    )
    with pytest.raises(EpigradError, match="unreachable"):
        rig.commander.follow(position + 5, orientation, {})
    name = arm.unlearn(ToolSphere(middle, 0.05))
    with pytest.raises(EpigradError, match="blocked"):
        rig.commander.follow(beyond, orientation, {})
    arm.lift(name)
    assert not rig.sent


def test_an_arm_that_something_else_moves_is_braked_before_it_follows(rig):
    (position,), (orientation,) = rig.body.poses(rig.body.home)
    rig.drive.explore(np.array([2.0]), rig.body.home[None] + 1.0)
    rig.run(0.3)
    with pytest.raises(EpigradError, match="braked first"):
        rig.commander.follow(position, orientation, {})
    assert np.abs(rig.run(0.7) - rig.body.home).max() < 0.25
    rig.commander.follow(position, orientation, {})
    assert distances(rig.body.poses(rig.run(1.5))[0], position) < 1e-3
