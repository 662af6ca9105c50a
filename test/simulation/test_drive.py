import numpy as np
import pytest

from epigrad_ros import EpigradError
from epigrad_ros.simulation import MODELS, SimulatedArm
from epigrad_ros.simulation.drive import Drive, DriveSettings
from epigrad_ros.simulation.explorer import Explorer


@pytest.fixture
def drive():
    with SimulatedArm("panda") as arm:
        yield Drive(arm, 1 / 240, DriveSettings(allow_partial_joints_goal=True, servo_lag=0.0))


def run(drive, seconds):
    for _ in range(round(seconds / drive.time_step)):
        drive.step()
    return drive.joints


@pytest.mark.parametrize("model", MODELS)
def test_every_model_arrives_and_reports_the_pose_of_its_joints(model):
    with SimulatedArm(model) as arm:
        drive, goal = Drive(arm, 1 / 240), arm.home + 0.3
        drive.follow(arm.joint_names, [0.5], [goal])
        assert run(drive, 0.25) == pytest.approx(arm.home + 0.12, abs=0.01)
        assert drive.pose()[0] == pytest.approx(arm.poses(drive.joints)[0], abs=1e-6)
        assert run(drive, 0.75) == pytest.approx(goal, abs=1e-4)


def test_joints_are_matched_by_name_and_the_others_keep_still(drive):
    drive.follow(["panda_joint3", "panda_joint1"], [0.5], [[0.2, -0.4]])
    assert run(drive, 1) - drive.arm.home == pytest.approx([-0.4, 0, 0.2, 0, 0, 0, 0], abs=1e-4)


@pytest.mark.parametrize(("from_desired", "start"), [(False, 0.45), (True, 0.5)])
def test_a_new_command_begins_at_the_measured_state_unless_configured_otherwise(drive, from_desired, start):
    drive.settings.servo_lag, drive.settings.interpolate_from_desired_state = 0.05, from_desired
    drive.follow(["panda_joint1"], [1], [[1]])
    run(drive, 0.5)
    drive.follow(["panda_joint1"], [1], [[0]])
    assert drive.desired[0] == pytest.approx(start, abs=0.005)


@pytest.mark.parametrize(("given", "share"), [(1, 0.25), (2, 0.15625), (3, 0.103516)])
def test_points_are_joined_by_a_line_a_cubic_or_a_quintic(drive, given, share):
    drive.follow(["panda_joint1"], [1], *[[[1.0]], [[0.0]], [[0.0]]][:given])
    run(drive, 0.25)
    assert drive.desired[0] == pytest.approx(share, abs=1e-5)


@pytest.mark.parametrize(
    ("goal", "velocities", "breaches"), [(0.6, [[[0]]], [0, 0]), (0.6, [], [0, 2]), (0.8, [[[0]]], [1, 0])]
)
def test_breaches_of_the_limits_are_counted(drive, goal, velocities, breaches):
    drive.settings.servo_lag = 0.05
    drive.follow(["panda_joint1"], [1], [[goal]], *velocities)
    run(drive, 1.5)
    assert drive.breaches.tolist() == breaches


def test_by_default_the_controller_rejects_a_part_of_the_joints_and_an_end_that_is_not_at_rest(drive):
    drive.settings, names, home = DriveSettings(), drive.arm.joint_names, drive.arm.home
    for arguments, cause in [
        ((names[:1], [1], [[0]]), "allow_partial_joints_goal"),
        ((names, [1], [home], [np.full(7, 1e-6)]), "last point is not zero"),
        ((names, [], []), "no points"),
    ]:
        with pytest.raises(EpigradError, match=cause):
            drive.follow(*arguments)


def test_a_late_command_leads_to_its_end_and_a_joint_stops_at_its_limit(drive):
    drive.follow(["panda_joint7"], [-2, -1], [[0], [9]])
    assert run(drive, 2)[6] == pytest.approx(drive.arm.limits[6, 1], abs=1e-3)


@pytest.mark.parametrize(("solid", "arrives"), [(True, False), (False, True)])
def test_only_a_solid_pillar_stops_the_arm(drive, solid, arrives):
    drive.arm.add_pillar((0.25, 0.3), 0.05, 1, solid)
    drive.follow(["panda_joint1"], [2], [[1.5]])
    assert (np.abs(run(drive, 2.5) - drive.desired).max() < 1e-3) == arrives


@pytest.mark.parametrize(
    ("names", "times", "positions", "cause"),
    [
        (["elbow"], [1], [[0]], "no joint 'elbow'; this arm has: panda_joint1"),
        (["panda_joint1"] * 2, [1], [[0, 0]], "each only once"),
        ([], [1], [[]], "at least one joint"),
        (["panda_joint1"], [1], [[np.nan]], "NaN"),
        (["panda_joint1"], [1], [[0, 0]], "shape"),
        (["panda_joint1"], [1, 1], [[0], [1]], "does not grow"),
    ],
)
def test_a_bad_command_is_refused_and_the_last_one_goes_on(drive, names, times, positions, cause):
    drive.follow(["panda_joint1"], [0.5], [[0.3]])
    with pytest.raises(EpigradError, match=cause):
        drive.follow(names, times, positions)
    assert run(drive, 1)[0] == pytest.approx(0.3, abs=1e-4)


def explore(arm, moves, speed):
    explorer, path = Explorer(arm, np.random.default_rng(0)), [arm.home]
    for _ in range(moves):
        times, waypoints = explorer.next_move(path[-1], speed)
        assert (speed * np.diff([0, *times]) + 1e-9 >= np.abs(np.diff([path[-1], *waypoints], axis=0)).T).all()
        path.extend(waypoints)
    return np.array(path)


def test_exploring_sweeps_every_range_within_the_limits_and_the_speed():
    with SimulatedArm("panda") as arm:
        path = explore(arm, 15, 2.0)
        assert (path == np.clip(path, *arm.limits.T)).all()
        assert (np.ptp(path, axis=0) > 0.95 * np.ptp(arm.limits, axis=1)).all()


def test_exploring_keeps_moving_and_clear_of_a_pillar():
    with SimulatedArm("panda") as arm:
        free_path = explore(arm, 40, 2.0)
        arm.add_pillar((0.1, 0.35), 0.08, 1)
        path = explore(arm, 40, 2.0)
        assert arm.collides(free_path).any()
        assert not arm.collides(path).any()
        assert len(path) > 0.8 * len(free_path)
