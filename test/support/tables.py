"""Tables of samples, as a user would write them."""

from pathlib import Path

import numpy as np


def write_table(path: Path, names: list[str], *blocks: np.ndarray) -> Path:
    np.savetxt(path, np.column_stack(blocks), "%.7f", ",", header=",".join(names), comments="")
    return path
