"""Other IK solvers, given the true chain. Only a solver's own call is timed, on inputs in the form it likes best."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numba
import numpy as np
import optik
import pybullet
import pytracik
from eaik.IK_URDF import UrdfRobot
from roboticstoolbox import ET, ETS
from roboticstoolbox.ets.ETS import IK_LM_c
from scipy.linalg.blas import dsymv
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation
from scipy.special import expit
from support.ik import Queries

from epigrad_ros.memory.projection import draw_weights, features_of
from epigrad_ros.simulation import SimulatedArm
from epigrad_ros.simulation.bullet import diverted_output


@dataclass(frozen=True)
class Solver:
    name: str
    call: Callable[..., Any]
    arguments: Callable[[Queries], list[tuple[Any, ...]]]
    joints: Callable[[Any, np.ndarray], Any]  # the answer, from what the call returned and the start
    most_queries: int | None = None  # for a slow solver


def toolbox(chain: ETS, weights: Any = (1, 1, 1, 1, 1, 1), tolerance: float = 5e-11) -> Solver:
    """Robotics Toolbox's Levenberg-Marquardt in C++. The default `tolerance`, on half the weighted squares, meets
    0.1 mm."""
    mask = np.array(weights, float)

    def arguments(queries: Queries) -> list[tuple[Any, ...]]:
        rows = zip(queries.matrices(), queries.starts, strict=True)
        return [(pose, start, 30, 100, tolerance, mask, True, 0.1) for pose, start in rows]

    return Solver("Robotics Toolbox ik_LM", chain.ik_LM, arguments, lambda result, _: result.q)


def toolbox_core(chain: ETS) -> Solver:
    """The same solver, called below its Python wrapper."""
    handle, mask = chain._ik_numbering()[0], np.ones(6)

    def arguments(queries: Queries) -> list[tuple[Any, ...]]:
        rows = zip(queries.matrices(), queries.starts, strict=True)
        return [(handle, pose, start, 30, 100, 5e-11, True, mask, 0.1, "chan") for pose, start in rows]

    return Solver("ik_LM's C++ core", IK_LM_c, arguments, lambda result, _, owner=chain: result[0])


def toolbox_chain(arm: SimulatedArm, urdf: Path) -> ETS:
    """The shortest form of the URDF's chain: one constant transform between each two joints."""
    by_child = {joint.find("child").get("link"): joint for joint in ElementTree.parse(urdf).findall("joint")}
    joints, link = [], arm.body.tool_link
    while link in by_child:
        joints.insert(0, by_child[link])
        link = joints[0].find("parent").get("link")

    def triple(joint: ElementTree.Element, tag: str, key: str) -> np.ndarray:
        element = joint.find(f"{tag}[@{key}]")
        return np.zeros(3) if element is None else np.array(element.get(key).split(), float)

    elements, fixed, limits = [], np.eye(4), iter(arm.limits)
    for joint in joints:
        origin = np.eye(4)
        origin[:3, :3] = Rotation.from_euler("xyz", triple(joint, "origin", "rpy")).as_matrix()
        origin[:3, 3] = triple(joint, "origin", "xyz")
        fixed = fixed @ origin
        if joint.get("type") != "fixed":
            axis = triple(joint, "axis", "xyz")
            turn = (ET.Rx, ET.Ry, ET.Rz)[np.abs(axis).argmax()]
            elements += [ET.SE3(fixed), turn(flip=bool(axis.sum() < 0), qlim=next(limits))]
            fixed = np.eye(4)
    return ETS([*elements, ET.SE3(fixed)]).compile()


def trac_ik(arm: SimulatedArm, urdf: Path) -> Solver:
    """TRAC-IK in its fastest mode, called below its Python wrapper."""
    links = arm.body.base_link, arm.body.tool_link
    with diverted_output():
        solver = pytracik.TRAC_IK(*links, urdf.read_text(), 0.005, 5e-5, pytracik.SolveType.Speed)
    pytracik.set_joint_limits(solver, *arm.limits.T.tolist())  # it reads the Panda's as zero

    def arguments(queries: Queries) -> list[tuple[Any, ...]]:
        poses = np.hstack([queries.positions, queries.quaternions]).tolist()
        return [(solver, start, *pose) for start, pose in zip(queries.starts, poses, strict=True)]

    return Solver(
        "pytracik", pytracik.ik, arguments, lambda result, start: result[1:] if result[0] >= 0 else start, 500
    )


