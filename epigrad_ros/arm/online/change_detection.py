"""Tell a lasting shift from a lone bad sample, by a cumulative sum of surprise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from epigrad_ros.archive import Section
from epigrad_ros.arm.samples import Samples
from epigrad_ros.checks import Array
from epigrad_ros.compiled import kernel

# All in standard deviations. An ordinary sample scores about 2.
SUSPECT = 5.5  # a sample beyond this is not learned
CEILING = 8.0  # no sample counts for more, so that one alone raises no alarm
ALLOWANCE = 2.8  # what an independent sample may score before it counts towards a change
CLOSE_ALLOWANCE = 4.5  # and one next to the last, which shares that one's model error
INDEPENDENT = 0.3  # rad between samples that makes them so
ALARM, ALL_CLEAR = 36.0, 24.0  # of the sum: seven gross samples in a row raise it, a dozen ordinary ones lift it
# Drift is too slow for the alarm. It shows in a second sum, of the squared surprise, whose mean is 3.
STRAIN_ALLOWANCE, STRAIN_CEILING, STRAINED = 4.2, 16.0, 40.0
LONGEST_RUN = 500  # rows held while there is no alarm


@dataclass(frozen=True)
class ChangeDetector:
    """The sum's `level`, and the `run` of samples since it was last zero: those of a changed arm, if `alarmed`."""

    run: Samples
    level: float = 0.0
    alarmed: bool = False

    def after(self, samples: Samples, surprise: Array, moved: Array) -> tuple["ChangeDetector", Samples]:
        """The detector after `samples`, each `moved` so far from the last; and the run of a lifted alarm."""
        allowances = CLOSE_ALLOWANCE + (ALLOWANCE - CLOSE_ALLOWANCE) * np.minimum(moved / INDEPENDENT, 1)
        level, alarmed, first = _accumulate(np.fmin(surprise, CEILING) - allowances, self.level, self.alarmed)
        run = samples[first:] if first else Samples.joined([self.run, samples])
        lifted = self.run if first and self.alarmed else self.run[:0]
        return ChangeDetector(run if alarmed else run[-LONGEST_RUN:], level, alarmed), lifted

    def pack(self) -> dict[str, Any]:
        return {"run": self.run.pack(), "level": self.level, "alarmed": self.alarmed}

    @classmethod
    def unpack(cls, section: Section, width: int) -> "ChangeDetector":
        return cls(
            Samples.unpack(section.section("run"), width), section.value("level"), section.value("alarmed", bool)
        )


def strain_after(strain: Array, squares: Array) -> Array:
    """The sums (2,) for position and orientation, after samples with these squared surprises (N, parts)."""
    steps = np.zeros((len(squares) + 1, 2))
    steps[1:, : squares.shape[1]] = np.fmin(squares, STRAIN_CEILING) - STRAIN_ALLOWANCE
    sums = strain + steps.cumsum(axis=0)
    return sums[-1] - np.minimum(sums.min(axis=0), 0)


@kernel
def _accumulate(increments: Array, level: float, alarmed: bool) -> tuple[float, bool, int]:
    """The level and the alarm after `increments`, and the first row since the level was last zero."""
    first = 0
    for row in range(len(increments)):
        level = min(level + increments[row], ALARM)
        alarmed |= level == ALARM
        if level <= (ALL_CLEAR if alarmed else 0.0):
            level, alarmed, first = 0.0, False, row + 1
    return level, alarmed, first
