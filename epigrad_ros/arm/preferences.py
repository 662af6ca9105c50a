"""What a user may set about an arm's answers. All but `refuse_unfamiliar` is saved with the memory."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.checks import Array


@dataclass(frozen=True)
class Preferences:
    """The arguments of `ArmMemory` that have these names. `None` leaves each to the memory."""

    max_uncertainty: float | None
    thickness: float | None
    tool_thickness: float | None
    rest: Array | None
    refuse_unfamiliar: bool

    @classmethod
    def checked(
        cls, width: int, rest: ArrayLike | None, refuse_unfamiliar: bool, **lengths: float | None
    ) -> "Preferences":
        given = {name: None if value is None else checks.positive(name, value) for name, value in lengths.items()}
        return cls(
            rest=None if rest is None else checks.vector("rest", rest, width).copy(),
            refuse_unfamiliar=bool(refuse_unfamiliar),
            **given,
        )

    def pack(self) -> dict[str, Any]:
        thicknesses = {"thickness": self.thickness, "tool_thickness": self.tool_thickness}
        return {"max_uncertainty": self.max_uncertainty, "rest": self.rest, **thicknesses}

    @staticmethod
    def saved_in(section: Section) -> dict[str, Any]:
        """The arguments that a file gives."""
        saved = {
            name: section.value(name) for name in ("max_uncertainty", "thickness", "tool_thickness") if name in section
        }
        return saved | ({"rest": section.array("rest", (None,))} if "rest" in section else {})