def opt_ik(arm: SimulatedArm, urdf: Path) -> Solver:
    """OptIK in its fastest mode, on one thread: handing so short a job to two costs more than it saves."""
    robot = optik.Robot.from_urdf_file(str(urdf), arm.body.base_link, arm.body.tool_link)
    robot.set_parallelism(1)
    settings = optik.SolverConfig(solution_mode="speed", max_time=0.02, tol_f=1e-8)

    def arguments(queries: Queries) -> list[tuple[Any, ...]]:
        return [(settings, *row) for row in zip(queries.matrices().tolist(), queries.starts.tolist(), strict=True)]

    return Solver("optik-py", robot.ik, arguments, lambda result, start: result[0] if result else start, 500)


def bullet_ik(arm: SimulatedArm) -> Solver:
    """PyBullet's damped least squares, with light damping and enough steps to converge. It ignores joint limits."""
    client, body, count = arm.client._client, arm.body, len(arm.joint_names)
    joint_types = [arm.client.getJointInfo(body.id, joint)[2] for joint in range(arm.client.getNumJoints(body.id))]
    damping = [1e-3] * sum(kind != pybullet.JOINT_FIXED for kind in joint_types)
    settings = {"jointDamping": damping, "maxNumIterations": 100, "residualThreshold": 1e-5, "physicsClientId": client}

    def call(start: list[list[float]], position: list[float], quaternion: list[float]) -> tuple[float, ...]:
        pybullet.resetJointStatesMultiDof(body.id, body.indices, start, physicsClientId=client)
        return pybullet.calculateInverseKinematics(body.id, body.tool, position, quaternion, **settings)

    def arguments(queries: Queries) -> list[tuple[Any, ...]]:
        columns = queries.starts[:, :, None], queries.positions, queries.quaternions
        return list(zip(*(column.tolist() for column in columns), strict=True))

    return Solver("PyBullet", call, arguments, lambda result, _: result[:count], 500)


@numba.njit
def _nearest(answers: np.ndarray, are_inexact: np.ndarray, start: np.ndarray, limits: np.ndarray) -> np.ndarray:
    best, wrapped, least = start.copy(), start.copy(), np.inf
    for row in range(len(answers)):
        move = np.inf if are_inexact[row] else 0.0
        for joint in range(len(start)):
            angle = wrapped[joint] = answers[row, joint] - 2 * np.pi * np.rint(answers[row, joint] / (2 * np.pi))
            move = max(move, abs(angle - start[joint]) if limits[joint, 0] <= angle <= limits[joint, 1] else np.inf)
        if move < least:
            best, wrapped, least = wrapped, best, move
    return best


def analytic_ik(arm: SimulatedArm, urdf: Path) -> Solver:
    """EAIK's closed form below its Python wrapper, and a compiled choice of the nearest answer within the limits."""
    solve, limits = UrdfRobot(str(urdf))._robot.calculate_IK, arm.limits

    def call(pose: np.ndarray, start: np.ndarray) -> np.ndarray:
        found = solve(pose)
        return _nearest(found.Q, found.is_LS, start, limits)

    def arguments(queries: Queries) -> list[tuple[Any, ...]]:
        return list(zip(queries.matrices(), queries.starts, strict=True))

    return Solver("EAIK", call, arguments, lambda joints, _: joints)


def published_method(arm: SimulatedArm, rng: np.random.Generator) -> Solver:
    """The paper's recall: BFGS on `U` over 1,000 sigmoid features of (joints, pose), from 30,000 samples."""
    scale = 0.3  # missed by less than 0.1 and 0.6 did

    def pose_columns(queries: Queries) -> np.ndarray:
        return queries.matrices()[:, :3, 1:].reshape(-1, 9)  # two axes and the position: no jump in sign

    joints, count = arm.random_joints(30_000, rng), len(arm.joint_names)
    samples = np.hstack([joints, pose_columns(Queries(*arm.poses(joints), joints))])
    weights = draw_weights(1000, samples.mean(axis=0), samples.std(axis=0), scale, 1.0, seed=0)
    stored = features_of(weights, samples)
    covariance = np.asfortranarray(np.linalg.inv(1e-3 * np.eye(1000) + stored.T @ stored))

    def uncertainty(joints: np.ndarray, clamped: np.ndarray) -> tuple[float, np.ndarray]:
        features = expit(joints @ weights[:count] + clamped)
        pulled = dsymv(1.0, covariance, features)
        return features @ pulled, 2 * weights[:count] @ (pulled * features * (1 - features))

    def call(pose: np.ndarray, start: np.ndarray) -> Any:
        return minimize(uncertainty, start, (pose @ weights[count:-1] + weights[-1],), "BFGS", jac=True)

    def arguments(queries: Queries) -> list[tuple[Any, ...]]:
        return list(zip(pose_columns(queries), queries.starts, strict=True))

    return Solver("the paper's method", call, arguments, lambda result, _: result.x, 50)
