"""A STAC catalogue, item collection or stac-geoparquet file as the input."""

import json
import shutil
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose

from fusion.errors import SettingsError
from pipelines import fuse_archive
from pipelines.storage import Store
from support.products import fuse, opened
from support.rasters import landscape, write_raster

PAN, BANDS = landscape(32)
STORED = {"scale": 1e-4, "offset": -0.1, "nodata": 7}


def item(folder, name="one", *, day=1, east=15, files=None):
    """No file's name tells its role."""
    files = files or {"pan": PAN, **dict(zip(("red", "green", "blue"), BANDS.T.mT, strict=True))}
    assets = {}
    for number, (band, pixels) in enumerate(files.items()):
        write_raster(folder / name / f"{number}.tif", pixels, 480 / len(pixels))
        described = {"eo:bands": [{"common_name": band}], "raster:bands": [STORED]}
        assets[f"asset{number}"] = {"href": f"./{name}/{number}.tif", **described}
    return {
        "type": "Feature",
        "id": name,
        "geometry": shapely.box(east, 36, east + 1, 37).__geo_interface__,
        "properties": {"datetime": f"2024-03-{day:02d}T12:00:00+02:00", "platform": "Made_1"},
        "assets": assets,
    }


def as_collection(folder, items):
    document = {"type": "FeatureCollection", "features": items}
    (path := folder / "items.json").write_text(json.dumps(document))
    return path


def as_catalogue(folder, items):
    for each in items:
        (folder / f"{each['id']}.json").write_text(json.dumps(each))
    links = [{"rel": "item", "href": f"../{each['id']}.json"} for each in items]
    circle = [{"rel": "child", "href": "../catalog.json"}]
    Store.at(str(folder)).publish("a/c.json", json.dumps({"links": links + circle}).encode())
    path = folder / "catalog.json"
    path.write_text(json.dumps({"links": [{"rel": "child", "href": "a/c.json"}]}))
    return path


def as_geoparquet(folder, items):
    rows = [
        {"id": each["id"], "assets": each["assets"], "platform": "Made_1"}
        | {"datetime": datetime.fromisoformat(each["properties"]["datetime"])}
        | {"geometry": shapely.geometry.shape(each["geometry"]).wkb}
        for each in items
    ]
    pq.write_table(pa.Table.from_pylist(rows), path := folder / "items.parquet")
    return path


@pytest.mark.parametrize("form", [as_collection, as_catalogue, as_geoparquet])
def test_roles_scale_offset_and_nodata_come_from_the_items(archive, output, form):
    rows = fuse(form(archive, [item(archive), item(archive, "two", day=2)]), output)
    row, raster = rows["two"], opened(output, rows["two"])
    assert row["sources"] == [f"two/{number}.tif" for number in range(4)]
    assert (row["sensor"], row["taken_at"]) == ("made-1", datetime(2024, 3, 2, 10))
    assert (raster.scales[2], raster.offsets[2], raster.nodata) == (1e-4, -0.1, 7)
    assert raster.descriptions == ("red", "green", "blue")


def test_only_the_item_that_changed_is_fused_again(archive, output):
    items = [item(archive), item(archive, "two")]
    fuse(as_collection(archive, items), output)
    items[1]["assets"]["asset1"]["raster:bands"] = [STORED | {"offset": 0}]
    summary = fuse_archive(as_collection(archive, items), output, task="pansharpen", metrics=[])
    assert (summary.current, summary.fused) == (1, 1)


@pytest.mark.parametrize("href", ["../outside.tif", "{outside}", "https://example.invalid/a.tif"])
def test_an_asset_outside_the_input_is_refused_unopened(tmp_path, archive, output, href):
    items, outside = (
        [item(archive), item(archive, "two")],
        write_raster(tmp_path / "outside.tif", PAN),
    )
    items[1]["assets"]["asset0"]["href"] = href.format(outside=outside)
    summary = fuse_archive(as_collection(archive, items), output, task="pansharpen", metrics=[])
    assert summary.fused == 1
    assert "lies outside the input, and was not opened" in summary.unpaired["items.json#two"]


