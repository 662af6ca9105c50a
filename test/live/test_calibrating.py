"""The arm calibrates itself, in simulated time, and PyBullet judges."""

import numpy as np
import pytest
from support.calibrating import calibrated, floor, jogged, jogs, trial
from support.nominal import HAND, PANDA
from support.scenes import SCENES, touches, world

from epigrad_ros import EpigradError
from epigrad_ros.arm import Box
from epigrad_ros.live.calibrating import TESTS, Progress
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.description import read_urdf


@pytest.fixture
def body():
    with SimulatedArm("panda") as arm:
        yield arm


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(("model", "accuracy", "limits"), [("panda", 3e-4, True), ("sagging", 5e-4, False)])
def test_from_a_few_jogs_the_accuracy_is_confirmed_and_true_and_nothing_is_touched(model, accuracy, limits):
    run, touched, error = trial(model, 2, accuracy, limits, speed=1.0)
    assert (run.outcome.status, touched) == ("confirmed", False), run.outcome.message
    assert error < accuracy


def test_it_keeps_to_the_range_shown_and_its_speed_and_copes_with_a_hidden_marker(body, rng):
    waypoints = jogs("panda", rng)
    rig = jogged(body, waypoints, rng)
    sensor = rig.sensor
    rig.sensor = lambda: sensor() if rig.drive.pose()[0][0, 1] > -0.1 else None
    run = calibrated(rig, 5e-4, speed=0.8)
    assert run.outcome.success, run.outcome.message
    assert 0 < run.progress.unseen < run.progress.poses / 2
    np.testing.assert_allclose(run.track, run.track.clip(waypoints.min(axis=0), waypoints.max(axis=0)), atol=0.01)
    assert np.abs(np.diff(run.track, axis=0)).max() < 0.82 * 0.05
    assert not rig.drive.breaches.any()


def test_it_keeps_out_of_a_box_that_was_unlearned_before_the_memory_was_ready(body, rng):
    waypoints = jogs("panda", rng)
    waypoints[:, 0] = waypoints[:, 0].clip(max=0.3)
    waypoints[:, 2] = waypoints[:, 2].clip(max=0.3)
    rig = jogged(body, waypoints, rng, limits=True)
    assert not rig.state.known.arm.ready
    rig.state.known.arm.unlearn(Box(*SCENES["pillar"][0]))
    run = calibrated(rig, 1e-3, speed=1.0)
    assert run.outcome.success, run.outcome.message
    assert not world("panda", "pillar").collides(run.track).any()


def test_within_given_limits_it_needs_no_jogs(body, rng):
    run = calibrated(jogged(body, body.home[None], rng, limits=True), 1e-3, speed=1.0)
    assert run.outcome.success, run.outcome.message
    assert not touches(floor("panda"), run.track).any()


def test_it_says_why_it_cannot_go_on(body, rng):
    rig = jogged(body, body.home[None], rng)
    with pytest.raises(EpigradError, match="no range to move in"):
        calibrated(rig, 1e-3)
    rig = jogged(body, jogs("panda", rng), rng)
    assert "not ready: the joints have only moved one at a time" in calibrated(rig, 1e-3, 1.0, 1).outcome.message
    assert "the sensor cannot show better" in calibrated(rig, 1e-5, 1.0, 45).outcome.message
    assert calibrated(rig, 1e-3, cancelled=lambda: "enough" * (len(rig.sent) % 2)).outcome.status == "stopped"
    frozen = rig.sensor()
    for rig.sensor in (lambda: None, lambda: frozen):
        rig.run(2.0)
        assert "not measured at the last 8 poses" in calibrated(rig, 1e-3, 1.0).outcome.message
    rig.commander.stop()
    with pytest.raises(EpigradError, match="resume"):
        calibrated(rig, 1e-3)


def test_an_error_that_does_not_fall_is_not_confirmed_and_ends_the_run():
    squares = (1e-3**2 * np.random.default_rng(0).chisquare(3, 4 * TESTS) / 3).tolist()
    progress = Progress(squares=squares, noise=[0.0] * len(squares))
    assert (progress.confirms(9e-4), progress.has_stalled(5e-4)) == (False, True)
    assert (progress.confirms(2e-3), progress.has_stalled(2e-3)) == (True, False)


def test_from_a_urdf_it_needs_no_jogs_either(body, rng):
    rig = jogged(body, body.home[None], rng, robot_description=read_urdf(PANDA).text, tool_link=HAND)
    run = calibrated(rig, 5e-4, speed=1.0)
    assert run.outcome.success, run.outcome.message
    assert not touches(floor("panda"), run.track).any()
