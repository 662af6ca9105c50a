"""Arms that differ from their URDFs, and sensors that stand anywhere and watch a marker that sits anywhere."""

from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros import ArmMemory
from epigrad_ros.arm.calibration.intervals import CHI_SQUARE_95
from epigrad_ros.arm.calibration.model import squared_distances
from epigrad_ros.simulation import SimulatedArm, bullet
from epigrad_ros.simulation.description import read_urdf
from epigrad_ros.simulation.sensor import add_noise

PANDA, HAND = bullet.bundled("franka_panda/panda.urdf"), "panda_grasptarget"
SENSOR = np.array([1.5, -0.7, 0.4]), Rotation.from_rotvec([0.4, -1.9, 1.1])  # the root link, as the sensor sees it
MARKER = np.array([0.04, -0.06, 0.03]), Rotation.from_rotvec([2.0, 0.3, -0.5])  # in the tool link
MEASURED = {"tool": "measured", "frame": "measured"}


def built_panda(folder, seed=0, shift=1e-3, turn=5e-3, edit=lambda joints: None):
    """A Panda whose joints 2 to 7 lie otherwise than in its URDF. `edit` may change their elements further."""
    robot, rng = ElementTree.fromstring(read_urdf(PANDA).text), np.random.default_rng(seed)
    joints = {joint.get("name"): joint for joint in robot.findall("joint")}
    for origin in (joints[f"panda_joint{number}"].find("origin") for number in range(2, 8)):
        for name, size in (("xyz", shift), ("rpy", turn)):
            origin.set(name, " ".join(map(str, np.array(origin.get(name).split(), float) + rng.normal(0, size, 3))))
    edit(joints)
    (path := folder / f"built_{seed}.urdf").write_text(ElementTree.tostring(robot, encoding="unicode"))
    return SimulatedArm(path, HAND)


def seen(arm, joints, rng=None, noise=(2e-4, 1e-3), sensor=SENSOR):
    """The marker's poses as the sensor gives them: exactly, without an `rng`."""
    positions, quaternions = arm.poses(joints)
    turns = Rotation.from_quat(quaternions)
    poses = sensor[0] + sensor[1].apply(positions + turns.apply(MARKER[0])), (sensor[1] * turns * MARKER[1]).as_quat()
    return poses if rng is None else add_noise(*poses, rng, *noise)


def scored(memory, joints, positions):
    """The distances (N,) by which a memory misses measurements, and the share of them in its 95% region."""
    found = memory.predict(joints, **MEASURED)
    misses = positions - found.position
    return np.linalg.norm(misses, axis=1), (squared_distances(misses, found.covariance) < CHI_SQUARE_95).mean()


def in_sockets(arm, urdf, points, count, rng):
    """For each of `points`, joints (count, n) at which the tool's origin of the simulated `arm` is there."""
    exact = ArmMemory.from_urdf(urdf, HAND)
    sockets = []
    for point in points:
        down = (Rotation.from_rotvec(rng.normal(0, 0.4, (3 * count, 3))) * Rotation.from_euler("x", np.pi)).as_quat()
        answers = exact.solve_many(np.tile(point, (3 * count, 1)), down, arm.random_joints(3 * count, rng))
        sockets.append(answers.joints[answers.success][:count])
    return sockets
