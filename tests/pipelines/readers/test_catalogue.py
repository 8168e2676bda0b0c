"""Results can be searched by place and time: as a STAC catalogue, and as GeoParquet."""

import json
import shutil
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rasterio.warp import transform_bounds

from pipelines import fuse_archive
from pipelines.errors import StorageError
from pipelines.storage import LocalStore, Store
from support import products
from support.images import write_pairs
from support.products import LANDSAT, fuse, items_of, opened
from support.rasters import landscape, write_raster

APRIL = LANDSAT.replace("0301", "0402")


def versions(output):
    return Store.at(str(output)).list("stac")


def write_pair(folder, **place):
    pan, bands = landscape(32)
    write_raster(folder / "pan.tif", pan, 15, **place)
    write_raster(folder / "ms.tif", bands, 30, **place)


def test_an_item_tells_where_when_and_how_its_result_was_made(archive, output):
    products.landsat(archive, cloud=np.s_[:8, :])
    [row] = fuse(archive, output, method=["gram-schmidt"]).values()
    [item], raster = items_of(output).values(), opened(output, row)
    assert_allclose(item.bbox, transform_bounds(raster.crs, 4326, *raster.bounds), atol=1e-6)
    assert item.datetime == datetime(2024, 3, 1, 9, 41, 7, 500_000, UTC)
    assert item.assets["fused"].get_absolute_href() == raster.name
    assert item.properties["nightfuse:sources"] == row["sources"]
    assert item.properties["nightfuse:settings"] == json.loads(row["settings"])
    assert (item.collection_id, item.properties["eo:cloud_cover"]) == ("gram-schmidt", 25)


def test_odc_stac_loads_the_right_reflectance(archive, output, monkeypatch):
    monkeypatch.setitem(sys.modules, "sparse", None)  # Dask would take tests/sparse for a library.
    import odc.stac

    products.landsat(archive)
    fuse(archive, output)
    [item] = items_of(output).values()
    cube = odc.stac.load([item], bands=["red", "blue"])
    truth = (landscape(64, bands=4)[1].mean(axis=(0, 1)) + 6000) * 2e-5 - 0.1
    assert cube.red.shape == (1, 64, 64)
    for name, band, expected in (("red", 0, truth[2]), ("blue", 2, truth[0])):
        said = item.assets["fused"].extra_fields["raster:bands"][band]
        reflectance = float(cube[name].mean()) * said["scale"] + said["offset"]
        assert reflectance == pytest.approx(expected, abs=1e-4)


def test_geopandas_finds_results_by_place(archive, output):
    import geopandas

    products.landsat(archive), products.landsat(archive, APRIL, shift=50_000)
    (archive / "broken").mkdir()
    for name in ("pan.tif", "ms.tif"):
        (archive / "broken" / name).write_bytes(b"II*\0")
    fuse_archive(archive, output, task="pansharpen", metrics=[])
    table = geopandas.read_parquet(output / "metrics.parquet")
    assert len(table) == 3
    assert list(table.cx[15.3:16, 36:37].scene) == [f"{APRIL}/{APRIL}"]


def test_a_night_writes_only_its_own_items_and_what_leads_to_them(archive, output):
    products.landsat(archive, side=32)
    fuse(archive, output)
    first = versions(output)
    fuse(archive, output)
    assert versions(output) == first

    products.landsat(archive, APRIL, side=32)
    fuse(archive, output)
    written = {key for key, stored in versions(output).items() if first.get(key) != stored}
    assert len(written) == 4
    assert not any("2024-03" in key for key in written)
    assert set(items_of(output)) == {LANDSAT, APRIL}


