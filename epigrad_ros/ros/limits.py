"""How large a message may be. Past a limit it is refused, before any work is done on it."""

from epigrad_ros.errors import EpigradError

MAX_TARGETS = 10_000  # in one request; in a path, ten metres in steps of a millimetre
MAX_EXAMPLES = 100_000  # configurations to unlearn or to forget in one message
MAX_POINTS = 50_000  # in one demonstration: 50 s at 1 kHz
MAX_VALUE = 1_000_000  # radians or metres in a demonstration; beside a larger one, a fit loses the real spread
MAX_SUGGESTIONS = 100
MAX_NAMES = 1_000  # joints in one message, the arm's and others
MAX_NAME_LENGTH = 200
MAX_MESSAGE_BYTES = 8 << 20  # on ~/unlearn and ~/demonstration; checked before the message is decoded
MAX_WAITING_CHANGES = 1_000  # demonstrations and forgettings that wait for their fit
MAX_WAITING_BYTES = 256 << 20


def within(field: str, count: int, most: int, unit: str) -> None:
    if count > most:
        raise EpigradError(f"{field} has {count:,} {unit}; the limit is {most:,}")


def short(field: str, name: str) -> str:
    """`name` itself, if it is of a reasonable length."""
    within(field, len(name), MAX_NAME_LENGTH, "characters")
    return name
