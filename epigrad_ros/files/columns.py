"""What the names in a table's header mean: which are joints, position, orientation and time, and in which units."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from epigrad_ros.checks import Array
from epigrad_ros.errors import EpigradError
from epigrad_ros.recording.selection import is_accessory

DURATIONS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

UNIT_LENGTH = 2e-3  # within which a quaternion that was written with three decimals has it

_SPELLINGS = {
    "m": "met(er|re)s?",
    "cm": "centimet(er|re)s?",
    "mm": "millimet(er|re)s?",
    "um": "µm|μm",
    "in": "inch(es)?",
    "rad": "radians?",
    "deg": "degrees?|°|\ufffd",  # a degree sign that was not saved as UTF-8
    "s": "secs?|seconds?",
    "ms": "msec|millis(econds?)?",
    "us": "µs|μs|usec",
    "ns": "nsec|nanoseconds?",
}
_WITH_UNIT = re.compile(r"(.+?)\s*(?:[\[(]\s*(.*?)\s*[\])]|(?:\s+in\s+|[\s_/:]+)([^\s_/:]+)|(°))")
_OF_A_TOPIC = re.compile(r".*joint_states/([^/]+)/position")  # as PlotJuggler names a joint
_COMMANDED = re.compile(r"(^|_)(goal|target|cmd|command(ed)?|des(ired)?|set(point)?|ref(erence)?|nominal)(_|\d|$)")
_OTHER_QUANTITY = re.compile(
    r"(^|_)(std|sigma|var|cov|err(or)?|diff|delta|vel(ocity|ocities)?|speed|acc(el(eration)?)?|force|torque|effort|tau"
    r"|current|temp(erature)?|volt(age)?|twist|wrench|gyro|qd+|dq|output|mode|header)s?(_|\d|$)"
)
_TURNING = re.compile(r"(^|_)(q|quat(ernion)?|ori(entation)?|r|rot(ation)?|rotvec|euler|phi)_?$")
_MOVING = re.compile(r"(^|_)(|p|t|pos(ition)?|tool|tcp|ee|meas(ured)?)$")
_JOINT = re.compile(r"joint|(^|_)(q|j|a|ax|axis|theta|th|motor|servo|angle|dof)_?\d+(_|$)")
_TOOL = re.compile(r"(^|_)(tool|tcp|ee|eef|end_?effector|flange|marker|tracker|pose|meas(ured|urement)?)_?$")
_CLOCK = re.compile(r"(^|_)(time|timestamp|stamp|datetime|seconds|secs?)$")
_TIME = re.compile(f"^t$|{_CLOCK.pattern}")
_BOOKKEEPING = re.compile(
    r"^$|(^|_)(id|index|idx|row|no|nr|n|seq|sample|frame|unnamed|date|run|trial|valid|ok)(_|\d|$)"
)


@dataclass(frozen=True)
class Column:
    """A column: its place, its name without the unit, and the unit that the header or the user states."""

    index: int
    name: str
    unit: str = ""

    @property
    def key(self) -> str:
        return _key(self.name)


class Header:
    """Finds columns by the names or numbers that the user gives or else by the usual names, and by what they hold.

    `values` (N, columns) are those of the first rows, and NaN where a cell is no number.
    """

    def __init__(self, cells: Sequence[str], values: Array | None = None) -> None:
        self._values = np.zeros((0, len(cells))) if values is None else values
        keys = [cell.casefold() for cell in cells]
        repeats = [keys[:index].count(key) if key in tuple("xyzw") else 0 for index, key in enumerate(keys)]
        self._cells = [f"{cell}_{count + 1}" if count else cell for cell, count in zip(cells, repeats, strict=True)]
        self.columns = [Column(index, *_name_and_unit(cell)) for index, cell in enumerate(self._cells)]

    def named(self, names: Iterable[str]) -> list[Column]:
        """The columns of these names, in any letter case, or of these numbers from 1. `name:unit` states a unit."""
        found: list[Column] = []
        for given in names:
            name, unit = _name_and_unit(given)
            exact = [column for column in self.columns if given in (column.name, self._cells[column.index])]
            matches = exact or [column for column in self.columns if column.key == _key(name)]
            if not (matches := matches or [column for column in self.columns if str(column.index + 1) == name]):
                raise EpigradError(f"it has no column '{name}'; its columns are: {self.listed()}")
            if len(matches) > 1 or any(column.index == matches[0].index for column in found):
                raise EpigradError(f"the column '{name}' is there, or is asked for, more than once")
            found.append(Column(matches[0].index, matches[0].name, (not exact and unit) or matches[0].unit))
        return found

    def positions(self) -> list[list[Column]]:
        """Each group of columns x, y and z that may be on the tool. A measurement is preferred to a command."""
        turning = {found[0] for found in self._quaternions()}
        sets = [found for stem, found in self._sets("xyz") if _MOVING.search(stem) and not _TURNING.search(stem)]
        sets += [found for stem, found in self._sets("012") if stem.endswith("pose_")]
        sets = [f for f in sets if not (re.search("joint|axis|slide|linear|angular", f[0].key) or f[0] in turning)]
        return sorted(_measured(sets), key=lambda found: found[0].index)

    def position(self) -> list[Column]:
        """The tool's x, y and z. Beside no orientation, three or more markers give theirs, one after another."""
        if not (sets := self.positions()):
            raise EpigradError(f"it has no columns x, y, z; name them with --position. Its columns: {self.listed()}")
        if len({re.sub(r"_?\d+", "", found[0].key) for found in sets}) == 1:
            if any(self.orientations(sets[0], guess=False)):
                return self._only(sets[:1], "--position")
            if len(sets) > 2:
                return [column for found in sets for column in found]
        return self._only(sets, "--position")

    def orientations(self, position: Sequence[Column], guess: bool = True) -> list[list[Column]]:
        """Each group of columns that may be the tool's orientation. The `guess` is three nameless angles that follow
        the position, where the joints lie before it."""
        named = [found for _, found in self._sets("xyzw") if found[0].index != position[0].index]
        angles = [found for stem, found in self._sets("xyz") if _TURNING.search(stem)]
        angles += [  # but not wrist_roll, wrist_pitch and wrist_yaw, which are joints
            found
            for stem, found in self._sets(("roll", "pitch", "yaw"))
            if position[0].key.startswith(stem) or _TURNING.search(stem) or _TOOL.search(stem)
            if "joint" not in found[0].key
        ]
        commanded = bool(_COMMANDED.search(position[0].key))
        sets = [f for f in (named or self._quaternions()) + angles if bool(_COMMANDED.search(f[0].key)) == commanded]
        free = {column.index: column for column in self._free(position)}
        before, after = position[0].index, position[-1].index + 1
        following = [free[index] for index in range(after, after + 4) if index in free]
        are_angles = [c.index for c in following if not _JOINT.search(c.key)] == [*range(after, after + 3)]
        return sets or [following] * (guess and are_angles and len(following) == 3 and min(free) < before - 1)

    def orientation(self, position: Sequence[Column]) -> list[Column]:
        """The tool's quaternion, or else its three angles, or no columns."""
        sets = self.orientations(position)
        return self._only([found for found in sets if len(found) == len(sets[0])], "--orientation") if sets else []

    def time(self) -> Column | None:
        """A column that is only called T must also rise: it may be a joint."""
        with np.errstate(invalid="ignore"):
            falls = (np.diff(self._values, axis=0) < 0).sum(axis=0) > len(self._values) / 4
        return next((c for c in self.columns if _TIME.search(c.key) and not (c.key == "t" and falls[c.index])), None)

    def joints(self, taken: Iterable[Column]) -> list[Column]:
        """The columns that are named like joints or, if there are none, all that are not known as something else."""
        used = {column.index for column in taken}
        free = [c for c in self.columns if c.index not in used and not _OTHER_QUANTITY.search(c.key)]
        free = [found[0] for found in _measured([[c] for c in free if not is_accessory(c.name)] or [[c] for c in free])]
        joints = [c for c in free if _JOINT.search(c.key) or _OF_A_TOPIC.fullmatch(self._cells[c.index])]
        if len(joints) < 2:
            axes = [f for stem, f in self._sets("xyz") + self._sets("xyzw") if not re.search("axis|slide", stem)]
            joints = [column for column in self._free([c for found in axes for c in found]) if column in free]
        if not joints:
            raise EpigradError(f"it has no joint columns; name them with --joints. Its columns: {self.listed()}")
        return self.named(self._cells[column.index] for column in joints)

    def listed(self) -> str:
        names = [cell[:40] for cell in self._cells if cell]
        return ", ".join(names[:60] + ["..."] * (len(names) > 60))

    def _free(self, taken: Sequence[Column]) -> list[Column]:
        """The other columns of numbers that are neither the time nor known to be of no use."""
        used, numbers = {c.index for c in (*taken, self.time()) if c}, np.isfinite(self._values).sum(axis=0)
        free = [column for column in self.columns if column.index not in used and numbers[column.index]]
        return [c for c in free if not any(kind.search(c.key) for kind in (_OTHER_QUANTITY, _BOOKKEEPING, _CLOCK))]

    def _quaternions(self) -> list[list[Column]]:
        """Each four neighbouring columns whose squares add up to 1, whatever their names."""
        found: list[list[Column]] = []
        for first in range(len(self.columns) - 3):
            lengths = np.linalg.norm(block := self._values[:, first : first + 4], axis=1)
            is_unit = np.abs(lengths[lengths > 0] - 1) < UNIT_LENGTH
            is_new = not found or found[-1][-1].index < first
            if is_new and is_unit.sum() > max(0.9 * len(is_unit), 2) and np.nanstd(block, axis=0).max() > UNIT_LENGTH:
                found.append(self.columns[first : first + 4])
        return [
            sorted(four, key=lambda c: c.key) if all(re.fullmatch(r"\D+\d", c.key) for c in four) else four
            for four in found
        ]

    def _sets(self, parts: Sequence[str]) -> list[tuple[str, list[Column]]]:
        """Each group of columns whose names differ only in these parts, with what comes before the part."""
        keys, sets = {column.key for column in self.columns}, []
        for key in sorted(key for key in keys if not _OTHER_QUANTITY.search(key)):
            for match in re.finditer(rf"{parts[0]}(?=\d*(_|$))", key):
                wanted = [key[: match.start()] + part + key[match.end() :] for part in parts]
                if keys.issuperset(wanted):
                    found = [column for key in wanted for column in self.columns if column.key == key]
                    sets.append((key[: match.start()], found))
        return sets

    def _only(self, sets: Sequence[list[Column]], option: str) -> list[Column]:
        if len(sets) > 1:
            choices = " or ".join(",".join(column.name for column in found) for found in sets)
            raise EpigradError(f"the {option[2:]} may be {choices}; choose with {option}")
        return self.named(self._cells[column.index] for column in sets[0])


