"""`warm_lost`, on made figures whose contrast is known."""

import numpy as np
import pytest

from fusion.quality.metrics import measure
from fusion.quality.metrics.bodies import Body
from fusion.quality.metrics.overall import score_of

FIRST, SECOND = np.s_[40:70, 30:42], np.s_[50:90, 120:136]


def drawn(ground, *figures):
    picture = np.full((120, 200, *np.shape(ground)), ground, np.uint8)
    for place, level in figures:
        picture[place] = level
    return picture


def lost(infrared, fused, **more):
    return measure([infrared, 0 * infrared], fused, "warm_lost", **more)["warm_lost"]


@pytest.fixture
def infrared():
    return drawn(80, (FIRST, 180), (SECOND, 180))


@pytest.mark.parametrize(
    ("first", "second", "expected"), [(180, 180, 0), (140, 120, 0.5), (20, 80, 0.5), (90, 70, 1)]
)
def test_a_body_is_lost_under_half_of_its_contrast_dark_or_light(infrared, first, second, expected):
    assert lost(infrared, drawn(80, (FIRST, first), (SECOND, second))) == expected


def test_colour_counts(infrared):
    tinted = drawn((120, 120, 120), (FIRST, (170, 110, 40)))
    assert lost(infrared, drawn(120), in_colour=tinted) == 0.5


@pytest.mark.parametrize(
    "patch",
    [(FIRST, 100), (np.s_[40:52, 30:36], 180), (np.s_[40:60, 10:190], 180), (np.s_[:, 30:36], 180)],
    ids=["faint", "tiny", "shore", "pole"],
)
def test_other_warm_things_are_no_bodies(patch):
    assert lost(drawn(80, patch), drawn(80)) is None


def test_a_body_beside_a_gap_is_left_out(infrared):
    valid = drawn(1, (np.s_[45, 44], 0)).astype(bool)
    assert lost(infrared, drawn(80, (SECOND, 180)), valid=valid) == 0


def test_contrast_is_in_cie_lab(infrared):
    body = Body.within(np.s_[38:72, 28:44], infrared)
    # In sRGB, the levels 80, 119 and 180 have the lightnesses 34.0, 50.0 and 73.3.
    assert body.share_kept(infrared, drawn(80, (FIRST, 119))) == pytest.approx(16 / 39.3, abs=0.01)


def test_results_that_lose_every_body_are_still_ranked():
    worse, better = ({"q_g": q_g, "warm_lost": 1} for q_g in (0.5, 0.6))
    assert 0 < score_of(worse) < score_of(better) < score_of({"q_g": 0.1, "warm_lost": 0.5})
