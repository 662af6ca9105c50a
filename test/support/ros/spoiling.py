"""Spoil valid messages at random, field by field, whatever their type."""

import copy
import math
import random
from typing import Any

from rosidl_parser.definition import AbstractSequence, AbstractString, BasicType

FLOATS = (math.nan, math.inf, -math.inf, 0.0, -0.0, 5e-324, 1e-9, -1.0, 1.0, 7.0, 1e6, 1e30, -1e99, 1e160, 1.7e308)
TEXTS = (
    "",
    " ",
    "x",
    "default",
    "world",
    "/world",
    "panda_joint1",
    "../../arm.npz",
    "<a&b>",
    "%s {0}",
    "関節\n",
    "n" * 5000,
)
WHOLES = {"int32": (-(2**31), 2**31 - 1), "uint32": (0, 2**32 - 1), "int64": (-(2**63), 2**63 - 1)}


def spoiled(message: Any, rng: random.Random) -> Any:
    """A copy of `message` with up to three fields changed."""
    message = copy.deepcopy(message)
    for _ in range(rng.randint(0, 3)):
        _spoil(message, rng)
    return message


def _spoil(message: Any, rng: random.Random) -> None:
    fields = list(zip(message.get_fields_and_field_types(), message.SLOT_TYPES, strict=True))
    if fields:
        weights = [4 if getattr(message, name) else 1 for name, _ in fields]  # those in use matter most
        ((name, kind),) = rng.choices(fields, weights)
        setattr(message, name, _changed(getattr(message, name), kind, rng))


def _changed(value: Any, kind: Any, rng: random.Random) -> Any:
    if isinstance(kind, AbstractString):
        return rng.choice(TEXTS)
    if isinstance(kind, BasicType):
        if kind.typename in WHOLES:
            return rng.choice([0, 1, 3, *WHOLES[kind.typename]])
        return not value if kind.typename == "boolean" else rng.choice([*FLOATS, rng.gauss(0, 1)])
    if isinstance(kind, AbstractSequence):
        return _changed_list(list(value), kind.value_type, rng)
    _spoil(value, rng)
    return value


def _changed_list(items: list[Any], kind: Any, rng: random.Random) -> list[Any]:
    if not items:
        plain = isinstance(kind, AbstractString | BasicType)
        return [_changed(0, kind, rng) for _ in range(rng.choice([1, 2, 3, 7]))] if plain else []
    if rng.random() < 0.5:
        index = rng.randrange(len(items))
        items[index] = _changed(items[index], kind, rng)
        return items
    return rng.choice([[], items[:1], items[1:], items[::-1], items + items[:1], items * 2, items[:1] * len(items)])
