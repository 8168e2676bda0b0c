"""Nodata never leaks into valid pixels or metrics, and a valid pixel never becomes nodata."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import ColorInterp

import fusion
from support.images import texture
from support.rasters import fuse_files, landscape, pixels_of, write_raster


def with_collar(image, fill):
    """The left quarter without data."""
    collared = image.copy()
    collared[:, : image.shape[1] // 4] = fill
    return collared


@pytest.mark.parametrize(("dtype", "nodata"), [(np.int16, -9999), (np.float32, np.nan)])
def test_dtype_and_nodata_are_kept_and_zero_stays_valid(tmp_path, dtype, nodata):
    pan, bands = (image.astype(dtype) - dtype(1200) for image in landscape())
    bands[30:34, 30:34], bands[40:44, 40:44] = 0, -50
    fused, _ = fuse_files(
        write_raster(tmp_path / "pan.tif", pan, 15),
        write_raster(tmp_path / "ms.tif", with_collar(bands, nodata), nodata=nodata),
    )
    pixels = pixels_of(fused)
    assert_array_equal([fused.nodata, pixels.dtype == dtype], [nodata, True])
    assert pixels.mask[:, :32].all()
    assert not pixels.mask[:, 32:].any()
    assert pixels.min() > -1500


def test_a_valid_pixel_that_lands_on_the_nodata_value_stays_valid(tmp_path):
    infrared, visible = np.full((16, 16), 50, np.uint8), np.full((16, 16), 150, np.uint8)
    files = (
        write_raster(tmp_path / "a.tif", infrared),
        write_raster(tmp_path / "b.tif", visible, nodata=100),
    )
    fused, _ = fuse_files(*files, task="infrared-visible", flags=["--method", "average"])
    assert (fused.read() == 101).all()


@pytest.mark.parametrize("task", ["pansharpen", "infrared-visible", "sar-optical"])
def test_a_collar_changes_neither_the_interior_nor_the_metrics(task):
    sources = landscape(160, ratio=2 if task == "pansharpen" else 1)
    margin = 104
    widths = [margin * len(image) // 160 for image in sources]
    collared = [
        np.ma.masked_equal(np.pad(np.atleast_3d(image), [(0, 0), (width, 0), (0, 0)]), 0)
        for image, width in zip(sources, widths, strict=True)
    ]
    plain, fused = fusion.fuse(sources, task), fusion.fuse(collared, task)
    assert fused.mask.mean() == pytest.approx(0.4, abs=0.03)
    assert np.abs(fused[:, margin + 40 :].astype(int) - plain[:, 40:]).mean() < 0.005 * np.ptp(
        plain
    )
    expected = fusion.score(sources, plain, task=task)
    assert fusion.score(collared, fused, task=task) == pytest.approx(expected, rel=0.02, abs=0.02)


@pytest.mark.parametrize(
    ("stem", "flags"), [("LC08_L1TP_016037_20170813_20170814_01_RT", []), ("x", ["--nodata", 0])]
)
def test_untagged_fill_is_masked_for_a_known_product_or_on_request(tmp_path, stem, flags):
    pan, bands = (with_collar(image, 0) for image in landscape())
    fused, _ = fuse_files(
        write_raster(tmp_path / f"{stem}_B8.TIF", pan, 15),
        write_raster(tmp_path / f"{stem}_B4.TIF", bands[..., 0]),
        flags=flags,
    )
    assert fused.nodata == 0
    assert pixels_of(fused).mask.mean() == 0.25
    assert pixels_of(fused).min() > 700


@pytest.mark.parametrize("kind", ["alpha", "mask"])
def test_an_alpha_band_or_a_mask_is_kept_as_a_mask(tmp_path, kind):
    pan, bands = landscape()
    opaque = with_collar(np.full((64, 64), 65535, np.uint16), 0)

    def edit(raster):
        if kind == "mask":
            raster.write_mask(opaque > 0)
        else:
            raster.colorinterp = [ColorInterp[c] for c in ("red", "green", "blue", "alpha")]

    stored = np.dstack([with_collar(bands, 60_000), opaque][: 2 if kind == "alpha" else 1])
    files = (
        write_raster(tmp_path / "pan.tif", pan, 15),
        write_raster(tmp_path / "ms.tif", stored, edit=edit),
    )
    pixels = pixels_of(fuse_files(*files, flags=["--tile", 48])[0])
    assert (pixels.shape[2], pixels.mask.mean()) == (3, 0.25)
    assert_allclose(pixels.mean(axis=(0, 1)), bands[:, 16:].mean(axis=(0, 1)), rtol=0.005)


def test_a_near_infrared_band_that_is_tagged_as_alpha_is_a_band(tmp_path):
    files = write_raster(tmp_path / "pan.tif", texture(64, 64), 15), tmp_path / "ms.tif"
    fused, _ = fuse_files(files[0], write_raster(files[1], texture(32, 32, bands=4)))
    assert fused.count == 4
    assert ColorInterp.alpha not in fused.colorinterp
