"""What the names in a table's header mean: which are joints, position, orientation and time, and in which units."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from epigrad_ros.errors import EpigradError
from epigrad_ros.recording.selection import is_accessory

LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "um": 1e-6, "in": 0.0254}
ANGLES = {"rad": 1.0, "deg": math.pi / 180}
DURATIONS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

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
_COMMANDED = re.compile(r"(^|_)(goal|target|cmd|command(ed)?|des(ired)?|set(point)?|ref(erence)?|nominal)(_|\d|$)")
_OTHER_QUANTITY = re.compile(
    r"(^|_)(std|sigma|var|cov|err(or)?|diff|delta|vel(ocity|ocities)?|speed|acc(el(eration)?)?|force|torque|effort|tau"
    r"|current|temp(erature)?|volt(age)?|twist|wrench|gyro|qd+|dq)s?(_|\d|$)"
)
_TURNING = re.compile(r"(^|_)(q|quat(ernion)?|ori(entation)?|r|rot(ation)?|rotvec|euler)_?$")
_MOVING = re.compile(r"(^|_)(|p|t|pos(ition)?|tool|tcp|ee|meas(ured)?)$")
_JOINT = re.compile(r"joint|(^|_)(q|j|a|ax|axis|theta|th|motor|servo|angle|dof)_?\d+(_|$)")
_TOOL = re.compile(r"(^|_)(tool|tcp|ee|eef|end_?effector|flange|marker|tracker|pose|meas(ured|urement)?)_?$")
_TIME = re.compile(r"^t$|(^|_)(time|timestamp|stamp|datetime|seconds|secs?)$")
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
    """Finds columns by the names that the user gives or, without any, by the usual ones."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._cells = cells
        self.columns = [Column(index, *_name_and_unit(cell)) for index, cell in enumerate(cells)]

    def named(self, names: Iterable[str]) -> list[Column]:
        """The columns of these names, in any letter case. `name:unit` states a unit."""
        found: list[Column] = []
        for given in names:
            name, unit = _name_and_unit(given)
            exact = [column for column in self.columns if given in (column.name, self._cells[column.index])]
            matches = exact or [column for column in self.columns if column.key == _key(name)]
            if not matches:
                raise EpigradError(f"it has no column '{name}'; its columns are: {self.listed()}")
            if len(matches) > 1 or any(column.index == matches[0].index for column in found):
                raise EpigradError(f"the column '{name}' is there, or is asked for, more than once")
            found.append(Column(matches[0].index, matches[0].name, (not exact and unit) or matches[0].unit))
        return found

    def position(self) -> list[Column]:
        """The columns x, y and z of the tool. A measurement is preferred to a command."""
        sets = [found for stem, found in self._sets("xyz") if _MOVING.search(stem) and not _TURNING.search(stem)]
        sets = [found for found in sets if not re.search("joint|axis|slide|linear|angular", found[0].key)]
        sets = [found for found in sets if not _COMMANDED.search(found[0].key)] or sets
        if not sets:
            raise EpigradError(f"it has no columns x, y, z; name them with --position. Its columns: {self.listed()}")
        return self._only(sets, "--position")

    def orientations(self, position: Sequence[Column]) -> list[list[Column]]:
        """Each group of columns that may be the tool's orientation: a quaternion's x, y, z, w, or three angles."""
        quaternions = [found for _, found in self._sets("xyzw") if found[0].index != position[0].index]
        angles = [found for stem, found in self._sets("xyz") if _TURNING.search(stem)]
        angles += [  # but not wrist_roll, wrist_pitch and wrist_yaw, which are joints
            found
            for stem, found in self._sets(("roll", "pitch", "yaw"))
            if position[0].key.startswith(stem) or _TURNING.search(stem) or _TOOL.search(stem)
            if "joint" not in found[0].key
        ]
        commanded = bool(_COMMANDED.search(position[0].key))
        return [found for found in quaternions + angles if bool(_COMMANDED.search(found[0].key)) == commanded]

    def orientation(self, position: Sequence[Column]) -> list[Column]:
        """The tool's quaternion, or else its three angles, or no columns."""
        sets = self.orientations(position)
        return self._only([found for found in sets if len(found) == len(sets[0])], "--orientation") if sets else []

    def time(self) -> Column | None:
        return next((column for column in self.columns if _TIME.search(column.key)), None)

    def joints(self, taken: Iterable[Column], holds_numbers: Callable[[int], bool]) -> list[Column]:
        """The columns that are named like joints or, if there are none, all that are not known as something else."""
        used = {column.index for column in taken}
        free = [c for c in self.columns if c.index not in used and not _OTHER_QUANTITY.search(c.key)]
        free = [column for column in free if not is_accessory(column.name)] or free
        free = [column for column in free if not _COMMANDED.search(column.key)] or free
        joints = [column for column in free if _JOINT.search(column.key)]
        if len(joints) < 2:
            axes = [
                found for stem, found in self._sets("xyz") + self._sets("xyzw") if not re.search("axis|slide", stem)
            ]
            used |= {column.index for found in axes for column in found}
            free = [c for c in free if c.index not in used and not (_BOOKKEEPING.search(c.key) or _TIME.search(c.key))]
            joints = [column for column in free if holds_numbers(column.index)]
        if not joints:
            raise EpigradError(f"it has no joint columns; name them with --joints. Its columns: {self.listed()}")
        return self.named(self._cells[column.index] for column in joints)

    def listed(self) -> str:
        names = [cell[:40] for cell in self._cells if cell]
        return ", ".join(names[:60] + ["..."] * (len(names) > 60))

    def _sets(self, parts: Sequence[str]) -> list[tuple[str, list[Column]]]:
        """Each group of columns whose names differ only in these parts, with what comes before the part."""
        keys, sets = {column.key for column in self.columns}, []
        for key in sorted(key for key in keys if not _OTHER_QUANTITY.search(key)):
            for match in re.finditer(f"{parts[0]}(?=_|$)", key):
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


def has_position(cells: Sequence[str]) -> bool:
    """Whether these could be the header of a table with a position."""
    return bool(Header(cells)._sets("xyz"))


def has_any(names: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether these could be the header of a table with the named columns: they hold half of them, at least."""
    keys = {column.key for column in Header(cells).columns}
    return 2 * sum(_key(_name_and_unit(name)[0]) in keys for name in names) >= len(names)


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _name_and_unit(cell: str) -> tuple[str, str]:
    """Split `x [mm]`, `x (mm)`, `x_mm`, `x/mm`, `x:mm` or `x in mm`. An unknown unit in brackets is kept as it is."""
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
