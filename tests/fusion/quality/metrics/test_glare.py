import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

from fusion.quality.metrics import measure
from support.images import texture


def glare_detail(infrared, visible, fused, valid=None):
    return measure([infrared, visible], fused, "glare_detail", valid)["glare_detail"]


def night(rows=40, cols=40):
    """A lamp of that size in the corner of a dark scene."""
    visible = np.full((300, 400), 30, np.uint8)
    visible[:rows, :cols] = 235
    return texture(300, 400), visible


def test_it_follows_its_formula_across_tiles_and_around_gaps():
    (infrared, visible), valid = night(280, 150), np.ones((300, 400), bool)
    visible[200:280, 240:300], valid[100:110, 60:70] = 250, False
    fused = np.maximum(infrared, texture(300, 400, seed=1))
    white = (minimum_filter(visible, 5) >= 235) & ~maximum_filter(~valid, 13)
    given, shown = (
        np.array([gaussian_filter(plane * 1.0, 1.5, order)[white] for order in ((0, 1), (1, 0))])
        for plane in (infrared, fused)
    )
    expected = (given * shown).sum() / (given * given).sum()
    assert glare_detail(infrared, visible, fused, valid) == pytest.approx(expected, rel=1e-9)


def test_the_infrared_keeps_all_half_of_it_half_and_a_negative_less_than_none():
    infrared, visible = night()
    shown = infrared, infrared // 2, np.full_like(infrared, 255), 255 - infrared
    scores = [glare_detail(infrared, visible, fused) for fused in shown]
    assert scores == pytest.approx([1, 0.5, 0, -1], abs=0.01)


def test_it_needs_enough_glare_a_dim_scene_and_edges_to_keep():
    infrared, visible = night(22, 27)  # The rim of 2 leaves 500 pixels.
    assert glare_detail(infrared, visible, infrared) == pytest.approx(1)
    assert glare_detail(infrared, night(22, 26)[1], infrared) is None
    assert glare_detail(infrared, np.maximum(visible, 127), infrared) == pytest.approx(1)
    assert glare_detail(infrared, np.maximum(visible, 128), infrared) is None
    assert glare_detail(infrared // 64, visible, infrared) is None
