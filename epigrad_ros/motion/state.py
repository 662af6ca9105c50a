"""A model together with what was unlearned from it, and the next state that the two give."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from epigrad_ros import checks
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.motion.corridors import Fit, remembered
from epigrad_ros.motion.demonstrations import normalise_poses, resample
from epigrad_ros.motion.local import recent_parts
from epigrad_ros.motion.model import Model
from epigrad_ros.motion.records import Mode, NextState
from epigrad_ros.motion.retiming import located

LEAST_PROBABLE = 1e-4  # a mode below this is left out
RETURN = 0.25  # of the motion: about how long an unusual deviation takes to fade
STRANGE = 3.0  # times the edge of the familiar: a run that goes further is none of the branch's
WHOLE = 0.85  # the phase that an example at another pace must reach
CLEARLY_NEARER = 0.5  # an example counts for a branch if it is at most this share as far from it as the next one is


@dataclass(frozen=True)
class State:
    """Immutable. `unlearned` pairs each name with the demonstrations that were on its branch.

    Those keep out whichever branch they are on after later demonstrations, and with it the later ones like them.
    """

    model: Model
    unlearned: tuple[tuple[str, Array], ...] = ()
    avoided: tuple[int, ...] = ()

    def avoiding(self, branches: Iterable[int]) -> "State":
        """The state for one query, in which these branches are not taken."""
        if not np.iterable(branches):
            raise EpigradError(f"avoid is {branches!r}; expected a list of branches, by their index")
        avoided = tuple(checks.whole("a branch to avoid", each, 0, len(self.model.members) - 1) for each in branches)
        return replace(self, avoided=avoided) if avoided else self

    def branches_of(self, demonstrations: Array) -> tuple[int, ...]:
        return tuple(index for index, own in enumerate(self.model.members) if np.isin(own, demonstrations).any())

    @cached_property
    def shares(self) -> Array:
        """The probability of each branch before anything is observed. All are zero if all are unlearned."""
        counts = np.array([len(own) for own in self.model.members])
        counts[[branch for _, demonstrations in self.unlearned for branch in self.branches_of(demonstrations)]] = 0
        counts[list(self.avoided)] = 0
        return counts / max(counts.sum(), 1)

    @cached_property
    def open(self) -> Array:
        return np.flatnonzero(self.shares)

    def probabilities(self, against: Array) -> Array:
        """The probability of each branch, given the evidence `against` it in nats."""
        if len(self.open) == 0 and self.avoided:
            raise EpigradError("every branch of this motion is unlearned or to be avoided")
        if len(self.open) == 0:
            names = ", ".join(name for name, _ in self.unlearned)
            raise EpigradError(f"every branch of this motion is unlearned; teach another, or lift one of: {names}")
        weights = self.shares * np.exp(np.minimum(against[self.open].min() - against, 0))
        weights[weights < LEAST_PROBABLE * weights.max()] = 0
        return weights / weights.sum()

    def observe(self, phase: float, history: Array) -> tuple[Fit, Array, Array]:
        """Weigh a `history` that is even in time from 0 to `phase`.

        Returns a fit whose first row is its last state, the evidence against each branch, and for each branch what is
        known: the deviation and, from more than one state, the step into it and its trail.
        """
        corridors, last = self.model.corridors, len(history) - 1
        if last == 0 or phase == 0:
            fit = corridors.fit(np.array([phase]), history[last:])
            return fit, fit.deficits()[0], fit.deviations[0]
        knots = self.model.knots
        behind = phase * (knots - 1)  # knots since the start
        places = np.maximum(last - np.arange(max(int(behind + 0.5), 1) + 1) * (last / behind), 0)
        earlier = (places + 1e-9).astype(int)
        rows = np.concatenate([earlier, np.minimum(earlier + 1, last)])
        fit = corridors.fit(rows * (phase / last), history[rows])
        (before, after), deficits = fit.deviations.reshape(2, len(places), *fit.deviations.shape[1:]), fit.deficits()
        known = recent_parts(before + (places - earlier)[:, None, None] * (after - before), knots)
        return fit, np.maximum(remembered(deficits), deficits[0]), known

    def next_state(
        self, phase: float, distances: Array, against: Array, known: Array, count: int, rng: np.random.Generator
    ) -> NextState:
        """The modes one knot after `phase`, and `count` samples of them. The arrays have a row for each branch."""
        model, probabilities = self.model, self.probabilities(against)
        knot, knots, columns = model.knot_at(phase), model.knots, model.corridors.paths.shape[2]
        ahead = min(phase + 1 / (knots - 1), 1.0)
        part, centres = (ahead - phase) * (knots - 1), model.corridors.means(ahead)
        kept = 1 - 1 / (1 + RETURN * (knots - 1))
        samples, draws, modes = np.empty((count, columns)), rng.multinomial(count, probabilities), []
        for branch in probabilities.nonzero()[0].tolist():
            recalled = model.memories[branch].recall(knot, known[branch])
            now, factor = known[branch, :columns], part * recalled.factor
            mean = centres[branch] + now + part * (recalled.mean - now + kept * (now - recalled.parts[:columns]))
            if drawn := draws[branch]:
                first = draws[:branch].sum()
                samples[first : first + drawn] = mean + rng.standard_normal((drawn, factor.shape[1])) @ factor.T
            if model.shown.poses:
                normalise_poses(mean)
            modes.append(Mode(branch, float(probabilities[branch]), mean, factor @ factor.T))
        if model.shown.poses:
            normalise_poses(samples)
        modes.sort(key=lambda mode: -mode.probability)
        familiar = bool(distances[self.open].min() <= 1)
        return NextState(ahead, rng.permutation(samples) if count > 1 else samples, tuple(modes), familiar)

    def like(self, example: Array) -> Array:
        """The demonstrations on the branch that `example` takes, and on any other that it fits just as well."""
        against, furthest, lengths = self._nearest(example)
        best = int(against.argmin())
        rivals = np.delete(lengths, best)
        fits = furthest[best] <= 1 or np.flatnonzero(furthest <= STRANGE).tolist() == [best]
        if not fits and not (len(rivals) and lengths[best] <= CLEARLY_NEARER * rivals.min()):
            raise EpigradError("the example is like no one branch of this motion; show one whole run of it")
        return np.concatenate([self.model.members[branch] for branch in np.flatnonzero(against <= 2 * against[best])])

    def succeeded_by(self, model: Model) -> "State":
        """The state of a `model` that has learned more. A new branch that runs within an unlearned one is unlearned."""
        unlearned = dict(self.unlearned)
        for own, path in zip(model.members, model.corridors.paths, strict=True):
            if unlearned and own.min() >= len(self.model.shown.runs):
                against, furthest, _ = self._nearest(path)
                best = int(against.argmin())
                for name, demonstrations in self.unlearned:
                    if furthest[best] <= 1 and best in self.branches_of(demonstrations):
                        unlearned[name] = np.union1d(unlearned[name], own)
        return State(model, tuple(unlearned.items()))

    def _nearest(self, run: Array) -> tuple[Array, Array, Array]:
        """`_compare` for a whole `run`, by its clock or brought into step, whichever comes nearer to a branch."""
        phase, in_step = located(self.model.corridors, self.model.shown.weights, 1.0, run)
        by_clock = self._compare(run, 1.0)
        if phase < WHOLE or by_clock[1].min() <= 1:
            return by_clock
        return min(by_clock, self._compare(in_step, phase), key=lambda each: each[1].min())

    def _compare(self, run: Array, phase: float) -> tuple[Array, Array, Array]:
        """For each branch: the mean evidence of a `run` up to `phase` against it, its greatest and plain distance."""
        steps = self.model.corridors.paths.shape[1]
        fit = self.model.corridors.fit(np.linspace(0, phase, steps), resample(run, steps))
        furthest = np.quantile(fit.distances, 0.97, axis=0)  # a glitch in the run does not count
        return fit.deficits().mean(axis=0), furthest, np.linalg.norm(fit.deviations, axis=(0, 2))
