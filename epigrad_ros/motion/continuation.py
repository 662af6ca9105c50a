"""Runs that go on from an observed beginning."""

from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion.demonstrations import interpolate
from epigrad_ros.motion.envelope import confine
from epigrad_ros.motion.model import Model
from epigrad_ros.motion.retiming import at_phases
from epigrad_ros.motion.state import RETURN, STRANGE, State

RULED_OUT = 6.0  # nats against every open branch, beside an unlearned one


@dataclass(frozen=True)
class Beginning:
    """`states` at even times up to the share `clock` of the whole, and `in_step` at even phases up to `phase`.

    `against` and `known` are those of `State.observe`.
    """

    states: Array
    clock: float
    in_step: Array
    phase: float
    against: Array
    known: Array

    @classmethod
    def accepted(cls, state: State, states: Array, clock: float) -> "Beginning":
        """One that an open branch can go on from."""
        phase, in_step = state.model.in_step(clock, states)
        fit, against, known = state.observe(phase, in_step)
        likely = np.flatnonzero(state.probabilities(against))
        if against[likely].min() > against.min() + RULED_OUT and fit.distances[0].min() <= STRANGE:
            raise EpigradError("the beginning has taken a branch that was unlearned; lift that, or begin elsewhere")
        if fit.distances[0, likely].min() > STRANGE:
            raise EpigradError(f"the beginning ends far from where any demonstration was at phase {clock:.3g}")
        return cls(states, clock, in_step, phase, against, known)

    def last_row(self, steps: int) -> int:
        """Of a rollout of so many `steps`, the last that is observed."""
        return int(self.clock * (steps - 1) + 1e-9)

    def continued(self, model: Model, branch: int, count: int, rng: np.random.Generator) -> Array:
        """(count, steps, d): runs on one branch, at the motion's own steps and even in time."""
        opening = _opening(model, branch, self.in_step, self.phase)
        runs = _continuations(model, branch, opening, self.known[branch], self.phase, count, rng)
        if model.timing is None:
            return runs
        times, seen = np.linspace(0, 1, runs.shape[1]), self.last_row(runs.shape[1]) + 1
        states, path, weights = (
            model.corridors.like_paths(self.states),
            model.corridors.paths[branch],
            model.shown.weights,
        )
        phases = model.timing.carried_on(branch, path * weights, states * weights, self.clock, self.phase, times)
        runs = at_phases(runs, phases[None])
        if len(states) > 1 and self.clock > 0:
            runs[:, :seen] = interpolate(states, times[:seen] * (len(states) - 1) / self.clock)
        else:
            runs[:, :seen] = states[-1]
        return runs


def _opening(model: Model, branch: int, beginning: Array, phase: float) -> Array:
    """The deviations of `beginning` from the branch, at the motion's steps up to `phase`."""
    steps = model.corridors.paths.shape[1]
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
    believed = _believed(model, branch, known, knot, count + 1, rng)
    at_knots = memories.roll(knot, believed, rng)
    progress = (np.linspace(0, 1, len(path))[len(opening) :] - phase) / (1 - phase)
    knots_left = at_knots.shape[1] - 1
    deviations = np.empty((count + 1, *path.shape))
    deviations[:, : len(opening)] = opening
    deviations[:, len(opening) :] = interpolate(np.eye(knots_left + 1), progress * knots_left) @ at_knots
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
