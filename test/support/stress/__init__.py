"""Stress trials of the node. The tests run short forms, and `python -m benchmarks stress` the long ones."""
