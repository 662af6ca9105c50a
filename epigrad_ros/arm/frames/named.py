"""The tools and frames of one snapshot, by their names."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.frames.frame import IDENTITY, Frame
from epigrad_ros.arm.frames.learned import BASE, MEASURED, WRIST, learned_frame
from epigrad_ros.errors import EpigradError

_WHY_LOST = {
    "tool": "the measured point has moved on the arm, and the tip may or may not have moved with it",
    "frame": "the arm has changed in a way that does not show where the frame now is",
}


@dataclass(frozen=True)
class Named:
    """The `stored` tools or frames, as `noun` says, and the one that `model` offers if it is ready and has a chain.

    Users give and get them in `own`: a URDF's tool or root link, which the samples have placed if it `is_registered`.
    The kernels take them in the measured pose or the sensor's frame.
    """

    noun: str
    stored: Mapping[str, Frame]
    model: Model | None
    learned: dict[str, Frame]  # computed when first asked for, and kept for as long as the model
    own: Frame = IDENTITY
    is_oriented: bool = False
    is_registered: bool = True

    @property
    def learned_name(self) -> str:
        return WRIST if self.noun == "tool" else BASE

    @property
    def names(self) -> list[str]:
        model = self.model
        has_axes = model is not None and not model.kinematics.non_rigid and (self.is_oriented or self.noun == "frame")
        return [*[self.learned_name] * has_axes, *[MEASURED] * (self.own is not IDENTITY), *self.stored]

    def all(self) -> dict[str, Frame]:
        """Copies, which a caller may change."""
        return {name: self._find(name).copy() for name in self.names}

    def usable(self, name: str) -> Frame:
        """The one of this `name`, as the kernels take it. An empty name gives `own`."""
        if not isinstance(name, str):
            raise EpigradError(f"{self.noun} is {name!r}; expected a name")
        if not name:
            return self.own
        if name == MEASURED and name not in self.stored:
            if not self.is_registered:
                raise EpigradError("the samples do not yet show where the sensor and the marker are")
            return IDENTITY
        self.check_possible()
        if name not in self.names:
            if name == self.learned_name:
                raise EpigradError(f"{name!r} needs a memory that is ready, of an arm that has axes")
            known = ", ".join(self.names) or "none"
            raise EpigradError(f"there is no {self.noun} {name[:256]!r}; this memory has: {known}")
        if (found := self._find(name)).lost:
            raise EpigradError(f"the {self.noun} {name!r} must be set again: {_WHY_LOST[self.noun]}")
        return found if self.own is IDENTITY else self.own.holding(found)

    def in_own(self, frame: Frame) -> Frame:
        """One that is given as the kernels take it, as users get it."""
        return (
            frame if self.own is IDENTITY else Frame.of(np.linalg.solve(self.own.matrix, frame.matrix), frame.variances)
        )

    def check_possible(self) -> None:
        if self.noun == "tool" and self.model is not None and not self.is_oriented:
            raise EpigradError("this memory learned positions only, so it does not know where a tool points")

    def _find(self, name: str) -> Frame:
        if name in self.stored:
            return self.stored[name]
        if name == MEASURED:
            return self.in_own(IDENTITY)
        if name not in self.learned:
            assert self.model is not None
            self.learned[name] = self.in_own(learned_frame(self.model, name))
        return self.learned[name]
