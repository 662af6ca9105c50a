"""What was unlearned, kept where it is in the world while the sensor moves or a joint slips."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from epigrad_ros.archive import Section
from epigrad_ros.arm.online.anchor import POSES, Anchor
from epigrad_ros.arm.online.diagnosis import BASE, Change
from epigrad_ros.arm.online.history import History
from epigrad_ros.arm.samples import Samples
from epigrad_ros.arm.scene.examples import ExampleClassifier
from epigrad_ros.arm.scene.regions import Box, Examples, JointBox, Sphere, Unlearned
from epigrad_ros.checks import Array
from epigrad_ros.compiled import one_thread


@dataclass(frozen=True)
class Places:
    """The numbers of the anchored `entries` are those for the arm of the `anchor`."""

    entries: tuple[Unlearned, ...] = ()
    anchor: Anchor | None = None

    def following(self, history: History, classify: Callable[[Array], ExampleClassifier | None]) -> "Places":
        """The same places for the model of `history`. `classify` learns from examples that are new to a model."""
        entries, anchor, model = self.entries, self.anchor, history.model
        if not entries or model is None:
            return self if entries else Places()
        if history.ready:
            with one_thread():
                anchor = anchor or Anchor.of(model, history.trusted.thinned(POSES).joints)
                anchor, changes = anchor.following(model, history.trusted)
            entries = tuple(reduce(_after, changes, entry) if entry.anchored else entry for entry in entries)

        def settled(entry: Unlearned) -> Unlearned:
            if isinstance(entry.region, Examples) and not (entry.anchored or entry.classifier):
                entry = replace(entry, classifier=classify(entry.region.joints))
            return replace(entry, anchored=True) if history.ready else entry

        return Places(tuple(map(settled, entries)), anchor)

    def pack(self) -> dict[str, Any]:
        entries = {str(number): entry.pack() for number, entry in enumerate(self.entries)}
        return {"unlearned": entries, "anchor": self.anchor and self.anchor.pack()}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "Places":
        entries = tuple(Unlearned.unpack(entry, width) for entry in section.section("unlearned").numbered())
        return cls(entries, Anchor.unpack(section.section("anchor"), width) if "anchor" in section else None)


def _after(entry: Unlearned, change: Change) -> Unlearned:
    """A moved base counts as a moved sensor, which no sample can tell from it. A new tool moves no place."""
    match region := entry.region:
        case JointBox() if change.cause >= 0:
            slip = change.slip(len(region.lower))
            return replace(entry, region=JointBox(region.lower - slip, region.upper - slip))
        case Examples() if change.cause >= 0:
            slip = change.slip(region.joints.shape[1])
            classifier = entry.classifier and entry.classifier.after_slip(slip)
            return replace(entry, region=Examples(region.joints - slip), classifier=classifier)
        case Sphere() if change.cause == BASE:
            centre, _ = _moved(change, region.centre, np.array([0.0, 0.0, 0.0, 1.0]))
            return replace(entry, region=type(region)(centre, region.radius))
        case Box() if change.cause == BASE:
            origin, orientation = _moved(change, region.origin, region.orientation)
            shift = Rotation.from_quat(orientation).inv().apply(origin)
            box = type(region)(region.lower + shift, region.upper + shift, orientation)
            return replace(entry, region=box)
    return entry


def _moved(change: Change, position: Array, orientation: Array) -> tuple[Array, Array]:
    pose = change.carry(Samples(np.empty((1, 0)), np.array([position]), np.array([orientation]), np.zeros(1)))
    assert pose.orientations is not None
    return pose.positions[0], pose.orientations[0]
