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
from support.rasters import landscape, write_raster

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
    mask[TOP][..., [5, 7]] = 1, 2
    for name, pixels, size in (("panchromatic", pan, 1), ("analytic", bands, 2), ("udm2", mask, 2)):
        write_raster(archive / f"{stem}_{name}.tif", pixels, size)
    [row] = fuse(archive, output).values()
    assert (row["sensor"], row["cloud_fraction"]) == ("skysat", 0.25)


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
