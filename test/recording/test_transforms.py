import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from epigrad_ros import EpigradError
from epigrad_ros.recording.transforms import Tree

UNTURNED = (0.0, 0.0, 0.0, 1.0)
TIMES = 100 + np.arange(90) / 30


def played(*streams):
    """Each stream is `(parent, child, times, position at a time, is_static)`. Returns the stamps and the positions."""
    tree, found = Tree(), []
    for time, number in sorted((time, number) for number, stream in enumerate(streams) for time in stream[2]):
        parent, child, _, position, is_static = streams[number]
        tree.add(parent, child, time, (*position(time), *UNTURNED), time, is_static)
        found += tree.take("base", "tool")
    return np.array([stamp for stamp, _, _ in found]), np.array([pose[:3] for _, _, pose in found])


def marker(times=TIMES, parent="camera"):
    return parent, "tool", times, lambda time: (time, 0.0, 1.0), False


def test_a_static_transform_holds_from_its_arrival_until_the_next():
    stamps, positions = played(("base", "camera", [99, 101.51], lambda time: (0, 1 + (time > 100), 0), True), marker())
    np.testing.assert_array_equal(stamps, TIMES)
    np.testing.assert_array_equal(positions[:, 1], 1 + (TIMES > 101.51))


def test_a_frame_that_gets_a_new_parent_goes_on():
    cameras = [("base", name, [99], lambda _, y=y: (0, y, 0), True) for name, y in (("left", 1), ("right", 2))]
    stamps, positions = played(*cameras, marker(TIMES[:40], "left"), marker(TIMES[40:], "right"))
    np.testing.assert_array_equal(stamps, TIMES)
    np.testing.assert_array_equal(positions[:, 1], [1] * 40 + [2] * 50)


@pytest.mark.parametrize("speed", [0.0, 0.01])
def test_a_slow_link_on_either_side_is_interpolated_and_costs_no_pose(speed):
    slow = np.arange(99.5, 104)
    stamps, positions = played(
        ("base", "camera", slow, lambda time: (0, 1 + speed * time, 0), False),
        ("camera", "marker", TIMES, lambda time: (time, 0, 1), False),
        ("marker", "tool", slow, lambda _: (0, 0, 0.5), False),
    )
    np.testing.assert_array_equal(stamps, TIMES)
    np.testing.assert_allclose(positions, np.column_stack([TIMES, 1 + speed * TIMES, 1.5 + 0 * TIMES]))


def test_a_link_that_moves_is_not_interpolated_across_its_dropout():
    times = TIMES[(TIMES < 101) | (TIMES > 102)]
    stamps, positions = played(("base", "camera", times, lambda time: (0, np.sin(time), 0), False), marker())
    np.testing.assert_array_equal(stamps[np.isfinite(positions).all(axis=1)], times)


def test_a_clock_that_jumps_back_starts_the_tree_again():
    tree, counts = Tree(), []
    for loop in range(2):
        for time in TIMES:
            tree.add("base", "tool", time, (time, loop, 1, *UNTURNED), 0.0, False)
        counts.append([pose[1] for _, _, pose in tree.take("base", "tool")])
    assert counts == [[0] * 90, [1] * 90]


def test_a_frame_is_looked_up_at_its_stamp_or_the_latest_and_never_far_beyond():
    tree = Tree()
    for time in 100.0, 101.0:
        tree.add(
            "/tray", "base", time, (time - 100, 0, 1, *Rotation.from_rotvec([0, 0, time - 100]).as_quat()), time, False
        )
    tree.add("tray", "base", 101.2, (np.nan, 0, 1, *UNTURNED), 101.2, False)
    for stamp, share in (100.25, 0.25), (0.0, 1.0), (101.4, 1.0):
        position, orientation = tree.pose("base", "tray", stamp, 0.5, 101.5)
        np.testing.assert_allclose(Rotation.from_quat(orientation).as_rotvec(), [0, 0, -share], atol=1e-12)
        np.testing.assert_allclose(position, Rotation.from_quat(orientation).apply([-share, 0, -1]))
    for frame, stamp, now, words in [
        ("tray", 102.0, 102.0, "at the stamp 102"),
        ("tray", 99.0, 102.0, "at the stamp 99"),
        ("tray", 0.0, 120.0, "came 19 s ago"),
        ("cup", 0.0, 102.0, "no transforms connect 'base' and 'cup'; the frames of tf are: base, tray"),
    ]:
        with pytest.raises(EpigradError, match=words):
            tree.pose("base", frame, stamp, 0.5, now)
