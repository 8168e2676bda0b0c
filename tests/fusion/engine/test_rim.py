"""Where the thermal's view ends inside the picture."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusion
from support.images import texture

INSIDE = [[1, 0, -60], [0, 1, -40]]


def change_with(infrared, method):
    visible = 30 + texture(240, 320) // 16
    return fusion.fuse([infrared, visible], method=method, register=INSIDE) - visible.astype(int)


@pytest.mark.parametrize("method", ["average", "learned-pyramid"])
def test_the_backgrounds_brightness_has_no_step_there(method):
    change = change_with(np.full((160, 200), 100, np.uint8), method)
    assert change[120, 160] > 15
    for profile in (change[100:140].mean(axis=0), change[:, 140:180].mean(axis=1)):
        assert np.abs(np.diff(profile)).max() < 0.15 * change[120, 160]
    assert_array_equal(change[:, :59], 0)


def test_a_person_near_the_edge_stays_in_sight():
    infrared = np.full((160, 200), 30, np.uint8)
    infrared[60:100, 6:18] = infrared[60:100, 96:108] = 250
    change = change_with(infrared, "maximum")
    assert change[120, 72] > 0.85 * change[120, 162]
