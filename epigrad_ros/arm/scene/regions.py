"""The places that an arm can unlearn."""

from dataclasses import dataclass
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
    """The space between the corners `lower` and `upper` (m), which the arm's body keeps out of or, `tool_only`, just
    the tool's point. A side may be infinite. The corners are in a frame at `origin`, turned by `orientation`."""

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        orientation: ArrayLike = (0, 0, 0, 1),
        origin: ArrayLike = (0, 0, 0),
        *,
        tool_only: bool = False,
    ) -> None:
        super().__init__(lower, upper)
        if len(self.lower) != 3:
            raise EpigradError(f"the corners of a tool box have {len(self.lower)} values; expected 3")
        self.orientation = _frozen(checks.quaternions("orientation", orientation, 1)[0])
        self.origin, self.tool_only = _frozen(checks.vector("origin", origin, 3)), bool(tool_only)

    def __repr__(self) -> str:
        frame = (
            f", {self.orientation.tolist()}, {self.origin.tolist()}"
            if self.origin.any() or self.orientation[:3].any()
            else ""
        )
        return f"ToolBox({self.lower.tolist()}, {self.upper.tolist()}{frame}{', tool_only=True' * self.tool_only})"


class ToolSphere:
    """The space within `radius` of `centre` (m), which the arm's body keeps out of or, `tool_only`, the tool's point."""

    def __init__(self, centre: ArrayLike, radius: float, *, tool_only: bool = False) -> None:
        self.centre, self.radius = _frozen(checks.vector("centre", centre, 3)), checks.positive("radius", radius)
        self.tool_only = bool(tool_only)

    def __repr__(self) -> str:
        return f"ToolSphere({self.centre.tolist()}, {self.radius}{', tool_only=True' * self.tool_only})"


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
    """A `region` under its `name`, and for examples their `classifier`. It is `anchored` once a ready model has known
    it, and from then on follows the arm through changes."""

    name: str
    region: Region
    classifier: ExampleClassifier | None = None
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
            case ToolBox():
                shape = {"kind": "ToolBox", "lower": region.lower, "upper": region.upper, "tool_only": region.tool_only}
                shape |= {"orientation": region.orientation, "origin": region.origin}
            case ToolSphere():
                shape = {
                    "kind": "ToolSphere",
                    "centre": region.centre,
                    "radius": region.radius,
                    "tool_only": region.tool_only,
                }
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
        tool_only, anchored = (name in section and section.value(name, bool) for name in ("tool_only", "anchored"))
        match kind := section.value("kind", str):
            case "JointBox" | "ToolBox":
                lower, upper = (section.array(side, (None,), infinite=True) for side in ("lower", "upper"))
                frame = [section.array(name, (None,)) for name in ("orientation", "origin") if "origin" in section]
                region = (
                    JointBox(lower, upper) if kind == "JointBox" else ToolBox(lower, upper, *frame, tool_only=tool_only)
                )
            case "ToolSphere":
                region = ToolSphere(section.array("centre", (3,)), section.value("radius"), tool_only=tool_only)
            case "Examples":
                region = Examples(section.array("joints", (None, None)))
            case _:
                raise EpigradError(f"it has unlearned a '{kind}', which is no kind of place")
        classifier = ExampleClassifier.unpack(section.section("classifier"), width) if "classifier" in section else None
        return cls(section.value("name", str), region, classifier, anchored)
