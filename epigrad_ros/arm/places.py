"""What was unlearned, and the named frames and tools, kept where they are while the sensor moves or a joint slips."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.frames.frame import Frame
from epigrad_ros.arm.online.anchor import POSES, Anchor, Followed
from epigrad_ros.arm.online.diagnosis import BASE, TOOL, Change
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.scene.examples import ExampleClassifier
from epigrad_ros.arm.scene.regions import Box, Examples, JointBox, Sphere, Unlearned
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread

LOST = 3.0  # errors of a measurement under the old model, by which a tool or frame may be in doubt and still be used


@dataclass(frozen=True)
class Places:
    """The numbers of the anchored `entries`, `tools` and `frames` are those for the arm of the `anchor`."""

    entries: tuple[Unlearned, ...] = ()
    tools: Mapping[str, Frame] = field(default_factory=dict)
    frames: Mapping[str, Frame] = field(default_factory=dict)
    anchor: Anchor | None = None

    def following(
        self, history: History, classify: Callable[[Array], ExampleClassifier | None], on_links: bool
    ) -> "Places":
        """The same places for the model of `history`. `classify` learns from examples that are new to a model.

        If they are given `on_links` of a URDF, only a slipped joint changes their numbers.
        """
        places, model = self, history.model
        if not (self.entries or self.tools or self.frames):
            return Places()
        if model is None:
            return self
        if history.ready and len(history.settled):
            with one_thread():
                anchor = self.anchor or Anchor.of(model, history.trusted.thinned(POSES).joints)
                followed = anchor.following(model, history.trusted)
            if on_links:
                followed = Followed(followed.anchor, [change for change in followed.changes if change.cause >= 0])
            places = self._after(followed, max(model.max_uncertainty, LOST * np.sqrt(anchor.variances[:, 0].mean())))

        def settled(entry: Unlearned) -> Unlearned:
            if isinstance(entry.region, Examples) and not (entry.anchored or entry.classifier):
                entry = replace(entry, classifier=classify(entry.region.joints))
            return replace(entry, anchored=True) if history.ready else entry

        return replace(places, entries=tuple(map(settled, places.entries)))

    def _after(self, followed: Followed, limit: float) -> "Places":
        def carried(frames: Mapping[str, Frame], cause: int) -> dict[str, Frame]:
            return {
                name: _frame_after(frame, cause, followed, limit) if frame.anchored else replace(frame, anchored=True)
                for name, frame in frames.items()
            }

        entries = (reduce(_entry_after, followed.changes, each) if each.anchored else each for each in self.entries)
        return Places(tuple(entries), carried(self.tools, TOOL), carried(self.frames, BASE), followed.anchor)

    def pack(self) -> dict[str, Any]:
        def numbered(frames: Mapping[str, Frame]) -> dict[str, Any]:
            return {str(number): {"name": name, **frames[name].pack()} for number, name in enumerate(frames)}

        entries = {str(number): entry.pack() for number, entry in enumerate(self.entries)}
        named = {"tools": numbered(self.tools), "frames": numbered(self.frames)}
        return {"unlearned": entries, **named, "anchor": self.anchor and self.anchor.pack()}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Places":
        def named(kind: str) -> dict[str, Frame]:
            return {each.value("name", str): Frame.unpack(each) for each in section.section(kind).numbered()}

        entries = tuple(Unlearned.unpack(entry, width) for entry in section.section("unlearned").numbered())
        anchor = Anchor.unpack(section.section("anchor"), width) if "anchor" in section else None
        return cls(entries, named("tools"), named("frames"), anchor)


def given_in(frame: Frame, region: Box | Sphere) -> Box | Sphere:
    """A `region` whose numbers are those in `frame`, with those in the frame in which `frame` is given."""
    if isinstance(region, Sphere):
        return type(region)(frame.holding(Frame.checked(region.centre, None)).position, region.radius)
    own = frame.holding(Frame.checked(region.origin, region.orientation))
    shift = own.rotation.inv().apply(own.position)
    return type(region)(region.lower + shift, region.upper + shift, own.orientation)


def _entry_after(entry: Unlearned, change: Change) -> Unlearned:
    """A moved base counts as a moved sensor, which no sample can tell from it. A new tool moves no place."""
    match region := entry.region:
        case JointBox() if change.cause >= 0:
            slip = change.slip(len(region.lower))
            return replace(entry, region=JointBox(region.lower - slip, region.upper - slip))
        case Examples() if change.cause >= 0:
            slip = change.slip(region.joints.shape[1])
            classifier = entry.classifier and entry.classifier.after_slip(slip)
            return replace(entry, region=Examples(region.joints - slip), classifier=classifier)
        case Sphere() | Box() if change.cause == BASE:
            return replace(entry, region=given_in(Frame.of(change.transform), region))
    return entry


def _frame_after(frame: Frame, cause: int, followed: Followed, limit: float) -> Frame:
    """A frame stays in the world. A tip stays on the arm if the measured point moves, but may have moved with that."""
    for change in followed.changes:
        if change.cause == cause:
            before, frame = frame, frame.moved_by(change.transform)
            if cause == TOOL:
                frame = frame.doubted(float(np.linalg.norm(frame.position - before.position)), limit)
    return frame.doubted(followed.unexplained, limit)
