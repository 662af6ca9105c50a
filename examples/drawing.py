"""What the pictures of the paper's experiments have in common."""

import io

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Ellipse
from PIL import Image


def panels(rows, columns, size=(3.2, 3.0)):
    return plt.subplots(rows, columns, figsize=(size[0] * columns, size[1] * rows), layout="constrained")


def landscape(axes, memory, samples, title, margin=0.3, limits=None):
    """Shade `log U` of a memory of two columns, dark where it is low, under the samples."""
    pad = margin * np.ptp(samples, axis=0)
    low, high = limits or (samples.min(axis=0) - pad, samples.max(axis=0) + pad)
    x, y = np.meshgrid(*np.linspace(low, high, 160).T)
    values = memory.uncertainty(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
    axes.contourf(x, y, np.log10(values), levels=12, cmap="Blues_r")
    axes.plot(*samples.T, ".", color="limegreen", markersize=2.5 if len(samples) > 100 else 7)
    axes.set(title=title, xlim=(low[0], high[0]), ylim=(low[1], high[1]))


def ellipse(axes, mean, covariance, **style):
    """Two standard deviations of a Gaussian."""
    variances, directions = np.linalg.eigh(covariance)
    angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
    axes.add_patch(Ellipse(mean, *4 * np.sqrt(variances), angle=angle, fill=False, linewidth=1.5, zorder=3, **style))


def save(figure, name):
    """Write a small PNG into the current folder."""
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=80)
    Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(name, optimize=True)
    print(f"Saved {name}")
