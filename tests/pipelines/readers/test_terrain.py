"""--dem: RPC scenes come out on a map grid, and radar is moved by the height of the ground."""

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose
from rasterio.control import GroundControlPoint
from rasterio.transform import from_bounds, from_origin
from rasterio.warp import Resampling, reproject, transform

from fusion.errors import SettingsError
from pipelines import fuse_archive
from pipelines.storage import Store
from support import products
from support.images import read_rows
from support.products import UNPLACED, fuse, opened, rpcs
from support.rasters import NORTH, UTM, WEST, fuse_files, landscape, write_raster

AROUND = 14.99, 35.99, 15.01, 36.01
ELLIPSOID = {"dem_heights": "ellipsoid"}


def hill(path, bounds=AROUND, *, foot=100, rise=400, side=80, crs="EPSG:4326", **profile):
    x, y = np.meshgrid(*[np.linspace(-4, 4, side)] * 2)
    heights = (foot + rise * np.exp(-((x - 0.3) ** 2) - y**2)).astype(np.float32)
    grid = from_bounds(*bounds, side, side)
    return str(write_raster(path, heights, crs=crs, transform=grid, **profile))


def leaning(folder, pixels=None, models=None):
    """A pan and its bands. Unless they are given, 400 m of height move a place by 13 pixels."""
    pixels, models = pixels or landscape(128, 4), models or [rpcs(n, lean=0.25) for n in (128, 32)]
    names = zip(("a_pan.tif", "a_ms.tif"), pixels, models, strict=True)
    return [write_raster(folder / name, own, **UNPLACED, rpcs=model) for name, own, model in names]


