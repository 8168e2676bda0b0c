"""Sentinel-2 has the right reflectance, time and band names, by whatever route it came."""

import json
import shutil
from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import products
from support.products import fuse, opened
from support.rasters import landscape

NAMES = ("B5", "B6", "B7", "B8A", "B11", "B12", "B2", "B3", "B4", "B8")
TRUTH = landscape(64, bands=6)[1][..., 0].mean() / 10_000


def fused(location, output):
    [row] = fuse(location, output, method=["gram-schmidt"]).values()
    raster = opened(output, row)
    assert raster.descriptions == NAMES
    return row, raster.read(1).mean() * raster.scales[0] + raster.offsets[0]


@pytest.mark.parametrize("is_input", [False, True])
def test_an_offset_that_was_applied_is_not_applied_again(archive, output, is_input):
    [item] = products.earth_search(archive).glob("*.json")
    row, reflectance = fused(item if is_input else archive, output)
    assert_allclose(reflectance, TRUTH, atol=2e-4)
    assert (row["taken_at"], row["warnings"]) == (datetime(2024, 3, 1, 10, 11, 12), [])


def test_an_item_that_gives_only_its_baseline_has_its_offset(archive, output):
    [path] = products.earth_search(archive, added=1000, is_applied=None).glob("*.json")
    item = json.loads(path.read_text())
    for asset in item["assets"].values():
        del asset["raster:bands"]
    path.write_text(json.dumps(item))
    assert_allclose(fused(path, output)[1], TRUTH, atol=2e-4)


def test_dark_pixels_overrule_an_item_that_denies_its_offset_was_applied(archive, output):
    products.earth_search(archive, darker=4, is_applied=False)
    row, reflectance = fused(archive, output)
    assert_allclose(reflectance, TRUTH / 4, atol=2e-4)
    assert ("was applied already" in row["warnings"][0], row["mended"]) == (True, ["offset"])


def test_an_item_that_wrongly_says_its_offset_was_applied_gets_a_warning(archive, output):
    products.earth_search(archive, darker=4, added=1000)
    assert "may be 0.1 too high" in fused(archive, output)[0]["warnings"][0]


@pytest.mark.parametrize(
    ("day", "baseline", "is_named"),
    [("20190301", "0500", True), ("20210301", "0300", True), ("20240301", "0510", False)],
)
def test_bands_without_metadata_go_by_their_baseline_or_date(
    archive, output, day, baseline, is_named
):
    product = products.sentinel_2(archive, day=day, baseline=baseline)
    (product / "MTD_MSIL2A.xml").unlink()
    product.rename(product if is_named else archive / "bands")
    row, reflectance = fused(archive, output)
    assert_allclose(reflectance, TRUTH, atol=2e-4)
    assert row["warnings"] == []


def test_an_aws_tile_has_its_own_documents_time_and_baseline(tmp_path, archive, output):
    tile = archive / "tiles/33/S/WV/2019/3/1/1"
    for band in products.sentinel_2(tmp_path).rglob("*.jp2"):
        (tile / band.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(band, tile / band.parent.name / f"{band.name.split('_')[2]}.jp2")
    (tile / "metadata.xml").write_text(
        "<Level-2A_Tile_ID><TILE_ID>S2B_OPER_MSI_L2A_TL_S2RP_20230101T000000_A1_T33SWV_N05.00"
        "</TILE_ID><SENSING_TIME>2019-03-01T10:00:21Z</SENSING_TIME></Level-2A_Tile_ID>"
    )
    row, reflectance = fused(archive, output)
    assert_allclose(reflectance, TRUTH, atol=2e-4)
    assert (row["taken_at"], row["cloud_fraction"]) == (datetime(2019, 3, 1, 10, 0, 21), 0)


def test_an_older_level_2a_document_is_read(archive, output):
    document = products.sentinel_2(archive, baseline="0206") / "MTD_MSIL2A.xml"
    document.write_text(document.read_text().replace("BOA_QUANT", "L2A_BOA_QUANT"))
    assert_allclose(fused(archive, output)[1], TRUTH, atol=2e-4)


@pytest.mark.parametrize("tile", [None, 32])
def test_the_10_m_bands_follow_unchanged_and_show_in_true_colour(archive, output, tile):
    product = products.earth_search(archive)
    [row] = fuse(archive, output, tile=tile, metrics=["ergas"]).values()
    raster = opened(output, row)
    for number, band in enumerate(("B02", "B03", "B04", "B08"), 7):
        source = opened(product, {"output": f"{band}.tif"})
        assert_array_equal(raster.read(number), source.read(1))
    assert [colour.name for colour in raster.colorinterp[6:9]] == ["blue", "green", "red"]
    assert raster.tags(4)["COMMON_NAME"] == "nir08"
    assert raster.tags(4, ns="IMAGERY")["CENTRAL_WAVELENGTH_UM"] == "0.865"
    [rescored] = fuse(archive, output, metrics=["ergas", "d_lambda"]).values()
    assert np.isfinite([row["ergas"], rescored["d_lambda"]]).all()


@pytest.mark.parametrize("name", ["B05", "5", "rededge1", "rededge"])
def test_a_band_is_chosen_by_any_of_its_names(archive, output, name):
    products.earth_search(archive)
    [row] = fuse(archive, output, bands={"multispectral": [name, "swir16"]}).values()
    assert opened(output, row).descriptions == ("B5", "B11")
