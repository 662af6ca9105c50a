"""Find the chain that explains a few samples: its geometry, the kind of each axis, their order, and their drive.

A fit finds the nearest optimum. An iterated local search around it reverses, redraws, reorders, retypes, drops and adds
axes until no neighbour does better.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from epigrad_ros.arm.calibration.chain_fit import EXACT, ChainFit, ChainFitter
from epigrad_ros.arm.calibration.drive import freed, frozen, pruned, with_owners
from epigrad_ros.arm.calibration.edits import Editor, backwards, commuted, merged, relocated, with_direct, without
from epigrad_ros.arm.calibration.neighbours import varied_rows
from epigrad_ros.arm.kinematics.chain import PASSIVE, Chain
from epigrad_ros.arm.kinematics.joint_space import NARROW
from epigrad_ros.arm.kinematics.record import MAX_AXES, MAX_ESTIMATED
from epigrad_ros.arm.kinematics.transforms import TURN
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread

SAMPLES_PER_AXIS = 12  # the search looks at no more than this; the rest only refine
CLOSE, CLOSE_TURN = 0.03, 0.1  # a chain within this share of the workspace, and these radians, has the arm's shape
ROUGH = 0.1  # of both: a soft arm is seldom missed by more
FINE = (0.004, 0.006)  # and within these, little is left that a gear or a passive axis could explain
MAX_SETTLING_STEPS = 4_000  # among the neighbours of a close chain; samples along one short move leave no end of ties
CHALLENGES = 4
SHORT = 0.8  # a joint that travels less may well be a slide
NO_RADIANS = 4 * TURN  # readings that span more are ticks, percentages or pressures, unless a direct chain fits them
UNKNOWN_UNITS = 6  # times as many fits for such readings
STALE = 12  # fits without gain, after which the search starts afresh
TIE = 10.0  # score that a reordered, retyped or extra axis must gain: chance seldom gives as much
ALIASED = 2.3  # rad between a grid's levels; a drive that turns an axis further can fit them and nothing in between
DRIVE_GAIN = 0.4  # an indirect drive must cut the errors to this share; sag alone can pass for a gear that gains less


@dataclass(frozen=True)
class _Round:
    """So many `fits` that may reorder the axes (`any_order`), free their drive (`indirect`), or add `passive` ones.

    It ends early with a chain that is close or, if there is a cost `to_beat`, with one that does.
    """

    fits: int
    any_order: bool = False
    indirect: bool = False
    passive: int = 0
    to_beat: float | None = None


DIRECT_ROUNDS = (_Round(150), _Round(750, any_order=True))
ROUNDS = (  # the likelier and the cheaper first
    _Round(80),
    _Round(25, indirect=True),
    _Round(250, any_order=True),
    _Round(80, indirect=True, passive=1),
    _Round(100),
    _Round(50, indirect=True),
    _Round(700, any_order=True),
    _Round(80, indirect=True, passive=2),
    _Round(120, any_order=True, indirect=True),
    _Round(700, any_order=True),
)
SECOND_LOOK = (_Round(12, indirect=True), _Round(45, indirect=True, passive=1))  # at a chain that is close, not fine


@dataclass(frozen=True)
class Structure:
    """The best `fit`, and the `alternatives` to its chain that were tried last."""

    fit: ChainFit
    alternatives: tuple[ChainFit, ...] = ()


def is_narrow(spans: Array) -> bool:
    """Whether most joints moved so little that a drive could hide in the noise."""
    return bool(np.median(spans) < NARROW)


def find_chain(samples: Samples, seed: int = 0, hint: Chain | None = None, indirect: bool = False) -> ChainFit:
    """The best chain over the joints that moved, geared or coupled only if `indirect`. A `hint` is only refined."""
    return find_structure(samples, np.flatnonzero(np.ptp(samples.joints, axis=0) > 0), seed, hint, indirect).fit


def find_structure(
    samples: Samples,
    columns: Array,
    seed: int,
    hint: Chain | None = None,
    indirect: bool = True,
    trust_hint: bool = True,
) -> Structure:
    """The same over the joints in `columns`, which are tried first in that order, from base to tool.

    Without `trust_hint`, a `hint` is only where the search begins.
    """
    with one_thread():
        some = samples[varied_rows(samples.joints, SAMPLES_PER_AXIS * (len(columns) + 1))]
        middle = np.median(samples.joints, axis=0)
        search = _Search(ChainFitter(some, middle), columns, np.median(some.positions, axis=0), seed)
        start = None if hint is None else hint.zeroed_at(middle)
        best = search.refit(start) if start is not None and trust_hint else search.run(indirect, start)
        if some.outputs > 3 and not trust_hint and not search.is_close(best):
            best = search.through_inverse(some.inverted(), seed) or best
    fits = [replace(fit, chain=fit.chain.zeroed_at(-middle)) for fit in (best, *search.alternatives)]
    return Structure(fits[0], tuple(fits[1:]))


class _Search:
    def __init__(self, fitter: ChainFitter, columns: Array, centre: Array, seed: int) -> None:
        self.fitter, self.columns, self.rng = fitter, columns, np.random.default_rng(seed)
        self.editor = Editor(centre, fitter.spread, fitter.outputs > 3, self.rng)
        self.spans, self.scale = np.ptp(fitter.joints, axis=0), np.array([fitter.spread, 1.0])
        self.ranks = np.zeros(len(self.spans), int)
        self.ranks[columns] = np.arange(len(columns))
        self.alternatives: list[ChainFit] = []
        self.fits, self.costs = 0, WeakKeyDictionary[ChainFit, float]()

    def run(self, indirect: bool, start: Chain | None) -> ChainFit:
        direct = best = self.fit(self.editor.random_chain(self.columns))
        if start is not None and self.is_within(former := self.refit(self.completed(start)), (CLOSE, CLOSE_TURN)):
            best = former
        for number, round_ in enumerate(ROUNDS if indirect else DIRECT_ROUNDS):
            # Wrong rows that happen to lie together leave even the right chain uneven, so that is not long waited for.
            if self.is_close(best) and (number > 4 or not best.uneven):
                break
            if number > 4 and round_.any_order and not round_.indirect and self.needs_a_drive(best, direct):
                continue
            if round_.indirect:
                best = self.with_drive(best, self.explore(self.sized(round_), direct))
            else:
                direct = min(direct, self.explore(round_, direct), key=self.cost)
                best = direct if not best.chain.indirect.any() else self.with_drive(direct, best)
        best = self.settled(best)
        if not indirect or self.is_within(best, 100 * EXACT):
            return best
        rounds = () if self.is_within(best, FINE) and not is_narrow(self.spans[self.columns]) else SECOND_LOOK
        found = [self.fit_freed(best.chain), *(self.explore(each, best) for each in rounds)]
        self.alternatives += found
        if (driven := self.with_drive(best, min(found, key=self.cost))) is not best:
            best = self.settled(driven)
        if self.is_close(best) and (best.chain.indirect.any() or not self.is_within(best, FINE)):
            best = self.challenged(best)
        return best

    def sized(self, round_: _Round) -> _Round:
        """Where most joints have a unit of their own, every ratio has to be guessed at once, which takes more tries."""
        is_unknown = np.median(self.spans[self.columns]) > NO_RADIANS and not (round_.passive or round_.any_order)
        return replace(round_, fits=UNKNOWN_UNITS * round_.fits) if is_unknown else round_

    def needs_a_drive(self, best: ChainFit, direct: ChainFit) -> bool:
        """Whether a drive has the arm's rough shape and no direct chain has any, so that other orders will not help."""
        return bool((best.errors < self.scale * ROUGH).all() and best.position_noise < direct.position_noise / 5)

    def through_inverse(self, inverse: Samples, seed: int) -> ChainFit | None:
        """The chain from tool to base, if the `inverse` poses are an ordinary arm's: a camera on the wrist saw them."""
        other = _Search(
            ChainFitter(inverse, self.fitter.middle), self.columns, np.median(inverse.positions, axis=0), seed
        )
        found = other.explore(ROUNDS[0], other.fit(other.editor.random_chain(self.columns)))
        return self.settled(self.fit(backwards(found.chain))) if other.is_close(found) else None

    def challenged(self, best: ChainFit) -> ChainFit:
        """`best`, or a simpler chain that does better. A drive can pass for a slide, a reversed axis or two swapped
        ones, and among few samples many wrong chains come close."""
        for _ in range(CHALLENGES):
            found = (self.explore(each, self.fit(self.completed(start))) for start, each in self.challenges(best))
            if (better := next((fit for fit in found if self.cost(fit) < self.cost(best) - 1), None)) is None:
                break
            best = self.settled(better)
        return best

    def challenges(self, best: ChainFit) -> Iterator[tuple[Chain, _Round]]:
        few = min(SAMPLES_PER_AXIS * (len(self.columns) + 1) / len(self.fitter.joints) - 1, 3)
        geared, cost = np.flatnonzero(best.chain.indirect.any(axis=0)), self.cost(best) - 1
        for joint in geared if 1 < len(geared) <= 4 else ():
            yield with_direct(best.chain, np.array([joint])), _Round(20, to_beat=cost)
        direct = with_direct(best.chain, geared)
        yield direct, _Round(max(100 if len(geared) else 0, int(150 * few)), to_beat=cost)
        yield direct, _Round(200 if len(geared) else 50, any_order=True, to_beat=cost)

    def is_within(self, fit: ChainFit, shares: float | tuple[float, float]) -> bool:
        return bool((np.maximum(fit.errors, fit.local_errors) < self.scale * shares).all())

    def is_close(self, fit: ChainFit) -> bool:
        return bool((fit.errors < self.scale * (CLOSE, CLOSE_TURN)).all())

    def cost(self, fit: ChainFit) -> float:
        """Negative log-likelihood, plus a price on all that departs from direct, turning joints in the given order."""
        if fit not in self.costs:
            self.costs[fit] = fit.score * len(self.fitter.joints) + TIE * self.departures(fit.chain)
        return self.costs[fit]

    def departures(self, chain: Chain) -> float:
        steps = self.fitter.grid_steps
        if (
            steps.any()
            and (np.abs(chain.drive * chain.indirect)[chain.turns > 0, : len(steps)] * steps > ALIASED).any()
        ):
            return np.inf
        ranks = self.ranks[chain.columns[chain.columns != PASSIVE]]
        inversions = np.count_nonzero(ranks[1:] < ranks[:-1])
        # A joint is likelier to move an axis beyond its own than one before it.
        upstream = np.count_nonzero(np.triu(chain.drive[:, chain.columns] * (chain.columns != PASSIVE), 1)) / 4
        return float(
            len(chain) + upstream + inversions + (np.count_nonzero(chain.slides) + np.count_nonzero(chain.indirect)) / 2
        )

    def fit(self, chain: Chain) -> ChainFit:
        self.fits += 1
        return self.fitter.fit(chain)

    def refit(self, chain: Chain) -> ChainFit:
        """A chain found on earlier samples, without the gears and couplings that these no longer show."""
        fit = self.fit(chain)
        return pruned(self.fitter, fit) if chain.estimated.any() else fit

    def fit_freed(self, chain: Chain) -> ChainFit:
        """The links first: a drive that is free while they are far off tends to shrink to nothing."""
        return self.fit(freed(self.fitter.fit(frozen(self.completed(chain))).chain))

    def unused(self, chain: Chain) -> Array:
        """The joints that drive no axis."""
        return np.sort(self.columns[~chain.drive.any(axis=0)[self.columns]])

    def completed(self, chain: Chain) -> Chain:
        """With an axis for each joint that drives none."""
        for column in self.unused(chain)[: MAX_AXES - len(chain)]:
            chain = self.editor.extended(chain, column, min(int(self.ranks[column]), len(chain)))
        return chain

    def with_drive(self, best: ChainFit, found: ChainFit) -> ChainFit:
        """`found` with as few gears and couplings as will do, if that is clearly better than `best`, or else `best`."""
        needed = best.score + self.fitter.outputs * np.log(DRIVE_GAIN)
        if found.score >= needed:
            return best
        found = pruned(self.fitter, found)
        if not self.is_within(found, FINE):  # a coupling may reach past the neighbouring axis
            found = min(found, pruned(self.fitter, self.fit(freed(found.chain, self.columns))), key=self.cost)
        fits_the_kernels = np.count_nonzero(found.chain.estimated) <= MAX_ESTIMATED
        return found if found.score < needed and self.cost(found) < self.cost(best) and fits_the_kernels else best

    def explore(self, round_: _Round, start: ChainFit) -> ChainFit:
        """Mutate a chain, keep what gains, and start afresh when nothing has for long."""
        fit, last = self.fit_freed if round_.indirect else self.fit, self.fits + round_.fits
        best = current = fit(self.with_passives(start.chain, round_.passive)) if round_.indirect else start
        stale = 0
        while self.fits < last and not self.is_found(best, round_, start):
            if stale > STALE * (len(self.columns) if round_.any_order else 1):
                current, stale = fit(self.fresh_chain(round_, start)), 0
            else:
                trial = fit(self.mutated(current.chain, round_))
                stale = 0 if trial.score < current.score - 0.03 else stale + 1
                current = min(current, trial, key=self.cost)
            best = min(best, current, key=self.cost)
        return best

    def is_found(self, fit: ChainFit, round_: _Round, start: ChainFit) -> bool:
        """A free drive comes close in many wrong ways, so it must do more than that."""
        if round_.to_beat is not None:
            return self.cost(fit) < round_.to_beat
        if round_.indirect:
            return self.is_within(fit, FINE) or (self.is_close(fit) and fit.score < start.score + 3 * np.log(0.1))
        return self.is_close(fit) and not fit.uneven

    def fresh_chain(self, round_: _Round, start: ChainFit) -> Chain:
        if round_.any_order:
            return self.grown()
        chain = self.editor.random_chain(self.columns)
        if round_.passive:
            return self.with_passives(start.chain if self.rng.random() < 0.5 else self.fit(chain).chain, round_.passive)
        for axis in np.flatnonzero((self.spans[self.columns] < SHORT) & (self.rng.random(len(chain)) < 0.4)).tolist():
            chain = self.editor.retyped(chain, axis)
        for axis in np.flatnonzero(self.spans[self.columns] > TURN).tolist() if round_.indirect else ():
            chain = self.regeared(chain, axis)
        return chain

    def with_passives(self, chain: Chain, count: int) -> Chain:
        for _ in range(min(count, MAX_AXES - max(len(chain), len(self.columns)))):
            chain = self.editor.with_passive(chain, int(self.rng.integers(len(chain))) + 1)
        return chain

    def regeared(self, chain: Chain, axis: int) -> Chain:
        """With that axis driven by its own joint alone: as it reads, or so that it sweeps a likely angle."""
        if (joint := chain.columns[axis]) == PASSIVE:
            return self.with_passives(without(chain, axis), 1) if len(chain) > 1 else chain
        drive, span = chain.drive.copy(), self.spans[joint]
        as_read = self.rng.random() < (0.0 if span > NO_RADIANS else 0.2 if span > TURN else 0.5)
        drive[axis], drive[axis, joint] = 0.0, 1.0 if as_read else self.rng.uniform(1, TURN) / max(span, 1e-9)
        return replace(chain, drive=drive)

    def mutated(self, chain: Chain, round_: _Round) -> Chain:
        axis, place = (int(i) for i in self.rng.integers(len(chain), size=2))
        draw, editor = self.rng.random(), self.editor
        if round_.any_order and self.rng.random() < 0.7:
            missing = self.unused(chain)
            if draw < 0.15 and len(missing):
                return editor.extended(chain, self.rng.choice(missing), place)
            if draw > 0.92 and len(chain) > 1:
                return without(chain, axis)
            return relocated(chain, axis, place)
        if round_.indirect and draw > 0.35:
            chain = self.regeared(self.regeared(chain, axis), place) if draw > 0.6 else self.regeared(chain, axis)
        if draw < 0.15:
            return editor.retyped(chain, axis)
        return editor.reversed(chain, axis) if draw < 0.6 else editor.redrawn(editor.redrawn(chain, axis), place)

    def grown(self) -> Chain:
        """A chain built up an axis at a time, each put where it explains most."""
        first, *others = self.rng.permutation(self.columns)
        fit = self.fit(self.editor.random_chain(np.array([first])))
        for column in others:
            places = range(len(fit.chain) + 1)
            fit = min((self.fit(self.editor.extended(fit.chain, column, place)) for place in places), key=self.cost)
        return fit.chain

    def settled(self, best: ChainFit) -> ChainFit:
        """Go on to better neighbours until there is none. Those of the last chain become its `alternatives`."""
        last, self.alternatives = self.fitter.steps + MAX_SETTLING_STEPS, []
        while self.fitter.steps < last:
            for chain in self.neighbours(best):
                fit = self.fit(chain)
                if self.cost(fit) < self.cost(best) - 1:
                    best, self.alternatives = fit, [best]
                    break
                self.alternatives.append(fit)
            else:
                break
        return self.plainest(best) if best.chain.indirect.any() else best

    def plainest(self, fit: ChainFit) -> ChainFit:
        """Of the chains that give the same poses, the likeliest to follow the arm's body. No score tells them apart."""
        fit = replace(fit, chain=with_owners(fit.chain, self.fitter))
        others = (commuted(fit.chain, axis) for axis in range(1, len(fit.chain) - 1))
        for chain in (with_owners(other, self.fitter) for other in others if other is not None):
            is_plainer = self.departures(chain) < self.departures(fit.chain)
            if is_plainer and self.cost(other := self.fit(chain)) < self.cost(fit) + TIE:
                return other
        return fit

    def neighbours(self, fit: ChainFit) -> Iterator[Chain]:
        chain, editor = fit.chain, self.editor
        for axis in reversed(range(len(chain) if len(chain) > 1 else 0)):
            yield without(chain, axis)
        for axis in np.flatnonzero(chain.columns == PASSIVE).tolist():
            others = (merged(chain, axis, into) for into in (axis - 1, axis + 1) if 0 <= into < len(chain))
            yield from (other for other in others if other.drive.any(axis=1).all())
        if PASSIVE not in chain.columns and (np.diff(ranks := self.ranks[chain.columns]) < 0).any():
            yield chain.with_axes(np.argsort(ranks))
        if self.is_within(fit, 100 * EXACT):
            return
        for axis in reversed(range(len(chain))):
            yield editor.reversed(chain, axis)
            yield editor.redrawn(chain, axis)
            yield editor.retyped(chain, axis)
            for place in range(len(chain)):
                if place not in (axis, axis + 1):
                    yield relocated(chain, axis, place)
        for column in self.unused(chain) if len(chain) < MAX_AXES else ():
            for place in range(len(chain) + 1):
                yield editor.extended(chain, column, place)