def distances_from_gdal(result, pan, dem, side):
    """In pixels, for each square of the result that is all data."""
    ours, theirs = result.read(masked=True).mean(axis=0), np.zeros(result.shape, np.float32)
    grid = {"dst_crs": result.crs, "dst_transform": result.transform}
    model = {"rpcs": pan.rpcs, "src_crs": "EPSG:4326", "RPC_DEM": dem}
    reproject(pan.read(1), theirs, **grid, **model, resampling=Resampling.cubic)
    assert np.mean((theirs == 0) != ours.mask) < 0.02
    distances = []
    for row, col in np.ndindex(*(np.array(result.shape) // side)):
        square = np.s_[row * side : (row + 1) * side, col * side : (col + 1) * side]
        if not ours.mask[square].any() and theirs[square].all():
            pair = (np.array(each[square], np.float32) for each in (ours, theirs))
            _, move = cv2.findTransformECC(*pair, None, cv2.MOTION_TRANSLATION)
            distances.append(np.hypot(*move[:, 2]))
    return distances


def test_a_real_pleiades_crop_lies_within_half_a_pixel_of_gdals(shared, tmp_path):
    pan = rasterio.open(shared / "data/deliveries/rpc/img_01.tif")
    coarse, terms = cv2.resize(pan.read(1), (256, 256), interpolation=cv2.INTER_AREA), pan.rpcs
    terms = terms.to_dict()
    for axis in ("line", "samp"):
        terms[f"{axis}_off"] = (terms[f"{axis}_off"] - 1.5) / 4
        terms[f"{axis}_scale"] /= 4
    bands = np.dstack([coarse, coarse * 2, coarse + 100])
    files = leaning(tmp_path, (pan.read(1), bands), (pan.rpcs, rasterio.rpc.RPC(**terms)))
    east, north = rasterio.transform.RPCTransformer(pan.rpcs).xy(512, 512, 2300)
    bounds = east - 0.006, north - 0.006, east + 0.006, north + 0.006
    dem = hill(tmp_path / "dem.tif", bounds, foot=2250, rise=150, side=44)
    flags = "--dem", dem, "--dem-heights=ellipsoid", "--tile=512", "--metrics=none"
    result = fuse_files(*files, flags=flags)[0]
    distances = distances_from_gdal(result, pan, dem, 64)
    assert (result.crs, result.rpcs, len(distances) > 150) == ("EPSG:32740", None, True)
    assert max(distances) < 0.5


def test_an_rpc_scene_is_orthorectified_alike_whole_and_in_tiles(tmp_path, archive, output):
    models = [rpcs(side, lean=0.25) for side in (128, 32)]
    for model in models:
        model.line_num_coeff[7] /= 10  # Real ones bend far less still between a lattice's nodes.
    pan, dem = rasterio.open(leaning(archive, models=models)[0]), hill(tmp_path / "dem.tif")
    [row] = fuse(archive, output, dem=dem, **ELLIPSOID).values()
    [tiled] = fuse(archive, tmp_path / "tiled", dem=dem, tile=64, **ELLIPSOID).values()
    result = opened(output, row)
    assert (row["crs"], row["warnings"]) == (UTM, [])
    assert max(distances_from_gdal(result, pan, dem, 32)) < 0.5
    lower = hill(tmp_path / "lower.tif", rise=360)
    assert max(distances_from_gdal(result, pan, lower, 32)) > 0.5
    assert_allclose(opened(tmp_path / "tiled", tiled).read(), result.read(), atol=1)


def test_an_ortho_ready_order_goes_by_its_rpcs_and_an_ortho_does_not(tmp_path):
    dem, flat = hill(tmp_path / "dem.tif"), np.eye(20)
    for name, half, crs in (("ready", 0.005, UTM), ("ortho", 0.006, "EPSG:4326")):
        files = []
        for pixels in landscape(64, 4):
            model, side = rpcs(len(pixels), lean=0.25), len(pixels)
            model.line_num_coeff, model.samp_num_coeff = list(-flat[2]), list(flat[1] + flat[3] / 4)
            grid = from_bounds(15 - half, 36 - half, 15 + half, 36 + half, side, side)
            path = tmp_path / f"{name}{side}.tif"
            files.append(write_raster(path, pixels, crs="EPSG:4326", transform=grid, rpcs=model))
        flags = "--dem", dem, "--dem-heights=ellipsoid", "--metrics=none"
        assert fuse_files(*files, flags=flags, name=f"{name}.tif")[0].crs == crs


def test_the_same_ground_gives_the_same_result_however_it_is_told(tmp_path, archive, bucket):
    leaning(archive)
    geoid = hill(tmp_path / "geoid.tif", (-180, -90, 180, 90), foot=40, rise=0)
    feet = {"foot": 60 / 0.3048, "rise": 400 / 0.3048, "crs": "EPSG:4326+8228"}
    hill(tmp_path / "far/tile.tif")
    rasterio.shutil.copy(tmp_path / "far/tile.tif", tmp_path / "far/dem.vrt", driver="VRT")
    for name in ("tile.tif", "dem.vrt"):
        Store.at(bucket).publish_file(name, tmp_path / "far" / name)
    ways = [
        {"dem": hill(tmp_path / "said.tif", crs="EPSG:4979")},
        {"dem": hill(tmp_path / "low.tif", foot=60), "dem_heights": geoid},
        {"dem": hill(tmp_path / "feet.tif", **feet), "dem_heights": geoid},
        {"dem": f"{bucket}/dem.vrt", **ELLIPSOID},
    ]
    first, *others = (
        opened(tmp_path / str(n), fuse(archive, tmp_path / str(n), **way)["a"]).read().astype(int)
        for n, way in enumerate(ways)
    )
    assert all(np.abs(other - first).mean() < 0.5 for other in others)


@pytest.mark.parametrize(
    ("crs", "cause"), [("EPSG:4326", "does not say"), ("EPSG:4326+3855", "not installed")]
)
def test_heights_of_an_unknown_level_are_refused(tmp_path, archive, output, crs, cause):
    leaning(archive)
    with pytest.raises(SettingsError, match=f"{cause}.*--dem-heights ellipsoid"):
        fuse_archive(archive, output, task="pansharpen", dem=hill(tmp_path / "dem.tif", crs=crs))


@pytest.mark.parametrize(
    "lack", [{"bounds": (14.99, 35.99, 15, 36.01)}, {"nodata": 100, "rise": 0}]
)
def test_a_scene_fails_until_the_dem_covers_it(tmp_path, archive, output, lack):
    leaning(archive)
    options = {"task": "pansharpen", "metrics": [], "dem": hill(tmp_path / "dem.tif", **lack)}
    [failure] = fuse_archive(archive, output, **options, **ELLIPSOID).failures
    assert "dem.tif does not cover the scene" in str(failure)
    hill(tmp_path / "dem.tif")
    assert [fuse_archive(archive, output, **options, **ELLIPSOID).fused for _ in "ab"] == [1, 0]


def test_an_area_needs_the_dem_only_around_itself(tmp_path, archive, output):
    leaning(archive)
    dem, area = hill(tmp_path / "dem.tif", (14.99, 35.99, 15, 36.01)), "14.996,35.998,14.999,36.002"
    assert fuse(archive, output, dem=dem, area=area, **ELLIPSOID)["a"]["width"] < 40


@pytest.mark.parametrize("is_annotated", [True, False])
def test_radar_is_moved_by_the_height_of_its_ground(tmp_path, archive, output, is_annotated):
    """A mast stands on a plateau of 300 m. The control points lie at other heights."""
    radar = products.sentinel_1(archive)
    products.sentinel_2(archive)
    angle, grid = 45 if is_annotated else 38.3, from_origin(WEST - 1000, NORTH + 280, 10, 10)

    def seen(col, height):
        return col - height / np.tan(np.radians(angle)) / 10

    points, lines = [], []
    for row, col in np.ndindex(3, 3):
        row, col, height = 60 * row, 110 * col, 100 + 40 * (row + col % 2)
        [east], [north] = transform(UTM, 4326, *np.c_[[grid @ (col, row)]].T)
        points.append(GroundControlPoint(row, seen(col, height), east, north, height))
        lines.append(
            f"<geolocationGridPoint><latitude>{north}</latitude><longitude>{east}</longitude>"
            f"<incidenceAngle>{angle}</incidenceAngle></geolocationGridPoint>"
        )
    counts = np.random.default_rng(0).integers(95, 105, (120, 220)).astype(np.uint16)
    col = round(seen(140.5, 300) - 0.5)
    counts[67:70, col - 1 : col + 2] = 3000
    for path in radar.glob("measurement/*"):
        write_raster(path, counts, crs="EPSG:4326", transform=None, gcps=points)
        if is_annotated:
            document = f"<product>{''.join(lines)}</product>".encode()
            Store.at(radar).publish(f"annotation/{path.stem}.xml", document)
    dem = hill(tmp_path / "dem.tif", (14.9, 36, 15.1, 36.3), foot=300, rise=0)
    fuse(archive, output, task="sar-optical", method=["maximum"], dem=dem, **ELLIPSOID)
    [row] = read_rows(str(output))
    added = opened(output, row).read(1) - rasterio.open(next(archive.rglob("*B04*"))).read(1) * 1.0
    assert_allclose(np.argwhere(added > added.max() / 2).mean(axis=0), (40, 40), atol=1)
    assert ["annotation" in remark for remark in row["warnings"]] == [True] * (not is_annotated)
