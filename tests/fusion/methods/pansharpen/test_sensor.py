import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fusion.methods.pansharpen.estimation import estimate_sensor
from fusion.methods.pansharpen.grids import Grids, each_band
from support.landscapes import cut, landscape, observe, rms


def sensor_of(scene):
    return estimate_sensor(each_band(scene)[:1])


@pytest.mark.parametrize("ratio", [2, 4.016])
@pytest.mark.parametrize("blur", [0.25, 0.4, 0.55, 0.7])
def test_the_blur_is_found(ratio, blur):
    scene = observe(landscape(160, 160), ratio, (-0.5, -1.2), blur)
    assert sensor_of(scene).blur == pytest.approx(blur, abs=0.03)


def fields_unlike_the_pan(blur, noise=0.0):
    """Both show the same plots, whose brightness in the pan says nothing of that in the band."""
    random = np.random.default_rng(0)
    seeds = (random.random((240, 240)) > 0.006).astype(np.uint8)
    _, plots = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)
    pan, band = random.uniform(0.2, 0.8, (2, plots.max() + 1)).astype(np.float32)[:, None, plots]
    scene = observe(band, blur=blur, sharp=pan)
    scene.coarse.bands[:] += random.normal(0, noise, scene.coarse.bands.shape)
    return scene


@pytest.mark.parametrize("blur", [0.2, 0.4, 0.55])
def test_a_band_of_another_colour_has_its_blur_found_and_undone_in_full(blur):
    scene = fields_unlike_the_pan(blur)
    grids, sensor = Grids(scene), sensor_of(scene)
    assert sensor.blur == pytest.approx(blur, abs=0.04)
    round_trip = sensor.reduce(grids, sensor.restore(grids, grids.bands))
    assert rms((round_trip - grids.bands)[:, 4:-4, 4:-4]) < 0.02 * grids.bands.std()


def test_noise_is_not_restored_as_colour_is():
    clean, noisy = (sensor_of(fields_unlike_the_pan(0.5, noise)) for noise in (0, 0.03))
    assert noisy.restoration.max() < 0.75 * clean.restoration.max()


def test_restoring_undoes_the_blur_that_plain_enlarging_leaves():
    scene = observe(landscape(160, 160))
    grids, sensor = Grids(scene), sensor_of(scene)
    restored, enlarged = (
        rms(sensor.reduce(grids, image) - grids.bands)
        for image in (sensor.restore(grids, grids.bands), grids.enlarge(grids.bands))
    )
    assert restored < 0.15 * enlarged


@pytest.mark.parametrize("ratio", [2, 4])
@pytest.mark.parametrize("offset", [(0, 0), (0.4, -0.3), (-0.9, 1.2), (3, -2.5)])
def test_the_offset_is_found_within_a_twentieth_of_a_pixel(ratio, offset):
    truth = landscape(160, 160)
    move = np.float32([[1, 0, offset[1]], [0, 1, offset[0]]])
    pan = cv2.warpAffine(truth[0], move, (160, 160), flags=cv2.INTER_LANCZOS4)
    found = sensor_of(observe(truth, ratio, sharp=pan[None])).measured
    assert found.offset == pytest.approx(offset, abs=0.05)


def test_a_wrong_pixel_size_is_found():
    truth = landscape(240, 240)
    pan = cv2.resize(truth[0], (240, 243), interpolation=cv2.INTER_CUBIC)[:240]
    found = sensor_of(observe(truth, 2, sharp=pan[None])).measured
    assert found.stretch == pytest.approx((3 / 240, 0), abs=5e-4)


def test_an_unrelated_pan_moves_nothing():
    scene = observe(landscape(160, 160), sharp=landscape(160, 160, bands=1, seed=1))
    assert sensor_of(scene).measured.offset == (0, 0)


def test_a_ramp_keeps_its_place_on_both_grids():
    ramp = np.indices((90, 70), np.float32) / 100
    grids = Grids(observe(ramp, 4.016, (-1.5, -3.1), blur=0, sharp=ramp))
    inside = np.s_[:, 12:-12, 12:-12]
    assert_allclose(grids.enlarge(grids.bands)[inside], ramp[inside], atol=1e-4)
    assert_allclose(grids.reducer()(ramp), grids.bands, atol=1e-6)


def test_a_window_is_reduced_to_the_very_bits_of_the_whole():
    scene = observe(landscape(150, 150), 4.016, (-1.5, -3.1))
    whole, part = Grids(scene), Grids(cut(scene, np.s_[37:131, 53:149]))
    rows, cols = (
        np.subtract(inner.coarse[4:-4], outer.coarse.start)
        for inner, outer in ((part.rows, whole.rows), (part.cols, whole.cols))
    )
    assert_array_equal(
        part.reducer(0.7)(part.sharp)[0, 4:-4, 4:-4],
        whole.reducer(0.7)(whole.sharp)[0][np.ix_(rows, cols)],
    )


def test_a_filter_refuses_planes_of_another_size():
    grids = Grids(observe(landscape(32, 32)))
    with pytest.raises(ValueError, match="takes planes of"):
        grids.reducer()(grids.bands)
