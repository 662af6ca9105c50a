"""What taking up the backlash gains, and how smoothly a target out of reach is followed. PyBullet is the judge."""

from collections.abc import Iterator

import numpy as np
from support.arms import NOISE, learned, swept
from support.ik import open_arm
from support.tasks import learned_with_play, misses_with_play, out_and_back

from benchmarks.harness import Row

PLAY = 0.003  # rad to either side, in each joint


def rows() -> Iterator[Row]:
    for name in "hobby", "industrial", "panda":
        with open_arm(name) as (arm, _):
            play, rng = np.full(len(arm.limits), PLAY), np.random.default_rng(0)
            for smooth in False, True:
                memory = learned_with_play(arm, play, rng, smooth)
                for path in False, True:
                    ours, plain = (
                        1e3 * misses_with_play(arm, memory, play, np.random.default_rng(1), path, backlash=each).mean()
                        for each in (True, False)
                    )
                    case = f"{name}, {'a recording' if smooth else 'separate poses'}, {'a path' if path else 'targets'}"
                    yield Row("backlash", "library", f"{case}, mean miss", ours, "mm", "without it", plain)
            start = arm.limits.mean(axis=1) + 0.15 * np.ptp(arm.limits, axis=1)
            positions, (orientation,) = out_and_back(arm, start), arm.poses(start)[1]
            for samples, memory in (
                ("noisy samples", learned(arm, 300, noise=NOISE)),
                ("a sweep", swept(arm, rng, 6000)),
            ):
                for turns in None, np.tile(orientation, (len(positions), 1)):
                    path = memory.solve_path(positions, turns, start, nearest=True)
                    case = f"{name}, {samples}, {'positions' if turns is None else 'poses'} 2 mm apart"
                    case += f" ({path.success.mean():.0%} followed), largest step"
                    yield Row("nearest", "library", case, np.abs(np.diff(path.joints, axis=0)).max(), "rad")
