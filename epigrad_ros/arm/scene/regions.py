"""The places that an arm can unlearn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError


def _frozen(array: Array) -> Array:
    array = array.copy()
    array.flags.writeable = False
    return array


class _Box:
    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        self.lower, self.upper = _frozen(checks.numbers("lower", lower)), _frozen(checks.numbers("upper", upper))
        if self.lower.ndim != 1 or self.lower.shape != self.upper.shape:
            raise EpigradError(
                f"a box's sides have shapes {self.lower.shape} and {self.upper.shape}; expected two rows of one length"
            )
        if len(wrong := np.flatnonzero(~(self.lower < self.upper))):
            i = wrong[0]
            raise EpigradError(
                f"entry {i} of a box runs from {self.lower[i]} to {self.upper[i]}; expected lower < upper"
            )
        if np.isinf([self.lower, self.upper]).all():
            raise EpigradError("the box has no finite side, and would unlearn everything")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.lower.tolist()}, {self.upper.tolist()})"


class JointBox(_Box):
    """The configurations with every joint between `lower` and `upper`. A side may be infinite."""


class ToolBox(_Box):
    """The tool positions (m) between the corners `lower` and `upper`. A side may be infinite."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        super().__init__(lower, upper)
        if len(self.lower) != 3:
            raise EpigradError(f"the corners of a tool box have {len(self.lower)} values; expected 3")


class ToolSphere:
    """The tool positions within `radius` of `centre` (m)."""

    def __init__(self, centre: ArrayLike, radius: float) -> None:
        self.centre, self.radius = _frozen(checks.vector("centre", centre, 3)), checks.positive("radius", radius)

    def __repr__(self) -> str:
        return f"ToolSphere({self.centre.tolist()}, {self.radius})"


class Examples:
    """Configurations like the rows of `joints`."""

    def __init__(self, joints: ArrayLike) -> None:
        rows = checks.numbers("joints", joints)
        if not rows.size:
            raise EpigradError("joints is empty; expected at least one configuration to unlearn")
        self.joints = _frozen(checks.table("joints", np.atleast_2d(rows)))

    def __repr__(self) -> str:
        return f"Examples({len(self.joints)} configurations)"


Region = JointBox | ToolBox | ToolSphere | Examples


@dataclass(frozen=True)
class Unlearned:
    """A `region` under its `name`. `until` is the time of the newest sample that was stored when it was unlearned."""

    name: str
    region: Region
    until: float

    def check_width(self, width: int) -> None:
        region = self.region
        if isinstance(region, Examples | JointBox):
            found = region.joints.shape[1] if isinstance(region, Examples) else len(region.lower)
            if found != width:
                raise EpigradError(f"the place to unlearn has {found} joints; this memory has {width}")

    def pack(self) -> dict[str, Any]:
        shape: dict[str, Any]
        match region := self.region:
            case JointBox():
                shape = {"kind": "JointBox", "lower": region.lower, "upper": region.upper}
            case ToolBox():
                shape = {"kind": "ToolBox", "lower": region.lower, "upper": region.upper}
            case ToolSphere():
                shape = {"kind": "ToolSphere", "centre": region.centre, "radius": region.radius}
            case Examples():
                shape = {"kind": "Examples", "joints": region.joints}
        return {"name": self.name, "until": self.until, **shape}

    @classmethod
    def unpack(cls, section: Section) -> "Unlearned":
        region: Region
        match kind := section.value("kind", str):
            case "JointBox" | "ToolBox":
                sides = (section.array(side, (None,), infinite=True) for side in ("lower", "upper"))
                region = (JointBox if kind == "JointBox" else ToolBox)(*sides)
            case "ToolSphere":
                region = ToolSphere(section.array("centre", (3,)), section.value("radius"))
            case "Examples":
                region = Examples(section.array("joints", (None, None)))
            case _:
                raise EpigradError(f"it has unlearned a '{kind}', which is no kind of place")
        return cls(section.value("name", str), region, section.value("until", infinite=True))
