"""--area and --max-cloud: which scenes they choose, what is read, and what is left alone."""

import json
import re
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform_bounds

from fusion.errors import SettingsError
from pipelines import fuse_archive
from pipelines.readers import readers
from pipelines.spec import Part
from pipelines.storage import Store
from support import products
from support.gateway import gateway
from support.images import read_rows
from support.products import LANDSAT, earth_search, fuse, opened, searched
from support.rasters import NORTH, UTM, WEST, landscape, write_raster

QUICK = {"task": "pansharpen", "metrics": []}
FAR = LANDSAT.replace("190035", "189035")


def box(left, top, right, bottom):
    """From metres east and south of the made products' corner."""
    return transform_bounds(UTM, 4326, WEST + left, NORTH - bottom, WEST + right, NORTH - top)


AREA = box(205, 105, 595, 445)


def test_a_cut_holds_the_areas_pixels_and_never_replaces_the_whole_result(archive, output):
    products.sentinel_2(archive)
    [whole] = fuse(archive, output).values()
    for area in (AREA, box(5, 5, 305, 305)):
        assert fuse_archive(archive, output, area=area, prune=True, **QUICK).fused == 1
    rows = {(row["height"], row["width"]): row for row in read_rows(str(output))}
    assert rows.keys() == {(64, 64), (35, 40), (31, 31)}
    assert rows[64, 64] == whole
    cut, expected = opened(output, rows[35, 40]), opened(output, whole).read()[:, 10:45, 20:60]
    assert cut.bounds == (WEST + 200, NORTH - 450, WEST + 600, NORTH - 100)
    assert_array_equal(cut.read()[6:], expected[6:])
    assert np.abs(cut.read() / expected - 1).mean() < 0.005
    for options in ({}, {"area": ",".join(map(str, AREA))}):
        summary = fuse_archive(archive, output, **options, **QUICK)
        assert (summary.current, summary.fused, len(summary.settings)) == (1, 0, 1)


def test_scenes_elsewhere_are_neither_fused_nor_pruned(tmp_path, archive, output):
    near, far = products.landsat(archive), products.landsat(archive, FAR, shift=50_000)
    products.landsat(archive, LANDSAT.replace("190035", "188035"), shift=90_000)
    fuse(archive, output)
    shape = {"type": "Feature", "geometry": shapely.box(*AREA).__geo_interface__, "properties": {}}
    collection = {"type": "FeatureCollection", "features": [shape]}
    (area := tmp_path / "field.geojson").write_text(json.dumps(collection), "utf-8-sig")
    assert fuse_archive(archive, output, area=area, **QUICK).fused == 1
    shutil.rmtree(near), shutil.rmtree(far)
    rows = fuse(archive, output, area=area, prune_anyway=True)
    assert sorted(name[10:16] for name in rows) == ["188035", "189035"]


def test_an_area_in_the_last_tile_of_an_unprojected_order_is_found(archive, output):
    products.maxar(archive, level="1BS")
    [row] = fuse(archive, output, area="15.002,35.996,15.004,35.998").values()
    assert max(row["width"], row["height"]) < 32
    assert shapely.from_wkb(row["footprint"]).covers(shapely.box(15.002, 35.996, 15.004, 35.998))


def test_a_scene_without_a_place_is_named(archive, output):
    for name, pixels in zip(("pan", "ms"), landscape(32), strict=True):
        write_raster(archive / f"a_{name}.tif", pixels, **products.UNPLACED)
    assert "no place" in fuse_archive(archive, output, area=AREA, **QUICK).skipped["a"]


@pytest.mark.parametrize(
    ("area", "cause"),
    [
        ("1,2,3", "GeoJSON"),
        ("1,4,3,2", "W,S,E,N"),
        ("5e5,4e6,6e5,5e6", "degrees"),
        (__file__, "Geo"),
    ],
)
def test_a_wrong_area_is_refused(archive, output, area, cause):
    with pytest.raises(SettingsError, match=cause):
        fuse_archive(archive, output, area=area)


def test_scenes_whose_metadata_says_more_cloud_are_left_out_and_kept(archive, output):
    products.landsat(archive), earth_search(archive)  # Of 12.5% and 7%.
    products.sentinel_2(archive, day="20240401")  # It does not say.
    for percent, count in ((0, 1), (7, 2), (12.5, 3), (0, 3)):
        assert len(fuse(archive, output, max_cloud=percent, prune_anyway=True)) == count


@pytest.mark.usefixtures("with_report")
def test_a_twentieth_of_a_tile_costs_under_a_fifth_of_its_bytes(
    tmp_path, archive, output, bucket, s3_server
):
    """A tile has 10.7 blocks a side, as Earth Search's has, but the blocks are smaller."""
    product, side, stored, fetched = earth_search(tmp_path / "data"), 2744, 0, []
    noise = np.random.default_rng(0).integers(1000, 3000, (side, side), np.uint16)
    for path in product.glob("*.tif"):
        step = 64 // rasterio.open(path).width
        layout = {"tiled": True, "blockxsize": 256 // step, "blockysize": 256 // step}
        write_raster(path, noise[::step, ::step], 10 * step, nodata=0, **layout)
        Store.at(bucket).publish_file(f"{product.name}/{path.name}", path)
        stored += path.stat().st_size

    def count(request):
        if request.command == "GET":
            first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
            fetched.append(last + 1 - first)

    with gateway(s3_server, count) as endpoint:
        summary = fuse_archive(
            searched(archive, product, root=bucket),
            output,
            task="pansharpen",
            area=box(9000, 9000, 9000 + 6136, 9000 + 6136),
            storage={"assets": {bucket: {"endpoint_url": endpoint}}},
        )
    [row] = read_rows(str(output))
    assert (summary.fused, summary.warnings) == (1, [])
    assert_allclose(row["width"] * row["height"] / side**2, 1 / 20, rtol=0.02)
    assert sum(fetched) <= stored / 5


@pytest.mark.parametrize(("stated", "percent"), [("0.0", 0), ("0.87", 87), ("1.0", 100)])
def test_planets_share_of_cloud_becomes_a_percentage(stated, percent):
    document = f"<scene><cloudCoverPercentage>{stated}</cloudCoverPercentage></scene>".encode()
    assert readers()["planet"].describe(Part("a.tif"), document).cloud_percent == percent
