"""What real products do to their bands, through the public interface."""

import cv2
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose

import fusion
from fusion.methods.pansharpen.modulation import Brovey
from pipelines import fuse_archive
from support.images import read_rows
from support.landscapes import CLASSICS, landscape, observe, rms, sharpen
from support.rasters import fuse_files, pixels_of, write_raster

METHODS = ["local-regression", "sparse-pansharpen", "mtf-glp-hpm", "gram-schmidt", "brovey"]
TRUTH = landscape(192, 192, bands=3)
PAN = TRUTH.mean(axis=0)


def bands_of(truth):
    return np.moveaxis(observe(truth).coarse.bands, 0, -1)


def error(bands, method=None):
    return rms(fusion.fuse([PAN, bands], "pansharpen", method) - np.moveaxis(TRUTH, 0, -1))


@pytest.mark.parametrize("factor", [2, 3, 4])
@pytest.mark.parametrize("interpolation", [cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
def test_bands_that_were_enlarged_are_sharpened_too(interpolation, factor):
    bands = bands_of(TRUTH)
    enlarged = cv2.resize(bands, None, fx=factor, fy=factor, interpolation=interpolation)
    assert error(enlarged) < 0.1 * TRUTH.std()


@pytest.mark.parametrize("method", METHODS)
def test_bands_that_lie_off_the_pan_are_moved_onto_it(method):
    moved = np.pad(TRUTH, [(0, 0), (0, 1), (2, 0)], mode="edge")[:, 1:, :-2]
    assert error(bands_of(moved), method) < 1.35 * error(bands_of(TRUTH), method)


def test_one_band_that_lies_far_from_the_others_is_moved_onto_the_pan():
    moved = np.concatenate([TRUTH[:2], np.roll(TRUTH[2:], (-9, 22), axis=(1, 2))])
    misses = fusion.fuse([PAN, bands_of(moved)], "pansharpen")[..., 2] - TRUTH[2]
    assert rms(misses[32:-32, 32:-32]) < 0.15 * TRUTH[2].std()


@pytest.mark.parametrize("method", METHODS[:3])
def test_a_band_does_not_depend_on_which_others_came_along(method):
    bands = bands_of(TRUTH)
    stranger = 40 * bands_of(landscape(192, 192, bands=1, seed=1))
    alone, joined = (
        fusion.fuse([PAN, each], "pansharpen", method)[..., 0]
        for each in (bands[..., :1], np.dstack([bands, stranger]))
    )
    assert_allclose(alone, joined, atol=2e-4)


@pytest.mark.parametrize("flags", [[], ["--mask", "multispectral=0,0,1,1"]])
def test_nor_on_a_band_file_that_is_as_sharp_as_the_pan(tmp_path, flags):
    pan, red = (write_raster(tmp_path / f"{n}.tif", TRUTH[n], 10) for n in range(2))
    swir = write_raster(tmp_path / "swir.tif", bands_of(TRUTH)[..., 2], 40)
    alone, joined = (
        pixels_of(fuse_files(pan, *bands, flags=flags)[0])[64:] for bands in ([swir], [swir, red])
    )
    assert_allclose(alone[..., 0], joined[..., 0], atol=5e-4 if flags else 1e-4)
    assert rms(joined[..., 1] - TRUTH[1, 64:]) < 0.01 * TRUTH[1].std()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("glinting", ["pan", "bands"])
def test_glints_dig_no_holes_and_the_means_stay(method, glinting):
    truth, pan = TRUTH.copy(), PAN.copy()
    truth[:, :96] /= 20
    pan[:96] /= 20
    (pan if glinting == "pan" else truth)[..., 20:80:24, 20:180:24] = 8
    bands = bands_of(truth)
    fused = fusion.fuse([pan, bands], "pansharpen", method)
    assert fused.min() >= (0 if method == "brovey" else 0.1 * truth.min())
    assert_allclose(fused.mean(axis=(0, 1)), bands.mean(axis=(0, 1)), rtol=0.005)


def test_bands_that_may_be_negative_are_not_floored():
    fused = fusion.fuse([PAN, bands_of(TRUTH) - np.float32(1)], "pansharpen")
    assert rms(fused + 1 - np.moveaxis(TRUTH, 0, -1)) < 1.1 * error(bands_of(TRUTH))


@pytest.mark.parametrize("method", CLASSICS)
def test_the_classics_bring_back_most_of_the_detail(method):
    scene = observe(TRUTH, 4.016, (-1.5, -2.7))
    assert rms(sharpen(method, scene, tile=64) - TRUTH) < 0.2 * TRUTH.std()


def test_brovey_keeps_the_ratios_between_bands():
    fused = sharpen(Brovey, observe(np.stack([PAN, 3 * PAN])))
    assert_allclose(fused[1], 3 * fused[0], rtol=1e-4)


def test_counts_with_an_offset_stay_above_that_of_no_light(tmp_path):
    truth = TRUTH / 20
    truth[..., 20:180:24, 20:180:24] = 4
    darks = np.array([5000, 1000, 0])
    pan = write_raster(tmp_path / "pan.tif", PAN / 20, 10)
    counts = write_raster(
        tmp_path / "ms.tif", np.uint16(10_000 * bands_of(truth) + darks + 0.5), 40
    )
    with rasterio.open(counts, "r+") as raster:
        raster.scales, raster.offsets = [1e-4] * 3, list(-1e-4 * darks)
    light = pixels_of(fuse_files(pan, counts)[0]) - darks
    assert light.min() >= 0
    assert_allclose(light.mean(axis=(0, 1)), 10_000 * truth.mean(axis=(1, 2)), rtol=0.005)


@pytest.mark.parametrize("shift", [0, 3])
def test_the_offset_is_reported_and_is_no_doubt_once_it_is_corrected(tmp_path, shift):
    moved = np.pad(TRUTH, [(0, 0), (0, 0), (shift, 0)], mode="edge")[..., :192]
    write_raster(tmp_path / "in/pan/a.tif", PAN, 10)
    write_raster(tmp_path / "in/ms/a.tif", bands_of(moved), 40)
    fuse_archive(tmp_path / "in", tmp_path / "out", task="pansharpen")
    [row] = read_rows(tmp_path / "out")
    assert row["moved_px"] == pytest.approx(shift, abs=0.1)
    assert row["doubts"] == []
    assert row["scored"] == ["detail", "d_lambda", "d_s", "hqnr", "ergas", "sam"]
