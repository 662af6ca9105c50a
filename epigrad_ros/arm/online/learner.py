"""How a history takes in samples: what is stored, when it is fitted, and how it follows a change of the arm."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from epigrad_ros.arm.calibration.fitting import fit
from epigrad_ros.arm.calibration.model import NOISE_FLOOR, Model
from epigrad_ros.arm.calibration.model_fit import Outcome
from epigrad_ros.arm.calibration.prior_knowledge import PriorKnowledge
from epigrad_ros.arm.calibration.refinement import WORTHWHILE, lengths
from epigrad_ros.arm.calibration.shortfall import FEWEST, Shortfall, millimetres
from epigrad_ros.arm.calibration.time_variation import ChangePoint
from epigrad_ros.arm.calibration.units import in_degrees
from epigrad_ros.arm.kinematics.forward_model import evaluated
from epigrad_ros.arm.online.change_detection import ALARM, ALLOWANCE, STRAINED, SUSPECT, ChangeDetector, strain_after
from epigrad_ros.arm.online.diagnosis import Change, explanation, is_settled
from epigrad_ros.arm.online.history import Ancestor, History
from epigrad_ros.arm.results import Observations, Verdict
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.thinning import STANDING, covering, moves, standing_limit
from epigrad_ros.checks import Array, writable
from epigrad_ros.errors import EpigradError

FEW = 4  # samples; no fit is due for fewer
GROWTH, NOVEL_GROWTH, UNREADY_GROWTH = 0.25, 0.03, 0.1  # shares of the stored samples after which one is
NOVEL_WAIT = 10.0  # seconds that a novel sample waits for company
MAX_ERAS = 64  # earlier arms whose samples are kept
DRIFT_ROWS = 30  # fresh samples after which an arm that is known to drift is fitted again, if it has drifted on
LONGEST_DOUBT = 100  # samples of a changed arm, after which it is learned anew if no simple cause is confirmed
TRIAL_ROWS = 1_000  # old samples with which a surprising run is fitted, to see whether the model was at fault
PATCHED = 2.0  # times the old held-out error; a readout that needs more has only patched a change where it was seen
_VERDICTS = np.array([Verdict.LEARNED, Verdict.REPEATED, Verdict.SUSPECT, Verdict.CHANGED], object)


@dataclass(frozen=True)
class Learner:
    """Stores up to `capacity` samples of an arm, and runs its fits in `executor` if there is one."""

    known: PriorKnowledge
    capacity: int
    executor: Executor | None

    def learn(self, history: History, samples: Samples, announce: Callable[[History], None]) -> History:
        """Store every sample and fit afresh, so that the model depends on the stored samples alone.

        `announce` is told at once when they show that the arm has changed.
        """
        history.check_kind(samples)
        if (lack := millimetres(samples)) is not None:
            raise EpigradError(lack.message)
        if history.model is not None:
            surprise = history.model.surprise(samples)
            if message := in_degrees(samples, self.known.seed, history.model):
                raise EpigradError(message)
            detector, lifted = history.detector.after(samples, surprise, self._moves(history, samples)[0])
            history = self._watching(history, detector, lifted, samples, exact=True)
            if detector.alarmed:
                announce(history)
                return self._adapt(history, exact=True)
        return self._refit(history.adding(samples) if history.model is None else history, exact=True)

    def observe(
        self, history: History, samples: Samples, announce: Callable[[History], None]
    ) -> tuple[History, Observations]:
        """Store the samples that are neither repeats nor suspect, and fit only if that is due."""
        history.check_kind(samples)
        (moved, repeated), model = self._moves(history, samples), history.model
        if model is None:
            history = history.adding(samples[~repeated])
            due = len(history.fresh) >= max(FEW, UNREADY_GROWTH * len(history.settled))
            observations = Observations(np.full(len(samples), np.nan), tuple(_VERDICTS[repeated.astype(int)]))
            return self._refit(history) if due else history, observations
        squares = model.squared_surprises(samples)
        surprise = np.sqrt(squares.max(axis=1))
        suspect = ~(surprise <= SUSPECT)
        detector, lifted = history.detector.after(samples, surprise, moved)
        changed = detector.alarmed & (np.arange(len(samples)) >= len(samples) - len(detector.run))
        learned = samples[~(repeated | suspect | changed)]
        if len(lifted):
            ordinary = model.surprise(lifted) <= SUSPECT
            history, lifted = history.holding(lifted[~ordinary]), lifted[ordinary]
        if suspect.any():
            history = history.holding(samples[suspect & ~(repeated | changed)])
        history = self._watching(history, detector, lifted, learned)
        history = replace(
            history,
            suspects=history.suspects + int(np.count_nonzero(suspect & ~changed)),
            novel=history.novel + int(np.count_nonzero(_are_novel(model, learned))),
            strain=strain_after(history.strain, squares[~(repeated | suspect)]),
        )
        observations = Observations(surprise, tuple(_VERDICTS[np.where(changed, 3, np.where(suspect, 2, repeated))]))
        if detector.alarmed:
            announce(history)
            due = not history.tried or len(history.detector.run) >= history.tried + max(
                FEW, UNREADY_GROWTH * history.tried
            )
            return self._adapt(history) if due else history, observations
        if self._is_saturated(history, model):
            history = replace(history, fresh=history.fresh[_are_novel(model, history.fresh)])
        return self._refit(history) if self._due(history, samples.times[-1]) else history, observations

    def forget(self, history: History, wrong: Callable[[Samples], Array]) -> tuple[History, int]:
        """Learn all that is stored again, without the `wrong` rows. Returns also how many those were."""
        eras = [*history.earlier, history.current, *([history.detector.run] if history.detector.alarmed else [])]
        masks = [wrong(history.as_stored(era)) for era in eras]
        held, waiting = wrong(history.as_stored(history.held)), history.held
        count = sum(int(mask.sum()) for mask in (*masks, held))
        count = count or int(wrong(history.as_stored(history.detector.run)).sum())
        if not count:
            raise EpigradError("no stored sample matches, so there is nothing to forget")
        is_inverted = history.is_inverted and not all(mask.all() for mask in masks)
        history = replace(History.empty(len(self.known.joint_names)), is_inverted=is_inverted)
        for era, mask in zip(eras, masks, strict=True):
            if not mask.all():
                history = self._relearn(history, era[~mask])
        return history.holding(waiting[~held] if history.ready else waiting[:0]), count

    def refit(self, history: History) -> History:
        """Fit the same samples again, under what is known now."""
        return self._refit(history, exact=True) if len(history.current) and not history.detector.alarmed else history

    def _relearn(self, history: History, samples: Samples) -> History:
        try:
            return self.learn(history, samples, lambda _: None)
        except EpigradError:  # what a stream brought in the wrong unit stays stored, and the report says so
            return self._refit(history.adding(samples))

    def _moves(self, history: History, samples: Samples) -> tuple[Array, Array]:
        """How far each sample moved from the last that counted, and whether that is standing still."""
        parts = history.settled, history.fresh, *([history.detector.run] if history.detector.alarmed else [])
        known = [part for part in parts if len(part)]
        anchor = known[-1].joints[-1] if known else np.full(len(self.known.joint_names), np.inf)
        if history.model is None:
            limit = standing_limit(np.vstack([samples.joints, *(part.thinned(100).joints for part in known)]))
        else:
            limit = standing_limit(history.model.kinematics.space.seen.T)
        moved = moves(writable(samples.joints), writable(anchor), limit)
        return moved, moved <= limit

    def _watching(
        self, history: History, detector: ChangeDetector, lifted: Samples, arrived: Samples, exact: bool = False
    ) -> History:
        """Store what `arrived` and what a lifted alarm held, but nothing of an alarm's run."""
        was_alarmed, history = history.detector.alarmed, history.adding(lifted, arrived)
        if not detector.alarmed:
            return replace(history, detector=detector, tried=0)
        stored = [history.fresh, history.held] + ([] if was_alarmed and not len(lifted) else [history.settled])
        alike = {"positions": detector.run.positions, "times": detector.run.times}
        fresh, held, *settled = (~part.matching(detector.run.joints, **alike) for part in stored)
        detector = replace(detector, run=covering(detector.run, self.capacity, repeats=exact))
        history = replace(history, fresh=history.fresh[fresh], held=history.held[held], detector=detector)
        if settled and settled[0].any():
            history = replace(history, settled=history.settled[settled[0]], rejected=history.rejected[settled[0]])
        return history

    def _is_saturated(self, history: History, model: Model) -> bool:
        """Whether a full store has had its share of fresh samples, and a fit would explain them no better."""
        fresh, is_full = history.fresh, len(history.settled) >= self.capacity
        if not is_full or len(fresh) < max(GROWTH * self.capacity, TRIAL_ROWS) or model.drift:
            return False
        if history.strain.max() > STRAINED or history.novel >= NOVEL_GROWTH * self.capacity or history.newly_held > FEW:
            return False
        errors = lengths(model.kinematics.errors(fresh)).mean(axis=0)
        return bool((WORTHWHILE * errors <= [model.error, model.orientation_error][: len(errors)]).all())

    def _due(self, history: History, now: float) -> bool:
        count, fresh = len(history.settled), history.fresh
        if len(fresh) >= max(FEW, GROWTH * count) or history.novel >= max(FEW, NOVEL_GROWTH * count):
            return True
        drifts = history.model is not None and history.model.drift > 0
        if history.strain.max() > STRAINED and len(fresh) >= max(DRIFT_ROWS, 0 if drifts else NOVEL_GROWTH * count):
            return True
        if history.newly_held >= max(2 * FEW, NOVEL_GROWTH * count):
            return True
        return bool(history.novel and len(fresh) and count < self.capacity and now - fresh.times[0] > NOVEL_WAIT)

    def _run[Result](self, job: Callable[..., Result], *arguments: Any) -> Result:
        return job(*arguments) if self.executor is None else self.executor.submit(job, *arguments).result()

    def _inheritance(self, history: History) -> tuple[Samples, Change | None]:
        """The ancestor's samples as the present arm would have given them, if a simple change tells them apart.

        The change is judged by the present arm's own samples: converted ones are no evidence for it.
        """
        ancestor, room = history.ancestor, self.capacity - len(history.settled)
        if ancestor is not None and room > 0:
            change = self._run(explanation, ancestor.model, ancestor.samples, history.settled)
            if change is not None and is_settled(change):
                return change.carry(ancestor.samples.thinned(room)), change
        return history.settled[:0], None

    def _fit(self, parts: list[Samples], like: Model | None, hint: Model | None = None) -> Outcome:
        """The search for the chain begins at that of `like`."""
        return self._run(fit, Samples.joined(parts), self.known, hint, like and like.rigid)

    def _refit(self, history: History, exact: bool = False) -> History:
        """Fit the current samples. Unless `exact`, the held ones are offered too, and the last model is the hint and
        stays if no new one is confirmed."""
        history = history.settling(history.current, self.capacity)
        inherited, change = self._inheritance(history)
        offered, is_held = (replace(history, held=history.held[:0]) if exact else history).with_held()
        model = self._fit(
            [inherited, offered], history.ancestor.model if history.ancestor else None, None if exact else history.model
        )
        if isinstance(model, ChangePoint):
            after = model.after[len(inherited) :]
            if len(inherited) and np.count_nonzero(~after) < FEWEST:  # the conversion does not hold
                return self._refit(replace(history, ancestor=None), exact)
            return self._divide(history, offered[~after & ~is_held], offered[after], exact)
        if isinstance(model, Shortfall) and model.is_inverted and not (history.is_inverted or history.model):
            turned = replace(history.settling(offered.inverted(), self.capacity), held=offered[:0], is_inverted=True)
            return self._refit(turned, exact)
        if isinstance(model, Shortfall):
            if exact and model.wrong_unit:
                raise EpigradError(model.message)
            return replace(history, model=None if exact else history.model, lacks=model.message)
        if change is not None:
            model = replace(model, change_variance=model.change_variance + change.variance)
            history = replace(history, change=change.describe(self.known.joint_names))
        rejected = model.rejected[len(inherited) :]
        stays_held = is_held & rejected
        held = offered[stays_held] if is_held.any() else history.held
        return replace(
            history, model=model, lacks="", settled=offered[~stays_held], rejected=rejected[~stays_held], held=held
        )

    def _divide(self, history: History, before: Samples, after: Samples, exact: bool) -> History:
        """Learn the arm `before` a change within the stored samples, and then follow it to the arm `after`."""
        history = self._refit(replace(history.settling(before, self.capacity), model=None, held=before[:0]), exact)
        if history.ready:
            return self._follow(replace(history, detector=ChangeDetector(after, ALARM, True), tried=len(after)), exact)
        if history.detector.alarmed:
            history = self._new_era(history, history.detector.run, None)
        return self._refit(self._new_era(history, after, None), exact)

    def _adapt(self, history: History, exact: bool = False) -> History:
        """End an alarm if its run allows: as a new arm, or as a part of the old one that the model had wrong."""
        model, run = history.model, history.detector.run
        assert model is not None
        history = replace(history, tried=len(run))
        if not exact and np.median(model.surprise(run[-FEW:])) < ALLOWANCE:  # the old arm seems to be back
            return history
        calm, old = replace(history, detector=ChangeDetector(run[:0]), tried=0, model=None), history.trusted
        if self._went_back_and_forth(history):
            united = calm.settling(Samples.joined([history.earlier[-1], history.current, run]), self.capacity)
            undone = replace(
                united, earlier=history.earlier[:-1], ancestor=None, changes=history.changes - 1, change=""
            )
            return self._refit(undone, exact)
        change = self._run(explanation, model, old, run)
        if change is None and self._same_arm(model, old, run):
            return self._refit(calm.adding(run), exact)
        if change is not None and not is_settled(change) and not exact and len(run) < LONGEST_DOUBT:
            return history
        return self._follow(history, exact)

    def _follow(self, history: History, exact: bool) -> History:
        """Take an alarm's run for a new arm. The alarm stays if the run does not yet determine that."""
        assert history.model is not None
        behind = covering(Samples.joined([self._inheritance(history)[0], history.trusted]), self.capacity)
        new = self._refit(self._new_era(history, history.detector.run, Ancestor(history.model, behind)), exact)
        return history if new.model is None else new

    def _new_era(self, history: History, samples: Samples, ancestor: Ancestor | None) -> History:
        return replace(
            history.settling(samples, self.capacity),
            detector=ChangeDetector(samples[:0]),
            held=samples[:0],
            model=None,
            earlier=self._archived((*history.earlier, history.current)),
            ancestor=ancestor,
            change="the arm changed",
            changes=history.changes + 1,
            tried=0,
        )

    def _same_arm(self, model: Model, old: Samples, run: Samples) -> bool:
        old, run = old.thinned(TRIAL_ROWS), run.thinned(TRIAL_ROWS)
        both = self._fit([old, run], model)
        if not isinstance(both, Model) or np.median(both.surprise(run)) > ALLOWANCE:
            return False
        if both.error > PATCHED * model.error + NOISE_FLOOR[0]:
            return False
        return bool(np.median(lengths(both.kinematics.errors(old))[:, 0]) < 1.5 * model.error + NOISE_FLOOR[0])

    def _went_back_and_forth(self, history: History) -> bool:
        """Whether the arm before the last change is back, and one arm with play explains both."""
        ancestor, run = history.ancestor, history.detector.run.thinned(TRIAL_ROWS)
        if ancestor is None or not history.earlier or np.median(ancestor.model.surprise(run)) > ALLOWANCE:
            return False
        between = history.current.thinned(TRIAL_ROWS)
        one = self._fit([history.earlier[-1].thinned(TRIAL_ROWS), between, run], ancestor.model)
        return isinstance(one, Model) and not one.drift and bool(one.rejected[-len(run) - len(between) :].mean() < 0.1)

    def _archived(self, eras: tuple[Samples, ...]) -> tuple[Samples, ...]:
        """The earlier arms share one capacity; only those with more than an even part of it are thinned."""
        eras, room = eras[-MAX_ERAS:], self.capacity
        for left, size in zip(range(len(eras), 0, -1), sorted(map(len, eras)), strict=True):
            if size * left > room:
                return tuple(covering(era, max(room // left, 1)) for era in eras)
            room -= size
        return eras


def _are_novel(model: Model, samples: Samples) -> Array:
    """(N,): which samples lie where the model has not been."""
    space = model.kinematics.space
    joints = space.wrapped(samples.joints)
    beyond = ((joints < space.seen[:, 0] - STANDING) | (joints > space.seen[:, 1] + STANDING)).any(axis=1)
    return beyond | (evaluated(model.record, samples.joints, familiar=True).familiarity < 0.3)
