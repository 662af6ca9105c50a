"""An arm's samples and model over time. Nothing changes a history; `learner` makes new ones."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.calibration.shortfall import FEWEST
from epigrad_ros.arm.online.change_detection import ChangeDetector
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.thinning import covering
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError

MOST_HELD = 2_000  # the newest stay


@dataclass(frozen=True)
class Ancestor:
    """The arm before its last change: its model, and the samples behind that."""

    model: Model
    samples: Samples


@dataclass(frozen=True)
class History:
    """The `settled` samples were offered to the last fit, which `rejected` some; the `fresh` ones came since.

    `earlier` holds the samples of each arm before a change, oldest first. `held` are samples of a stream that were
    too surprising to learn; a fit takes them in if they turn out to be the arm's own. `suspects` counts all such,
    `newly_held` those since the last fit, `novel` the fresh samples that lie where the model has not been, and `tried`
    the rows of an alarm's run at the last attempt to adapt. `strain` (2,) grows while the arm drifts.
    """

    settled: Samples
    fresh: Samples
    rejected: Array
    detector: ChangeDetector
    held: Samples
    model: Model | None = None
    lacks: str = f"it has no samples, and needs at least {FEWEST} at different poses"
    earlier: tuple[Samples, ...] = ()
    ancestor: Ancestor | None = None
    change: str = ""
    changes: int = 0
    suspects: int = 0
    novel: int = 0
    tried: int = 0
    newly_held: int = 0
    strain: Array = field(default_factory=lambda: np.zeros(2))
    is_inverted: bool = False  # each pose is stored inverted: the sensor rides on a URDF's tool

    @classmethod
    def empty(cls, width: int) -> "History":
        none = Samples.none(width)
        return cls(none, none, np.zeros(0, bool), ChangeDetector(none), none)

    @property
    def ready(self) -> bool:
        return self.model is not None and not self.detector.alarmed

    @property
    def current(self) -> Samples:
        return Samples.joined([self.settled, self.fresh])

    @property
    def trusted(self) -> Samples:
        """The current samples that no fit has rejected."""
        return Samples.joined([self.settled[~self.rejected], self.fresh])

    def check_kind(self, samples: Samples) -> None:
        for stored in (self.settled, self.fresh):
            if len(stored) and stored.outputs != samples.outputs:
                held, given = ("positions only", "with") if stored.outputs == 3 else ("full poses", "without")
                raise EpigradError(f"this memory holds {held}, and cannot take samples {given} orientations")

    def as_stored(self, samples: Samples) -> Samples:
        return samples.inverted() if self.is_inverted else samples

    def adding(self, *parts: Samples) -> "History":
        return replace(self, fresh=Samples.joined([self.fresh, *parts]))

    def settling(self, samples: Samples, capacity: int) -> "History":
        """With `samples`, as far as there is room, in the place of the current ones."""
        settled = covering(samples, capacity)
        calm = replace(self, novel=0, newly_held=0, strain=np.zeros(2))
        return replace(calm, settled=settled, fresh=settled[:0], rejected=np.zeros(len(settled), bool))

    def holding(self, suspects: Samples) -> "History":
        if not len(suspects):
            return self
        held = Samples.joined([self.held, suspects])[-MOST_HELD:]
        return replace(self, held=held, newly_held=self.newly_held + len(suspects))

    def with_held(self) -> tuple[Samples, Array]:
        """The settled and the held samples in the order of time, and which of them are held."""
        places = np.searchsorted(np.maximum.accumulate(self.settled.times), self.held.times) - 0.5
        order = np.argsort(np.r_[np.arange(len(self.settled)), places], kind="stable")
        return Samples.joined([self.settled, self.held])[order], order >= len(self.settled)

    def pack(self) -> dict[str, Any]:
        ancestor = self.ancestor and {"model": self.ancestor.model.pack(), "samples": self.ancestor.samples.pack()}
        return {
            "settled": self.settled.pack(),
            "fresh": self.fresh.pack(),
            "rejected": self.rejected,
            "watch": self.detector.pack(),
            "model": None if self.model is None else self.model.pack(),
            "lacks": self.lacks,
            "earlier": {str(number): era.pack() for number, era in enumerate(self.earlier)},
            "ancestor": ancestor,
            "change": self.change,
            "changes": self.changes,
            "suspects": self.suspects,
            "novel": self.novel,
            "tried": self.tried,
            "held": self.held.pack(),
            "newly_held": self.newly_held,
            "strain": self.strain,
            "is_inverted": self.is_inverted or None,
        }

    @classmethod
    def unpack(cls, section: Section, width: int) -> "History":
        settled, fresh = (Samples.unpack(section.section(name), width) for name in ("settled", "fresh"))
        earlier = tuple(Samples.unpack(era, width) for era in section.section("earlier").numbered())
        detector, ancestor = ChangeDetector.unpack(section.section("watch"), width), None
        if "ancestor" in section:
            model = Model.unpack(section.section("ancestor/model"), width, settled.outputs)
            ancestor = Ancestor(model, Samples.unpack(section.section("ancestor/samples"), width))
        held = Samples.unpack(section.section("held"), width) if "held" in section else Samples.none(width)
        parts = [settled, fresh, held, detector.run, *earlier, *([ancestor.samples] if ancestor else [])]
        if len({part.outputs for part in parts if len(part)}) > 1:
            raise EpigradError("some of its samples have orientations and some do not")
        rejected = section.array("rejected", (len(settled),), bool)
        if ("model" in section and rejected.all()) or (detector.alarmed and "model" not in section):
            raise EpigradError("its model and its samples do not belong together")
        return cls(
            settled,
            fresh,
            rejected,
            detector,
            held,
            Model.unpack(section.section("model"), width, settled.outputs) if "model" in section else None,
            section.value("lacks", str),
            earlier,
            ancestor,
            section.value("change", str),
            **{name: max(section.value(name, int), 0) for name in ("changes", "suspects", "novel", "tried")},
            newly_held=section.value("newly_held", int) if "held" in section else 0,
            strain=section.array("strain", (2,)) if "held" in section else np.zeros(2),
            is_inverted="is_inverted" in section and section.value("is_inverted", bool),
        )
