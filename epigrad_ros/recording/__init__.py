"""From streams of joint states and tool poses to samples. Bags, timed tables and the live node all use this."""

from epigrad_ros.recording.ledger import Counts
from epigrad_ros.recording.pairer import Pairer
from epigrad_ros.recording.whole import Recording, pair_rows, pair_streams

__all__ = ["Counts", "Pairer", "Recording", "pair_rows", "pair_streams"]
