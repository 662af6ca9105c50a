"""Find out whether the arm changed while the samples were taken: at a stroke, or by drifting."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.transform import Rotation

from epigrad_ros.arm.calibration.causes import BASE_SHIFT, cause_motions
from epigrad_ros.arm.calibration.neighbours import step_shares
from epigrad_ros.arm.calibration.refinement import lengths
from epigrad_ros.arm.calibration.time_blocks import BLOCK_ROWS, TimeBlocks, Variation
from epigrad_ros.arm.kinematics.forward_model import Kinematics
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array

ROWS = 2_400
FEWEST_CHANGED = 7  # gross rows at an end of the recording that are a change; as many raise the alarm in a stream
EVIDENCE = 15.0  # log-odds that a variation needs, after allowing for errors that neighbouring rows share
SYSTEMATIC = 30.0  # and drift this much more for each output, if it leaves such errors: it may just resemble a flaw
WHITE = 1.5  # dispersion that independent noise can show
MATTERS = 0.6  # times the error that is left; a variation that moves the present model by less is left alone
LEAST_FREEDOM = 40  # numbers that the model leaves of its errors; fewer show no variation
TOLD = 0.2  # share of the variance of the time that the joints leave, below which they tell it
MOST_RAMPS = 3
MOST_DRIFT = 0.05  # m; beyond it the correction is no longer linear, and a wrong model is the likelier cause
POSSIBLE_DRIFT = 0.01  # m on each axis, before the samples speak
LEFT_BEHIND = 0.08  # share of a drift by which a readout, tuned while that was in the samples, still misses
STANDS_OUT = 2.5  # times the next largest, for a jump in the errors to be the one at which the arm changed
SMOOTH = 0.05  # share of its range; in a smooth recording no joint usually moves further between two rows
JUMP_SHARE, JUMP_DEVIATIONS = 0.55, 4.0  # of a step that must show between neighbouring rows, and how clearly


@dataclass(frozen=True)
class ChangePoint:
    """The arm changed, and `after` (N,) marks the samples of the new one."""

    after: Array


@dataclass(frozen=True)
class Drift:
    """The `samples` as the arm would give them now. It has moved by `distance` (m) since the first; the correction
    leaves a `variance` (m²) on each axis."""

    samples: Samples
    distance: float
    variance: float


def change_at_an_end(gross: Array) -> ChangePoint | None:
    """The change that a solid stretch of `gross` rows (N,) at the end or at the start of a recording shows."""
    for rows, is_end in ((gross[::-1], True), (gross, False)):
        lead = np.cumsum(np.where(rows, 1.0, -2.0))
        count = int(lead.argmax()) + 1
        if lead.max() >= FEWEST_CHANGED and count < len(rows) and rows[count:].mean() < 0.3:
            return ChangePoint(np.arange(len(rows)) >= (len(rows) - count if is_end else count))
    return None


def change_at_a_jump(kinematics: Kinematics, samples: Samples) -> ChangePoint | None:
    """The one row of a smooth recording at which the errors jump. However poor the model, its own errors do not."""
    moves = step_shares(samples.joints)
    if len(samples) < 6 * BLOCK_ROWS or not np.median(moves) < SMOOTH:
        return None
    steps = np.diff(kinematics.errors(samples), axis=0)
    usual = np.median(sliding_window_view(np.pad(steps, ((2, 2), (0, 0)), "reflect"), 5, axis=0), axis=2)
    for sizes in lengths(steps - usual).T:
        second, first = np.argsort(sizes)[-2:]
        is_inside = FEWEST_CHANGED <= first + 1 <= len(samples) - FEWEST_CHANGED
        if is_inside and sizes[first] > STANDS_OUT * sizes[second] and moves[first] <= np.quantile(moves, 0.95) * 1.5:
            return ChangePoint(np.arange(len(samples)) > first)
    return None


def find_variation(
    kinematics: Kinematics, samples: Samples, rival_error: float, drifts: bool
) -> ChangePoint | Drift | None:
    """What the errors of `kinematics` on `samples`, which are in the order of time, show of either.

    It must leave less than `rival_error`, the root mean square (m, on each axis) of a model of an unchanging arm.
    Once it is known that the arm `drifts`, any evidence for more of that will do.
    """
    if len(samples) < 6 * BLOCK_ROWS:
        return None
    some, centre = samples.thinned(ROWS), samples.positions.mean(axis=0)
    blocks = TimeBlocks(kinematics, some, centre)
    if blocks.freedom < LEAST_FREEDOM:
        return None
    # Along one path, a rich drift would only lend a soft arm's model the features that it lacks.
    simple = _is_soft_on_a_path(kinematics, some)
    step, ramps = _best_step(blocks)[0], _best_ramps(blocks, simple)
    least = 0.0 if drifts and simple else EVIDENCE
    if step.evidence < EVIDENCE and (ramps is None or ramps.evidence < least):
        return None

    def is_convincing(found: Variation, least: float, more: float = 0.0) -> bool:
        dispersion, error = blocks.dispersion(found), np.sqrt((blocks.left_over(found)[:, :3] ** 2).mean())
        needed = max(least, more * (1 - WHITE / dispersion))
        return bool(found.evidence > needed * dispersion and error < rival_error and found.bias > MATTERS * found.left)

    # A large change blurs the noise by which it is measured, and seldom lies just between two blocks.
    edges, noise = blocks.edges, blocks.left_over(ramps or step)
    step, row = _exact_step(blocks)
    is_inside = FEWEST_CHANGED <= row <= len(some) - FEWEST_CHANGED
    if (
        is_inside
        and is_convincing(step, EVIDENCE)
        and _is_a_lone_jump(blocks, step, row, some.joints)
        and _is_no_ramp(blocks, step)
    ):
        return ChangePoint(np.arange(len(samples)) >= np.linspace(0, len(samples) - 1, len(some))[row].astype(int))
    if ramps is None or (kinematics.is_soft and is_time_told_by(some.joints)):
        return None
    blocks.sum_again(edges, noise)
    if (ramps := _best_ramps(blocks, simple)) is None or not is_convincing(ramps, least, SYSTEMATIC * some.outputs):
        return None
    history, times = ramps.shapes.T @ ramps.amounts, np.linspace(0, 1, len(samples))
    amounts = np.column_stack([np.interp(times, np.r_[blocks.times, 1], np.r_[each, 0]) for each in history.T])
    moved = (cause_motions(kinematics, samples.joints, centre) @ amounts[..., None])[..., 0]
    variance = ramps.bias_variance * (noise[:, :3] ** 2).mean() * samples.outputs / 3
    distance = float(lengths(blocks.causes @ history[0])[:, 0].mean())
    return Drift(_without(samples, moved), distance, float(variance)) if distance < MOST_DRIFT else None


def unresolved_drift(kinematics: Kinematics, samples: Samples, removed: float) -> tuple[float, float]:
    """Along one path, a soft arm's model can take drift for its shape. Returns by how much it then likely misses the
    arm as it is now (m), and the variance on each axis (m²) that covers what the samples cannot rule out.

    `removed` is the drift (m) that has already been taken out of them.
    """
    some = samples.thinned(ROWS)
    if len(some) < 6 * BLOCK_ROWS or not _is_soft_on_a_path(kinematics, some):
        return 0.0, 0.0
    blocks = TimeBlocks(kinematics, some, samples.positions.mean(axis=0))
    likely, widest = _best_ramps(blocks, simple=True), np.array([POSSIBLE_DRIFT / kinematics.size])
    assert likely is not None
    unit = (blocks.errors[:, :3] ** 2).mean() * some.outputs
    square = likely.bias**2 * unit + (LEFT_BEHIND * removed) ** 2
    possible = blocks.fit(likely.shapes, (BASE_SHIFT,), widest).bias_variance * unit
    return float(np.sqrt(square)), float(square + possible) / 3


def _is_soft_on_a_path(kinematics: Kinematics, samples: Samples) -> bool:
    return kinematics.is_soft and bool(np.median(step_shares(samples.joints)) < SMOOTH)


def _best_step(blocks: TimeBlocks) -> tuple[Variation, int]:
    """The step, and the edge at which it is. Like every shape it is zero at the end, which is now."""
    steps = -np.tri(len(blocks.times) - 1, len(blocks.times))
    best = blocks.best_of(steps)
    return blocks.fit(steps[[best]]), best + 1


def _exact_step(blocks: TimeBlocks) -> tuple[Variation, int]:
    """The step, and the row at which it is. An edge of `blocks` is moved there."""
    step, edge = _best_step(blocks)
    for _ in range(2):
        edges, left = blocks.edges.copy(), blocks.left_over(step)
        rows = np.arange(edges[edge - 1], edges[edge + 1])
        jump = blocks.causes[rows] @ step.amounts[0]
        as_if_after = left[rows] - jump * (rows < edges[edge])[:, None]
        after, before = (((each @ blocks.whitener.T) ** 2).sum(axis=1) for each in (as_if_after, as_if_after + jump))
        edges[edge] = rows[1 + np.cumsum(after - before)[:-1].argmax()]
        left[rows] = as_if_after + jump * (rows < edges[edge])[:, None]
        blocks.sum_again(edges, left)
        step, edge = _best_step(blocks)
    return step, int(blocks.edges[edge])


def _is_a_lone_jump(blocks: TimeBlocks, step: Variation, row: int, joints: Array) -> bool:
    """Whether the errors jump by `step` at `row`, as no smooth flaw makes them, and only there, unlike with play."""
    count = len(joints)
    window, rows = (
        BLOCK_ROWS if np.median(step_shares(joints)) < SMOOTH else max(count // 16, BLOCK_ROWS),
        np.arange(1, count),
    )
    sides = (np.maximum(rows - window, 0), rows), (rows, np.minimum(rows + window, count))
    whitener = blocks.whitener.T / step.left
    jump = blocks.causes @ step.amounts[0] @ whitener

    def sums(values: Array) -> list[Array]:
        """Over the rows before each row, and from it on."""
        totals = np.r_[0, np.cumsum((jump * values).sum(axis=1))]
        return [totals[last] - totals[first] for first, last in sides]

    weights = np.add(sums(jump), 1e-12)
    least = np.maximum(JUMP_SHARE, JUMP_DEVIATIONS * np.sqrt((1 / weights).sum(axis=0)))
    own, others = (
        np.diff(sums(errors @ whitener) / weights, axis=0)[0] for errors in (blocks.errors, blocks.left_over(step))
    )
    return bool(own[row - 1] > least[row - 1] and not (np.abs(others) > least)[np.abs(rows - row) > window].any())


def _is_no_ramp(blocks: TimeBlocks, step: Variation) -> bool:
    """Whether `step` explains something that the best ramp does not."""
    ramps = _ramps(blocks)
    ramp = ramps[[blocks.best_of(ramps)]]
    both = blocks.fit(np.vstack([ramp, step.shapes]))
    return bool(max(both.evidence, step.evidence) - blocks.fit(ramp).evidence > EVIDENCE * blocks.dispersion(both))


def _ramps(blocks: TimeBlocks) -> Array:
    """(M, B): ramps that rise to the end, the even one first, and ramps that level off."""
    times, knots = blocks.times, blocks.edges[:-1, None] / (blocks.edges[-1] - 1)
    return np.vstack([np.maximum(times - knots[:-2], 0) / (1 - knots[:-2]), np.minimum(times / knots[3:], 1)]) - 1


def is_time_told_by(joints: Array) -> bool:
    """Whether a row's place in time follows from its joints, as in a grid. Any drift then looks like a soft arm."""
    times, linear = np.arange(len(joints)), np.column_stack([joints, np.ones(len(joints))])
    return bool((times - linear @ np.linalg.lstsq(linear, times, rcond=None)[0]).var() < TOLD * times.var())


def _best_ramps(blocks: TimeBlocks, simple: bool) -> Variation | None:
    """Add the best ramp for as long as that gains. A `simple` drift is an even one of the base."""
    ramps = _ramps(blocks)
    if simple:
        return blocks.fit(ramps[:1], (BASE_SHIFT,))
    best, chosen = None, ramps[:0]
    while len(chosen) < MOST_RAMPS:
        trials = (np.vstack([chosen, ramps[each]]) for each in {0, blocks.best_of(ramps, best)})
        found = max(map(blocks.fit, trials), key=lambda each: each.evidence)
        if (gain := found.evidence - (best.evidence if best else 0)) < EVIDENCE or gain < EVIDENCE * blocks.dispersion(
            found
        ):
            break
        best, chosen = found, found.shapes
    return best


def _without(samples: Samples, moved: Array) -> Samples:
    """`samples` with a shift and a turn (N, 6) taken out of each pose."""
    orientations = samples.orientations
    if orientations is not None:
        orientations = (Rotation.from_rotvec(-moved[:, 3:]) * Rotation.from_quat(orientations)).as_quat()
    return replace(samples, positions=samples.positions - moved[:, :3], orientations=orientations)
