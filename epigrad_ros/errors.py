"""The one exception that bad input raises."""


class EpigradError(ValueError):
    """Bad input. The message says what was wrong and what was expected; nothing stored has changed."""
