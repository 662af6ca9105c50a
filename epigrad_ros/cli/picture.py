"""The picture that `epigrad check` draws."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, LogLocator, NullFormatter

from epigrad_ros.checks import Array
from epigrad_ros.cli.scoring import Scores

MOST_POINTS = 4000  # of each kind; more would only cover each other
SMALLEST = 1e-6  # mm, on a logarithmic axis
KEPT, REJECTED, REGION = "#1f6fb4", "#d62728", "#b8b8b8"


def draw(title: str, positions: Array, rows: Array, scores: Scores, curve: Sequence[tuple[int, float]]) -> Figure:
    """The error over the workspace from two sides, the learning curve, and the error of each of the `rows`."""
    figure = Figure(figsize=(11, 8), dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    (above, side), (learning, by_row) = figure.subplots(2, 2)
    errors = np.maximum(1000 * scores.errors, SMALLEST)
    kept, rejected = _some(~scores.rejected), _some(scores.rejected)
    largest = np.quantile(errors[kept] if len(kept) else errors, 0.98)
    for axes, upward, name in (above, 1, "x–y"), (side, 2, "x–z"):
        dots = axes.scatter(*positions[kept][:, [0, upward]].T, c=errors[kept], s=_size(kept), vmin=0, vmax=largest)
        axes.scatter(*positions[rejected][:, [0, upward]].T, c=REJECTED, marker="x", s=25, linewidths=1)
        axes.set(title=f"Error over the workspace, {name}", xlabel="x (m)", ylabel=f"{'xyz'[upward]} (m)")
        axes.set_aspect("equal", adjustable="datalim")
    figure.colorbar(dots, ax=[above, side], label="error (mm)", extend="max")

    sizes, medians = np.transpose(curve)
    learning.loglog(sizes, np.maximum(1000 * medians, SMALLEST), "o-", color=KEPT)
    learning.set(title="Learning curve", xlabel="samples learned", ylabel="median error (mm)")
    learning.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
    learning.set_xticks([], minor=True)

    by_row.scatter(rows[kept], 1000 * scores.radii[kept], c=REGION, marker="_", s=20, label="reach of the 95% region")
    by_row.scatter(rows[kept], errors[kept], c=KEPT, s=_size(kept) / 2, label="error")
    label = f"rejected ({scores.rejected.sum():,})"
    by_row.scatter(rows[rejected], errors[rejected], c=REJECTED, marker="x", s=25, linewidths=1, label=label)
    by_row.set(title="Each row", xlabel="row", ylabel="error (mm)", yscale="log")
    by_row.xaxis.get_major_locator().set_params(integer=True)
    by_row.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False, columnspacing=0.8)
    for axes in learning, by_row:
        _plain_ticks(axes)
    return figure


def _some(flags: Array) -> Array:
    rows = np.flatnonzero(flags)
    return rows[:: len(rows) // MOST_POINTS + 1]


def _size(rows: Array) -> float:
    return float(np.clip(6000 / max(len(rows), 1), 5, 50))


def _plain_ticks(axes: Axes) -> None:
    """Write 0.2 and not 2 × 10⁻¹, with enough ticks to read a narrow range."""
    low, high = axes.get_ylim()
    wide = LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5))
    axes.yaxis.set_major_locator(wide if high > 8 * low else AutoLocator())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
