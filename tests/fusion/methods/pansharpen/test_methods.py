"""What the methods that regress promise, on grids that arrays of equal extent cannot describe."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.landscapes import METHODS, ONE_COUNT, cut, enlarged, landscape, observe, rms, sharpen

pytestmark = pytest.mark.parametrize("method", METHODS)

GEOMETRIES = [(4, (0, 0)), (4.016, (-1.5, -2.7)), (2, (-0.5, -0.5)), (1.5, (-0.2, 0))]


@pytest.mark.parametrize(("ratio", "corner"), GEOMETRIES)
def test_most_of_the_lost_detail_comes_back_and_the_means_stay(method, ratio, corner):
    truth = landscape(160, 140)
    scene = observe(truth, ratio, corner)
    fused = sharpen(method, scene)
    assert rms(fused - truth) < 0.25 * rms(enlarged(scene) - truth)
    assert_allclose(fused.mean(axis=(1, 2)), truth.mean(axis=(1, 2)), rtol=2e-3)


@pytest.mark.parametrize("sharp_bands", [1, 3])
@pytest.mark.parametrize(
    ("ratio", "corner", "blur"),
    [(4.016, (-1.5, -2.7), 0.8), (2, (-0.5, -0.5), 0.3), (1.1, (-0.9, 0), 0.8), (1, (0, 0), 0.5)],
)
def test_tiles_match_the_whole_image_within_one_count(method, ratio, corner, blur, sharp_bands):
    truth = landscape(193, 200, bands=5)
    truth[:, :, :90] /= 8
    scene = observe(truth[3:], ratio, corner, blur, sharp=truth[:sharp_bands])
    assert_allclose(sharpen(method, scene, 64), sharpen(method, scene), rtol=0, atol=ONE_COUNT / 10)


@pytest.mark.parametrize("place", [(30, 30), (31, 24), (17, 41)])
@pytest.mark.parametrize(("ratio", "corner"), GEOMETRIES)
def test_a_bright_dot_stays_in_its_place(method, ratio, corner, place):
    truth = np.full((3, 63, 63), 0.1, np.float32)
    truth[:, *place] = 0.9
    dot = sharpen(method, observe(truth, ratio, corner, blur=0))[1] - 0.1
    centroid = (np.indices(dot.shape) * dot).sum(axis=(1, 2)) / dot.sum()
    assert_allclose(centroid, place, atol=0.1)
    assert dot[place] > 0.7


def test_the_result_has_the_units_of_the_bands_whatever_those_of_the_pan(method):
    scene = observe(landscape(96, 96))
    coarse = replace(scene.coarse, bands=2 * scene.coarse.bands - 0.7)
    rescaled = replace(scene, planes=0.3 * scene.planes + 0.4, coarse=coarse, zeros=(0.4, -0.7))
    assert_allclose(sharpen(method, rescaled), 2 * sharpen(method, scene) - 0.7, atol=2e-3)


def test_each_band_follows_the_sharp_band_that_it_resembles(method):
    sharp = np.concatenate([landscape(128, 128, bands=1, seed=seed) for seed in range(3)])
    truth = np.stack([0.9 * sharp[2], 1 - sharp[0], (sharp[0] + sharp[1]) / 2])
    scene = observe(truth, ratio=2, sharp=sharp)
    assert rms(sharpen(method, scene) - truth) < 0.2 * rms(enlarged(scene) - truth)


@pytest.mark.parametrize("ratio", [1, 2, 4.016])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (7, 7), (1, 50), (33, 17)])
def test_tiny_scenes_stay_near_the_truth(method, shape, ratio):
    truth = landscape(*shape)
    assert np.abs(sharpen(method, observe(truth, ratio)) - truth).max() < 0.3


@pytest.mark.parametrize("level", [0, 0.37])
def test_constant_bands_stay_constant_under_any_pan(method, level):
    truth = np.full((3, 64, 64), level, np.float32)
    for sharp in (truth[:1], truth, landscape(64, 64, bands=1)):
        assert_allclose(sharpen(method, observe(truth, 4.016, sharp=sharp)), level, atol=ONE_COUNT)


def test_a_constant_pan_does_no_harm(method):
    truth = landscape(64, 64)
    scene = observe(truth, sharp=np.full((1, 64, 64), 0.37, np.float32))
    assert rms(sharpen(method, scene) - truth) < 1.001 * rms(enlarged(scene) - truth)


@pytest.mark.parametrize("missing", ["pan", "bands"])
def test_the_survey_learns_nothing_from_invalid_pixels(method, missing):
    scene = observe(landscape(128, 200))

    def with_collar(level):
        planes, valid = scene.planes.copy(), scene.valid.copy()
        coarse = replace(scene.coarse, bands=scene.coarse.bands.copy())
        if missing == "pan":
            planes[..., 120:], valid[:, 120:] = level, False
        else:
            coarse.bands[..., 30:], valid[:, 120:] = level, False
            coarse = replace(coarse, valid=coarse.valid & (np.arange(50) < 30))
        return replace(scene, planes=planes, valid=valid, coarse=coarse)

    dark, bright = (sharpen(method, scene, sample=[with_collar(level)]) for level in (0, 5))
    assert_allclose(dark / dark.mean(), bright / bright.mean(), rtol=0.02)


def test_windows_without_a_valid_pixel_change_nothing(method):
    scene = observe(landscape(96, 96))
    blank = cut(replace(scene, valid=~scene.valid), np.s_[0:40, 0:40])
    assert_allclose(sharpen(method, scene, sample=[blank, scene]), sharpen(method, scene))
    assert np.isfinite(sharpen(method, scene, sample=[blank])).all()
