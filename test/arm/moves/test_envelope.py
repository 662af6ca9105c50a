import numpy as np
import pytest
from support.arms import learned
from support.calibrating import floor, jogs
from support.scenes import along, touches

from epigrad_ros.arm.moves.envelope import Envelope


@pytest.mark.parametrize("seed", [4, 5, 9])
def test_a_hand_that_was_shown_folded_touches_nothing_however_it_is_turned(panda, seed):
    arm, rng = floor("panda"), np.random.default_rng(seed)
    envelope = Envelope(learned(panda), along(jogs("panda", rng))[::3])
    joints = rng.uniform(*arm.ranges.T, (4000, 7))
    inside = joints[envelope.clearances(joints) >= 0]
    assert len(inside) > 1000
    assert not touches(arm, inside).any()
