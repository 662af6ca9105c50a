"""Whole motions: choose a branch for each, keep it, and recall one next state after another."""

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion.demonstrations import interpolate, normalise_poses, resample
from epigrad_ros.motion.envelope import confine
from epigrad_ros.motion.model import Model
from epigrad_ros.motion.records import Rollouts
from epigrad_ros.motion.state import RETURN, STRANGE, State

CHUNK = 1_000_000  # numbers worked on at a time, so that memory does not grow beyond the answer
RULED_OUT = 6.0  # nats against every open branch, beside an unlearned one


def roll_out(
    state: State, count: int, steps: int, beginning: Array | None, phase: float, rng: np.random.Generator
) -> Rollouts:
    """`count` motions of `steps` states. They open with `beginning`, which is even in time from 0 to `phase`."""
    model = state.model
    branches, own_steps, columns = model.corridors.paths.shape
    against, known = np.zeros(branches), np.empty((branches, 0))
    if beginning is not None:
        against, known = _accepted(state, beginning, phase)
    taken = _draw_branches(state.probabilities(against), count, rng)
    states, at_once = np.empty((count, steps, columns)), max(CHUNK // (max(steps, own_steps) * columns), 1)
    with one_thread():
        for branch in np.unique(taken):
            rows = np.flatnonzero(taken == branch)
            opening = _opening(model, branch, beginning, phase)
            for chunk in np.split(rows, range(at_once, len(rows), at_once)):
                runs = _continuations(model, branch, opening, known[branch], phase, len(chunk), rng)
                states[chunk] = runs if steps == own_steps else resample(runs.swapaxes(0, 1), steps).swapaxes(0, 1)
    if model.shown.poses:
        normalise_poses(states)
    timed = not np.isnan(model.durations[0])
    return Rollouts(states, taken, np.outer(model.durations[taken], np.linspace(0, 1, steps)) if timed else None)


def _accepted(state: State, beginning: Array, phase: float) -> tuple[Array, Array]:
    """The evidence and the known deviations of a beginning that an open branch can go on from."""
    fit, against, known = state.observe(phase, beginning)
    likely = np.flatnonzero(state.probabilities(against))
    if against[likely].min() > against.min() + RULED_OUT and fit.distances[0].min() <= STRANGE:
        raise EpigradError("the beginning has taken a branch that was unlearned; lift that, or begin elsewhere")
    if fit.distances[0, likely].min() > STRANGE:
        raise EpigradError(f"the beginning ends far from where any demonstration was at phase {phase:.3g}")
    return against, known


def _draw_branches(probabilities: Array, count: int, rng: np.random.Generator) -> Array:
    """Each rollout takes a branch by its probability, and together they match the shares to within one."""
    possible = np.flatnonzero(probabilities)
    edges = np.cumsum(probabilities[possible])[:-1]
    return rng.permutation(possible[np.searchsorted(edges, (np.arange(count) + rng.random()) / count)])


def _opening(model: Model, branch: int, beginning: Array | None, phase: float) -> Array:
    """The deviations of `beginning` from the branch, at the motion's steps up to `phase`."""
    _, steps, columns = model.corridors.paths.shape
    if beginning is None:
        return np.empty((0, columns))
    observed = model.corridors.fit(np.linspace(0, phase, len(beginning)), beginning).deviations[:, branch]
    covered = int(phase * (steps - 1) + 1e-9) + 1
    if len(beginning) == 1 or phase == 0:
        return np.tile(observed[-1], (covered, 1))
    return interpolate(observed, np.arange(covered) * ((len(beginning) - 1) / (phase * (steps - 1))))


def _continuations(
    model: Model, branch: int, opening: Array, known: Array, phase: float, count: int, rng: np.random.Generator
) -> Array:
    """`count` runs on one branch, at the motion's own steps. An extra first one, with no noise, is the expected run."""
    path, memories, knot = model.corridors.paths[branch], model.memories[branch], model.knot_at(phase)
    if len(opening) == len(path):
        return np.tile(path + opening, (count, 1, 1))
    believed = _believed(model, branch, known, knot, count + 1, rng) if len(known) else np.empty((count + 1, 0))
    at_knots = memories.roll(knot, believed, rng)
    progress = (np.linspace(0, 1, len(path))[len(opening) :] - phase) / (1 - phase)
    knots_left = at_knots.shape[1] - 1
    deviations = np.empty((count + 1, *path.shape))
    deviations[:, : len(opening)] = opening
    deviations[:, len(opening) :] = interpolate(np.eye(knots_left + 1), progress * knots_left) @ at_knots
    if len(known):
        span = min(knots_left, 1 + 2 * RETURN * (model.knots - 1))
        excess = (known - believed)[:, : 2 * path.shape[1]].reshape(count + 1, -1, path.shape[1])
        deviations[:, len(opening) :] += _fades(progress * knots_left, span)[:, : excess.shape[1]] @ excess
    variations = deviations[1:] - deviations[0]
    confine(path + deviations[0], deviations[0], variations, model.limits[branch])
    return variations


def _believed(model: Model, branch: int, known: Array, knot: int, count: int, rng: np.random.Generator) -> Array:
    """How much of what is `known` each of `count` runs carries on from. The rest fades.

    A few demonstrations overstate what the present says about the far future, and most of all what its step and trail
    add. So these are drawn towards what is expected without them, and noise makes up for the spread that is lost.
    """
    memories, columns, shown = model.memories[branch], model.corridors.paths.shape[2], len(model.members[branch])
    trust, usual = shown / (shown + columns), memories.recall(knot, known).usual
    parts = memories.recall(knot, usual[:columns]).parts
    parts[: len(usual)] += trust * (usual - parts[: len(usual)])
    kept = (1 + trust) / 2
    noise = memories.draw(knot, np.empty((count, 0)), rng)
    return kept * parts[: len(known)] + np.sqrt(1 - kept**2) * noise[:, : len(known)]


def _fades(knots: Array, span: float) -> Array:
    """What is left after `knots` of a deviation and of a step, each brought smoothly to rest within `span` knots.

    The step fades sooner: carried on, a little noise in it would swing the motion wide.
    """
    share = np.minimum(knots / span, 1)
    return np.column_stack([1 - share**2 * (3 - 2 * share), knots * np.maximum(1 - knots / max(span / 4, 1), 0) ** 2])
