"""The demo's picture. Acts 2 and 3 are seen from above and behind the base, so that the arm's left is on the left."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Circle
from mpl_toolkits.mplot3d import Axes3D

from epigrad_ros.checks import Array
from epigrad_ros.ros.demo import lessons
from epigrad_ros.ros.demo.acts import PLACE, Avoiding, Branching, Learning, Reach
from epigrad_ros.simulation.arm import OBSTACLE_COLOUR

BLUE, ORANGE, GREY, DARK = "#1f6fb2", "#e08a1e", "#b4b9c0", "#333a42"


def draw(learning: Learning, avoiding: Avoiding, branching: Branching) -> Figure:
    figure = Figure(figsize=(14, 7), dpi=100, layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.1))
    columns = figure.add_gridspec(1, 3, width_ratios=[1.6, 1, 1])
    left, middle, right = (figure.add_subfigure(columns[index]) for index in range(3))
    left.suptitle("1. Learn the arm from topics, then reach", weight="bold")
    _learning(left.add_subplot(projection="3d"), learning)
    middle.suptitle("2. Unlearn a place, and plan around it", weight="bold")
    for axes, when, reach in zip(middle.subplots(2), ("Before", "After"), vars(avoiding).values(), strict=True):
        _reach(axes, when, reach)
    right.suptitle("3. Branch, and unlearn a branch", weight="bold")
    for axes, when, paths in zip(right.subplots(2), ("Before", "After"), vars(branching).values(), strict=True):
        _fan(axes, when, paths)
    return figure


def _learning(axes: Axes3D, learning: Learning) -> None:
    axes.plot(*learning.seen.T, ".", color=GREY, markersize=3, label="measured tool positions")
    for number, (skeleton, error) in enumerate(zip(learning.skeletons, learning.errors, strict=True), 1):
        (line,) = axes.plot(*_from_base(skeleton).T, "-o", linewidth=2.5, markersize=3)
        label = f"target {number}: error {1e3 * error:.2f} mm"
        axes.plot(*skeleton[-1], "*", color=line.get_color(), markersize=14, markeredgecolor="white", label=label)
    axes.set(xlabel="x (m)", ylabel="y (m)", zlabel="z (m)", aspect="equal")
    axes.locator_params(nbins=5)
    axes.view_init(22, -50)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.04), ncols=2, frameon=False)


def _reach(axes: Axes, when: str, reach: Reach) -> None:
    start, end = _from_base(reach.skeletons[0]), _from_base(reach.skeletons[-1])
    axes.plot(*_from_above(start), "-o", color=GREY, linewidth=4, label="start")
    axes.plot(*_from_above(end), color=BLUE, alpha=0.15, linewidth=22, solid_capstyle="round")  # the links' bulk
    axes.plot(*_from_above(end), "-o", color=BLUE, linewidth=4, label="answer")
    axes.plot(*_from_above(reach.skeletons[:, -1]), "--", color=DARK, linewidth=1.2, label="tool")
    axes.plot(*_from_above(end[-1]), "*", color=ORANGE, markersize=15, markeredgecolor="white", label="target")
    title = f"{when}: {'enters it' if reach.touches else 'keeps out'}, error {1e3 * reach.error:.2f} mm"
    _scene(axes, title, PLACE, (0.65, -0.65), (-0.75, 0.6))
    axes.legend(loc="upper right", frameon=False, fontsize="small")


def _fan(axes: Axes, when: str, paths: list[Array]) -> None:
    sides = [lessons.side_of(path) for path in paths]
    for path, side in zip(paths, sides, strict=True):
        axes.plot(*_from_above(path), color=BLUE if side == lessons.LEFT else ORANGE, alpha=0.3, linewidth=0.8)
    title = f"{when}: {sides.count(lessons.LEFT)} left, {sides.count(lessons.RIGHT)} right"
    _scene(axes, title, lessons.POST_SCENE["pillar"], (0.29, -0.29), (0.22, 0.74))


def _scene(axes: Axes, title: str, pillar: tuple[float, ...], ys: tuple[float, float], xs: tuple[float, float]) -> None:
    axes.add_patch(Circle((pillar[1], pillar[0]), pillar[2], color=OBSTACLE_COLOUR, alpha=0.7))
    axes.set(title=title, xlim=ys, ylim=xs, xlabel="y (m)", ylabel="x (m)", aspect="equal")
    axes.spines[["top", "right"]].set_visible(False)


def _from_base(skeleton: Array) -> Array:
    return np.vstack([np.zeros(3), skeleton])


def _from_above(points: Array) -> tuple[Array, Array]:
    return points[..., 1], points[..., 0]
