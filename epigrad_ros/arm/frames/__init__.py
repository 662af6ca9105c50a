"""Named tools and frames: their poses, those that the chain offers, and those that are found by touching."""
