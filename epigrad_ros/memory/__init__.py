"""The method itself: an associative memory that knows nothing of robots."""

from epigrad_ros.memory.memory import Memory, Recall

__all__ = ["Memory", "Recall"]
