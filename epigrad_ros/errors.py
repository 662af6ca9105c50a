"""The exception that bad input raises, and one special case of it."""

from collections.abc import Iterator
from contextlib import contextmanager


class EpigradError(ValueError):
    """Bad input. The message says what was wrong and what was expected; nothing stored has changed."""


class FileKeptError(EpigradError):
    """A file was not replaced, because something in it would have been lost."""

    def __init__(self, path: object, cause: str, option: str = "overwrite=True") -> None:
        super().__init__(path, cause, option)
        self.path, self.cause, self.option = path, cause, option

    def __str__(self) -> str:
        return f"{self.path} is not replaced: {self.cause}. Choose another name, or pass {self.option}"


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Put a file's name before what is wrong with it."""
    try:
        yield
    except EpigradError as error:
        raise EpigradError(f"cannot read {path}: {error}") from error
