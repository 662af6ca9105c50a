"""Every published figure comes from one of these modules; `python -m benchmarks` runs them."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))  # for `support`, as pytest's `pythonpath` does
