"""The tools and frames of one snapshot, by their names."""

from collections.abc import Mapping
from dataclasses import dataclass

from epigrad_ros.arm.calibration.model import Model
from epigrad_ros.arm.frames.frame import IDENTITY, Frame
from epigrad_ros.arm.frames.learned import BASE, WRIST, learned_frame
from epigrad_ros.errors import EpigradError

_WHY_LOST = {
    "tool": "the measured point has moved on the arm, and the tip may or may not have moved with it",
    "frame": "the arm has changed in a way that does not show where the frame now is",
}


@dataclass(frozen=True)
class Named:
    """The `stored` tools or frames, as `noun` says, and the one that `model` offers if it is ready and has a chain."""

    noun: str
    stored: Mapping[str, Frame]
    model: Model | None
    learned: dict[str, Frame]  # computed when first asked for, and kept for as long as the model

    @property
    def learned_name(self) -> str:
        return WRIST if self.noun == "tool" else BASE

    @property
    def names(self) -> list[str]:
        model = self.model
        has_axes = model is not None and not model.kinematics.non_rigid and (model.oriented or self.noun == "frame")
        return [*[self.learned_name] * has_axes, *self.stored]

    def all(self) -> dict[str, Frame]:
        """Copies, which a caller may change."""
        return {name: self._find(name).copy() for name in self.names}

    def usable(self, name: str) -> Frame:
        """The one of this `name`, which is empty for the measured point or the sensor's frame."""
        if not isinstance(name, str):
            raise EpigradError(f"{self.noun} is {name!r}; expected a name")
        if not name:
            return IDENTITY
        self.check_possible()
        if name not in self.names:
            if name == self.learned_name:
                raise EpigradError(f"{name!r} needs a memory that is ready, of an arm that has axes")
            known = ", ".join(self.names) or "none"
            raise EpigradError(f"there is no {self.noun} {name[:256]!r}; this memory has: {known}")
        if (found := self._find(name)).lost:
            raise EpigradError(f"the {self.noun} {name!r} must be set again: {_WHY_LOST[self.noun]}")
        return found

    def check_possible(self) -> None:
        if self.noun == "tool" and self.model is not None and not self.model.oriented:
            raise EpigradError("this memory learned positions only, so it does not know where a tool points")

    def _find(self, name: str) -> Frame:
        if name in self.stored:
            return self.stored[name]
        if name not in self.learned:
            assert self.model is not None
            self.learned[name] = learned_frame(self.model, name)
        return self.learned[name]
