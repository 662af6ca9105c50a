"""The places that an arm can unlearn."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epigrad_ros import checks
from epigrad_ros.archive import Section
from epigrad_ros.arm.scene.examples import ExampleClassifier
from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError


def _frozen(array: Array) -> Array:
    array = array.copy()
    array.flags.writeable = False
    return array


class _Corners:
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


class JointBox(_Corners):
    """The configurations with every joint between `lower` and `upper`. A side may be infinite."""


class Box(_Corners):
    """The space between the corners `lower` and `upper` (m), which the arm's body keeps out of. A side may be infinite.

    The corners are in a frame that lies at `origin` and is turned by `orientation`.
    """

    tool_only = False

    def __init__(
        self, lower: ArrayLike, upper: ArrayLike, orientation: ArrayLike = (0, 0, 0, 1), origin: ArrayLike = (0, 0, 0)
    ) -> None:
        super().__init__(lower, upper)
        if len(self.lower) != 3:
            raise EpigradError(f"the corners of a box have {len(self.lower)} values; expected 3")
        self.orientation = _frozen(checks.quaternions("orientation", orientation, 1)[0])
        self.origin = _frozen(checks.vector("origin", origin, 3))

    def __repr__(self) -> str:
        frame = (self.orientation, self.origin) if self.origin.any() or self.orientation[:3].any() else ()
        return f"{type(self).__name__}({', '.join(str(part.tolist()) for part in (self.lower, self.upper, *frame))})"


class Sphere:
    """The space within `radius` of `centre` (m), which the arm's body keeps out of."""

    tool_only = False

    def __init__(self, centre: ArrayLike, radius: float) -> None:
        self.centre, self.radius = _frozen(checks.vector("centre", centre, 3)), checks.positive("radius", radius)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.centre.tolist()}, {self.radius})"


class ToolBox(Box):
    """A `Box` that is forbidden to the tool's point alone. The body stays out of it where there is a choice."""

    tool_only = True


class ToolSphere(Sphere):
    """A `Sphere` that is forbidden to the tool's point alone. The body stays out of it where there is a choice."""

    tool_only = True


class Examples:
    """Configurations like the rows of `joints`."""

    def __init__(self, joints: ArrayLike) -> None:
        rows = checks.numbers("joints", joints)
        if not rows.size:
            raise EpigradError("joints is empty; expected at least one configuration to unlearn")
        self.joints = _frozen(checks.table("joints", np.atleast_2d(rows)))

    def __repr__(self) -> str:
        return f"Examples({len(self.joints)} configurations)"


Region = JointBox | Box | Sphere | Examples


@dataclass(frozen=True)
class Unlearned:
    """A `region` under its `name`, and for examples their `classifier`. It is `anchored` once a ready model has known
    it, and from then on follows the arm through changes."""

    name: str
    region: Region
    classifier: ExampleClassifier | None = field(default=None, repr=False)
    anchored: bool = False

    def check_width(self, width: int) -> None:
        region = self.region
        if isinstance(region, Examples | JointBox):
            found = region.joints.shape[1] if isinstance(region, Examples) else len(region.lower)
            if found != width:
                raise EpigradError(f"the place to unlearn has {found} joints; this memory has {width}")

    def pack_region(self) -> dict[str, Any]:
        """What the user stated."""
        shape: dict[str, Any]
        match region := self.region:
            case JointBox():
                shape = {"kind": "JointBox", "lower": region.lower, "upper": region.upper}
            case Box():
                shape = {"kind": "ToolBox" if region.tool_only else "Box", "lower": region.lower, "upper": region.upper}
                shape |= {"orientation": region.orientation, "origin": region.origin}
            case Sphere():
                kind = "ToolSphere" if region.tool_only else "Sphere"
                shape = {"kind": kind, "centre": region.centre, "radius": region.radius}
            case Examples():
                shape = {"kind": "Examples", "joints": region.joints}
        return {"name": self.name, **shape}

    def pack(self) -> dict[str, Any]:
        return {
            **self.pack_region(),
            "classifier": self.classifier and self.classifier.pack(),
            "anchored": self.anchored,
        }

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Unlearned":
        region: Region
        match kind := section.value("kind", str):
            case "JointBox" | "Box" | "ToolBox":
                sides = [section.array(side, (None,), infinite=True) for side in ("lower", "upper")]
                frame = [section.array(name, (None,)) for name in ("orientation", "origin") if "origin" in section]
                region = JointBox(*sides) if kind == "JointBox" else (Box if kind == "Box" else ToolBox)(*sides, *frame)
            case "Sphere" | "ToolSphere":
                centre, radius = section.array("centre", (3,)), section.value("radius")
                region = (Sphere if kind == "Sphere" else ToolSphere)(centre, radius)
            case "Examples":
                region = Examples(section.array("joints", (None, None)))
            case _:
                raise EpigradError(f"it has unlearned a '{kind}', which is no kind of place")
        classifier = ExampleClassifier.unpack(section.section("classifier"), width) if "classifier" in section else None
        return cls(
            section.value("name", str), region, classifier, "anchored" in section and section.value("anchored", bool)
        )
