"""Timed moves of the joints, as a trajectory controller runs them: along a path, after a target, and to a halt."""