def _measured(sets: list[list[Column]]) -> list[list[Column]]:
    return [found for found in sets if not _COMMANDED.search(found[0].key)] or sets


def has_position(cells: Sequence[str]) -> bool:
    """Whether these could be the header of a table with a position."""
    return bool(Header(cells).positions())


def has_any(names: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether these could be the header of a table with the named columns: they hold half of them, at least."""
    keys = {column.key for column in Header(cells).columns}
    return 2 * sum(_key(_name_and_unit(name)[0]) in keys for name in names) >= len(names)


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _name_and_unit(cell: str) -> tuple[str, str]:
    """Split `x [mm]`, `x (mm)`, `x_mm`, `x/mm`, `x:mm` or `x in mm`. An unknown unit in brackets is kept as it is."""
    if match := _OF_A_TOPIC.fullmatch(cell):
        return match[1], ""
    if not (match := _WITH_UNIT.fullmatch(cell.strip())):
        return cell.strip(), ""
    name, bracketed, *others = match.groups()
    spelled = (bracketed or others[0] or others[1] or "").casefold()
    unit = next((unit for unit, spelling in _SPELLINGS.items() if re.fullmatch(f"{unit}|{spelling}", spelled)), "")
    if unit and (bracketed or unit not in ("in", "s") or _TIME.search(_key(name))):
        return name, unit
    if bracketed is not None and not bracketed.isdigit() and bracketed.casefold() not in ("x", "y", "z", "w"):
        return name, bracketed.strip("-")
    return cell.strip(), ""
