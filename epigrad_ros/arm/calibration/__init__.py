"""From samples to a model: the search for its structure, its refinement and intervals, and what to measure next."""
