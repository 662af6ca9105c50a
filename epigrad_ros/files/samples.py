"""The samples of any file: a table or a bag."""

from dataclasses import replace

import numpy as np

from epigrad_ros.archive import FilePath
from epigrad_ros.arm.samples import Samples
from epigrad_ros.errors import EpigradError, reading
from epigrad_ros.files import bag, sample_table
from epigrad_ros.files.options import Options
from epigrad_ros.files.table import Progress
from epigrad_ros.recording import Recording


def read_samples(
    path: FilePath, options: Options | None = None, known: Samples | None = None, progress: Progress | None = None
) -> Recording:
    """Read a table or a ROS 2 bag. `known` samples of the same arm, with the joints of `options`, help with units."""
    options = options or Options()
    with reading(path):
        if bag.is_bag(path):
            if options.poses is not None:
                raise EpigradError("--poses goes with a table of joints, not with a bag")
            recording = bag.read_samples(path, options, progress)
        else:
            recording = sample_table.read_samples(path, options, known, progress)
        samples = recording.samples
        if not len(samples):
            raise EpigradError("no row has both joints and a tool pose")
    if samples.orientations is not None and len(samples) > 1 and np.all(samples.orientations == [0, 0, 0, 1]):
        notice = "Every orientation is 0, 0, 0, 1, the default of a message, so only positions are used."
        samples = replace(samples, orientations=None)
        recording = replace(recording, samples=samples, notices=(*recording.notices, notice))
    if options.invert and samples.orientations is None:
        raise EpigradError(f"--invert needs orientations, and {path} has none")
    return replace(recording, samples=samples.inverted(), frame="") if options.invert else recording
