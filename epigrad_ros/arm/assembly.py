"""Put a `Snapshot` together from a history, or from a URDF where that has no model yet."""

from dataclasses import replace

import numpy as np

from epigrad_ros.arm.calibration import wrist_camera
from epigrad_ros.arm.calibration.model import Model, uncertainty_limit
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.calibration.shortfall import CONTRADICTED, FEWEST, NARROW, advice, hidden_drift
from epigrad_ros.arm.ik.closed_form import write_closed_form
from epigrad_ros.arm.ik.goal import TOLERANCE
from epigrad_ros.arm.ik.seeds import SeedPool
from epigrad_ros.arm.ik.task import options_of
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.kinematics.joint_space import UNBOUNDED
from epigrad_ros.arm.kinematics.record import MAX_AXES, MODEL, PERTURBATIONS
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.places import Places
from epigrad_ros.arm.preferences import Preferences
from epigrad_ros.arm.report import joint_facts
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.scene.body import Body
from epigrad_ros.arm.scene.nearness_fit import DRAWS, ROWS, SPARED, write_nearness
from epigrad_ros.arm.scene.record import SCENE, SEEDS
from epigrad_ros.arm.scene.scene import Scene
from epigrad_ros.arm.snapshot import LEAST_SLACK, PROBES, Snapshot
from epigrad_ros.arm.urdf.robot import Robot, at_origins
from epigrad_ros.checks import Array
from epigrad_ros.compiled import blank_record, one_thread, put

FEW_JOINTS_SLACK = 3.0  # held-out errors: with too few joints, a pose that the arm can take lies off the model by one
ROUNDING = (1e-4, 5e-4)  # m and rad; and by this much if it was written with four decimals
STIFF = 0.01  # share of its largest gain, below which the arm cannot move its tool in some way
MOSTLY_SURE = 0.05  # share of the limits in which answers may be refused as too uncertain without a word on why
_NO_SCENE = blank_record(SCENE)  # stands in while a snapshot is built


