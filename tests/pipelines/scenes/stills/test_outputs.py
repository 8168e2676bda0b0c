"""What a raster result keeps of its sources."""

import json

import cv2
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

import fusion
from support.commands import assert_refused, nightfuse
from support.images import photograph, texture
from support.rasters import UTM, fuse_files, landscape, pixels_of, write_raster


def describe(raster):
    raster.descriptions = "blue", "green", "red"
    raster.scales, raster.offsets, raster.units = (1e-4, 2e-4, 3e-4), (-0.1, 0, 0.1), ("W",) * 3


@pytest.fixture
def files(tmp_path):
    pan, bands = landscape()
    ms = write_raster(tmp_path / "ms.tif", bands, edit=describe)
    return write_raster(tmp_path / "pan.tif", pan, 15), ms


def test_the_result_is_a_cog_with_the_bands_descriptions_and_its_own_recipe(files):
    fused, result = fuse_files(*files)
    with rasterio.open(files[0]) as pan, rasterio.open(files[1]) as ms:
        assert (fused.crs, fused.transform, fused.shape) == (UTM, pan.transform, pan.shape)
        for name in ("descriptions", "scales", "offsets", "units", "dtypes", "nodata"):
            assert getattr(fused, name) == getattr(ms, name)
    assert fused.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
    assert json.loads(fused.tags()["NIGHTFUSE_SOURCES"]) == list(map(str, files))
    assert fused.tags()["NIGHTFUSE_TASK"] == "pansharpen"
    assert "ergas" in result.stdout


@pytest.mark.parametrize("suffix", [".tif", ".jp2"])
def test_band_files_give_what_a_stacked_file_gives_in_the_order_asked_for(files, tmp_path, suffix):
    lossless = {"quality": 100, "reversible": True} if suffix == ".jp2" else {}
    with rasterio.open(files[1], "r+") as stacked:
        stacked.offsets = 0, 0, 0  # As in the separate files: the floor lies at no light.
    bands = landscape()[1]
    separate = [write_raster(tmp_path / f"b{n}{suffix}", bands[..., n], **lossless) for n in (2, 0)]
    expected = pixels_of(fuse_files(files[0], *separate)[0])
    for names in ("3,1", "multispectral=red,BLUE"):
        fused, _ = fuse_files(*files, flags=["--bands", names], name="chosen.tif")
        assert_array_equal(pixels_of(fused), expected)
        assert fused.scales == (3e-4, 1e-4)
    flags = ["--task", "pansharpen", "--bands", "nir"]
    assert_refused(nightfuse("scene", *files, "-o", tmp_path / "f.tif", *flags), "ms.tif", "'nir'")


def test_float_bands_keep_their_units_beside_a_uint16_pan():
    pan, counts = landscape()
    reflectance = (counts / 10_000).astype(np.float32)
    fused = fusion.fuse([pan, reflectance], "pansharpen")
    assert fused.dtype == np.float32
    assert_allclose(fused.mean(axis=(0, 1)), reflectance.mean(axis=(0, 1)), rtol=1e-3)


@pytest.mark.parametrize("method", ["gram-schmidt", "local-regression", "sparse-pansharpen"])
def test_tiles_of_64_are_within_one_count_on_a_dark_and_a_bright_half(tmp_path, method):
    pan, bands = landscape(200, ratio=4)
    pan[:, 100:] *= 9
    bands[:, 25:] *= 9
    files = (
        write_raster(tmp_path / "p.tif", pan, 7.47, inset=2),
        write_raster(tmp_path / "m.tif", bands),
    )
    whole, tiled = (
        pixels_of(fuse_files(*files, flags=["--method", method, *flags])[0]).astype(int)
        for flags in ([], ["--tile", 64])
    )
    assert np.abs(whole - tiled).max() <= 1