def test_items_go_with_their_results_and_the_users_files_stay(archive, output):
    march, april = products.landsat(archive, side=32), products.landsat(archive, APRIL, side=32)
    fuse(archive, output)
    [month] = output.glob("stac/*/2024-03")
    theirs = [month / "notes.json", month / "theirs-0123456789ab.json"]
    for path in theirs:
        path.write_text('{"type": "Feature"}')
    shutil.rmtree(march)
    fuse(archive, output, prune=True)
    assert set(items_of(output)) == {APRIL}
    assert sorted(month.iterdir()) == theirs

    (april / f"{APRIL}_B8.TIF").write_bytes(b"II*\0")
    fuse_archive(archive, output, task="pansharpen", metrics=[])
    assert sorted(output.glob("stac/**/*.json")) == theirs


def test_anothers_catalogue_is_never_replaced(archive, output):
    products.landsat(archive, side=32)
    Store.at(str(output)).publish("stac/catalog.json", theirs := b'{"type": "Catalog"}')
    summary = fuse_archive(archive, output, task="pansharpen", metrics=[])
    assert (output / "stac/catalog.json").read_bytes() == theirs
    assert "stac/catalog.json is not ours" in summary.warnings[0]
    (output / "stac/catalog.json").unlink()
    fuse(archive, output)
    assert set(items_of(output)) == {LANDSAT}


def test_a_catalogue_that_was_cut_off_or_deleted_is_made_good(archive, output, monkeypatch):
    products.landsat(archive, side=32)
    fuse(archive, output)
    products.landsat(archive, APRIL, side=32)
    publish = LocalStore.publish

    def failing(store, key, *rest, **options):
        if key.endswith("collection.json"):
            raise StorageError("cannot write it")
        return publish(store, key, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, "publish", failing)
        summary = fuse_archive(archive, output, task="pansharpen", metrics=[])
    assert (summary.fused, len(summary.warnings)) == (1, 1)
    for _ in range(2):
        assert fuse_archive(archive, output, task="pansharpen", metrics=[]).fused == 0
        assert set(items_of(output)) == {LANDSAT, APRIL}
        shutil.rmtree(output / "stac")


def test_results_without_a_time_a_grid_or_an_epsg_code_have_valid_items(archive, output):
    products.maxar(archive, level="1BS", tiles=1)
    write_pair(archive / "día 1 [a]", crs="+proj=tmerc +lon_0=174.45 +ellps=GRS80")
    fuse(archive, output)
    unprojected, plain = (item for _, item in sorted(items_of(output).items()))
    assert unprojected.properties.keys().isdisjoint({"proj:code", "proj:transform"})
    assert_allclose(unprojected.bbox, [14.995, 35.995, 15.005, 36.005], atol=1e-3)
    assert plain.datetime is None
    assert "Transverse_Mercator" in plain.properties["proj:wkt2"].replace(" ", "_")
    assert Store.at(plain.assets["fused"].get_absolute_href()).stat().size


def test_a_footprint_across_180_degrees_is_cut_there(archive, output):
    write_pair(archive, crs="+proj=tmerc +lon_0=180 +x_0=500240 +ellps=GRS80")
    fuse(archive, output)
    [item] = items_of(output).values()
    assert item.geometry["type"] == "MultiPolygon"
    assert_allclose(item.bbox[::2], [179.997, -179.997], atol=1e-3)


def test_a_jpeg_has_a_footprint_and_no_item(archive, output):
    write_pair(archive)
    [row] = fuse(archive, output, format="jpeg").values()
    assert row["footprint"]
    assert not versions(output)


def test_photographs_get_no_catalogue(archive, output):
    write_pairs(str(archive), "a")
    fuse(archive, output, task="infrared-visible", method=["average"])
    assert not versions(output)


def test_a_tinted_grey_results_item_lists_the_bands_that_it_has(archive, output):
    infrared, visible = landscape(32, 1)
    write_raster(archive / "ir/a.tif", infrared)
    write_raster(archive / "vis/a.tif", visible[..., 0])
    [row] = fuse(archive, output, task="infrared-visible", mark_warm=True).values()
    listed = items_of(output)["a"].assets["fused"].extra_fields["eo:bands"]
    assert len(listed) == opened(output, row).count == 3
