"""The method itself: an associative memory that knows nothing of robots."""