@pytest.fixture
def radar_scene():
    """Flat fields and one bright road, under the speckle of four looks."""
    power = np.full((128, 128), 0.05)
    power[:, 60:66] = 1
    speckled = power * np.random.default_rng(0).gamma(4, 1 / 4, power.shape)
    fields = cv2.resize(photograph()[:32, :32], (128, 128)).astype(np.uint16) * 8
    return speckled.astype(np.float32), fields + np.uint16([500, 900, 1300])


def test_radar_adds_its_structure_but_not_its_speckle_and_keeps_the_means(radar_scene):
    sar, optical = radar_scene
    fused = fusion.fuse(radar_scene, "sar-optical").astype(float)
    added = (fused - optical)[..., 0]
    assert_allclose(fused.mean(axis=(0, 1)), optical.mean(axis=(0, 1)), rtol=0.005)
    contrast = added[:, 61:65].mean() - added[:, 50:56].mean()
    decibels = 10 * np.log10(sar)
    assert contrast / added[:, :35].std() > 3 * 13 / decibels[:, :35].std()


def test_radar_leaves_no_blotch_in_a_field_and_shows_a_ship_on_dark_water():
    optical = np.full((128, 128, 3), (200, 300, 400), np.uint16)
    optical[:, 64:] = 1500, 1200, 900
    power = np.where(np.arange(128) < 64, 0.005, 0.1) * np.ones((128, 1))
    power[30:33, 20:23] = 2
    sar = (power * np.random.default_rng(0).gamma(4, 1 / 4, power.shape)).astype(np.float32)
    fused = fusion.fuse([sar, optical], "sar-optical").astype(float)
    assert fused[:, 96:, 0].std() < 0.005 * 1500
    assert fused[31, 21, 0] > 3 * 200
    assert_allclose(np.diff(fused), np.diff(optical.astype(float)), atol=1)


def test_leaving_speckle_out_is_no_doubt_but_leaving_the_radar_out_is(radar_scene):
    fused = fusion.fuse(radar_scene, "sar-optical")
    assert "no-detail" not in fusion.check(radar_scene, fused, "sar-optical")["doubts"]
    assert "no-detail" in fusion.check(radar_scene, radar_scene[1], "sar-optical")["doubts"]


def test_radar_gives_the_same_picture_linear_or_in_decibels(radar_scene):
    sar, optical = radar_scene
    linear, decibels = (fusion.fuse([x, optical], "sar-optical") for x in (sar, 10 * np.log10(sar)))
    assert np.abs(linear.astype(int) - decibels).mean() < 0.1


def test_a_false_colour_scan_keeps_its_hue():
    functional = cv2.applyColorMap(cv2.resize(texture(8, 10), (80, 64)), cv2.COLORMAP_JET)
    fused = fusion.fuse([texture(), functional], "medical")
    before, after = (
        cv2.cvtColor(image, cv2.COLOR_RGB2HSV).astype(int) for image in (functional, fused)
    )
    coloured = np.ptp(fused, axis=2) > 40
    assert coloured.mean() > 0.8
    assert np.abs((after - before + 90)[coloured, 0] % 180 - 90).max() <= 1


@pytest.mark.parametrize("method", ["learned-pyramid", "thermal-colour"])
def test_warm_things_are_warm_in_colour_where_the_blue_band_comes_first(tmp_path, method):
    def blue_first(raster):
        raster.colorinterp = [rasterio.enums.ColorInterp[c] for c in ("blue", "green", "red")]

    heat = np.full((96, 128, 1), 70, np.uint8)
    heat[30:60, 60:72] = 170
    visible = cv2.resize(photograph(0), (128, 96), interpolation=cv2.INTER_AREA)
    visible[20:70, 50:82] = 170
    sources = (
        write_raster(tmp_path / "ir.tif", heat),
        write_raster(tmp_path / "vis.tif", visible[..., ::-1], edit=blue_first),
    )
    fused, _ = fuse_files(*sources, task="infrared-visible", flags=["--method", method])
    assert [colour.name for colour in fused.colorinterp] == ["blue", "green", "red"]
    blue, _, red = pixels_of(fused)[34:56, 63:69].mean(axis=(0, 1))
    assert red > blue + 30
