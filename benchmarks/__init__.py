"""Every published figure comes from one of these modules; `python -m benchmarks` runs them."""
