"""A product's own mask keeps its clouds out of the survey and the scores."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from pipelines import fuse_archive
from support import products
from support.commands import nightfuse
from support.images import read_rows
from support.products import LANDSAT, fuse, opened
from support.rasters import NORTH, WEST, landscape, write_raster

TOP = np.s_[:8, :]


@pytest.mark.parametrize("method", ["gram-schmidt", None])
def test_how_bright_a_cloud_is_does_not_change_the_ground(tmp_path, method):
    results, options = [], {"method": [method] if method else []}
    for counts in (9000, 50_000):
        products.landsat(tmp_path / f"in{counts}", side=128, cloud=TOP, cloud_counts=counts)
        [row] = fuse(tmp_path / f"in{counts}", tmp_path / f"out{counts}", **options).values()
        results.append((row, opened(tmp_path / f"out{counts}", row).read()))
    (dim, under_dim), (bright, under_bright) = results
    assert dim["cloud_fraction"] == bright["cloud_fraction"] == 0.125
    assert_allclose(under_dim[:, 64:], under_bright[:, 64:], atol=1)
    assert np.median(under_bright[:, :8]) > 40_000


def test_what_lies_under_a_cloud_is_not_scored(tmp_path, archive, output):
    products.landsat(archive, cloud=TOP)
    [row] = fuse(archive, output, method=["gram-schmidt"]).values()
    with rasterio.open(output / row["output"], "r+", IGNORE_COG_LAYOUT_BREAK=True) as raster:
        raster.write(np.ones((3, 12, 64), np.uint16), window=((0, 12), (0, 64)))
    scores = {}
    for clouds in ("keep", "ignore"):
        flags = ("--task", "pansharpen", "--clouds", clouds, "--metrics", "ergas")
        nightfuse("score", archive, output / "fused/gram-schmidt", tmp_path / clouds, *flags)
        scores[clouds] = read_rows(str(tmp_path / clouds))[0]["ergas"]
    assert scores["keep"] < 1 < 10 < scores["ignore"]


@pytest.mark.parametrize("tile", [None, 32])
@pytest.mark.parametrize("make", [products.landsat, products.sentinel_2])
def test_masked_clouds_become_nodata(archive, output, make, tile):
    make(archive, cloud=TOP)
    [row] = fuse(archive, output, clouds="mask", tile=tile).values()
    has_data = opened(output, row).read_masks(1) > 0
    assert_array_equal(has_data, np.arange(64)[:, None] >= np.full(64, 16))
    assert (row["cloud_fraction"], row["doubts"]) == (0.25, [])


def test_planets_udm2_is_read(archive, output):
    stem, (pan, bands) = "20240301_100501_ssc1d3_0011", landscape(64, bands=4)
    mask = np.zeros((32, 32, 8), np.uint8)
    mask[TOP][..., 5], mask[16:, :, 7] = 1, 1  # Cloud, and fill.
    for name, pixels, size in (
        ("panchromatic", pan, 1),
        ("analytic_SR", bands, 2),
        ("udm2", mask, 2),
    ):
        write_raster(archive / f"{stem}_{name}.tif", pixels, size)
    [row] = fuse(archive, output).values()
    assert (row["sensor"], row["cloud_fraction"]) == ("skysat", 0.5)


def level_1c(archive):
    """Its folder of masks."""
    product = products.sentinel_2(archive)
    [classes] = product.rglob("*SCL*")
    classes.unlink()
    return classes.parents[2] / "QI_DATA"


def test_level_1c_has_opaque_cloud_and_cirrus_but_no_snow_masked(archive, output):
    mask = np.zeros((8, 8, 3), np.uint8)
    mask[0, :, 0] = mask[1, :, 1] = mask[2, :, 2] = 1
    products.write_jp2(level_1c(archive) / "MSK_CLASSI_B00.jp2", mask, size=80)
    [row] = fuse(archive, output, clouds="mask").values()
    assert (row["cloud_fraction"], row["valid_fraction"]) == (0.25, 0.75)


def test_outlines_of_clouds_are_masked_but_for_their_holes(archive, output):
    top, hole = (WEST, NORTH, WEST + 640, NORTH - 320), (WEST, NORTH, WEST + 320, NORTH - 160)
    mask = level_1c(archive) / "MSK_CLOUDS_B00.gml"
    products.write_outlines(mask, "urn:ogc:def:crs:EPSG:8.7:32633", top, hole)
    [row] = fuse(archive, output, clouds="mask").values()
    expected = np.ones((64, 64), bool)
    expected[:32], expected[:16, :32] = False, True
    assert_array_equal(opened(output, row).read_masks(1) > 0, expected)
    products.write_outlines(mask, "")
    assert [row["cloud_fraction"] for row in fuse(archive, output).values()] == [0]


def test_outlines_over_all_of_a_half_empty_image_are_all_cloud(archive, output):
    order = products.pleiades_neo(archive)
    for image in order.rglob("*.TIF"):
        with rasterio.open(image, "r+") as raster:
            raster.write(raster.read() * (np.arange(raster.width) < raster.width / 2))
    mask = order / "IMG_01_PNEO4_MS-FS/MASKS" / f"CLD_{products.NEO.format(kind='MS-FS')}.GML"
    products.write_outlines(mask, "GDLIB:32633", (WEST, NORTH, WEST + 9.6, NORTH - 20))
    [row] = fuse(archive, output).values()
    assert (row["cloud_fraction"], row["valid_fraction"], opened(output, row).nodata) == (1, 0.5, 0)


def test_a_scene_of_nothing_but_cloud_says_so(archive, output):
    products.landsat(archive, side=32, cloud=np.s_[:, :])
    [row] = fuse(archive, output).values()
    assert row["cloud_fraction"] == 1
    assert any("nearly all cloud" in warning for warning in row["warnings"])
    [failure] = fuse_archive(archive, output, task="pansharpen", clouds="mask").failures
    assert "it is all cloud" in failure.error


def test_masking_without_a_mask_warns(archive, output):
    (products.landsat(archive, side=32) / f"{LANDSAT}_QA_PIXEL.TIF").unlink()
    [row] = fuse(archive, output, clouds="mask").values()
    assert row["cloud_fraction"] is None
    assert row["warnings"] == ["it has no cloud mask, so its clouds were kept"]