def test_items_of_two_satellites_pair_by_footprint_and_then_by_date(archive, output):
    colour = dict(zip(("red", "green", "blue"), BANDS.T.mT, strict=True))
    items = [item(archive, "optical", files=colour)] + [
        item(archive, name, day=day, east=east, files={"vv": PAN})
        for name, day, east in (("elsewhere", 1, 25), ("soon", 4, 15), ("late", 9, 15))
    ]
    rows = fuse(as_collection(archive, items), output, task="sar-optical", method=["average"])
    assert rows["optical"]["sources"][0] == "soon/0.tif"


@pytest.mark.parametrize("text", ['{"features": [', "[1, 2]", '{"features": [{"id": 1}]}'])
def test_what_is_no_stac_is_refused_by_name(archive, output, text):
    (archive / "items.json").write_text(text)
    with pytest.raises(SettingsError, match=r"items\.json"):
        fuse_archive(archive / "items.json", output, task="pansharpen")


@pytest.fixture
def landsat(shared, archive):
    """USGS's two items of one product: its optical bands, and its thermal band."""
    shutil.copytree(shared / "data/deliveries/landsat-stac", archive, dirs_exist_ok=True)
    return [json.loads(path.read_text()) for path in sorted(archive.glob("*_stac.json"))]


@pytest.mark.parametrize("is_folder", [False, True])
def test_real_landsat_items_are_fused_thermal_with_optical(landsat, archive, output, is_folder):
    location = archive if is_folder else as_collection(archive, landsat)
    [row] = fuse(location, output, task="infrared-visible", method=["average"]).values()
    raster = opened(output, row)
    assert [key[-7:-4] for key in row["sources"]] == ["B10", "_B4", "_B3", "_B2"]
    assert_allclose((raster.scales, raster.offsets), [[2.75e-5] * 3, [-0.2] * 3])
    assert raster.transform == rasterio.open(archive / row["sources"][1]).transform
    assert row["taken_at"].date().isoformat() == "2013-04-19"
    assert row["cloud_fraction"] == landsat[0]["properties"]["eo:cloud_cover"] / 100


@pytest.mark.parametrize(
    ("task", "reason"), [("infrared-visible", "B10"), ("pansharpen", "Level-2 has no pan")]
)
def test_landsats_optical_item_alone_says_what_it_lacks(landsat, archive, output, task, reason):
    with pytest.raises(SettingsError, match=reason):
        fuse_archive(as_collection(archive, landsat[:1]), output, task=task)


def test_a_real_planetscope_scene_keeps_its_colours_and_reflectance(shared, archive, output):
    shutil.copytree(shared / "data/deliveries/planet-stac", archive, dirs_exist_ok=True)
    planet = json.loads(next(archive.glob("*.json")).read_text())
    bands = rasterio.open(archive / planet["assets"]["analytic"]["href"])
    write_raster(archive / "a.tif", bands.read(4), transform=bands.transform, crs=bands.crs)
    thermal = planet | {"id": "made", "assets": {"lwir": {"href": "a.tif"}}}
    location = as_collection(archive, [planet, thermal])
    [row] = fuse(location, output, task="infrared-visible", method=["average"]).values()
    raster = opened(output, row)
    assert [colour.name for colour in raster.colorinterp][:3] == ["blue", "green", "red"]
    assert raster.units[0] is None
    assert 1e-5 < raster.scales[0] < raster.scales[2] < 1e-4
    assert (row["sensor"], row["cloud_fraction"] < 0.1) == ("planetscope", True)


def test_an_item_without_a_time_is_fused_and_a_damaged_one_costs_no_other(archive, output):
    items = [item(archive), item(archive, "two"), item(archive, "three"), 7]
    del items[0]["properties"]["datetime"]
    items[1]["properties"]["datetime"] = "last week"
    summary = fuse_archive(as_collection(archive, items), output, task="pansharpen", metrics=[])
    assert (summary.fused, sorted(summary.unpaired)) == (2, ["items.json#3", "items.json#two"])