def snapshot_of(history: History, places: Places, known: PriorKnowledge, preferences: Preferences) -> Snapshot:
    model, limits, seed, width = history.model, known.limits, known.seed, len(known.joint_names)
    if (robot := known.robot) and model is None and not history.lacks.startswith(CONTRADICTED):
        model = robot.model
    record = blank_record(MODEL) if model is None else model.new_record()
    empty, body = Scene((), record, _NO_SCENE), Body.of(None, np.empty(0), None, preferences.tool_thickness)
    put(record[0], comfort_level=np.inf, edge_level=np.inf, refusal_level=np.inf)
    if model is None:
        count, limits = min(width, MAX_AXES), np.tile([-np.inf, np.inf], (width, 1)) if limits is None else limits
        put(record[0], width=width, active_count=count, active=np.arange(count), unit=np.ones(width), limits=limits)
        start = np.clip(np.zeros(width) if preferences.rest is None else preferences.rest, *limits.T)
        snapshot = Snapshot(record, False, False, None, body, places, empty, limits, limits, start)
        return snapshot.with_places(places, history, seed)

    kinematics, rng = model.kinematics, np.random.default_rng(seed)
    bounds, given = kinematics.space.bounds(limits, kinematics.active), kinematics.space.limits(limits)
    trusted = history.settled[~history.rejected] if history.model else history.settled[:0]
    stored = kinematics.space.wrapped(trusted.thinned(SEEDS // 2).joints if len(trusted) else _draws_of(robot))
    lower, upper = np.clip(bounds, -UNBOUNDED, UNBOUNDED).T
    put(record[0], limits=given, lower=lower, upper=upper, backlash=model.backlash_shifts)
    put(record[0], own_error=_own_error(model), accepted_miss=_accepted_miss(model, stored))
    put(record[0], max_variance=(preferences.max_uncertainty or model.max_uncertainty) ** 2)
    put(record[0], perturbations=rng.standard_normal((PERTURBATIONS, MAX_AXES)))
    put(record[0], rest=stored.mean(axis=0) if preferences.rest is None else kinematics.space.wrapped(preferences.rest))
    facts = joint_facts(known.joint_names, kinematics, limits)
    start = kinematics.space.middle if preferences.rest is None else preferences.rest
    start = kinematics.space.completed(np.clip(start, *bounds.T))
    ready, oriented = not history.detector.alarmed, model.oriented or robot is not None
    snapshot = Snapshot(record, ready, oriented, model, body, places, empty, given, bounds, start, facts, robot=robot)
    if robot and history.model:
        root, link = robot.ends(model)
        snapshot = replace(snapshot, root=root, link=link, plain=options_of({}, link, root))
    if not kinematics.non_rigid:
        write_closed_form(record[0], model.rigid)
        snapshot = _with_body(snapshot, kinematics, trusted, preferences, seed)
    seeds = SeedPool.of(record, np.vstack([np.clip(stored, *bounds.T), snapshot.draw(2 * SEEDS - len(stored), rng)]))
    words = hidden_drift(model, history.settled) if history.model else _of_the_urdf(snapshot, history)
    if (unsure := 1 - seeds.certain[len(stored) :].mean()) > MOSTLY_SURE:
        words = f"it is too unsure in {unsure:.0%} of the joints' limits; {advice(model, known, bounds)}"
    if robot and (missing := robot.shapes.missing):
        words = "; ".join(filter(None, (words, f"collision meshes such as {missing[0]} were not read")))
    is_backwards = (
        model.oriented and not (robot or kinematics.non_rigid) and wrist_camera.is_backwards(model.rigid, known)
    )
    words, on_wrist = wrist_camera.ADVICE if is_backwards else words, is_backwards or history.is_inverted
    return replace(snapshot, seeds=seeds, advice=words, camera_on_wrist=on_wrist).with_places(places, history, seed)


def _draws_of(robot: Robot | None) -> Array:
    assert robot is not None
    return robot.layout.draws(PROBES)


def _of_the_urdf(snapshot: Snapshot, history: History) -> str:
    """What a memory lacks that answers from its URDF."""
    if len(history.current):
        return f"it answers from the URDF alone: {history.lacks}"
    return "" if snapshot.robot and len(snapshot.robot.sockets.joints) else "it has only the URDF, and no measurement"


def _with_body(
    snapshot: Snapshot, kinematics: Kinematics, samples: Samples, preferences: Preferences, seed: int
) -> Snapshot:
    """Write the body of a chain into the record, and the memory of how near its parts have been."""
    rng, space = np.random.default_rng(seed), kinematics.space
    joints, even = space.wrapped(samples.thinned(ROWS).joints), snapshot.draw(DRAWS, rng)
    body = Body.of(kinematics.chain, even[:PROBES], preferences.thickness, preferences.tool_thickness)
    if (robot := snapshot.robot) and not preferences.thickness:
        shapes = robot.shapes
        origins = at_origins(snapshot.model or robot.model)
        mounts = origins.links @ np.linalg.solve(origins.frames, kinematics.chain.frames)
        mounts[0] = robot.model.rigid.links[0] @ np.linalg.solve(origins.frames[0], kinematics.chain.frames[0])
        body = body.with_shapes(
            mounts, shapes.vertices, shapes.bodies, shapes.spheres, not shapes.missing, preferences.tool_thickness
        )
    if len(samples) < FEWEST:
        return replace(snapshot, body=body)
    # Each joint takes its own values anew, or any within its limits if it has covered little of those.
    shuffled = np.take_along_axis(joints, rng.integers(len(joints), size=even.shape), axis=0)
    narrow = space.span < NARROW * np.ptp(even, axis=0)
    draws = space.completed(np.where(narrow, even, shuffled))
    spared = 1.0 if narrow[kinematics.active].any() else SPARED  # nothing need lie at the rim of a small region
    refuses = preferences.refuse_unfamiliar and not robot  # a URDF says where the arm may go, and a few samples do not
    with one_thread():
        write_nearness(snapshot.record, body, joints, draws, spared if refuses else None, seed)
    return replace(snapshot, body=body)


def _own_error(model: Model) -> Array:
    """(2,): the metres and radians by which the model itself is off. Most of a soft arm's error is play and noise."""
    errors = np.nan_to_num([model.error, model.orientation_error]) * (0.25 if model.kinematics.non_rigid else 1.0)
    return np.maximum(errors, LEAST_SLACK * np.array(TOLERANCE))


def _accepted_miss(model: Model, stored: Array) -> Array:
    """(2, 2): how far a descent may stall from a position, and from a pose, and still count as having reached it.

    At the configurations `stored` (N, n), the Jacobian shows whether the arm can move its tool in every way.
    """
    kinematics, accepted = model.kinematics, np.tile(_own_error(model), (2, 1))
    jacobians = kinematics.jacobians(stored[:: 1 + len(stored) // 50])[1] * model.record[0].unit[kinematics.active]
    jacobians[:, :3] /= kinematics.size
    slack = FEW_JOINTS_SLACK * np.nan_to_num([model.error, model.orientation_error])
    if kinematics.readout is not None:  # it lies further off between the paths that it was shown than on them
        slack *= max(model.max_uncertainty / uncertainty_limit(model.error), 1.0)
    for row, outputs in enumerate((3, 6)):
        gains = np.median(np.linalg.svd(jacobians[:, :outputs], compute_uv=False), axis=0)
        if len(gains) < outputs or gains[-1] < STIFF * gains[0]:
            accepted[row] = np.maximum(slack, ROUNDING)
    return accepted
