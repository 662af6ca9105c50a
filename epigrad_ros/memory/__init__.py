"""The method itself: an associative memory that knows nothing of robots."""

from epigrad_ros.memory.clusters import Clusters
from epigrad_ros.memory.labelled import LabelledMemory
from epigrad_ros.memory.memory import Memory, Spectrum
from epigrad_ros.memory.recall import Recall
from epigrad_ros.memory.shift import Shift

__all__ = ["Clusters", "LabelledMemory", "Memory", "Recall", "Shift", "Spectrum"]
