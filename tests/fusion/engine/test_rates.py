"""Telling a wrong frame rate by the motion."""

import numpy as np

from fusion.engine.video.rates import Bustle, agrees_better


def test_a_partner_of_one_frame_tells_nothing():
    pictures = np.random.default_rng(0).random((20, 4, 4), np.float32)
    ours, theirs = (Bustle.of(np.arange(count) / 10, pictures[:count]) for count in (20, 1))
    assert not agrees_better((ours.slowed(1.5, 0), theirs), (ours, theirs), 1)
