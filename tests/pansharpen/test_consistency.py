from dataclasses import replace

import numpy as np
import pytest
from pansharpen.made import cut, landscape, observe

from fusion.pansharpen.consistency import Consistency, SpectralError
from fusion.tiles import cut_tiles

TRUTH = landscape(130, 150)
SCENE = observe(TRUTH, 4.016, (-1.5, -2.7), blur=0)


def scores(fused, scene, tile=1000):
    consistency = Consistency()
    for part in cut_tiles(scene.valid.shape, tile, halo=9):
        consistency.add(fused[:, *part.read], cut(scene, part.read), part.keep)
    return consistency.scores()


def test_ergas_and_sam_follow_their_formulas():
    error = SpectralError()
    error.add(np.array([[2.0], [0.0]]), np.array([[2.0], [2.0]]))
    error.add(np.array([[4.0], [6.0]]), np.array([[4.0], [6.0]]))
    assert error.ergas(ratio=4) == pytest.approx(25 * np.sqrt((0 / 3**2 + 2 / 4**2) / 2))
    assert error.sam() == pytest.approx(45 / 2)


def test_the_truth_is_consistent():
    assert scores(TRUTH, SCENE) == pytest.approx({"ergas": 0, "sam": 0}, abs=1e-3)


def test_tiles_count_each_coarse_pixel_once():
    fused = landscape(130, 150, seed=1)
    assert scores(fused, SCENE, tile=32) == pytest.approx(scores(fused, SCENE), rel=1e-9)


def test_scores_are_in_the_units_of_the_source():
    fused = landscape(130, 150, seed=1)
    coarse = replace(SCENE.coarse, bands=3 * SCENE.coarse.bands - 1)
    stretched = replace(SCENE, coarse=coarse, zeros=(0, -1))
    assert scores(3 * fused - 1, stretched) == pytest.approx(scores(fused, SCENE), rel=1e-4)


def test_footprints_that_touch_nodata_are_left_out():
    valid = np.random.default_rng(0).random(SCENE.valid.shape) > 0.02
    spoilt = np.where(valid, TRUTH, 100)
    assert scores(spoilt, replace(SCENE, valid=valid))["ergas"] < 1e-3


def test_a_scene_without_a_valid_pixel_has_no_scores():
    assert scores(TRUTH, replace(SCENE, valid=~SCENE.valid)) == {"ergas": None, "sam": None}
